//! Noticing what changed, and handing it to those who watch.
//!
//! A write only stamps its row. Each watcher keeps a watermark and later looks at the rows stamped
//! since, so a write costs the same for one watcher as for fifty.

mod backlog;
mod batch;
mod change_kind;
mod channel;
mod coalesce;
mod edge_writes;
mod follower;
mod inbox;
mod memory;
mod recorder;
mod scope;
mod shadows;
mod stamps;
mod touches;
mod tracker;

pub use backlog::SubscriptionBacklogs;
pub use batch::Batch;
pub use change_kind::{Category, ChangeKind};
pub use follower::{Delta, FollowerBacklog};
pub use inbox::{Drained, Inbox, Options};
pub use scope::{LayoutLog, ScopeOptions};
pub use touches::Touches;
pub use tracker::{Tracker, WatcherId};

use crate::storage::{Column, Entity, LazyCopies, Location, Object, Storage, TableId, TypeId};
use channel::Channel;
use follower::Follower;
use recorder::Recorder;
use scope::ScopedSubscription;
use std::sync::Arc;

/// How much looking for changes has been done, for a world's statistics.
#[derive(Clone, Copy, Default)]
pub struct Counters {
    /// How many times a tick has looked for a subscribed component's changes.
    pub scans_run: u64,
    /// How many rows' stamps have been read.
    pub rows_scanned: u64,
}

/// All that a world keeps for those who watch it.
pub struct Tracking<O> {
    /// The tick that is under way, and will be published next.
    pub tick: u64,
    pub counters: Counters,
    /// Whether a shadow may be omitted, or known to differ from its store. Either holds only while
    /// the storage stays as it is.
    pub has_omitted_shadows: bool,
    /// The ids that row loops have yet to read from the tables.
    pub loops: LazyCopies<Entity>,
    /// By type. A type that nobody watches has none.
    trackers: Vec<Option<Box<Tracker<O>>>>,
    /// The types that have a tracker, in the order in which they got it.
    tracked: Vec<TypeId>,
    /// The log of spawns and despawns, while they have a subscription. Subscriptions that were
    /// rewound have another until the next tick.
    lifecycle: Vec<Channel<O>>,
    /// In the order of their ids.
    followers: Vec<Follower<O>>,
    scopes: Vec<ScopedSubscription<O>>,
    /// The last id given to a follower, or to the recorder of rewound subscriptions.
    watchers: WatcherId,
    /// How many entities have been spawned or moved in this tick, while anything was followed.
    moves: usize,
}

impl<O> Default for Tracking<O> {
    fn default() -> Self {
        Self {
            tick: 0,
            counters: Counters::default(),
            has_omitted_shadows: false,
            loops: LazyCopies::default(),
            trackers: Vec::new(),
            tracked: Vec::new(),
            lifecycle: Vec::new(),
            followers: Vec::new(),
            scopes: Vec::new(),
            watchers: 0,
            moves: 0,
        }
    }
}

impl<O: Object> Tracking<O> {
    /// The types that anyone watches.
    pub fn tracked(&self) -> &[TypeId] {
        &self.tracked
    }

    /// The tracker of `ty`, if anyone watches it.
    #[inline(always)]
    pub fn tracker(&mut self, ty: TypeId) -> Option<&mut Tracker<O>> {
        self.trackers.get_mut(ty.index())?.as_deref_mut()
    }

    #[inline]
    fn tracker_of(&self, ty: TypeId) -> Option<&Tracker<O>> {
        self.trackers.get(ty.index())?.as_deref()
    }

    /// The touches of a type that is watched.
    pub fn touches(&self, ty: TypeId) -> &Touches {
        &self.tracker_of(ty).expect("a watched type").touches
    }

    /// The tracker of `ty`, started if there was none.
    pub fn track(&mut self, storage: &Storage<O>, ty: TypeId) -> &mut Tracker<O> {
        if self.trackers.len() <= ty.index() {
            self.trackers.resize_with(ty.index() + 1, || None);
        }
        self.trackers[ty.index()].get_or_insert_with(|| {
            self.tracked.push(ty);
            Box::new(Tracker::new(storage, ty))
        })
    }

    /// Records `ChangeKind::EntityCreated` or `EntityDestroyed`.
    #[inline]
    pub fn log_lifecycle(&mut self, kind: ChangeKind, ids: &[Entity]) {
        for channel in &mut self.lifecycle {
            channel.log.push_ids(kind, ids);
        }
    }

    /// Called when `ids` are spawned into `table`.
    #[inline]
    pub fn spawned(&mut self, storage: &Storage<O>, ids: &[Entity], table: TableId) {
        self.log_lifecycle(ChangeKind::EntityCreated, ids);
        for layout in self.scopes.iter_mut().filter_map(|scope| scope.layout.as_mut()) {
            layout.resizing(storage, table);
        }
        if !self.followers.is_empty() {
            self.moves = self.moves.saturating_add(ids.len());
            for follower in &mut self.followers {
                follower.spawned(storage, ids, table);
            }
        }
    }

    /// Called when an entity goes to another table, or with `None` is despawned.
    #[inline]
    pub fn moving(
        &mut self,
        storage: &Storage<O>,
        entity: Entity,
        from: Location,
        to: Option<TableId>,
    ) {
        if !self.loops.is_empty() {
            let lists = |table| storage.ids_in(table);
            self.loops.before_removal(from.table.index(), from.row as usize, lists);
        }
        for layout in self.scopes.iter_mut().filter_map(|scope| scope.layout.as_mut()) {
            layout.moving(storage, from, to);
        }
        if !self.followers.is_empty() {
            self.moves = self.moves.saturating_add(1);
            for follower in &mut self.followers {
                follower.moved(storage, entity, from.table, to);
            }
        }
    }

    /// Subscribes to a type, or to the lifecycle of entities.
    pub fn subscribe(&mut self, storage: &Storage<O>, ty: Option<TypeId>, inbox: Arc<Inbox<O>>) {
        let channel = match ty {
            Some(ty) => &mut self.track(storage, ty).recorder(storage, inbox.category).channel,
            None => {
                if self.lifecycle.is_empty() {
                    self.lifecycle.push(Channel::new(Category::Lifecycle, &[]));
                }
                &mut self.lifecycle[0]
            }
        };
        channel.join(inbox);
    }

    /// Forgets closed subscriptions, and stops tracking what nobody watches any more.
    pub fn prune(&mut self) {
        while let Some(at) = self.scopes.iter().position(|scope| !scope.is_open()) {
            if let Some(follower) = self.scopes.remove(at).close() {
                self.unfollow(follower);
            }
        }
        self.lifecycle.retain_mut(Channel::prune);
        self.tracked.retain(|ty| {
            let tracker = &mut self.trackers[ty.index()];
            tracker.take_if(|tracker| !tracker.prune());
            tracker.is_some()
        });
    }

    /// Publishes the current tick to every subscription, then advances it.
    pub fn publish(&mut self, storage: &Storage<O>) {
        let mut all_open = true;
        for ty in &self.tracked {
            let tracker = self.trackers[ty.index()].as_mut().expect("a tracked type");
            all_open &= tracker.publish(storage, self.tick, &mut self.counters);
            if let Some(recorder) = tracker.recorders.first() {
                self.has_omitted_shadows |= recorder.shadows.omitted().is_some();
            }
        }
        for channel in &mut self.lifecycle {
            all_open &= channel.publish(self.tick, |batch| {
                batch.push_ids(ChangeKind::EntityCreated, &storage.all_ids());
            });
        }
        while self.lifecycle.len() > 1 {
            let other = self.lifecycle.remove(1);
            self.lifecycle[0].absorb(other);
        }
        self.relay_to_scopes(storage);
        if !all_open {
            self.prune();
        }
        self.moves = 0;
        self.tick = self.tick.wrapping_add(1);
    }

    /// Copies the shadows that are omitted. Called before the storage changes in any way but
    /// [`Tracker::exchanged`].
    #[inline(always)]
    pub fn rebuild_shadows(&mut self, storage: &Storage<O>) {
        if self.has_omitted_shadows {
            self.rebuild_omitted_shadows(storage);
        }
    }

    #[cold]
    fn rebuild_omitted_shadows(&mut self, storage: &Storage<O>) {
        self.has_omitted_shadows = false;
        for ty in &self.tracked {
            let tracker = self.trackers[ty.index()].as_mut().expect("a tracked type");
            for recorder in &mut tracker.recorders {
                recorder.shadows.rebuild(storage.stores(*ty));
            }
        }
    }

    /// Whether nothing at all is watched.
    pub fn is_idle(&self) -> bool {
        self.tracked.is_empty() && self.lifecycle.is_empty() && self.followers.is_empty()
    }

    /// Follows the rows of `old` to where they are in `new`, which holds the same entities with
    /// the same types.
    pub fn rearrange(&mut self, old: &Storage<O>, new: &Storage<O>) {
        self.loops.complete(|table| old.ids_in(table));
        for tracker in self.trackers.iter_mut().flatten() {
            tracker.rearrange(old, new);
        }
        for follower in &mut self.followers {
            follower.forget_tables();
        }
    }

    #[inline]
    fn all_trackers(&self) -> impl Iterator<Item = &Tracker<O>> {
        self.tracked.iter().filter_map(|ty| self.trackers[ty.index()].as_deref())
    }

    fn recorders(&self) -> impl Iterator<Item = &Recorder<O>> {
        self.all_trackers().flat_map(|tracker| &tracker.recorders)
    }

    /// Every column that tracking owns, apart from those in inboxes.
    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        let of_scopes = self.scopes.iter().flat_map(ScopedSubscription::all_columns);
        self.recorders().flat_map(Recorder::all_columns).chain(of_scopes)
    }

    /// The constants of the followed queries.
    pub fn constants(&self) -> impl Iterator<Item = &O> {
        self.followers.iter().flat_map(|follower| follower.query.objects())
    }

    /// What stamps, followers, shadows and logs take.
    pub fn memory(&self) -> usize {
        let stamps: usize = self.all_trackers().map(Tracker::memory).sum();
        let followers: usize = self.followers.iter().map(Follower::memory).sum();
        stamps + followers + self.all_columns().map(Column::memory).sum::<usize>()
    }

    /// How many changes wait in all the inboxes.
    pub fn undrained(&self) -> usize {
        let channels = self.recorders().map(|recorder| &recorder.channel).chain(&self.lifecycle);
        channels
            .map(Channel::undrained)
            .chain(self.scopes.iter().map(ScopedSubscription::undrained))
            .sum()
    }
}

//! Noticing what changed, and handing it to those who watch.
//!
//! A write only stamps its row. Each watcher keeps a watermark and later looks at the rows stamped
//! since, so a write costs the same for one watcher as for fifty.

mod batch;
mod channel;
mod coalesce;
mod feed;
mod follower;
mod inbox;
mod memory;
mod scope;
mod stamps;
mod tracker;

pub use batch::{Batch, Category, ChangeKind};
pub use follower::Delta;
pub use inbox::{Drained, Inbox, Options};
pub use tracker::{Touches, Tracker, WatcherId};

use crate::storage::{Column, Entity, Object, Storage, TableId, TypeId};
use channel::Channel;
use feed::Feed;
use follower::Follower;
use scope::Scope;
use std::sync::Arc;

#[derive(Clone, Copy, Default)]
pub struct Counters {
    pub scans_run: u64,
    pub rows_scanned: u64,
}

pub struct Tracking<O> {
    pub tick: u64,
    pub counters: Counters,
    /// Whether a feed may be counting on the storage as it is.
    pub has_shortcuts: bool,
    /// By type. A type that nobody watches has none.
    trackers: Vec<Option<Box<Tracker<O>>>>,
    /// The types that have a tracker, in the order in which they got it.
    tracked: Vec<TypeId>,
    lifecycle: Option<Channel<O>>,
    /// In the order of their ids.
    followers: Vec<Follower<O>>,
    scopes: Vec<Scope<O>>,
    /// The last id given to a follower.
    watchers: WatcherId,
    /// How many entities have been spawned or moved in this tick, while anything was followed.
    moves: usize,
}

impl<O> Default for Tracking<O> {
    fn default() -> Self {
        let (counters, trackers, tracked, followers, scopes) = Default::default();
        Self {
            tick: 0,
            counters,
            has_shortcuts: false,
            trackers,
            tracked,
            lifecycle: None,
            followers,
            scopes,
            watchers: 0,
            moves: 0,
        }
    }
}

impl<O: Object> Tracking<O> {
    pub fn tracked(&self) -> &[TypeId] {
        &self.tracked
    }

    #[inline(always)]
    pub fn tracker(&mut self, ty: TypeId) -> Option<&mut Tracker<O>> {
        self.trackers.get_mut(ty.index())?.as_deref_mut()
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
        if let Some(channel) = &mut self.lifecycle {
            channel.log.push_ids(kind, ids);
        }
    }

    #[inline]
    pub fn spawned(&mut self, storage: &Storage<O>, ids: &[Entity], table: TableId) {
        self.log_lifecycle(ChangeKind::EntityCreated, ids);
        if !self.followers.is_empty() {
            self.moves = self.moves.saturating_add(ids.len());
            self.followers.iter_mut().for_each(|follower| follower.spawned(storage, ids, table));
        }
    }

    /// Called when an entity goes to another table, or with `None` is despawned.
    #[inline]
    pub fn moving(
        &mut self,
        storage: &Storage<O>,
        entity: Entity,
        from: TableId,
        to: Option<TableId>,
    ) {
        if !self.followers.is_empty() {
            self.moves = self.moves.saturating_add(1);
            self.followers
                .iter_mut()
                .for_each(|follower| follower.moved(storage, entity, from, to));
        }
    }

    /// Subscribes to a type, or to the lifecycle of entities.
    pub fn subscribe(&mut self, storage: &Storage<O>, ty: Option<TypeId>, inbox: Arc<Inbox<O>>) {
        let channel = match ty {
            Some(ty) => &mut self.track(storage, ty).feed(storage, inbox.category).channel,
            None => self.lifecycle.get_or_insert_with(|| Channel::new(Category::Lifecycle, &[])),
        };
        channel.join(inbox);
    }

    /// Forgets closed subscriptions, and stops tracking what nobody watches any more.
    pub fn prune(&mut self) {
        while let Some(at) = self.scopes.iter().position(|scope| !scope.is_open()) {
            self.scopes.remove(at).close().into_iter().for_each(|follower| self.unfollow(follower));
        }
        self.lifecycle.take_if(|channel| !channel.prune());
        self.tracked
            .retain(|ty| self.trackers[ty.index()].take_if(|tracker| !tracker.prune()).is_none());
    }

    /// Publishes the current tick to every subscription, then advances it.
    pub fn publish(&mut self, storage: &Storage<O>) {
        let mut all_open = true;
        for ty in &self.tracked {
            let tracker = self.trackers[ty.index()].as_mut().expect("a tracked type");
            all_open &= tracker.publish(storage, self.tick, &mut self.counters);
            self.has_shortcuts |= tracker.feed.as_ref().is_some_and(Feed::has_shortcuts);
        }
        if let Some(channel) = &mut self.lifecycle {
            all_open &= channel.publish(self.tick, |batch| {
                batch.push_ids(ChangeKind::EntityCreated, &storage.all_ids());
            });
        }
        self.relay_to_scopes(storage);
        if !all_open {
            self.prune();
        }
        self.moves = 0;
        self.tick = self.tick.wrapping_add(1);
    }

    #[inline(always)]
    pub fn end_shortcuts(&mut self, storage: &Storage<O>) {
        if self.has_shortcuts {
            self.end_all_shortcuts(storage);
        }
    }

    #[cold]
    fn end_all_shortcuts(&mut self, storage: &Storage<O>) {
        self.has_shortcuts = false;
        for ty in &self.tracked {
            let feed = self.trackers[ty.index()].as_mut().and_then(|tracker| tracker.feed.as_mut());
            feed.into_iter().for_each(|feed| feed.end_shortcuts(storage, *ty));
        }
    }

    /// Whether nothing at all is watched.
    pub fn is_idle(&self) -> bool {
        self.tracked.is_empty() && self.lifecycle.is_none() && self.followers.is_empty()
    }

    /// Follows the rows of `old` to where they are in `new`, which holds the same entities with
    /// the same types.
    pub fn rearrange(&mut self, old: &Storage<O>, new: &Storage<O>) {
        self.trackers.iter_mut().flatten().for_each(|tracker| tracker.rearrange(old, new));
        self.followers.iter_mut().for_each(Follower::forget_tables);
    }

    fn all_trackers(&self) -> impl Iterator<Item = &Tracker<O>> {
        self.tracked.iter().filter_map(|ty| self.trackers[ty.index()].as_deref())
    }

    fn feeds(&self) -> impl Iterator<Item = &Feed<O>> {
        self.all_trackers().filter_map(|tracker| tracker.feed.as_ref())
    }

    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        let undone = self.scopes.iter().flat_map(Scope::batches).flat_map(Batch::all_columns);
        self.feeds().flat_map(Feed::all_columns).chain(undone)
    }

    /// The constants of the followed queries.
    pub fn constants(&self) -> impl Iterator<Item = &O> {
        self.followers.iter().flat_map(|follower| follower.query.objects())
    }

    pub fn memory(&self) -> usize {
        let stamps: usize = self.all_trackers().map(Tracker::memory).sum();
        let followers: usize = self.followers.iter().map(Follower::memory).sum();
        stamps + followers + self.all_columns().map(Column::memory).sum::<usize>()
    }

    pub fn undrained(&self) -> usize {
        let channels = self.feeds().map(|feed| &feed.channel).chain(&self.lifecycle);
        channels.map(Channel::undrained).chain(self.scopes.iter().map(Scope::undrained)).sum()
    }
}

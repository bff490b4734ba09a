//! Subscriptions to several types that see only the entities of a query.
//!
//! Entering the query is reported as an addition of all that the entity has, and leaving it as a
//! removal. An edge is seen while both its ends are.

mod edges;

use super::{Batch, Category, ChangeKind, Delta, Drained, Inbox, Options, Tracking, WatcherId};
use crate::storage::{Entity, Object, Selection, Storage, TypeId};
use edges::EdgeRelay;
use rustc_hash::FxHashSet;
use std::sync::Arc;

struct Relay<O> {
    /// `None` for the lifecycle.
    ty: Option<TypeId>,
    raw: Arc<Inbox<O>>,
    /// A coalescing inbox.
    out: Arc<Inbox<O>>,
    /// Until the first tick, this takes back the state that was reported at the start: that tick's
    /// changes reach back before the start, so it reports the whole state again instead.
    undo: Batch<O>,
}

/// The entities in a scope.
struct Members {
    /// Without one, the scope is the whole world.
    follower: Option<WatcherId>,
    ids: FxHashSet<Entity>,
}

pub struct Scope<O> {
    relays: Vec<Relay<O>>,
    edge_relays: Vec<(TypeId, EdgeRelay<O>)>,
    members: Members,
    /// The storage's epoch at the last tick, which a restore changes.
    epoch: u64,
    is_new: bool,
}

impl Members {
    fn contains(&self, entity: Entity) -> bool {
        self.follower.is_none() || self.ids.contains(&entity)
    }

    fn admit(&mut self, delta: &Delta) {
        delta.exited.iter().for_each(|entity| _ = self.ids.remove(entity));
        self.ids.extend(delta.entered.iter());
    }

    fn changes_among<O: Object>(&self, batch: &Batch<O>) -> Batch<O> {
        batch.filter(|at| self.contains(batch.entities[at]))
    }
}

impl<O: Object> Relay<O> {
    fn send(&self, mut batch: Batch<O>, tick: u64) {
        batch.date(batch.len(), tick);
        self.out.receive(Arc::new(batch));
    }

    /// Sends the addition, or the removal, of what `ids` have now.
    fn send_state(&self, storage: &Storage<O>, ids: &[Entity], is_addition: bool, tick: u64) {
        if ids.is_empty() {
            return;
        }
        let mut batch = self.undo.like();
        let kind = if is_addition { batch.category.addition() } else { batch.category.removal() };
        for entity in ids.iter().copied().filter(|id| storage.entities.locate(*id).is_some()) {
            let Some(ty) = self.ty else {
                batch.push_ids(kind, &[entity]);
                continue;
            };
            if let Some(place) = storage.place(entity, ty) {
                let row = Some((storage.columns(place), place.row as usize));
                batch.push(kind, entity, row.filter(|_| is_addition), row.filter(|_| !is_addition));
            }
        }
        self.send(batch, tick);
    }

    /// Sends the touches in `log` of entities that are reported as absent, each as an addition and
    /// a removal. Those cancel out, unless they join an undrained removal. That then counts as
    /// touched, so that the same object is a change when the entity returns.
    fn send_touches(&self, log: &Batch<O>, is_absent: impl Fn(Entity) -> bool, tick: u64) {
        let mut batch = log.like();
        for at in (0..log.len()).filter(|at| log.is_touched(*at) && is_absent(log.entities[*at])) {
            let row = Some((&log.values[..], at));
            batch.push(ChangeKind::ComponentAdded, log.entities[at], row, None);
            batch.push(ChangeKind::ComponentRemoved, log.entities[at], None, row);
            batch.set_touched(batch.len() - 1, true);
        }
        self.send(batch, tick);
    }

    /// All that is in the scope, as additions.
    fn whole_state(&self, storage: &Storage<O>, members: &Members, tick: u64) -> Batch<O> {
        let mut batch = self.undo.like();
        match self.ty {
            Some(ty) => batch.push_whole_state(storage, ty),
            None => batch.push_ids(ChangeKind::EntityCreated, &storage.all_ids()),
        }
        batch.date(batch.len(), tick);
        if members.follower.is_some() { members.changes_among(&batch) } else { batch }
    }

    fn start(&mut self, storage: &Storage<O>, members: &Members, tick: u64) {
        let state = self.whole_state(storage, members, tick);
        self.undo.append(&state, &Selection::all(state.len()));
        self.undo.invert_additions();
        self.send(state, tick);
    }

    /// Relays the first tick.
    fn restart(&mut self, storage: &Storage<O>, members: &Members, tick: u64) {
        let empty = self.undo.like();
        let undo = std::mem::replace(&mut self.undo, empty);
        self.send(undo, tick);
        if let Drained::Changes(log) = self.raw.drain(false) {
            self.send_touches(&log, |_| true, tick);
        }
        self.send(self.whole_state(storage, members, tick), tick);
    }

    /// Relays a later tick. `members` are those from before it.
    fn relay(&self, storage: &Storage<O>, members: &Members, delta: &Delta, tick: u64) {
        match self.raw.drain(false) {
            Drained::Changes(log) if members.follower.is_none() => _ = self.out.receive(log),
            Drained::Changes(log) => {
                self.out.receive(Arc::new(members.changes_among(&log)));
                self.send_touches(&log, |entity| !members.contains(entity), tick);
            }
            _ => {}
        }
        self.send_state(storage, &delta.exited, false, tick);
        self.send_state(storage, &delta.entered, true, tick);
    }
}

impl<O: Object> Scope<O> {
    fn relay(&mut self, storage: &Storage<O>, delta: &Delta, tick: u64) {
        let Self { relays, members, .. } = self;
        if std::mem::take(&mut self.is_new) {
            members.admit(delta);
            relays.iter_mut().for_each(|relay| relay.restart(storage, members, tick));
        } else {
            relays.iter().for_each(|relay| relay.relay(storage, members, delta, tick));
            members.admit(delta);
        }
        let epoch = storage.entities.epoch();
        let was_restored = std::mem::replace(&mut self.epoch, epoch) != epoch;
        for (ty, relay) in &mut self.edge_relays {
            let relation = storage.edges.of(*ty);
            relay.note_tick(relation, delta, was_restored);
            relay.report(relation, |entity| members.contains(entity), tick);
        }
    }

    fn outs(&self) -> impl Iterator<Item = &Arc<Inbox<O>>> {
        let of_edges = self.edge_relays.iter().map(|(_, relay)| &relay.out);
        self.relays.iter().map(|relay| &relay.out).chain(of_edges)
    }

    pub(super) fn is_open(&self) -> bool {
        self.outs().all(|out| out.is_open())
    }

    /// Stops its subscriptions, and returns its follower for the caller to stop.
    pub(super) fn close(self) -> Option<WatcherId> {
        self.relays.iter().for_each(|relay| relay.raw.close());
        self.edge_relays.iter().for_each(|(_, relay)| relay.raw.close());
        self.members.follower
    }

    pub(super) fn batches(&self) -> impl Iterator<Item = &Batch<O>> {
        self.relays.iter().map(|relay| &relay.undo)
    }

    pub(super) fn undrained(&self) -> usize {
        self.outs().map(|out| out.undrained()).sum()
    }
}

impl<O: Object> Tracking<O> {
    /// Feeds coalescing inboxes, at once with the whole state and then at each tick, with what
    /// happens to the entities that `follower` follows. It ends when one of them closes.
    ///
    /// Edges come with their ranks if `has_ranks` is set, or there is a follower.
    pub fn add_scope(
        &mut self,
        storage: &Storage<O>,
        follower: Option<WatcherId>,
        inboxes: Vec<(Option<TypeId>, Arc<Inbox<O>>)>,
        has_ranks: bool,
    ) {
        let mut members = Members { follower, ids: FxHashSet::default() };
        members.admit(&follower.and_then(|id| self.drain(storage, id)).unwrap_or_default());
        let (mut relays, mut edge_relays) = (Vec::new(), Vec::new());
        for (ty, out) in inboxes {
            let raw = Arc::new(Inbox::new(out.category, Options::default()));
            self.subscribe(storage, ty, raw.clone());
            let is_ranked = out.category == Category::Relation && (has_ranks || follower.is_some());
            if let Some(ty) = ty.filter(|_| is_ranked) {
                let relation = storage.edges.of(ty);
                let mut relay = EdgeRelay::new(raw, out, relation);
                relay.report(relation, |entity| members.contains(entity), self.tick);
                edge_relays.push((ty, relay));
            } else {
                let undo = Batch::new(out.category, ty.map_or(&[], |ty| storage.kinds(ty)));
                let mut relay = Relay { ty, raw, out, undo };
                relay.start(storage, &members, self.tick);
                relays.push(relay);
            }
        }
        let epoch = storage.entities.epoch();
        self.scopes.push(Scope { relays, edge_relays, members, epoch, is_new: true });
    }

    /// Called when edges were given new ranks, which no log shows.
    pub fn ranked(&mut self, ty: TypeId, edges: &[([Entity; 2], u64)]) {
        let relays = self.scopes.iter_mut().flat_map(|scope| &mut scope.edge_relays);
        for (_, relay) in relays.filter(|(own, _)| *own == ty) {
            relay.suspect(edges.iter().map(|(ends, _)| *ends));
        }
    }

    /// Called when the tick has been published.
    pub(super) fn relay_to_scopes(&mut self, storage: &Storage<O>) {
        for at in 0..self.scopes.len() {
            let delta = self.scopes[at].members.follower.and_then(|id| self.drain(storage, id));
            self.scopes[at].relay(storage, &delta.unwrap_or_default(), self.tick);
        }
    }
}

//! Subscriptions to several types that see only the entities of a query.
//!
//! Entering the query is reported as an addition of all that the entity has, and leaving it as a
//! removal. An edge is seen while both its ends are.

use super::{Batch, ChangeKind, Delta, Drained, Inbox, Options, Sort, Tracking, WatcherId};
use crate::storage::{End, Entity, Link, Object, Selection, Storage, TypeId};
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

pub struct Scope<O> {
    relays: Vec<Relay<O>>,
    /// Without one, the scope is the whole world.
    follower: Option<WatcherId>,
    members: FxHashSet<Entity>,
    is_new: bool,
}

impl<O: Object> Relay<O> {
    /// Appends the addition, or the removal, of what `ids` have now.
    fn push_state(
        &self,
        batch: &mut Batch<O>,
        storage: &Storage<O>,
        ids: &[Entity],
        is_in: impl Fn(Entity) -> bool,
        is_addition: bool,
    ) {
        let kind = if is_addition { batch.sort.addition() } else { batch.sort.removal() };
        let alive = ids.iter().copied().filter(|entity| storage.entities.locate(*entity).is_some());
        let Some(ty) = self.ty else {
            return alive.for_each(|entity| batch.push_ids(kind, &[entity]));
        };
        for entity in alive {
            if batch.sort == Sort::Relation {
                let relation = storage.edges.of(ty);
                let outgoing = relation.others(End::Source, entity).map(|target| Link {
                    ty,
                    source: entity,
                    target,
                });
                let incoming = relation.others(End::Target, entity).map(|source| Link {
                    ty,
                    source,
                    target: entity,
                });
                let seen = outgoing
                    .chain(incoming)
                    .filter(|link| is_in(link.source) && is_in(link.target));
                seen.for_each(|link| batch.push_edge(kind, link));
            } else if let Some(place) = storage.place(entity, ty) {
                let row = Some((storage.columns(place), place.row as usize));
                batch.push(kind, entity, row.filter(|_| is_addition), row.filter(|_| !is_addition));
            }
        }
    }

    fn send(&self, mut batch: Batch<O>, tick: u64) {
        batch.date(batch.len(), tick);
        self.out.receive(Arc::new(batch));
    }
}

impl<O: Object> Scope<O> {
    /// For each relay, all that is in the scope, as additions.
    fn whole_state(&self, storage: &Storage<O>, tick: u64) -> Vec<Batch<O>> {
        let is_in = |entity| self.follower.is_none() || self.members.contains(&entity);
        let whole = |relay: &Relay<O>| {
            let mut batch = relay.undo.like();
            match relay.ty {
                Some(ty) => batch.push_whole_state(storage, ty),
                None => batch.push_ids(ChangeKind::EntityCreated, &storage.all_ids()),
            }
            batch.date(batch.len(), tick);
            batch.filter(|at| {
                is_in(batch.entities[at])
                    && batch.related.get(at).is_none_or(|target| is_in(*target))
            })
        };
        self.relays.iter().map(whole).collect()
    }

    fn admit(&mut self, delta: &Delta) {
        delta.exited.iter().for_each(|entity| _ = self.members.remove(entity));
        self.members.extend(delta.entered.iter());
    }

    fn relay(&mut self, storage: &Storage<O>, delta: &Delta, tick: u64) {
        let was_in = |entity| self.members.contains(&entity);
        for relay in &self.relays {
            match relay.raw.drain(false) {
                Drained::Changes(_) if self.is_new => {}
                Drained::Changes(batch) if self.follower.is_none() => _ = relay.out.receive(batch),
                Drained::Changes(batch) => {
                    let is_seen = |at: usize| {
                        was_in(batch.entities[at])
                            && batch.related.get(at).is_none_or(|target| was_in(*target))
                    };
                    relay.out.receive(Arc::new(batch.filter(is_seen)));
                }
                _ => {}
            }
            if !self.is_new && !delta.exited.is_empty() {
                let mut batch = relay.undo.like();
                relay.push_state(&mut batch, storage, &delta.exited, was_in, false);
                relay.send(batch, tick);
            }
        }
        self.admit(delta);
        if std::mem::take(&mut self.is_new) {
            for (state, relay) in self.whole_state(storage, tick).into_iter().zip(&mut self.relays)
            {
                let undo = std::mem::replace(&mut relay.undo, state.like());
                relay.send(undo, tick);
                relay.send(state, tick);
            }
        } else if !delta.entered.is_empty() {
            for relay in &self.relays {
                let mut batch = relay.undo.like();
                relay.push_state(
                    &mut batch,
                    storage,
                    &delta.entered,
                    |entity| self.members.contains(&entity),
                    true,
                );
                relay.send(batch, tick);
            }
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.relays.iter().all(|relay| relay.out.is_open())
    }

    /// Stops its subscriptions, and returns its follower for the caller to stop.
    pub(super) fn close(self) -> Option<WatcherId> {
        self.relays.iter().for_each(|relay| relay.raw.close());
        self.follower
    }

    pub(super) fn batches(&self) -> impl Iterator<Item = &Batch<O>> {
        self.relays.iter().map(|relay| &relay.undo)
    }

    pub(super) fn undrained(&self) -> usize {
        self.relays.iter().map(|relay| relay.out.undrained()).sum()
    }
}

impl<O: Object> Tracking<O> {
    /// Feeds coalescing inboxes, at once with the whole state and then at each tick, with what
    /// happens to the entities that `follower` follows. It ends when one of them closes.
    pub fn add_scope(
        &mut self,
        storage: &Storage<O>,
        follower: Option<WatcherId>,
        inboxes: Vec<(Option<TypeId>, Arc<Inbox<O>>)>,
    ) {
        let mut relays = Vec::new();
        for (ty, out) in inboxes {
            let raw = Arc::new(Inbox::new(out.sort, Options::default()));
            self.subscribe(storage, ty, raw.clone());
            let undo = Batch::new(out.sort, ty.map_or(&[], |ty| storage.kinds(ty)));
            relays.push(Relay { ty, raw, out, undo });
        }
        let mut scope = Scope { relays, follower, members: FxHashSet::default(), is_new: true };
        scope.admit(&follower.and_then(|id| self.drain(storage, id)).unwrap_or_default());
        for (state, relay) in
            scope.whole_state(storage, self.tick).into_iter().zip(&mut scope.relays)
        {
            relay.undo.append(&state, &Selection::all(state.len()));
            relay.undo.invert_additions();
            relay.send(state, self.tick);
        }
        self.scopes.push(scope);
    }

    /// Called when the tick has been published.
    pub(super) fn relay_to_scopes(&mut self, storage: &Storage<O>) {
        for at in 0..self.scopes.len() {
            let delta = self.scopes[at].follower.and_then(|id| self.drain(storage, id));
            self.scopes[at].relay(storage, &delta.unwrap_or_default(), self.tick);
        }
    }
}

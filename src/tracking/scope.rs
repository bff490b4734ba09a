//! Subscriptions to several types that see only the entities of a query, which are its scope.
//!
//! Each type has a relay, which subscribes to all its changes and passes on those in the scope.
//!
//! Entering the query is reported as an addition of all that the entity has, and leaving it as a
//! removal. An edge is seen while both its ends are.

mod edge_values;
mod edges;
mod members;
mod values;

use super::{Batch, Category, Delta, Inbox, Options, Tracking, WatcherId};
use crate::storage::{Column, Entity, Object, Storage, TypeId};
use edges::EdgeRelay;
use members::Members;
use std::sync::Arc;
use values::ValueRelay;

/// The relays of one subscriber, and the scope that they share.
pub struct ScopedSubscription<O> {
    relays: Vec<ValueRelay<O>>,
    edge_relays: Vec<EdgeRelay<O>>,
    members: Members,
    /// The storage's epoch at the last tick, which a restore changes.
    epoch: u64,
    /// Whether its first tick is still to come.
    is_new: bool,
}

impl<O: Object> ScopedSubscription<O> {
    /// Passes on a tick, in which the follower found `delta`.
    fn relay(&mut self, storage: &Storage<O>, delta: &Delta, tick: u64) {
        let Self { relays, members, .. } = self;
        if std::mem::take(&mut self.is_new) {
            members.admit(delta);
            for relay in relays {
                relay.restart(storage, members, tick);
            }
            self.edge_relays.iter_mut().for_each(EdgeRelay::suspect_all_values);
        } else {
            for relay in relays {
                relay.relay(storage, members, delta, tick);
            }
            members.admit(delta);
        }
        let epoch = storage.entities.epoch();
        let was_restored = std::mem::replace(&mut self.epoch, epoch) != epoch;
        for relay in &mut self.edge_relays {
            relay.note_tick(storage, delta, was_restored);
            relay.report(storage, |entity| members.contains(entity), tick);
        }
    }

    fn outputs(&self) -> impl Iterator<Item = &Arc<Inbox<O>>> {
        let of_edges = self.edge_relays.iter().map(|relay| &relay.output);
        self.relays.iter().map(|relay| &relay.output).chain(of_edges)
    }

    /// Whether all the subscriber's inboxes are open.
    pub(super) fn is_open(&self) -> bool {
        self.outputs().all(|output| output.is_open())
    }

    /// Stops its subscriptions, and returns its follower for the caller to stop.
    pub(super) fn close(self) -> Option<WatcherId> {
        for relay in &self.relays {
            relay.input.close();
        }
        for relay in &self.edge_relays {
            relay.input.close();
        }
        self.members.follower
    }

    /// The batches that it owns.
    pub(super) fn batches(&self) -> impl Iterator<Item = &Batch<O>> {
        self.relays.iter().map(|relay| &relay.undo)
    }

    /// Every column that it owns.
    pub(super) fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        let of_edges = self.edge_relays.iter().flat_map(|relay| &relay.values.columns);
        self.batches().flat_map(Batch::all_columns).chain(of_edges)
    }

    /// How many changes wait for the subscriber.
    pub(super) fn undrained(&self) -> usize {
        self.outputs().map(|output| output.undrained()).sum()
    }
}

impl<O: Object> Tracking<O> {
    /// Supplies coalescing inboxes, at once with the whole state and then at each tick, with what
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
        let mut members = Members::new(follower);
        members.admit(&follower.and_then(|id| self.drain(storage, id)).unwrap_or_default());
        let mut relays = Vec::new();
        let mut edge_relays = Vec::new();
        for (ty, output) in inboxes {
            let input = Arc::new(Inbox::new(output.category, Options::default()));
            self.subscribe(storage, ty, input.clone());
            let is_ranked =
                output.category == Category::Relation && (has_ranks || follower.is_some());
            if let Some(ty) = ty.filter(|_| is_ranked) {
                let mut relay = EdgeRelay::new(input, output, storage, ty);
                relay.report(storage, |entity| members.contains(entity), self.tick);
                edge_relays.push(relay);
            } else {
                let undo =
                    Batch::new(output.category, ty.map_or(&[], |ty| storage.value_kinds(ty)));
                let mut relay = ValueRelay { ty, input, output, undo };
                relay.start(storage, &members, self.tick);
                relays.push(relay);
            }
        }
        let epoch = storage.entities.epoch();
        self.scopes.push(ScopedSubscription { relays, edge_relays, members, epoch, is_new: true });
    }

    /// Called when edges were given new ranks, which no log shows.
    pub fn ranked(&mut self, ty: TypeId, edges: &[([Entity; 2], u64)]) {
        let relays = self.scopes.iter_mut().flat_map(|scope| &mut scope.edge_relays);
        for relay in relays.filter(|relay| relay.ty == ty) {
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

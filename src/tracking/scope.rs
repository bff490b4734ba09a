//! Subscriptions to several types that see only the entities of a query, which are its scope.
//!
//! Each type has a relay, which subscribes to all its changes and passes on those in the scope.
//!
//! Entering the query is reported as an addition of all that the entity has, and leaving it as a
//! removal. An edge is seen while both its ends are.

mod edge_values;
mod edges;
mod layout;
mod members;
mod values;

pub use layout::LayoutLog;

use super::batch::Subject;
use super::{Batch, Category, Delta, Inbox, Options, Tracking, WatcherId};
use crate::query::Matches;
use crate::storage::{Column, Entity, Object, Storage, TypeId};
use edges::EdgeRelay;
use members::Members;
use std::sync::Arc;
use values::ValueRelay;

/// What a scope is to report.
#[derive(Clone, Copy)]
pub struct ScopeOptions {
    /// Whether it starts with the whole state, as additions.
    pub existing: bool,
    /// Whether edges come with their ranks. They always do if the scope has a query.
    pub has_ranks: bool,
}

/// The relays of one subscriber, and the scope that they share.
pub struct ScopedSubscription<O> {
    relays: Vec<ValueRelay<O>>,
    edge_relays: Vec<EdgeRelay<O>>,
    members: Members,
    /// The storage's epoch at the last tick, which a restore changes.
    epoch: u64,
    /// Whether its first tick is still to come.
    is_new: bool,
    /// It is there once the subscriber has started it.
    pub layout: Option<LayoutLog>,
}

impl<O: Object> ScopedSubscription<O> {
    /// Passes on a tick, in which the follower found `delta`.
    fn relay(&mut self, storage: &Storage<O>, delta: &Delta, tick: u64) {
        let Self { relays, members, .. } = self;
        for relay in relays {
            relay.relay(storage, members, delta, tick);
        }
        members.admit(delta);
        if std::mem::take(&mut self.is_new) {
            self.edge_relays.iter_mut().for_each(EdgeRelay::suspect_all_values);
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
    /// Supplies coalescing inboxes, at each tick, with what happens to the entities that `follower`
    /// follows. It ends when one of them closes.
    pub fn add_scope(
        &mut self,
        storage: &Storage<O>,
        follower: Option<WatcherId>,
        inboxes: Vec<(Option<TypeId>, Arc<Inbox<O>>)>,
        options: ScopeOptions,
    ) {
        let mut members = Members::new(follower);
        let delta = follower.map(|id| self.drain(storage, id).unwrap_or_default());
        delta.iter().for_each(|delta| members.admit(delta));
        let listed = delta.as_ref().map(|delta| &delta.entered[..]);
        let rows = listed.map(|ids| Matches::of(storage, ids));
        let mut relays = Vec::new();
        let mut edge_relays = Vec::new();
        for (ty, output) in inboxes {
            let input = Arc::new(Inbox::new(output.category, Options::default()));
            self.subscribe(storage, ty, input.clone());
            let is_ranked =
                output.category == Category::Relation && (options.has_ranks || follower.is_some());
            if let Some(ty) = ty.filter(|_| is_ranked) {
                let mut relay = EdgeRelay::new(input, output, storage, ty, listed);
                relay.report(storage, |entity| members.contains(entity), self.tick);
                edge_relays.push(relay);
                continue;
            }
            let mut unpublished = self.unpublished(storage, ty);
            unpublished.retain(|[entity, _]| members.contains(*entity));
            let relay = ValueRelay::new(input, output, storage, ty, unpublished);
            if options.existing {
                relay.send_whole_state(storage, rows.as_ref(), self.tick);
            }
            relays.push(relay);
        }
        let epoch = storage.entities.epoch();
        let scope =
            ScopedSubscription { relays, edge_relays, members, epoch, is_new: true, layout: None };
        self.scopes.push(scope);
    }

    /// What may have changed since the last tick, in a subscribed type or the lifecycle.
    fn unpublished(&mut self, storage: &Storage<O>, ty: Option<TypeId>) -> Vec<Subject> {
        match ty {
            Some(ty) => self.track(storage, ty).unpublished(storage),
            None => {
                let log = &self.lifecycle.first().expect("it has a subscription").log;
                (0..log.len()).map(|at| log.subject(at)).collect()
            }
        }
    }

    /// The log of rows of the scope that supplies `output`, which starts with none.
    pub fn layout_log(&mut self, output: &Arc<Inbox<O>>) -> Option<&mut Option<LayoutLog>> {
        let supplies = |scope: &&mut ScopedSubscription<O>| {
            scope.outputs().any(|own| Arc::ptr_eq(own, output))
        };
        self.scopes.iter_mut().find(supplies).map(|scope| &mut scope.layout)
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

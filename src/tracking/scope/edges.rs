//! Reports the edges in a scope, each with its rank, from which a replica has their order.

use crate::storage::{Cell, End, Entity, Kind, Object, Relation};
use crate::tracking::{Batch, Category, ChangeKind, Delta, Drained, Inbox};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// An edge's source and target.
type Ends = [Entity; 2];

/// Passes the edges of one relation to a subscriber. Its batches have one column, the rank, so a
/// new rank coalesces as a new value does.
pub struct EdgeRelay<O> {
    /// It receives every change of the relation.
    pub input: Arc<Inbox<O>>,
    /// The subscriber's inbox, which coalesces.
    pub output: Arc<Inbox<O>>,
    /// The rank of each edge in the scope, as last reported.
    reported: FxHashMap<Ends, u64>,
    /// The edges that may no longer be as reported. They may be repeated.
    suspects: Vec<Ends>,
}

impl<O: Object> EdgeRelay<O> {
    /// A relay whose first report will have every edge in the scope.
    pub fn new(input: Arc<Inbox<O>>, output: Arc<Inbox<O>>, relation: &Relation) -> Self {
        let suspects = relation.links().iter().map(|link| [link.source, link.target]).collect();
        Self { input, output, reported: FxHashMap::default(), suspects }
    }

    /// Has the next report look at these edges.
    pub fn suspect(&mut self, edges: impl Iterator<Item = Ends>) {
        self.suspects.extend(edges);
    }

    /// Notes the edges that a tick may have changed. A restore changes ranks and logs nothing.
    pub fn note_tick(&mut self, relation: &Relation, delta: &Delta, was_restored: bool) {
        if let Drained::Changes(log) = self.input.drain(false) {
            let ends = log.entities.iter().zip(&log.related);
            self.suspect(ends.map(|(source, target)| [*source, *target]));
        }
        for &entity in delta.exited.iter().chain(delta.entered.iter()) {
            self.suspect(relation.others(End::Source, entity).map(|target| [entity, target]));
            self.suspect(relation.others(End::Target, entity).map(|source| [source, entity]));
        }
        if was_restored {
            let moved =
                self.reported.iter().filter(|(ends, rank)| relation.rank(**ends) != Some(**rank));
            self.suspects.extend(moved.map(|(ends, _)| *ends));
        }
    }

    /// Reports the suspects that did change: those that are gone, and then the rest by rank.
    pub fn report(&mut self, relation: &Relation, is_in: impl Fn(Entity) -> bool, tick: u64) {
        if self.suspects.is_empty() {
            return;
        }
        let mut changes = Vec::new();
        for ends in std::mem::take(&mut self.suspects) {
            let rank = relation.rank(ends).filter(|_| ends.into_iter().all(&is_in));
            let old = match rank {
                Some(rank) => self.reported.insert(ends, rank),
                None => self.reported.remove(&ends),
            };
            if rank != old {
                changes.push((ends, old, rank));
            }
        }
        changes.sort_by_key(|(_, _, rank)| *rank);
        let mut batch = Batch::new(Category::Relation, &[Kind::U64]);
        for ([source, target], old, rank) in changes {
            let kind = match (old, rank) {
                (None, _) => ChangeKind::RelationLinked,
                (_, None) => ChangeKind::RelationUnlinked,
                _ => ChangeKind::ValueChanged,
            };
            batch.push_ids(kind, &[source]);
            batch.related.push(target);
            batch.old[0].push(&Cell::Bits(old.unwrap_or(0)));
            batch.values[0].push(&Cell::Bits(rank.unwrap_or(0)));
        }
        batch.assign_tick(batch.len(), tick);
        self.output.receive(Arc::new(batch));
    }
}

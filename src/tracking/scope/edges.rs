//! Reports the edges in a scope, each with its rank, from which a replica has their order.

use super::edge_values::ReportedValues;
use crate::storage::{Cell, Column, End, Entity, Kind, Object, Row, Storage, TypeId, same_row};
use crate::tracking::{Batch, Category, ChangeKind, Delta, Drained, Inbox};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// An edge's source and target.
type Ends = [Entity; 2];

/// Passes the edges of one relation to a subscriber. After the relation's fields, its batches have
/// a column for the rank, so a new rank coalesces as a new value does.
pub struct EdgeRelay<O> {
    pub ty: TypeId,
    /// It receives every change of the relation.
    pub input: Arc<Inbox<O>>,
    /// The subscriber's inbox, which coalesces.
    pub output: Arc<Inbox<O>>,
    /// The rank of each edge in the scope, as last reported.
    reported: FxHashMap<Ends, u64>,
    pub values: ReportedValues<O>,
    /// The edges that may no longer be as reported. They may be repeated.
    suspects: Vec<Ends>,
}

impl<O: Object> EdgeRelay<O> {
    /// A relay whose first report will have every edge in the scope. With no `members` given, that
    /// is the whole world.
    pub fn new(
        input: Arc<Inbox<O>>,
        output: Arc<Inbox<O>>,
        storage: &Storage<O>,
        ty: TypeId,
        members: Option<&[Entity]>,
    ) -> Self {
        let relation = storage.edges.of(ty);
        let edges_of = |&source: &Entity| {
            relation.others(End::Source, source).map(move |target| [source, target])
        };
        let suspects = match members {
            Some(members) => members.iter().flat_map(edges_of).collect(),
            None => relation.links().iter().map(|link| [link.source, link.target]).collect(),
        };
        let values = ReportedValues::new(storage.value_kinds(ty));
        Self { ty, input, output, reported: FxHashMap::default(), values, suspects }
    }

    /// Has the next report look at these edges.
    pub fn suspect(&mut self, edges: impl Iterator<Item = Ends>) {
        self.suspects.extend(edges);
    }

    /// Called at the first tick. Its log reaches back before the first report, so it leaves out a
    /// value that was written before that report and put back after it.
    pub fn suspect_all_values(&mut self) {
        if !self.values.columns.is_empty() {
            self.suspects.extend(self.reported.keys());
        }
    }

    /// Notes the edges that a tick may have changed. A restore changes ranks and logs nothing.
    pub fn note_tick(&mut self, storage: &Storage<O>, delta: &Delta, was_restored: bool) {
        let relation = storage.edges.of(self.ty);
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
    pub fn report(&mut self, storage: &Storage<O>, is_in: impl Fn(Entity) -> bool, tick: u64) {
        if self.suspects.is_empty() {
            return;
        }
        let relation = storage.edges.of(self.ty);
        let rank_of = |ends: Ends| relation.rank(ends).filter(|_| ends.into_iter().all(&is_in));
        let suspects = std::mem::take(&mut self.suspects);
        let mut ranked: Vec<_> = suspects.into_iter().map(|ends| (ends, rank_of(ends))).collect();
        ranked.sort_by_key(|(_, rank)| *rank);
        let kinds = [storage.value_kinds(self.ty), &[Kind::U64]].concat();
        let mut batch = Batch::new(Category::Relation, &kinds);
        for (ends, rank) in ranked {
            self.report_edge(storage, ends, rank, &mut batch);
        }
        batch.assign_tick(batch.len(), tick);
        self.output.receive(Arc::new(batch));
    }

    /// Adds an edge to `batch` unless it is as reported. It has a rank if it is in the scope.
    fn report_edge(
        &mut self,
        storage: &Storage<O>,
        ends @ [source, target]: Ends,
        rank: Option<u64>,
        batch: &mut Batch<O>,
    ) {
        let old_rank = match rank {
            Some(rank) => self.reported.insert(ends, rank),
            None => self.reported.remove(&ends),
        };
        let value = match rank.and(storage.edge_value(self.ty, ends)) {
            Some((columns, slot)) => Column::row(columns, slot),
            None => Row::new(),
        };
        let old = self.values.replace(ends, rank.map(|_| &value[..]));
        let kind = match (old_rank, rank) {
            _ if old_rank == rank && same_row(&old, &value) => return,
            (None, _) => ChangeKind::RelationLinked,
            (_, None) => ChangeKind::RelationUnlinked,
            _ => ChangeKind::ValueChanged,
        };
        batch.push_ids(kind, &[source]);
        batch.related.push(target);
        push_row(&mut batch.old, &old, old_rank);
        push_row(&mut batch.values, &value, rank);
    }
}

/// Appends a value and its rank, or without a rank blanks.
fn push_row<O: Object>(columns: &mut [Column<O>], value: &[Cell<O>], rank: Option<u64>) {
    let (ranks, fields) = columns.split_last_mut().expect("there is a column of ranks");
    ranks.push(&Cell::Bits(rank.unwrap_or(0)));
    for (field, column) in fields.iter_mut().enumerate() {
        match value.get(field) {
            Some(cell) => column.push(cell),
            None => column.push_blanks(1),
        }
    }
}

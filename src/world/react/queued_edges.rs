//! The values that queued calls give to edges, so that a handle shows a callback its own writes.

use crate::storage::{Cell, Entity, Link, Object, Storage, TypeId};
use crate::world::{EdgeBatch, EdgeValue, EdgeWork, Incoming, Op};
use rustc_hash::FxHashMap;

/// The number of a queued call, and a row of it if it is a batch. Calls leave the queue in order.
type Moment = (u64, usize);

/// What the queue will do to the edges of the relations that have fields.
pub struct QueuedEdges<O> {
    /// The number of the first call that has not been noted.
    pub noted: u64,
    /// The newest value for each field of an edge, with the number of its call.
    values: FxHashMap<(Link, usize), (u64, Cell<O>)>,
    /// When each edge is last linked.
    linked: FxHashMap<Link, Moment>,
    /// When a source last loses its edge to a target, or with `None` all its edges.
    unlinked: FxHashMap<(TypeId, Entity, Option<Entity>), Moment>,
}

impl<O> Default for QueuedEdges<O> {
    fn default() -> Self {
        Self {
            noted: 0,
            values: FxHashMap::default(),
            linked: FxHashMap::default(),
            unlinked: FxHashMap::default(),
        }
    }
}

impl<O: Object> QueuedEdges<O> {
    /// Notes a call that is later than all those noted.
    pub fn note(&mut self, storage: &Storage<O>, op: &Op<O>, call: u64) {
        let has_fields = |ty| !storage.edge_kinds(ty).is_empty();
        let now = (call, 0);
        match op {
            Op::Link(link, value) if has_fields(link.ty) => {
                let is_new = self.note_link(storage, *link, now);
                if is_new || matches!(value, EdgeValue::Given(_)) {
                    self.note_cells(storage, *link, 0, value.cells(), call);
                }
            }
            Op::AssignEdge { link, field, cells } => {
                self.note_cells(storage, *link, *field, cells, call);
            }
            Op::Unlink { source, ty, target } if has_fields(*ty) => {
                self.unlinked.insert((*ty, *source, *target), now);
            }
            Op::Edges(batch) if has_fields(batch.ty) => self.note_batch(storage, batch, call),
            _ => {}
        }
        self.noted = call + 1;
    }

    fn note_batch(&mut self, storage: &Storage<O>, batch: &EdgeBatch<O>, call: u64) {
        let EdgeWork::Link { values, .. } = &batch.work else {
            for (row, source) in batch.sources.iter().enumerate() {
                let target = batch.targets().get(row).copied();
                self.unlinked.insert((batch.ty, *source, target), (call, row));
            }
            return;
        };
        for (row, link) in batch.links().enumerate() {
            let is_new = self.note_link(storage, link, (call, row));
            for (field, given) in values.fields.iter().enumerate() {
                if given.named || is_new && given.values.is_some() {
                    let cell = values.with(field, row, Cell::clone);
                    self.note_cells(storage, link, field, &[cell], call);
                }
            }
        }
    }

    /// Notes a link, and says whether it will make a new edge.
    fn note_link(&mut self, storage: &Storage<O>, link: Link, now: Moment) -> bool {
        let relation = storage.edges.of(link.ty);
        let last_unlinked = relation
            .directions(link)
            .flat_map(|Link { ty, source, target }| {
                [(ty, source, Some(target)), (ty, source, None)]
            })
            .filter_map(|key| self.unlinked.get(&key).copied())
            .max();
        let last_linked = self.linked.get(&link).copied();
        for link in relation.directions(link) {
            self.linked.insert(link, now);
        }
        if relation.rules.exclusive {
            self.unlinked.insert((link.ty, link.source, None), now);
        }
        match (last_unlinked, last_linked) {
            (None, None) => !relation.has(link.source, link.target),
            _ => last_unlinked > last_linked,
        }
    }

    fn note_cells(
        &mut self,
        storage: &Storage<O>,
        link: Link,
        first: usize,
        cells: &[Cell<O>],
        call: u64,
    ) {
        for link in storage.edges.of(link.ty).directions(link) {
            for (field, cell) in (first..).zip(cells) {
                self.values.insert((link, field), (call, cell.clone()));
            }
        }
    }

    /// Puts the newest values of the calls from number `first` on over an edge's stored ones.
    pub fn overlay(&self, link: Link, first: u64, cells: &mut [Cell<O>]) {
        for (field, cell) in cells.iter_mut().enumerate() {
            if let Some((call, newest)) = self.values.get(&(link, field))
                && *call >= first
            {
                *cell = newest.clone();
            }
        }
    }

    /// The edge of each value that is noted.
    pub fn with_values(&self) -> impl Iterator<Item = Link> {
        self.values.keys().map(|(link, _)| *link)
    }

    /// Forgets all that was noted.
    #[inline]
    pub fn clear(&mut self) {
        if self.noted != 0 {
            *self = Self::default();
        }
    }
}

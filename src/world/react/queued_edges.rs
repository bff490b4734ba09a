//! The values that queued calls give to edges, so that a handle shows a callback its own writes.

use crate::storage::{Cell, Link, Object};
use crate::world::{EdgeValue, Op};
use rustc_hash::FxHashMap;

/// For each field of an edge, the number of the newest call that gives it a value, and that value.
pub struct QueuedEdges<O>(FxHashMap<(Link, usize), (u64, Cell<O>)>);

impl<O> Default for QueuedEdges<O> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<O: Object> QueuedEdges<O> {
    /// Notes the values of a call that is later than all those noted.
    pub fn note(&mut self, op: &Op<O>, call: u64) {
        let (link, first, cells) = match op {
            Op::Link(link, EdgeValue::Given(cells)) => (link, 0, cells),
            Op::AssignEdge { link, field, cells } => (link, *field, cells),
            Op::Edges(batch) => {
                return batch.for_each_value(|link, field, cell| {
                    self.0.insert((link, field), (call, cell.clone()));
                });
            }
            _ => return,
        };
        for (field, cell) in (first..).zip(cells) {
            self.0.insert((*link, field), (call, cell.clone()));
        }
    }

    /// Puts the newest values that calls from number `first` on give to any of an edge's
    /// `directions` over its stored ones.
    pub fn overlay(&self, directions: &[Link], first: u64, cells: &mut [Cell<O>]) {
        for (field, cell) in cells.iter_mut().enumerate() {
            let queued = directions.iter().filter_map(|link| self.0.get(&(*link, field)));
            if let Some((call, newest)) = queued.max_by_key(|(call, _)| *call)
                && *call >= first
            {
                *cell = newest.clone();
            }
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.0.is_empty() {
            *self = Self::default();
        }
    }
}

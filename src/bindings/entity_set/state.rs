//! A set's values, and the notices that changing them leaves for its callbacks.

use super::keys::absent;
use super::listeners::Listeners;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::waiting::Gated;
use crate::storage::{Cell, Kind, LazyCopies, Row, SparseSet, room};
use crate::world::Gate;
use pyo3::prelude::*;
use std::collections::VecDeque;

/// A change that the callbacks have yet to hear of.
pub enum Notice {
    Added(u64),
    Removed(u64),
    /// `old` is kept only for an id that is watched.
    Changed {
        id: u64,
        value: NewValue,
        old: Option<Box<Row<Obj>>>,
    },
}

pub enum NewValue {
    /// The read-only instance that the callbacks are given.
    Sealed(Obj),
    /// The fields to make that instance from, which cannot be done under the lock.
    Cells(Box<Row<Obj>>),
}

/// All that a set's lock guards.
pub struct State {
    pub values: SparseSet<u64, Obj>,
    /// The ids that loops have yet to read from `values`.
    pub loops: LazyCopies<u64>,
    pub listeners: Listeners,
    pub pending: VecDeque<Notice>,
    pub gate: Gate,
}

impl Gated for State {
    fn gate(&mut self) -> &mut Gate {
        &mut self.gate
    }
}

impl State {
    pub fn new(kinds: &[Kind]) -> Self {
        Self {
            values: SparseSet::new(kinds),
            loops: LazyCopies::default(),
            listeners: Listeners::default(),
            pending: VecDeque::new(),
            gate: Gate::default(),
        }
    }

    /// Asks for the memory of this many notices with their values, in a queue that doubles.
    pub fn ask_to_notify(&self, count: usize) -> PyResult<()> {
        let each = 2 * (size_of::<Notice>() + size_of::<Row<Obj>>());
        let bytes = if self.listeners.is_empty() { 0 } else { count * each };
        Ok(room::ask(bytes)?)
    }

    #[inline]
    pub fn read(&self, id: u64) -> PyResult<Row<Obj>> {
        let row = self.values.row_of(id).ok_or_else(|| absent(id.cast_signed()))?;
        Ok(self.values.read(row))
    }

    /// Adds or replaces. Every change of a value comes through here. `sealed` is the value as the
    /// callbacks are given it, if that is already made.
    #[inline(always)]
    pub fn put(&mut self, id: u64, cells: &[Cell<Obj>], sealed: Option<&Any<'_>>) {
        let Some(row) = self.values.row_of(id) else {
            self.values.push(id, cells);
            if !self.listeners.is_empty() {
                self.pending.push_back(Notice::Added(id));
            }
            return;
        };
        let old = self.listeners.is_watched(id).then(|| Box::new(self.values.read(row)));
        let is_different = self.values.replace(row, cells);
        if is_different && !self.listeners.is_empty() {
            let value = match sealed {
                Some(sealed) => NewValue::Sealed(Obj::held(sealed)),
                None => NewValue::Cells(Box::new(cells.into())),
            };
            self.pending.push_back(Notice::Changed { id, value, old });
        }
    }

    /// Removes an id, and returns the value that it had.
    pub fn take(&mut self, id: u64) -> Option<Row<Obj>> {
        if !self.loops.is_empty() {
            self.loops.before_removal(0, self.values.row_of(id)?, |_| &self.values.ids[..]);
        }
        let old = self.values.remove(id)?;
        if !self.listeners.is_empty() {
            self.pending.push_back(Notice::Removed(id));
        }
        Some(old)
    }
}

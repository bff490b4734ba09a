//! A sparse set: values in dense columns, found by ids of any size and spread.

use super::room::{self, Shortage};
use super::{Buffer, Cell, Column, Kind, Object, Row, SlotMap};
use bytemuck::{Pod, cast};

/// A row of values for each of some ids. `K` is an entity, or a program's own 64-bit id.
pub struct SparseSet<K: Pod, O> {
    /// The id in each row.
    pub ids: Buffer<K>,
    pub columns: Vec<Column<O>>,
    rows: SlotMap<usize>,
}

impl<K: Pod, O: Object> SparseSet<K, O> {
    /// An empty set whose fields have these kinds.
    pub fn new(kinds: &[Kind]) -> Self {
        Self { ids: Buffer::default(), columns: Column::for_kinds(kinds), rows: SlotMap::default() }
    }

    /// An empty set with the same fields.
    pub fn empty_like(&self) -> Self {
        Self { columns: self.columns.iter().map(Column::empty_like).collect(), ..Self::new(&[]) }
    }

    /// The row of an id that is present.
    #[inline]
    pub fn row_of(&self, id: K) -> Option<usize> {
        self.rows.get(cast(id))
    }

    /// Hints that [`Self::row_of`] will soon be asked for this id.
    #[inline]
    pub fn prefetch(&self, id: K) {
        self.rows.prefetch(cast(id));
    }

    /// A copy of one row's values.
    #[inline]
    pub fn read(&self, row: usize) -> Row<O> {
        Column::row(&self.columns, row)
    }

    /// Asks for the memory that `more` rows take.
    #[inline]
    pub fn ask_for(&self, more: usize) -> Result<(), Shortage> {
        room::ask_to_keep(self.growth_bytes(more))
    }

    /// What `more` rows take.
    #[inline]
    pub fn growth_bytes(&self, more: usize) -> usize {
        more * (1 + self.columns.len()) * size_of::<u64>() + self.rows.growth_bytes(more)
    }

    /// Adds an id that is absent.
    pub fn push(&mut self, id: K, cells: &[Cell<O>]) {
        debug_assert!(self.row_of(id).is_none(), "an id has one row");
        self.rows.insert(cast(id), self.ids.len());
        self.ids.push(id);
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            column.push(cell);
        }
    }

    /// Stores a row's values, and says whether any was different.
    #[inline]
    pub fn replace(&mut self, row: usize, cells: &[Cell<O>]) -> bool {
        let mut has_changed = false;
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            has_changed |= column.replace(row, cell);
        }
        has_changed
    }

    /// Removes an id and returns its values. The last row takes the place of its row.
    pub fn remove(&mut self, id: K) -> Option<Row<O>> {
        let row = self.rows.remove(cast(id))?;
        let old = self.read(row);
        self.ids.swap_remove(row);
        for column in &mut self.columns {
            column.swap_remove(row);
        }
        if let Some(filler) = self.ids.get(row) {
            self.rows.insert(cast(*filler), row);
        }
        Some(old)
    }
}

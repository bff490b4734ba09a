//! A sparse set: values in dense columns, found by ids of any size and spread.

use super::{Buffer, Cell, Column, Kind, Object, Row};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

pub struct SparseSet<O> {
    pub ids: Buffer,
    pub columns: Vec<Column<O>>,
    rows: FxHashMap<u64, usize>,
}

impl<O: Object> SparseSet<O> {
    pub fn new(kinds: &[Kind]) -> Self {
        Self {
            ids: Buffer::default(),
            columns: Column::for_each_of(kinds),
            rows: FxHashMap::default(),
        }
    }

    /// An empty set with the same fields.
    pub fn like(&self) -> Self {
        Self { columns: self.columns.iter().map(Column::like).collect(), ..Self::new(&[]) }
    }

    #[inline]
    pub fn row_of(&self, id: u64) -> Option<usize> {
        self.rows.get(&id).copied()
    }

    #[inline]
    pub fn read(&self, row: usize) -> Row<O> {
        Column::row(&self.columns, row)
    }

    /// Adds or replaces, and returns the value replaced.
    #[inline]
    pub fn insert(&mut self, id: u64, cells: &[Cell<O>]) -> Option<Row<O>> {
        match self.rows.entry(id) {
            Entry::Occupied(row) => {
                let old = Column::row(&self.columns, *row.get());
                self.columns
                    .iter_mut()
                    .zip(cells)
                    .for_each(|(column, cell)| _ = column.replace(*row.get(), cell));
                Some(old)
            }
            Entry::Vacant(row) => {
                row.insert(self.ids.len());
                self.ids.push(id);
                self.columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
                None
            }
        }
    }

    /// Swap and pop: the last row takes the place of the one removed.
    pub fn remove(&mut self, id: u64) -> Option<Row<O>> {
        let row = self.rows.remove(&id)?;
        let old = self.read(row);
        self.ids.swap_remove(row);
        self.columns.iter_mut().for_each(|column| column.swap_remove(row));
        if let Some(filler) = self.ids.get(row) {
            self.rows.insert(*filler, row);
        }
        Some(old)
    }
}

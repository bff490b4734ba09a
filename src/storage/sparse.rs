//! A sparse set: values in dense columns, found by ids of any size and spread.

use super::room::{self, Shortage};
use super::{Buffer, Cell, Column, Kind, Object, Row};
use bytemuck::Pod;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};

/// Scatters groups of four ids and keeps each together, so that neighbours share a cache line.
#[derive(Default)]
struct LocalityHasher(u64);

impl Hasher for LocalityHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only ids are hashed");
    }

    #[inline]
    fn write_u64(&mut self, id: u64) {
        let product = u128::from(id >> 2) * 0x9e37_79b9_7f4a_7c15;
        // The table picks a bucket by the low bits, and tells its neighbours apart by the highest.
        self.0 = ((product as u64 ^ (product >> 64) as u64) << 2) ^ ((id & 3) * (1 << 62 | 1));
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

/// A row of values for each of some ids. `K` is an entity, or a program's own 64-bit id.
pub struct SparseSet<K: Pod, O> {
    /// The id in each row.
    pub ids: Buffer<K>,
    pub columns: Vec<Column<O>>,
    rows: HashMap<K, usize, BuildHasherDefault<LocalityHasher>>,
}

impl<K: Pod + Eq + Hash, O: Object> SparseSet<K, O> {
    /// An empty set whose fields have these kinds.
    pub fn new(kinds: &[Kind]) -> Self {
        Self { ids: Buffer::default(), columns: Column::for_kinds(kinds), rows: HashMap::default() }
    }

    /// An empty set with the same fields.
    pub fn empty_like(&self) -> Self {
        Self { columns: self.columns.iter().map(Column::empty_like).collect(), ..Self::new(&[]) }
    }

    /// The row of an id that is present.
    #[inline]
    pub fn row_of(&self, id: K) -> Option<usize> {
        self.rows.get(&id).copied()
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
        more * (1 + self.columns.len()) * size_of::<u64>()
            + room::rehash_bytes::<(u64, usize)>(self.rows.len(), self.rows.capacity(), more)
    }

    /// Adds an id that is absent.
    pub fn push(&mut self, id: K, cells: &[Cell<O>]) {
        let earlier = self.rows.insert(id, self.ids.len());
        debug_assert!(earlier.is_none(), "an id has one row");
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
        let row = self.rows.remove(&id)?;
        let old = self.read(row);
        self.ids.swap_remove(row);
        for column in &mut self.columns {
            column.swap_remove(row);
        }
        if let Some(filler) = self.ids.get(row) {
            self.rows.insert(*filler, row);
        }
        Some(old)
    }
}

//! The starting values of the column blocks that are open. They are copied only when the world is
//! about to change.

use crate::query::Ordered;
use crate::storage::{Column, Entity, Ids, Object, Storage, TypeId};

pub type BlockId = u64;

/// A block's values at its start.
pub enum Start<O> {
    /// The world has not changed since, so they are still in its tables.
    InPlace(Ordered),
    /// In the order of the block's fields.
    Captured { ids: Ids, columns: Vec<Column<O>> },
}

pub struct Block<O> {
    id: BlockId,
    /// Each is a type and the number of one of its fields.
    fields: Vec<(TypeId, usize)>,
    /// The storage's version when it was opened.
    pub version: u64,
    pub start: Start<O>,
}

pub struct Blocks<O> {
    open: Vec<Block<O>>,
    /// Whether some block may still count on the tables for its starting values.
    pub any_in_place: bool,
    last_id: BlockId,
}

impl<O> Default for Blocks<O> {
    fn default() -> Self {
        Self { open: Vec::new(), any_in_place: false, last_id: 0 }
    }
}

impl<O: Object> Blocks<O> {
    /// Opens a block over some fields of `rows`.
    pub fn open(
        &mut self,
        storage: &Storage<O>,
        rows: Ordered,
        fields: Vec<(TypeId, usize)>,
    ) -> BlockId {
        self.last_id += 1;
        self.any_in_place = true;
        let id = self.last_id;
        self.open.push(Block { id, fields, version: storage.version, start: Start::InPlace(rows) });
        id
    }

    pub fn get(&self, id: BlockId) -> Option<&Block<O>> {
        self.open.iter().find(|block| block.id == id)
    }

    /// Copies the starting values that are still in the tables. It must be called before any change to `storage`.
    #[inline]
    pub fn capture(&mut self, storage: &Storage<O>) {
        if self.any_in_place {
            self.capture_all(storage);
        }
    }

    /// What [`Self::capture`] copies.
    pub fn capture_bytes(&self, storage: &Storage<O>) -> usize {
        let of_block = |block: &Block<O>| match &block.start {
            Start::InPlace(rows) => rows.count() * block.row_bytes(storage),
            Start::Captured { .. } => 0,
        };
        self.open.iter().map(of_block).sum()
    }

    #[cold]
    fn capture_all(&mut self, storage: &Storage<O>) {
        self.any_in_place = false;
        for block in &mut self.open {
            if let Start::InPlace(rows) = &block.start {
                let columns = block
                    .fields
                    .iter()
                    .map(|(ty, field)| rows.column(storage, *ty, *field))
                    .collect();
                block.start = Start::Captured { ids: rows.ids(storage), columns };
            }
        }
    }

    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        self.open.iter().flat_map(|block| match &block.start {
            Start::Captured { columns, .. } => &columns[..],
            Start::InPlace(_) => &[],
        })
    }

    pub fn take(&mut self, id: BlockId) -> Option<Block<O>> {
        let at = self.open.iter().position(|block| block.id == id)?;
        Some(self.open.swap_remove(at))
    }
}

impl<O: Object> Block<O> {
    /// The size of one row's id and fields.
    pub fn row_bytes(&self, storage: &Storage<O>) -> usize {
        let widths = self.fields.iter().map(|(ty, field)| storage.kinds(*ty)[*field].width());
        size_of::<Entity>() + widths.map(|width| width.unwrap_or(size_of::<O>())).sum::<usize>()
    }

    pub fn len(&self) -> usize {
        match &self.start {
            Start::InPlace(rows) => rows.count(),
            Start::Captured { ids, .. } => ids.len(),
        }
    }

    pub fn position(&self, ty: TypeId, field: usize) -> Option<usize> {
        self.fields.iter().position(|listed| *listed == (ty, field))
    }
}

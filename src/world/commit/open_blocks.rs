//! The starting values of the column blocks that are open. They are copied only when the world is
//! about to change.

use super::ended_blocks::EndedBlock;
use crate::query::Ordered;
use crate::storage::{Column, Entity, Ids, Location, Object, Storage, TableId, TypeId};

pub type BlockId = u64;

/// Which of the values in the tables a change may overwrite or move.
#[derive(Clone, Copy)]
pub enum Reach {
    Anything,
    /// Those of one type in one table.
    Columns(TableId, TypeId),
    /// Those of one row, which may also leave its table.
    Row(Location),
    /// None, though it may add rows.
    NoRow,
}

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
    ended: Vec<EndedBlock<O>>,
    /// Whether some block, open or ended, may still count on the tables for its values.
    pub any_in_place: bool,
    last_id: BlockId,
}

impl<O> Default for Blocks<O> {
    fn default() -> Self {
        Self { open: Vec::new(), ended: Vec::new(), any_in_place: false, last_id: 0 }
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

    /// Keeps some fields of a whole table readable as they are now.
    pub fn keep(
        &mut self,
        storage: &Storage<O>,
        table: TableId,
        fields: Vec<(TypeId, usize)>,
    ) -> BlockId {
        self.last_id += 1;
        self.any_in_place = true;
        self.ended.push(EndedBlock::new(self.last_id, storage, table, fields));
        self.last_id
    }

    /// What [`Self::keep`] has kept.
    pub fn ended(&self, id: BlockId) -> Option<&EndedBlock<O>> {
        self.ended.iter().find(|block| block.id == id)
    }

    /// Forgets a block, open or ended.
    pub fn discard(&mut self, id: BlockId) {
        self.take(id);
        self.ended.retain(|block| block.id != id);
    }

    /// Copies the values that blocks count on. It must be called before any change to `storage`.
    #[inline(always)]
    pub fn capture(&mut self, storage: &Storage<O>, reach: impl FnOnce() -> Reach) {
        if self.any_in_place {
            self.capture_all(storage, reach());
        }
    }

    /// The part of [`Self::capture_bytes`] that only a change to whole columns needs.
    pub fn ended_bytes(&self) -> usize {
        self.ended.iter().map(EndedBlock::capture_bytes).sum()
    }

    /// The most that [`Self::capture`] copies.
    pub fn capture_bytes(&self, storage: &Storage<O>) -> usize {
        let of_block = |block: &Block<O>| match &block.start {
            Start::InPlace(rows) => rows.count() * block.row_bytes(storage),
            Start::Captured { .. } => 0,
        };
        self.open.iter().map(of_block).sum::<usize>() + self.ended_bytes()
    }

    #[cold]
    fn capture_all(&mut self, storage: &Storage<O>, reach: Reach) {
        for block in &mut self.ended {
            block.capture(storage, reach);
        }
        self.any_in_place = self.ended.iter().any(|block| block.is_in_place);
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

//! Column blocks: working copies of a query's rows, made on first use and written back at the end.

use super::{Data, Host, Op, Patch, perform};
use crate::query::Matches;
use crate::storage::{Buffer, Column, Object, Selection, Storage, TypeId, Types};

pub type BlockId = u64;

/// A block's values at its start.
enum Start<O> {
    /// The world has not changed since, so they are still in its tables.
    InPlace(Matches),
    /// By type, then field.
    Captured { ids: Buffer, columns: Vec<Vec<Column<O>>> },
}

struct Block<O> {
    id: BlockId,
    types: Types,
    start: Start<O>,
}

pub struct Blocks<O> {
    open: Vec<Block<O>>,
    any_in_place: bool,
    opened: BlockId,
}

impl<O> Default for Blocks<O> {
    fn default() -> Self {
        Self { open: Vec::new(), any_in_place: false, opened: 0 }
    }
}

/// One field's working copy.
pub struct Working<'a, O> {
    pub ty: TypeId,
    pub field: usize,
    pub values: &'a Column<O>,
}

impl<O: Object> Blocks<O> {
    /// Must be called before any change to `storage`.
    #[inline(always)]
    pub fn capture(&mut self, storage: &Storage<O>) {
        if self.any_in_place {
            self.capture_all(storage);
        }
    }

    #[cold]
    fn capture_all(&mut self, storage: &Storage<O>) {
        self.any_in_place = false;
        for block in &mut self.open {
            if let Start::InPlace(rows) = &block.start {
                let fields = |ty: &TypeId| {
                    let fields = 0..storage.kinds(*ty).len();
                    fields.map(|field| rows.column(storage, *ty, field)).collect()
                };
                let columns = block.types.iter().map(fields).collect();
                block.start = Start::Captured { ids: rows.ids(storage), columns };
            }
        }
    }

    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        self.open
            .iter()
            .flat_map(|block| match &block.start {
                Start::Captured { columns, .. } => &columns[..],
                Start::InPlace(_) => &[],
            })
            .flatten()
    }

    fn take(&mut self, id: BlockId) -> Option<Block<O>> {
        let at = self.open.iter().position(|block| block.id == id)?;
        Some(self.open.swap_remove(at))
    }
}

fn position(types: &[TypeId], ty: TypeId) -> usize {
    types.iter().position(|own| *own == ty).expect("a type of the block")
}

impl<O: Object> Data<O> {
    /// Opens a block over `rows`, which all have `types`.
    pub fn open_block(&mut self, rows: Matches, types: Types) -> BlockId {
        let blocks = &mut self.blocks;
        blocks.opened += 1;
        blocks.any_in_place = true;
        blocks.open.push(Block { id: blocks.opened, types, start: Start::InPlace(rows) });
        blocks.opened
    }

    /// A copy of one field's starting values, if the block is open.
    pub fn block_column(&self, id: BlockId, ty: TypeId, field: usize) -> Option<Column<O>> {
        let block = self.blocks.open.iter().find(|block| block.id == id)?;
        Some(match &block.start {
            Start::InPlace(rows) => rows.column(&self.storage, ty, field),
            Start::Captured { columns, .. } => columns[position(&block.types, ty)][field].clone(),
        })
    }

    pub fn discard_block(&mut self, id: BlockId) {
        self.blocks.take(id);
    }

    fn write_in_place(&mut self, rows: &Matches, working: &[Working<O>]) {
        for group in working.chunk_by(|a, b| a.ty == b.ty) {
            let fields: Vec<_> = group.iter().map(|copy| (copy.field, copy.values)).collect();
            let mut offset = 0;
            for (table, rows) in &rows.0 {
                self.write_rows(
                    self.storage.first_place(*table, group[0].ty),
                    rows,
                    &fields,
                    offset,
                );
                offset += rows.len();
            }
        }
    }
}

/// Closes a block, and writes the cells of `working` that differ from their starting values.
pub fn write_back<H: Host>(
    host: &H,
    id: BlockId,
    working: &[Working<H::Object>],
) -> Result<(), H::Error> {
    let mut data = host.lock()?;
    if data.gate.is_claimed()
        || working.iter().any(|copy| data.observers.care_about_writes(copy.ty))
    {
        let Data { blocks, storage, .. } = &mut *data;
        blocks.capture(storage);
    }
    let Some(block) = data.blocks.take(id) else { return Ok(()) };
    let (ids, columns) = match block.start {
        Start::InPlace(rows) => {
            data.write_in_place(&rows, working);
            return Ok(());
        }
        Start::Captured { ids, columns } => (ids, columns),
    };
    let all = Selection::all(ids.len());
    let patches = working.iter().filter_map(|&Working { ty, field, values }| {
        let start = &columns[position(&block.types, ty)][field..=field];
        let rows = Column::differing(start, std::slice::from_ref(values), &all);
        (!rows.is_empty()).then(|| Patch { ty, field, values: values.clone(), rows })
    });
    let mut op = Op::Patch { patches: patches.collect(), ids };
    drop(data);
    perform(host, &mut op)
}

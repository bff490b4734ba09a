//! Column blocks: working copies of a query's rows, made on first use and written back at the end.

use crate::query::Matches;
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Entity, Ids, Object, Selection, Storage, TypeId, Types};
use crate::world::{Data, Host, Op, Patch, perform};

pub type BlockId = u64;

/// A block's values at its start.
enum Start<O> {
    /// The world has not changed since, so they are still in its tables.
    InPlace(Matches),
    /// In the order of the block's fields.
    Captured { ids: Ids, columns: Vec<Column<O>> },
}

struct Block<O> {
    id: BlockId,
    fields: Vec<(TypeId, usize)>,
    /// The storage's version when it was opened.
    version: u64,
    start: Start<O>,
}

pub struct Blocks<O> {
    open: Vec<Block<O>>,
    pub any_in_place: bool,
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

    fn take(&mut self, id: BlockId) -> Option<Block<O>> {
        let at = self.open.iter().position(|block| block.id == id)?;
        Some(self.open.swap_remove(at))
    }
}

impl<O: Object> Block<O> {
    /// The size of one row's id and fields.
    fn row_bytes(&self, storage: &Storage<O>) -> usize {
        let widths = self.fields.iter().map(|(ty, field)| storage.kinds(*ty)[*field].width());
        size_of::<Entity>() + widths.map(|width| width.unwrap_or(size_of::<O>())).sum::<usize>()
    }

    fn len(&self) -> usize {
        match &self.start {
            Start::InPlace(rows) => rows.count(),
            Start::Captured { ids, .. } => ids.len(),
        }
    }

    fn position(&self, ty: TypeId, field: usize) -> Option<usize> {
        self.fields.iter().position(|own| *own == (ty, field))
    }
}

impl<O: Object> Data<O> {
    /// Opens a block over `rows`, which all have `types`.
    pub fn open_block(&mut self, rows: Matches, types: Types) -> BlockId {
        let fields_of = |ty: &TypeId| std::iter::repeat(*ty).zip(0..self.storage.kinds(*ty).len());
        self.open_fields(rows, types.iter().flat_map(fields_of).collect())
    }

    fn open_fields(&mut self, rows: Matches, fields: Vec<(TypeId, usize)>) -> BlockId {
        let blocks = &mut self.blocks;
        blocks.opened += 1;
        blocks.any_in_place = true;
        blocks.open.push(Block {
            id: blocks.opened,
            fields,
            version: self.storage.version,
            start: Start::InPlace(rows),
        });
        blocks.opened
    }

    /// A copy of one field's starting values, if the block is open.
    pub fn block_column(
        &self,
        id: BlockId,
        ty: TypeId,
        field: usize,
    ) -> Result<Option<Column<O>>, Shortage> {
        let block = self.blocks.open.iter().find(|block| block.id == id);
        let Some((block, at)) = block.and_then(|block| Some((block, block.position(ty, field)?)))
        else {
            return Ok(None);
        };
        // Objects are copied again into their array.
        room::ask(
            block.len() * self.storage.kinds(ty)[field].width().unwrap_or(2 * size_of::<O>()),
        )?;
        Ok(Some(match &block.start {
            Start::InPlace(rows) => rows.column(&self.storage, ty, field),
            Start::Captured { columns, .. } => columns[at].clone(),
        }))
    }

    /// Asks for the copies that closing a block sets off: those of other blocks, and with
    /// `is_patch` of its own start and of the changes to it.
    pub fn ask_to_close(&self, id: BlockId, is_patch: bool) -> Result<(), Shortage> {
        let Some(block) = self.blocks.open.iter().find(|block| block.id == id) else {
            return Ok(());
        };
        let own = block.len() * block.row_bytes(&self.storage);
        let deferred =
            self.blocks.capture_bytes(&self.storage) + self.tracking.shortcut_bytes(&self.storage);
        room::ask(match block.start {
            Start::InPlace(_) if !is_patch => deferred - own,
            _ => deferred + own,
        })
    }

    pub fn discard_block(&mut self, id: BlockId) {
        self.blocks.take(id);
    }

    /// Whether a block's working copies of `types` could take the place of the world's columns.
    pub fn can_exchange(&self, id: BlockId, mut types: impl Iterator<Item = TypeId>) -> bool {
        let block = self.blocks.open.iter().find(|block| block.id == id);
        let Some(Block { start: Start::InPlace(Matches(rows)), .. }) = block else { return false };
        matches!(&rows[..], [(table, rows)] if rows.len() == self.storage.table(*table).ids.len())
            && !self.gate.is_claimed()
            && !types.any(|ty| self.observers.care_about_writes(ty))
    }

    /// Closes a block that [`Self::can_exchange`], without copying. As its arrays are gone, this
    /// opens another over their fields, from which they can be read as they are now.
    pub fn exchange(&mut self, id: BlockId, working: Vec<(TypeId, usize, Column<O>)>) -> BlockId {
        let Some(Block { start: Start::InPlace(rows), .. }) = self.blocks.take(id) else {
            unreachable!("the block can be exchanged");
        };
        let fields = working.iter().map(|(ty, field, _)| (*ty, *field)).collect();
        let mut working = working;
        for group in working.chunk_by_mut(|a, b| a.0 == b.0) {
            let first = self.storage.first_place(rows.0[0].0, group[0].0);
            self.swap_columns(first, group.iter_mut().map(|(_, field, values)| (*field, values)));
        }
        self.open_fields(rows, fields)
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
    let is_patch = data.gate.is_claimed()
        || working.iter().any(|copy| data.observers.care_about_writes(copy.ty));
    data.ask_to_close(id, is_patch).map_err(|shortage| host.refuse(&data, shortage.into()))?;
    if is_patch {
        let Data { blocks, storage, .. } = &mut *data;
        blocks.capture(storage);
    }
    let Some(block) = data.blocks.take(id) else { return Ok(()) };
    let (ids, columns) = match &block.start {
        Start::InPlace(rows) => {
            data.write_in_place(rows, working);
            return Ok(());
        }
        Start::Captured { ids, columns } => (ids, columns),
    };
    let (mut all, entities) = (Selection::all(ids.len()), &data.storage.entities);
    if entities.epoch() > block.version {
        // A restore may have given an id to another entity.
        all = all.filter(|at| entities.has_lived_since(ids[at], block.version));
    }
    let patches = working.iter().filter_map(|&Working { ty, field, values }| {
        let start = std::slice::from_ref(&columns[block.position(ty, field)?]);
        let rows = Column::differing(start, std::slice::from_ref(values), &all);
        (!rows.is_empty()).then(|| Patch { ty, field, values: values.clone(), rows })
    });
    let mut op = Op::Patch { patches: patches.collect(), ids: ids.clone() };
    drop(block);
    drop(data);
    perform(host, &mut op)
}

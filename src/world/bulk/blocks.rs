//! Column blocks: working copies of a query's rows, made on first use and written back at the end.

use crate::query::{Matches, Ordered};
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Ids, Kind, Object, Selection, TypeId, Types};
use crate::world::commit::open_blocks::{Block, BlockId, Reach, Start};
use crate::world::unobserved::Change;
use crate::world::{Data, Host, Op, Patch, perform};

/// One field's working copy.
pub struct Working<'a, O> {
    pub ty: TypeId,
    pub field: usize,
    /// One column, or for a vector one for each axis. These are the fields from `field` on.
    pub values: &'a [Column<O>],
}

impl<O: Object> Data<O> {
    /// Opens a block over `rows`, which all have `types`.
    pub fn open_block(&mut self, rows: Ordered, types: Types) -> BlockId {
        let fields_of = |ty: &TypeId| std::iter::repeat(*ty).zip(0..self.storage.kinds(*ty).len());
        let fields = types.iter().flat_map(fields_of).collect();
        self.blocks.open(&self.storage, rows, fields)
    }

    /// A copy of one field's starting values if the block is open, or of what it left if it is kept.
    pub fn block_column(
        &self,
        id: BlockId,
        ty: TypeId,
        field: usize,
    ) -> Result<Option<Column<O>>, Shortage> {
        if let Some(ended) = self.blocks.ended(id) {
            return ended.column(&self.storage, ty, field);
        }
        let Some(block) = self.blocks.get(id) else { return Ok(None) };
        let Some(at) = block.position(ty, field) else { return Ok(None) };
        // Objects are copied again into their array.
        let width = self.storage.kinds(ty)[field].width().unwrap_or(2 * size_of::<O>());
        let arranging = match &block.start {
            Start::InPlace(rows) => rows.arranging_bytes(),
            Start::Captured { .. } => 0,
        };
        room::ask(block.len() * width + arranging)?;
        Ok(Some(match &block.start {
            Start::InPlace(rows) => rows.column(&self.storage, ty, field),
            Start::Captured { columns, .. } => columns[at].clone(),
        }))
    }

    /// The entities of a block. One that is not open has none.
    pub fn block_ids(&self, id: BlockId) -> Ids {
        match self.blocks.get(id).map(|block| &block.start) {
            Some(Start::InPlace(rows)) => rows.ids(&self.storage),
            Some(Start::Captured { ids, .. }) => ids.clone(),
            None => Ids::default(),
        }
    }

    /// Asks for the copies that closing a block sets off: those of other blocks, and with
    /// `is_patch` of its own start and of the changes to it.
    pub fn ask_to_close(&self, id: BlockId, is_patch: bool) -> Result<(), Shortage> {
        let Some(block) = self.blocks.get(id) else {
            return Ok(());
        };
        let start_bytes = block.len() * block.row_bytes(&self.storage);
        let deferred = self.blocks.capture_bytes(&self.storage)
            + self.tracking.omitted_shadow_bytes(&self.storage);
        room::ask(match &block.start {
            // Working copies in another order are copied once more, to put them back in theirs.
            Start::InPlace(rows) if !is_patch && rows.order.is_some() => deferred,
            Start::InPlace(_) if !is_patch => deferred - start_bytes,
            _ => deferred + start_bytes,
        })
    }

    pub fn discard_block(&mut self, id: BlockId) {
        self.blocks.discard(id);
    }

    /// Whether a block's working copies of `types` could take the place of the world's columns.
    pub fn can_exchange(&mut self, id: BlockId, types: impl Iterator<Item = TypeId>) -> bool {
        let Some(Block { start: Start::InPlace(rows), .. }) = self.blocks.get(id) else {
            return false;
        };
        let ([(table, rows)], None) = (&rows.matches.0[..], &rows.order) else { return false };
        let is_whole_table = rows.len() == self.storage.table(*table).ids.len();
        is_whole_table && self.can_write_directly(types)
    }

    /// Whether columns of `types` may be written with no operation: no callback is running, whose
    /// calls must be queued, and none would run.
    fn can_write_directly(&mut self, mut types: impl Iterator<Item = TypeId>) -> bool {
        !self.gate.is_claimed() && types.all(|ty| self.is_unobserved(Change::WritesTo(ty)))
    }

    /// Closes a block that [`Self::can_exchange`], without copying. As its arrays are gone, this
    /// gives another id, under which their fields can be read as they are now.
    pub fn exchange(
        &mut self,
        id: BlockId,
        mut working: Vec<(TypeId, usize, Column<O>)>,
    ) -> BlockId {
        let Some(Block { start: Start::InPlace(rows), .. }) = self.blocks.take(id) else {
            unreachable!("the block can be exchanged");
        };
        let fields = working.iter().map(|(ty, field, _)| (*ty, *field)).collect();
        for group in working.chunk_by_mut(|a, b| a.0 == b.0) {
            let first = self.storage.first_place(rows.matches.0[0].0, group[0].0);
            self.swap_columns(first, group.iter_mut().map(|(_, field, values)| (*field, values)));
        }
        self.blocks.keep(&self.storage, rows.matches.0[0].0, fields)
    }

    fn write_in_place(&mut self, rows: &Ordered, working: &[Working<O>]) {
        let Some(turns) = rows.turns() else { return self.write_ascending(&rows.matches, working) };
        let in_row_order = |copy: &Working<O>| -> Vec<Column<O>> {
            copy.values.iter().map(|values| values.arranged(&turns)).collect()
        };
        let columns: Vec<_> = working.iter().map(in_row_order).collect();
        let working: Vec<_> = working
            .iter()
            .zip(&columns)
            .map(|(copy, values)| Working { values, ..*copy })
            .collect();
        self.write_ascending(&rows.matches, &working);
    }

    fn write_ascending(&mut self, rows: &Matches, working: &[Working<O>]) {
        for group in working.chunk_by(|a, b| a.ty == b.ty) {
            let fields: Vec<_> =
                group.iter().flat_map(|copy| (copy.field..).zip(copy.values)).collect();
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
/// A vector that differs in any axis is written whole.
pub fn write_back<H: Host>(
    host: &H,
    id: BlockId,
    working: &[Working<H::Object>],
) -> Result<(), H::Error> {
    let mut data = host.lock()?;
    // The objects of a deep type are stored one by one, which a patch does.
    let has_deep_objects = |copy: &Working<_>| {
        data.deep.has(copy.ty) && data.storage.kinds(copy.ty)[copy.field] == Kind::Object
    };
    let is_patch = working.iter().any(has_deep_objects)
        || !data.can_write_directly(working.iter().map(|copy| copy.ty));
    data.ask_to_close(id, is_patch).map_err(|shortage| host.refuse(&data, shortage.into()))?;
    if is_patch {
        let Data { blocks, storage, .. } = &mut *data;
        blocks.capture(storage, || Reach::NoRow);
    }
    let Some(block) = data.blocks.take(id) else { return Ok(()) };
    let (ids, columns) = match &block.start {
        Start::InPlace(rows) => {
            data.write_in_place(rows, working);
            return Ok(());
        }
        Start::Captured { ids, columns } => (ids, columns),
    };
    let mut all = Selection::all(ids.len());
    let entities = &data.storage.entities;
    if entities.epoch() > block.version {
        // A restore may have given an id to another entity.
        all = all.filter(|at| entities.has_lived_since(ids[at], block.version));
    }
    let mut patches = Vec::new();
    for &Working { ty, field, values } in working {
        let Some(first) = block.position(ty, field) else { continue };
        let rows = rows_to_write(&columns[first..first + values.len()], values, &all);
        if rows.is_empty() {
            continue;
        }
        let rows_of_each = std::iter::repeat_n(rows, values.len());
        for ((field, values), rows) in (field..).zip(values).zip(rows_of_each) {
            patches.push(Patch { ty, field, values: values.clone(), rows });
        }
    }
    let mut op = Op::Patch { patches, ids: ids.clone() };
    drop(block);
    drop(data);
    perform(host, &mut op)
}

/// Those of `rows` that differ from their start, or have a new object of a deep type.
fn rows_to_write<O: Object>(start: &[Column<O>], now: &[Column<O>], rows: &Selection) -> Selection {
    match (start, now) {
        ([Column::Objects(start)], [Column::Objects(now)]) => {
            rows.filter(|row| now[row].awaits_storing() || !start[row].same(&now[row]))
        }
        _ => Column::differing(start, now, rows),
    }
}

//! The values of a column block that gave the world its arrays, which stay readable after its end.
//!
//! A program often keeps the block's name, and seldom reads it again. So the values are left in the
//! world's columns, and a change to one row saves only what it overwrites.

use super::open_blocks::{BlockId, Reach};
use crate::storage::{Column, Object, Selection, Storage, TableId, TypeId, room};

/// While a block counts on the world's columns, a change takes no shortcut. That costs about as
/// much as copying this many rows.
const ROWS_PER_CHANGE: usize = 256;

/// Some native fields of a whole table, as they were when a block ended.
pub struct EndedBlock<O> {
    pub id: BlockId,
    /// Each is a type and the number of one of its fields.
    fields: Vec<(TypeId, usize)>,
    table: TableId,
    len: usize,
    /// Whether the values are still in the table, apart from those of `overwritten`.
    pub is_in_place: bool,
    /// The rows that were about to change, earliest first.
    overwritten: Vec<usize>,
    /// For each field, its value in each of `overwritten`, or in every row once they are copied.
    saved: Vec<Column<O>>,
    /// How many more changes it sits through before it copies everything.
    patience: usize,
}

impl<O: Object> EndedBlock<O> {
    pub fn new(
        id: BlockId,
        storage: &Storage<O>,
        table: TableId,
        fields: Vec<(TypeId, usize)>,
    ) -> Self {
        let len = storage.table(table).ids.len();
        let empty = |(ty, field): &(TypeId, usize)| Column::new(storage.kinds(*ty)[*field]);
        Self {
            id,
            saved: fields.iter().map(empty).collect(),
            fields,
            table,
            len,
            is_in_place: true,
            overwritten: Vec::new(),
            patience: len / ROWS_PER_CHANGE,
        }
    }

    /// What copying all its values takes, unless that has been done.
    pub fn capture_bytes(&self) -> usize {
        let row_bytes: usize = self.saved.iter().map(Column::width).sum();
        if self.is_in_place { self.len * row_bytes } else { 0 }
    }

    /// A copy of one field, if the block has it.
    pub fn column(
        &self,
        storage: &Storage<O>,
        ty: TypeId,
        field: usize,
    ) -> Result<Option<Column<O>>, room::Shortage> {
        let Some(at) = self.fields.iter().position(|listed| *listed == (ty, field)) else {
            return Ok(None);
        };
        room::ask(self.len * self.saved[at].width())?;
        Ok(Some(if self.is_in_place { self.rebuilt(storage, at) } else { self.saved[at].clone() }))
    }

    /// The column that the table has now for one of `fields`.
    fn present<'a>(&self, storage: &'a Storage<O>, at: usize) -> &'a Column<O> {
        let (ty, field) = self.fields[at];
        &storage.columns(storage.first_place(self.table, ty))[field]
    }

    /// One of `fields` as it was: the present column, with each change undone.
    fn rebuilt(&self, storage: &Storage<O>, at: usize) -> Column<O> {
        let present = self.present(storage, at);
        let mut column = present.empty_like();
        column.reserve(self.len);
        column.gather(present, &Selection::all(self.len.min(present.len())));
        column.push_blanks(self.len - column.len());
        for (turn, row) in self.overwritten.iter().enumerate().rev() {
            column.replace(*row, &self.saved[at].get(turn));
        }
        column
    }

    /// Saves what a change is about to overwrite.
    pub fn capture(&mut self, storage: &Storage<O>, reach: Reach) {
        if !self.is_in_place {
            return;
        }
        self.patience = self.patience.saturating_sub(1);
        let needs_all = match reach {
            Reach::Anything => true,
            Reach::Columns(table, ty) => {
                table == self.table && self.fields.iter().any(|(listed, _)| *listed == ty)
            }
            Reach::Row(_) | Reach::NoRow => false,
        };
        if needs_all || self.patience == 0 && room::can_spare(self.capture_bytes()) {
            self.saved = (0..self.fields.len()).map(|at| self.rebuilt(storage, at)).collect();
            self.overwritten = Vec::new();
            self.is_in_place = false;
        } else if let Reach::Row(at) = reach
            && at.table == self.table
        {
            // If the row leaves, the last one takes its place.
            self.save_row(storage, at.row as usize);
            self.save_row(storage, storage.table(self.table).ids.len() - 1);
        }
    }

    fn save_row(&mut self, storage: &Storage<O>, row: usize) {
        if row < self.len {
            self.overwritten.push(row);
            for at in 0..self.fields.len() {
                let present = self.present(storage, at);
                self.saved[at].push_from(present, row);
            }
        }
    }
}

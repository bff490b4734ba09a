//! The values of the edges in a scope, as they were last reported.

use crate::storage::room::Grow;
use crate::storage::{Cell, Column, Entity, Kind, Object, Row, row_of};
use rustc_hash::FxHashMap;

/// A value for each of some edges. For a relation without fields it holds nothing.
pub struct ReportedValues<O> {
    pub columns: Vec<Column<O>>,
    /// The row of each edge, by its source and target.
    rows: FxHashMap<[Entity; 2], usize>,
    /// The rows that can be used again.
    free: Vec<usize>,
}

impl<O: Object> ReportedValues<O> {
    /// For a relation whose fields have these kinds.
    pub fn new(kinds: &[Kind]) -> Self {
        Self { columns: Column::for_kinds(kinds), rows: FxHashMap::default(), free: Vec::new() }
    }

    /// Stores an edge's value, or with `None` forgets it. Returns the value that it had, which
    /// has no cells if it had none.
    pub fn replace(&mut self, ends: [Entity; 2], value: Option<&[Cell<O>]>) -> Row<O> {
        if self.columns.is_empty() {
            return Row::new();
        }
        let known = self.rows.get(&ends).copied();
        let old = known.map_or_else(Row::new, |row| Column::row(&self.columns, row));
        match (value, known) {
            (Some(value), _) => {
                let row = known.unwrap_or_else(|| self.add_row(ends));
                self.write(row, value);
            }
            (None, Some(row)) => {
                // The blanks let go of the edge's objects.
                self.write(row, &row_of(old.len(), |field| blank_like(&old[field])));
                self.rows.remove(&ends);
                self.free.put(row);
            }
            (None, None) => {}
        }
        old
    }

    fn add_row(&mut self, ends: [Entity; 2]) -> usize {
        let row = self.free.pop().unwrap_or_else(|| {
            for column in &mut self.columns {
                column.push_blanks(1);
            }
            self.rows.len()
        });
        self.rows.insert(ends, row);
        row
    }

    fn write(&mut self, row: usize, value: &[Cell<O>]) {
        for (column, cell) in self.columns.iter_mut().zip(value) {
            column.replace(row, cell);
        }
    }
}

fn blank_like<O: Object>(cell: &Cell<O>) -> Cell<O> {
    match cell {
        Cell::Bits(_) => Cell::Bits(0),
        Cell::Object(_) => Cell::Object(O::none()),
    }
}

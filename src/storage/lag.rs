//! Adding and dropping many rows of a table, with its columns left behind until the last.
//!
//! The ids change row by row, as [`Storage::add_rows`] and [`Storage::move_row`] change them. The
//! columns then take all the new values at their end, and a list of moves puts each row in its place.

use super::room::Grow;
use super::{Entity, Location, Object, Storage, TableId};

/// How many changes the first allocations have room for.
const FIRST_CHANGES: usize = 64;

/// The value at `from` takes the place of the one at `to`.
#[derive(Clone, Copy)]
pub struct RowMove {
    pub from: u32,
    pub to: u32,
}

/// How a table's ids have got ahead of its columns.
pub struct Lag {
    pub table: TableId,
    /// The rows below this are in their places once `moves` are made.
    settled: u32,
    /// For each of the other rows, where its values are. That is never below its place.
    tail: Vec<u32>,
    /// Where the values of the next new row will be.
    end: u32,
    moves: Vec<RowMove>,
}

impl Lag {
    /// The moves, in order, that fit the columns to the ids. The rows beyond those then go.
    pub fn into_moves(mut self) -> Vec<RowMove> {
        for (from, to) in self.tail.into_iter().zip(self.settled..) {
            if from != to {
                self.moves.put(RowMove { from, to });
            }
        }
        self.moves
    }
}

impl<O: Object> Storage<O> {
    /// Until the lag is made up for, nothing may use the table's columns.
    pub fn begin_lag(&self, table: TableId) -> Lag {
        let len = self.table(table).ids.len() as u32;
        let (tail, moves) = (Vec::with_capacity(FIRST_CHANGES), Vec::with_capacity(FIRST_CHANGES));
        Lag { table, settled: len, tail, end: len, moves }
    }

    /// Gives a reserved id the next row.
    #[inline]
    pub fn add_lagging_row(&mut self, lag: &mut Lag, entity: Entity) {
        let ids = &mut *self.tables[lag.table.index()].ids;
        self.entities.place(&[entity], Location { table: lag.table, row: ids.len() as u32 });
        ids.push(entity);
        lag.tail.put(lag.end);
        lag.end += 1;
    }

    /// Drops a row, whose place the last row takes, and ends its id.
    #[inline]
    pub fn drop_lagging_row(&mut self, lag: &mut Lag, row: u32) {
        self.version += 1;
        let table = &mut self.tables[lag.table.index()];
        let ids = &mut *table.ids;
        table.peak = table.peak.max(ids.len());
        let entity = ids.swap_remove(row as usize);
        let last = lag.tail.pop().unwrap_or_else(|| {
            lag.settled -= 1;
            lag.settled
        });
        if let Some(filler) = ids.get(row as usize) {
            self.entities.relocate(*filler, Location { table: lag.table, row });
            match row.checked_sub(lag.settled) {
                Some(in_tail) => lag.tail[in_tail as usize] = last,
                None => lag.moves.put(RowMove { from: last, to: row }),
            }
        }
        self.entities.release(entity);
    }
}

//! The plan of a kernel's pass: the words that tell compiled code where its rows are.
//!
//! `_kernels/compiler.py` reads it, so change the two together.
//!
//! | Words | Hold |
//! |---|---|
//! | the first | where the stretches start |
//! | for each table | for each type, the address of its flags (0 where the table lacks the type) and of each of its columns |
//! | for each stretch of rows | where its table's addresses start, its first row, that row's position among the flags, and its extent |
//!
//! A positive extent counts consecutive rows. A negative one is minus a mask, which has a bit for
//! each row that is taken. The stretches are in the order in which their rows run.

use crate::query::Ordered;
use crate::storage::{Buffer, Piece};

/// How many words describe one stretch.
const STRETCH_WORDS: usize = 4;

/// What a plan takes, while it is being made, if each table has this many addresses.
pub fn plan_bytes(rows: &Ordered, addresses: usize) -> usize {
    let stretches = match rows.order {
        // Each row is a stretch, and is first listed in one word.
        Some(_) => rows.count() * (STRETCH_WORDS + 1),
        None => rows.matches.count_pieces() * STRETCH_WORDS,
    };
    (1 + rows.matches.0.len() * addresses + stretches) * size_of::<u64>()
}

/// A plan whose tables have all been added, and whose stretches are yet to be.
pub struct Plan {
    words: Buffer,
    /// How many addresses each table has.
    addresses: usize,
}

impl Plan {
    pub fn new(rows: &Ordered, addresses: usize) -> Self {
        let mut words = Buffer::with_capacity(plan_bytes(rows, addresses) / size_of::<u64>());
        words.push((1 + rows.matches.0.len() * addresses) as u64);
        Self { words, addresses }
    }

    /// Adds the next address of the current table, or the first of the next.
    pub fn push_address(&mut self, address: usize) {
        self.words.push(address as u64);
    }

    #[inline]
    fn push_stretch(&mut self, table: usize, row: usize, position: usize, extent: i64) {
        let addresses = 1 + table * self.addresses;
        let stretch: [u64; STRETCH_WORDS] =
            [addresses as u64, row as u64, position as u64, extent.cast_unsigned()];
        self.words.extend_from_slice(&stretch);
    }

    /// Adds the stretches. Unless the pass is `in_place`, its columns are copies of the rows alone,
    /// in which a row's number is its position.
    pub fn finish(mut self, rows: &Ordered, in_place: bool) -> Buffer {
        debug_assert_eq!(self.words.len() as u64, self.words[0], "every table has its addresses");
        match &rows.order {
            Some(order) => self.push_single_rows(rows, order, in_place),
            None => self.push_pieces(rows, in_place),
        }
        self.words
    }

    fn push_pieces(&mut self, rows: &Ordered, in_place: bool) {
        let mut position = 0;
        for (table, (_, rows)) in rows.matches.0.iter().enumerate() {
            if !in_place {
                self.push_stretch(table, position, position, rows.len() as i64);
                position += rows.len();
                continue;
            }
            for piece in rows.pieces() {
                let (start, extent) = match *piece {
                    Piece::Span { start, end } => (start, (end - start) as i64),
                    Piece::Bits { start, mask } => (start, -i64::from(mask)),
                };
                self.push_stretch(table, start, position, extent);
                position += piece.count();
            }
        }
    }

    fn push_single_rows(&mut self, rows: &Ordered, order: &[u32], in_place: bool) {
        // A mask of one row spares the loop its preparations for a long run.
        const ONE_ROW: i64 = -1;
        let mut by_position: Vec<(u32, u32)> = Vec::with_capacity(order.len());
        for ((_, rows), table) in rows.matches.0.iter().zip(0..) {
            rows.for_each(|row| by_position.push((table, row as u32)));
        }
        for &position in order {
            let (table, row) = by_position[position as usize];
            let row = if in_place { row } else { position };
            self.push_stretch(table as usize, row as usize, position as usize, ONE_ROW);
        }
    }
}

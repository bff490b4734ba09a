//! The plan of a kernel's pass: the words that tell compiled code where its rows are.
//!
//! `_kernels/loops.py` reads it, so change the two together.
//!
//! Each table has a list of addresses: that of its ids, and for each type that of its flags (0
//! where the table lacks the type) and of each of its columns. The rows are listed as stretches, in
//! the order in which they run.

use super::pace::{Pace, Step};
use crate::query::Ordered;
use crate::storage::{Buffer, CHUNK, Piece};
use bytemuck::{Pod, Zeroable};
use std::time::Duration;

/// Enough for the quickest rows to hide the cost of starting a batch.
const MOST_ROWS: usize = 8192;
/// A loop has given up the GIL, and after a pause may wait 5 ms to get it back.
const SLICE: Duration = Duration::from_millis(50);

/// Some rows of one table.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Stretch {
    /// Where the table's addresses start.
    addresses: u64,
    first_row: u64,
    /// The position of the first row that is taken, among the flags.
    first_flag: u64,
    /// A positive extent counts consecutive rows. A negative one is minus a mask, which has a bit
    /// for each row that is taken.
    extent: i64,
}

impl Stretch {
    const WORDS: usize = size_of::<Self>() / size_of::<u64>();

    fn count(&self) -> usize {
        if self.extent < 0 { (-self.extent).count_ones() as usize } else { self.extent as usize }
    }

    /// Takes at least one of its first rows away, and at most `rows`, which are fewer than it has.
    fn split_off_front(&mut self, rows: usize) -> Self {
        let mut front = *self;
        if self.extent < 0 {
            let mask = -self.extent;
            self.extent = -(mask & (mask - 1));
        } else {
            // A vectorised loop is a quarter slower if it starts at an odd row.
            let rows =
                if rows > CHUNK { rows - (self.first_row as usize + rows) % CHUNK } else { rows };
            self.first_row += rows as u64;
            self.extent -= rows as i64;
        }
        front.extent -= self.extent;
        self.first_flag += front.count() as u64;
        front
    }
}

/// What a plan takes, while it is being made, if each table has this many addresses.
pub fn plan_bytes(rows: &Ordered, addresses: usize) -> usize {
    let stretches = match rows.order {
        // Each row is a stretch, and is first listed in one word.
        Some(_) => rows.count() * (Stretch::WORDS + 1),
        None => rows.matches.count_pieces() * Stretch::WORDS,
    };
    (rows.matches.0.len() * addresses + stretches) * size_of::<u64>()
}

/// The addresses of every table, and then the stretches.
pub struct Plan {
    words: Buffer,
    /// How many addresses each table has.
    addresses: usize,
    /// Where the stretches start among the words.
    stretches_start: usize,
    /// Whether each stretch is one row.
    has_single_rows: bool,
}

impl Plan {
    pub fn new(rows: &Ordered, addresses: usize) -> Self {
        Self {
            words: Buffer::with_capacity(plan_bytes(rows, addresses) / size_of::<u64>()),
            addresses,
            stretches_start: rows.matches.0.len() * addresses,
            has_single_rows: rows.order.is_some(),
        }
    }

    /// Adds the next address of the current table, or the first of the next.
    pub fn push_address(&mut self, address: usize) {
        self.words.push(address as u64);
    }

    #[inline]
    fn push_stretch(&mut self, table: usize, row: usize, position: usize, extent: i64) {
        let stretch = Stretch {
            addresses: (table * self.addresses) as u64,
            first_row: row as u64,
            first_flag: position as u64,
            extent,
        };
        self.words.extend_from_slice(bytemuck::cast_slice(&[stretch]));
    }

    /// Adds the stretches. Unless the pass is `in_place`, its columns are copies of the rows alone,
    /// in which a row's number is its position.
    pub fn push_stretches(&mut self, rows: &Ordered, in_place: bool) {
        debug_assert_eq!(self.words.len(), self.stretches_start, "every table has its addresses");
        match &rows.order {
            Some(order) => self.push_single_rows(rows, order, in_place),
            None => self.push_pieces(rows, in_place),
        }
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

    /// The plan as compiled code follows it, which it can do once.
    pub fn feed(&mut self) -> Feed<'_> {
        let (addresses, stretches) = self.words.split_at_mut(self.stretches_start);
        Feed {
            addresses: addresses.as_ptr(),
            batch: std::ptr::null(),
            needs_flags: 1,
            waiting: bytemuck::cast_slice_mut(stretches),
            has_single_rows: self.has_single_rows,
            front: Stretch::zeroed(),
            pace: Pace::new(MOST_ROWS, SLICE),
        }
    }
}

/// Hands a plan's stretches to compiled code, which reads the first three words.
#[repr(C)]
pub struct Feed<'a> {
    addresses: *const u64,
    batch: *const Stretch,
    /// If it is 0, the code may leave the flags unset.
    needs_flags: u64,
    waiting: &'a mut [Stretch],
    has_single_rows: bool,
    /// The batch, when that is only a part of a stretch.
    front: Stretch,
    pace: Pace,
}

impl Feed<'_> {
    /// Says whether anything will read the flags, as setting them costs as much as a short kernel.
    pub fn with_flags(self, are_needed: bool) -> Self {
        Self { needs_flags: are_needed.into(), ..self }
    }

    /// Sets out the next batch, whose size is a number of stretches. It touches nothing but the
    /// plan, and so needs no GIL.
    pub fn advance(&mut self) -> Step {
        if self.waiting.is_empty() {
            return Step::Done;
        }
        let Some(rows) = self.pace.next_batch() else { return Step::Pause };
        Step::Batch(self.set_out(rows))
    }

    /// The number of rows that are waiting, or `most` if there are more.
    pub fn count_waiting(&self, most: usize) -> usize {
        self.waiting.iter().take(most).map(Stretch::count).sum::<usize>().min(most)
    }

    /// Gives one of several threads a batch of at most `rows`, and says how many stretches it has.
    pub fn hand_out(&mut self, rows: usize, portion: &mut Portion) -> usize {
        if self.waiting.is_empty() {
            return 0;
        }
        let count = self.set_out(rows);
        let is_front = std::ptr::eq(self.batch, &self.front);
        *portion = Portion { addresses: self.addresses, batch: self.batch, front: self.front };
        if is_front {
            portion.batch = &raw const portion.front;
        }
        count
    }

    /// Makes a batch of some of the rows that are waiting, and says how many stretches it has.
    fn set_out(&mut self, rows: usize) -> usize {
        let count = if self.has_single_rows {
            rows.min(self.waiting.len())
        } else {
            let mut total = 0;
            let fits = |stretch: &&Stretch| {
                total += stretch.count();
                total <= rows
            };
            self.waiting.iter().take_while(fits).count()
        };
        if count == 0 {
            self.front = self.waiting[0].split_off_front(rows);
            self.batch = &raw const self.front;
            return 1;
        }
        let (batch, later) = std::mem::take(&mut self.waiting).split_at_mut(count);
        self.batch = batch.as_ptr();
        self.waiting = later;
        count
    }
}

/// One thread's batch of a [`Feed`]. Compiled code reads the same first two words in both.
#[derive(Zeroable)]
#[repr(C)]
pub struct Portion {
    addresses: *const u64,
    batch: *const Stretch,
    front: Stretch,
}

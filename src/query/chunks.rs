//! Sorting rows that come in any order, and perhaps more than once, into [`Matches`].

use super::Matches;
use crate::storage::room::Grow;
use crate::storage::{CHUNK, Location, Selection, TableId};

/// A table, and the first row of one of its chunks.
pub type ChunkKey = (TableId, u32);

/// The chunk that a row is in, and the row's bit in that chunk's mask.
#[inline]
pub fn chunk_of(at: Location) -> (ChunkKey, u32) {
    let offset = at.row % CHUNK as u32;
    ((at.table, at.row - offset), 1 << offset)
}

/// Masks of rows. Neighbours that are added in turn share one, so there is little left to sort.
#[derive(Default)]
pub struct Chunks(Vec<(ChunkKey, u32)>);

impl Chunks {
    /// The most that one row takes, here and in the result.
    pub const BYTES_EACH: usize = size_of::<(ChunkKey, u32)>() + Selection::PIECE_BYTES;

    #[inline]
    pub fn add_row(&mut self, at: Location) {
        let (key, bit) = chunk_of(at);
        match self.0.last_mut() {
            Some((last, mask)) if *last == key => *mask |= bit,
            _ => self.0.put((key, bit)),
        }
    }

    pub fn add_matches(&mut self, matches: &Matches) {
        for (table, rows) in &matches.0 {
            rows.for_each_chunk(|start, mask| self.0.put(((*table, start as u32), mask)));
        }
    }

    /// Each row once, in ascending order.
    pub fn into_matches(mut self) -> Matches {
        self.0.sort_unstable_by_key(|((table, start), _)| {
            (table.index() as u64) << u32::BITS | u64::from(*start)
        });
        let of_table = |chunks: &[(ChunkKey, u32)]| {
            let mut rows = Selection::default();
            for same in chunks.chunk_by(|a, b| a.0 == b.0) {
                let ((_, start), _) = same[0];
                rows.push(start as usize, same.iter().fold(0, |all, (_, mask)| all | mask));
            }
            let ((table, _), _) = chunks[0];
            (table, rows)
        };
        Matches(self.0.chunk_by(|((a, _), _), ((b, _), _)| a == b).map(of_table).collect())
    }
}

//! When each row of one store was last written, under two levels of maxima.

#[cfg(test)]
mod tests;

use crate::shortcuts;
use crate::storage::room::Grow;
use crate::storage::{CHUNK, RowMove, Selection, bits, mask_of, prefetch, vectorised};

/// A moment in the history of one type. A later write has an equal or higher stamp.
pub type Stamp = u32;

/// How many rows share a maximum of the upper level.
const GROUP: usize = CHUNK * CHUNK;
/// How many chunks ahead a scan asks for memory.
const AHEAD: usize = 8;

/// A stamp for each row of a store, and maxima that let a scan skip the rows that are old. A
/// maximum may be too high, after rows have left, but never too low.
#[derive(Default)]
pub struct Stamps {
    rows: Vec<Stamp>,
    /// The maximum of each [`CHUNK`] rows.
    chunks: Vec<Stamp>,
    /// The maximum of each [`GROUP`] rows.
    groups: Vec<Stamp>,
    /// No row counts as older than this. It stamps all of them at no cost.
    floor: Stamp,
}

impl Stamps {
    pub fn memory(&self) -> usize {
        (self.rows.len() + self.chunks.len() + self.groups.len()) * size_of::<Stamp>()
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Frees the room that it has beyond its rows and beyond this many.
    pub fn shrink_to(&mut self, rows: usize) {
        self.chunks.truncate(self.rows.len().div_ceil(CHUNK));
        self.groups.truncate(self.rows.len().div_ceil(GROUP));
        self.rows.shrink_to(rows);
        self.chunks.shrink_to(rows.div_ceil(CHUNK));
    }

    /// When a row was last written.
    #[inline]
    pub fn get(&self, row: usize) -> Stamp {
        self.rows[row].max(self.floor)
    }

    /// Marks a row with the present, which no stamp exceeds.
    #[inline(always)]
    pub fn mark(&mut self, row: usize, now: Stamp) {
        debug_assert!(
            self.groups[row / GROUP].max(self.floor) <= now,
            "a maximum is never lowered"
        );
        self.rows[row] = now;
        self.chunks[row / CHUNK] = now;
        self.groups[row / GROUP] = now;
    }

    /// Marks the rows of a mask per chunk, and returns how many there were.
    pub fn mark_masks(&mut self, masks: &[u32], now: Stamp) -> usize {
        let marked: usize = masks.iter().map(|mask| mask.count_ones() as usize).sum();
        if shortcuts::ENABLED && marked == self.rows.len() && marked > 0 {
            self.floor = now;
            return marked;
        }
        for (chunk, &mask) in masks.iter().enumerate().filter(|(_, mask)| **mask != 0) {
            let start = chunk * CHUNK;
            if mask == u32::MAX {
                self.rows[start..start + CHUNK].fill(now);
            } else {
                for at in bits(mask) {
                    self.rows[start + at] = now;
                }
            }
            debug_assert!(self.groups[chunk / CHUNK] <= now, "a maximum is never lowered");
            self.chunks[chunk] = now;
            self.groups[chunk / CHUNK] = now;
        }
        marked
    }

    /// Makes the maxima over `row` at least `stamp`.
    #[inline]
    fn raise(&mut self, row: usize, stamp: Stamp) {
        for maximum in [&mut self.chunks[row / CHUNK], &mut self.groups[row / GROUP]] {
            *maximum = stamp.max(*maximum);
        }
    }

    /// Writes the floor into every row, so that an older one can join them.
    #[cold]
    fn spread_floor(&mut self) {
        let floor = std::mem::take(&mut self.floor);
        let stamps = self.rows.iter_mut().chain(&mut self.chunks).chain(&mut self.groups);
        for stamp in stamps {
            *stamp = floor.max(*stamp);
        }
    }

    /// Gives a row any stamp, even an old one.
    pub fn set(&mut self, row: usize, stamp: Stamp) {
        if stamp < self.floor {
            self.spread_floor();
        }
        self.rows[row] = stamp;
        self.raise(row, stamp);
    }

    /// Appends `count` rows that have this stamp.
    #[inline]
    pub fn push(&mut self, stamp: Stamp, count: usize) {
        if stamp < self.floor {
            self.spread_floor();
        }
        let start = self.rows.len();
        let end = start + count;
        self.rows.lengthen(end, stamp);
        if self.chunks.len() * CHUNK < end {
            self.chunks.resize(end.div_ceil(CHUNK), 0);
            self.groups.resize(end.div_ceil(GROUP), 0);
        }
        for chunk in start / CHUNK..end.div_ceil(CHUNK) {
            self.raise(chunk * CHUNK, stamp);
        }
    }

    /// Drops a row and returns its stamp. The last row takes its place.
    #[inline]
    pub fn swap_remove(&mut self, row: usize) -> Stamp {
        debug_assert!(self.is_under_maxima(row), "a maximum is never too low");
        let removed = self.rows.swap_remove(row);
        if let Some(&filler) = self.rows.get(row) {
            self.raise(row, filler);
        }
        removed.max(self.floor)
    }

    /// Makes these moves, and then drops the rows from `len` on.
    pub fn close_gaps(&mut self, moves: &[RowMove], len: usize) {
        for RowMove { from, to } in moves {
            let stamp = self.rows[*from as usize];
            self.rows[*to as usize] = stamp;
            self.raise(*to as usize, stamp);
        }
        self.rows.truncate(len);
    }

    /// The rows stamped after `since`. Adds the number of rows looked at to `scanned`.
    pub fn after(&self, since: Stamp, scanned: &mut u64) -> Selection {
        if self.floor > since {
            *scanned += self.rows.len() as u64;
            return Selection::all(self.rows.len());
        }
        let mut found = Selection::default();
        // The first row of each chunk whose maximum is after `since`.
        let mut starts = Vec::new();
        vectorised(
            #[inline(always)]
            || {
                for first in (0..self.groups.len()).step_by(CHUNK) {
                    for group in bits(newer(&self.groups, first, since)) {
                        let first = (first + group) * CHUNK;
                        starts.extend(
                            bits(newer(&self.chunks, first, since))
                                .map(|chunk| (first + chunk) * CHUNK),
                        );
                    }
                }
                for (at, start) in starts.iter().copied().enumerate() {
                    if let Some(ahead) = starts.get(at + AHEAD) {
                        for row in [0, CHUNK / 2, CHUNK - 1] {
                            prefetch(&self.rows, ahead + row);
                        }
                    }
                    found.push(start, newer(&self.rows, start, since));
                    *scanned += self.rows.len().saturating_sub(start).min(CHUNK) as u64;
                }
            },
        );
        found
    }

    /// Every stamp and maximum, for a renumbering that keeps their order.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Stamp> {
        self.rows
            .iter_mut()
            .chain(&mut self.chunks)
            .chain(&mut self.groups)
            .chain([&mut self.floor])
    }

    fn is_under_maxima(&self, row: usize) -> bool {
        let of_chunk = self.chunks[row / CHUNK];
        self.rows[row] <= of_chunk && of_chunk <= self.groups[row / GROUP]
    }

    /// Panics if a maximum is too low.
    #[cfg(test)]
    pub fn check_invariants(&self) {
        for row in 0..self.len() {
            assert!(self.is_under_maxima(row), "a maximum is never too low");
        }
    }
}

/// A bit for each stamp, of the chunk at `start`, that is after `since`.
#[inline(always)]
fn newer(stamps: &[Stamp], start: usize, since: Stamp) -> u32 {
    let stamps = stamps.get(start..).unwrap_or_default();
    mask_of(stamps, stamps, |stamp, _| *stamp > since)
}

//! When each row of one store was last written, under two levels of maxima.

use crate::storage::room::Grow;
use crate::storage::{CHUNK, Selection, bits, mask_of, prefetch, vectorised};

pub type Stamp = u32;

const GROUP: usize = CHUNK * CHUNK;
/// How many chunks ahead a scan asks for memory.
const AHEAD: usize = 8;

/// A maximum may be too high, after rows have left, but never too low.
#[derive(Default)]
pub struct Stamps {
    rows: Vec<Stamp>,
    chunks: Vec<Stamp>,
    groups: Vec<Stamp>,
    /// No row counts as older than this. It stamps all of them at no cost.
    floor: Stamp,
}

impl Stamps {
    pub fn memory(&self) -> usize {
        (self.rows.len() + self.chunks.len() + self.groups.len()) * size_of::<Stamp>()
    }

    #[inline]
    pub fn get(&self, row: usize) -> Stamp {
        self.rows[row].max(self.floor)
    }

    /// Marks a row with the present, which no stamp exceeds.
    #[inline(always)]
    pub fn mark(&mut self, row: usize, now: Stamp) {
        self.rows[row] = now;
        self.chunks[row / CHUNK] = now;
        self.groups[row / GROUP] = now;
    }

    /// Marks the rows of a mask per chunk, and returns how many there were.
    pub fn mark_masks(&mut self, masks: &[u32], now: Stamp) -> usize {
        let marked: usize = masks.iter().map(|mask| mask.count_ones() as usize).sum();
        if marked == self.rows.len() && marked > 0 {
            self.floor = now;
            return marked;
        }
        for (chunk, &mask) in masks.iter().enumerate().filter(|(_, mask)| **mask != 0) {
            let start = chunk * CHUNK;
            match mask {
                u32::MAX => self.rows[start..start + CHUNK].fill(now),
                _ => bits(mask).for_each(|at| self.rows[start + at] = now),
            }
            self.chunks[chunk] = now;
            self.groups[chunk / CHUNK] = now;
        }
        marked
    }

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
        stamps.for_each(|stamp| *stamp = floor.max(*stamp));
    }

    pub fn set(&mut self, row: usize, stamp: Stamp) {
        if stamp < self.floor {
            self.spread_floor();
        }
        self.rows[row] = stamp;
        self.raise(row, stamp);
    }

    #[inline]
    pub fn push(&mut self, stamp: Stamp, count: usize) {
        if stamp < self.floor {
            self.spread_floor();
        }
        let (start, end) = (self.rows.len(), self.rows.len() + count);
        self.rows.lengthen(end, stamp);
        if self.chunks.len() * CHUNK < end {
            self.chunks.resize(end.div_ceil(CHUNK), 0);
            self.groups.resize(end.div_ceil(GROUP), 0);
        }
        (start / CHUNK..end.div_ceil(CHUNK)).for_each(|chunk| self.raise(chunk * CHUNK, stamp));
    }

    #[inline]
    pub fn swap_remove(&mut self, row: usize) -> Stamp {
        let removed = self.rows.swap_remove(row);
        if let Some(&filler) = self.rows.get(row) {
            self.raise(row, filler);
        }
        removed.max(self.floor)
    }

    /// The rows stamped after `since`. Adds the number of rows looked at to `scanned`.
    pub fn after(&self, since: Stamp, scanned: &mut u64) -> Selection {
        if self.floor > since {
            *scanned += self.rows.len() as u64;
            return Selection::all(self.rows.len());
        }
        let (mut found, mut starts) = (Selection::default(), Vec::new());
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
                        [0, CHUNK / 2, CHUNK - 1]
                            .into_iter()
                            .for_each(|row| prefetch(&self.rows, ahead + row));
                    }
                    found.push(start, newer(&self.rows, start, since));
                    *scanned += self.rows.len().saturating_sub(start).min(CHUNK) as u64;
                }
            },
        );
        found
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Stamp> {
        self.rows
            .iter_mut()
            .chain(&mut self.chunks)
            .chain(&mut self.groups)
            .chain([&mut self.floor])
    }
}

#[inline(always)]
fn newer(stamps: &[Stamp], start: usize, since: Stamp) -> u32 {
    let stamps = stamps.get(start..).unwrap_or_default();
    mask_of(stamps, stamps, |stamp, _| *stamp > since)
}

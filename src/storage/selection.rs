//! Sets of rows, in ascending order, that are cheap both when dense and when sparse.

use super::room::Grow;
use smallvec::SmallVec;

/// Rows are tested, compared and summarised this many at a time: one bit each of a `u32`.
pub const CHUNK: usize = 32;

/// Prefetching any more pieces would push the first out of the cache again.
const MOST_PREFETCHED: usize = 4096;

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(at)
    })
}

/// Part of a selection. It starts at a multiple of [`CHUNK`], after the piece before it.
#[derive(Clone, Copy, Debug)]
pub enum Piece {
    /// Every row from `start` up to `end`.
    Span { start: usize, end: usize },
    /// The rows of one chunk whose bits are set.
    Bits { start: usize, mask: u32 },
}

impl Piece {
    /// How many rows it has.
    #[inline]
    pub fn count(self) -> usize {
        match self {
            Self::Span { start, end } => end - start,
            Self::Bits { mask, .. } => mask.count_ones() as usize,
        }
    }
}

/// A set of rows of one table or list, in ascending order.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pieces: SmallVec<[Piece; 1]>,
    len: usize,
}

impl Selection {
    /// The size of one of its pieces.
    pub const PIECE_BYTES: usize = size_of::<Piece>();

    /// The rows from 0 up to `len`.
    pub fn all(len: usize) -> Self {
        Self { pieces: smallvec::smallvec![Piece::Span { start: 0, end: len }], len }
    }

    /// The selection of this row alone.
    pub fn one(row: usize) -> Self {
        let mut one = Self::default();
        one.push_row(row);
        one
    }

    /// Adds a row that lies after all those added before.
    #[inline]
    pub fn push_row(&mut self, row: usize) {
        let first = row - row % CHUNK;
        let bit = 1 << (row % CHUNK);
        match self.pieces.last_mut() {
            Some(Piece::Bits { start, mask }) if *start == first => {
                debug_assert!(bit > *mask, "a selection is ascending");
                *mask |= bit;
                self.len += 1;
            }
            _ => self.push(first, bit),
        }
    }

    /// The rows that pass `test`.
    pub fn filter(&self, mut test: impl FnMut(usize) -> bool) -> Self {
        self.narrow(|start, mask| {
            bits(mask).fold(0, |kept, at| kept | u32::from(test(start + at)) << at)
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first row after the last piece.
    fn end(&self) -> usize {
        match self.pieces.last() {
            Some(Piece::Span { end, .. }) => *end,
            Some(Piece::Bits { start, .. }) => start + CHUNK,
            None => 0,
        }
    }

    /// Adds rows of the chunk at `start`, which must lie after all those added before.
    #[inline(always)]
    pub fn push(&mut self, start: usize, mask: u32) {
        debug_assert!(start.is_multiple_of(CHUNK), "a piece starts with a chunk");
        debug_assert!(self.end() <= start, "a selection is ascending");
        self.len += mask.count_ones() as usize;
        match (mask, self.pieces.last_mut()) {
            (0, _) => {}
            (u32::MAX, Some(Piece::Span { end, .. })) if *end == start => *end += CHUNK,
            (u32::MAX, _) => self.pieces.push(Piece::Span { start, end: start + CHUNK }),
            _ => self.pieces.push(Piece::Bits { start, mask }),
        }
    }

    /// Calls `visit` with the first row and the mask of each chunk that has a row.
    #[inline(always)]
    pub fn for_each_chunk(&self, mut visit: impl FnMut(usize, u32)) {
        for piece in &self.pieces {
            let (mut start, end, mask) = match *piece {
                Piece::Span { start, end } => (start, end, u32::MAX),
                Piece::Bits { start, mask } => (start, start + CHUNK, mask),
            };
            while start < end {
                // A span may end inside its last chunk.
                let before_end = u32::MAX >> CHUNK.saturating_sub(end - start);
                visit(start, mask & before_end);
                start += CHUNK;
            }
        }
    }

    /// Calls `visit` with each row, in ascending order.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        self.for_each_chunk(|start, mask| {
            for at in bits(mask) {
                visit(start + at);
            }
        });
    }

    /// Its parts, in ascending order.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// How many chunks [`Self::for_each_chunk`] visits.
    pub fn count_chunks(&self) -> usize {
        self.pieces.iter().map(|piece| piece.count().div_ceil(CHUNK)).sum()
    }

    /// A mask for each chunk of `len` rows.
    pub fn masks(&self, len: usize) -> Vec<u32> {
        let mut masks = vec![0; len.div_ceil(CHUNK)];
        self.for_each_chunk(|start, mask| masks[start / CHUNK] = mask);
        masks
    }

    /// The rows that `keep` leaves in each chunk's mask.
    #[inline(always)]
    pub fn narrow(&self, mut keep: impl FnMut(usize, u32) -> u32) -> Self {
        let mut kept = Self::default();
        self.for_each_chunk(
            #[inline(always)]
            |start, mask| kept.push(start, mask & keep(start, mask)),
        );
        kept
    }

    /// Hints that the selected items will soon be read. Scattered rows miss the cache, and asking
    /// for them all first lets the misses overlap.
    #[inline]
    pub fn prefetch<T>(&self, items: &[T]) {
        for piece in self.pieces.iter().take(MOST_PREFETCHED) {
            if let Piece::Bits { start, mask } = *piece {
                super::prefetch(items, start + mask.trailing_zeros() as usize);
            }
        }
    }

    /// Appends the selected items of `from` to `to`.
    #[inline]
    pub fn gather<T: Clone>(&self, from: &[T], to: &mut Vec<T>) {
        to.make_room(self.len);
        self.prefetch(from);
        for piece in &self.pieces {
            match *piece {
                Piece::Span { start, end } => to.extend_from_slice(&from[start..end]),
                // Most chunks of a sparse selection have one row, which is not worth a loop.
                Piece::Bits { start, mask } if mask.is_power_of_two() => {
                    to.push(from[start + mask.trailing_zeros() as usize].clone());
                }
                Piece::Bits { start, mut mask } => {
                    let from = &from[start..];
                    // With a count that is known, the vector checks its room only once.
                    to.extend((0..mask.count_ones()).map(move |_| {
                        let at = mask.trailing_zeros() as usize;
                        mask &= mask - 1;
                        from[at].clone()
                    }));
                }
            }
        }
    }

    /// The reverse of [`Self::gather`]: deals the items of `from` out to the selected rows of `to`.
    #[inline]
    pub fn scatter<T: Clone>(&self, mut from: &[T], to: &mut [T]) {
        for piece in &self.pieces {
            let taken = match *piece {
                Piece::Span { start, end } => {
                    to[start..end].clone_from_slice(&from[..end - start]);
                    end - start
                }
                Piece::Bits { start, mask } => {
                    let mut taken = 0;
                    for (at, item) in bits(mask).zip(from) {
                        to[start + at] = item.clone();
                        taken += 1;
                    }
                    taken
                }
            };
            from = &from[taken..];
        }
    }
}

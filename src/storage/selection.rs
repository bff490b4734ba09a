//! Sets of rows, in ascending order, that are cheap both when dense and when sparse.

use super::room::Grow;
use smallvec::SmallVec;

/// Rows are tested, compared and summarised this many at a time: one bit each of a `u32`.
pub const CHUNK: usize = 32;

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(at)
    })
}

/// Every piece starts at a multiple of [`CHUNK`].
#[derive(Clone, Copy, Debug)]
pub(super) enum Piece {
    Span { start: usize, end: usize },
    Bits { start: usize, mask: u32 },
}

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub(super) pieces: SmallVec<[Piece; 1]>,
    len: usize,
}

impl Selection {
    pub fn all(len: usize) -> Self {
        Self { pieces: smallvec::smallvec![Piece::Span { start: 0, end: len }], len }
    }

    pub fn one(row: usize) -> Self {
        let mut one = Self::default();
        one.push_row(row);
        one
    }

    /// Adds a row that lies after all those added before.
    #[inline]
    pub fn push_row(&mut self, row: usize) {
        let (first, bit) = (row - row % CHUNK, 1 << (row % CHUNK));
        match self.pieces.last_mut() {
            Some(Piece::Bits { start, mask }) if *start == first => {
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

    /// Adds rows of the chunk at `start`, which must lie after all those added before.
    #[inline(always)]
    pub fn push(&mut self, start: usize, mask: u32) {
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
                visit(start, mask & u32::MAX >> CHUNK.saturating_sub(end - start));
                start += CHUNK;
            }
        }
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        self.for_each_chunk(|start, mask| bits(mask).for_each(|at| visit(start + at)));
    }

    /// Calls `visit` with the first row and the length of each run of consecutive rows.
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, usize)) {
        for piece in &self.pieces {
            match *piece {
                Piece::Span { start, end } => visit(start, end - start),
                Piece::Bits { start, mask } => {
                    for first in bits(mask & !(mask << 1)) {
                        visit(start + first, (mask >> first).trailing_ones() as usize);
                    }
                }
            }
        }
    }

    /// How many runs [`Self::for_each_run`] visits.
    pub fn count_runs(&self) -> usize {
        let of_piece = |piece: &Piece| match *piece {
            Piece::Span { .. } => 1,
            Piece::Bits { mask, .. } => (mask & !(mask << 1)).count_ones() as usize,
        };
        self.pieces.iter().map(of_piece).sum()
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

    /// Scattered rows miss the cache. Asking for them all first lets the misses overlap.
    #[inline]
    pub fn prefetch<T>(&self, items: &[T]) {
        // Any more would push the first out again.
        for piece in self.pieces.iter().take(4096) {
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
                Piece::Bits { start, mask } => {
                    bits(mask).for_each(|at| to.push(from[start + at].clone()));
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
                    bits(mask).zip(from).map(|(at, item)| to[start + at] = item.clone()).count()
                }
            };
            from = &from[taken..];
        }
    }
}

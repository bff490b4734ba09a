//! Comparing columns with each other and with constants, a chunk of rows at a time.
//!
//! All that is called inside [`vectorised`] must be inlined, or it is compiled without AVX2.

use super::{Column, Item, each};
use crate::shortcuts;
use crate::storage::{CHUNK, Cell, Object, Selection, bits, mask_of, vectorised};

impl<O: Object> Column<O> {
    /// Whether `row` differs from `other_row` of `other`.
    #[inline(always)]
    pub fn differs_at(&self, row: usize, other: &Self, other_row: usize) -> bool {
        each!(self, other, a, b => Item::<O>::differs(&a[row], &b[other_row]))
    }

    /// Those of `rows` in which any column of `a` differs from the same field in `b`.
    pub fn differing(a: &[Self], b: &[Self], rows: &Selection) -> Selection {
        // A step of a simulation often changes every row, which is quicker to confirm than to list.
        let differs_throughout = |(a, b): (&Self, &Self)| {
            rows.len() == a.len() && each!(a, b, a, b => all_differ::<O, _>(a, b))
        };
        if shortcuts::ENABLED && a.iter().zip(b).any(differs_throughout) {
            return rows.clone();
        }
        for column in a.iter().chain(b) {
            each!(column, items => rows.prefetch(items));
        }
        vectorised(
            #[inline(always)]
            || {
                rows.narrow(
                    #[inline(always)]
                    |start, mask| {
                        let mut found = 0;
                        for (a, b) in a.iter().zip(b) {
                            let undecided = mask & !found;
                            found |= each!(a, b, a, b => {
                                differing::<O, _>(&a[start..], &b[start..], undecided)
                            });
                        }
                        found
                    },
                )
            },
        )
    }

    /// A bit for each of the rows of `mask`, counted from `start`, whose bits pass `test`.
    #[inline(always)]
    pub fn test_bits(&self, start: usize, mask: u32, test: impl Fn(u64) -> bool) -> u32 {
        each!(self, items => {
            let passes = |item: &_| {
                matches!(Item::<O>::to_cell(item), Cell::Bits(bits) if test(bits))
            };
            let items = &items[start..];
            if mask == u32::MAX {
                vectorised(#[inline(always)] || mask_of(items, items, |item, _| passes(item)))
            } else {
                bits(mask).fold(0, |found, at| found | u32::from(passes(&items[at])) << at)
            }
        })
    }

    /// Like [`Self::scatter`], and sets the bit of each row that changed in `changed`, which has
    /// a mask per chunk of this column.
    pub fn scatter_noting(
        &mut self,
        rows: &Selection,
        from: &Self,
        offset: usize,
        changed: &mut [u32],
    ) {
        each!(self, from, to, from => scatter_noting::<O, _>(rows, &from[offset..], to, changed));
    }
}

/// Whether every item of `a` differs from that of `b` in its place.
fn all_differ<O, T: Item<O>>(a: &[T], b: &[T]) -> bool {
    const STRIDE: usize = 4 * CHUNK;
    vectorised(
        #[inline(always)]
        || {
            for (a, b) in a.chunks(STRIDE).zip(b.chunks(STRIDE)) {
                // Unlike `all`, a count is compiled to test many at a time.
                let same: usize = a.iter().zip(b).map(|(a, b)| usize::from(!a.differs(b))).sum();
                if same > 0 {
                    return false;
                }
            }
            true
        },
    )
}

/// The bits of `mask` at which `a` and `b` differ.
#[inline(always)]
fn differing<O, T: Item<O>>(a: &[T], b: &[T], mask: u32) -> u32 {
    // Comparing a whole chunk touches memory that a few scattered rows do not need.
    if mask.count_ones() > 4 {
        mask & mask_of(a, b, T::differs)
    } else {
        bits(mask).fold(0, |found, at| found | u32::from(a[at].differs(&b[at])) << at)
    }
}

/// [`Column::scatter_noting`] for one type of item.
fn scatter_noting<O, T: Item<O>>(rows: &Selection, from: &[T], to: &mut [T], changed: &mut [u32]) {
    let mut taken = 0;
    vectorised(
        #[inline(always)]
        || {
            rows.for_each_chunk(
                #[inline(always)]
                |start, mask| {
                    let to = &mut to[start..];
                    let changed = &mut changed[start / CHUNK];
                    if mask == u32::MAX {
                        let to = &mut to[..CHUNK];
                        let from = &from[taken..taken + CHUNK];
                        if *changed != u32::MAX {
                            *changed |= mask_of(to, from, T::differs);
                        }
                        to.clone_from_slice(from);
                        taken += CHUNK;
                        return;
                    }
                    let mut differing = 0;
                    for (at, item) in bits(mask).zip(&from[taken..]) {
                        differing |= u32::from(to[at].differs(item)) << at;
                        to[at] = item.clone();
                    }
                    *changed |= differing;
                    taken += mask.count_ones() as usize;
                },
            );
        },
    );
}

//! Comparisons of fields with constants, evaluated a chunk of rows at a time.

use crate::storage::{CHUNK, Column, Kind, Object, Selection, Storage, TableId, TypeId, bits};
use smallvec::SmallVec;
use std::array::from_fn;
use std::cmp::Ordering;

/// From this many rows, testing the numbers of the whole chunk at once is quicker.
const FEWEST_FOR_WHOLE_CHUNK: u32 = 8;
/// How many chunks go through a condition together.
const CHUNKS_AT_ONCE: usize = 16;

/// What one field is compared with. Every comparison of numbers is a closed range, or the negation
/// of one.
#[derive(Clone)]
pub enum Test<O> {
    /// Passes from the first bound to the second, both of which the field can hold.
    Integer(i128, i128),
    /// Passes from the first bound to the second.
    Float(f64, f64),
    /// Passes when the field is ordered against the constant in one of these ways.
    Object(O, Vec<Ordering>),
}

/// Tests of fields, combined by and, or and not.
#[derive(Clone)]
pub enum Condition<O> {
    Field { ty: TypeId, field: usize, test: Test<O> },
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
}

impl<O: Object> Condition<O> {
    /// Calls `visit` with each test, and the type whose field it reads.
    pub fn for_each_test<'a>(&'a self, visit: &mut impl FnMut(TypeId, &'a Test<O>)) {
        match self {
            Self::Field { ty, test, .. } => visit(*ty, test),
            Self::All(parts) | Self::Any(parts) => {
                for part in parts {
                    part.for_each_test(visit);
                }
            }
            Self::Not(inner) => inner.for_each_test(visit),
        }
    }

    /// Those rows of `mask`, counted from `start`, that pass.
    #[inline]
    pub fn narrow(&self, storage: &Storage<O>, table: TableId, start: usize, mask: u32) -> u32 {
        self.narrow_chunks(storage, table, &[start], [mask])[0]
    }

    /// For each chunk of `rows` in turn, the mask of those that pass all of `conditions`.
    pub fn passing_masks(
        conditions: &[Self],
        storage: &Storage<O>,
        table: TableId,
        rows: &Selection,
    ) -> SmallVec<[u32; CHUNKS_AT_ONCE]> {
        let mut passing = SmallVec::with_capacity(rows.count_chunks());
        let mut test = |starts: &[usize; CHUNKS_AT_ONCE], masks, count: usize| {
            let narrow = |masks, test: &Self| test.narrow_chunks(storage, table, starts, masks);
            passing.extend_from_slice(&conditions.iter().fold(masks, narrow)[..count]);
        };
        let (mut starts, mut masks, mut count) = ([0; CHUNKS_AT_ONCE], [0; CHUNKS_AT_ONCE], 0);
        rows.for_each_chunk(|start, mask| {
            (starts[count], masks[count]) = (start, mask);
            count += 1;
            if count == CHUNKS_AT_ONCE {
                test(&starts, std::mem::take(&mut masks), std::mem::take(&mut count));
            }
        });
        test(&starts, masks, count);
        passing
    }

    /// [`Self::narrow`] for several chunks, which share the cost of finding each column.
    fn narrow_chunks<const N: usize>(
        &self,
        storage: &Storage<O>,
        table: TableId,
        starts: &[usize; N],
        masks: [u32; N],
    ) -> [u32; N] {
        let narrow = |part: &Self, masks| part.narrow_chunks(storage, table, starts, masks);
        let without = |some: [u32; N], others: [u32; N]| from_fn(|at| some[at] & !others[at]);
        match self {
            _ if masks == [0; N] => masks,
            Self::All(parts) => parts.iter().fold(masks, |masks, part| narrow(part, masks)),
            Self::Any(parts) => {
                let failing = |failing, part| without(failing, narrow(part, failing));
                without(masks, parts.iter().fold(masks, failing))
            }
            Self::Not(inner) => without(masks, narrow(inner, masks)),
            Self::Field { ty, field, test } => {
                let column = &storage.columns(storage.first_place(table, *ty))[*field];
                test.narrow_chunks(column, storage.kinds(*ty)[*field], starts, masks)
            }
        }
    }
}

impl<O: Object> Test<O> {
    #[inline]
    fn narrow_chunks<const N: usize>(
        &self,
        column: &Column<O>,
        kind: Kind,
        starts: &[usize; N],
        masks: [u32; N],
    ) -> [u32; N] {
        match (self, kind) {
            (&Self::Float(low, high), Kind::F64) => test_numbers(column, starts, masks, |bits| {
                (f64::from_bits(bits) >= low) & (f64::from_bits(bits) <= high)
            }),
            (&Self::Float(low, high), _) => {
                test_numbers(column, starts, masks, |bits| (low..=high).contains(&kind.float(bits)))
            }
            (&Self::Integer(low, high), _) if low > high => [0; N],
            // The range is within the field's, so one wrapping subtraction tests both ends.
            (&Self::Integer(low, high), _) => {
                let (low, span, ones) = (kind.bits_of(low), (high - low) as u64, kind.bits_of(-1));
                test_numbers(column, starts, masks, |bits| bits.wrapping_sub(low) & ones <= span)
            }
            (Self::Object(constant, accepted), _) => from_fn(|chunk| {
                bits(masks[chunk]).fold(0, |hit, at| {
                    let order = column.objects()[starts[chunk] + at].order(constant);
                    hit | u32::from(order.is_some_and(|order| accepted.contains(&order))) << at
                })
            }),
        }
    }
}

/// The rows of each mask whose bits pass `test`.
#[inline(always)]
fn test_numbers<O: Object, const N: usize>(
    column: &Column<O>,
    starts: &[usize; N],
    mut masks: [u32; N],
    test: impl Fn(u64) -> bool + Copy,
) -> [u32; N] {
    for (&start, mask) in starts.iter().zip(&mut masks).filter(|(_, mask)| **mask != 0) {
        let is_dense = *mask == u32::MAX
            || mask.count_ones() >= FEWEST_FOR_WHOLE_CHUNK && start + CHUNK <= column.len();
        *mask &= column.test_bits(start, if is_dense { u32::MAX } else { *mask }, test);
    }
    masks
}

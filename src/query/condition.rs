//! Comparisons of fields with constants, evaluated a chunk of rows at a time.

use crate::storage::{Kind, Object, Storage, TableId, TypeId, bits};
use std::cmp::Ordering;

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
    pub fn narrow(&self, storage: &Storage<O>, table: TableId, start: usize, mask: u32) -> u32 {
        let narrow = |part: &Self, mask| part.narrow(storage, table, start, mask);
        match self {
            _ if mask == 0 => 0,
            Self::All(parts) => parts.iter().fold(mask, |mask, part| narrow(part, mask)),
            Self::Any(parts) => parts.iter().fold(0, |hit, part| hit | narrow(part, mask & !hit)),
            Self::Not(inner) => mask & !narrow(inner, mask),
            Self::Field { ty, field, test } => {
                let column = &storage.columns(storage.first_place(table, *ty))[*field];
                match (test, storage.kinds(*ty)[*field]) {
                    (&Test::Float(low, high), Kind::F64) => column.test_bits(start, mask, |bits| {
                        (low..=high).contains(&f64::from_bits(bits))
                    }),
                    (&Test::Float(low, high), kind) => column
                        .test_bits(start, mask, |bits| (low..=high).contains(&kind.float(bits))),
                    (&Test::Integer(low, high), _) if low > high => 0,
                    // The range is within the field's, so one wrapping subtraction tests both ends.
                    (&Test::Integer(low, high), kind) => {
                        let (low, span) = (kind.bits_of(low), (high - low) as u64);
                        let ones = kind.bits_of(-1);
                        column.test_bits(start, mask, |bits| bits.wrapping_sub(low) & ones <= span)
                    }
                    (Test::Object(constant, accepted), _) => bits(mask).fold(0, |hit, at| {
                        let order = column.objects()[start + at].order(constant);
                        hit | u32::from(order.is_some_and(|order| accepted.contains(&order))) << at
                    }),
                }
            }
        }
    }
}

//! The sum of one number field over each bucket of an index.

use super::buckets::Move;
use super::exact_sum::ExactSum;
use crate::storage::room::Grow;
use crate::storage::{Entity, Kind};

/// The sum over one bucket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sum {
    Integer(i128),
    Float(f64),
}

/// A total for each bucket, by its number. That of an empty bucket is zero.
enum Totals {
    Integers(Vec<i128>),
    Floats(Vec<ExactSum>),
}

pub struct Sums {
    kind: Kind,
    totals: Totals,
    /// The bits of the value with which the entity in each slot was last filed.
    terms: Vec<u64>,
}

impl Sums {
    /// Sums of a native field of this kind.
    pub fn new(kind: Kind) -> Self {
        let totals = match kind {
            Kind::F64 | Kind::F32 => Totals::Floats(Vec::new()),
            _ => Totals::Integers(Vec::new()),
        };
        Self { kind, totals, terms: Vec::new() }
    }

    /// Makes sure that there is a total for this bucket.
    pub fn open(&mut self, bucket: usize) {
        match &mut self.totals {
            Totals::Integers(totals) => totals.lengthen(bucket + 1, 0),
            Totals::Floats(totals) => totals.lengthen(bucket + 1, ExactSum::default()),
        }
    }

    /// Follows an entity's move, after which its value has these bits.
    #[inline]
    pub fn follow(&mut self, entity: Entity, Move { from, to }: Move, bits: u64) {
        self.terms.lengthen(entity.slot() + 1, 0);
        let old_bits = std::mem::replace(&mut self.terms[entity.slot()], bits);
        match &mut self.totals {
            Totals::Integers(totals) => {
                if let Some(from) = from {
                    totals[from] -= self.kind.integer(old_bits);
                }
                if let Some(to) = to {
                    totals[to] += self.kind.integer(bits);
                }
            }
            Totals::Floats(totals) => {
                if let Some(from) = from {
                    totals[from].remove(self.kind.float(old_bits));
                }
                if let Some(to) = to {
                    totals[to].add(self.kind.float(bits));
                }
            }
        }
    }

    /// The sum over a bucket, or with `None` over nothing.
    pub fn of(&self, bucket: Option<usize>) -> Sum {
        match &self.totals {
            Totals::Integers(totals) => Sum::Integer(bucket.map_or(0, |bucket| totals[bucket])),
            Totals::Floats(totals) => {
                Sum::Float(bucket.map_or(0.0, |bucket| totals[bucket].rounded()))
            }
        }
    }
}

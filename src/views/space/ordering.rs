//! Putting the ids that a lookup has found in order.
//!
//! Most lookups find a few. Which of two is lower is hard to predict, so a few are ordered by
//! counting, which takes no branch and can be vectorised.

use crate::storage::{Entity, vectorised};

/// Sorts distinct ids.
#[inline]
pub fn sort(ids: &mut [Entity]) {
    match ids.len() {
        0..=1 => {}
        2..=8 => sort_by_counting::<8>(ids),
        9..=16 => sort_by_counting::<16>(ids),
        17..=24 => sort_by_counting::<24>(ids),
        25..=32 => sort_by_counting::<32>(ids),
        _ => ids.sort_unstable(),
    }
}

/// Puts each of at most `MOST` ids after as many as are lower.
fn sort_by_counting<const MOST: usize>(ids: &mut [Entity]) {
    vectorised(
        #[inline(always)]
        || {
            // Processors compare signed numbers in bulk, and every id is a positive one.
            let padded: [i64; MOST] = std::array::from_fn(|at| {
                ids.get(at).map_or(i64::MAX, |id| id.to_bits().cast_signed())
            });
            let mut ranks = [0; MOST];
            for (rank, id) in ranks.iter_mut().zip(&padded) {
                *rank = padded.iter().map(|other| usize::from(other < id)).sum();
            }
            for (rank, id) in ranks.iter().zip(&padded).take(ids.len()) {
                ids[*rank] = Entity::from_bits(id.cast_unsigned());
            }
        },
    );
}

//! Putting the ids that a lookup has found in order.
//!
//! Most lookups find a few. Which of two is lower is hard to predict, so a few are ordered with no
//! branch: by a sorting network where that can be used, and otherwise by counting.

#[cfg(target_arch = "x86_64")]
mod network;

use crate::storage::{Entity, vectorised};

/// How many ids a list must have room for, however few it holds.
pub const WINDOW: usize = 128;

/// The bits that are set in any of some ids.
#[derive(Clone, Copy, Default)]
pub struct IdBits(Entity);

impl IdBits {
    #[inline(always)]
    pub fn with(self, entity: Entity) -> Self {
        Self(Entity::from_bits(self.0.to_bits() | entity.to_bits()))
    }

    /// How many bits the slots take, if the generations fit in what that leaves of 32.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn of_packed_slots(self) -> Option<u32> {
        let free_bits = (self.0.slot() as u32).leading_zeros();
        (u64::from(self.0.generation()) >> free_bits == 0).then_some(u32::BITS - free_bits)
    }
}

/// Sorts the first `len` of `ids`, which are distinct and have only `bits`. It may overwrite others.
#[inline(always)]
pub fn sort(ids: &mut [Entity], len: usize, bits: IdBits) {
    if len < 2 {
        return;
    }
    #[cfg(target_arch = "x86_64")]
    if len <= WINDOW
        && let (Some(window), Some(slot_bits)) = (ids.first_chunk_mut(), bits.of_packed_slots())
        && std::arch::is_x86_feature_detected!("avx2")
    {
        // SAFETY: the processor was just found to have AVX2.
        return unsafe { network::sort(window, len, slot_bits) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = bits.0;
    sort_any(&mut ids[..len]);
}

fn sort_any(ids: &mut [Entity]) {
    match ids.len() {
        0..=8 => sort_by_counting::<8>(ids),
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

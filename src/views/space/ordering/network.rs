//! A bitonic sorting network in AVX2, for ids that can be packed into 32 bits.

use crate::storage::Entity;
use bytemuck::{cast, cast_mut};
use std::arch::x86_64::*;

/// How many packed ids a register holds.
const LANES: usize = 8;

/// Sorts the first `len` of `ids`, and overwrites the rest. Each has a slot of at most `slot_bits`
/// bits, and a generation that fits in what those leave of 32.
#[target_feature(enable = "avx2")]
pub fn sort(ids: &mut [Entity; super::WINDOW], len: usize, slot_bits: u32) {
    match len.div_ceil(LANES) {
        0..=1 => sort_in::<1, 1>(ids, len, slot_bits),
        2 => sort_in::<2, 2>(ids, len, slot_bits),
        3 => sort_in::<3, 4>(ids, len, slot_bits),
        4 => sort_in::<4, 4>(ids, len, slot_bits),
        5..=6 => sort_in::<6, 8>(ids, len, slot_bits),
        7..=8 => sort_in::<8, 8>(ids, len, slot_bits),
        _ => sort_in::<16, 16>(ids, len, slot_bits),
    }
}

/// Sorts ids that fit in the `USED` first registers. The others hold only the greatest key, so the
/// compiler leaves out their steps.
#[inline]
#[target_feature(enable = "avx2")]
fn sort_in<const USED: usize, const REGISTERS: usize>(
    ids: &mut [Entity; super::WINDOW],
    len: usize,
    slot_bits: u32,
) {
    let groups: &mut [[[Entity; LANES / 2]; 2]; super::WINDOW / LANES] = cast_mut(ids);
    let shift = _mm_cvtsi32_si128(slot_bits.cast_signed());
    let mut keys = [_mm256_set1_epi32(-1); REGISTERS];
    for (at, key) in keys[..USED].iter_mut().enumerate() {
        let last = len as i32 - 1 - (at * LANES) as i32;
        *key = sort_lanes(pack(&groups[at], shift, last));
    }
    merge::<REGISTERS, 1>(&mut keys);
    merge::<REGISTERS, 2>(&mut keys);
    merge::<REGISTERS, 4>(&mut keys);
    merge::<REGISTERS, 8>(&mut keys);
    for (group, key) in groups[..USED].iter_mut().zip(keys) {
        *group = unpack(key, shift);
    }
}

/// The keys of a group of ids, in any order. Those after the `last` get the greatest key.
#[inline]
#[target_feature(enable = "avx2")]
fn pack([first, second]: &[[Entity; LANES / 2]; 2], shift: __m128i, last: i32) -> __m256i {
    let (first, second): (__m256, __m256) = (cast(*first), cast(*second));
    let slots = cast(_mm256_shuffle_ps::<0b10_00_10_00>(first, second));
    let generations = cast(_mm256_shuffle_ps::<0b11_01_11_01>(first, second));
    let positions = _mm256_setr_epi32(0, 1, 4, 5, 2, 3, 6, 7);
    let padding = _mm256_cmpgt_epi32(positions, _mm256_set1_epi32(last));
    _mm256_or_si256(_mm256_or_si256(slots, padding), _mm256_sll_epi32(generations, shift))
}

#[inline]
#[target_feature(enable = "avx2")]
fn unpack(keys: __m256i, shift: __m128i) -> [[Entity; LANES / 2]; 2] {
    let keys = _mm256_permute4x64_epi64::<0b11_01_10_00>(keys);
    let generations = _mm256_srl_epi32(keys, shift);
    let slots = _mm256_xor_si256(keys, _mm256_sll_epi32(generations, shift));
    cast([_mm256_unpacklo_epi32(slots, generations), _mm256_unpackhi_epi32(slots, generations)])
}

/// Gives each lane the lesser of its key and its partner's, or if it is among `UPPER` the greater.
#[inline]
#[target_feature(enable = "avx2")]
fn exchange<const UPPER: i32>(keys: __m256i, partners: __m256i) -> __m256i {
    _mm256_blend_epi32::<UPPER>(_mm256_min_epu32(keys, partners), _mm256_max_epu32(keys, partners))
}

#[inline]
#[target_feature(enable = "avx2")]
fn exchange_neighbours(keys: __m256i) -> __m256i {
    exchange::<0b1010_1010>(keys, _mm256_shuffle_epi32::<0b10_11_00_01>(keys))
}

/// Sorts each four lanes, whose keys rise and then fall, or a rotation of that.
#[inline]
#[target_feature(enable = "avx2")]
fn finish_fours(keys: __m256i) -> __m256i {
    exchange_neighbours(exchange::<0b1100_1100>(keys, _mm256_shuffle_epi32::<0b01_00_11_10>(keys)))
}

#[inline]
#[target_feature(enable = "avx2")]
fn reverse(keys: __m256i) -> __m256i {
    _mm256_permutevar8x32_epi32(keys, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0))
}

#[inline]
#[target_feature(enable = "avx2")]
fn sort_lanes(keys: __m256i) -> __m256i {
    let twos = exchange_neighbours(keys);
    let mirrored = exchange::<0b1100_1100>(twos, _mm256_shuffle_epi32::<0b00_01_10_11>(twos));
    let fours = exchange_neighbours(mirrored);
    finish_fours(exchange::<0b1111_0000>(fours, reverse(fours)))
}

/// Merges each two sorted runs of `RUN` registers into one.
#[inline]
#[target_feature(enable = "avx2")]
fn merge<const REGISTERS: usize, const RUN: usize>(keys: &mut [__m256i; REGISTERS]) {
    if RUN >= REGISTERS {
        return;
    }
    let order = |a, b| (_mm256_min_epu32(a, b), _mm256_max_epu32(a, b));
    for at in (0..REGISTERS).filter(|at| at & RUN == 0) {
        let mirror = at ^ (2 * RUN - 1);
        (keys[at], keys[mirror]) = order(keys[at], reverse(keys[mirror]));
    }
    for step in [4, 2, 1].into_iter().filter(|step| *step < RUN) {
        for at in (0..REGISTERS).filter(|at| at & step == 0) {
            (keys[at], keys[at + step]) = order(keys[at], keys[at + step]);
        }
    }
    for key in keys {
        let halves = _mm256_permute2x128_si256::<1>(*key, *key);
        *key = finish_fours(exchange::<0b1111_0000>(*key, halves));
    }
}

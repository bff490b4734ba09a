//! Helpers for loops that the compiler should vectorise.

use super::CHUNK;

/// Runs `work` with AVX2 where the processor has it. Only code inlined into `work` gains.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor was just found to have AVX2.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// A bit for each pair of items, of a chunk at most, that passes `test`.
#[inline(always)]
pub fn mask_of<T>(a: &[T], b: &[T], test: impl Fn(&T, &T) -> bool) -> u32 {
    let mut mask = 0;
    // The fixed length is what lets the compiler unroll and vectorise.
    if let (Some(a), Some(b)) = (a.first_chunk::<CHUNK>(), b.first_chunk::<CHUNK>()) {
        for at in 0..CHUNK {
            mask |= u32::from(test(&a[at], &b[at])) << at;
        }
    } else {
        for (at, (a, b)) in a.iter().zip(b).enumerate() {
            mask |= u32::from(test(a, b)) << at;
        }
    }
    mask
}

/// Hints that an item will soon be read. It need not exist.
#[inline(always)]
pub fn prefetch<T>(items: &[T], at: usize) {
    prefetch_address(items.as_ptr().wrapping_add(at));
}

/// Hints that the memory at an address will soon be read. The address need not be valid.
#[inline(always)]
pub fn prefetch_address<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

//! Asks Linux to back large blocks with huge pages, as NumPy does for its arrays.
//!
//! Filling such a block otherwise faults on every 4 KiB, and reading it at random misses the
//! processor's table of pages at nearly every step.

/// A smaller block would hold one whole huge page at most.
const SMALLEST: usize = 4 << 20;

/// Gives the advice for a block of `size` bytes if it is large, and returns the block.
///
/// # Safety
/// `block` is null, or has just come from the system's allocator.
#[inline(always)]
pub unsafe fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= SMALLEST && !block.is_null() {
        // SAFETY: the caller's contract.
        unsafe { advise(block) };
    }
    block
}

/// The advice covers all the pages of the block. One for a part would split its mapping in two,
/// which could then grow only by being copied.
#[cfg(target_os = "linux")]
#[cold]
unsafe fn advise(block: *mut u8) {
    // SAFETY: the block is the allocator's, and the advice changes no contents. It may be refused.
    unsafe {
        let offset = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let length = offset + libc::malloc_usable_size(block.cast());
        libc::madvise(block.wrapping_sub(offset).cast(), length, libc::MADV_HUGEPAGE);
    }
}

#[cfg(not(target_os = "linux"))]
unsafe fn advise(_: *mut u8) {}

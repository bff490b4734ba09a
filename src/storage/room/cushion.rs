//! Address space that is held back, and given up when an allocation fails, so that the call which
//! is under way can finish. It stays unwritten, and so takes next to no physical memory.

use super::ALLOWANCE;
use super::huge_pages::advised;
use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};

/// The size of a whole cushion, which lets several large columns be moved at once.
const FULL: usize = 128 << 20;
/// A cushion that cannot be had whole is taken back to within this much.
const STEP: usize = 1 << 20;

/// Null, or a block whose first word is its size.
static BLOCK: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());
/// The size of [`BLOCK`].
static HELD: AtomicUsize = AtomicUsize::new(0);
/// The size to return to: less than [`FULL`] in a process that was capped from the start.
static TARGET: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Cushioned = Cushioned;

/// The system's allocator, which tries once more without the cushion.
struct Cushioned;

// SAFETY: every call is passed on unchanged, and one that fails has no effect.
unsafe impl GlobalAlloc for Cushioned {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        retrying(|| unsafe { advised(System.alloc(layout), layout.size()) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        retrying(|| unsafe { advised(System.alloc_zeroed(layout), layout.size()) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        retrying(|| unsafe { advised(System.realloc(block, layout, size), size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Calls `allocate`, and if that fails calls it again without the cushion.
#[inline]
fn retrying(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if !block.is_null() {
        return block;
    }
    give_up();
    allocate()
}

/// Frees the cushion, and makes the next call consult the system.
#[cold]
fn give_up() {
    ALLOWANCE.store(0, Relaxed);
    hold(std::ptr::null_mut(), 0);
}

/// Makes a block from [`allocate`], or null, the cushion, and frees the one before.
fn hold(block: *mut u8, size: usize) {
    // SAFETY: each block is large enough for its size, and the swap makes the earlier one ours.
    unsafe {
        if !block.is_null() {
            block.cast::<usize>().write_unaligned(size);
        }
        HELD.store(size, Relaxed);
        let earlier = BLOCK.swap(block, SeqCst);
        if !earlier.is_null() {
            free(earlier, earlier.cast::<usize>().read_unaligned());
        }
    }
}

/// Whether any of the cushion is left to give up.
pub fn is_held() -> bool {
    HELD.load(Relaxed) > 0
}

/// Takes back as much of the cushion as can be had, and says whether that is most of it.
pub fn refill() -> bool {
    if TARGET.load(Relaxed) == 0 {
        // A tight cap would leave the program nothing if the cushion took all that there is.
        let mut sizes = (1..=FULL / STEP).rev().map(|steps| steps * STEP);
        TARGET.store(sizes.find(|size| can_allocate(4 * size)).unwrap_or(0), Relaxed);
    }
    let target = TARGET.load(Relaxed);
    if HELD.load(Relaxed) < target && (!is_held() || can_allocate(2 * STEP)) {
        give_up();
        let mut blocks =
            (1..=target / STEP).rev().map(|steps| (allocate(steps * STEP), steps * STEP));
        if let Some((block, size)) = blocks.find(|(block, _)| !block.is_null()) {
            hold(block, size);
        }
    }
    HELD.load(Relaxed) > target - target.div_ceil(4)
}

/// Whether the system would grant this much address space, besides the cushion.
pub fn can_allocate(bytes: usize) -> bool {
    let block = allocate(bytes.max(1));
    // SAFETY: it was just allocated with this size.
    unsafe { free(block, bytes.max(1)) };
    !block.is_null()
}

/// A block of a size above zero, or null.
fn allocate(size: usize) -> *mut u8 {
    let Ok(layout) = Layout::array::<u8>(size) else { return std::ptr::null_mut() };
    // SAFETY: the size is not zero. The hint keeps the compiler from leaving the call out.
    black_box(unsafe { System.alloc(layout) })
}

/// # Safety
/// `block` is null, or came from [`allocate`] with this size and is not used again.
unsafe fn free(block: *mut u8, size: usize) {
    if block.is_null() {
        return;
    }
    // SAFETY: the caller's contract. Freeing a large block would teach glibc to keep blocks of
    // that size in its heap, so it is shrunk first.
    unsafe {
        let layout = Layout::from_size_align_unchecked(size, 1);
        match black_box(System.realloc(block, layout, 1)) {
            shrunk if shrunk.is_null() => System.dealloc(block, layout),
            shrunk => System.dealloc(shrunk, Layout::new::<u8>()),
        }
    }
}

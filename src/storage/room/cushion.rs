//! Address space that is held back, and given up when an allocation fails, so that the call which
//! is under way can finish. It is never written to, and so takes no physical memory.

use super::ALLOWANCE;
use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed, Ordering::SeqCst};

/// The sizes that are tried, in turn. The first lets several large columns be moved.
const SIZES: [usize; 5] = [128 << 20, 64 << 20, 32 << 20, 8 << 20, 2 << 20];

/// For each of [`SIZES`], a block or null. One is held at a time.
static BLOCKS: [AtomicPtr<u8>; SIZES.len()] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; SIZES.len()];

#[global_allocator]
static ALLOCATOR: Cushioned = Cushioned;

/// The system's allocator, which tries once more without the cushion.
struct Cushioned;

// SAFETY: every call is passed on unchanged, and one that fails has no effect.
unsafe impl GlobalAlloc for Cushioned {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        retrying(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        retrying(|| unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        retrying(|| unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline(always)]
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
    for (held, size) in BLOCKS.iter().zip(SIZES) {
        // SAFETY: `refill` allocated the block with this size, and the swap makes it ours.
        unsafe { free(held.swap(std::ptr::null_mut(), SeqCst), size) };
    }
}

pub fn is_held() -> bool {
    BLOCKS.iter().any(|held| !held.load(Relaxed).is_null())
}

/// Takes the largest cushion that can be had, and says whether there is one.
pub fn refill() -> bool {
    if !BLOCKS[0].load(Relaxed).is_null() {
        return true;
    }
    give_up();
    BLOCKS.iter().zip(SIZES).any(|(held, size)| {
        // A tight cap would leave the program nothing if the cushion took all that there is.
        let block = if can_allocate(size + size / 2) { allocate(size) } else { return false };
        // SAFETY: another thread's block has this size too, and the swap makes it ours.
        unsafe { free(held.swap(block, SeqCst), size) };
        !block.is_null()
    })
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

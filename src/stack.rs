//! Keeps nested calls from overflowing a thread's stack.
//!
//! A nested call that finds little stack left goes on in a new one, so a program does the same on
//! any thread. From 3.14 on, CPython compares the stack pointer with the bounds of the thread's own
//! stack, so there no call may leave it. CPython then raises `RecursionError` in time by itself.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Whether a call may go on in a new stack.
const CAN_GROW: bool = cfg!(not(Py_3_14));
/// A nested call has at least this many bytes of stack.
const ROOM: usize = 64 << 10;
const NEW_STACK_SIZE: usize = 1 << 20;

/// How many calls of [`with_room`] are under way on all threads. The GIL orders its users. It spares
/// a call that is not nested the cost of a thread-local.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Runs `work`, which may come back here to any depth.
#[inline(always)]
pub fn with_room<R>(work: impl FnOnce() -> R) -> R {
    if !CAN_GROW {
        return work();
    }
    let already_under_way = UNDER_WAY.load(Relaxed);
    UNDER_WAY.store(already_under_way.wrapping_add(1), Relaxed);
    let result = if already_under_way > 0 && is_short() { on_new_stack(work) } else { work() };
    UNDER_WAY.store(UNDER_WAY.load(Relaxed).wrapping_sub(1), Relaxed);
    result
}

/// Whether work that can wait should, because the stack is short and cannot grow.
#[inline]
pub fn is_running_out() -> bool {
    !CAN_GROW && is_short()
}

fn is_short() -> bool {
    stacker::remaining_stack().is_some_and(|bytes| bytes < ROOM)
}

#[cold]
#[inline(never)]
fn on_new_stack<R>(work: impl FnOnce() -> R) -> R {
    stacker::grow(NEW_STACK_SIZE, work)
}

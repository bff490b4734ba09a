//! Giving up references to Python objects at a safe moment.
//!
//! Releasing the last reference to an object can run its `__del__`, which may call back in. So
//! inside a [`Quiet`] section last references are set aside, and released when the section ends.

use super::gil::GilCell;
use pyo3::ffi;
use pyo3::prelude::*;
use std::cell::RefCell;
use std::marker::PhantomData;

/// Releases nested deeper than this take turns, so that a long chain of objects needs no deep
/// stack.
const MOST_NESTING: usize = 16;

/// The state of releasing. All threads share it, because a thread-local is slow to reach from a
/// shared library.
struct Deferred {
    /// How many [`Quiet`] sections are open.
    depth: usize,
    /// What those sections have set aside. It is empty whenever Python code runs, so no thread
    /// finds another's objects here, and a section that drops nothing, such as a traversal by the
    /// garbage collector, releases nothing.
    objects: Vec<*mut ffi::PyObject>,
    /// How many releases are under way on all threads. No one thread is nested deeper than this.
    nesting: usize,
}

// SAFETY: the pointers are references to Python objects, which any thread may release.
unsafe impl Send for Deferred {}

static DEFERRED: GilCell<Deferred> =
    GilCell::new(Deferred { depth: 0, objects: Vec::new(), nesting: 0 });

thread_local! {
    /// The references that wait for their turn, while this thread is in [`release_in_turn`].
    static WAITING: RefCell<Option<Vec<*mut ffi::PyObject>>> = const { RefCell::new(None) };
}

/// Runs one step on the shared state.
#[inline(always)]
fn deferred<R>(step: impl FnOnce(&mut Deferred) -> R) -> R {
    // SAFETY: this file's callers hold the GIL, and each step only reads and writes the fields.
    step(unsafe { DEFERRED.get() })
}

/// Gives up a reference, now or at the end of the open [`Quiet`] section.
///
/// # Safety
/// The caller holds the GIL and owns the reference.
#[inline]
pub unsafe fn release(object: *mut ffi::PyObject) {
    // SAFETY: by the contract above.
    unsafe {
        if ffi::Py_REFCNT(object) > 1 {
            ffi::Py_DECREF(object);
        } else {
            release_last(object);
        }
    }
}

/// Gives up the last reference to an object, which may run its `__del__`.
///
/// # Safety
/// As for [`release`].
#[inline(never)]
unsafe fn release_last(object: *mut ffi::PyObject) {
    // SAFETY: the caller's contract.
    unsafe {
        if deferred(|state| state.depth > 0) {
            deferred(|state| state.objects.push(object));
        } else if deferred(|state| state.nesting < MOST_NESTING) {
            deferred(|state| state.nesting += 1);
            ffi::Py_DECREF(object);
            deferred(|state| state.nesting -= 1);
        } else {
            release_in_turn(object);
        }
    }
}

/// A thread's outermost call releases, one after another, what the calls inside it are given.
///
/// # Safety
/// As for [`release`], and no [`Quiet`] section is open.
#[cold]
unsafe fn release_in_turn(object: *mut ffi::PyObject) {
    let is_outermost = WAITING.with_borrow_mut(|waiting| {
        let is_outermost = waiting.is_none();
        waiting.get_or_insert_default().push(object);
        is_outermost
    });
    if is_outermost {
        while let Some(object) = WAITING.with_borrow_mut(|waiting| waiting.as_mut()?.pop()) {
            // SAFETY: a call on this thread was given the reference, and the GIL is held.
            unsafe { ffi::Py_DECREF(object) };
        }
        WAITING.set(None);
    }
}

/// While one exists, dropping an `Obj` runs no Python code.
pub struct Quiet(PhantomData<*const ()>);

impl Quiet {
    #[inline(always)]
    pub fn new(_: Python<'_>) -> Self {
        deferred(|state| state.depth += 1);
        Self(PhantomData)
    }

    /// Whether any such section is open.
    #[inline]
    pub fn is_open(_: Python<'_>) -> bool {
        deferred(|state| state.depth > 0)
    }
}

impl Drop for Quiet {
    #[inline(always)]
    fn drop(&mut self) {
        deferred(|state| state.depth -= 1);
        if deferred(|state| !state.objects.is_empty() && state.depth == 0) {
            release_deferred();
        }
    }
}

/// Releases what the sections that have just ended set aside.
#[cold]
fn release_deferred() {
    let mut objects = deferred(|state| std::mem::take(&mut state.objects));
    while let Some(object) = objects.pop() {
        // SAFETY: `release` was given this reference, and the GIL is held.
        unsafe { release(object) };
    }
    // The next section can use the allocation.
    objects.shrink_to(1024);
    deferred(|state| state.objects = objects);
}

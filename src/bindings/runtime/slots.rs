//! Support for the paths that run once for each entity, which are written against CPython's
//! own interface.
//!
//! A call through PyO3 costs more than the work that these do. They skip its bookkeeping, so PyO3
//! does not know that the GIL is held: a `Py` dropped here would be released late. Hold a `Bound`
//! or an `Obj` instead.

use super::errors::EcsRuntimeError;
use super::exit;
use super::gil::GilCell;
use crate::shortcuts;
use pyo3::ffi;
use pyo3::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs the body of a slot. An error or a panic is raised, and gives `failed`.
///
/// # Safety
/// The caller holds the GIL.
#[inline(always)]
pub unsafe fn slot<'py, R>(failed: R, body: impl FnOnce(Python<'py>) -> PyResult<R>) -> R {
    // SAFETY: the caller's contract.
    let py = unsafe { Python::assume_attached() };
    let outcome = catch_unwind(AssertUnwindSafe(
        #[inline(always)]
        || body(py).map_err(|error| raise(py, error)).ok(),
    ));
    match outcome {
        Ok(Some(result)) => return result,
        Ok(None) => {}
        Err(_) => {
            raise(py, EcsRuntimeError::new_err("ecsreact hit an internal fault; please report it"))
        }
    }
    failed
}

/// [`slot`], for one that returns an object.
///
/// # Safety
/// The caller holds the GIL.
#[inline(always)]
pub unsafe fn object_slot<'py>(
    body: impl FnOnce(Python<'py>) -> PyResult<Bound<'py, PyAny>>,
) -> *mut ffi::PyObject {
    // SAFETY: the caller's contract.
    unsafe {
        slot(
            std::ptr::null_mut(),
            #[inline(always)]
            |py| body(py).map(Bound::into_ptr),
        )
    }
}

#[cold]
#[inline(never)]
fn raise(py: Python<'_>, error: PyErr) {
    exit::attached(py, |py| error.restore(py));
}

/// The arguments of a vectorcall, as a slice.
///
/// # Safety
/// `first` points to `count` live objects, which outlive the result.
#[inline]
pub unsafe fn arguments<'a, 'py>(
    first: *const *mut ffi::PyObject,
    count: usize,
) -> &'a [Bound<'py, PyAny>] {
    // SAFETY: the caller's contract; a `Bound` is laid out as a pointer.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first.cast(), count) } }
}

/// Whether the object has exactly one reference.
#[inline]
pub fn is_unshared(object: &Bound<'_, PyAny>) -> bool {
    references(object) == 1
}

/// The reference count of an object.
#[inline]
pub fn references(object: &Bound<'_, PyAny>) -> isize {
    // SAFETY: the object is live.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) }
}

/// Dead objects of one size, kept for the next of their kind. They are not tracked by the collector.
pub struct Spares(GilCell<Vec<*mut ffi::PyObject>>);

// SAFETY: the pointers are to unused memory, and both methods require the GIL.
unsafe impl Sync for Spares {}

impl Spares {
    /// Enough for the records of a frame's changes, which are made together and die together.
    const MOST: usize = 4096;

    pub const fn new() -> Self {
        Self(GilCell::new(Vec::new()))
    }

    /// An untracked object whose contents are unset, or null with an error raised.
    ///
    /// # Safety
    /// The caller holds the GIL. `class` has the size of these spares, and no `__dict__`.
    #[inline(always)]
    pub unsafe fn take(&self, class: *mut ffi::PyTypeObject) -> *mut ffi::PyObject {
        // SAFETY: the caller's contract.
        unsafe {
            match self.0.get().pop() {
                Some(spare) => ffi::PyObject_Init(spare, class),
                None => ffi::PyObject_GC_New(class),
            }
        }
    }

    /// Keeps a dead object for reuse, or frees it if enough are kept.
    ///
    /// # Safety
    /// As for `take`. The object is dead, untracked and emptied.
    #[inline(always)]
    pub unsafe fn give(&self, object: *mut ffi::PyObject) {
        // SAFETY: the caller's contract.
        unsafe {
            let spares = self.0.get();
            if shortcuts::ENABLED && spares.len() < Self::MOST {
                spares.push(object);
            } else {
                ffi::PyObject_GC_Del(object.cast());
            }
        }
    }
}

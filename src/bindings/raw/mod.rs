//! The paths that run once for each entity, written against CPython's own interface.
//!
//! A call through PyO3 costs more than the work that these do. They skip its bookkeeping, so PyO3
//! does not know that the GIL is held: a `Py` dropped here would be released late. Hold a `Bound`
//! or an `Obj` instead.

mod class;
mod instance;
mod methods;
mod record;
mod rows;

pub use class::tune_class;
pub use instance::Instance;
pub use record::Record;
pub use rows::Rows;

use super::errors::EcsRuntimeError;
use pyo3::ffi;
use pyo3::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("Instance", class::base_class(module.py())?)?;
    module.add_function(wrap_pyfunction!(class::add_field, module)?)?;
    module.add_function(wrap_pyfunction!(class::set_allocator, module)?)?;
    module.add_function(wrap_pyfunction!(class::use_python_constructor, module)?)?;
    module.add_function(wrap_pyfunction!(methods::add_fast_methods, module)?)?;
    module.add_function(wrap_pyfunction!(super::arrays::can_hold, module)?)?;
    methods::add_fast_methods(&module.py().get_type::<super::world::WorldBase>())?;
    rows::tune(module.py());
    Ok(())
}

/// Runs the body of a slot. An error or a panic is raised, and gives `failed`.
///
/// # Safety
/// The caller holds the GIL.
#[inline(always)]
unsafe fn slot<'py, R>(failed: R, body: impl FnOnce(Python<'py>) -> PyResult<R>) -> R {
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
unsafe fn object_slot<'py>(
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
    super::exit::attached(py, |py| error.restore(py));
}

/// # Safety
/// `first` points to `count` live objects, which outlive the result.
#[inline(always)]
unsafe fn arguments<'a, 'py>(
    first: *const *mut ffi::PyObject,
    count: usize,
) -> &'a [Bound<'py, PyAny>] {
    // SAFETY: the caller's contract; a `Bound` is laid out as a pointer.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first.cast(), count) } }
}

/// Whether the object has exactly one reference.
#[inline(always)]
pub fn is_unshared(object: &Bound<'_, PyAny>) -> bool {
    references(object) == 1
}

#[inline(always)]
pub fn references(object: &Bound<'_, PyAny>) -> isize {
    // SAFETY: the object is live.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) }
}

/// Dead objects of one size, kept for the next of their kind. They are not tracked by the collector.
struct Spares(super::lock::GilCell<Vec<*mut ffi::PyObject>>);

impl Spares {
    const MOST: usize = 64;

    const fn new() -> Self {
        Self(super::lock::GilCell::new(Vec::new()))
    }

    /// An untracked object whose contents are unset, or null with an error raised.
    ///
    /// # Safety
    /// The caller holds the GIL. `class` has the size of these spares, and no `__dict__`.
    #[inline(always)]
    unsafe fn take(&self, class: *mut ffi::PyTypeObject) -> *mut ffi::PyObject {
        // SAFETY: the caller's contract.
        unsafe {
            match self.0.get().pop() {
                Some(spare) => ffi::PyObject_Init(spare, class),
                None => ffi::PyObject_GC_New(class),
            }
        }
    }

    /// # Safety
    /// As for `take`. The object is dead, untracked and emptied.
    #[inline(always)]
    unsafe fn give(&self, object: *mut ffi::PyObject) {
        // SAFETY: the caller's contract.
        unsafe {
            match self.0.get() {
                spares if spares.len() < Self::MOST => spares.push(object),
                _ => ffi::PyObject_GC_Del(object.cast()),
            }
        }
    }
}

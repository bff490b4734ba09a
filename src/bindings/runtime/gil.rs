//! What rests on the GIL. All of this crate's code runs while holding it.
//!
//! The one place that gives the GIL up is [`without_gil`], which only sleeps. `clippy.toml` forbids
//! any other, and forbids starting a thread. Only `kernels/parallel.rs` starts some, which read the
//! core while the thread that waits for them holds the GIL.

use pyo3::ffi;
use pyo3::prelude::*;
use std::cell::UnsafeCell;
use std::time::Duration;

/// How a thread passes the time in [`without_gil`].
#[derive(Clone, Copy)]
pub enum Pause {
    /// Sleeps this long.
    Sleep(Duration),
    /// Sleeps until another thread unparks this one, but at most this long.
    Park(Duration),
}

/// Lets other threads run for a while. It takes no closure, so nothing is touched meanwhile.
#[expect(clippy::disallowed_methods, reason = "the closure holds only a duration")]
pub fn without_gil(py: Python<'_>, pause: Pause) {
    py.detach(|| match pause {
        Pause::Sleep(duration) => std::thread::sleep(duration),
        Pause::Park(duration) => std::thread::park_timeout(duration),
    });
}

/// A token for `__traverse__`, `__clear__` and `drop`, to which PyO3 gives none.
///
/// # Panics
/// If this thread does not hold the GIL.
pub fn checked_token<'py>() -> Python<'py> {
    // SAFETY: the check may be made at any time, and the token is made only if it passes.
    unsafe {
        assert!(ffi::PyGILState_Check() != 0, "this thread does not hold the GIL");
        Python::assume_attached()
    }
}

/// Declares that a `#[pyclass]` may pass between threads although it holds an `Obj`.
///
/// # Safety
/// Apart from its `Obj`s and the cells that hold them, the class is `Send` and `Sync`.
macro_rules! unsafe_shared_under_gil {
    ($class:ty) => {
        // SAFETY: Python calls and drops an instance only while holding the GIL, and this crate
        // runs nothing without it. The rest is the macro's contract.
        unsafe impl Send for $class {}
        // SAFETY: as above.
        unsafe impl Sync for $class {}
    };
}
pub(crate) use unsafe_shared_under_gil;

/// State that only the thread holding the GIL touches, in steps that run no Python code.
#[derive(Default)]
pub struct GilCell<T>(UnsafeCell<T>);

// SAFETY: as with a mutex, one thread at a time reaches the value: `get` requires the GIL.
unsafe impl<T: Send> Sync for GilCell<T> {}

impl<T> GilCell<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// # Safety
    /// The caller holds the GIL, and until the result's last use neither runs Python code nor
    /// reaches this cell again.
    #[inline]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn get(&self) -> &mut T {
        // SAFETY: by the contract above, this is the only reference.
        unsafe { &mut *self.0.get() }
    }
}

//! What it takes for Python to exit cleanly, whatever a daemon thread is doing.

use pyo3::ffi;
use pyo3::prelude::*;

/// Makes a daemon thread that is ended during exit harmless. It is called once, on import.
pub fn prepare() {
    #[cfg(all(not(Py_3_14), target_os = "linux", target_env = "gnu", not(target_arch = "arm")))]
    unwinding::park_threads_that_are_ended();
}

/// Whether Python is so far into its exit that no other thread will run again.
pub fn has_stopped_other_threads() -> bool {
    // SAFETY: this may be called at any time. CPython clears the flag as it stops the threads,
    // which is after the `atexit` functions.
    unsafe { ffi::Py_IsInitialized() == 0 }
}

/// Runs `work` with PyO3 knowing that the GIL is held, so that it releases references at once, also
/// inside a raw slot. Unlike `Python::attach`, this does not panic in a `__del__` during exit.
pub fn attached<R>(_: Python<'_>, work: impl for<'py> FnOnce(Python<'py>) -> R) -> R {
    // SAFETY: the token shows that this thread already holds the GIL.
    unsafe { Python::attach_unchecked(work) }
}

/// Before 3.14, a daemon thread that asks for the GIL during exit is ended with `pthread_exit`, for
/// which glibc unwinds its stack. In Rust frames that aborts the process, or runs destructors with
/// no GIL. So the thread is parked for good instead, which is what 3.14 does.
///
/// PyO3 does so with a guard around each of the two functions that take the GIL. But any call into
/// CPython that runs Python code can take it, and even a release or an allocation may run some. What
/// they all share is the personality routine, which the unwinder consults before it touches a frame
/// that has anything to clean up or catch.
#[cfg(all(not(Py_3_14), target_os = "linux", target_env = "gnu", not(target_arch = "arm")))]
mod unwinding {
    use std::ffi::{c_int, c_void};
    use std::sync::OnceLock;
    use std::time::Duration;

    /// A personality routine of the Itanium C++ ABI.
    type Personality = unsafe extern "C" fn(c_int, c_int, u64, *mut c_void, *mut c_void) -> c_int;

    /// `_UA_FORCE_UNWIND`, which is set for `pthread_exit` and not for a panic.
    const FORCED: c_int = 8;

    unsafe extern "C" {
        /// The pointer through which this library's frames name their routine. The compiler puts it
        /// in writable data, and hides it from other libraries.
        #[link_name = "DW.ref.rust_eh_personality"]
        static mut PERSONALITY: Personality;
    }

    static ORIGINAL: OnceLock<Personality> = OnceLock::new();

    pub fn park_threads_that_are_ended() {
        // SAFETY: the module is being imported, so none of its frames is being unwound.
        ORIGINAL.get_or_init(|| unsafe { (&raw mut PERSONALITY).replace(park_if_forced) });
    }

    unsafe extern "C" fn park_if_forced(
        version: c_int,
        actions: c_int,
        class: u64,
        exception: *mut c_void,
        context: *mut c_void,
    ) -> c_int {
        if actions & FORCED != 0 {
            loop {
                std::thread::sleep(Duration::MAX);
            }
        }
        // SAFETY: these are the unwinder's own arguments.
        unsafe { ORIGINAL.wait()(version, actions, class, exception, context) }
    }
}

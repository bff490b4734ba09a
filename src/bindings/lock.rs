//! Locks under which no Python code runs.
//!
//! Releasing an object can run its `__del__`, which may call back in. So while any lock is held,
//! last references are set aside, and released after it. And as no Python code runs, the GIL is
//! not given up: a thread that finds no lock held knows that none will be taken under it.

use super::errors::bail;
use pyo3::ffi;
use pyo3::prelude::*;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, TryLockError};

/// State that only the thread holding the GIL touches, in steps that run no Python code.
#[derive(Default)]
pub struct GilCell<T>(UnsafeCell<T>);

// SAFETY: the module requires the GIL, and every access is made while holding it.
unsafe impl<T> Sync for GilCell<T> {}
// SAFETY: as above.
unsafe impl<T> Send for GilCell<T> {}

impl<T> GilCell<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// # Safety
    /// The caller holds the GIL, and until the result's last use neither runs Python code nor
    /// reaches this cell again.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn get(&self) -> &mut T {
        // SAFETY: by the contract above, this is the only reference.
        unsafe { &mut *self.0.get() }
    }
}

/// Past this, a release is set aside too, so that a long chain of objects needs no deep stack.
const MOST_NESTING: usize = 16;

struct Deferred {
    /// How many [`Quiet`] sections are open.
    depth: usize,
    /// How many releases are under way, one inside another.
    nesting: usize,
    objects: Vec<*mut ffi::PyObject>,
    releasing: bool,
}

static DEFERRED: GilCell<Deferred> =
    GilCell::new(Deferred { depth: 0, nesting: 0, objects: Vec::new(), releasing: false });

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
        } else if deferred(|all| all.depth == 0 && all.nesting < MOST_NESTING) {
            deferred(|all| all.nesting += 1);
            ffi::Py_DECREF(object);
            deferred(|all| all.nesting -= 1);
            catch_up();
        } else {
            deferred(|all| all.objects.push(object));
        }
    }
}

#[inline(always)]
fn catch_up() {
    if deferred(|all| !all.objects.is_empty() && all.depth == 0 && !all.releasing) {
        release_deferred();
    }
}

/// While one exists, dropping an `Obj` runs no Python code. Made only while holding the GIL.
pub struct Quiet(std::marker::PhantomData<*const ()>);

impl Quiet {
    #[inline(always)]
    pub fn new() -> Self {
        deferred(|all| all.depth += 1);
        Self(std::marker::PhantomData)
    }
}

impl Drop for Quiet {
    #[inline(always)]
    fn drop(&mut self) {
        deferred(|all| all.depth -= 1);
        catch_up();
    }
}

/// One loop also takes what its own releases set aside.
#[cold]
fn release_deferred() {
    deferred(|all| all.releasing = true);
    while let Some(object) = deferred(|all| all.objects.pop()) {
        // SAFETY: `release` was given this reference, and the GIL is still held.
        unsafe { ffi::Py_DECREF(object) };
    }
    deferred(|all| {
        all.releasing = false;
        all.objects.shrink_to(1024);
    });
}

#[derive(Default)]
pub struct Lock<T> {
    mutex: Mutex<()>,
    value: GilCell<T>,
}

pub struct Guard<'a, T> {
    value: &'a mut T,
    // Dropped in this order: objects are released once the mutex is free.
    _held: MutexGuard<'a, ()>,
    _quiet: Quiet,
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self { mutex: Mutex::new(()), value: GilCell::new(value) }
    }

    /// For `__traverse__`, `__clear__` and `drop`, which hold the GIL without a token for it.
    #[inline(always)]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        let held = match self.mutex.try_lock() {
            Ok(held) => held,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        // SAFETY: the mutex excludes other guards, and `Quiet` excludes `peek`.
        Some(Guard { value: unsafe { self.value.get() }, _held: held, _quiet: Quiet::new() })
    }

    /// Never waits: a holder keeps the GIL, so it could only be this thread.
    #[inline(always)]
    pub fn lock(&self, _: Python<'_>) -> PyResult<Guard<'_, T>> {
        match self.try_lock() {
            Some(guard) => Ok(guard),
            None => bail!(EcsRuntimeError, "ecsreact re-entered its own lock; please report this"),
        }
    }

    /// The value without the mutex's two atomic operations, if no lock is held anywhere.
    ///
    /// # Safety
    /// As for [`GilCell::get`]; dropping an `Obj` counts as running Python code.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn peek(&self) -> Option<&mut T> {
        // SAFETY: every guard has a `Quiet`, so there is none; the rest is the caller's contract.
        deferred(|all| all.depth == 0).then(|| unsafe { self.value.get() })
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}

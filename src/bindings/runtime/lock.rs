//! Locks under which no Python code runs.
//!
//! Releasing an object can run its `__del__`, which may call back in. So while any lock is held,
//! last references are set aside, and released after it. And as no Python code runs, the GIL is
//! not given up: a thread that finds no lock held knows that none will be taken under it.

use crate::bindings::runtime::errors::bail;
use pyo3::ffi;
use pyo3::prelude::*;
use std::cell::{RefCell, UnsafeCell};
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

/// Past this, releases take turns, so that a long chain of objects needs no deep stack.
const MOST_NESTING: usize = 16;

/// Shared by all threads, because a thread-local is slow to reach from a shared library.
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

static DEFERRED: GilCell<Deferred> =
    GilCell::new(Deferred { depth: 0, objects: Vec::new(), nesting: 0 });

thread_local! {
    /// The references that wait for their turn, while this thread is in [`release_in_turn`].
    static WAITING: RefCell<Option<Vec<*mut ffi::PyObject>>> = const { RefCell::new(None) };
}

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

/// # Safety
/// As for [`release`].
#[inline(never)]
unsafe fn release_last(object: *mut ffi::PyObject) {
    // SAFETY: the caller's contract.
    unsafe {
        if deferred(|all| all.depth > 0) {
            deferred(|all| all.objects.push(object));
        } else if deferred(|all| all.nesting < MOST_NESTING) {
            deferred(|all| all.nesting += 1);
            ffi::Py_DECREF(object);
            deferred(|all| all.nesting -= 1);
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
        if deferred(|all| !all.objects.is_empty() && all.depth == 0) {
            release_deferred();
        }
    }
}

#[cold]
fn release_deferred() {
    let mut objects = deferred(|all| std::mem::take(&mut all.objects));
    while let Some(object) = objects.pop() {
        // SAFETY: `release` was given this reference, and the GIL is held.
        unsafe { release(object) };
    }
    // The next section can use the allocation.
    objects.shrink_to(1024);
    deferred(|all| all.objects = objects);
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
    pub fn lock_if_free(&self) -> Option<Guard<'_, T>> {
        let held = match self.mutex.try_lock() {
            Ok(held) => held,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        // SAFETY: the mutex excludes other guards, and `Quiet` excludes `borrow_if_idle`.
        Some(Guard { value: unsafe { self.value.get() }, _held: held, _quiet: Quiet::new() })
    }

    /// Never waits: a holder keeps the GIL, so it could only be this thread.
    #[inline(always)]
    pub fn lock(&self, _: Python<'_>) -> PyResult<Guard<'_, T>> {
        match self.lock_if_free() {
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
    pub unsafe fn borrow_if_idle(&self) -> Option<&mut T> {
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

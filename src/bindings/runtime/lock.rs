//! Locks under which no Python code runs.
//!
//! Each guard opens a [`Quiet`] section, so that dropping an object under it runs no `__del__`. As
//! no Python code runs, the GIL is not given up. So the GIL keeps other threads out, and a lock
//! only has to refuse a second guard to its own thread, which takes no atomic operation.

use super::errors::bail;
use super::gil::checked_token;
use super::release::Quiet;
use crate::shortcuts;
use pyo3::prelude::*;
use std::cell::{RefCell, RefMut};
use std::ops::{Deref, DerefMut};

/// The mutable state of a Python-visible class.
#[derive(Default)]
pub struct Lock<T>(RefCell<T>);

// SAFETY: every way to the cell needs the GIL, and a guard cannot leave its thread.
unsafe impl<T: Send> Sync for Lock<T> {}

/// Access to the value of a [`Lock`]. Drop it before any call that may run Python code.
pub struct Guard<'a, T> {
    // The fields are dropped in this order, so objects are released once the lock is free.
    value: RefMut<'a, T>,
    _quiet: Quiet,
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// Locks, or raises if the lock is held. It never waits: the holder could only be this thread.
    #[inline(always)]
    pub fn lock(&self, py: Python<'_>) -> PyResult<Guard<'_, T>> {
        match self.try_lock(py) {
            Some(guard) => Ok(guard),
            None => bail!(EcsRuntimeError, "ecsreact re-entered its own lock; please report this"),
        }
    }

    /// Locks, unless the lock is held.
    #[inline(always)]
    pub fn try_lock(&self, py: Python<'_>) -> Option<Guard<'_, T>> {
        let value = self.0.try_borrow_mut().ok()?;
        Some(Guard { value, _quiet: Quiet::new(py) })
    }

    /// [`Self::try_lock`] for `__traverse__`, `__clear__` and `drop`, which have no token.
    pub fn lock_if_free(&self) -> Option<Guard<'_, T>> {
        self.try_lock(checked_token())
    }

    /// Where the value is. It may be read for as long as nothing locks it.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const T {
        self.0.as_ptr()
    }

    /// The value without a guard, if no lock is held anywhere. This is a shortcut.
    ///
    /// # Safety
    /// Until the result's last use, the caller neither runs Python code nor reaches this lock
    /// again. Dropping an `Obj` counts as running Python code.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn borrow_if_idle(&self, py: Python<'_>) -> Option<&mut T> {
        if !shortcuts::ENABLED || Quiet::is_open(py) {
            return None;
        }
        // SAFETY: every guard has a `Quiet`, so there is none. The rest is the caller's contract.
        Some(unsafe { &mut *self.0.as_ptr() })
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

//! Waiting at a gate until another thread's call has ended.

use super::errors::bail;
use super::exit;
use super::gil::{Pause, without_gil};
use super::lock::{Guard, Lock};
use super::macros::docstring;
use super::object::Obj;
use crate::world::{Data, Gate};
use pyo3::prelude::*;
use std::time::Duration;

/// How long a wait goes without looking for Ctrl-C.
pub const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

#[doc = docstring!("note_fork")]
#[pyfunction]
pub fn note_fork() {
    crate::world::note_fork();
}

/// State whose callbacks keep other threads out.
pub trait Gated {
    fn gate(&mut self) -> &mut Gate;
}

impl Gated for Data<Obj> {
    #[inline]
    fn gate(&mut self) -> &mut Gate {
        &mut self.gate
    }
}

/// Locks, once no other thread's callbacks are running.
#[inline(always)]
pub fn lock_at_gate<'a, T: Gated>(py: Python<'_>, lock: &'a Lock<T>) -> PyResult<Guard<'a, T>> {
    if let Some(mut state) = lock.try_lock(py)
        && state.gate().admits_this_thread()
    {
        return Ok(state);
    }
    wait_at_gate(py, lock)
}

/// Waits until the gate admits this thread, and raises if it never can.
#[cold]
fn wait_at_gate<'a, T: Gated>(py: Python<'_>, lock: &'a Lock<T>) -> PyResult<Guard<'a, T>> {
    loop {
        let mut state = lock.lock(py)?;
        if state.gate().admits_this_thread() {
            return Ok(state);
        }
        if state.gate().is_abandoned() {
            bail!(
                EcsRuntimeError,
                "this process was forked while another thread was in a callback, a step or another \
                 long call, so that call can never end; fork when no such call is running"
            );
        }
        if exit::has_stopped_other_threads() {
            bail!(
                EcsRuntimeError,
                "Python is exiting and has stopped a daemon thread in the middle of a call, so \
                 that call can never end; stop and join the thread before the program ends"
            );
        }
        let Some(wait) = state.gate().await_release() else {
            bail!(
                EcsRuntimeError,
                "this call would deadlock: it must wait for another thread's call to end, and that \
                 thread is waiting for this one; note what to do, and do it after the callback or \
                 the step"
            );
        };
        drop(state);
        without_gil(py, Pause::Park(SIGNAL_INTERVAL));
        // A signal's handler may make calls that wait too.
        drop(wait);
        py.check_signals()?;
    }
}

/// Lets a thread that waited at a gate go first, after the gate has opened.
#[cold]
pub fn give_way(py: Python<'_>) {
    // Long enough for a thread that was just unparked to ask for the GIL.
    without_gil(py, Pause::Sleep(Duration::from_micros(200)));
}

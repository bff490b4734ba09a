//! A lock for the Python half of the package, which is waited for as a world's gate is.

use super::Any;
use super::errors::bail;
use super::lock::Lock;
use super::macros::docstring;
use super::waiting::{Gated, give_way, lock_at_gate};
use crate::world::Gate;
use pyo3::prelude::*;

#[derive(Default)]
struct State {
    gate: Gate,
    /// How many `with` blocks the owner has open.
    depth: usize,
}

impl Gated for State {
    fn gate(&mut self) -> &mut Gate {
        &mut self.gate
    }
}

#[doc = docstring!("ReentrantLock")]
#[pyclass(frozen, module = "ecsreact._core")]
#[derive(Default)]
pub struct ReentrantLock(Lock<State>);

#[pymethods]
impl ReentrantLock {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    // No Python code runs after the claim, so Ctrl-C cannot land between it and the block.
    fn __enter__(&self, py: Python<'_>) -> PyResult<()> {
        let mut state = lock_at_gate(py, &self.0)?;
        state.gate.claim();
        state.depth += 1;
        Ok(())
    }

    #[pyo3(signature = (_kind, _error, _traceback, /))]
    fn __exit__(
        &self,
        py: Python<'_>,
        _kind: &Any<'_>,
        _error: &Any<'_>,
        _traceback: &Any<'_>,
    ) -> PyResult<()> {
        let mut state = self.0.lock(py)?;
        if state.depth == 0 || !state.gate.admits_this_thread() {
            bail!(EcsRuntimeError, "this thread does not hold the lock; use it only in `with`");
        }
        state.depth -= 1;
        let was_awaited = state.depth == 0 && state.gate.release();
        drop(state);
        if was_awaited {
            give_way(py);
        }
        Ok(())
    }
}

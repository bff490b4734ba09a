//! The iterator of a set's ids.

use super::SetBase;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::lock::Lock;
use crate::storage::{Buffer, LazyCopy};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

/// Gives the ids that a set had at its start, in dense order.
#[pyclass(frozen, module = "ecsreact._core")]
pub struct IdIterator {
    set: Py<SetBase>,
    later_ids: LazyCopy<u64>,
    /// The ids that come first, and the position of the next among them.
    part: Lock<(Buffer, usize)>,
}

unsafe_shared_under_gil!(IdIterator);

#[pymethods]
impl SetBase {
    /// The ids that it has now. They are copied only as they are read.
    fn _present_ids(slf: &Bound<'_, Self>) -> PyResult<IdIterator> {
        let mut state = slf.get().lock(slf.py())?;
        let len = state.values.ids.len();
        let later_ids = state.loops.start([(0, len)].into_iter());
        Ok(IdIterator { set: slf.clone().unbind(), later_ids, part: Lock::default() })
    }
}

#[pymethods]
impl IdIterator {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<i64>> {
        let (ids, next) = &mut *self.part.lock(py)?;
        if *next >= ids.len() {
            let state = self.set.get().lock_past_gate(py);
            (*ids, *next) = (self.later_ids.next_part(|_| &state.values.ids[..]), 0);
        }
        let id = ids.get(*next).map(|id| id.cast_signed());
        *next += 1;
        Ok(id)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.set)
    }
}

//! The changes one at a time, as instances of `Change`.

use super::{Changes, Subject};
use crate::bindings::model::schema::reported;
use crate::bindings::runtime::record::Record;
use crate::bindings::runtime::{Any, upcalls};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What making a `Change` needs of the Python half.
struct ChangeClass {
    record: Record<8>,
    /// The members of `ChangeKind`, whose numbers start at 1.
    kinds: Vec<Py<PyAny>>,
}

fn change_class(py: Python<'_>) -> PyResult<&'static ChangeClass> {
    static CLASS: PyOnceLock<ChangeClass> = PyOnceLock::new();
    CLASS.get_or_try_init(py, || {
        let names = ["entity", "kind", "value", "old", "related", "type", "type_index", "tick"];
        let record = Record::new(upcalls::change_class(py)?, names)?;
        let mut kinds = Vec::new();
        for kind in upcalls::change_kind_class(py)?.try_iter()? {
            kinds.push(kind?.unbind());
        }
        Ok(ChangeClass { record, kinds })
    })
}

/// The number of a member of `ChangeKind`, or `None` for any other object.
pub fn kind_number(kind: &Any<'_>) -> PyResult<Option<usize>> {
    let members = &change_class(kind.py())?.kinds;
    Ok(members.iter().position(|member| kind.is(member)).map(|at| at + 1))
}

impl Changes {
    /// The change at a position, or `None` past the end.
    #[inline]
    pub(super) fn change<'py>(&self, py: Python<'py>, at: usize) -> PyResult<Option<Any<'py>>> {
        let class = change_class(py)?;
        let batch = self.batch(py)?;
        if at >= batch.len() {
            return Ok(None);
        }
        let none = || py.None().into_bound(py);
        let subject = self.subject.as_ref();
        let component = |columns: &[_], is_there: bool| match subject {
            // A column of ranks may follow those of the fields.
            Some(subject) if is_there => {
                reported(subject.schema.bind(py), &columns[..self.field_count()], at)
            }
            _ => Ok(none()),
        };
        let slots = [
            batch.entities[at].into_pyobject(py)?,
            class.kinds[batch.kind(at) as usize - 1].bind(py).clone(),
            component(&batch.values, batch.has_value(at))?,
            component(&batch.old, batch.has_old(at))?,
            match batch.related.get(at) {
                Some(&related) => related.into_pyobject(py)?,
                None => none(),
            },
            match subject {
                Some(subject) => subject.schema.get().class.bind(py).clone().into_any(),
                None => none(),
            },
            subject.map(Subject::type_index).into_bound_py_any(py)?,
            batch.tick(at).into_bound_py_any(py)?,
        ];
        let has_objects = subject.is_some_and(|subject| subject.schema.get().has_objects);
        class.record.make(slots, has_objects).map(Some)
    }
}

#[pyclass(frozen, module = "ecsreact._core")]
pub struct ChangeIterator {
    changes: Py<Changes>,
    next: AtomicUsize,
}

impl ChangeIterator {
    pub fn new(changes: Py<Changes>) -> Self {
        Self { changes, next: AtomicUsize::new(0) }
    }
}

#[pymethods]
impl ChangeIterator {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
        // The GIL orders the callers, so this need not be one atomic step.
        let at = self.next.load(Relaxed);
        self.next.store(at + 1, Relaxed);
        self.changes.get().change(py, at)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.changes)
    }
}

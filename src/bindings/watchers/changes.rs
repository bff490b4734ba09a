//! `Changes`, the result of a drain.

mod arrays;
mod recorded;
mod records;

pub use recorded::{as_id_array, recorded_changes};

use crate::bindings::convert::ids::id_if_integer;
use crate::bindings::model::schema::{Role, Schema};
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::{docstring, generic};
use crate::bindings::runtime::object::{Obj, visit_columns};
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Selection, TypeId, room};
use crate::tracking::{Batch, Category};
use arrays::Attribute;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PySlice, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use records::{ChangeIterator, kind_number};
use std::sync::Arc;

/// The type that changes are about.
pub struct Subject {
    /// The world's number for it. Changes that were read from a journal have no world.
    pub ty: Option<TypeId>,
    pub schema: Py<Schema>,
}

impl Subject {
    /// `Change.type_index`. With no world it is -1, which stands for no type in any.
    fn type_index(&self) -> i64 {
        self.ty.map_or(-1, |ty| ty.index() as i64)
    }
}

/// What the changes of a type are about.
pub fn category_of(schema: &Schema) -> Category {
    match schema.role {
        Role::Tag => Category::Tag,
        Role::Relation => Category::Relation,
        _ => Category::Component,
    }
}

struct Contents {
    batch: Arc<Batch<Obj>>,
    /// Whether arrays may point into `batch`, which then no other subscriber reads.
    is_private: bool,
    /// The arrays that have been made, by [`Attribute`].
    attributes: [Option<Obj>; Attribute::COUNT],
}

#[doc = docstring!("Changes")]
#[pyclass(frozen, sequence, module = "ecsreact")]
pub struct Changes {
    /// `None` for the changes of the lifecycle.
    subject: Option<Subject>,
    contents: Lock<Contents>,
}

unsafe_shared_under_gil!(Changes);

generic!(Changes);

impl Changes {
    pub fn new(subject: Option<Subject>, batch: Arc<Batch<Obj>>) -> Self {
        let contents = Contents { batch, is_private: false, attributes: Default::default() };
        Self { subject, contents: Lock::new(contents) }
    }

    /// Other changes about the same type.
    pub fn with(&self, py: Python<'_>, batch: Arc<Batch<Obj>>) -> Self {
        let subject = self
            .subject
            .as_ref()
            .map(|subject| Subject { ty: subject.ty, schema: subject.schema.clone_ref(py) });
        Self::new(subject, batch)
    }

    /// How many fields the type has.
    #[inline]
    pub fn field_count(&self) -> usize {
        self.subject.as_ref().map_or(0, |subject| subject.schema.get().fields.len())
    }

    #[inline]
    pub fn batch(&self, py: Python<'_>) -> PyResult<Arc<Batch<Obj>>> {
        // SAFETY: cloning a pointer runs no Python code.
        match unsafe { self.contents.borrow_if_idle(py) } {
            Some(contents) => Ok(contents.batch.clone()),
            None => Ok(self.contents.lock(py)?.batch.clone()),
        }
    }

    fn slice(&self, slice: &Bound<'_, PySlice>) -> PyResult<Self> {
        let batch = self.batch(slice.py())?;
        let range = slice.indices(batch.len() as isize)?;
        room::ask(range.slicelength * batch.bytes_each())?;
        let mut part = batch.empty_like();
        for step in 0..range.slicelength as isize {
            part.append(&batch, &Selection::one((range.start + step * range.step) as usize));
        }
        Ok(self.with(slice.py(), Arc::new(part)))
    }
}

#[pymethods]
impl Changes {
    #[doc = docstring!("Changes.entities")]
    #[getter]
    fn entities<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.attribute(py, Attribute::Entities)
    }

    #[doc = docstring!("Changes.kinds")]
    #[getter]
    fn kinds<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.attribute(py, Attribute::Kinds)
    }

    #[doc = docstring!("Changes.ticks")]
    #[getter]
    fn ticks<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.attribute(py, Attribute::Ticks)
    }

    #[doc = docstring!("Changes.related")]
    #[getter]
    fn related<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.attribute(py, Attribute::Related)
    }

    #[doc = docstring!("Changes.values")]
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.attribute(py, Attribute::Values)
    }

    #[doc = docstring!("Changes.old")]
    #[getter]
    fn old<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.attribute(py, Attribute::Old)
    }

    #[doc = docstring!("Changes.of")]
    #[pyo3(signature = (*kinds))]
    fn of(&self, kinds: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let py = kinds.py();
        // One bit for each kind's number.
        let mut wanted = 0u16;
        for kind in kinds {
            let Some(number) = kind_number(&kind)? else {
                bail!(EcsTypeError, "of() takes members of ChangeKind, not {}", shown(&kind));
            };
            wanted |= 1 << number;
        }
        let batch = self.batch(py)?;
        let rows = Selection::all(batch.len()).filter(|at| wanted & (1 << batch.kind(at)) != 0);
        room::ask(rows.len() * batch.bytes_each())?;
        let mut kept = batch.empty_like();
        kept.append(&batch, &rows);
        Ok(self.with(py, Arc::new(kept)))
    }

    #[doc = docstring!("Changes.to_dict")]
    fn to_dict<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyDict>> {
        Ok(upcalls::changes_to_dict(slf.py())?.call1((slf,))?.cast_into()?)
    }

    #[doc = docstring!("Changes.to_arrow")]
    fn to_arrow<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        upcalls::changes_to_arrow(slf.py())?.call1((slf,))
    }

    #[doc = docstring!("Changes.count")]
    #[pyo3(signature = (value, /))]
    fn count<'py>(slf: &Bound<'py, Self>, value: &Any<'py>) -> PyResult<Any<'py>> {
        upcalls::sequence_class(slf.py())?.call_method1("count", (slf, value))
    }

    #[doc = docstring!("Changes.index")]
    #[pyo3(signature = (value, start=0, stop=isize::MAX, /))]
    fn index<'py>(
        slf: &Bound<'py, Self>,
        value: &Any<'py>,
        start: isize,
        stop: isize,
    ) -> PyResult<Any<'py>> {
        upcalls::sequence_class(slf.py())?.call_method1("index", (slf, value, start, stop))
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.contents.lock(py)?.batch.len())
    }

    fn __getitem__<'py>(&self, index: &Any<'py>) -> PyResult<Any<'py>> {
        let py = index.py();
        if let Ok(slice) = index.cast::<PySlice>() {
            return self.slice(slice)?.into_bound_py_any(py);
        }
        let Some(at) = id_if_integer(index)? else {
            bail!(EcsTypeError, "changes are indexed by an int or a slice, not {}", shown(index));
        };
        let at = at.to_bits().cast_signed();
        let len = self.__len__(py)?;
        let from_start = if at < 0 { at + len as i64 } else { at };
        // A position that is still negative wraps around, and so lies past the end.
        match self.change(py, from_start as usize)? {
            Some(change) => Ok(change),
            None => bail!(EcsIndexError, "index {} is outside these {len} changes", shown(index)),
        }
    }

    fn __iter__(slf: Py<Self>) -> ChangeIterator {
        ChangeIterator::new(slf)
    }

    fn __repr__<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        upcalls::changes_repr(slf.py())?.call1((slf,))
    }

    fn _repr_html_<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        upcalls::changes_html(slf.py())?.call1((slf,))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(contents) = self.contents.lock_if_free() {
            visit_columns(contents.batch.all_columns(), &visit)?;
            contents.attributes.iter().flatten().try_for_each(|array| array.visit(&visit))?;
        }
        visit.call(self.subject.as_ref().map(|subject| &subject.schema))
    }

    fn __clear__(&self) {
        if let Some(mut contents) = self.contents.lock_if_free() {
            contents.batch = Arc::new(contents.batch.empty_like());
            contents.attributes = Default::default();
        }
    }
}

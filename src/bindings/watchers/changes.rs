//! `Changes`, the result of a drain.

use crate::bindings::convert::arrays::{array_of, batch_array, id_array};
use crate::bindings::convert::ids::id_if_integer;
use crate::bindings::model::schema::{Schema, reported};
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::generic;
use crate::bindings::runtime::object::{Obj, visit_columns};
use crate::bindings::runtime::record::Record;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Column, Entity, Ids, Kind, Selection, TypeId, room};
use crate::tracking::Batch;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PySlice, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The type that changes are about.
pub struct Subject {
    pub ty: TypeId,
    pub schema: Py<Schema>,
}

/// The attributes that are made on first use.
#[derive(Clone, Copy)]
enum Lazy {
    Entities,
    Kinds,
    Ticks,
    Related,
    Values,
    Old,
}

struct Contents {
    batch: Arc<Batch<Obj>>,
    /// Whether arrays may point into `batch`, which then no other subscriber reads.
    is_private: bool,
    made: [Option<Obj>; 6],
}

/// The result of a drain: a sequence of `Change`, and the same data as read-only arrays.
#[pyclass(frozen, sequence, module = "ecsreact")]
pub struct Changes {
    subject: Option<Subject>,
    contents: Lock<Contents>,
}

unsafe_shared_under_gil!(Changes);

generic!(Changes);

/// What making a `Change` needs of the Python half.
struct Maker {
    record: Record<8>,
    kinds: Vec<Py<PyAny>>,
}

fn maker(py: Python<'_>) -> PyResult<&'static Maker> {
    static MAKER: PyOnceLock<Maker> = PyOnceLock::new();
    MAKER.get_or_try_init(py, || {
        let names = ["entity", "kind", "value", "old", "related", "type", "type_index", "tick"];
        let record = Record::new(upcalls::change_class(py)?, names)?;
        let kinds = upcalls::change_kind_class(py)?.try_iter()?;
        Ok(Maker { record, kinds: kinds.map(|kind| Ok(kind?.unbind())).collect::<PyResult<_>>()? })
    })
}

impl Changes {
    pub fn new(subject: Option<Subject>, batch: Arc<Batch<Obj>>) -> Self {
        let contents = Contents { batch, is_private: false, made: Default::default() };
        Self { subject, contents: Lock::new(contents) }
    }

    /// Other changes about the same type.
    pub fn with(&self, py: Python<'_>, batch: Arc<Batch<Obj>>) -> Self {
        let subject = self.subject.as_ref();
        Self::new(
            subject.map(|own| Subject { ty: own.ty, schema: own.schema.clone_ref(py) }),
            batch,
        )
    }

    #[inline]
    pub fn batch(&self, py: Python<'_>) -> PyResult<Arc<Batch<Obj>>> {
        // SAFETY: cloning a pointer runs no Python code.
        match unsafe { self.contents.borrow_if_idle(py) } {
            Some(contents) => Ok(contents.batch.clone()),
            None => Ok(self.contents.lock(py)?.batch.clone()),
        }
    }

    fn array<'py>(
        &self,
        py: Python<'py>,
        kind: Kind,
        pick: impl Fn(&Batch<Obj>) -> &[u8],
    ) -> PyResult<Any<'py>> {
        let mut contents = self.contents.lock(py)?;
        if contents.batch.has_objects() {
            // An array is invisible to the garbage collector, so it must not keep objects alive.
            room::ask(pick(&contents.batch).len())?;
            let copy = Column::from_bytes(kind, pick(&contents.batch));
            drop(contents);
            return array_of(py, copy, kind, false);
        }
        if !contents.is_private {
            if Arc::strong_count(&contents.batch) > 1 {
                room::ask(contents.batch.memory())?;
            }
            Arc::make_mut(&mut contents.batch);
            contents.is_private = true;
        }
        let batch = contents.batch.clone();
        drop(contents);
        batch_array(py, &batch, kind, pick)
    }

    fn columns<'py>(
        &self,
        py: Python<'py>,
        pick: fn(&Batch<Obj>) -> &[Column<Obj>],
    ) -> PyResult<Any<'py>> {
        let schema = self.subject.as_ref().map(|subject| subject.schema.bind(py));
        let mut arrays = Vec::new();
        for (at, field) in schema.iter().flat_map(|schema| &schema.get().fields).enumerate() {
            arrays.push(match field.kind {
                Kind::Object => {
                    room::ask(2 * self.__len__(py)? * size_of::<Obj>())?;
                    array_of(py, pick(&*self.batch(py)?)[at].clone(), Kind::Object, false)?
                }
                kind => self.array(py, kind, |batch| pick(batch)[at].bytes())?,
            });
        }
        upcalls::columns_of_arrays(py)?.call1((schema, arrays))
    }

    fn lazy<'py>(&self, py: Python<'py>, which: Lazy) -> PyResult<Any<'py>> {
        if let Some(made) = &self.contents.lock(py)?.made[which as usize] {
            return Ok(made.bind(py).clone());
        }
        if matches!(which, Lazy::Kinds | Lazy::Ticks | Lazy::Related) {
            room::ask(self.__len__(py)? * size_of::<u64>())?;
        }
        let made = match which {
            Lazy::Entities => {
                self.array(py, Kind::I64, |batch| bytemuck::cast_slice(&batch.entities))?
            }
            Lazy::Kinds => array_of(py, Column::W1(self.batch(py)?.kinds()), Kind::U8, false)?,
            Lazy::Ticks => id_array(py, self.batch(py)?.ticks(), false)?,
            Lazy::Related => {
                let batch = self.batch(py)?;
                let mut related = Ids::from(&batch.related[..]);
                related.resize(batch.len(), Entity::NONE);
                id_array(py, related, false)?
            }
            Lazy::Values => self.columns(py, |batch| &batch.values)?,
            Lazy::Old => self.columns(py, |batch| &batch.old)?,
        };
        self.contents.lock(py)?.made[which as usize] = Some(Obj::held(&made));
        Ok(made)
    }

    #[inline]
    fn change<'py>(&self, py: Python<'py>, at: usize) -> PyResult<Option<Any<'py>>> {
        let (maker, none) = (maker(py)?, || py.None().into_bound(py));
        let batch = self.batch(py)?;
        if at >= batch.len() {
            return Ok(None);
        }
        let subject = self.subject.as_ref();
        let component = |columns, is_there: bool| match subject {
            Some(subject) if is_there => reported(subject.schema.bind(py), columns, at),
            _ => Ok(none()),
        };
        let slots = [
            batch.entities[at].into_pyobject(py)?,
            maker.kinds[batch.kind(at) as usize - 1].bind(py).clone(),
            component(&batch.values, batch.has_value(at))?,
            component(&batch.old, batch.has_old(at))?,
            batch
                .related
                .get(at)
                .map_or_else(|| Ok(none()), |related| (*related).into_pyobject(py))?,
            subject.map_or_else(none, |subject| {
                subject.schema.get().class.bind(py).clone().into_any()
            }),
            subject.map(|subject| subject.ty).into_bound_py_any(py)?,
            batch.tick(at).into_bound_py_any(py)?,
        ];
        maker
            .record
            .make(slots, subject.is_some_and(|subject| subject.schema.get().has_objects))
            .map(Some)
    }

    fn slice(&self, slice: &Bound<'_, PySlice>) -> PyResult<Self> {
        let batch = self.batch(slice.py())?;
        let range = slice.indices(batch.len() as isize)?;
        room::ask(range.slicelength * batch.bytes_each())?;
        let mut part = batch.like();
        for step in 0..range.slicelength as isize {
            part.append(&batch, &Selection::one((range.start + step * range.step) as usize));
        }
        Ok(self.with(slice.py(), Arc::new(part)))
    }
}

#[pymethods]
impl Changes {
    /// The entity of each change.
    #[getter]
    fn entities<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.lazy(py, Lazy::Entities)
    }

    /// The `ChangeKind` of each change.
    #[getter]
    fn kinds<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.lazy(py, Lazy::Kinds)
    }

    /// The tick in which each change was made.
    #[getter]
    fn ticks<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.lazy(py, Lazy::Ticks)
    }

    /// The other entity of each change, or 0 where there is none.
    #[getter]
    fn related<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.lazy(py, Lazy::Related)
    }

    /// The new values, one array for each field, with zero or `None` in blank cells.
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.lazy(py, Lazy::Values)
    }

    /// The previous values, one array for each field, with zero or `None` in blank cells.
    #[getter]
    fn old<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.lazy(py, Lazy::Old)
    }

    /// Return the changes of these kinds, in order.
    #[pyo3(signature = (*kinds))]
    fn of(&self, kinds: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let (py, mut wanted) = (kinds.py(), 0u16);
        for kind in kinds {
            match maker(py)?.kinds.iter().position(|own| kind.is(own)) {
                Some(at) => wanted |= 2 << at,
                None => {
                    bail!(EcsTypeError, "of() takes members of ChangeKind, not {}", shown(&kind))
                }
            }
        }
        let batch = self.batch(py)?;
        let rows = Selection::all(batch.len()).filter(|at| wanted >> batch.kind(at) & 1 != 0);
        room::ask(rows.len() * batch.bytes_each())?;
        let mut kept = batch.like();
        kept.append(&batch, &rows);
        Ok(self.with(py, Arc::new(kept)))
    }

    /// Return arrays for a data frame: `entity`, `kind`, `tick`, `related`, `value.x`, `old.x`.
    fn to_dict<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyDict>> {
        Ok(upcalls::changes_to_dict(slf.py())?.call1((slf,))?.cast_into()?)
    }

    /// Return how many of the changes equal `value`.
    #[pyo3(signature = (value, /))]
    fn count<'py>(slf: &Bound<'py, Self>, value: &Any<'py>) -> PyResult<Any<'py>> {
        upcalls::sequence_class(slf.py())?.call_method1("count", (slf, value))
    }

    /// Return the position of the first change that equals `value`.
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
        let (at, len) = (at.to_bits().cast_signed(), self.__len__(py)?);
        match self.change(py, if at < 0 { at + len as i64 } else { at } as usize)? {
            Some(change) => Ok(change),
            None => bail!(EcsIndexError, "index {} is outside these {len} changes", shown(index)),
        }
    }

    fn __iter__(slf: Py<Self>) -> ChangeIterator {
        ChangeIterator { changes: slf, next: AtomicUsize::new(0) }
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
            contents.made.iter().flatten().try_for_each(|made| made.visit(&visit))?;
        }
        visit.call(self.subject.as_ref().map(|subject| &subject.schema))
    }

    fn __clear__(&self) {
        if let Some(mut contents) = self.contents.lock_if_free() {
            contents.batch = Arc::new(contents.batch.like());
            contents.made = Default::default();
        }
    }
}

#[pyclass(frozen, module = "ecsreact._core")]
pub struct ChangeIterator {
    changes: Py<Changes>,
    next: AtomicUsize,
}

#[pymethods]
impl ChangeIterator {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
        // The GIL orders the callers.
        let at = self.next.load(Relaxed);
        self.next.store(at + 1, Relaxed);
        self.changes.get().change(py, at)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.changes)
    }
}

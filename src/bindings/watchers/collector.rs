//! `Collector`, and the `Collected` that it drains to.

use crate::bindings::calls::block::Block;
use crate::bindings::calls::choice::Choice;
use crate::bindings::calls::chosen::run_drained;
use crate::bindings::calls::query::Query;
use crate::bindings::calls::rows::RowIterator;
use crate::bindings::convert::arrays::id_array;
use crate::bindings::model::deep_values::watch;
use crate::bindings::model::schema::Role;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::errors::{ClosedError, bail};
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::{closes_on_exit, docstring, generic};
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Entity, Ids, TypeId, Types, room};
use crate::tracking::{Delta, FollowerBacklog, WatcherId};
use crate::world::{Data, Host};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use std::sync::{Arc, Weak};

/// A query that the core follows until this is closed or dropped.
pub struct Following {
    pub world: Py<WorldBase>,
    pub id: WatcherId,
}

impl Following {
    pub fn start(py: Python<'_>, query: &Query, changed: &[TypeId]) -> PyResult<Self> {
        let _watching = watch(query.world.bind(py), changed)?;
        let mut data = query.world.bind(py).lock()?;
        data.ask_to_follow(&query.core, changed)?;
        let id = data.follow(&query.core, changed);
        Ok(Self { world: query.world.clone_ref(py), id })
    }

    pub fn close(&self) {
        if let Some(mut data) = self.world.get().data.lock_if_free() {
            data.tracking.unfollow(self.id);
        }
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        self.close();
    }
}

#[cold]
pub fn closed(noun: &str) -> PyErr {
    ClosedError::new_err(format!("this {noun} is closed; make another with world.{noun}()"))
}

#[doc = docstring!("Collector")]
#[pyclass(frozen, weakref, module = "ecsreact")]
pub struct Collector {
    query: Py<Query>,
    following: Following,
    /// The drain that a reactive system was given, until the system has finished with it.
    lent: Lock<Option<Arc<Delta>>>,
}

generic!(Collector);
closes_on_exit!(Collector);

#[pymethods]
impl WorldBase {
    #[doc = docstring!("WorldBase.collector")]
    #[pyo3(signature = (query, *, changed=None))]
    fn collector(
        slf: &World<'_>,
        query: &Any<'_>,
        changed: Option<&Any<'_>>,
    ) -> PyResult<Collector> {
        let py = slf.py();
        let query = upcalls::as_query(py)?.call1((slf, query))?.cast_into::<Query>()?;
        let mut types = Types::new();
        if let Some(changed) = changed {
            for class in upcalls::as_types(py)?.call1((changed, "changed="))?.try_iter()? {
                let known = slf.get().know(&class?)?;
                if known.schema.get().role == Role::Tag {
                    let name = &known.schema.get().name;
                    bail!(
                        EcsTypeError,
                        "{name} is a tag, with no value to change; put it in having() or without()"
                    );
                }
                types.push(known.ty);
            }
        }
        Ok(Collector {
            following: Following::start(py, query.get(), &types)?,
            query: query.unbind(),
            lent: Lock::default(),
        })
    }
}

/// What a collector had waiting. A drain that was on loan is no part of that.
pub struct CollectorBacklog {
    pub follower: FollowerBacklog,
    lent: Weak<Delta>,
}

impl Collector {
    /// Copies what it has waiting, unless it is closed.
    pub(super) fn backlog(&self, py: Python<'_>) -> PyResult<Option<CollectorBacklog>> {
        let data = self.following.world.bind(py).lock()?;
        let follower = data.tracking.follower_backlog(&data.storage, self.following.id)?;
        let lent = self.lent.lock(py)?.as_ref().map_or_else(Weak::new, Arc::downgrade);
        Ok(follower.map(|follower| CollectorBacklog { follower, lent }))
    }

    pub(super) fn rewind(&self, data: &mut Data<Obj>, backlog: &CollectorBacklog) {
        data.tracking.rewind_follower(&data.storage, &backlog.follower);
        // Only the loan that was out at the checkpoint can still be put back.
        let mut lent = self.lent.lock_if_free().expect("no lock is held around a restore");
        lent.take_if(|delta| Arc::as_ptr(delta) != backlog.lent.as_ptr());
    }

    /// Undoes a drain, so that the next one covers its time too.
    fn put_back(&self, py: Python<'_>, delta: &Delta) {
        let data = &mut *self.following.world.bind(py).lock_past_gate();
        data.tracking.put_back(&data.storage, self.following.id, delta);
    }
}

#[pymethods]
impl Collector {
    #[doc = docstring!("Collector.drain")]
    fn drain(&self, py: Python<'_>) -> PyResult<Py<Collected>> {
        let mut guard = self.following.world.bind(py).lock()?;
        let data = &mut *guard;
        data.tracking.ask_to_drain(&data.storage, self.following.id, 0)?;
        let delta = data.tracking.drain(&data.storage, self.following.id);
        drop(guard);
        let delta = Arc::new(delta.ok_or_else(|| closed("collector"))?);
        let found = Collected {
            query: self.query.clone_ref(py),
            delta: delta.clone(),
            entered: PyOnceLock::new(),
            changed: PyOnceLock::new(),
            exited: PyOnceLock::new(),
        };
        // A signal that is handled only after the return would make the caller drop the result.
        let result = Py::new(py, found).and_then(|found| py.check_signals().map(|()| found));
        if result.is_err() {
            self.put_back(py, &delta);
        }
        result
    }

    #[getter]
    fn _world(&self) -> &Py<WorldBase> {
        &self.following.world
    }

    /// Drains on loan: unless `_forget_loan` follows, the result is delivered again.
    fn _lend(&self, py: Python<'_>) -> PyResult<Py<Collected>> {
        self._recall_loan(py)?;
        let found = self.drain(py)?;
        *self.lent.lock(py)? = Some(found.get().delta.clone());
        Ok(found)
    }

    /// Puts back the drain that is on loan, if there is one.
    fn _recall_loan(&self, py: Python<'_>) -> PyResult<()> {
        let lent = self.lent.lock(py)?.take();
        if let Some(delta) = lent {
            self.put_back(py, &delta);
        }
        Ok(())
    }

    fn _forget_loan(&self, py: Python<'_>) -> PyResult<()> {
        *self.lent.lock(py)? = None;
        Ok(())
    }

    #[doc = docstring!("Collector.close")]
    fn close(&self, _py: Python<'_>) -> PyResult<()> {
        self.following.close();
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.query)?;
        visit.call(&self.following.world)
    }
}

#[doc = docstring!("Collected")]
#[pyclass(frozen, module = "ecsreact")]
pub struct Collected {
    query: Py<Query>,
    delta: Arc<Delta>,
    // The arrays of the delta's ids, each made when it is first asked for.
    entered: PyOnceLock<Py<PyAny>>,
    changed: PyOnceLock<Py<PyAny>>,
    exited: PyOnceLock<Py<PyAny>>,
}

generic!(Collected);

fn cached_array<'py>(
    py: Python<'py>,
    cache: &PyOnceLock<Py<PyAny>>,
    ids: &Ids,
) -> PyResult<Any<'py>> {
    let array = cache.get_or_try_init(py, || {
        room::ask(size_of_val(&ids[..]))?;
        id_array(py, ids.clone(), false).map(Bound::unbind)
    })?;
    Ok(array.bind(py).clone())
}

impl Collected {
    /// The entities that entered or changed.
    fn ids(&self) -> PyResult<Ids> {
        room::ask(self.__len__() * size_of::<Entity>())?;
        let mut ids = Ids::with_capacity(self.__len__());
        ids.extend_from_slice(&self.delta.entered);
        ids.extend_from_slice(&self.delta.changed);
        Ok(ids)
    }
}

#[pymethods]
impl Collected {
    #[doc = docstring!("Collected.entered")]
    #[getter]
    fn entered<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        cached_array(py, &self.entered, &self.delta.entered)
    }

    #[doc = docstring!("Collected.changed")]
    #[getter]
    fn changed<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        cached_array(py, &self.changed, &self.delta.changed)
    }

    #[doc = docstring!("Collected.exited")]
    #[getter]
    fn exited<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        cached_array(py, &self.exited, &self.delta.exited)
    }

    #[doc = docstring!("Collected.columns")]
    #[pyo3(signature = (*, write=None))]
    fn columns(&self, py: Python<'_>, write: Option<&Any<'_>>) -> PyResult<Block> {
        Block::new(self.query.bind(py), Choice::Drained(self.delta.clone()), write)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        RowIterator::over(self.query.bind(py), self.ids()?)
    }

    fn __len__(&self) -> usize {
        self.delta.entered.len() + self.delta.changed.len()
    }

    fn __bool__(&self) -> bool {
        self.__len__() + self.delta.exited.len() > 0
    }

    fn __repr__(&self) -> String {
        let Delta { entered, changed, exited, .. } = &*self.delta;
        format!(
            "<Collected: {} entered, {} changed, {} exited>",
            entered.len(),
            changed.len(),
            exited.len()
        )
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.query)
    }
}

#[pymethods]
impl Collected {
    #[doc = docstring!("Collected.run")]
    #[pyo3(signature = (kernel, /, *args, **kwargs))]
    fn run(
        &self,
        kernel: &Any<'_>,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        run_drained(self.query.bind(kernel.py()), self.delta.clone(), kernel, args, kwargs)
    }
}

//! `Collector`, and the `Collected` that it drains to.

use crate::bindings::calls::block::Block;
use crate::bindings::calls::kernels;
use crate::bindings::calls::query::Query;
use crate::bindings::calls::rows::RowIterator;
use crate::bindings::convert::arrays::id_array;
use crate::bindings::model::schema::Role;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::errors::{ClosedError, bail};
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::{closes_on_exit, generic};
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Ids, TypeId, Types, room};
use crate::tracking::{Delta, WatcherId};
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use std::sync::Arc;

/// A query that the core follows until this is closed or dropped.
pub struct Following {
    pub world: Py<WorldBase>,
    pub id: WatcherId,
}

impl Following {
    pub fn start(py: Python<'_>, query: &Query, changed: &[TypeId]) -> PyResult<Self> {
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

/// Gathers the entities that entered a query, left it or changed. Made by `World.collector`.
#[pyclass(frozen, weakref, module = "ecsreact")]
pub struct Collector {
    query: Py<Query>,
    following: Following,
    /// What a reactive system was given, until it has finished with that.
    lent: Lock<Option<Arc<Delta>>>,
}

generic!(Collector);
closes_on_exit!(Collector);

#[pymethods]
impl WorldBase {
    /// Gather the entities that enter or leave `query`, and those whose `changed` types are written.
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

impl Collector {
    /// Has the next drain cover the time of the last one too.
    fn put_back(&self, py: Python<'_>, delta: &Delta) {
        let data = &mut *self.following.world.bind(py).lock_past_gate();
        data.tracking.put_back(&data.storage, self.following.id, delta);
    }
}

#[pymethods]
impl Collector {
    /// Return what has entered, changed and exited since the last call. No tick is needed.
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
            arrays: [const { PyOnceLock::new() }; 3],
        };
        // A signal that is handled only after the return would make the caller drop the result.
        Py::new(py, found)
            .and_then(|found| py.check_signals().map(|()| found))
            .inspect_err(|_| self.put_back(py, &delta))
    }

    /// Drains on loan: unless `_forget_loan` follows, the result is delivered again.
    fn _lend(&self, py: Python<'_>) -> PyResult<Py<Collected>> {
        self._recall_loan(py)?;
        let found = self.drain(py)?;
        *self.lent.lock(py)? = Some(found.get().delta.clone());
        Ok(found)
    }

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

    /// Stop gathering. Closing again does nothing.
    fn close(&self, _py: Python<'_>) -> PyResult<()> {
        self.following.close();
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.query)?;
        visit.call(&self.following.world)
    }
}

/// One drain of a collector. Iterating gives the rows that entered or changed, and still match.
#[pyclass(frozen, module = "ecsreact")]
pub struct Collected {
    pub query: Py<Query>,
    delta: Arc<Delta>,
    arrays: [PyOnceLock<Py<PyAny>>; 3],
}

generic!(Collected);

impl Collected {
    fn array<'py>(&self, py: Python<'py>, which: usize) -> PyResult<&Any<'py>> {
        let ids = [&self.delta.entered, &self.delta.changed, &self.delta.exited][which];
        Ok(self.arrays[which]
            .get_or_try_init(py, || {
                room::ask(size_of_val(&ids[..]))?;
                id_array(py, ids.clone(), false).map(Bound::unbind)
            })?
            .bind(py))
    }

    pub fn rows(&self) -> PyResult<Ids> {
        // The ids, and their locations when they are looked up.
        room::ask(self.__len__() * 3 * size_of::<u64>())?;
        let mut ids = Ids::with_capacity(self.__len__());
        [&self.delta.entered, &self.delta.changed]
            .iter()
            .for_each(|part| ids.extend_from_slice(part));
        Ok(ids)
    }
}

#[pymethods]
impl Collected {
    /// The ids that match now and did not at the last drain.
    #[getter]
    fn entered<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.array(py, 0).cloned()
    }

    /// The ids that matched then and now, and whose `changed` types were written in between.
    #[getter]
    fn changed<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.array(py, 1).cloned()
    }

    /// The ids that matched at the last drain and no longer do, the despawned too.
    #[getter]
    fn exited<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.array(py, 2).cloned()
    }

    /// Like `Query.columns`, over the entities that entered or changed.
    #[pyo3(signature = (*, write=None))]
    fn columns(&self, py: Python<'_>, write: Option<&Any<'_>>) -> PyResult<Block> {
        Block::new(self.query.bind(py), Some(self.rows()?), write)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        RowIterator::over(self.query.bind(py), self.rows()?)
    }

    fn __len__(&self) -> usize {
        self.delta.entered.len() + self.delta.changed.len()
    }

    fn __bool__(&self) -> bool {
        self.__len__() + self.delta.exited.len() > 0
    }

    fn __repr__(&self) -> String {
        let Delta { entered, changed, exited } = &*self.delta;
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
    /// Like `Query.run`, on the entities that entered or changed.
    #[pyo3(signature = (kernel, /, *args, **kwargs))]
    fn run(
        slf: &Bound<'_, Self>,
        kernel: &Any<'_>,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        kernels::start(slf, slf.get().query.bind(slf.py()), kernel, args, kwargs)
    }

    fn _run(&self, classes: Vec<Any<'_>>, work: &Any<'_>) -> PyResult<()> {
        kernels::run_over(self.query.get(), Some(&self.rows()?), &classes, work)
    }
}

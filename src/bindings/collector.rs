//! `Collector`, and the `Collected` that it drains to.

use super::arrays::id_array;
use super::block::Block;
use super::calls::{Any, World};
use super::errors::{ClosedError, bail};
use super::query::Query;
use super::raw::Rows;
use super::schema::Role;
use super::world::WorldBase;
use super::{closes_on_exit, generic, python_half};
use crate::storage::{Buffer, TypeId, Types};
use crate::tracking::{Delta, WatcherId};
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::{PyTraverseError, PyVisit};

/// A query that the core follows until this is closed or dropped.
pub struct Following {
    pub world: Py<WorldBase>,
    pub id: WatcherId,
}

impl Following {
    pub fn start(py: Python<'_>, query: &Query, changed: &[TypeId]) -> PyResult<Self> {
        let id = query.world.bind(py).lock()?.follow(&query.core, changed);
        Ok(Self { world: query.world.clone_ref(py), id })
    }

    pub fn close(&self) {
        if let Some(mut data) = self.world.get().data.try_lock() {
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
        let query = python_half!(py, "_observing", "as_query")?
            .call1((slf, query))?
            .cast_into::<Query>()?;
        let mut types = Types::new();
        if let Some(changed) = changed {
            for class in
                python_half!(py, "_layout", "as_types")?.call1((changed, "changed="))?.try_iter()?
            {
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
        })
    }
}

#[pymethods]
impl Collector {
    /// Return what has entered, changed and exited since the last call. No tick is needed.
    fn drain(&self, py: Python<'_>) -> PyResult<Collected> {
        let data = &mut *self.following.world.bind(py).lock()?;
        let delta = data
            .tracking
            .drain(&data.storage, self.following.id)
            .ok_or_else(|| closed("collector"))?;
        Ok(Collected {
            query: self.query.clone_ref(py),
            delta,
            arrays: [const { PyOnceLock::new() }; 3],
        })
    }

    /// Has the next drain cover the last one's result too.
    fn _put_back(&self, py: Python<'_>, found: &Collected) -> PyResult<()> {
        let data = &mut *self.following.world.bind(py).relock();
        data.tracking.put_back(&data.storage, self.following.id, &found.delta);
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
    delta: Delta,
    arrays: [PyOnceLock<Py<PyAny>>; 3],
}

generic!(Collected);

impl Collected {
    fn array<'py>(&self, py: Python<'py>, which: usize) -> PyResult<&Any<'py>> {
        let ids = [&self.delta.entered, &self.delta.changed, &self.delta.exited][which];
        Ok(self.arrays[which]
            .get_or_try_init(py, || id_array(py, ids.clone(), false).map(Bound::unbind))?
            .bind(py))
    }

    pub fn rows(&self) -> Buffer {
        let mut ids = Buffer::with_capacity(self.__len__());
        [&self.delta.entered, &self.delta.changed]
            .iter()
            .for_each(|part| ids.extend_from_slice(part));
        ids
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
        Block::new(self.query.bind(py), Some(self.rows()), write)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        Rows::over(self.query.bind(py), self.rows())
    }

    fn __len__(&self) -> usize {
        self.delta.entered.len() + self.delta.changed.len()
    }

    fn __bool__(&self) -> bool {
        self.__len__() + self.delta.exited.len() > 0
    }

    fn __repr__(&self) -> String {
        let Delta { entered, changed, exited } = &self.delta;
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

//! `Commands`, a buffer of calls to apply later.

use crate::bindings::calls::sink::Sink;
use crate::bindings::calls::{entities, relations};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::object::Obj;
use crate::storage::room::{self, Grow};
use crate::world::{Host, Op, WALK_BYTES, apply_commands};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A buffer of changes, filled from any thread and applied in order. Made by `World.commands`.
#[pyclass(frozen, weakref, module = "ecsreact")]
pub struct Commands {
    world: Py<WorldBase>,
    ops: Lock<Vec<Op<Obj>>>,
    /// The world's epoch at the first of `ops`. After a restore, their ids mean other entities.
    epoch: AtomicU64,
}

unsafe_shared_under_gil!(Commands);

impl<'py> Sink<'py> for Bound<'py, Commands> {
    fn world(&self) -> &World<'py> {
        self.get().world.bind(self.py())
    }

    fn take(&self, op: &mut Op<Obj>) -> PyResult<()> {
        // Issuing an id changes nothing that a running call relies on, so it need not wait.
        let (mut data, mut ops) = (self.world().lock_past_gate(), self.get().ops.lock(self.py())?);
        if ops.is_empty() {
            self.get().epoch.store(data.storage.entities.epoch(), Relaxed);
        }
        room::ask_to_keep(size_of::<Op<Obj>>())?;
        if let Op::Spawn { .. } = op {
            data.check(op).map_err(|refusal| self.world().refuse(&data, refusal))?;
            data.issue_ids(op);
        }
        ops.put(op.take());
        Ok(())
    }
}

#[pymethods]
impl WorldBase {
    /// Return an empty buffer of commands. `with` applies it at the end, as does `apply()`.
    fn commands(slf: Py<Self>) -> Commands {
        Commands { world: slf, ops: Lock::default(), epoch: AtomicU64::new(0) }
    }
}

type Recorder<'py> = Bound<'py, Commands>;
type Rest<'py> = Bound<'py, PyTuple>;

#[pymethods]
impl Commands {
    /// Record a `spawn`, and return the id that the entity will have.
    #[pyo3(signature = (*components))]
    fn spawn<'py>(slf: &Recorder<'py>, components: &Rest<'py>) -> PyResult<Any<'py>> {
        entities::spawn(slf, &[], components.as_slice())
    }

    /// Record a `despawn`.
    #[pyo3(signature = (entity, /))]
    fn despawn<'py>(slf: &Recorder<'py>, entity: Any<'py>) -> PyResult<Any<'py>> {
        entities::despawn(slf, &[entity])
    }

    /// Record an `add`.
    #[pyo3(signature = (entity, /, *components))]
    fn add<'py>(
        slf: &Recorder<'py>,
        entity: Any<'py>,
        components: &Rest<'py>,
    ) -> PyResult<Any<'py>> {
        entities::add(slf, &[entity], components.as_slice())
    }

    /// Record a `set`.
    #[pyo3(signature = (entity, /, *components))]
    fn set<'py>(
        slf: &Recorder<'py>,
        entity: Any<'py>,
        components: &Rest<'py>,
    ) -> PyResult<Any<'py>> {
        entities::set(slf, &[entity], components.as_slice())
    }

    /// Record a `remove`.
    #[pyo3(signature = (entity, /, *types))]
    fn remove<'py>(slf: &Recorder<'py>, entity: Any<'py>, types: &Rest<'py>) -> PyResult<Any<'py>> {
        entities::remove(slf, &[entity], types.as_slice())
    }

    /// Record a `relate`.
    #[pyo3(signature = (entity, relation, target, /))]
    fn relate<'py>(
        slf: &Recorder<'py>,
        entity: Any<'py>,
        relation: Any<'py>,
        target: Any<'py>,
    ) -> PyResult<Any<'py>> {
        relations::relate(slf, &[entity, relation, target])
    }

    /// Record an `unrelate`.
    #[pyo3(signature = (entity, relation, /, *target), text_signature = "($self, entity, relation, target=..., /)")]
    fn unrelate<'py>(
        slf: &Recorder<'py>,
        entity: Any<'py>,
        relation: Any<'py>,
        target: &Rest<'py>,
    ) -> PyResult<Any<'py>> {
        relations::unrelate(slf, &[entity, relation], target.as_slice())
    }

    /// Record a `trigger`.
    #[pyo3(signature = (entity, event, /))]
    fn trigger<'py>(slf: &Recorder<'py>, entity: Any<'py>, event: Any<'py>) -> PyResult<Any<'py>> {
        entities::trigger(slf, &[entity, event])
    }

    /// Apply the commands in order, and leave the buffer empty.
    fn apply(&self, py: Python<'_>) -> PyResult<()> {
        // Wait first, so that Ctrl-C during the wait leaves the commands in the buffer.
        let (data, mut buffered) = (self.world.bind(py).lock()?, self.ops.lock(py)?);
        data.ask_for(&buffered, buffered.len() * WALK_BYTES)?;
        let (epoch, ops) = (data.storage.entities.epoch(), std::mem::take(&mut *buffered));
        drop((buffered, data));
        if !ops.is_empty() && epoch != self.epoch.load(Relaxed) {
            bail!(
                EcsRuntimeError,
                "these commands were recorded before a restore, and are dropped; record them again"
            );
        }
        apply_commands(self.world.bind(py), ops)
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.ops.lock(py)?.len())
    }

    fn __enter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    #[pyo3(signature = (kind, _error, _traceback, /))]
    fn __exit__(&self, kind: &Any<'_>, _error: &Any<'_>, _traceback: &Any<'_>) -> PyResult<()> {
        if !kind.is_none() {
            self.__clear__();
            return Ok(());
        }
        self.apply(kind.py())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(ops) = self.ops.lock_if_free() {
            ops.iter().flat_map(Op::objects).try_for_each(|object| object.visit(&visit))?;
        }
        visit.call(&self.world)
    }

    /// Discards the commands, and the ids that they were given.
    fn __clear__(&self) {
        if let (Some(mut ops), Some(mut data)) =
            (self.ops.lock_if_free(), self.world.get().data.lock_if_free())
        {
            let is_current = data.storage.entities.epoch() == self.epoch.load(Relaxed);
            std::mem::take(&mut *ops).iter().filter(|_| is_current).for_each(|op| data.abandon(op));
        }
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        self.__clear__();
    }
}

//! `Commands`, a buffer of calls to apply later.

use crate::bindings::calls::parts::fill_parts;
use crate::bindings::calls::sink::Sink;
use crate::bindings::calls::{entities, relations};
use crate::bindings::convert::ids::entity_of;
use crate::bindings::deep::Version;
use crate::bindings::model::deep_values::name_field;
use crate::bindings::model::schema::sealed_copy;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::Obj;
use crate::storage::room::{self, Grow};
use crate::storage::{Cell, Entity};
use crate::world::{Host, Op, Parts, WALK_BYTES, apply_commands};
use pyo3::prelude::*;
use pyo3::types::{PySet, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxHashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[doc = docstring!("Commands")]
#[pyclass(frozen, weakref, module = "ecsreact")]
pub struct Commands {
    world: Py<WorldBase>,
    ops: Lock<Vec<Op<Obj>>>,
    /// The world's epoch when the first of `ops` was recorded. A restore starts a new epoch, in
    /// which their ids may mean other entities.
    epoch: AtomicU64,
}

unsafe_shared_under_gil!(Commands);

impl<'py> Sink<'py> for Bound<'py, Commands> {
    fn world(&self) -> &World<'py> {
        self.get().world.bind(self.py())
    }

    fn submit(&self, op: &mut Op<Obj>) -> PyResult<()> {
        // Issuing an id changes nothing that a running call relies on, so it need not wait.
        let mut data = self.world().lock_past_gate();
        let mut ops = self.get().ops.lock(self.py())?;
        if ops.is_empty() {
            self.get().epoch.store(data.storage.entities.epoch(), Relaxed);
        }
        room::ask_to_keep(size_of::<Op<Obj>>())?;
        if op.spawns() {
            data.check(op).map_err(|refusal| self.world().refuse(&data, refusal))?;
            data.issue_ids(op);
        }
        ops.put(op.take());
        Ok(())
    }
}

impl Commands {
    /// Has the watched deep objects count as they are now, and not as they were when recorded.
    fn catch_up_with_edits(&self, py: Python<'_>) -> PyResult<()> {
        let data = self.world.bind(py).lock()?;
        let mut objects = Vec::new();
        for op in self.ops.lock(py)?.iter() {
            let (Op::Spawn { entity, parts } | Op::Insert { entity, parts, .. }) = op else {
                continue;
            };
            for part in parts.iter().filter(|part| data.deep.is_watched(part.ty)) {
                for (field, cell) in part.cells.iter().enumerate() {
                    if let Cell::Object(object) = cell {
                        objects.push(((*entity, part.ty, field), object.clone()));
                    }
                }
            }
        }
        drop(data);
        for (at, object) in &objects {
            if let Some(version) = Version::of(object) {
                version
                    .catch_up(py)
                    .map_err(|error| name_field(self.world.bind(py), error, *at))?;
            }
        }
        Ok(())
    }
}

#[pymethods]
impl WorldBase {
    #[doc = docstring!("WorldBase.commands")]
    fn commands(slf: Py<Self>) -> Commands {
        Commands { world: slf, ops: Lock::default(), epoch: AtomicU64::new(0) }
    }
}

#[pymethods]
impl Commands {
    #[doc = docstring!("Commands.spawn")]
    #[pyo3(signature = (*components))]
    fn spawn<'py>(slf: &Bound<'py, Self>, components: &Bound<'py, PyTuple>) -> PyResult<Any<'py>> {
        entities::spawn(slf, &[], components.as_slice())
    }

    #[doc = docstring!("Commands.despawn")]
    #[pyo3(signature = (entity, /))]
    fn despawn<'py>(slf: &Bound<'py, Self>, entity: Any<'py>) -> PyResult<Any<'py>> {
        entities::despawn(slf, &[entity])
    }

    #[doc = docstring!("Commands.add")]
    #[pyo3(signature = (entity, /, *components))]
    fn add<'py>(
        slf: &Bound<'py, Self>,
        entity: Any<'py>,
        components: &Bound<'py, PyTuple>,
    ) -> PyResult<Any<'py>> {
        entities::add(slf, &[entity], components.as_slice())
    }

    #[doc = docstring!("Commands.set")]
    #[pyo3(signature = (entity, /, *components))]
    fn set<'py>(
        slf: &Bound<'py, Self>,
        entity: Any<'py>,
        components: &Bound<'py, PyTuple>,
    ) -> PyResult<Any<'py>> {
        entities::set(slf, &[entity], components.as_slice())
    }

    #[doc = docstring!("Commands.remove")]
    #[pyo3(signature = (entity, /, *types))]
    fn remove<'py>(
        slf: &Bound<'py, Self>,
        entity: Any<'py>,
        types: &Bound<'py, PyTuple>,
    ) -> PyResult<Any<'py>> {
        entities::remove(slf, &[entity], types.as_slice())
    }

    #[doc = docstring!("Commands.relate")]
    #[pyo3(signature = (entity, relation, target, /))]
    fn relate<'py>(
        slf: &Bound<'py, Self>,
        entity: Any<'py>,
        relation: Any<'py>,
        target: Any<'py>,
    ) -> PyResult<Any<'py>> {
        relations::relate(slf, &[entity, relation, target])
    }

    #[doc = docstring!("Commands.unrelate")]
    #[pyo3(signature = (entity, relation, /, *target), text_signature = "($self, entity, relation, target=..., /)")]
    fn unrelate<'py>(
        slf: &Bound<'py, Self>,
        entity: Any<'py>,
        relation: Any<'py>,
        target: &Bound<'py, PyTuple>,
    ) -> PyResult<Any<'py>> {
        relations::unrelate(slf, &[entity, relation], target.as_slice())
    }

    #[doc = docstring!("Commands.trigger")]
    #[pyo3(signature = (entity, event, /))]
    fn trigger<'py>(
        slf: &Bound<'py, Self>,
        entity: Any<'py>,
        event: Any<'py>,
    ) -> PyResult<Any<'py>> {
        entities::trigger(slf, &[entity, event])
    }

    /// Records a clone of `entity` as it is now, as if the `gone` had been despawned.
    #[pyo3(signature = (entity, gone, /, *overrides))]
    fn _clone<'py>(
        slf: &Bound<'py, Self>,
        entity: Any<'py>,
        gone: &Bound<'py, PySet>,
        overrides: &Bound<'py, PyTuple>,
    ) -> PyResult<Entity> {
        let world = slf.world();
        let source = entity_of(&entity)?;
        let mut parts = Parts::new();
        fill_parts(world.get(), None, overrides.as_slice(), true, &mut parts)?;
        let gone = gone.iter().map(|id| entity_of(&id)).collect::<PyResult<FxHashSet<_>>>()?;
        let mut data = world.lock()?;
        let read = data.read_tree(source, parts, |entity| gone.contains(&entity));
        let mut tree = read.map_err(|refusal| world.refuse(&data, refusal))?;
        drop(data);
        tree.copy_objects(world)?;
        let mut op = Op::SpawnTree(Box::new(tree));
        slf.submit(&mut op)?;
        Ok(op.spawned()[0])
    }

    /// Records an `emit`.
    fn _emit<'py>(slf: &Bound<'py, Self>, event: Any<'py>) -> PyResult<()> {
        let known = entities::event_type(slf.world().get(), &event, "emit")?;
        slf.submit(&mut Op::Emit(Obj::held(&sealed_copy(&known.schema, &event)?)))
    }

    #[doc = docstring!("Commands.apply")]
    fn apply(&self, py: Python<'_>) -> PyResult<()> {
        if self.world.get().has_deep_types.load(Relaxed) {
            self.catch_up_with_edits(py)?;
        }
        // Wait first, so that Ctrl-C during the wait leaves the commands in the buffer.
        let data = self.world.bind(py).lock()?;
        let mut buffered = self.ops.lock(py)?;
        let grant = data.ask_for(&buffered, buffered.len() * WALK_BYTES)?;
        let epoch = data.storage.entities.epoch();
        let ops = std::mem::take(&mut *buffered);
        drop((buffered, data));
        if !ops.is_empty() && epoch != self.epoch.load(Relaxed) {
            bail!(
                EcsRuntimeError,
                "these commands were recorded before a restore, and are dropped; record them again"
            );
        }
        apply_commands(self.world.bind(py), ops, grant)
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
            let discarded = std::mem::take(&mut *ops);
            if data.storage.entities.epoch() == self.epoch.load(Relaxed) {
                for op in &discarded {
                    data.abandon(op);
                }
            }
        }
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        self.__clear__();
    }
}

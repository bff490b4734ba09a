//! `History`, and its `Diff`s.

use super::calls::{Any, World, entity_of};
use super::collector::{Following, closed};
use super::lock::Lock;
use super::object::{Obj, visit_columns};
use super::raw::Record;
use super::schema::{Role, detached};
use super::world::WorldBase;
use super::{closes_on_exit, generic, python_half};
use crate::storage::{Storage, TypeId};
use crate::tracking::{self, Diff, Tracking};
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyList};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};

type Core = tracking::History<Obj>;

/// Compares a type's values with those that were last balanced. Made by `World.history`.
#[pyclass(frozen, weakref, module = "ecsreact")]
pub struct History {
    ty: TypeId,
    following: Following,
    core: Lock<Option<Core>>,
}

generic!(History);
closes_on_exit!(History);

#[pymethods]
impl WorldBase {
    /// Return a new, independent history of a component or tag, which has seen nothing yet.
    fn history(slf: &World<'_>, r#type: &Any<'_>) -> PyResult<History> {
        let known = slf.get().know(r#type)?;
        if known.schema.get().role == Role::Relation {
            known.schema.get().expect_component("use subscribe_relation() to follow its edges")?;
        }
        let data = &mut *slf.lock()?;
        let core = Core::new(&data.storage, &mut data.tracking, known.ty);
        let following = Following { world: slf.clone().unbind(), id: core.follower };
        Ok(History { ty: known.ty, following, core: Lock::new(Some(core)) })
    }
}

impl History {
    fn with<R>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Core, &Storage<Obj>, &mut Tracking<Obj>) -> R,
    ) -> PyResult<R> {
        let data = &mut *self.following.world.bind(py).lock()?;
        let mut core = self.core.lock(py)?;
        Ok(work(core.as_mut().ok_or_else(|| closed("history"))?, &data.storage, &mut data.tracking))
    }

    #[inline]
    fn record<'py>(
        &self,
        py: Python<'py>,
        Diff { entity, old, value, is_changed }: Diff<Obj>,
    ) -> PyResult<Any<'py>> {
        static DIFF: PyOnceLock<Record<8>> = PyOnceLock::new();
        let names = [
            "entity",
            "old",
            "value",
            "is_added",
            "is_updated",
            "is_removed",
            "is_added_or_updated",
            "is_changed",
        ];
        let record =
            DIFF.get_or_try_init(py, || Record::new(python_half!(py, "_diff", "Diff")?, names))?;
        let (schema, had, has) =
            (self.following.world.get().schema(py, self.ty), old.is_some(), value.is_some());
        let component = |cells| match cells {
            Some(cells) if schema.get().role != Role::Tag => detached(&schema, cells, true),
            _ => Ok(py.None().into_bound(py)),
        };
        let flag = |is_so: bool| PyBool::new(py, is_changed && is_so).to_owned().into_any();
        let (entity, old, value) =
            (entity.into_bound_py_any(py)?, component(old)?, component(value)?);
        record.make([
            entity,
            old,
            value,
            flag(!had),
            flag(had && has),
            flag(!has),
            flag(has),
            flag(true),
        ])
    }

    fn all<'py>(&self, py: Python<'py>, balance: bool) -> PyResult<Bound<'py, PyList>> {
        let diffs =
            self.with(py, |core, storage, tracking| core.all(storage, tracking, balance))?;
        PyList::new(
            py,
            diffs.into_iter().map(|diff| self.record(py, diff)).collect::<PyResult<Vec<_>>>()?,
        )
    }
}

#[pymethods]
impl History {
    /// Compare the entity's value with the one last balanced. This changes nothing.
    fn diff<'py>(&self, entity: &Any<'py>) -> PyResult<Any<'py>> {
        let (py, entity) = (entity.py(), entity_of(entity)?);
        self.record(
            py,
            self.with(py, |core, storage, tracking| core.diff(storage, tracking, entity))?,
        )
    }

    /// Return what `diff` would, and accept the current value.
    fn balance<'py>(&self, entity: &Any<'py>) -> PyResult<Any<'py>> {
        let (py, entity) = (entity.py(), entity_of(entity)?);
        self.record(
            py,
            self.with(py, |core, storage, tracking| core.balance(storage, tracking, entity))?,
        )
    }

    /// Return every `Diff` that is a change.
    fn diff_all<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.all(py, false)
    }

    /// Return what `diff_all` would, and accept every current value.
    fn balance_all<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.all(py, true)
    }

    /// Forget the balanced values. Closing again does nothing.
    fn close(&self, _py: Python<'_>) -> PyResult<()> {
        self.__clear__();
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(Some(core)) = self.core.try_lock().as_deref() {
            visit_columns(&core.accepted.columns, &visit)?;
        }
        visit.call(&self.following.world)
    }

    fn __clear__(&self) {
        if let Some(mut core) = self.core.try_lock() {
            *core = None;
            self.following.close();
        }
    }
}

//! `History`, and its `Diff`s.

use crate::bindings::convert::ids::entity_of;
use crate::bindings::convert::ids::list_of;
use crate::bindings::model::schema::Role;
use crate::bindings::model::schema::reported;
use crate::bindings::model::world::World;
use crate::bindings::model::world::WorldBase;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::closes_on_exit;
use crate::bindings::runtime::macros::generic;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::object::visit_columns;
use crate::bindings::runtime::record::Record;
use crate::bindings::runtime::upcalls;
use crate::bindings::watchers::collector::Following;
use crate::bindings::watchers::collector::closed;
use crate::storage::room;
use crate::storage::{Storage, TypeId};
use crate::tracking::Tracking;
use crate::views::{self, Diff, Diffs};
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyList};
use pyo3::{PyTraverseError, PyVisit};

const SLOTS: [&str; 8] = [
    "entity",
    "old",
    "value",
    "is_added",
    "is_updated",
    "is_removed",
    "is_added_or_updated",
    "is_changed",
];

/// About what a `Diff` with its id and two instances takes, apart from their fields.
const RECORD_BYTES: usize = 400;

type Core = views::History<Obj>;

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
        let rows = data.storage.count_of(known.ty);
        room::ask(data.tracking.follow_bytes(&data.storage, rows, &[known.ty]))?;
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

    #[inline(always)]
    fn record<'py>(&self, entity: Any<'py>, diffs: &Diffs<Obj>, at: usize) -> PyResult<Any<'py>> {
        static DIFF: PyOnceLock<Record<8>> = PyOnceLock::new();
        let (py, Diff { had, has, is_changed, .. }) = (entity.py(), diffs.list[at]);
        let record = DIFF.get_or_try_init(py, || Record::new(upcalls::diff_class(py)?, SLOTS))?;
        let schema = self.following.world.get().schema(py, self.ty);
        let component = |columns, is_there| {
            if is_there { reported(&schema, columns, at) } else { Ok(py.None().into_bound(py)) }
        };
        let flag = |is_so: bool| PyBool::new(py, is_changed && is_so).to_owned().into_any();
        let (old, value) = (component(&diffs.old, had)?, component(&diffs.values, has)?);
        let slots =
            [entity, old, value, flag(!had), flag(had && has), flag(!has), flag(has), flag(true)];
        record.make(slots, schema.get().has_objects)
    }

    fn one<'py>(&self, given: &Any<'py>, balance: bool) -> PyResult<Any<'py>> {
        let (py, entity) = (given.py(), entity_of(given)?);
        let diffs = self.with(py, |core, storage, tracking| {
            let asked = room::ask(core.accepted.growth_bytes(usize::from(balance)));
            asked.map(|()| core.one(storage, tracking, entity, balance))
        })??;
        let is_int = given.is_exact_instance_of::<pyo3::types::PyInt>();
        let number = if is_int { Ok(given.clone()) } else { entity.into_pyobject(py) };
        self.deliver(py, number.and_then(|number| self.record(number, &diffs, 0)), &diffs, balance)
    }

    /// Returns what was made of `diffs`. If it cannot reach the caller, they are left unbalanced.
    #[inline]
    fn deliver<R>(
        &self,
        py: Python<'_>,
        made: PyResult<R>,
        diffs: &Diffs<Obj>,
        is_balanced: bool,
    ) -> PyResult<R> {
        if !is_balanced {
            return made;
        }
        // A signal that is handled only after the return would make the caller drop the result.
        made.and_then(|made| py.check_signals().map(|()| made)).inspect_err(|_| {
            if let Some(Some(core)) = self.core.lock_if_free().as_deref_mut() {
                core.take_back(diffs);
            }
        })
    }

    fn all<'py>(&self, py: Python<'py>, balance: bool) -> PyResult<Bound<'py, PyList>> {
        let diffs = self.with(py, |core, storage, tracking| {
            let asked = core.ask_for_all(
                storage,
                tracking,
                RECORD_BYTES + 2 * storage.value_bytes(self.ty),
            );
            asked.map(|()| core.all(storage, tracking, balance))
        })??;
        self.deliver(py, self.records(py, &diffs), &diffs, balance)
    }

    fn records<'py>(&self, py: Python<'py>, diffs: &Diffs<Obj>) -> PyResult<Bound<'py, PyList>> {
        let records = list_of(py, &[])?;
        for (at, diff) in diffs.list.iter().enumerate() {
            records.append(self.record(diff.entity.into_pyobject(py)?, diffs, at)?)?;
        }
        Ok(records)
    }
}

#[pymethods]
impl History {
    /// Compare the entity's value with the one last balanced. This changes nothing.
    fn diff<'py>(&self, entity: &Any<'py>) -> PyResult<Any<'py>> {
        self.one(entity, false)
    }

    /// Return what `diff` would, and accept the current value.
    fn balance<'py>(&self, entity: &Any<'py>) -> PyResult<Any<'py>> {
        self.one(entity, true)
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
        if let Some(Some(core)) = self.core.lock_if_free().as_deref() {
            visit_columns(&core.accepted.columns, &visit)?;
        }
        visit.call(&self.following.world)
    }

    fn __clear__(&self) {
        if let Some(mut core) = self.core.lock_if_free() {
            *core = None;
            self.following.close();
        }
    }
}

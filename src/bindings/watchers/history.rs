//! `History`, and its `Diff`s.

use super::collector::{Following, closed};
use crate::bindings::convert::ids::{entity_of, list_of};
use crate::bindings::model::deep_values::watch;
use crate::bindings::model::mistakes::Keeper;
use crate::bindings::model::schema::{Role, Schema, reported};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::{closes_on_exit, docstring, generic};
use crate::bindings::runtime::object::{Obj, visit_columns};
use crate::bindings::runtime::record::Record;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::room::Shortage;
use crate::storage::{Storage, TypeId};
use crate::tracking::Tracking;
use crate::views::{self, Diffs, HistoryBacklog, View};
use crate::world::{Data, Host};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyInt, PyList};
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

#[doc = docstring!("History")]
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
    #[doc = docstring!("WorldBase.history")]
    fn history(slf: &World<'_>, r#type: &Any<'_>) -> PyResult<History> {
        let known = slf.get().know(r#type)?;
        if known.schema.get().role == Role::Relation {
            known.schema.get().expect_component("use subscribe_relation() to follow its edges")?;
        }
        let query = Core::query(known.ty);
        let _watching = watch(slf, &[known.ty])?;
        let mut data = slf.lock()?;
        data.ask_to_follow(&query, &[known.ty])?;
        let id = data.follow(&query, &[known.ty]);
        let core = Core::new(&data.storage, View::new(id), known.ty);
        slf.get().mistakes.note_keeper(&data, known.ty, Keeper::History(id));
        let following = Following { world: slf.clone().unbind(), id };
        Ok(History { ty: known.ty, following, core: Lock::new(Some(core)) })
    }
}

impl History {
    /// Copies what it has waiting, unless it is closed.
    pub(super) fn backlog(&self, py: Python<'_>) -> PyResult<Option<HistoryBacklog<Obj>>> {
        let data = self.following.world.bind(py).lock()?;
        let Some(core) = &*self.core.lock(py)? else { return Ok(None) };
        Ok(core.backlog(&data.storage, &data.tracking)?)
    }

    pub(super) fn rewind_bytes(
        &self,
        now: &Storage<Obj>,
        past: &Storage<Obj>,
        backlog: &HistoryBacklog<Obj>,
    ) -> usize {
        let core = self.core.lock_if_free().expect("no lock is held around a restore");
        core.as_ref().map_or(0, |core| core.rewind_bytes(now, past, backlog))
    }

    pub(super) fn rewind(&self, data: &mut Data<Obj>, backlog: &HistoryBacklog<Obj>) {
        let mut core = self.core.lock_if_free().expect("no lock is held around a restore");
        if let Some(core) = core.as_mut() {
            core.rewind(&data.storage, &mut data.tracking, backlog);
        }
    }

    fn compare(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Core, &Storage<Obj>, &mut Tracking<Obj>) -> Result<Diffs<Obj>, Shortage>,
    ) -> PyResult<Diffs<Obj>> {
        let data = &mut *self.following.world.bind(py).lock()?;
        let mut core = self.core.lock(py)?;
        let core = core.as_mut().ok_or_else(|| closed("history"))?;
        Ok(work(core, &data.storage, &mut data.tracking)?)
    }

    fn one<'py>(&self, given: &Any<'py>, balance: bool) -> PyResult<Any<'py>> {
        let py = given.py();
        let entity = entity_of(given)?;
        let diffs = self.compare(py, |core, storage, tracking| {
            core.diff_one(storage, tracking, entity, balance)
        })?;
        let is_int = given.is_exact_instance_of::<PyInt>();
        let number = if is_int { Ok(given.clone()) } else { entity.into_pyobject(py) };
        let record = number.and_then(|number| self.record(&self.schema(py), number, &diffs, 0));
        if balance { self.hand_out_balanced(py, record, &diffs) } else { record }
    }

    fn all<'py>(&self, py: Python<'py>, balance: bool) -> PyResult<Bound<'py, PyList>> {
        let diffs = self.compare(py, |core, storage, tracking| {
            let bytes_each = RECORD_BYTES + 2 * storage.value_bytes(self.ty);
            core.diff_all(storage, tracking, balance, bytes_each)
        })?;
        let records = self.records(py, &diffs);
        if balance { self.hand_out_balanced(py, records, &diffs) } else { records }
    }

    /// Returns what was made of `diffs`. If it cannot reach the caller, they are left unbalanced.
    #[inline]
    fn hand_out_balanced<R>(
        &self,
        py: Python<'_>,
        made: PyResult<R>,
        diffs: &Diffs<Obj>,
    ) -> PyResult<R> {
        // A signal that is handled only after the return would make the caller drop the result.
        let result = made.and_then(|made| py.check_signals().map(|()| made));
        if result.is_err()
            && let Some(core) = self.core.lock(py)?.as_mut()
        {
            core.take_back(diffs);
        }
        result
    }

    fn records<'py>(&self, py: Python<'py>, diffs: &Diffs<Obj>) -> PyResult<Bound<'py, PyList>> {
        let schema = self.schema(py);
        let records = list_of(py, &[])?;
        for (at, diff) in diffs.list.iter().enumerate() {
            records.append(self.record(&schema, diff.entity.into_pyobject(py)?, diffs, at)?)?;
        }
        Ok(records)
    }

    fn schema<'py>(&self, py: Python<'py>) -> Bound<'py, Schema> {
        self.following.world.get().schema(py, self.ty).to_owned()
    }

    /// One of `diffs` as a Python `Diff`.
    #[inline(always)]
    fn record<'py>(
        &self,
        schema: &Bound<'py, Schema>,
        entity: Any<'py>,
        diffs: &Diffs<Obj>,
        at: usize,
    ) -> PyResult<Any<'py>> {
        static DIFF: PyOnceLock<Record<8>> = PyOnceLock::new();
        let py = entity.py();
        let diff = &diffs.list[at];
        let record = DIFF.get_or_try_init(py, || Record::new(upcalls::diff_class(py)?, SLOTS))?;
        let component = |columns, is_there| {
            if is_there { reported(schema, columns, at) } else { Ok(py.None().into_bound(py)) }
        };
        let changed_and = |is_so| PyBool::new(py, diff.is_changed && is_so).to_owned().into_any();
        let slots = [
            entity,
            component(&diffs.old, diff.has_old())?,
            component(&diffs.values, diff.has_value())?,
            changed_and(!diff.has_old()),
            changed_and(diff.has_old() && diff.has_value()),
            changed_and(!diff.has_value()),
            changed_and(diff.has_value()),
            changed_and(true),
        ];
        record.make(slots, schema.get().has_objects)
    }
}

#[pymethods]
impl History {
    #[doc = docstring!("History.diff")]
    fn diff<'py>(&self, entity: &Any<'py>) -> PyResult<Any<'py>> {
        self.one(entity, false)
    }

    #[doc = docstring!("History.balance")]
    fn balance<'py>(&self, entity: &Any<'py>) -> PyResult<Any<'py>> {
        self.one(entity, true)
    }

    #[doc = docstring!("History.diff_all")]
    fn diff_all<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.all(py, false)
    }

    #[doc = docstring!("History.balance_all")]
    fn balance_all<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.all(py, true)
    }

    #[doc = docstring!("History.close")]
    fn close(&self, _py: Python<'_>) -> PyResult<()> {
        self.__clear__();
        Ok(())
    }

    #[getter]
    fn _world(&self) -> &Py<WorldBase> {
        &self.following.world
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

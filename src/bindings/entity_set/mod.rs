//! The native part of `ReactiveEntitySet`.

mod connection;
mod delivery;
mod iterator;
mod keys;
mod listeners;
mod state;

pub use connection::Connection;

use crate::bindings::calls::batches::columns_of;
use crate::bindings::convert::arrays::{column_of, id_array, ids_of, native_column};
use crate::bindings::model::instance::Instance;
use crate::bindings::model::member::{Collection, Member};
use crate::bindings::model::schema::{Role, Schema, detached};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::lock::{Guard, Lock};
use crate::bindings::runtime::macros::{docstring, generic};
use crate::bindings::runtime::object::{Obj, visit_columns};
use crate::bindings::runtime::waiting::lock_at_gate;
use crate::storage::{Cell, Column, Kind, Row, room};
use keys::{absent, id_if_valid, id_to_find, id_to_keep};
use listeners::Listeners;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};
use state::State;

/// What `_patch` writes to one field: the values of the rows that `mask` selects.
struct Patch {
    field: usize,
    mask: Vec<u8>,
    values: Column<Obj>,
}

#[doc = docstring!("SetBase")]
#[pyclass(frozen, subclass, mapping, module = "ecsreact._core")]
pub struct SetBase {
    #[pyo3(get, name = "_schema")]
    schema: Py<Schema>,
    state: Lock<State>,
}

unsafe_shared_under_gil!(SetBase);

generic!(SetBase);

impl Collection for SetBase {
    fn read_member(&self, py: Python<'_>, id: u64) -> PyResult<Row<Obj>> {
        self.lock(py)?.read(id)
    }

    fn write_member(
        &self,
        py: Python<'_>,
        id: u64,
        first: usize,
        cells: &[Cell<Obj>],
    ) -> PyResult<()> {
        let mut state = self.lock(py)?;
        let mut value = state.read(id)?;
        value[first..first + cells.len()].clone_from_slice(cells);
        state.put(id, &value, None);
        self.notify(py, state)
    }
}

impl SetBase {
    /// Locks the set, once no other thread is running its callbacks.
    #[inline]
    fn lock(&self, py: Python<'_>) -> PyResult<Guard<'_, State>> {
        lock_at_gate(py, &self.state)
    }

    #[inline]
    fn lock_past_gate(&self, py: Python<'_>) -> Guard<'_, State> {
        self.state.try_lock(py).expect("no lock is held while Python code runs")
    }

    /// Adds a value, or with `may_replace` also replaces one.
    #[inline]
    fn store(&self, key: &Any<'_>, value: &Any<'_>, may_replace: bool) -> PyResult<()> {
        let py = key.py();
        let id = id_to_keep(key)?;
        let schema = self.schema.get();
        if value.get_type_ptr().cast() != schema.class.as_ptr() {
            bail!(EcsTypeError, "this set holds {}, not {}", schema.name, shown(value));
        }
        let mut cells = Row::new();
        schema.push_cells(value, &mut cells)?;
        let sealed = match schema.role {
            Role::Plain => value.clone(),
            _ => Instance::filled(self.schema.bind(py), true, |fields| {
                for cell in &cells {
                    fields.push(cell.clone());
                }
                Ok(())
            })?,
        };
        let mut state = self.lock(py)?;
        // Replacing a value takes no memory.
        if let Err(shortage) = state.values.ask_for(1)
            && state.values.row_of(id).is_none()
        {
            return Err(shortage.into());
        }
        if !may_replace && state.values.row_of(id).is_some() {
            bail!(
                EcsKeyError,
                "id {} is already in this set; assign set[id] = value to replace it",
                id.cast_signed()
            );
        }
        state.put(id, &cells, Some(&sealed));
        self.notify(py, state)
    }
}

#[pymethods]
impl SetBase {
    #[new]
    fn new(schema: Py<Schema>) -> Self {
        let state = Lock::new(State::new(&schema.get().kinds()));
        Self { schema, state }
    }

    #[doc = docstring!("SetBase.register")]
    fn register(&self, id: &Any<'_>, value: &Any<'_>) -> PyResult<()> {
        self.store(id, value, false)
    }

    #[doc = docstring!("SetBase.unregister")]
    fn unregister(&self, id: &Any<'_>) -> PyResult<()> {
        let py = id.py();
        let id = id_to_keep(id)?;
        let mut state = self.lock(py)?;
        state.take(id);
        self.notify(py, state)
    }

    #[doc = docstring!("SetBase.clear")]
    fn clear(&self, py: Python<'_>) -> PyResult<()> {
        let mut state = self.lock(py)?;
        state.ask_to_notify(state.values.ids.len())?;
        while let Some(id) = state.values.ids.last().copied() {
            state.take(id);
        }
        state.values = state.values.empty_like();
        self.notify(py, state)
    }

    /// Removes an id, or with no key the last. Gives it with its detached value, if it was there.
    #[pyo3(signature = (*key))]
    fn _take<'py>(&self, key: &Bound<'py, PyTuple>) -> PyResult<Option<(i64, Any<'py>)>> {
        let py = key.py();
        let given = key.as_slice().first().map(id_if_valid).transpose()?;
        let mut state = self.lock(py)?;
        let id = match given {
            Some(id) => id,
            None => state.values.ids.last().copied(),
        };
        let Some(id) = id else { return Ok(None) };
        let Some(old) = state.take(id) else { return Ok(None) };
        self.notify(py, state)?;
        Ok(Some((id.cast_signed(), detached(self.schema.bind(py), old, false)?)))
    }

    #[doc = docstring!("SetBase.ids")]
    #[getter]
    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let state = self.lock(py)?;
        room::ask(size_of_val(&state.values.ids[..]))?;
        let ids = state.values.ids.clone();
        drop(state);
        id_array(py, ids, false)
    }

    /// The ids and the values at one moment.
    fn _snapshot<'py>(&self, py: Python<'py>) -> PyResult<(Any<'py>, Any<'py>)> {
        let state = self.lock(py)?;
        let value_bytes: usize = state.values.columns.iter().map(Column::memory).sum();
        room::ask(size_of_val(&state.values.ids[..]) + value_bytes)?;
        let ids = state.values.ids.clone();
        let columns = state.values.columns.clone();
        drop(state);
        Ok((id_array(py, ids, false)?, columns_of(self.schema.bind(py), columns)?))
    }

    /// Writes, for each field given, the cells of its values that its mask selects.
    fn _patch(&self, ids: &Any<'_>, fields: Vec<(usize, Any<'_>, Any<'_>)>) -> PyResult<()> {
        let py = ids.py();
        let ids = ids_of(ids)?.cast::<u64>();
        let mut patches = Vec::new();
        for (field, mask, values) in fields {
            let Some(Column::W1(mask)) = native_column(&mask, Kind::Bool) else {
                bail!(EcsTypeError, "a mask is an array of bools");
            };
            let values = column_of(self.schema.get().field(field)?, &values, ids.len())?;
            patches.push(Patch { field, mask, values });
        }
        let mut state = self.lock(py)?;
        state.ask_to_notify(ids.len())?;
        for (at, &id) in ids.iter().enumerate() {
            let selects_row = |patch: &&Patch| patch.mask.get(at).is_some_and(|bit| *bit != 0);
            let mut written = patches.iter().filter(selects_row).peekable();
            if written.peek().is_some()
                && let Some(row) = state.values.row_of(id)
            {
                let mut value = state.values.read(row);
                for patch in written {
                    value[patch.field] = patch.values.get(at);
                }
                state.put(id, &value, None);
            }
        }
        self.notify(py, state)
    }

    fn __getitem__<'py>(slf: &Bound<'py, Self>, key: &Any<'py>) -> PyResult<Any<'py>> {
        let py = slf.py();
        let id = id_to_find(key)?;
        let schema = slf.get().schema.bind(py);
        let cells = slf.get().lock(py)?.read(id)?;
        match schema.get().role {
            Role::Component => Instance::member(schema, Member::new(slf, id)),
            _ => detached(schema, cells, false),
        }
    }

    fn __setitem__(&self, key: &Any<'_>, value: &Any<'_>) -> PyResult<()> {
        self.store(key, value, true)
    }

    fn __delitem__(&self, key: &Any<'_>) -> PyResult<()> {
        let id = id_to_find(key)?;
        let mut state = self.lock(key.py())?;
        state.take(id).ok_or_else(|| absent(id.cast_signed()))?;
        self.notify(key.py(), state)
    }

    fn __contains__(&self, key: &Any<'_>) -> PyResult<bool> {
        let Some(id) = id_if_valid(key)? else { return Ok(false) };
        Ok(self.lock(key.py())?.values.row_of(id).is_some())
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.lock(py)?.values.ids.len())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(state) = self.state.lock_if_free() {
            visit_columns(&state.values.columns, &visit)?;
            state.listeners.all_callbacks().try_for_each(|callback| callback.visit(&visit))?;
        }
        visit.call(&self.schema)
    }

    fn __clear__(&self) {
        if let Some(mut state) = self.state.lock_if_free() {
            state.values = state.values.empty_like();
            state.listeners = Listeners::default();
            state.pending.clear();
        }
    }
}

impl Drop for SetBase {
    fn drop(&mut self) {
        self.__clear__();
    }
}

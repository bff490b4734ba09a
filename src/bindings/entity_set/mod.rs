//! The native part of `ReactiveEntitySet`.

mod notices;

pub use notices::Connection;

use crate::bindings::calls::batches::columns_of;
use crate::bindings::convert::arrays::{column_of, id_array, ids_of, native_column};
use crate::bindings::convert::ids::small_integer;
use crate::bindings::model::instance::Instance;
use crate::bindings::model::member::{Collection, Member};
use crate::bindings::model::schema::{Role, Schema, detached};
use crate::bindings::runtime::errors::{EcsKeyError, bail, shown};
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::lock::{Guard, Lock};
use crate::bindings::runtime::macros::generic;
use crate::bindings::runtime::object::{Obj, visit_columns};
use crate::bindings::runtime::waiting::{Gated, lock_at_gate};
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Cell, Column, Kind, Row, SparseSet, room};
use crate::world::Gate;
use notices::{Listeners, Notice, Topic, Value};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt};
use pyo3::{PyTraverseError, PyVisit};

pub struct State {
    values: SparseSet<u64, Obj>,
    listeners: Listeners,
    gate: Gate,
}

impl Gated for State {
    fn gate(&mut self) -> &mut Gate {
        &mut self.gate
    }
}

impl State {
    /// Asks for this many notices, in a list that doubles, each with its values.
    fn ask_to_notify(&self, count: usize) -> PyResult<()> {
        let each = 2 * (size_of::<Notice>() + size_of::<Row<Obj>>());
        Ok(room::ask(if self.listeners.is_empty() { 0 } else { count * each })?)
    }

    /// Adds or replaces. Every change of a value comes through here. `sealed` is the value as the
    /// callbacks are given it, if that is already made.
    #[inline(always)]
    fn put(&mut self, id: u64, cells: &[Cell<Obj>], sealed: Option<&Any<'_>>) {
        let Some(row) = self.values.row_of(id) else {
            self.values.push(id, cells);
            return self
                .listeners
                .pending
                .extend((!self.listeners.is_empty()).then_some(Notice::Added(id)));
        };
        let old = self.listeners.is_watched(id).then(|| Box::new(self.values.read(row)));
        if self.values.replace(row, cells) && !self.listeners.is_empty() {
            let value = sealed.map_or_else(
                || Value::Cells(Box::new(cells.into())),
                |sealed| Value::Sealed(Obj::held(sealed)),
            );
            self.listeners.pending.push_back(Notice::Changed { id, value, old });
        }
    }

    fn take(&mut self, id: u64) -> Option<Row<Obj>> {
        let old = self.values.remove(id)?;
        self.listeners.pending.extend((!self.listeners.is_empty()).then_some(Notice::Removed(id)));
        Some(old)
    }

    #[inline]
    fn read(&self, id: u64) -> PyResult<Row<Obj>> {
        Ok(self.values.read(self.values.row_of(id).ok_or_else(|| absent(id as i64))?))
    }
}

#[cold]
fn absent(id: impl std::fmt::Display) -> PyErr {
    EcsKeyError::new_err(format!(
        "id {id} is not in this set; register() it, or test `id in set` first"
    ))
}

/// The id that a key stands for, unless no set could hold it.
#[inline]
fn id_if_valid(key: &Any<'_>) -> PyResult<Option<u64>> {
    if key.is_instance_of::<PyInt>() {
        return Ok(small_integer(key)
            .filter(|_| !key.is_instance_of::<PyBool>())
            .map(|id| id as u64));
    }
    let integer = upcalls::index_or_none(key.py())?.call1((key,))?;
    Ok(small_integer(&integer).map(|id| id as u64))
}

#[inline]
fn id_to_find(key: &Any<'_>) -> PyResult<u64> {
    id_if_valid(key)?.ok_or_else(|| absent(shown(key)))
}

#[inline]
fn id_to_keep(key: &Any<'_>) -> PyResult<u64> {
    match id_if_valid(key)? {
        Some(id) => Ok(id),
        None if key.is_instance_of::<PyBool>() || !key.hasattr("__index__")? => {
            bail!(EcsTypeError, "an id is an int, not {}", shown(key))
        }
        None => {
            bail!(EcsOverflowError, "id {} is out of range; give -2**63 to 2**63 - 1", shown(key))
        }
    }
}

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

    fn write_member(&self, py: Python<'_>, id: u64, field: usize, cell: Cell<Obj>) -> PyResult<()> {
        let mut state = self.lock(py)?;
        let mut value = state.read(id)?;
        value[field] = cell;
        state.put(id, &value, None);
        self.notify(py, state)
    }
}

impl SetBase {
    #[inline]
    fn lock(&self, py: Python<'_>) -> PyResult<Guard<'_, State>> {
        lock_at_gate(py, &self.state)
    }

    #[inline]
    fn lock_past_gate(&self, py: Python<'_>) -> Guard<'_, State> {
        self.state.try_lock(py).expect("no lock is held while Python code runs")
    }

    #[inline]
    fn store(&self, key: &Any<'_>, value: &Any<'_>, may_replace: bool) -> PyResult<()> {
        let (py, id, schema) = (key.py(), id_to_keep(key)?, self.schema.get());
        if value.get_type_ptr().cast() != schema.class.as_ptr() {
            bail!(EcsTypeError, "this set holds {}, not {}", schema.name, shown(value));
        }
        let mut cells = Row::new();
        schema.push_cells(value, &mut cells)?;
        let sealed = match schema.role {
            Role::Plain => value.clone(),
            _ => Instance::filled(self.schema.bind(py), true, |own| {
                cells.iter().for_each(|cell| own.push(cell.clone()));
                Ok(())
            })?,
        };
        let mut state = self.lock(py)?;
        // Replacing a value takes no memory.
        state.values.ask_for(1).or_else(|no| state.values.row_of(id).map(drop).ok_or(no))?;
        if !may_replace && state.values.row_of(id).is_some() {
            bail!(
                EcsKeyError,
                "id {} is already in this set; assign set[id] = value to replace it",
                id as i64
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
        let values = SparseSet::new(&schema.get().kinds());
        Self {
            schema,
            state: Lock::new(State {
                values,
                listeners: Listeners::default(),
                gate: Gate::default(),
            }),
        }
    }

    /// Add an id with its value. Raises `KeyError` if the id is present.
    fn register(&self, id: &Any<'_>, value: &Any<'_>) -> PyResult<()> {
        self.store(id, value, false)
    }

    /// Remove an id. If it is absent, nothing happens.
    fn unregister(&self, id: &Any<'_>) -> PyResult<()> {
        let (py, id) = (id.py(), id_to_keep(id)?);
        let mut state = self.lock(py)?;
        state.take(id);
        self.notify(py, state)
    }

    /// Remove every id, the last in dense order first.
    fn clear(&self, py: Python<'_>) -> PyResult<()> {
        let mut state = self.lock(py)?;
        state.ask_to_notify(state.values.ids.len())?;
        while let Some(id) = state.values.ids.last().copied() {
            state.take(id);
        }
        state.values = state.values.like();
        self.notify(py, state)
    }

    /// Removes an id, or with no key the last. Gives it with its detached value, if it was there.
    #[pyo3(signature = (*key))]
    fn _take<'py>(
        &self,
        key: &Bound<'py, pyo3::types::PyTuple>,
    ) -> PyResult<Option<(i64, Any<'py>)>> {
        let (py, named) = (key.py(), key.as_slice().first().map(id_if_valid).transpose()?);
        let mut state = self.lock(py)?;
        let id = named.unwrap_or_else(|| state.values.ids.last().copied());
        let Some((id, old)) = id.and_then(|id| Some((id, state.take(id)?))) else {
            return Ok(None);
        };
        self.notify(py, state)?;
        Ok(Some((id as i64, detached(self.schema.bind(py), old, false)?)))
    }

    /// Connects to `on_item_added`, `on_item_removed` or `on_data_changed` by name, or else to `id`.
    fn _connect(
        slf: &Bound<'_, Self>,
        signal: &str,
        id: &Any<'_>,
        callback: &Any<'_>,
    ) -> PyResult<Connection> {
        let topic = match signal {
            "on_item_added" => Topic::ADDED,
            "on_item_removed" => Topic::REMOVED,
            "on_data_changed" => Topic::CHANGED,
            _ => Topic::Watched(id_to_keep(id)?),
        };
        let serial = slf.get().lock(slf.py())?.listeners.connect(topic, Obj::held(callback));
        Ok(Connection { set: slf.clone().unbind(), topic, serial })
    }

    /// The ids in dense order, as a read-only array.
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
        room::ask(
            size_of_val(&state.values.ids[..])
                + state.values.columns.iter().map(Column::memory).sum::<usize>(),
        )?;
        let (ids, columns) = (state.values.ids.clone(), state.values.columns.clone());
        drop(state);
        Ok((id_array(py, ids, false)?, columns_of(self.schema.bind(py), columns)?))
    }

    /// Writes, for each field given, the cells of its values that its mask selects.
    fn _patch(&self, ids: &Any<'_>, fields: Vec<(usize, Any<'_>, Any<'_>)>) -> PyResult<()> {
        let (py, ids, mut patches) = (ids.py(), ids_of(ids)?.cast::<u64>(), Vec::new());
        for (field, mask, values) in fields {
            let Some(Column::W1(mask)) = native_column(&mask, Kind::Bool) else {
                bail!(EcsTypeError, "a mask is an array of bools");
            };
            patches.push((
                field,
                mask,
                column_of(self.schema.get().field(field)?, &values, ids.len())?,
            ));
        }
        let mut state = self.lock(py)?;
        state.ask_to_notify(ids.len())?;
        for (at, id) in ids.iter().enumerate() {
            let mut written = patches
                .iter()
                .filter(|(_, mask, _)| mask.get(at).is_some_and(|bit| *bit != 0))
                .peekable();
            if let Some(row) = written.peek().and_then(|_| state.values.row_of(*id)) {
                let mut value = state.values.read(row);
                written.for_each(|(field, _, values)| value[*field] = values.get(at));
                state.put(*id, &value, None);
            }
        }
        self.notify(py, state)
    }

    fn __getitem__<'py>(slf: &Bound<'py, Self>, key: &Any<'py>) -> PyResult<Any<'py>> {
        let (py, id, schema) = (slf.py(), id_to_find(key)?, slf.get().schema.bind(slf.py()));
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
        let (id, mut state) = (id_to_find(key)?, self.lock(key.py())?);
        state.take(id).ok_or_else(|| absent(id as i64))?;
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
            state.listeners.callbacks().try_for_each(|callback| callback.visit(&visit))?;
        }
        visit.call(&self.schema)
    }

    fn __clear__(&self) {
        if let Some(mut state) = self.state.lock_if_free() {
            (state.values, state.listeners) = (state.values.like(), Listeners::default());
        }
    }
}

impl Drop for SetBase {
    fn drop(&mut self) {
        self.__clear__();
    }
}

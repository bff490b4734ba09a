//! `Observer`, and the events that its callback is given.

use super::calls::{Any, World, entity_of};
use super::errors::bail;
use super::object::Obj;
use super::query::Query;
use super::raw::Record;
use super::schema::{Role, detached};
use super::world::WorldBase;
use super::{closes_on_exit, python_half};
use crate::observers::{self, Event, ObserverId};
use crate::storage::{Cell, TypeId, Types, row_of};
use crate::tracking::ChangeKind;
use crate::world::{Detail, Host, Notice, observe};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};

/// What the core holds for an observer.
#[pyclass(frozen, module = "ecsreact._core")]
struct Listener {
    /// For a structural observer, a tuple with a method or `None` for each `ChangeKind`.
    callback: Py<PyAny>,
    event: Py<PyAny>,
    query: Py<Query>,
    user_data: Py<PyAny>,
}

#[pymethods]
impl Listener {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        [&self.callback, &self.event, &self.user_data]
            .into_iter()
            .try_for_each(|held| visit.call(held))?;
        visit.call(&self.query)
    }
}

/// A registered callback. It stays until it is closed, whether or not this object is kept.
#[pyclass(frozen, weakref, module = "ecsreact")]
pub struct Observer {
    world: Py<WorldBase>,
    id: ObserverId,
    callback: Py<PyAny>,
}

closes_on_exit!(Observer);

impl Observer {
    fn set_enabled(&self, py: Python<'_>, is_enabled: bool) -> PyResult<()> {
        if !self.world.bind(py).lock()?.observers.set_enabled(self.id, is_enabled) {
            bail!(ClosedError, "this observer is closed; call observe() again");
        }
        Ok(())
    }
}

#[pymethods]
impl Observer {
    /// Call the callback again from now on. Events in between are not made up for.
    fn enable(&self, py: Python<'_>) -> PyResult<()> {
        self.set_enabled(py, true)
    }

    /// Stop calling the callback until `enable()`.
    fn disable(&self, py: Python<'_>) -> PyResult<()> {
        self.set_enabled(py, false)
    }

    /// Stop calling the callback for good. Closing again does nothing.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.world.bind(py).lock()?.observers.close(self.id);
        Ok(())
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Any<'py>> {
        self.callback.bind(args.py()).call(args, kwargs)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.callback)?;
        visit.call(&self.world)
    }
}

/// The event of a name that `_events` gives, and the types of the query that fire it.
fn triggers(name: &str, class: &Any<'_>, query: &Query) -> PyResult<(Event, Types)> {
    let (py, world) = (class.py(), query.world.get());
    let role = |ty: &TypeId| world.schema(py, *ty).get().role;
    let having =
        |wanted: fn(Role) -> bool| query.having.iter().copied().filter(move |ty| wanted(role(ty)));
    let selected: Types =
        query.items.iter().filter(|item| !item.optional).map(|item| item.ty).collect();
    let or_having =
        |wanted| if selected.is_empty() { having(wanted).collect() } else { selected.clone() };
    let with_tags = || (or_having(|role| role != Role::Relation), "a component or a tag");
    let with_values =
        || (or_having(|role| !matches!(role, Role::Relation | Role::Tag)), "a component");
    let relations = || {
        (
            query.related.iter().copied().chain(having(|role| role == Role::Relation)).collect(),
            "a relation",
        )
    };
    let (event, (mut types, needed)): (_, (Types, _)) = match name {
        "OnAdd" => (Event::Add, with_tags()),
        "OnRemove" => (Event::Remove, with_tags()),
        "OnSet" => (Event::Set, with_values()),
        "OnChanged" => (Event::Changed, with_values()),
        "OnRelationSet" => (Event::RelationSet, relations()),
        "OnRelationRemove" => (Event::RelationRemove, relations()),
        "OnEnter" => return Ok((Event::Enter, Types::new())),
        "OnExit" => return Ok((Event::Exit, Types::new())),
        "structural" => return Ok((Event::Structural, Types::new())),
        _ => return Ok((Event::Triggered, smallvec::smallvec![world.know_any(class)?.ty])),
    };
    if types.is_empty() {
        bail!(
            EcsTypeError,
            "nothing here could fire {name}; observe {needed}, or a query that requires one"
        );
    }
    types.sort_unstable();
    types.dedup();
    Ok((event, types))
}

#[pymethods]
impl Query {
    /// Registers an observer of this query. `_observing` has checked the arguments.
    fn _observe(
        slf: &Bound<'_, Self>,
        named: (String, Any<'_>),
        callback: Py<PyAny>,
        entity: Option<&Any<'_>>,
        user_data: Py<PyAny>,
        existing: bool,
    ) -> PyResult<Observer> {
        let (py, query, (name, class)) = (slf.py(), slf.get(), named);
        let ((event, triggers), entity) =
            (triggers(&name, &class, query)?, entity.map(entity_of).transpose()?);
        let listener = Listener {
            callback: callback.clone_ref(py),
            event: class.unbind(),
            query: slf.clone().unbind(),
            user_data,
        };
        let listener = Obj::held(Bound::new(py, listener)?.as_any());
        let observer = observers::Observer {
            event,
            query: query.core.clone(),
            triggers,
            entity,
            is_enabled: true,
            callback: listener,
        };
        let id = observe(query.world.bind(py), observer, existing)?;
        Ok(Observer { world: query.world.clone_ref(py), id, callback })
    }

    /// The selected components of an entity, for `ObserverEvent.row`.
    fn _row<'py>(&self, entity: &Any<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let (py, entity) = (entity.py(), entity_of(entity)?);
        let found = self.find_row(py, &*self.world.bind(py).lock()?, entity);
        self.make_row(py, None, found)
    }
}

#[pymethods]
impl WorldBase {
    /// Refuses a query of another world.
    fn _check_own(slf: &World<'_>, query: &Query) -> PyResult<()> {
        if !query.world.is(slf) {
            bail!(
                EcsValueError,
                "this query belongs to another world; build it with this world's query()"
            );
        }
        Ok(())
    }
}

const SLOTS: [&str; 14] = [
    "_stopped",
    "_query",
    "world",
    "entity",
    "event",
    "user_data",
    "type",
    "value",
    "old",
    "relation",
    "old_target",
    "new_target",
    "payload",
    "origin",
];

/// Calls a listener, and says whether it stopped the event.
#[inline]
pub fn call(world: &World<'_>, listener: &Obj, notice: &Notice<'_, Obj>) -> PyResult<bool> {
    static EVENT: PyOnceLock<Record<14>> = PyOnceLock::new();
    let py = world.py();
    let listener = listener.bind(py).cast_exact::<Listener>()?.get();
    let (none, entity) =
        (|| py.None().into_bound(py), (notice.entity as i64).into_bound_py_any(py)?);
    let held = |object: &Py<PyAny>| object.bind(py).clone();
    let mut slots: [Any<'_>; 14] = std::array::from_fn(|at| match at {
        1 => held(listener.query.as_any()),
        2 => world.as_any().clone(),
        3 => entity.clone(),
        4 => held(&listener.event),
        5 => held(&listener.user_data),
        _ => none(),
    });
    match notice.detail {
        Detail::Structure { kind, target } => {
            return call_structural(world, listener, notice, kind, target);
        }
        Detail::Nothing => {}
        Detail::Values { value, old } => {
            let schema = world.get().schema(py, notice.ty);
            slots[6] = world.get().class_of(py, notice.ty);
            for (slot, cells) in slots[7..].iter_mut().zip([value, old]) {
                if let Some(cells) = cells.filter(|_| schema.get().role != Role::Tag) {
                    *slot =
                        detached(&schema, row_of(cells.len(), |at| Cell::clone(&cells[at])), true)?;
                }
            }
        }
        Detail::Targets { old, new } => {
            slots[9] = world.get().class_of(py, notice.ty);
            (slots[10], slots[11]) = (old.into_bound_py_any(py)?, new.into_bound_py_any(py)?);
        }
        Detail::Payload { payload, origin } => {
            slots[12] = payload.bind(py).clone();
            slots[13] =
                if origin == notice.entity { entity } else { origin.into_bound_py_any(py)? };
        }
    }
    let record = EVENT.get_or_try_init(py, || {
        Record::new(python_half!(py, "_events", "ObserverEvent")?, SLOTS)
    })?;
    let event = record.make(slots)?;
    listener.callback.bind(py).call1((&event,))?;
    Ok(record.is_set(&event, 0))
}

fn call_structural(
    world: &World<'_>,
    listener: &Listener,
    &Notice { entity, ty, .. }: &Notice<'_, Obj>,
    kind: ChangeKind,
    target: Option<u64>,
) -> PyResult<bool> {
    let is_tag = || world.get().schema(world.py(), ty).get().role == Role::Tag;
    let kind = match kind {
        ChangeKind::ComponentAdded if is_tag() => ChangeKind::TagAdded,
        ChangeKind::ComponentRemoved if is_tag() => ChangeKind::TagRemoved,
        kind => kind,
    };
    let method =
        listener.callback.bind(world.py()).cast::<PyTuple>()?.get_item(kind as usize - 1)?;
    match (kind, target) {
        _ if method.is_none() => Ok(method),
        (ChangeKind::EntityCreated | ChangeKind::EntityDestroyed, _) => method.call1((entity,)),
        (_, None) => method.call1((entity, ty)),
        (_, Some(target)) => method.call1((entity, ty, target)),
    }
    .map(|_| false)
}

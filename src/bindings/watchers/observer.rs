//! `Observer`, and how one is registered.

use crate::bindings::calls::query::Query;
use crate::bindings::convert::ids::entity_of;
use crate::bindings::model::listener::Listener;
use crate::bindings::model::schema::Role;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::macros::closes_on_exit;
use crate::bindings::runtime::object::Obj;
use crate::observers::{self, Event, ObserverId};
use crate::stack;
use crate::storage::{TypeId, Types};
use crate::world::{Host, observe};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

/// A registered callback. It stays until it is closed, whether or not this object is kept.
#[pyclass(frozen, weakref, module = "ecsreact")]
pub struct Observer {
    world: Py<WorldBase>,
    #[pyo3(get, name = "_id")]
    id: ObserverId,
    callback: Obj,
}

unsafe_shared_under_gil!(Observer);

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
        // Stacked decorators make each observer the callback of the next.
        let mut callback = self.callback.bind(args.py());
        while let Ok(inner) = callback.cast_exact::<Self>() {
            callback = inner.get().callback.bind(args.py());
        }
        stack::with_room(|| callback.call(args, kwargs))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.callback.visit(&visit)?;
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
        let listener = Listener::new(
            callback.clone_ref(py),
            class.unbind(),
            slf.clone().into_any().unbind(),
            user_data,
        );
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
        Ok(Observer {
            world: query.world.clone_ref(py),
            id,
            callback: Obj::held(callback.bind(py)),
        })
    }

    /// The selected components of an entity, for `ObserverEvent.row`.
    fn _row<'py>(&self, entity: &Any<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let (py, entity) = (entity.py(), entity_of(entity)?);
        let found = self.find_row(py, &mut *self.world.bind(py).lock()?, entity);
        self.make_row(py, None, found)
    }
}

#[pymethods]
impl WorldBase {
    /// Calls `callback()` after each tick until `_close_observer`. Neither waits for the world.
    fn _after_tick(slf: &World<'_>, callback: &Any<'_>) -> ObserverId {
        let (query, triggers, callback) = (Default::default(), Types::new(), Obj::held(callback));
        let observer = observers::Observer {
            event: Event::Ticked,
            query,
            triggers,
            entity: None,
            is_enabled: true,
            callback,
        };
        slf.lock_past_gate().register(observer, &[])
    }

    fn _close_observer(slf: &World<'_>, id: ObserverId) {
        slf.lock_past_gate().observers.close(id);
    }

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

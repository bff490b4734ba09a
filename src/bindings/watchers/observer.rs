//! `Observer`, and how one is registered.

use crate::bindings::calls::query::Query;
use crate::bindings::convert::ids::entity_of;
use crate::bindings::model::deep_values::watch;
use crate::bindings::model::listener::Listener;
use crate::bindings::model::schema::Role;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::macros::{closes_on_exit, docstring};
use crate::bindings::runtime::object::Obj;
use crate::observers::triggers::{Needed, RequiredTypes};
use crate::observers::{self, Event, ObserverId};
use crate::stack;
use crate::storage::{TypeId, Types};
use crate::world::{Host, observe};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

#[doc = docstring!("Observer")]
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
    #[doc = docstring!("Observer.enable")]
    fn enable(&self, py: Python<'_>) -> PyResult<()> {
        self.set_enabled(py, true)
    }

    #[doc = docstring!("Observer.disable")]
    fn disable(&self, py: Python<'_>) -> PyResult<()> {
        self.set_enabled(py, false)
    }

    #[doc = docstring!("Observer.close")]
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

/// The event that goes by a name. Any other name is that of one of the program's event classes.
fn event_named(name: &str) -> Event {
    match name {
        "OnAdd" => Event::Add,
        "OnRemove" => Event::Remove,
        "OnSet" => Event::Set,
        "OnChanged" => Event::Changed,
        "OnRelationSet" => Event::RelationSet,
        "OnRelationRemove" => Event::RelationRemove,
        "OnEnter" => Event::Enter,
        "OnExit" => Event::Exit,
        "structural" => Event::Structural,
        _ => Event::Triggered,
    }
}

fn required_types(py: Python<'_>, query: &Query) -> RequiredTypes {
    let selected = query.items.iter().filter(|item| !item.optional);
    let mut required = RequiredTypes {
        selected: selected.map(|item| item.ty).collect(),
        components: Types::new(),
        tags: Types::new(),
        relations: query.related.clone(),
        valued_relations: Types::new(),
    };
    for &ty in &query.having {
        match query.world.get().schema(py, ty).get().role {
            Role::Tag => required.tags.push(ty),
            Role::Relation => required.relations.push(ty),
            _ => required.components.push(ty),
        }
    }
    let has_fields = |ty: &TypeId| !query.world.get().schema(py, *ty).get().fields.is_empty();
    required.valued_relations = required.relations.iter().copied().filter(has_fields).collect();
    required
}

#[cold]
fn cannot_fire<T>(name: &str, needed: Needed) -> PyResult<T> {
    let needed = match needed {
        Needed::ComponentOrTag => "a component or a tag",
        Needed::Component if name == "OnChanged" => "a component or a relation with fields",
        Needed::Component => "a component",
        Needed::Relation => "a relation",
    };
    bail!(
        EcsTypeError,
        "nothing here could fire {name}; observe {needed}, or a query that requires one"
    )
}

#[pymethods]
impl Query {
    /// Registers an observer of this query. `named` is the event's name and its class. The
    /// Python half has checked the arguments.
    fn _observe(
        slf: &Bound<'_, Self>,
        named: (String, Any<'_>),
        callback: Py<PyAny>,
        entity: Option<&Any<'_>>,
        user_data: Py<PyAny>,
        existing: bool,
    ) -> PyResult<Observer> {
        let py = slf.py();
        let query = slf.get();
        let (name, class) = named;
        let event = event_named(&name);
        let triggers: Types = if event == Event::Triggered {
            smallvec::smallvec![query.world.get().know_any(&class)?.ty]
        } else {
            required_types(py, query)
                .triggers(event)
                .or_else(|needed| cannot_fire(&name, needed))?
        };
        let entity = entity.map(entity_of).transpose()?;
        let _watching = watch(query.world.bind(py), &triggers)?;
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
        let py = entity.py();
        let entity = entity_of(entity)?;
        let found = self.find_row(py, &mut *self.world.bind(py).lock()?, entity);
        self.make_row(py, None, found)
    }
}

#[pymethods]
impl WorldBase {
    /// Calls `callback()` after each tick until `_close_observer`. Neither waits for the world.
    fn _after_tick(slf: &World<'_>, callback: &Any<'_>) -> ObserverId {
        let observer = observers::Observer {
            event: Event::Ticked,
            query: Default::default(),
            triggers: Types::new(),
            entity: None,
            is_enabled: true,
            callback: Obj::held(callback),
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

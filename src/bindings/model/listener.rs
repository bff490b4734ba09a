//! Calls an observer's callback with its event.

use crate::bindings::model::instance::Instance;
use crate::bindings::model::schema::{Role, detached};
use crate::bindings::model::world::World;
use crate::bindings::runtime::gil::{GilCell, unsafe_shared_under_gil};
use crate::bindings::runtime::ints::overwrite_int;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::record::Record;
use crate::bindings::runtime::slots::is_unshared;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Entity, row_of};
use crate::tracking::ChangeKind;
use crate::world::{Detail, Notice};
use crate::{shortcuts, stack};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};

/// What the core holds for an observer.
#[pyclass(frozen, module = "ecsreact._core")]
pub struct Listener {
    /// For a structural observer, a tuple with a method or `None` for each `ChangeKind`.
    callback: Py<PyAny>,
    /// What the observer was registered for, which each event shows as `event`.
    event: Py<PyAny>,
    query: Py<PyAny>,
    user_data: Py<PyAny>,
    /// The last event, if the callback did not keep it. It holds none of the program's values.
    spare: GilCell<Option<Obj>>,
}

unsafe_shared_under_gil!(Listener);

#[pymethods]
impl Listener {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.callback)?;
        visit.call(&self.event)?;
        visit.call(&self.user_data)?;
        // SAFETY: visiting runs no Python code.
        if let Some(spare) = unsafe { self.spare.get() } {
            spare.visit(&visit)?;
        }
        visit.call(&self.query)
    }
}

/// The slots of `ObserverEvent`. The constants below are positions in this list.
const SLOTS: [&str; 15] = [
    "_stopped",
    "entity",
    "type",
    "value",
    "old",
    "relation",
    "old_target",
    "new_target",
    "payload",
    "origin",
    "restoring",
    "_query",
    "world",
    "event",
    "user_data",
];
const STOPPED: usize = 0;
const ENTITY: usize = 1;
const TYPE: usize = 2;
const VALUE: usize = 3;
const OLD: usize = 4;
const RELATION: usize = 5;
const OLD_TARGET: usize = 6;
const NEW_TARGET: usize = 7;
const PAYLOAD: usize = 8;
const ORIGIN: usize = 9;
const RESTORING: usize = 10;
/// From here on, the slots are the same in all of an observer's events.
const FIXED: usize = 11;

type EventRecord = Record<{ SLOTS.len() }>;

impl Listener {
    pub fn new(
        callback: Py<PyAny>,
        event: Py<PyAny>,
        query: Py<PyAny>,
        user_data: Py<PyAny>,
    ) -> Self {
        Self { callback, event, query, user_data, spare: GilCell::default() }
    }

    /// Replaces the spare event, and returns the one that was there.
    #[inline(always)]
    fn swap_spare(&self, event: Option<Obj>) -> Option<Obj> {
        // SAFETY: a move, which runs no Python code.
        std::mem::replace(unsafe { self.spare.get() }, event)
    }

    /// An event with the observer's fixed slots filled, that no restore caused, and `None` in the rest.
    #[inline(never)]
    fn new_event(&self, world: &World<'_>, record: &EventRecord) -> PyResult<Obj> {
        let py = world.py();
        let fixed =
            [self.query.bind(py), world.as_any(), self.event.bind(py), self.user_data.bind(py)];
        let slot = |at: usize| match at.checked_sub(FIXED) {
            Some(at) => fixed[at].clone(),
            None if at == RESTORING => PyBool::new(py, false).to_owned().into_any(),
            None => py.None().into_bound(py),
        };
        Ok(Obj::held(&record.make(std::array::from_fn(slot), true)?))
    }
}

/// Calls a listener, and says whether it stopped the event.
#[inline]
pub fn call(
    world: &World<'_>,
    listener: &Obj,
    notice: &Notice<'_, Obj>,
    is_restoring: bool,
) -> PyResult<bool> {
    static RECORD: PyOnceLock<EventRecord> = PyOnceLock::new();
    let py = world.py();
    if notice.event == crate::observers::Event::Ticked {
        return stack::with_room(|| listener.bind(py).call0()).map(|_| false);
    }
    // SAFETY: `Query._observe` registers nothing else, and it registers all other events.
    let listener = unsafe { listener.bind(py).cast_unchecked::<Listener>() }.get();
    if let Detail::Structure { kind, target } = notice.detail {
        return call_structural(world, listener, notice, kind, target);
    }
    let record =
        RECORD.get_or_try_init(py, || Record::new(upcalls::observer_event_class(py)?, SLOTS))?;
    let held = match listener.swap_spare(None).filter(|spare| is_unshared(spare.bind(py))) {
        Some(spare) => spare,
        None => listener.new_event(world, record)?,
    };
    let event = held.bind(py);
    let to_release = fill_event(world, record, event, notice)?;
    if is_restoring {
        record.set(event, RESTORING, PyBool::new(py, true).to_owned().into_any());
    }
    let callback = listener.callback.bind(py);
    stack::with_room(move || callback.call1((event,)))?;
    let is_stopped = record.inspect(event, STOPPED, |stopped| !stopped.is_none());
    if shortcuts::ENABLED && !is_stopped && is_unshared(event) {
        for slot in to_release {
            record.set(event, *slot, py.None().into_bound(py));
        }
        if is_restoring {
            record.set(event, RESTORING, PyBool::new(py, false).to_owned().into_any());
        }
        listener.swap_spare(Some(held));
    }
    Ok(is_stopped)
}

/// Writes a notice into an event. Returns the slots that now hold the program's own objects, which
/// a spare event must not keep alive.
#[inline(always)]
fn fill_event(
    world: &World<'_>,
    record: &EventRecord,
    event: &Any<'_>,
    notice: &Notice<'_, Obj>,
) -> PyResult<&'static [usize]> {
    let py = world.py();
    let set = |slot, value: Any<'_>| record.set(event, slot, value);
    let is_own_origin =
        matches!(notice.detail, Detail::Payload { origin, .. } if origin == notice.entity);
    if !overwrite_entity(record, event, notice.entity, is_own_origin) {
        let entity = notice.entity.into_pyobject(py)?;
        if is_own_origin {
            set(ORIGIN, entity.clone());
        }
        set(ENTITY, entity);
    }
    let mut to_release: &[usize] = &[];
    match notice.detail {
        Detail::Nothing | Detail::Structure { .. } => {}
        Detail::Values { value, old } => {
            let schema = world.get().schema(py, notice.ty);
            if !record.inspect(event, TYPE, |last| last.is(&schema.get().class)) {
                set(TYPE, schema.get().class.bind(py).clone().into_any());
            }
            for (slot, cells) in [(VALUE, value), (OLD, old)] {
                let Some(cells) = cells.filter(|_| schema.get().role != Role::Tag) else {
                    set(slot, py.None().into_bound(py));
                    continue;
                };
                let was_refilled =
                    record.inspect(event, slot, |last| Instance::refill(last, schema.get(), cells));
                if !was_refilled {
                    let row = row_of(cells.len(), |at| cells[at].clone());
                    set(slot, detached(&schema, row, true)?);
                }
            }
            if schema.get().has_objects {
                to_release = &[VALUE, OLD];
            }
        }
        Detail::Targets { old, new } => {
            set(RELATION, world.get().class_of(py, notice.ty));
            set(OLD_TARGET, old.into_bound_py_any(py)?);
            set(NEW_TARGET, new.into_bound_py_any(py)?);
        }
        Detail::EdgeValues { target, value, old } => {
            let schema = world.get().schema(py, notice.ty);
            for (slot, cells) in [(VALUE, Some(value)), (OLD, old)] {
                let value =
                    cells.map(|cells| detached(&schema, cells.iter().cloned().collect(), true));
                set(slot, value.transpose()?.into_bound_py_any(py)?);
            }
            set(TYPE, world.get().class_of(py, notice.ty));
            set(RELATION, world.get().class_of(py, notice.ty));
            set(NEW_TARGET, target.into_pyobject(py)?);
            // The observer's next event may be about a component, which has no edge.
            to_release = &[VALUE, OLD, RELATION, NEW_TARGET];
        }
        Detail::Payload { payload, origin } => {
            set(PAYLOAD, payload.bind(py).clone());
            if !is_own_origin {
                set(ORIGIN, origin.into_bound_py_any(py)?);
            }
            to_release = &[PAYLOAD];
        }
    }
    Ok(to_release)
}

/// Writes `entity` over the last one that an unshared event had, unless the program has kept that.
/// With `is_own_origin` the same int must be the event's origin. Says whether it did.
#[inline(always)]
fn overwrite_entity(
    record: &EventRecord,
    event: &Any<'_>,
    entity: Entity,
    is_own_origin: bool,
) -> bool {
    record.inspect(event, ENTITY, |last| {
        (!is_own_origin || record.inspect(event, ORIGIN, |origin| origin.is(last)))
            // SAFETY: the event's slots are that many references, and only we hold the event.
            && unsafe { overwrite_int(last, 1 + isize::from(is_own_origin), entity.to_bits()) }
    })
}

/// Calls the method of a structural observer that is for this kind of change, if it has one.
fn call_structural(
    world: &World<'_>,
    listener: &Listener,
    &Notice { entity, ty, .. }: &Notice<'_, Obj>,
    kind: ChangeKind,
    target: Option<Entity>,
) -> PyResult<bool> {
    let is_tag = || world.get().schema(world.py(), ty).get().role == Role::Tag;
    let kind = match kind {
        ChangeKind::ComponentAdded if is_tag() => ChangeKind::TagAdded,
        ChangeKind::ComponentRemoved if is_tag() => ChangeKind::TagRemoved,
        kind => kind,
    };
    // The kinds are numbered from 1.
    let method =
        listener.callback.bind(world.py()).cast::<PyTuple>()?.get_item(kind as usize - 1)?;
    if method.is_none() {
        return Ok(false);
    }
    stack::with_room(|| match (kind, target) {
        (ChangeKind::EntityCreated | ChangeKind::EntityDestroyed, _) => method.call1((entity,)),
        (_, None) => method.call1((entity, ty)),
        (_, Some(target)) => method.call1((entity, ty, target)),
    })?;
    Ok(false)
}

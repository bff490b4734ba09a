//! The calls on one entity that programs make most. `fast_methods` makes them methods of `World`.

use crate::bindings::calls::parts::{fill_parts, removable};
use crate::bindings::calls::relations::relation_of;
use crate::bindings::calls::sink::{Sink, none, submit};
use crate::bindings::convert::ids::entity_of;
use crate::bindings::model::handle::{CachedPlace, Found};
use crate::bindings::model::registry::Known;
use crate::bindings::model::schema::{Role, Schema};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Entity, TypeId, Types};
use crate::world::{Host, Op, Parts};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

#[inline]
pub fn spawn<'py>(
    sink: &impl Sink<'py>,
    _: &[Any<'py>; 0],
    values: &[Any<'py>],
) -> PyResult<Any<'py>> {
    // The parts are filled inside the operation, because moving them would be slow.
    let mut op = Op::Spawn { entity: Entity::NONE, parts: Parts::new() };
    if let Op::Spawn { parts, .. } = &mut op {
        fill_parts(sink.world().get(), None, values, false, parts)?;
    }
    sink.submit(&mut op)?;
    op.spawned()[0].into_pyobject(sink.world().py())
}

#[inline]
pub fn despawn<'py>(sink: &impl Sink<'py>, [entity]: &[Any<'py>; 1]) -> PyResult<Any<'py>> {
    submit(sink, &mut Op::Despawn { entity: entity_of(entity)? })
}

/// `add`, or with `replace`, `set`.
#[inline(always)]
fn insert<'py>(
    sink: &impl Sink<'py>,
    entity: &Any<'py>,
    values: &[Any<'py>],
    replace: bool,
) -> PyResult<Any<'py>> {
    let entity = entity_of(entity)?;
    if sink.try_toggle_tag(entity, values, true) {
        return Ok(none(sink));
    }
    let mut op = Op::Insert { entity, parts: Parts::new(), replace };
    if let Op::Insert { parts, .. } = &mut op {
        fill_parts(sink.world().get(), Some(entity), values, replace, parts)?;
    }
    submit(sink, &mut op)
}

#[inline]
pub fn add<'py>(
    sink: &impl Sink<'py>,
    [entity]: &[Any<'py>; 1],
    values: &[Any<'py>],
) -> PyResult<Any<'py>> {
    insert(sink, entity, values, false)
}

#[inline]
pub fn set<'py>(
    sink: &impl Sink<'py>,
    [entity]: &[Any<'py>; 1],
    values: &[Any<'py>],
) -> PyResult<Any<'py>> {
    insert(sink, entity, values, true)
}

#[inline]
pub fn remove<'py>(
    sink: &impl Sink<'py>,
    [entity]: &[Any<'py>; 1],
    classes: &[Any<'py>],
) -> PyResult<Any<'py>> {
    let entity = entity_of(entity)?;
    if sink.try_toggle_tag(entity, classes, false) {
        return Ok(none(sink));
    }
    submit(sink, &mut Op::Remove { entity, types: removable(sink.world().get(), classes)? })
}

/// The type of an event that was given to `call`.
#[inline]
pub fn event_type<'a, 'py>(
    world: &'a WorldBase,
    event: &Any<'py>,
    call: &str,
) -> PyResult<Known<'a, 'py>> {
    let py = event.py();
    let known = match world.registry.find(py, event.get_type_ptr().cast()) {
        Some(known) => Some(known),
        None if event.is_instance(upcalls::event_class(py)?)? => {
            Some(world.know_any(&event.get_type())?)
        }
        None => None,
    };
    match known.filter(|known| known.schema.get().role == Role::Event) {
        Some(known) => Ok(known),
        None => bail!(
            EcsTypeError,
            "{call}() takes an instance of an Event class, not {}",
            shown(event)
        ),
    }
}

/// The relation along which an event of this class goes on.
#[inline]
pub fn bubble_of(world: &WorldBase, event: &Bound<'_, Schema>) -> PyResult<Option<TypeId>> {
    let relation = event.get().bubble.as_ref();
    relation.map(|relation| relation_of(world, relation.bind(event.py()))).transpose()
}

#[inline]
pub fn trigger<'py>(sink: &impl Sink<'py>, [entity, event]: &[Any<'py>; 2]) -> PyResult<Any<'py>> {
    let world = sink.world().get();
    let entity = entity_of(entity)?;
    let Known { ty, schema } = event_type(world, event, "trigger")?;
    let bubble = bubble_of(world, &schema)?;
    let payload = world.last_payload.copy(&schema, event)?;
    submit(sink, &mut Op::Trigger { entity, ty, payload, bubble })
}

/// `get`, or without `REQUIRED`, `try_get`.
#[inline]
pub fn get<'py, const REQUIRED: bool>(
    world: &World<'py>,
    [entity, class]: &[Any<'py>; 2],
) -> PyResult<Any<'py>> {
    let entity = entity_of(entity)?;
    let Known { ty, schema } = world.get().know_any(class)?;
    if !schema.get().is_component() {
        schema.get().expect_component(if schema.get().has_edge_values() {
            "its values are on edges, so use edge() with a target"
        } else {
            "it has no value to get, so use has()"
        })?;
    }
    // A live handle needs only the component's place, which can be read without locking.
    if schema.get().role == Role::Component
        && let Some(Some(cached)) = world.get().with_idle_data(world.py(), |data| {
            Some(CachedPlace::new(data, entity, data.storage.place(entity, ty)?))
        })
    {
        return Found::Live(cached).into_object(world, &schema);
    }
    let mut data = world.lock()?;
    let found = match data.place(entity, ty) {
        Ok(place) => Found::at(&mut data, schema.get(), entity, place),
        Err(refusal) if REQUIRED => return Err(world.refuse(&data, refusal)),
        Err(_) => return Ok(world.py().None().into_bound(world.py())),
    };
    drop(data);
    found.into_object(world, &schema)
}

#[inline]
pub fn has<'py>(
    world: &World<'py>,
    [entity]: &[Any<'py>; 1],
    classes: &[Any<'py>],
) -> PyResult<Any<'py>> {
    let entity = entity_of(entity)?;
    let mut types = Types::new();
    for class in classes {
        types.push(world.get().know(class)?.ty);
    }
    let data = world.lock()?;
    let table = data.storage.table_of(entity);
    table.is_some_and(|table| types.iter().all(|ty| table.has(*ty))).into_bound_py_any(world.py())
}

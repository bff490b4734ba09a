//! The calls on one entity that programs make most. `raw::methods` exposes them.

use crate::bindings::calls::relations::relation_of;
use crate::bindings::convert::ids::entity_of;
use crate::bindings::model::handle::CachedPlace;
use crate::bindings::model::handle::Found;
use crate::bindings::model::registry::Known;
use crate::bindings::model::schema::Role;
use crate::bindings::model::schema::sealed_copy;
use crate::bindings::model::world::World;
use crate::bindings::model::world::WorldBase;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::errors::shown;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::upcalls;
use crate::storage::{Entity, Row, Types};
use crate::world::{Host, Op, Part, Parts, perform};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyType;

/// The type that an argument of `spawn`, `add` or `set` gives to an entity.
#[inline(always)]
pub fn type_given<'a, 'py>(world: &'a WorldBase, value: &Any<'py>) -> PyResult<Known<'a, 'py>> {
    let is_class = value.is_instance_of::<PyType>();
    let class = if is_class { value.as_ptr() } else { value.get_type_ptr().cast() };
    let known = match world.registry.find(value.py(), class) {
        Some(known) => known,
        None => {
            upcalls::check_storable(value.py())?.call1((value,))?;
            world.know_any(&if is_class { value.clone() } else { value.get_type().into_any() })?
        }
    };
    let schema = known.schema.get();
    if if is_class { schema.role != Role::Tag } else { !schema.is_component() } {
        return Err(misuse(known, is_class));
    }
    Ok(known)
}

#[cold]
fn misuse(known: Known<'_, '_>, is_class: bool) -> PyErr {
    let schema = known.schema.get();
    let name = &schema.name;
    crate::bindings::runtime::errors::EcsTypeError::new_err(match schema.role {
        Role::Tag => format!("{name} is a tag; pass the class {name}, not an instance"),
        Role::Relation => format!("{name} is a relation; use relate(entity, {name}, target)"),
        Role::Event => format!("{name} is an event, which is not stored; use trigger() or emit()"),
        _ if is_class => {
            format!("{name} is a component class; pass an instance, as in {name}(...)")
        }
        _ => format!("{name} cannot be stored"),
    })
}

#[cold]
pub fn given_twice(known: Known<'_, '_>) -> PyErr {
    let name = &known.schema.get().name;
    crate::bindings::runtime::errors::ComponentExistsError::new_err(format!(
        "{name} is given twice, and an entity has one of each type; pass only one"
    ))
}

/// Fills `parts` in place: they are large, and this is on the path of every spawn.
#[inline(always)]
pub fn fill_parts(
    world: &WorldBase,
    values: &[Any<'_>],
    last_wins: bool,
    parts: &mut Parts<Obj>,
) -> PyResult<()> {
    for value in values {
        let known = type_given(world, value)?;
        let is_tag = known.schema.get().role == Role::Tag;
        let at = match parts.iter().position(|part| part.ty == known.ty) {
            Some(_) if !is_tag && !last_wins => return Err(given_twice(known)),
            Some(earlier) => {
                parts[earlier].cells.clear();
                earlier
            }
            None => {
                parts.push(Part { ty: known.ty, is_tag, cells: Row::new() });
                parts.len() - 1
            }
        };
        known.schema.get().push_cells(value, &mut parts[at].cells)?;
    }
    Ok(())
}

/// The distinct types of some classes, for `remove` and its like.
#[inline(always)]
pub fn removable(world: &WorldBase, classes: &[Any<'_>]) -> PyResult<Types> {
    let mut types = Types::new();
    for class in classes {
        let known = world.know(class)?;
        if known.schema.get().role == Role::Relation {
            known.schema.get().expect_component("use unrelate() to remove its edges")?;
        }
        if !types.contains(&known.ty) {
            types.push(known.ty);
        }
    }
    Ok(types)
}

/// Where a call's operation goes: to a world now, or into a buffer of commands.
pub trait Sink<'py> {
    fn world(&self) -> &World<'py>;
    /// A spawn's id is left in `op`.
    fn take(&self, op: &mut Op<Obj>) -> PyResult<()>;

    /// Adds or removes a lone tag without making an operation, if it can. Says whether it did.
    #[inline(always)]
    fn tag(&self, _entity: Entity, _classes: &[Any<'py>], _is_on: bool) -> bool {
        false
    }
}

impl<'py> Sink<'py> for World<'py> {
    #[inline(always)]
    fn world(&self) -> &World<'py> {
        self
    }

    #[inline(always)]
    fn tag(&self, entity: Entity, classes: &[Any<'py>], is_on: bool) -> bool {
        let [class] = classes else { return false };
        let known = class
            .is_instance_of::<PyType>()
            .then(|| self.get().registry.find(self.py(), class.as_ptr()));
        known.flatten().filter(|known| known.schema.get().role == Role::Tag).is_some_and(|tag| {
            self.get().with_idle_data(|data| data.tag_unobserved(entity, tag.ty, is_on))
                == Some(true)
        })
    }

    #[inline(always)]
    fn take(&self, op: &mut Op<Obj>) -> PyResult<()> {
        if self.get().with_idle_data(|data| data.perform_unobserved(op)) == Some(true) {
            return Ok(());
        }
        perform(self, op)
    }
}

#[inline(always)]
pub fn done<'py>(sink: &impl Sink<'py>, op: &mut Op<Obj>) -> PyResult<Any<'py>> {
    sink.take(op).map(|()| none(sink))
}

#[inline(always)]
fn none<'py>(sink: &impl Sink<'py>) -> Any<'py> {
    sink.world().py().None().into_bound(sink.world().py())
}

#[inline]
pub fn spawn<'py>(
    sink: &impl Sink<'py>,
    _: &[Any<'py>; 0],
    values: &[Any<'py>],
) -> PyResult<Any<'py>> {
    let mut op = Op::Spawn { entity: Entity::NONE, parts: Parts::new() };
    if let Op::Spawn { parts, .. } = &mut op {
        fill_parts(sink.world().get(), values, false, parts)?;
    }
    sink.take(&mut op)?;
    op.spawned()[0].into_pyobject(sink.world().py())
}

#[inline]
pub fn despawn<'py>(sink: &impl Sink<'py>, [entity]: &[Any<'py>; 1]) -> PyResult<Any<'py>> {
    done(sink, &mut Op::Despawn { entity: entity_of(entity)? })
}

#[inline(always)]
fn insert<'py>(
    sink: &impl Sink<'py>,
    entity: &Any<'py>,
    values: &[Any<'py>],
    replace: bool,
) -> PyResult<Any<'py>> {
    let entity = entity_of(entity)?;
    if sink.tag(entity, values, true) {
        return Ok(none(sink));
    }
    let mut op = Op::Insert { entity, parts: Parts::new(), replace };
    if let Op::Insert { parts, .. } = &mut op {
        fill_parts(sink.world().get(), values, replace, parts)?;
    }
    done(sink, &mut op)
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
    if sink.tag(entity, classes, false) {
        return Ok(none(sink));
    }
    done(sink, &mut Op::Remove { entity, types: removable(sink.world().get(), classes)? })
}

#[inline]
pub fn trigger<'py>(sink: &impl Sink<'py>, [entity, event]: &[Any<'py>; 2]) -> PyResult<Any<'py>> {
    let (py, world, entity) = (event.py(), sink.world().get(), entity_of(entity)?);
    let known = match world.registry.find(py, event.get_type_ptr().cast()) {
        Some(known) => Some(known),
        None if event.is_instance(upcalls::event_class(py)?)? => {
            Some(world.know_any(&event.get_type())?)
        }
        None => None,
    };
    let Some(Known { ty, schema }) = known.filter(|known| known.schema.get().role == Role::Event)
    else {
        bail!(EcsTypeError, "trigger() takes an instance of an Event class, not {}", shown(event));
    };
    let bubble = schema
        .get()
        .bubble
        .as_ref()
        .map(|relation| relation_of(world, relation.bind(py)))
        .transpose()?;
    let payload = Obj::held(&sealed_copy(&schema, event)?);
    done(sink, &mut Op::Trigger { entity, ty, payload, bubble })
}

#[inline]
pub fn get<'py, const REQUIRED: bool>(
    world: &World<'py>,
    [entity, class]: &[Any<'py>; 2],
) -> PyResult<Any<'py>> {
    let (entity, Known { ty, schema }) = (entity_of(entity)?, world.get().know_any(class)?);
    schema.get().expect_component("it has no value to get, so use has()")?;
    if schema.get().role == Role::Component
        && let Some(Some(cached)) = world.get().with_idle_data(|data| {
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
    let (entity, mut types) = (entity_of(entity)?, Types::new());
    for class in classes {
        types.push(world.get().know(class)?.ty);
    }
    let data = world.lock()?;
    let table = data.storage.table_of(entity);
    table.is_some_and(|table| types.iter().all(|ty| table.has(*ty))).into_bound_py_any(world.py())
}

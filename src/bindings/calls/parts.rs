//! The parts of a call: the components, tags and types that its arguments name.

use crate::bindings::model::deep_values::wrap_cells;
use crate::bindings::model::registry::Known;
use crate::bindings::model::schema::Role;
use crate::bindings::model::world::WorldBase;
use crate::bindings::runtime::errors::{ComponentExistsError, EcsTypeError};
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Entity, Row, Types};
use crate::world::{Part, Parts};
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
            let class = if is_class { value.clone() } else { value.get_type().into_any() };
            world.know_any(&class)?
        }
    };
    let schema = known.schema.get();
    let is_storable = if is_class { schema.role == Role::Tag } else { schema.is_component() };
    if !is_storable {
        return Err(misuse(known, is_class));
    }
    Ok(known)
}

/// The error for a class given where an instance belongs, the reverse, or a type that is not stored.
#[cold]
fn misuse(known: Known<'_, '_>, is_class: bool) -> PyErr {
    let schema = known.schema.get();
    let name = &schema.name;
    EcsTypeError::new_err(match schema.role {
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
    ComponentExistsError::new_err(format!(
        "{name} is given twice, and an entity has one of each type; pass only one"
    ))
}

/// Converts the arguments of `spawn`, `add` or `set`. A component that is given twice is refused,
/// unless `last_wins`. It fills `parts` in place: they are large, and every spawn comes this way.
/// `entity` is the one that gets them, if it exists already.
#[inline(always)]
pub fn fill_parts(
    world: &WorldBase,
    entity: Option<Entity>,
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
        if known.schema.get().is_deep() {
            wrap_cells(world, known, &mut parts[at].cells, entity)?;
        }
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

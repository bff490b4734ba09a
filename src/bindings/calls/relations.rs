//! The calls that make, remove and follow edges.

use crate::bindings::calls::query::Query;
use crate::bindings::calls::sink::{Sink, submit};
use crate::bindings::convert::ids::{entity_of, list_of};
use crate::bindings::model::class::base_class;
use crate::bindings::model::edge_handle::EdgeHandle;
use crate::bindings::model::instance::Instance;
use crate::bindings::model::schema::{Role, detached};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::Obj;
use crate::storage::room::Shortage;
use crate::storage::{End, Entity, Link, Relation, TypeId};
use crate::world::{EdgeValue, Host, Op, Refusal};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple, PyType};

/// The type of a class, which must be a relation.
#[inline(always)]
pub fn relation_of(world: &WorldBase, class: &Any<'_>) -> PyResult<TypeId> {
    let known = world.know_any(class)?;
    known.schema.get().expect(Role::Relation, "edges need a subclass of Relation")?;
    Ok(known.ty)
}

#[inline(always)]
pub fn target_of(target: &Any<'_>) -> PyResult<Entity> {
    if target.is_none() {
        bail!(
            EcsTypeError,
            "None is no target, and never means any; give an entity, or leave the target out"
        );
    }
    entity_of(target)
}

/// The relation and the value that an argument of `relate` gives: a class, or an instance of one.
pub fn edge_value_of(world: &WorldBase, given: &Any<'_>) -> PyResult<(TypeId, EdgeValue<Obj>)> {
    let py = given.py();
    if !given.is_instance_of::<PyType>() && given.is_instance(base_class(py)?)? {
        let ty = relation_of(world, &given.get_type())?;
        return Ok((ty, EdgeValue::Given(world.schema(py, ty).get().cells_of(given)?)));
    }
    let ty = relation_of(world, given)?;
    let schema = world.schema(py, ty);
    if !schema.get().has_edge_values() || !schema.get().has_defaults {
        return Ok((ty, EdgeValue::Absent));
    }
    Ok((ty, EdgeValue::Default(schema.get().cells_of(&given.call0()?)?)))
}

/// The target of a call in which it may be left out.
#[inline]
fn optional_target(rest: &[Any<'_>]) -> PyResult<Option<Entity>> {
    match rest {
        [] => Ok(None),
        [target] => target_of(target).map(Some),
        _ => bail!(EcsTypeError, "{} targets were given; make a call for each", rest.len()),
    }
}

#[inline]
pub fn relate<'py>(
    sink: &impl Sink<'py>,
    [source, relation, target]: &[Any<'py>; 3],
) -> PyResult<Any<'py>> {
    let source = entity_of(source)?;
    if let Some(known) = sink.world().get().registry.find(relation.py(), relation.as_ptr())
        && known.schema.get().role == Role::Relation
        && !known.schema.get().has_edge_values()
    {
        let link = Link { ty: known.ty, source, target: target_of(target)? };
        return submit(sink, &mut Op::link(link));
    }
    relate_in_general(sink, source, relation, target)
}

/// [`relate`] for any argument. It is apart so that a relation without fields pays nothing for them.
#[inline(never)]
fn relate_in_general<'py>(
    sink: &impl Sink<'py>,
    source: Entity,
    relation: &Any<'py>,
    target: &Any<'py>,
) -> PyResult<Any<'py>> {
    let (ty, value) = edge_value_of(sink.world().get(), relation)?;
    submit(sink, &mut Op::Link(Link { ty, source, target: target_of(target)? }, value))
}

#[inline]
pub fn unrelate<'py>(
    sink: &impl Sink<'py>,
    [source, relation]: &[Any<'py>; 2],
    rest: &[Any<'py>],
) -> PyResult<Any<'py>> {
    let source = entity_of(source)?;
    let ty = relation_of(sink.world().get(), relation)?;
    submit(sink, &mut Op::Unlink { source, ty, target: optional_target(rest)? })
}

/// Reads a relation's edges at a live entity.
fn read<R>(
    world: &World<'_>,
    entity: Entity,
    relation: &Any<'_>,
    read: impl FnOnce(&Relation, Entity) -> R,
) -> PyResult<R> {
    let ty = relation_of(world.get(), relation)?;
    let data = world.lock()?;
    data.locate(entity).map_err(|refusal| world.refuse(&data, refusal))?;
    Ok(read(data.storage.edges.of(ty), entity))
}

/// [`read`], for a list of entities.
fn list<'py>(
    world: &World<'py>,
    entity: Entity,
    relation: &Any<'_>,
    find: impl FnOnce(&Relation, Entity) -> Result<Vec<Entity>, Shortage>,
) -> PyResult<Bound<'py, PyList>> {
    list_of(world.py(), &read(world, entity, relation, find)??)
}

/// The value on an edge: a live instance, or a detached one if the relation is frozen. It is `None`
/// if `may_be_absent` and there is no such edge between the two.
fn value_on_edge<'py>(
    world: &World<'py>,
    [source, relation, target]: [&Any<'py>; 3],
    may_be_absent: bool,
) -> PyResult<Option<Any<'py>>> {
    let source = entity_of(source)?;
    let ty = relation_of(world.get(), relation)?;
    let schema = world.get().schema(world.py(), ty);
    if !schema.get().has_edge_values() {
        bail!(
            EcsTypeError,
            "{0} has no fields, so its edges have no values; declare some, or test \
             `target in world.targets(entity, {0})`",
            schema.get().name
        );
    }
    let link = Link { ty, source, target: target_of(target)? };
    let mut data = world.lock()?;
    let cells = match data.read_newest_edge(link) {
        Ok(cells) => cells,
        Err(Refusal::NoEdge(_) | Refusal::Dead(_) | Refusal::Queued(_)) if may_be_absent => {
            return Ok(None);
        }
        Err(refusal) => return Err(world.refuse(&data, refusal)),
    };
    let version = data.storage.version;
    drop(data);
    if schema.get().is_frozen {
        return detached(&schema, cells, false).map(Some);
    }
    Instance::edge(&schema, EdgeHandle::new(world, link, version)).map(Some)
}

#[pymethods]
impl WorldBase {
    #[doc = docstring!("WorldBase.edge")]
    #[pyo3(signature = (entity, relation, target, /))]
    fn edge<'py>(
        slf: &World<'py>,
        entity: &Any<'py>,
        relation: &Any<'py>,
        target: &Any<'py>,
    ) -> PyResult<Option<Any<'py>>> {
        value_on_edge(slf, [entity, relation, target], false)
    }

    #[doc = docstring!("WorldBase.try_edge")]
    #[pyo3(signature = (entity, relation, target, /))]
    fn try_edge<'py>(
        slf: &World<'py>,
        entity: &Any<'py>,
        relation: &Any<'py>,
        target: &Any<'py>,
    ) -> PyResult<Option<Any<'py>>> {
        value_on_edge(slf, [entity, relation, target], true)
    }

    #[doc = docstring!("WorldBase.target")]
    fn target(slf: &World<'_>, entity: &Any<'_>, relation: &Any<'_>) -> PyResult<Option<Entity>> {
        read(slf, entity_of(entity)?, relation, |edges, at| edges.first_other(End::Source, at))
    }

    #[doc = docstring!("WorldBase.targets")]
    fn targets<'py>(
        slf: &World<'py>,
        entity: &Any<'_>,
        relation: &Any<'_>,
    ) -> PyResult<Bound<'py, PyList>> {
        list(slf, entity_of(entity)?, relation, |edges, at| edges.all_others(End::Source, at))
    }

    #[doc = docstring!("WorldBase.sources")]
    fn sources<'py>(
        slf: &World<'py>,
        relation: &Any<'_>,
        target: &Any<'_>,
    ) -> PyResult<Bound<'py, PyList>> {
        // A wrong relation is reported before a wrong target, in the order of the arguments.
        relation_of(slf.get(), relation)?;
        list(slf, target_of(target)?, relation, |edges, at| edges.all_others(End::Target, at))
    }

    #[doc = docstring!("WorldBase.ancestors")]
    fn ancestors<'py>(
        slf: &World<'py>,
        entity: &Any<'_>,
        relation: &Any<'_>,
    ) -> PyResult<Bound<'py, PyList>> {
        list(slf, entity_of(entity)?, relation, |edges, at| edges.beyond(End::Source, at))
    }

    #[doc = docstring!("WorldBase.descendants")]
    fn descendants<'py>(
        slf: &World<'py>,
        entity: &Any<'_>,
        relation: &Any<'_>,
    ) -> PyResult<Bound<'py, PyList>> {
        list(slf, entity_of(entity)?, relation, |edges, at| edges.beyond(End::Target, at))
    }
}

#[pymethods]
impl Query {
    #[doc = docstring!("Query.related")]
    #[pyo3(signature = (relation, /, *target), text_signature = "($self, relation, target=..., /)")]
    fn related(&self, relation: &Any<'_>, target: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let ty = relation_of(self.world.get(), relation)?;
        let mut query = self.copy(relation.py());
        query.core.filter.require(ty);
        if let Some(target) = optional_target(target.as_slice())? {
            query.core.targets.push((ty, target));
        }
        query.related.push(ty);
        Ok(query)
    }
}

//! The calls that link, unlink and list many edges at once.

use crate::bindings::calls::batches::{columns_of, edge_arrays};
use crate::bindings::calls::relations::{edge_value_of, relation_of, target_of};
use crate::bindings::convert::arrays::{id_array, ids_of};
use crate::bindings::convert::ids::entity_of;
use crate::bindings::model::mistakes::check_sharing;
use crate::bindings::model::schema::Schema;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Column, Entity, Ids, room};
use crate::world::{
    BatchPart, EdgeBatch, EdgeValue, EdgeWork, FieldValues, Host, Op, Values, perform,
};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// The sources or the targets of a call.
enum Side {
    One(Entity),
    Each(Ids),
}

impl Side {
    /// `one` reads a lone id.
    fn of(given: &Any<'_>, one: fn(&Any<'_>) -> PyResult<Entity>) -> PyResult<Self> {
        if upcalls::is_one_id(given.py())?.call1((given,))?.is_truthy()? {
            return Ok(Side::One(one(given)?));
        }
        Ok(Side::Each(ids_of(given)?))
    }

    fn into_ids(self) -> Ids {
        match self {
            Side::One(entity) => Ids::from(&[entity][..]),
            Side::Each(ids) => ids,
        }
    }
}

fn repeated(entity: Entity, count: usize) -> PyResult<Ids> {
    room::ask(count * size_of::<Entity>())?;
    let mut ids = Ids::with_capacity(count);
    ids.resize(count, entity);
    Ok(ids)
}

/// A source and a target for each row. A lone id goes to every row.
fn paired(sources: &Any<'_>, targets: &Any<'_>) -> PyResult<(Ids, Ids)> {
    match (Side::of(sources, entity_of)?, Side::of(targets, target_of)?) {
        (Side::One(source), Side::Each(targets)) => Ok((repeated(source, targets.len())?, targets)),
        (Side::Each(sources), Side::One(target)) => {
            let targets = repeated(target, sources.len())?;
            Ok((sources, targets))
        }
        (Side::Each(sources), Side::Each(targets)) if sources.len() != targets.len() => bail!(
            EcsValueError,
            "the sources have length {} and the targets length {}; give a target for each source, \
             or on one side a single id that is in no list",
            sources.len(),
            targets.len()
        ),
        (sources, targets) => Ok((sources.into_ids(), targets.into_ids())),
    }
}

/// What `relation` puts on `count` edges: a class, an instance, or `arrays()`.
fn values_of(world: &World<'_>, relation: &Any<'_>, count: usize) -> PyResult<BatchPart<Obj>> {
    if relation.get_type().is(upcalls::arrays_class(world.py())?) {
        relation_of(world.get(), &upcalls::arrays::_cls(relation)?)?;
        return edge_arrays(world.get(), relation, count);
    }
    let (ty, value) = edge_value_of(world.get(), relation)?;
    let schema = world.get().schema(world.py(), ty);
    let values = match &value {
        EdgeValue::Absent => schema.get().fields.iter().map(|_| None).collect(),
        EdgeValue::Default(_) if defaults_may_vary(&schema)? => {
            let columns = default_columns(&schema, relation, count)?;
            columns.into_iter().map(|column| Some(Values::Each(column))).collect::<Vec<_>>()
        }
        _ => value.cells().iter().map(|cell| Some(Values::Same(cell.clone()))).collect(),
    };
    let named = matches!(value, EdgeValue::Given(_));
    let fields = values.into_iter().map(|values| FieldValues { values, named }).collect();
    Ok(BatchPart { ty, fields })
}

/// Whether calling the class runs a factory or other code of the program's.
fn defaults_may_vary(schema: &Bound<'_, Schema>) -> PyResult<bool> {
    let layout = schema.get().layout.bind(schema.py());
    Ok(schema.get().fields.iter().any(|field| field.factory.is_some())
        || schema.get().vectors().iter().any(|vector| vector.factory.is_some())
        || !upcalls::layout::has_plain_constructor(layout)?.is_truthy()?)
}

/// Calls the class for each of `count` edges, as single calls would.
fn default_columns(
    schema: &Bound<'_, Schema>,
    class: &Any<'_>,
    count: usize,
) -> PyResult<Vec<Column<Obj>>> {
    let schema = schema.get();
    let mut columns: Vec<_> = schema.fields.iter().map(|field| Column::new(field.kind)).collect();
    room::ask(count * columns.iter().map(Column::width).sum::<usize>())?;
    for _ in 0..count {
        for (column, cell) in columns.iter_mut().zip(&schema.cells_of(&class.call0()?)?) {
            column.push(cell);
        }
    }
    Ok(columns)
}

#[pymethods]
impl WorldBase {
    #[doc = docstring!("WorldBase.relate_batch")]
    #[pyo3(signature = (sources, relation, targets, /))]
    fn relate_batch(
        slf: &World<'_>,
        sources: &Any<'_>,
        relation: &Any<'_>,
        targets: &Any<'_>,
    ) -> PyResult<()> {
        let (sources, targets) = paired(sources, targets)?;
        let values = values_of(slf, relation, sources.len())?;
        if sources.len() > 1 {
            check_sharing(slf, std::slice::from_ref(&values))?;
        }
        let ty = values.ty;
        let work = EdgeWork::Link { targets, values };
        perform(slf, &mut Op::Edges(EdgeBatch { ty, sources, work }))
    }

    #[doc = docstring!("WorldBase.unrelate_batch")]
    #[pyo3(
        signature = (sources, relation, /, *targets),
        text_signature = "($self, sources, relation, targets=..., /)"
    )]
    fn unrelate_batch(
        slf: &World<'_>,
        sources: &Any<'_>,
        relation: &Any<'_>,
        targets: &Bound<'_, PyTuple>,
    ) -> PyResult<()> {
        let (sources, targets) = match targets.as_slice() {
            [] => (Side::of(sources, entity_of)?.into_ids(), None),
            [targets] => paired(sources, targets).map(|(sources, each)| (sources, Some(each)))?,
            _ => bail!(EcsTypeError, "unrelate_batch() takes its targets in one list or array"),
        };
        let ty = relation_of(slf.get(), relation)?;
        perform(slf, &mut Op::Edges(EdgeBatch { ty, sources, work: EdgeWork::Unlink { targets } }))
    }

    #[doc = docstring!("WorldBase.edges")]
    #[pyo3(signature = (relation, /, *, sources=None, targets=None))]
    fn edges<'py>(
        slf: &World<'py>,
        relation: &Any<'py>,
        sources: Option<&Any<'_>>,
        targets: Option<&Any<'_>>,
    ) -> PyResult<Any<'py>> {
        let py = slf.py();
        let ty = relation_of(slf.get(), relation)?;
        let ids = |given| Side::of(given, entity_of).map(Side::into_ids);
        let sources = sources.map(ids).transpose()?;
        let targets = targets.map(ids).transpose()?;
        let [sources, targets] = [&sources, &targets].map(|ids| ids.as_ref().map(|ids| &ids[..]));
        let data = slf.lock()?;
        for ids in [sources, targets].into_iter().flatten() {
            data.check_alive(ids).map_err(|refusal| slf.refuse(&data, refusal))?;
        }
        let listing = data.storage.edges.of(ty).list(sources, targets)?;
        let values = listing.values(data.storage.edge_columns(ty))?;
        drop(data);
        upcalls::edges_of_arrays(py)?.call1((
            relation,
            id_array(py, listing.sources, false)?,
            id_array(py, listing.targets, false)?,
            columns_of(&slf.get().schema(py, ty), values)?,
        ))
    }
}

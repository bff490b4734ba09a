//! Reads a whole world out as arrays, and fills a new world from them.

use super::{Edges, reserve_ids, saved_edges};
use crate::bindings::calls::batches::part_of;
use crate::bindings::calls::relations::relation_of;
use crate::bindings::convert::arrays::{array_of, id_array, ids_of};
use crate::bindings::model::deep_values::live_objects;
use crate::bindings::model::schema::{Role, Schema};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::object::Obj;
use crate::storage::{Column, Entities, Entity, Relation, TypeId, Types, room};
use crate::world::{Host, SavedTable};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A table's classes and ids.
type Table<'py> = (Bound<'py, PyTuple>, Any<'py>);

/// An array for each field, by name.
type Values<'py> = Bound<'py, PyDict>;

fn values_of<'py>(
    py: Python<'py>,
    schema: &Schema,
    columns: Vec<Column<Obj>>,
) -> PyResult<Values<'py>> {
    let arrays = PyDict::new(py);
    for (field, column) in schema.fields.iter().zip(columns) {
        arrays.set_item(&field.name, array_of(py, column, field.kind, true)?)?;
    }
    Ok(arrays)
}

#[pymethods]
impl WorldBase {
    /// The classes that an entity can have, in the order met, each with whether a table has it.
    fn _ecs_types<'py>(slf: &World<'py>) -> PyResult<Vec<(Any<'py>, bool)>> {
        let (py, world) = (slf.py(), slf.get());
        let data = slf.lock()?;
        let types = (0..data.storage.types.len()).map(TypeId::from_index);
        let types: Vec<_> = types.map(|ty| (ty, !data.storage.stores(ty).is_empty())).collect();
        drop(data);
        let types = types.into_iter();
        Ok(types
            .filter(|(ty, _)| world.schema(py, *ty).get().role != Role::Event)
            .map(|(ty, has_table)| (world.class_of(py, ty), has_table))
            .collect())
    }

    /// The spare ids, and each table's classes and ids.
    fn _tables<'py>(slf: &World<'py>) -> PyResult<(Any<'py>, Vec<Table<'py>>)> {
        let py = slf.py();
        let data = slf.lock()?;
        let entities = &data.storage.entities;
        room::ask((entities.alive() + entities.reusable()) * size_of::<Entity>())?;
        let spare = entities.spare_ids();
        let mut copies = Vec::new();
        for table in data.storage.tables.iter() {
            copies.push((table.types.clone(), table.ids.clone()));
        }
        drop(data);

        let spare = id_array(py, spare, true)?;
        let mut tables = Vec::new();
        for (types, ids) in copies {
            tables.push((slf.get().classes(py, &types)?, id_array(py, ids, true)?));
        }
        Ok((spare, tables))
    }

    /// Each field of a component, over all the tables that have it, in their order.
    fn _values<'py>(slf: &World<'py>, cls: &Any<'py>) -> PyResult<Values<'py>> {
        let py = slf.py();
        let known = slf.get().know(cls)?;
        let data = slf.lock()?;
        room::ask(data.storage.count_of(known.ty) * data.storage.value_bytes(known.ty))?;
        let mut columns = data.storage.whole_columns(known.ty);
        let owners = data.deep.has(known.ty).then(|| data.storage.ids_having(known.ty));
        drop(data);
        if let Some(ids) = owners {
            for (field, column) in columns.iter_mut().enumerate() {
                if let Column::Objects(objects) = column {
                    *objects = live_objects(slf, &ids, (known.ty, field), objects)?;
                }
            }
        }
        values_of(py, known.schema.get(), columns)
    }

    /// The sources, the targets and the values of a relation's edges, in link order.
    fn _edges<'py>(
        slf: &World<'py>,
        relation: &Any<'py>,
    ) -> PyResult<(Any<'py>, Any<'py>, Values<'py>)> {
        let ty = relation_of(slf.get(), relation)?;
        let data = slf.lock()?;
        let each = Relation::LISTING_BYTES + data.storage.edge_value_bytes(ty);
        room::ask(data.storage.edges.of(ty).len() * each)?;
        let links = data.storage.edges.of(ty).links();
        let columns = data.storage.edge_values(ty, &links);
        drop(data);

        let sources = id_array(slf.py(), links.iter().map(|link| link.source).collect(), true)?;
        let targets = id_array(slf.py(), links.iter().map(|link| link.target).collect(), true)?;
        Ok((
            sources,
            targets,
            values_of(slf.py(), slf.get().know(relation)?.schema.get(), columns)?,
        ))
    }

    /// Fills a new world. `values` has the `arrays()` of each component, over all its tables.
    fn _load(
        slf: &World<'_>,
        tick: u64,
        spare: &Any<'_>,
        tables: Vec<(Vec<Any<'_>>, Any<'_>)>,
        values: &Bound<'_, PyDict>,
        edges: Vec<Edges<'_>>,
    ) -> PyResult<()> {
        let world = slf.get();
        let mut saved = Vec::new();
        let mut counts: BTreeMap<TypeId, usize> = BTreeMap::new();
        for (classes, ids) in tables {
            let ids = ids_of(&ids)?;
            let types = classes.iter().map(|class| Ok(world.know(class)?.ty));
            let types: Types = types.collect::<PyResult<_>>()?;
            for ty in &types {
                *counts.entry(*ty).or_default() += ids.len();
            }
            saved.push(SavedTable { ids, types });
        }
        let mut parts = FxHashMap::default();
        for (ty, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            let class = world.class_of(slf.py(), ty);
            parts.insert(ty, part_of(world, &values.get_item(&class)?.unwrap_or(class), count)?);
        }
        let spare = ids_of(spare)?;
        let edges = saved_edges(slf.get(), &edges)?;

        let mut data = slf.lock()?;
        let alive: usize = saved.iter().map(|table| table.ids.len()).sum();
        room::ask((spare.len() + alive) * Entities::BYTES_EACH)?;
        data.tracking.tick = tick;
        data.load(&spare, &saved, &parts, &edges).map_err(|refusal| slf.refuse(&data, refusal))
    }

    /// Issues ids that will never be alive.
    fn _ecs_dead_ids<'py>(slf: &World<'py>, count: usize) -> PyResult<Any<'py>> {
        let (mut data, ids) = reserve_ids(slf, count)?;
        for &entity in ids.iter() {
            data.release_reserved(entity);
        }
        drop(data);
        id_array(slf.py(), ids, true)
    }
}

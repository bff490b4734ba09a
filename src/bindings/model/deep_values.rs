//! The values of deep types, on their way into a world and out of it.

use crate::bindings::deep::{Version, unwrapped};
use crate::bindings::model::registry::Known;
use crate::bindings::model::schema::{Role, Schema};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::bindings::snapshot::name_in_error;
use crate::storage::{Cell, Column, Entity, Row, TypeId, room};
use crate::world::{BatchPart, FieldAt, Part, Values, Watching, watch_deep_types};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::atomic::Ordering::Relaxed;

/// Wraps the objects that are given for one deep type.
pub struct Wrapping<'py> {
    schema: Bound<'py, Schema>,
    is_whole: bool,
    is_watched: bool,
}

impl<'py> Wrapping<'py> {
    pub fn new(world: &WorldBase, known: Known<'_, 'py>) -> PyResult<Self> {
        let py = known.schema.py();
        let is_watched = world.data.lock(py)?.deep.is_watched(known.ty);
        let is_whole = known.schema.get().role == Role::Plain;
        Ok(Self { schema: known.schema.to_owned(), is_whole, is_watched })
    }

    pub fn of(world: &World<'py>, ty: TypeId) -> PyResult<Self> {
        Self::new(world.get(), Known { ty, schema: world.get().schema(world.py(), ty) })
    }

    /// Wraps an object, which the world will keep in `field`. An error names `entity`, if given.
    pub fn object(&self, object: &mut Obj, field: usize, entity: Option<Entity>) -> PyResult<()> {
        if !object.is_compared_by_value() {
            *object =
                Version::keeping(object.bind(self.schema.py()), self.is_whole, self.is_watched)
                    .map_err(|error| self.named(error, field, entity))?;
        }
        Ok(())
    }

    /// Wraps the values of a batch of `count` rows. One object for all rows is copied for each.
    /// Among objects for each row, so is one that comes again, unless the rows `may_share`.
    /// `ids` are for an error to name, and are empty if the entities do not exist yet.
    pub fn batch(
        &self,
        part: &mut BatchPart<Obj>,
        count: usize,
        ids: &[Entity],
        may_share: bool,
    ) -> PyResult<()> {
        for (field, given) in part.fields.iter_mut().enumerate() {
            match &mut given.values {
                Some(Values::Same(Cell::Object(object))) if !object.is_compared_by_value() => {
                    room::ask(count.saturating_mul(VERSION_BYTES))?;
                    let copies = self.copies(object, field, count)?;
                    given.values = Some(Values::Each(Column::Objects(copies)));
                }
                Some(Values::Each(Column::Objects(objects))) => {
                    room::ask(count.saturating_mul(VERSION_BYTES))?;
                    let mut seen = FxHashSet::default();
                    for (row, object) in objects.iter_mut().enumerate() {
                        if may_share
                            || object.is_compared_by_value()
                            || seen.insert(object.as_ptr())
                        {
                            self.object(object, field, ids.get(row).copied())?;
                        } else {
                            *object = self.copies(object, field, 1)?.remove(0);
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn copies(&self, object: &Obj, field: usize, count: usize) -> PyResult<Vec<Obj>> {
        Version::copying(object.bind(self.schema.py()), self.is_whole, count)
            .map_err(|error| self.named(error, field, None))
    }

    fn named(&self, error: PyErr, field: usize, entity: Option<Entity>) -> PyErr {
        name_in_error(self.schema.py(), error, &self.schema.get().fields[field].label, entity)
    }
}

/// Names a field and its entity in an error that came from looking into its object.
#[cold]
pub fn name_field(world: &World<'_>, error: PyErr, (entity, ty, field): FieldAt) -> PyErr {
    let schema = world.get().schema(world.py(), ty);
    name_in_error(world.py(), error, &schema.get().fields[field].label, Some(entity))
}

/// About what a version takes, with its headers and its place in a column.
const VERSION_BYTES: usize = size_of::<Version>() + 4 * size_of::<Obj>();

/// Wraps the objects of one component of a deep type.
#[inline(never)]
pub fn wrap_cells(
    world: &WorldBase,
    known: Known<'_, '_>,
    cells: &mut [Cell<Obj>],
    entity: Option<Entity>,
) -> PyResult<()> {
    let wrapping = Wrapping::new(world, known)?;
    for (field, cell) in cells.iter_mut().enumerate() {
        if let Cell::Object(object) = cell {
            wrapping.object(object, field, entity)?;
        }
    }
    Ok(())
}

/// The program's own object for `stored`, which was read from `field`. The next look compares it.
#[inline(never)]
pub fn live_object<'py>(world: &World<'py>, field: FieldAt, stored: &Obj) -> PyResult<Any<'py>> {
    let py = world.py();
    let mut stored = stored.clone();
    while let Some(version) = Version::of(&stored) {
        let mut data = world.get().data.lock(py)?;
        if version.is_superseded() {
            let Some(current) = data.storage.object_at(field).cloned() else { break };
            stored = current;
        } else if let Some(live) = version.live(py) {
            data.deep.note(field);
            return Ok(live);
        } else {
            drop(data);
            version.revive(py)?;
        }
    }
    unwrapped(py, &stored)
}

/// Puts the program's own objects in place of the versions in one entity's component.
#[inline(never)]
pub fn live_cells(
    world: &World<'_>,
    entity: Entity,
    ty: TypeId,
    mut cells: Row<Obj>,
) -> PyResult<Row<Obj>> {
    for (field, cell) in cells.iter_mut().enumerate() {
        if let Cell::Object(object) = cell
            && Version::of(object).is_some()
        {
            *object = Obj::assigned(&live_object(world, (entity, ty, field), object)?);
        }
    }
    Ok(cells)
}

/// The program's own objects for one field of `ids`, which holds `stored`.
pub fn live_objects(
    world: &World<'_>,
    ids: &[Entity],
    (ty, field): (TypeId, usize),
    stored: &[Obj],
) -> PyResult<Vec<Obj>> {
    room::ask(size_of_val(stored))?;
    let live = |(entity, object): (&Entity, _)| {
        Ok(Obj::held(&live_object(world, (*entity, ty, field), object)?))
    };
    ids.iter().zip(stored).map(live).collect()
}

/// Puts copies in place of the versions in a detached value.
#[inline(never)]
pub fn recorded_cells(py: Python<'_>, mut cells: Row<Obj>) -> PyResult<Row<Obj>> {
    for cell in &mut cells {
        if let Cell::Object(object) = cell
            && let Some(version) = Version::of(object)
        {
            *object = Obj::assigned(&version.recorded(py)?);
        }
    }
    Ok(cells)
}

/// Gives the ids inside the objects of a clone's components their new values.
pub fn map_ids(
    world: &World<'_>,
    parts: Vec<&mut Part<Obj>>,
    new_ids: &FxHashMap<Entity, Entity>,
) -> PyResult<()> {
    let py = world.py();
    let new_ids = new_ids.iter().map(|(old, new)| (*old, *new)).into_py_dict(py)?;
    for part in parts {
        let class = world.get().class_of(py, part.ty);
        let mappers = upcalls::clone_mappers(py)?.call1((class, &new_ids))?;
        let wrapping = Wrapping::of(world, part.ty)?;
        for (field, (cell, mapper)) in part.cells.iter_mut().zip(mappers.try_iter()?).enumerate() {
            let mapper = mapper?;
            if let Cell::Object(object) = cell
                && !mapper.is_none()
            {
                *object = Obj::assigned(&mapper.call1((unwrapped(py, object)?,))?);
                wrapping.object(object, field, None)?;
            }
        }
    }
    Ok(())
}

/// Prepares the deep ones among `types` for a new watcher, which keeps the result until it starts.
pub fn watch(world: &World<'_>, types: &[TypeId]) -> PyResult<Option<Watching>> {
    world.get().has_deep_types.load(Relaxed).then(|| watch_deep_types(world, types)).transpose()
}

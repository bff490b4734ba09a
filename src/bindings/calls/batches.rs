//! The calls on many entities at once.

use crate::bindings::calls::parts::{given_twice, removable, type_given};
use crate::bindings::convert::arrays::{array_of, column_of, id_array, ids_of};
use crate::bindings::convert::field::Field;
use crate::bindings::convert::ids::entity_of;
use crate::bindings::convert::vector_field::{VectorField, Words};
use crate::bindings::deep::current_column;
use crate::bindings::model::deep_values::Wrapping;
use crate::bindings::model::mistakes::check_sharing;
use crate::bindings::model::registry::Known;
use crate::bindings::model::schema::{Role, Schema};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::{Obj, reassigned};
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Column, Entity, Ids, room};
use crate::world::{BatchPart, FieldValues, Host, Op, Values, clone_batch, perform};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

/// An argument of a batch: `arrays(T, ...)`, or an instance or a tag for all.
struct Argument<'a, 'py> {
    known: Known<'a, 'py>,
    value: &'a Any<'py>,
    is_arrays: bool,
}

/// One argument for each type. A component that is given twice is refused, unless `last_wins`.
fn arguments<'a, 'py>(
    world: &'a WorldBase,
    values: &'a [Any<'py>],
    last_wins: bool,
) -> PyResult<Vec<Argument<'a, 'py>>> {
    let mut found: Vec<Argument<'_, '_>> = Vec::new();
    for value in values {
        let is_arrays = value.get_type().is(upcalls::arrays_class(value.py())?);
        let known = if is_arrays {
            let known = world.know(&upcalls::arrays::_cls(value)?)?;
            known.schema.get().expect_component("give its arrays() to relate_batch()")?;
            known
        } else {
            type_given(world, value)?
        };
        let argument = Argument { known, value, is_arrays };
        match found.iter_mut().find(|earlier| earlier.known.ty == known.ty) {
            None => found.push(argument),
            Some(earlier) if last_wins || known.schema.get().role == Role::Tag => {
                *earlier = argument
            }
            Some(_) => return Err(given_twice(known)),
        }
    }
    Ok(found)
}

impl Argument<'_, '_> {
    /// Converts the values for `count` rows. `is_new` says of each row whether it is about to gain
    /// the component, and is called only if a field needs its default factory.
    fn part(
        &self,
        count: usize,
        is_new: impl Fn() -> PyResult<Vec<bool>>,
    ) -> PyResult<BatchPart<Obj>> {
        let ty = self.known.ty;
        let schema = self.known.schema.get();
        let named = |values| FieldValues { values: Some(values), named: true };
        if !self.is_arrays {
            let cells = schema.cells_of(self.value)?;
            let fields = cells.into_iter().map(Values::Same).map(named).collect();
            return Ok(BatchPart { ty, fields });
        }
        let unnamed = |field: &Field| FieldValues {
            values: field.default.as_ref().map(reassigned).map(Values::Same),
            named: false,
        };
        let mut fields: Vec<_> = schema.fields.iter().map(unnamed).collect();
        for given in upcalls::arrays::_convert(self.value)?.call1((count,))?.try_iter()? {
            let (index, is_each, value): (usize, bool, Any<'_>) = given?.extract()?;
            let field = schema.field(index)?;
            fields[index] = named(if is_each {
                Values::Each(column_of(field, &value, count)?)
            } else {
                Values::Same(field.cell_of(&value)?)
            });
        }
        for (field, given) in schema.fields.iter().zip(&mut fields) {
            if given.values.is_none()
                && let Some(factory) = &field.factory
            {
                let factory = factory.bind(self.value.py());
                let mut column = Column::new(field.kind);
                room::ask(count * (1 + column.width()))?;
                for is_new in is_new()? {
                    let cell =
                        if is_new { field.cell_of(&factory.call0()?)? } else { field.blank() };
                    column.push(&cell);
                }
                given.values = Some(Values::Each(column));
            }
        }
        for vector in schema.vectors() {
            let axes = &mut fields[vector.axes.clone()];
            if axes.iter().any(|axis| axis.values.is_none())
                && let Some(factory) = &vector.factory
            {
                let factory = factory.bind(self.value.py());
                let columns = default_vectors(schema, vector, factory, &is_new()?)?;
                for (axis, column) in axes.iter_mut().zip(columns) {
                    axis.values.get_or_insert(Values::Each(column));
                }
            }
        }
        Ok(BatchPart { ty, fields })
    }

    /// Wraps the objects of `part` if its type is deep. See [`Wrapping::batch`] for the rest.
    fn wrapped(
        &self,
        world: &WorldBase,
        mut part: BatchPart<Obj>,
        count: usize,
        ids: &[Entity],
        may_share: bool,
    ) -> PyResult<BatchPart<Obj>> {
        if self.known.schema.get().is_deep() {
            Wrapping::new(world, self.known)?.batch(&mut part, count, ids, may_share)?;
        }
        Ok(part)
    }

    /// Converts the values for `count` rows that all gain the component.
    fn new_part(&self, count: usize) -> PyResult<BatchPart<Obj>> {
        self.part(count, || Ok(vec![true; count]))
    }
}

/// Converts the arguments of a call that makes `count` entities.
fn parts_to_spawn(
    world: &World<'_>,
    arguments: &[Argument<'_, '_>],
    count: usize,
) -> PyResult<Vec<BatchPart<Obj>>> {
    let parts = arguments.iter().map(|argument| {
        argument.wrapped(world.get(), argument.new_part(count)?, count, &[], false)
    });
    let parts: Vec<_> = parts.collect::<PyResult<_>>()?;
    if count > 1 {
        check_sharing(world, &parts)?;
    }
    Ok(parts)
}

/// A column for each axis, with a vector from `factory` in each row that is new.
fn default_vectors(
    schema: &Schema,
    vector: &VectorField,
    factory: &Any<'_>,
    is_new: &[bool],
) -> PyResult<Vec<Column<Obj>>> {
    room::ask(is_new.len() * size_of::<Words>())?;
    let mut columns = Column::for_kinds(&schema.kinds()[vector.axes.clone()]);
    for &is_new in is_new {
        let words = if is_new {
            vector.words_of(&schema.fields, &factory.call0()?)?
        } else {
            Words::default()
        };
        for (column, cell) in columns.iter_mut().zip(&vector.cells(words)) {
            column.push(cell);
        }
    }
    Ok(columns)
}

/// The part that `arrays()`, or the class of a tag or relation, gives to `count` entities that
/// do not have it yet.
pub fn part_of(world: &WorldBase, value: &Any<'_>, count: usize) -> PyResult<BatchPart<Obj>> {
    if value.is_instance_of::<PyType>() {
        let known = world.know(value)?;
        let schema = known.schema.get();
        // A relation's fields are on its edges, and its source has only a mark.
        let fields = schema.fields.iter().filter(|_| schema.is_component());
        let fields = fields.map(|_| FieldValues { values: None, named: false });
        return Ok(BatchPart { ty: known.ty, fields: fields.collect() });
    }
    let argument = &arguments(world, std::slice::from_ref(value), false)?[0];
    argument.wrapped(world, argument.new_part(count)?, count, &[], true)
}

/// The values that `arrays()` of a relation gives to `count` edges.
pub fn edge_arrays(world: &WorldBase, value: &Any<'_>, count: usize) -> PyResult<BatchPart<Obj>> {
    let known = world.know_any(&upcalls::arrays::_cls(value)?)?;
    Argument { known, value, is_arrays: true }.new_part(count)
}

/// Read-only arrays, as a `Columns`.
pub fn columns_of<'py>(
    schema: &Bound<'py, Schema>,
    columns: Vec<Column<Obj>>,
) -> PyResult<Any<'py>> {
    let py = schema.py();
    let arrays = columns.into_iter().zip(&schema.get().fields);
    let arrays = arrays.map(|(column, field)| array_of(py, column, field.kind, false));
    let arrays = arrays.collect::<PyResult<Vec<_>>>()?;
    upcalls::columns_of_arrays(py)?.call1((schema, arrays))
}

#[pymethods]
impl WorldBase {
    #[doc = docstring!("WorldBase.spawn_batch")]
    #[pyo3(signature = (count, /, *components))]
    fn spawn_batch<'py>(
        slf: &World<'py>,
        count: &Any<'py>,
        components: &Bound<'py, PyTuple>,
    ) -> PyResult<Any<'py>> {
        let as_count = upcalls::as_count(slf.py())?;
        let count: usize = as_count.call1((count, "spawn_batch()'s count"))?.extract()?;
        let arguments = arguments(slf.get(), components.as_slice(), false)?;
        // Converting the arguments takes memory too, so ask before that.
        let data = slf.lock()?;
        let types = arguments.iter().map(|argument| argument.known.ty);
        data.check_spawns(count, types).map_err(|refusal| slf.refuse(&data, refusal))?;
        drop(data);
        let parts = parts_to_spawn(slf, &arguments, count)?;
        let mut op = Op::SpawnBatch { count, ids: Ids::default(), parts };
        perform(slf, &mut op)?;
        let Op::SpawnBatch { ids, .. } = op else { unreachable!("it was made above") };
        id_array(slf.py(), ids, true)
    }

    #[doc = docstring!("WorldBase.clone_batch")]
    #[pyo3(signature = (entity, count, /, *overrides))]
    fn clone_batch<'py>(
        slf: &World<'py>,
        entity: &Any<'py>,
        count: &Any<'py>,
        overrides: &Bound<'py, PyTuple>,
    ) -> PyResult<Any<'py>> {
        let source = entity_of(entity)?;
        let as_count = upcalls::as_count(slf.py())?;
        let count: usize = as_count.call1((count, "clone_batch()'s count"))?.extract()?;
        let arguments = arguments(slf.get(), overrides.as_slice(), false)?;
        // Converting the arguments takes memory too, so ask before that.
        let data = slf.lock()?;
        let types = arguments.iter().map(|argument| argument.known.ty);
        data.check_clones(source, count, types).map_err(|refusal| slf.refuse(&data, refusal))?;
        drop(data);
        let overrides = parts_to_spawn(slf, &arguments, count)?;
        id_array(slf.py(), clone_batch(slf, source, count, overrides)?, true)
    }

    #[doc = docstring!("WorldBase.despawn_batch")]
    fn despawn_batch(slf: &World<'_>, ids: &Any<'_>) -> PyResult<()> {
        perform(slf, &mut Op::DespawnBatch { ids: ids_of(ids)? })
    }

    #[doc = docstring!("WorldBase.get_batch")]
    fn get_batch<'py>(slf: &World<'py>, ids: &Any<'py>, r#type: &Any<'py>) -> PyResult<Any<'py>> {
        let ids = ids_of(ids)?;
        let Known { ty, schema } = slf.get().know(r#type)?;
        schema.get().expect_component("it has no values to get, so use has()")?;
        let data = slf.lock()?;
        let columns = data.read_batch(&ids, ty).map_err(|refusal| slf.refuse(&data, refusal))?;
        drop(data);
        let columns = columns.into_iter().zip(&schema.get().fields);
        let columns =
            columns.map(|(column, field)| current_column(slf.py(), column, &field.label, &ids));
        columns_of(&schema, columns.collect::<PyResult<_>>()?)
    }

    #[doc = docstring!("WorldBase.set_batch")]
    #[pyo3(signature = (ids, /, *components))]
    fn set_batch(slf: &World<'_>, ids: &Any<'_>, components: &Bound<'_, PyTuple>) -> PyResult<()> {
        let ids = ids_of(ids)?;
        let part = |argument: &Argument<'_, '_>| {
            let part = argument.part(ids.len(), || {
                let data = slf.lock()?;
                // From a callback the batch is queued, and any row may lose the component first.
                let is_new = |id: &Entity| {
                    data.gate.is_claimed() || data.storage.place(*id, argument.known.ty).is_none()
                };
                Ok(ids.iter().map(is_new).collect())
            })?;
            argument.wrapped(slf.get(), part, ids.len(), &ids, false)
        };
        let arguments = arguments(slf.get(), components.as_slice(), true)?;
        let parts: Vec<_> = arguments.iter().map(part).collect::<PyResult<_>>()?;
        if ids.iter().any(|id| *id != ids[0]) {
            check_sharing(slf, &parts)?;
        }
        perform(slf, &mut Op::SetBatch { ids, parts })
    }

    #[doc = docstring!("WorldBase.remove_batch")]
    #[pyo3(signature = (ids, /, *types))]
    fn remove_batch(slf: &World<'_>, ids: &Any<'_>, types: &Bound<'_, PyTuple>) -> PyResult<()> {
        let ids = ids_of(ids)?;
        let types = removable(slf.get(), types.as_slice())?;
        perform(slf, &mut Op::RemoveBatch { ids, types })
    }
}

//! The calls on a world as a whole, and the rarer calls on one entity.

use crate::bindings::calls::looking;
use crate::bindings::calls::parts::fill_parts;
use crate::bindings::convert::ids::{entity_of, id_if_integer, list_of};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::macros::docstring;
use crate::storage::{Entity, TypeId, room};
use crate::world::{Data, Host, Op, Parts, perform};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyIterator, PyTuple};

#[pymethods]
impl WorldBase {
    fn _reaction_limit(slf: &World<'_>) -> PyResult<usize> {
        Ok(slf.lock()?.callback_state.limit)
    }

    fn _set_reaction_limit(slf: &World<'_>, limit: usize) -> PyResult<()> {
        slf.lock()?.callback_state.limit = limit;
        Ok(())
    }

    fn _refuse_in_callback(&self, py: Python<'_>, call: &str) -> PyResult<()> {
        self.refuse_in_callback(py, call)
    }

    #[doc = docstring!("WorldBase.clone")]
    #[pyo3(signature = (entity, /, *overrides))]
    #[pyo3(name = "clone")]
    fn clone_entity(
        slf: &World<'_>,
        entity: &Any<'_>,
        overrides: &Bound<'_, PyTuple>,
    ) -> PyResult<Entity> {
        let source = entity_of(entity)?;
        let mut parts = Parts::new();
        fill_parts(slf.get(), None, overrides.as_slice(), true, &mut parts)?;
        let mut op = Op::Clone { entity: Entity::NONE, source, parts };
        perform(slf, &mut op)?;
        Ok(op.spawned()[0])
    }

    #[doc = docstring!("WorldBase.types_of")]
    fn types_of<'py>(slf: &World<'py>, entity: &Any<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let entity = entity_of(entity)?;
        let data = slf.lock()?;
        let location = data.locate(entity).map_err(|refusal| slf.refuse(&data, refusal))?;
        let mut types = data.storage.table(location.table).types.to_vec();
        types.retain(|ty| !data.storage.edges.is_relation(*ty));
        drop(data);
        slf.get().classes(slf.py(), &types)
    }

    #[doc = docstring!("WorldBase.touch")]
    fn touch(slf: &World<'_>, entity: &Any<'_>, r#type: &Any<'_>) -> PyResult<()> {
        let entity = entity_of(entity)?;
        let known = slf.get().know(r#type)?;
        known.schema.get().expect_component(if known.schema.get().has_edge_values() {
            "give the edge a new object, with relate() or through edge()"
        } else {
            "it has no value that could change"
        })?;
        if known.schema.get().is_deep() {
            return looking::touch(slf, entity, known.ty);
        }
        perform(slf, &mut Op::Touch { entity, ty: known.ty })
    }

    #[doc = docstring!("WorldBase.clear")]
    fn clear(slf: &World<'_>) -> PyResult<()> {
        perform(slf, &mut Op::Clear)
    }

    #[doc = docstring!("WorldBase.current_tick")]
    #[getter]
    fn current_tick(slf: &World<'_>) -> PyResult<u64> {
        Ok(slf.lock()?.tracking.tick)
    }

    #[doc = docstring!("WorldBase.type_index")]
    fn type_index(&self, r#type: &Any<'_>) -> PyResult<TypeId> {
        Ok(self.know(r#type)?.ty)
    }

    #[doc = docstring!("WorldBase.type_of")]
    fn type_of<'py>(&self, index: &Any<'py>) -> PyResult<Any<'py>> {
        let Some(number) = id_if_integer(index)? else {
            bail!(EcsTypeError, "a type index is an int from type_index(), not {}", shown(index));
        };
        let ty = u32::try_from(number.to_bits()).ok().map(|at| TypeId::from_index(at as usize));
        match ty.and_then(|ty| self.registry.get(index.py(), ty)) {
            Some(known) => Ok(self.class_of(index.py(), known.ty)),
            None => bail!(
                EcsIndexError,
                "no type has index {} in this world; use one from type_index()",
                shown(index)
            ),
        }
    }

    /// The part of `stats` that the core knows.
    fn _stats<'py>(slf: &World<'py>) -> PyResult<Bound<'py, PyDict>> {
        let mut data = slf.lock()?;
        data.tracking.prune();
        let Data { storage, tracking, .. } = &*data;
        let counts = [
            ("entities", storage.entities.alive() as u64),
            ("tables", storage.tables.len() as u64),
            ("memory", (storage.memory() + tracking.memory()) as u64),
            ("scans_run", tracking.counters.scans_run),
            ("rows_scanned", tracking.counters.rows_scanned),
            ("undrained_changes", tracking.undrained() as u64),
        ];
        let tracked = tracking.tracked().to_vec();
        drop(data);
        let stats = counts.into_py_dict(slf.py())?;
        stats.set_item("tracked_types", slf.get().classes(slf.py(), &tracked)?)?;
        Ok(stats)
    }

    fn __contains__(slf: &World<'_>, entity: &Any<'_>) -> PyResult<bool> {
        let Some(entity) = id_if_integer(entity)? else { return Ok(false) };
        Ok(slf.lock()?.locate(entity).is_ok())
    }

    fn __len__(slf: &World<'_>) -> PyResult<usize> {
        Ok(slf.lock()?.storage.entities.alive())
    }

    fn __iter__<'py>(slf: &World<'py>) -> PyResult<Bound<'py, PyIterator>> {
        let data = slf.lock()?;
        room::ask(data.storage.entities.alive() * size_of::<Entity>())?;
        let ids = data.storage.all_ids();
        drop(data);
        list_of(slf.py(), &ids)?.try_iter()
    }
}

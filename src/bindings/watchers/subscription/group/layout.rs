//! What a journal asks its group about the order of rows and the spare ids.

use super::SubscriptionGroup;
use crate::bindings::convert::arrays::id_array;
use crate::bindings::model::world::World;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::Obj;
use crate::storage::{Entity, IdPatch, Storage, room};
use crate::tracking::LayoutLog;
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// A length, some positions, and the id for each.
type Patch<'py> = (usize, Any<'py>, Any<'py>);
/// A table's number, its classes and its patch.
type TablePatch<'py> = (usize, Bound<'py, PyTuple>, Patch<'py>);

fn patch_of(py: Python<'_>, patch: IdPatch) -> PyResult<Patch<'_>> {
    Ok((patch.len, id_array(py, patch.positions, true)?, id_array(py, patch.ids, true)?))
}

impl SubscriptionGroup {
    fn world<'py>(&self, py: Python<'py>) -> &World<'py> {
        self.subscriptions[0].get().world.bind(py)
    }

    /// Calls `work` under the world's lock, with the group's log if it has started one.
    fn with_layout_log<R>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Option<LayoutLog>, &Storage<Obj>) -> PyResult<R>,
    ) -> PyResult<R> {
        let data = &mut *self.world(py).lock()?;
        let Some(log) = data.tracking.layout_log(&self.subscriptions[0].get().inbox) else {
            bail!(ClosedError, "this journal is closed; open it again");
        };
        work(log, &data.storage)
    }
}

#[pymethods]
impl SubscriptionGroup {
    #[doc = docstring!("SubscriptionGroup.mark_layout")]
    fn mark_layout<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let spare = self.with_layout_log(py, |log, storage| {
            room::ask(2 * storage.entities.count_spare() * size_of::<Entity>())?;
            Ok(log.insert(LayoutLog::new(storage)).spare_ids().clone())
        })?;
        id_array(py, spare, true)
    }

    #[doc = docstring!("SubscriptionGroup.layout_patches")]
    fn layout_patches<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Option<(Option<Patch<'py>>, Vec<TablePatch<'py>>)>> {
        let taken = self.with_layout_log(py, |log, storage| {
            let Some(log) = log.as_mut().filter(|log| log.can_patch(storage)) else {
                return Ok(None);
            };
            room::ask(log.patch_bytes(storage))?;
            let patch = log.take_patch(storage);
            let types = patch.tables.iter().map(|(table, _)| storage.table(*table).types.clone());
            Ok(Some((types.collect::<Vec<_>>(), patch)))
        })?;
        let Some((types, patch)) = taken else { return Ok(None) };
        let mut tables = Vec::new();
        for (types, (table, patch)) in types.iter().zip(patch.tables) {
            let classes = self.world(py).get().classes(py, types)?;
            tables.push((table.index(), classes, patch_of(py, patch)?));
        }
        Ok(Some((patch.spare.map(|spare| patch_of(py, spare)).transpose()?, tables)))
    }
}

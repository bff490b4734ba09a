//! Applies another world's changes to a replica, under ids of the replica's choosing.

use super::{Edges, links_of, reserve_ids, saved_edges};
use crate::bindings::calls::batches::part_of;
use crate::bindings::calls::relations::relation_of;
use crate::bindings::convert::arrays::{id_array, ids_of};
use crate::bindings::convert::ids::entity_of;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::Entity;
use crate::storage::room::Grow;
use crate::world::bulk::id_map::{self, AlreadyPaired};
use crate::world::{Host, Update, apply_update};
use pyo3::prelude::*;

#[pymethods]
impl WorldBase {
    /// Applies the replica's `Update` that `prepare` returns, as one operation.
    /// `accept` is called first, once the update is known to be valid.
    fn _update(slf: &World<'_>, prepare: &Any<'_>, accept: &Any<'_>) -> PyResult<()> {
        apply_update(slf, || update_of(slf.get(), &prepare.call0()?), || accept.call0().map(drop))
    }
}

/// Converts the `Update` of the Python half to that of the core.
fn update_of<'py>(world: &WorldBase, update: &Any<'py>) -> PyResult<Update<Obj>> {
    let pairs = |list: Any<'py>| list.extract::<Vec<(Any<'_>, Any<'_>)>>();
    let edges = |list: Any<'py>| list.extract::<Vec<Edges<'_>>>();

    let mut ranks = Vec::new();
    for ranks_of_relation in upcalls::update::ranks(update)?.extract::<Vec<Any<'_>>>()? {
        ranks.extend_from_slice(&ids_of(&ranks_of_relation)?.cast::<u64>());
    }
    let mut unlinked = Vec::new();
    for (relation, sources, targets) in edges(upcalls::update::unlinked(update)?)? {
        let links = links_of(relation_of(world, &relation)?, &ids_of(&sources)?, &targets)?;
        unlinked.make_room(links.len());
        unlinked.extend(links);
    }
    let mut removed = Vec::new();
    for (class, ids) in pairs(upcalls::update::removed(update)?)? {
        removed.push((world.know(&class)?.ty, ids_of(&ids)?));
    }
    let despawned = ids_of(&upcalls::update::despawned(update)?)?;
    let spawned = ids_of(&upcalls::update::spawned(update)?)?;
    let mut stored = Vec::new();
    for (ids, values) in pairs(upcalls::update::stored(update)?)? {
        let ids = ids_of(&ids)?;
        let part = part_of(world, &values, ids.len())?;
        stored.push((ids, part));
    }
    let linked = saved_edges(world, &edges(upcalls::update::linked(update)?)?)?;
    Ok(Update { unlinked, removed, despawned, spawned, stored, linked, ranks })
}

#[doc = docstring!("IdMap")]
#[pyclass(frozen, module = "ecsreact._core")]
#[derive(Default)]
pub struct IdMap {
    pairs: Lock<id_map::IdMap>,
}

#[pymethods]
impl IdMap {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[doc = docstring!("IdMap.local")]
    fn local<'py>(&self, sources: &Any<'py>) -> PyResult<Any<'py>> {
        let py = sources.py();
        let mut ids = ids_of(sources)?;
        self.pairs.lock(py)?.translate(&mut ids);
        id_array(py, ids, true)
    }

    #[doc = docstring!("IdMap.partner")]
    fn partner(&self, entity: &Any<'_>, is_local: bool) -> PyResult<Option<Entity>> {
        let id = entity_of(entity)?;
        let pairs = self.pairs.lock(entity.py())?;
        Ok(if is_local { pairs.source_of(id) } else { pairs.local_of(id) })
    }

    #[doc = docstring!("IdMap.reserve")]
    fn reserve<'py>(&self, world: &World<'py>, sources: &Any<'_>) -> PyResult<Any<'py>> {
        let py = world.py();
        let sources = ids_of(sources)?;
        self.pairs.lock(py)?.ask_for(sources.len())?;
        let (mut data, locals) = reserve_ids(world, sources.len())?;
        let outcome = self.pairs.lock(py)?.pair(&mut data, &sources, &locals);
        drop(data);
        if let Err(AlreadyPaired(source)) = outcome {
            bail!(FormatError, "this delta spawns entity {source}, which the replica already has");
        }
        id_array(py, locals, true)
    }

    #[doc = docstring!("IdMap.release")]
    fn release(&self, world: &World<'_>, sources: &Any<'_>) -> PyResult<()> {
        let sources = ids_of(sources)?;
        let mut data = world.lock()?;
        self.pairs.lock(world.py())?.release(&mut data, &sources);
        Ok(())
    }

    #[doc = docstring!("IdMap.discard")]
    fn discard(&self, sources: &Any<'_>) -> PyResult<()> {
        let ids = ids_of(sources)?;
        let mut pairs = self.pairs.lock(sources.py())?;
        for &source in ids.iter() {
            pairs.forget(source);
        }
        Ok(())
    }
}

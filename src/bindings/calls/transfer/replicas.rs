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
use crate::world::bulk::id_map::{self, AlreadyPaired, Receipt, Received};
use crate::world::{BatchPart, Host, Update, apply_update};
use pyo3::prelude::*;
use std::cell::Cell;

/// The indexes of the fields that stay as they are, though a value is given for them.
type Kept = Vec<usize>;

#[pymethods]
impl WorldBase {
    /// Applies a replica's `Update` as one operation. `prepare` returns it, with the replica's
    /// `IdMap` and whether it is the source's whole state, which takes the place of an earlier one.
    /// `accept` is called first, once the update is known to be valid.
    fn _update(slf: &World<'_>, prepare: &Any<'_>, accept: &Any<'_>) -> PyResult<()> {
        let py = slf.py();
        let pending = Cell::new(None);
        let prepare = || {
            let (given, ids, is_whole): (Any<'_>, Bound<'_, IdMap>, bool) =
                prepare.call0()?.extract()?;
            let mut update = update_of(slf.get(), &given)?;
            let receipt = ids.get().receipt(slf, &mut update, is_whole)?;
            pending.set(Some((ids, receipt)));
            Ok(update)
        };
        let accept = || {
            accept.call0()?;
            let (ids, receipt) = pending.take().expect("the update was prepared");
            ids.get().received.lock(py)?.note(receipt);
            Ok(())
        };
        apply_update(slf, prepare, accept)
    }
}

fn keep_fields(part: &mut BatchPart<Obj>, kept: &[usize]) {
    for (index, field) in part.fields.iter_mut().enumerate() {
        field.named &= !kept.contains(&index);
    }
}

/// Converts the `Update` of the Python half to that of the core.
fn update_of(world: &WorldBase, update: &Any<'_>) -> PyResult<Update<Obj>> {
    let mut ranks = Vec::new();
    for ranks_of_relation in upcalls::update::ranks(update)?.extract::<Vec<Any<'_>>>()? {
        ranks.extend_from_slice(&ids_of(&ranks_of_relation)?.cast::<u64>());
    }
    let mut unlinked = Vec::new();
    for (relation, sources, targets) in
        upcalls::update::unlinked(update)?.extract::<Vec<Edges<'_>>>()?
    {
        let links = links_of(relation_of(world, &relation)?, &ids_of(&sources)?, &targets)?;
        unlinked.make_room(links.len());
        unlinked.extend(links);
    }
    let mut removed = Vec::new();
    for (class, ids) in upcalls::update::removed(update)?.extract::<Vec<(Any<'_>, Any<'_>)>>()? {
        removed.push((world.know(&class)?.ty, ids_of(&ids)?));
    }
    let despawned = ids_of(&upcalls::update::despawned(update)?)?;
    let spawned = ids_of(&upcalls::update::spawned(update)?)?;
    let mut stored = Vec::new();
    let given: Vec<(Any<'_>, Any<'_>, Kept)> = upcalls::update::stored(update)?.extract()?;
    for (ids, values, kept) in given {
        let ids = ids_of(&ids)?;
        let mut part = part_of(world, &values, ids.len())?;
        keep_fields(&mut part, &kept);
        stored.push((ids, part));
    }
    let given: Vec<(Edges<'_>, Kept)> = upcalls::update::linked(update)?.extract()?;
    let (given, kept): (Vec<_>, Vec<_>) = given.into_iter().unzip();
    let mut linked = saved_edges(world, &given)?;
    for (edges, kept) in linked.iter_mut().zip(kept) {
        keep_fields(&mut edges.values, &kept);
    }
    Ok(Update { unlinked, removed, despawned, spawned, stored, linked, ranks })
}

#[doc = docstring!("IdMap")]
#[pyclass(frozen, module = "ecsreact._core")]
#[derive(Default)]
pub struct IdMap {
    pairs: Lock<id_map::IdMap>,
    received: Lock<Received>,
}

impl IdMap {
    /// Completes an update that `is_whole`, and asks for the memory that noting it takes.
    fn receipt(
        &self,
        world: &World<'_>,
        update: &mut Update<Obj>,
        is_whole: bool,
    ) -> PyResult<Receipt> {
        let data = world.lock()?;
        let (pairs, received) = (self.pairs.lock(world.py())?, self.received.lock(world.py())?);
        if is_whole {
            received.add_losses(&pairs, &data.storage, update)?;
        }
        if !update.despawned.is_empty() {
            pairs.ask_for(0)?;
        }
        Ok(received.receipt(&data.storage.entities, update)?)
    }
}

#[pymethods]
impl IdMap {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[doc = docstring!("IdMap.copy")]
    fn copy(&self, py: Python<'_>) -> PyResult<Self> {
        let pairs = Lock::new(self.pairs.lock(py)?.clone());
        Ok(Self { pairs, received: Lock::new(self.received.lock(py)?.clone()) })
    }

    #[doc = docstring!("IdMap.sources")]
    fn sources<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let sources = self.pairs.lock(py)?.sources()?;
        id_array(py, sources, true)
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
        self.pairs.lock(sources.py())?.forget(&ids);
        Ok(())
    }

    #[doc = docstring!("IdMap.discard_dead")]
    fn discard_dead(&self, world: &World<'_>, sources: &Any<'_>) -> PyResult<()> {
        let sources = ids_of(sources)?;
        self.pairs.lock(world.py())?.ask_for(0)?;
        let data = world.lock()?;
        self.pairs.lock(world.py())?.forget_dead(&data, &sources);
        Ok(())
    }
}

//! The private calls that saving, replicating and rolling back are built on.

use crate::bindings::calls::batches::part_of;
use crate::bindings::calls::relations::relation_of;
use crate::bindings::convert::arrays::{array_of, id_array, ids_of};
use crate::bindings::convert::ids::entity_of;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::lock::{Guard, Lock};
use crate::bindings::runtime::object::{Obj, visit_columns};
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::room::{self, Grow, rehash_bytes};
use crate::storage::{Entities, Entity, Ids, Link, Relation, Storage, TypeId};
use crate::world::{Data, Host, SavedTable, Update, apply_update, exclusively, restore};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;

/// A relation, with the sources and the targets of some of its edges.
type Edges<'py> = (Any<'py>, Any<'py>, Any<'py>);

/// A table's classes and ids.
type Table<'py> = (Bound<'py, PyTuple>, Any<'py>);

fn links_of(world: &WorldBase, edges: &[Edges<'_>]) -> PyResult<Vec<Link>> {
    let mut links = Vec::new();
    for (relation, sources, targets) in edges {
        let (ty, sources, targets) =
            (relation_of(world, relation)?, ids_of(sources)?, ids_of(targets)?);
        room::ask(sources.len() * size_of::<Link>())?;
        links.make_room(sources.len());
        links.extend(sources.iter().zip(targets.iter()).map(|(&source, &target)| Link {
            ty,
            source,
            target,
        }));
    }
    Ok(links)
}

/// A copy of a world's storage.
#[pyclass(frozen, module = "ecsreact._core")]
pub struct StorageCopy(Storage<Obj>);

unsafe_shared_under_gil!(StorageCopy);

#[pymethods]
impl StorageCopy {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit_columns(self.0.all_columns(), &visit)
    }
}

#[pymethods]
impl WorldBase {
    /// Calls `work` while other threads wait. Its own changes are queued until it returns.
    fn _exclusively<'py>(slf: &World<'py>, work: &Any<'py>) -> PyResult<Any<'py>> {
        exclusively(slf, slf.lock()?, || work.call0())
    }

    fn _copy_storage(slf: &World<'_>) -> PyResult<StorageCopy> {
        let data = slf.lock()?;
        room::ask(data.storage.memory())?;
        Ok(StorageCopy(data.storage.clone()))
    }

    /// `past` came from this world. `first` rewinds what the core does not hold.
    fn _restore(slf: &World<'_>, past: &StorageCopy, first: &Any<'_>) -> PyResult<()> {
        slf.get().was_restored.store(true, std::sync::atomic::Ordering::Relaxed);
        restore(slf, &past.0, || first.call0().map(drop))
    }

    /// One number that changes whenever an order does with no change to show for it, as at a
    /// restore, and one that does whenever ids or rows may have.
    fn _versions(slf: &World<'_>) -> PyResult<(u128, u64)> {
        let storage = &slf.lock()?.storage;
        let order = u128::from(storage.entities.epoch()) << 64 | u128::from(storage.edges.reorders);
        Ok((order, storage.version + storage.entities.steps()))
    }

    /// The spare ids, and each table's classes and ids.
    fn _tables<'py>(slf: &World<'py>) -> PyResult<(Any<'py>, Vec<Table<'py>>)> {
        let (py, data) = (slf.py(), slf.lock()?);
        let entities = &data.storage.entities;
        room::ask((entities.alive() + entities.reusable()) * size_of::<Entity>())?;
        let spare = data.storage.entities.spare_ids();
        let tables: Vec<_> = data
            .storage
            .tables
            .iter()
            .map(|table| (table.types.clone(), table.ids.clone()))
            .collect();
        drop(data);
        let tables = tables
            .into_iter()
            .map(|(types, ids)| Ok((slf.get().classes(py, &types)?, id_array(py, ids, true)?)));
        Ok((id_array(py, spare, true)?, tables.collect::<PyResult<_>>()?))
    }

    /// Each field of a component, over all the tables that have it, in their order.
    fn _values<'py>(slf: &World<'py>, cls: &Any<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (py, known, data) = (slf.py(), slf.get().know(cls)?, slf.lock()?);
        room::ask(data.storage.count_of(known.ty) * data.storage.value_bytes(known.ty))?;
        let columns = data.storage.whole_columns(known.ty);
        drop(data);
        let arrays = PyDict::new(py);
        for (field, column) in known.schema.get().fields.iter().zip(columns) {
            arrays.set_item(&field.name, array_of(py, column, field.kind, true)?)?;
        }
        Ok(arrays)
    }

    /// The sources and the targets of a relation's edges, in link order.
    fn _edges<'py>(slf: &World<'py>, relation: &Any<'py>) -> PyResult<(Any<'py>, Any<'py>)> {
        let ty = relation_of(slf.get(), relation)?;
        let data = slf.lock()?;
        room::ask(data.storage.edges.of(ty).len() * Relation::LISTING_BYTES)?;
        let links = data.storage.edges.of(ty).links();
        drop(data);
        let ends =
            |end: fn(&Link) -> Entity| id_array(slf.py(), links.iter().map(end).collect(), true);
        Ok((ends(|link| link.source)?, ends(|link| link.target)?))
    }

    /// Fills a new world. A table's parts are `arrays()`, and the classes of tags and relations.
    fn _load(
        slf: &World<'_>,
        tick: u64,
        spare: &Any<'_>,
        tables: Vec<(Any<'_>, Vec<Any<'_>>)>,
        edges: Vec<Edges<'_>>,
    ) -> PyResult<()> {
        let mut saved = Vec::new();
        for (ids, parts) in tables {
            let ids = ids_of(&ids)?;
            let parts = parts
                .iter()
                .map(|part| part_of(slf.get(), part, ids.len()))
                .collect::<PyResult<_>>()?;
            saved.push(SavedTable { ids, parts });
        }
        let (spare, links, mut data) = (ids_of(spare)?, links_of(slf.get(), &edges)?, slf.lock()?);
        let slots = spare.len() + saved.iter().map(|table| table.ids.len()).sum::<usize>();
        room::ask(slots * Entities::BYTES_EACH)?;
        data.tracking.tick = tick;
        data.load(&spare, saved, &links).map_err(|refusal| slf.refuse(&data, refusal))
    }

    /// Issues ids that will never be alive.
    fn _ecs_dead_ids<'py>(slf: &World<'py>, count: usize) -> PyResult<Any<'py>> {
        let (mut data, ids) = reserve(slf, count)?;
        ids.iter().for_each(|entity| data.release_reserved(*entity));
        drop(data);
        id_array(slf.py(), ids, true)
    }

    /// Whether this thread is running one of the world's callbacks.
    fn _ecs_is_in_callback(&self, py: Python<'_>) -> PyResult<bool> {
        let gate = &self.data.lock(py)?.gate;
        Ok(gate.is_claimed() && gate.admits_this_thread())
    }

    /// Applies the `_persistence.replica.Update` that `prepare` returns, as one operation.
    /// `accept` is called first, once the update is known to be valid.
    fn _update(slf: &World<'_>, prepare: &Any<'_>, accept: &Any<'_>) -> PyResult<()> {
        apply_update(slf, || update_of(slf.get(), &prepare.call0()?), || accept.call0().map(drop))
    }
}

/// Issues ids that are not yet alive, and keeps the world locked.
fn reserve<'a>(world: &'a World<'_>, count: usize) -> PyResult<(Guard<'a, Data<Obj>>, Ids)> {
    let (mut data, mut ids) = (world.lock()?, Ids::default());
    data.check_spawns(count, [].into_iter()).map_err(|refusal| world.refuse(&data, refusal))?;
    data.storage.entities.reserve_many(count, &mut ids);
    Ok((data, ids))
}

fn update_of<'py>(world: &WorldBase, update: &Any<'py>) -> PyResult<Update<Obj>> {
    let pairs = |list: Any<'py>| list.extract::<Vec<(Any<'_>, Any<'_>)>>();
    let removed = |(cls, ids): &(Any<'_>, Any<'_>)| -> PyResult<(TypeId, Ids)> {
        Ok((world.know(cls)?.ty, ids_of(ids)?))
    };
    let stored = |(ids, part): &(Any<'_>, Any<'_>)| {
        ids_of(ids).and_then(|ids| part_of(world, part, ids.len()).map(|part| (ids, part)))
    };
    let mut ranks = Vec::new();
    for own in upcalls::update::ranks(update)?.extract::<Vec<Any<'_>>>()? {
        ranks.extend_from_slice(&ids_of(&own)?.cast::<u64>());
    }
    Ok(Update {
        unlinked: links_of(world, &upcalls::update::unlinked(update)?.extract::<Vec<_>>()?)?,
        removed: pairs(upcalls::update::removed(update)?)?
            .iter()
            .map(removed)
            .collect::<PyResult<_>>()?,
        despawned: ids_of(&upcalls::update::despawned(update)?)?,
        spawned: ids_of(&upcalls::update::spawned(update)?)?,
        stored: pairs(upcalls::update::stored(update)?)?
            .iter()
            .map(stored)
            .collect::<PyResult<_>>()?,
        linked: links_of(world, &upcalls::update::linked(update)?.extract::<Vec<_>>()?)?,
        ranks,
    })
}

/// Pairs a source's ids with a replica's own.
#[pyclass(frozen, module = "ecsreact._core")]
#[derive(Default)]
pub struct IdMap(Lock<[FxHashMap<Entity, Entity>; 2]>);

#[pymethods]
impl IdMap {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// The local id of each source id, or 0.
    fn local<'py>(&self, sources: &Any<'py>) -> PyResult<Any<'py>> {
        let (py, mut ids) = (sources.py(), ids_of(sources)?);
        let maps = self.0.lock(py)?;
        ids.iter_mut().for_each(|id| *id = maps[0].get(id).copied().unwrap_or(Entity::NONE));
        drop(maps);
        id_array(py, ids, true)
    }

    /// The partner of a source id, or with `is_local` of a local one.
    fn partner(&self, entity: &Any<'_>, is_local: bool) -> PyResult<Option<Entity>> {
        let id = entity_of(entity)?;
        Ok(self.0.lock(entity.py())?[usize::from(is_local)].get(&id).copied())
    }

    /// Pairs each source id with a new id, for `_update` to bring to life, and returns those.
    /// It fails at a source id that is known or repeated, and `release` then undoes the others.
    fn reserve<'py>(&self, world: &World<'py>, sources: &Any<'_>) -> PyResult<Any<'py>> {
        let (py, sources) = (world.py(), ids_of(sources)?);
        let (len, capacity) = self.0.lock(py).map(|maps| (maps[0].len(), maps[0].capacity()))?;
        room::ask(2 * rehash_bytes::<(Entity, Entity)>(len, capacity, sources.len()))?;
        let (mut data, locals) = reserve(world, sources.len())?;
        let mut maps = self.0.lock(py)?;
        let [to_local, to_source] = &mut *maps;
        for (at, (source, local)) in sources.iter().zip(locals.iter()).enumerate() {
            if to_local.contains_key(source) {
                locals[at..].iter().for_each(|local| data.release_reserved(*local));
                bail!(
                    FormatError,
                    "this delta spawns entity {source}, which the replica already has"
                );
            }
            to_local.insert(*source, *local);
            to_source.insert(*local, *source);
        }
        drop((maps, data));
        id_array(py, locals, true)
    }

    /// Undoes `reserve` for those of the source ids whose partners have not come to life.
    fn release(&self, world: &World<'_>, sources: &Any<'_>) -> PyResult<()> {
        let (sources, mut data) = (ids_of(sources)?, world.lock()?);
        let [to_local, to_source] = &mut *self.0.lock(world.py())?;
        for source in sources.iter() {
            if let Some(&local) = to_local.get(source)
                && data.storage.entities.is_reserved(local)
            {
                data.release_reserved(local);
                to_local.remove(source);
                to_source.remove(&local);
            }
        }
        Ok(())
    }

    fn discard(&self, sources: &Any<'_>) -> PyResult<()> {
        let (py, sources) = (sources.py(), ids_of(sources)?);
        let [to_local, to_source] = &mut *self.0.lock(py)?;
        sources
            .iter()
            .filter_map(|source| to_local.remove(source))
            .for_each(|local| _ = to_source.remove(&local));
        Ok(())
    }
}

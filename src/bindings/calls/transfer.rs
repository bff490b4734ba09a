//! The private calls that saving and replicating are built on.

mod replicas;
mod snapshots;

pub use replicas::IdMap;

use crate::bindings::calls::batches::{edge_arrays, part_of};
use crate::bindings::calls::relations::relation_of;
use crate::bindings::convert::arrays::ids_of;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::lock::Guard;
use crate::bindings::runtime::object::Obj;
use crate::storage::room;
use crate::storage::{Entity, Ids, Link, TypeId};
use crate::world::{Data, Host, SavedEdges, exclusively};
use pyo3::prelude::*;
use pyo3::types::PyType;

/// A relation or `arrays()` of one, with the sources and the targets of some of its edges.
type Edges<'py> = (Any<'py>, Any<'py>, Any<'py>);

fn links_of(ty: TypeId, sources: &[Entity], targets: &Any<'_>) -> PyResult<Vec<Link>> {
    let targets = ids_of(targets)?;
    room::ask(sources.len() * size_of::<Link>())?;
    let ends = sources.iter().zip(targets.iter());
    Ok(ends.map(|(&source, &target)| Link { ty, source, target }).collect())
}

fn saved_edges(world: &WorldBase, edges: &[Edges<'_>]) -> PyResult<Vec<SavedEdges<Obj>>> {
    let mut saved = Vec::new();
    for (values, sources, targets) in edges {
        let sources = ids_of(sources)?;
        let convert = if values.is_instance_of::<PyType>() { part_of } else { edge_arrays };
        let values = convert(world, values, sources.len())?;
        let ty = relation_of(world, &world.class_of(targets.py(), values.ty))?;
        saved.push(SavedEdges { links: links_of(ty, &sources, targets)?, values });
    }
    Ok(saved)
}

/// Issues ids that are not yet alive, and keeps the world locked.
fn reserve_ids<'a>(world: &'a World<'_>, count: usize) -> PyResult<(Guard<'a, Data<Obj>>, Ids)> {
    let mut data = world.lock()?;
    data.check_spawns(count, [].into_iter()).map_err(|refusal| world.refuse(&data, refusal))?;
    let mut ids = Ids::default();
    data.storage.entities.reserve_many(count, &mut ids);
    Ok((data, ids))
}

#[pymethods]
impl WorldBase {
    /// Calls `work` while other threads wait. The changes that it makes are queued until it returns.
    fn _exclusively<'py>(slf: &World<'py>, work: &Any<'py>) -> PyResult<Any<'py>> {
        exclusively(slf, slf.lock()?, || work.call0())
    }

    /// Whether this thread is running one of the world's callbacks.
    fn _ecs_is_in_callback(&self, py: Python<'_>) -> PyResult<bool> {
        let gate = &self.data.lock(py)?.gate;
        Ok(gate.is_claimed() && gate.admits_this_thread())
    }
}

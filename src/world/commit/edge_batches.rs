//! Checks a batch of edges as a whole, and commits one that no observer hears.

use super::batch_cycles::first_cycle;
use super::memory::WALK_BYTES;
use crate::shortcuts;
use crate::storage::{End, Entity, Link, LinkedRow, Object, Relation, TypeId, room};
use crate::world::{Data, EdgeBatch, EdgeWork, Refusal};

/// A smaller batch is quicker as single calls.
const FEWEST_IN_BULK: usize = 16;

impl<O: Object> Data<O> {
    /// Whether each of the batch's single calls would be accepted at its turn.
    pub(super) fn check_edge_batch(&self, batch: &EdgeBatch<O>) -> Result<(), Refusal> {
        self.check_alive(&batch.sources)?;
        if let EdgeWork::Link { targets, .. } = &batch.work {
            self.check_alive(targets)?;
        }
        self.check_living_links(batch)
    }

    /// Checks the rows that link two live entities. A queued batch may have others.
    pub(super) fn check_living_links(&self, batch: &EdgeBatch<O>) -> Result<(), Refusal> {
        let EdgeWork::Link { .. } = &batch.work else { return Ok(()) };
        let is_alive = |entity: Entity| self.storage.entities.locate(entity).is_some();
        let links = batch.links().filter(|link| is_alive(link.source) && is_alive(link.target));
        let relation = self.storage.edges.of(batch.ty);
        if relation.rules.acyclic {
            let searched = if relation.rules.exclusive { 0 } else { relation.len() };
            room::ask((2 * batch.rows() + searched) * WALK_BYTES)?;
            if let Some(link) = first_cycle(relation, &links.collect::<Vec<_>>()) {
                return Err(Refusal::Cycle(link));
            }
        }
        Ok(())
    }

    /// What a batch takes for its edges, apart from moving their ends to other tables.
    pub(super) fn edge_batch_bytes(&self, batch: &EdgeBatch<O>) -> usize {
        let relation = self.storage.edges.of(batch.ty);
        let logged = self.tracking.log_bytes(batch.ty);
        let freed = size_of::<u32>() + logged;
        match &batch.work {
            EdgeWork::Link { .. } => {
                let replaced = if relation.rules.exclusive { logged } else { 0 };
                batch.rows() * (Relation::BYTES_EACH + LinkedRow::BYTES_EACH + logged + replaced)
                    + relation.rehash_bytes(batch.rows())
            }
            EdgeWork::Unlink { targets: Some(_) } => batch.rows().min(relation.len()) * freed,
            EdgeWork::Unlink { targets: None } => {
                let edges = batch.sources.iter().flat_map(|id| relation.others(End::Source, *id));
                edges.take(relation.len()).count() * (freed + size_of::<Link>())
            }
        }
    }

    #[inline(never)]
    pub(super) fn commit_edge_batch(&mut self, batch: &EdgeBatch<O>) {
        if let EdgeWork::Link { targets, .. } = &batch.work
            && shortcuts::ENABLED
            && batch.rows() >= FEWEST_IN_BULK
            && !self.storage.edges.of(batch.ty).rules.exclusive
            && self.tracking.tracker(batch.ty).is_none()
        {
            return self.link_in_bulk(batch.ty, &batch.sources, targets);
        }
        for row in 0..batch.rows() {
            self.commit(&batch.single_call(row));
        }
    }

    /// A shortcut for a relation that nothing tracks, and that is not exclusive.
    fn link_in_bulk(&mut self, ty: TypeId, sources: &[Entity], targets: &[Entity]) {
        let ends = |row: usize| [sources[row], targets[row]];
        let linked = self.storage.edges.insert_all(ty, sources.len(), ends);
        for row in linked.first_of_source {
            self.add_mark(ends(row as usize)[0], ty);
        }
        for &LinkedRow { ends: [source, target], .. } in &linked.new {
            self.observers.named.linked(Link { ty, source, target });
        }
    }
}

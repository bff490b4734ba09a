//! Checks a batch of edges as a whole, and commits one that no observer hears.

use super::batch_cycles::first_cycle;
use super::check::check_complete;
use super::memory::WALK_BYTES;
use crate::shortcuts;
use crate::storage::{End, Entity, Link, LinkedRow, Object, Relation, room};
use crate::world::{BatchPart, Data, EdgeBatch, EdgeWork, Incoming, Refusal, Values};

/// How many rows ahead the processor is asked to fetch.
const PREFETCH_DISTANCE: usize = 24;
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
        let EdgeWork::Link { values, .. } = &batch.work else { return Ok(()) };
        let is_alive = |entity: Entity| self.storage.entities.locate(entity).is_some();
        let links = batch.links().filter(|link| is_alive(link.source) && is_alive(link.target));
        let relation = self.storage.edges.of(batch.ty);
        if let Err(refusal) = check_complete(values)
            && links.clone().any(|link| !relation.has(link.source, link.target))
        {
            return Err(refusal);
        }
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
        let count = batch.rows() * relation.edges_per_link();
        let freed = size_of::<u32>() + logged;
        match &batch.work {
            EdgeWork::Link { .. } => {
                let replaced = if relation.rules.exclusive { logged } else { 0 };
                count
                    * (self.storage.edge_value_bytes(batch.ty)
                        + Relation::BYTES_EACH
                        + LinkedRow::BYTES_EACH
                        + logged
                        + replaced)
                    + relation.rehash_bytes(count)
            }
            EdgeWork::Unlink { targets: Some(_) } => count.min(relation.len()) * freed,
            EdgeWork::Unlink { targets: None } => {
                let edges = batch.sources.iter().flat_map(|id| relation.others(End::Source, *id));
                edges.take(relation.len()).count()
                    * relation.edges_per_link()
                    * (freed + size_of::<Link>())
            }
        }
    }

    #[inline(never)]
    pub(super) fn commit_edge_batch(&mut self, batch: &EdgeBatch<O>) {
        if let EdgeWork::Link { targets, values } = &batch.work
            && shortcuts::ENABLED
            && batch.rows() >= FEWEST_IN_BULK
            && !self.storage.edges.of(batch.ty).rules.exclusive
            && self.tracking.tracker(batch.ty).is_none()
        {
            return self.link_in_bulk(&batch.sources, values, targets);
        }
        for row in 0..batch.rows() {
            if let EdgeWork::Unlink { targets: Some(targets) } = &batch.work
                && row % PREFETCH_DISTANCE == 0
            {
                let rows = row..batch.rows().min(row + PREFETCH_DISTANCE);
                let relation = self.storage.edges.of(batch.ty);
                relation.fetch_for_removal(&batch.sources[rows.clone()], &targets[rows]);
            }
            self.commit(&batch.single_call(row, &self.storage));
        }
    }

    /// A shortcut for a relation that nothing tracks, and that is not exclusive.
    fn link_in_bulk(&mut self, sources: &[Entity], values: &BatchPart<O>, targets: &[Entity]) {
        let ty = values.ty;
        // Each row of a symmetric batch counts as two: its edge, and then the reverse.
        let shift = usize::from(self.storage.edges.of(ty).rules.symmetric);
        let ends = |index: usize| {
            let row = index >> shift;
            let ends = [sources[row], targets[row]];
            [ends[index & shift], ends[1 - (index & shift)]]
        };
        let linked = self.storage.edges.insert_all(ty, sources.len() << shift, ends);
        let slots = self.storage.edges.of(ty).slot_count();
        for (field, column) in self.storage.edge_columns_mut(ty).iter_mut().enumerate() {
            column.push_blanks(slots - column.len());
            let rewritten = if values.names(field) { &linked.repeated[..] } else { &[] };
            for edges in [&linked.new[..], rewritten] {
                for (index, edge) in edges.iter().enumerate() {
                    if let Some(Values::Each(given)) = &values.fields[field].values
                        && let Some(ahead) = edges.get(index + PREFETCH_DISTANCE)
                    {
                        given.prefetch(ahead.row as usize >> shift);
                    }
                    let row = edge.row as usize >> shift;
                    values.with(field, row, |cell| column.replace(edge.at as usize, cell));
                }
            }
        }
        for index in linked.first_of_source {
            self.add_mark(ends(index as usize)[0], ty);
        }
        for &LinkedRow { ends: [source, target], .. } in &linked.new {
            self.observers.named.linked(Link { ty, source, target });
        }
    }
}

//! Finds every reason to refuse an operation before anything is changed.

use crate::storage::room;
use crate::storage::{Entity, Link, Object, TypeId};
use crate::world::{BatchPart, Data, EdgeValue, Op, Refusal};

impl<O: Object> Data<O> {
    /// Whether `op` keeps the world's rules, and there is memory for it.
    #[inline(always)]
    pub fn check(&self, op: &Op<O>) -> Result<(), Refusal> {
        self.check_rules(op)?;
        Ok(self.check_memory(op)?)
    }

    #[inline(always)]
    pub(crate) fn check_rules(&self, op: &Op<O>) -> Result<(), Refusal> {
        match op {
            Op::Spawn { entity: Entity::NONE, .. } => self.check_entity_limit(1),
            Op::Insert { entity, parts, replace } => {
                let table = self.storage.table(self.locate(*entity)?.table);
                let mut added = parts.iter().filter(|part| !replace && !part.is_tag);
                match added.find(|part| table.has(part.ty)) {
                    Some(part) => Err(Refusal::Exists(*entity, part.ty)),
                    None => Ok(()),
                }
            }
            Op::Remove { entity, .. }
            | Op::Unlink { source: entity, .. }
            | Op::Trigger { entity, .. } => self.locate(*entity).map(drop),
            Op::Despawn { entity } => match self.locate(*entity) {
                Err(refusal @ Refusal::Queued(_)) => Err(refusal),
                _ => Ok(()),
            },
            Op::Touch { entity, ty } | Op::Assign { entity, ty, .. } => {
                self.place(*entity, *ty).map(drop)
            }
            Op::Link(link, value) => self.check_link(*link, value),
            Op::AssignEdge { link, .. } => self.edge_slot(*link).map(drop),
            Op::Edges(batch) => self.check_edge_batch(batch),
            Op::Clone { entity, source, .. } => self
                .locate(*source)
                .and_then(|_| self.check_entity_limit(usize::from(*entity == Entity::NONE))),
            Op::SpawnBatch { count, parts, .. } => {
                self.check_entity_limit(*count)?;
                parts.iter().try_for_each(check_complete)
            }
            Op::SetBatch { ids, parts } => {
                self.check_alive(ids).and_then(|()| self.check_values(ids, parts))
            }
            Op::RemoveBatch { ids, .. } => self.check_alive(ids),
            Op::SpawnTree(tree) => self.check_entity_limit(tree.originals.len() - tree.ids.len()),
            Op::Spawn { .. }
            | Op::Emit(_)
            | Op::DespawnBatch { .. }
            | Op::Patch { .. }
            | Op::Together(_)
            | Op::Clear
            | Op::Look
            | Op::Tick => Ok(()),
        }
    }

    /// Like [`Self::check`], for a call that was queued: it skips what has gone since.
    pub(crate) fn check_late(&self, op: &Op<O>) -> Result<(), Refusal> {
        if let Some(lost) = op.spawned().iter().find(|id| !self.storage.entities.is_reserved(**id))
        {
            return Err(Refusal::Dead(*lost));
        }
        match op {
            Op::SetBatch { ids, parts } => self.check_values(ids, parts)?,
            Op::Edges(batch) => self.check_living_links(batch)?,
            Op::SpawnBatch { .. }
            | Op::RemoveBatch { .. }
            | Op::Assign { .. }
            | Op::AssignEdge { .. } => {}
            _ => self.check_rules(op)?,
        }
        Ok(self.check_memory(op)?)
    }

    fn check_link(&self, link: Link, value: &EdgeValue<O>) -> Result<(), Refusal> {
        self.check_alive(&[link.source, link.target])?;
        let relation = self.storage.edges.of(link.ty);
        if relation.rules.acyclic
            && !relation.has(link.source, link.target)
            && relation.would_cycle(link.source, link.target)
        {
            return Err(Refusal::Cycle(link));
        }
        if value.cells().len() < self.storage.edge_kinds(link.ty).len()
            && !relation.has(link.source, link.target)
        {
            return Err(Refusal::NoEdgeValue(link.ty));
        }
        Ok(())
    }

    /// Whether every field has a value wherever a part is new.
    fn check_values(&self, ids: &[Entity], parts: &[BatchPart<O>]) -> Result<(), Refusal> {
        for part in parts {
            let lacks_part =
                |id: &Entity| self.storage.table_of(*id).is_some_and(|table| !table.has(part.ty));
            if let Err(refusal) = check_complete(part)
                && ids.iter().any(lacks_part)
            {
                return Err(refusal);
            }
        }
        Ok(())
    }

    /// Whether all of `ids` are alive.
    pub fn check_alive(&self, ids: &[Entity]) -> Result<(), Refusal> {
        ids.iter().try_for_each(|entity| self.locate(*entity).map(drop))
    }

    #[inline]
    pub(crate) fn check_entity_limit(&self, count: usize) -> Result<(), Refusal> {
        if count > self.storage.entities.ids_left() {
            return Err(Refusal::TooManyEntities(count));
        }
        Ok(())
    }

    /// Whether the world, and the machine, can hold `count` more entities of these types.
    pub fn check_spawns(
        &self,
        count: usize,
        types: impl Iterator<Item = TypeId> + Clone,
    ) -> Result<(), Refusal> {
        self.check_entity_limit(count)?;
        Ok(room::ask(self.spawn_bytes(count, types))?)
    }

    /// Reserves the ids of the entities that `op` spawns, and writes them into it.
    #[inline(always)]
    pub fn issue_ids(&mut self, op: &mut Op<O>) {
        match op {
            Op::Spawn { entity: entity @ Entity::NONE, .. }
            | Op::Clone { entity: entity @ Entity::NONE, .. } => {
                *entity = self.storage.entities.reserve();
            }
            Op::SpawnBatch { count, ids, .. } => {
                ids.reserve(*count);
                self.storage.entities.reserve_many(*count, ids);
            }
            Op::SpawnTree(tree) if tree.ids.is_empty() => {
                self.storage.entities.reserve_many(tree.originals.len(), &mut tree.ids);
            }
            _ => {}
        }
    }

    /// Ends the ids of an operation that will not happen.
    pub fn abandon(&mut self, op: &Op<O>) {
        for entity in op.spawned() {
            self.release_reserved(*entity);
        }
    }

    /// Ends an id that was issued, unless its entity has been spawned.
    pub fn release_reserved(&mut self, entity: Entity) {
        if self.storage.entities.is_reserved(entity) {
            self.storage.entities.release(entity);
            self.observers.entity_died(entity);
        }
    }
}

/// Whether the part has values for all of its fields.
pub(crate) fn check_complete<O>(part: &BatchPart<O>) -> Result<(), Refusal> {
    match part.fields.iter().position(|source| source.values.is_none()) {
        Some(field) => Err(Refusal::NoValue(part.ty, field)),
        None => Ok(()),
    }
}

//! Finds every reason to refuse an operation before anything is changed.

use super::{BatchPart, Data, Op, Refusal, memory};
use crate::storage::{Entities, Entity, Object, TypeId};

impl<O: Object> Data<O> {
    #[inline(always)]
    pub(super) fn check(&self, op: &Op<O>) -> Result<(), Refusal> {
        match op {
            Op::Spawn { .. } => self.check_room(1),
            Op::Insert { entity, parts, replace } => {
                let table = self.storage.table(self.locate(*entity)?.table);
                let mut added = parts.iter().filter(|part| !replace && !part.is_tag);
                match added.find(|part| table.has(part.ty)) {
                    Some(part) => Err(Refusal::Exists(*entity, part.ty)),
                    None => Ok(()),
                }
            }
            Op::Remove { entity, .. } => self.locate(*entity).map(drop),
            Op::Touch { entity, ty } => self.place(*entity, *ty).map(drop),
            Op::SpawnBatch { count, parts, .. } => {
                self.check_spawns(*count, parts.iter().map(|part| part.ty))?;
                parts.iter().try_for_each(check_complete)
            }
            Op::SetBatch { ids, parts } => {
                self.check_alive(ids)?;
                parts.iter().try_for_each(|part| {
                    let is_new = |entity: &Entity| self.storage.place(*entity, part.ty).is_none();
                    check_complete(part)
                        .or_else(|no| if ids.iter().any(is_new) { Err(no) } else { Ok(()) })
                })
            }
            Op::RemoveBatch { ids, .. } => self.check_alive(ids),
            Op::Despawn { .. }
            | Op::DespawnBatch { .. }
            | Op::Patch { .. }
            | Op::Clear
            | Op::Tick => Ok(()),
        }
    }

    fn check_alive(&self, ids: &[Entity]) -> Result<(), Refusal> {
        ids.iter().try_for_each(|entity| self.locate(*entity).map(drop))
    }

    #[inline]
    fn check_room(&self, count: usize) -> Result<(), Refusal> {
        if count > self.storage.entities.room() {
            return Err(Refusal::TooManyEntities(count));
        }
        Ok(())
    }

    /// Whether the world, and the machine, can hold `count` more entities of these types.
    pub fn check_spawns(
        &self,
        count: usize,
        types: impl Iterator<Item = TypeId>,
    ) -> Result<(), Refusal> {
        self.check_room(count)?;
        let type_bytes = |ty| {
            let widths = self.storage.kinds(ty).iter().map(|kind| kind.width());
            let fields: usize = widths.map(|width| width.unwrap_or(size_of::<O>())).sum();
            // Tracking adds a stamp and a shadow, and a logged change with two values.
            if self.tracking.tracked().contains(&ty) { 4 * fields + 13 } else { fields }
        };
        let each =
            Entities::BYTES_EACH + size_of::<Entity>() + types.map(type_bytes).sum::<usize>();
        match count.saturating_mul(each) {
            bytes if memory::can_hold(bytes) => Ok(()),
            bytes => Err(Refusal::OutOfMemory { count, bytes }),
        }
    }

    #[inline(always)]
    pub(super) fn issue_ids(&mut self, op: &mut Op<O>) {
        match op {
            Op::Spawn { entity, .. } => *entity = self.storage.entities.reserve(),
            Op::SpawnBatch { count, ids, .. } => {
                ids.reserve(*count);
                self.storage.entities.reserve_many(*count, ids);
            }
            _ => {}
        }
    }
}

fn check_complete<O>(part: &BatchPart<O>) -> Result<(), Refusal> {
    match part.fields.iter().position(|source| source.values.is_none()) {
        Some(field) => Err(Refusal::NoValue(part.ty, field)),
        None => Ok(()),
    }
}

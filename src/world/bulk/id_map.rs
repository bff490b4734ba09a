//! The pairs of a source world's ids with those that a replica gave the same entities.

use crate::storage::room::{self, Shortage};
use crate::storage::{Entity, Object, SlotMap};
use crate::world::Data;

/// Each of the two maps is the inverse of the other.
#[derive(Default)]
pub struct IdMap {
    to_local: SlotMap<Entity>,
    to_source: SlotMap<Entity>,
}

/// A source id that was to be paired already has a partner.
pub struct AlreadyPaired(pub Entity);

impl IdMap {
    #[inline]
    pub fn local_of(&self, source: Entity) -> Option<Entity> {
        self.to_local.get(source.to_bits())
    }

    /// Replaces each source id with its partner, or with [`Entity::NONE`].
    pub fn translate(&self, ids: &mut [Entity]) {
        for id in ids {
            *id = self.local_of(*id).unwrap_or(Entity::NONE);
        }
    }

    pub fn source_of(&self, local: Entity) -> Option<Entity> {
        self.to_source.get(local.to_bits())
    }

    /// Asks for the memory that `more` pairs take.
    pub fn ask_for(&self, more: usize) -> Result<(), Shortage> {
        room::ask(self.to_local.growth_bytes(more) + self.to_source.growth_bytes(more))
    }

    /// Pairs each source id with one of `locals`, which `data` has reserved. At a source id that is
    /// known or repeated, it stops and gives back the unused local ids. The pairs made by then
    /// stay, for [`Self::release`] to undo.
    pub fn pair<O: Object>(
        &mut self,
        data: &mut Data<O>,
        sources: &[Entity],
        locals: &[Entity],
    ) -> Result<(), AlreadyPaired> {
        debug_assert_eq!(sources.len(), locals.len());
        for (at, (&source, &local)) in sources.iter().zip(locals).enumerate() {
            if self.local_of(source).is_some() {
                for &unused in &locals[at..] {
                    data.release_reserved(unused);
                }
                return Err(AlreadyPaired(source));
            }
            self.to_local.insert(source.to_bits(), local);
            self.to_source.insert(local.to_bits(), source);
        }
        debug_assert_eq!(self.to_local.len(), self.to_source.len());
        Ok(())
    }

    /// Undoes the pairs of those source ids whose partners have not come to life.
    pub fn release<O: Object>(&mut self, data: &mut Data<O>, sources: &[Entity]) {
        for &source in sources {
            if let Some(local) = self.local_of(source)
                && data.storage.entities.is_reserved(local)
            {
                data.release_reserved(local);
                self.forget(source);
            }
        }
    }

    /// Forgets the pair of a source id, if it has one.
    #[inline]
    pub fn forget(&mut self, source: Entity) {
        if let Some(local) = self.to_local.remove(source.to_bits()) {
            self.to_source.remove(local.to_bits());
        }
    }
}

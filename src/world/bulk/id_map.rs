//! The pairs of a source world's ids with those that a replica gave the same entities.

use crate::storage::room::{self, Shortage, rehash_bytes};
use crate::storage::{Entity, Object};
use crate::world::Data;
use rustc_hash::FxHashMap;

/// Each of the two maps is the inverse of the other.
#[derive(Default)]
pub struct IdMap {
    to_local: FxHashMap<Entity, Entity>,
    to_source: FxHashMap<Entity, Entity>,
}

/// A source id that was to be paired already has a partner.
pub struct AlreadyPaired(pub Entity);

impl IdMap {
    #[inline]
    pub fn local_of(&self, source: Entity) -> Option<Entity> {
        self.to_local.get(&source).copied()
    }

    pub fn source_of(&self, local: Entity) -> Option<Entity> {
        self.to_source.get(&local).copied()
    }

    /// Asks for the memory that `more` pairs take.
    pub fn ask_for(&self, more: usize) -> Result<(), Shortage> {
        let map = &self.to_local;
        room::ask(2 * rehash_bytes::<(Entity, Entity)>(map.len(), map.capacity(), more))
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
            if self.to_local.contains_key(&source) {
                for &unused in &locals[at..] {
                    data.release_reserved(unused);
                }
                return Err(AlreadyPaired(source));
            }
            self.to_local.insert(source, local);
            self.to_source.insert(local, source);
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
        if let Some(local) = self.to_local.remove(&source) {
            self.to_source.remove(&local);
        }
    }
}

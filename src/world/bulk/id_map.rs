//! The pairs of a source world's ids with those that a replica gave the same entities.

mod received;
mod slot_set;

pub use received::{Receipt, Received};

use crate::storage::room::{self, Shortage};
use crate::storage::{Entity, Ids, Object, SlotMap};
use crate::world::Data;
use std::sync::Arc;

/// A clone shares the pairs until either changes them.
#[derive(Clone, Default)]
pub struct IdMap(Arc<Pairs>);

/// Each of the two maps is the inverse of the other.
#[derive(Clone, Default)]
struct Pairs {
    to_local: SlotMap<Entity>,
    to_source: SlotMap<Entity>,
}

/// A source id that was to be paired already has a partner.
pub struct AlreadyPaired(pub Entity);

impl IdMap {
    #[inline]
    pub fn local_of(&self, source: Entity) -> Option<Entity> {
        self.0.to_local.get(source.to_bits())
    }

    /// Replaces each source id with its partner, or with [`Entity::NONE`].
    pub fn translate(&self, ids: &mut [Entity]) {
        for id in ids {
            *id = self.local_of(*id).unwrap_or(Entity::NONE);
        }
    }

    pub fn source_of(&self, local: Entity) -> Option<Entity> {
        self.0.to_source.get(local.to_bits())
    }

    /// The source ids that have a partner, in ascending order.
    pub fn sources(&self) -> Result<Ids, Shortage> {
        room::ask(4 * self.0.to_local.len() * size_of::<Entity>())?;
        let mut sources: Ids = self.0.to_local.ids().map(Entity::from_bits).collect();
        sources.sort_unstable();
        Ok(sources)
    }

    /// Asks for the memory that any change to the pairs takes, and `more` pairs besides.
    pub fn ask_for(&self, more: usize) -> Result<(), Shortage> {
        let Pairs { to_local, to_source } = &*self.0;
        let is_shared = Arc::strong_count(&self.0) > 1;
        let copy = if is_shared { to_local.bytes() + to_source.bytes() } else { 0 };
        room::ask(copy + to_local.growth_bytes(more) + to_source.growth_bytes(more))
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
        let Pairs { to_local, to_source } = Arc::make_mut(&mut self.0);
        for (at, (&source, &local)) in sources.iter().zip(locals).enumerate() {
            if to_local.get(source.to_bits()).is_some() {
                for &unused in &locals[at..] {
                    data.release_reserved(unused);
                }
                return Err(AlreadyPaired(source));
            }
            to_local.insert(source.to_bits(), local);
            to_source.insert(local.to_bits(), source);
        }
        debug_assert_eq!(to_local.len(), to_source.len());
        Ok(())
    }

    /// Undoes the pairs of those source ids whose partners have not come to life.
    pub fn release<O: Object>(&mut self, data: &mut Data<O>, sources: &[Entity]) {
        for &source in sources {
            if let Some(local) = self.local_of(source)
                && data.storage.entities.is_reserved(local)
            {
                data.release_reserved(local);
                self.forget(&[source]);
            }
        }
    }

    /// Forgets the pairs of those source ids whose partners are not alive.
    pub fn forget_dead<O: Object>(&mut self, data: &Data<O>, sources: &[Entity]) {
        for &source in sources {
            if self.local_of(source).is_some_and(|local| data.locate(local).is_err()) {
                self.forget(&[source]);
            }
        }
    }

    /// Forgets the pairs of those source ids that have one.
    pub fn forget(&mut self, sources: &[Entity]) {
        if sources.is_empty() {
            return;
        }
        let Pairs { to_local, to_source } = Arc::make_mut(&mut self.0);
        for source in sources {
            if let Some(local) = to_local.remove(source.to_bits()) {
                to_source.remove(local.to_bits());
            }
        }
    }
}

//! The state of the ids as a whole: saving it, loading it and rewinding it.

use super::entities::{Birth, FREE, GENERATIONS, RESERVED, Slot};
use super::room::Grow;
use super::{Entities, Entity, Ids, Location, MAX_ENTITIES};

impl Entities {
    /// The next id of every slot that is not alive: first the slots that are retired, and then the
    /// others, the next to be issued last.
    ///
    /// A reserved slot counts as retired, here and in a restore. The commands that hold its id do
    /// not come along, and issuing it again would change the ids that follow.
    pub fn spare_ids(&self) -> Ids {
        let mut ids = Ids::default();
        if self.has_unusable_slots() {
            let is_retired =
                |slot: &Slot| slot.generation == GENERATIONS || slot.location.table == RESERVED;
            ids.extend(
                self.slots
                    .iter()
                    .zip(0..)
                    .filter(|(slot, _)| is_retired(slot))
                    .map(|(_, index)| Entity::new(index, GENERATIONS)),
            );
        }
        ids.extend(
            self.free
                .iter()
                .map(|index| Entity::new(*index, self.slots[*index as usize].generation)),
        );
        ids
    }

    /// The reverse of [`Self::spare_ids`], with the ids of `live` reserved. `None` unless the ids
    /// use each slot from 1 up exactly once.
    pub fn of_ids<'a>(
        live: impl Iterator<Item = &'a [Entity]> + Clone,
        spare: &[Entity],
    ) -> Option<Self> {
        const UNSEEN: Slot =
            Slot { generation: u32::MAX, location: Location { table: FREE, row: 0 } };
        let count = spare.len() + live.clone().map(<[_]>::len).sum::<usize>();
        if count > MAX_ENTITIES {
            return None;
        }
        let mut entities = Self::default();
        let slots = &mut *entities.slots;
        slots.resize(count + 1, UNSEEN);
        let mut take = |id: Entity, table, generations: u32| {
            let slot =
                slots.get_mut(id.slot()).filter(|slot| slot.generation == UNSEEN.generation)?;
            *slot = Slot { generation: id.generation(), location: Location { table, row: 0 } };
            (slot.generation < generations).then_some(())
        };
        for id in live.flatten() {
            take(*id, RESERVED, GENERATIONS)?;
        }
        for id in spare {
            take(*id, FREE, GENERATIONS + 1)?;
        }
        entities.free = spare
            .iter()
            .filter(|id| id.generation() < GENERATIONS)
            .map(|id| id.slot() as u32)
            .collect();
        Some(entities)
    }

    /// Reserves exactly this id. The free list is wrong until [`Self::rewind`].
    pub fn reserve_exactly(&mut self, entity: Entity) {
        let index = entity.slot();
        let location = Location { table: FREE, row: 0 };
        self.slots.lengthen(index + 1, Slot { generation: 0, location });
        self.slots[index] = Slot {
            generation: entity.generation(),
            location: Location { table: RESERVED, row: 0 },
        };
    }

    /// Whether an id that both have alive means the same entity in both.
    #[inline]
    pub fn agree_on(&self, other: &Self, entity: Entity) -> bool {
        self.birth(entity).origin == other.birth(entity).origin
    }

    /// The entities of `past` that are not here: dead, or with their id given to another.
    pub fn missing_from(&self, past: &Self) -> Vec<Entity> {
        if (self.steps, self.changed_in) == (past.steps, past.changed_in) {
            return Vec::new();
        }
        let alive = (0..past.slots.len() as u32).filter_map(|index| Some(past.in_slot(index)?.0));
        alive
            .filter(|entity| self.locate(*entity).is_none() || !self.agree_on(past, *entity))
            .collect()
    }

    /// Makes this copy of a past state the present, at `version`. Handles from before then stay
    /// valid, except those to `revived`.
    pub fn take_over_from(&mut self, present: &Self, revived: &[Entity], version: u64) {
        self.newborn = Birth { origin: version, since: version };
        self.births.lengthen(present.births.len(), Birth::default());
        for (index, birth) in self.births.iter_mut().enumerate() {
            birth.since = present.birth(Entity::new(index as u32, 0)).since;
        }
        for entity in revived {
            self.birth_mut(*entity).since = version;
        }
        self.retire_reserved();
    }

    /// Goes back to the slots of `past`, which has the same entities in the same rows. That ends
    /// every reservation, so it starts another epoch.
    pub fn rewind(&mut self, past: &Self, version: u64) {
        self.newborn = Birth { origin: version, since: version };
        self.slots = past.slots.share();
        self.free.clone_from(&past.free);
        self.retire_reserved();
    }

    /// Whether any slot is retired or reserved.
    fn has_unusable_slots(&self) -> bool {
        self.slots.len() - 1 > self.alive() + self.free.len()
    }

    /// Ends every reservation, and keeps its slot from being used again.
    fn retire_reserved(&mut self) {
        if self.has_unusable_slots() {
            for slot in self.slots.iter_mut().filter(|slot| slot.location.table == RESERVED) {
                slot.generation = GENERATIONS;
                slot.location.table = FREE;
            }
        }
    }
}

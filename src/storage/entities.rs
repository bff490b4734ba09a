//! Generational ids, and where each entity's row is.

mod pins;

use super::room::Grow;
use super::{Entity, Shared, TableId};
use pins::Pins;

/// The most entities that a world can hold at once.
pub const MAX_ENTITIES: usize = 1 << 31;
/// How many entities can use one slot in turn. It keeps ids below 2**53.
pub(super) const GENERATIONS: u32 = 1 << 21;

/// Stands for the table of a slot that no entity has.
pub(super) const FREE: TableId = TableId::highest(0);
/// Stands for the table of an id that is issued, and whose row is not yet made.
pub(super) const RESERVED: TableId = TableId::highest(1);

/// Where an entity's row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Location {
    pub table: TableId,
    pub row: u32,
}

/// The generation and row of the entity that has a slot, or the generation of the next to have it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Slot {
    pub generation: u32,
    pub location: Location,
}

/// Tells apart the entities that a restore lets share an id. Both are versions of the storage, as
/// it was just after some restore, or 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Birth {
    /// When the entity was spawned. A restore brings this back with the entity.
    pub origin: u64,
    /// When it last came to life, by a spawn or a restore. Handles from before are dead.
    pub since: u64,
}

const VACANT: Slot = Slot { generation: 0, location: Location { table: FREE, row: 0 } };

/// Issues ids, and finds the row of each.
pub struct Entities {
    /// Slot 0 stays vacant, which keeps ids above 0.
    pub(super) slots: Shared<Vec<Slot>>,
    /// The slots that can be used again, the next to be issued last.
    pub(super) free: Vec<u32>,
    alive: usize,
    /// By slot, as far as any is not the default. A world that is never restored has none.
    pub(super) births: Vec<Birth>,
    /// The birth of any entity that is spawned now.
    pub(super) newborn: Birth,
    /// How many times ids have been issued, placed or released.
    pub(super) steps: u64,
    /// The epoch of the last step. A restore rewinds `steps`, so only the two together identify a
    /// state.
    pub(super) changed_in: u64,
    pins: Pins,
}

impl Default for Entities {
    fn default() -> Self {
        Self {
            slots: Shared::new(vec![VACANT]),
            free: Vec::new(),
            alive: 0,
            births: Vec::new(),
            newborn: Birth::default(),
            steps: 0,
            changed_in: 0,
            pins: Pins::default(),
        }
    }
}

impl Entities {
    /// What one more id takes.
    pub const BYTES_EACH: usize = size_of::<Slot>();

    /// See [`super::Storage::share`].
    pub(super) fn share(&self) -> Self {
        Self {
            slots: self.slots.share(),
            free: self.free.clone(),
            births: self.births.clone(),
            pins: Pins::default(),
            ..*self
        }
    }

    /// How many entities are alive.
    pub fn alive(&self) -> usize {
        self.alive
    }

    /// The storage's version just after the last restore, or 0 if there has been none.
    #[inline]
    pub fn epoch(&self) -> u64 {
        self.newborn.origin
    }

    #[inline]
    fn count_step(&mut self) {
        self.steps += 1;
        self.changed_in = self.epoch();
    }

    /// How many times ids have been issued, placed or released.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    #[inline]
    pub(super) fn birth(&self, entity: Entity) -> Birth {
        self.births.get(entity.slot()).copied().unwrap_or_default()
    }

    pub(super) fn birth_mut(&mut self, entity: Entity) -> &mut Birth {
        self.births.lengthen(entity.slot() + 1, Birth::default());
        &mut self.births[entity.slot()]
    }

    /// Whether the entity that has this id now also had it at that version of the storage.
    #[inline]
    pub fn has_lived_since(&self, entity: Entity, version: u64) -> bool {
        self.birth(entity).since <= version
    }

    /// How many more ids can be issued.
    #[inline]
    pub fn ids_left(&self) -> usize {
        MAX_ENTITIES + 1 - self.slots.len() + self.free.len()
    }

    /// How many ids can be issued from slots that have been used before.
    pub fn reusable(&self) -> usize {
        self.free.len()
    }

    /// What noting the births of `count` more entities takes, in a world that has been restored.
    #[inline]
    pub fn birth_bytes(&self, count: usize) -> usize {
        let unnoted = (self.slots.len() + count).saturating_sub(self.births.len());
        if self.epoch() > 0 && count > 0 { unnoted * size_of::<Birth>() } else { 0 }
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.free[..]) + size_of_val(&self.births[..])
    }

    /// The row of a live entity.
    #[inline(always)]
    pub fn locate(&self, entity: Entity) -> Option<Location> {
        let slot = self.slots.get(entity.slot())?;
        (slot.generation == entity.generation() && slot.location.table < RESERVED)
            .then_some(slot.location)
    }

    /// Hints that an entity will soon be located.
    #[inline(always)]
    pub fn prefetch(&self, entity: Entity) {
        super::prefetch(&self.slots, entity.slot());
    }

    /// The live entity that has this slot.
    #[inline]
    pub fn in_slot(&self, index: u32) -> Option<(Entity, Location)> {
        let slot = self.slots.get(index as usize).filter(|slot| slot.location.table < RESERVED)?;
        Some((Entity::new(index, slot.generation), slot.location))
    }

    /// Whether the id has been issued, and has no row yet.
    pub fn is_reserved(&self, entity: Entity) -> bool {
        self.slots.get(entity.slot()).is_some_and(|slot| {
            slot.generation == entity.generation() && slot.location.table == RESERVED
        })
    }

    /// Issues an id, which is not alive until it is [placed](Self::place).
    #[inline]
    pub fn reserve(&mut self) -> Entity {
        self.count_step();
        let slots = &mut *self.slots;
        let index = self.free.pop().unwrap_or_else(|| {
            self.pins.before_growth(slots, 1);
            slots.put(VACANT);
            (slots.len() - 1) as u32
        });
        let slot = &mut slots[index as usize];
        slot.location.table = RESERVED;
        Entity::new(index, slot.generation)
    }

    /// Appends the ids that `count` calls of [`Self::reserve`] would give.
    pub fn reserve_many(&mut self, count: usize, ids: &mut Vec<Entity>) {
        let reused = count.min(self.free.len());
        ids.extend((0..reused).map(|_| self.reserve()));
        let fresh = self.slots.len()..self.slots.len() + count - reused;
        let reserved = Slot { location: Location { table: RESERVED, row: 0 }, ..VACANT };
        self.pins.before_growth(&mut self.slots, fresh.len());
        self.slots.lengthen(fresh.end, reserved);
        self.count_step();
        ids.extend(fresh.map(|index| Entity::new(index as u32, 0)));
    }

    /// Brings reserved ids to life, in consecutive rows from `first`.
    #[inline]
    pub fn place(&mut self, ids: &[Entity], first: Location) {
        self.alive += ids.len();
        self.count_step();
        if self.epoch() > 0 {
            for entity in ids {
                *self.birth_mut(*entity) = self.newborn;
            }
        }
        debug_assert!(ids.iter().all(|id| self.is_reserved(*id)), "only a reserved id gets a row");
        let slots = &mut self.slots[..];
        for (entity, row) in ids.iter().zip(first.row..) {
            slots[entity.slot()].location = Location { row, ..first };
        }
    }

    /// Notes that an entity's row is now at `location`.
    #[inline]
    pub fn relocate(&mut self, entity: Entity, location: Location) {
        let slot = &mut self.slots[entity.slot()];
        debug_assert_eq!(slot.generation, entity.generation(), "a row holds a current id");
        slot.location = location;
    }

    /// Ends a live or reserved id. A slot whose generations have run out is never used again.
    #[inline]
    pub fn release(&mut self, entity: Entity) {
        let slot = &mut self.slots[entity.slot()];
        debug_assert!(slot.location.table != FREE, "an id is released once");
        self.alive -= usize::from(slot.location.table != RESERVED);
        slot.location.table = FREE;
        slot.generation += 1;
        if slot.generation < GENERATIONS {
            self.free.put(entity.slot() as u32);
        }
        self.count_step();
    }

    /// Panics unless the count of the living and the free list agree with the slots.
    #[cfg(test)]
    pub(super) fn check_invariants(&self) {
        let alive = self.slots.iter().filter(|slot| slot.location.table < RESERVED).count();
        assert_eq!(alive, self.alive, "the living are counted");
        let is_reusable = |index: &u32| {
            let slot = self.slots[*index as usize];
            slot.location.table == FREE && slot.generation < GENERATIONS
        };
        let reusable: Vec<u32> = (1..self.slots.len() as u32).filter(is_reusable).collect();
        let mut free = self.free.clone();
        free.sort_unstable();
        assert_eq!(free, reusable, "the free list has each reusable slot once");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_retired_before_its_ids_reach_2_to_the_53() {
        let mut entities = Entities::default();
        let mut last = Entity::NONE;
        for _ in 0..GENERATIONS {
            let entity = entities.reserve();
            assert!(last < entity && entity.to_bits() < 1 << 53);
            entities.release(entity);
            last = entity;
        }
        assert_eq!(entities.reserve(), Entity::new(2, 0));
    }

    #[test]
    fn many_ids_are_those_issued_one_by_one() {
        let mut one = Entities::default();
        let first: Vec<_> = (0..3).map(|_| one.reserve()).collect();
        for entity in &first {
            one.release(*entity);
        }
        let mut many = one.share();
        let mut ids = Vec::new();
        many.reserve_many(5, &mut ids);
        assert_eq!(ids, (0..5).map(|_| one.reserve()).collect::<Vec<_>>());
    }
}

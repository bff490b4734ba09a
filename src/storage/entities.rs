//! Generational ids, and where each entity's row is.

use super::TableId;

/// A generation above a 32-bit slot index. Never 0, and below 2**53 so that a float holds it.
pub type Entity = u64;

pub const MAX_ENTITIES: usize = 1 << 31;
const GENERATIONS: u32 = 1 << 21;

const FREE: TableId = TableId::MAX;
/// The id is issued, and its row not yet made.
const RESERVED: TableId = TableId::MAX - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub table: TableId,
    pub row: u32,
}

#[derive(Clone, Copy)]
struct Slot {
    generation: u32,
    location: Location,
}

const VACANT: Slot = Slot { generation: 0, location: Location { table: FREE, row: 0 } };

#[derive(Clone)]
pub struct Entities {
    /// Slot 0 stays vacant, which keeps ids above 0.
    slots: Vec<Slot>,
    free: Vec<u32>,
    alive: usize,
}

impl Default for Entities {
    fn default() -> Self {
        Self { slots: vec![VACANT], free: Vec::new(), alive: 0 }
    }
}

impl Entities {
    pub const BYTES_EACH: usize = size_of::<Slot>() + size_of::<Entity>();

    pub fn alive(&self) -> usize {
        self.alive
    }

    /// How many more ids can be issued.
    #[inline]
    pub fn room(&self) -> usize {
        MAX_ENTITIES + 1 - self.slots.len() + self.free.len()
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.free[..])
    }

    #[inline(always)]
    pub fn locate(&self, entity: Entity) -> Option<Location> {
        let slot = self.slots.get(entity as u32 as usize)?;
        (u64::from(slot.generation) == entity >> 32 && slot.location.table < RESERVED)
            .then_some(slot.location)
    }

    /// The live entity that has this slot.
    #[inline]
    pub fn in_slot(&self, index: u32) -> Option<(Entity, Location)> {
        let slot = self.slots.get(index as usize).filter(|slot| slot.location.table < RESERVED)?;
        Some((u64::from(slot.generation) << 32 | u64::from(index), slot.location))
    }

    pub fn is_reserved(&self, entity: Entity) -> bool {
        self.slots.get(entity as u32 as usize).is_some_and(|slot| {
            u64::from(slot.generation) == entity >> 32 && slot.location.table == RESERVED
        })
    }

    /// Issues an id, which is not alive until it is [placed](Self::place).
    #[inline]
    pub fn reserve(&mut self) -> Entity {
        let index = self.free.pop().unwrap_or_else(|| {
            self.slots.push(VACANT);
            (self.slots.len() - 1) as u32
        });
        let slot = &mut self.slots[index as usize];
        slot.location.table = RESERVED;
        u64::from(slot.generation) << 32 | u64::from(index)
    }

    /// Appends the ids that `count` calls of [`Self::reserve`] would give.
    pub fn reserve_many(&mut self, count: usize, ids: &mut Vec<Entity>) {
        let reused = count.min(self.free.len());
        ids.extend((0..reused).map(|_| self.reserve()));
        let fresh = self.slots.len()..self.slots.len() + count - reused;
        let reserved = Slot { location: Location { table: RESERVED, row: 0 }, ..VACANT };
        self.slots.resize(fresh.end, reserved);
        ids.extend(fresh.map(|index| index as Entity));
    }

    /// Brings reserved ids to life, in consecutive rows from `first`.
    #[inline]
    pub fn place(&mut self, ids: &[Entity], first: Location) {
        self.alive += ids.len();
        for (entity, row) in ids.iter().zip(first.row..) {
            self.relocate(*entity, Location { row, ..first });
        }
    }

    #[inline]
    pub fn relocate(&mut self, entity: Entity, location: Location) {
        self.slots[entity as u32 as usize].location = location;
    }

    /// Ends a live or reserved id. A slot whose generations have run out is never used again.
    #[inline]
    pub fn release(&mut self, entity: Entity) {
        let slot = &mut self.slots[entity as u32 as usize];
        self.alive -= usize::from(slot.location.table != RESERVED);
        slot.location.table = FREE;
        slot.generation += 1;
        if slot.generation < GENERATIONS {
            self.free.push(entity as u32);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_retired_before_its_ids_reach_2_to_the_53() {
        let mut entities = Entities::default();
        let mut last = 0;
        for _ in 0..GENERATIONS {
            let entity = entities.reserve();
            assert!(last < entity && entity < 1 << 53);
            entities.release(entity);
            last = entity;
        }
        assert_eq!(entities.reserve(), 2);
    }

    #[test]
    fn many_ids_are_those_issued_one_by_one() {
        let mut one = Entities::default();
        let first: Vec<_> = (0..3).map(|_| one.reserve()).collect();
        first.iter().for_each(|entity| one.release(*entity));
        let (mut many, mut ids) = (one.clone(), Vec::new());
        many.reserve_many(5, &mut ids);
        assert_eq!(ids, (0..5).map(|_| one.reserve()).collect::<Vec<_>>());
    }
}

//! Following the ids that are to be issued next, at a cost that follows the ids issued and ended.

use super::entities::{GENERATIONS, RESERVED};
use super::{Buffer, Entities, Entity, Ids};

/// Turns one list of ids into another: cut or extend it to `len`, then put each id at its position.
#[derive(Default)]
pub struct IdPatch {
    pub len: usize,
    pub positions: Buffer,
    pub ids: Ids,
}

impl IdPatch {
    /// Adds an id and its position.
    pub fn push(&mut self, position: usize, id: Entity) {
        self.positions.push(position as u64);
        self.ids.push(id);
    }
}

/// The ids of [`Entities::spare_ids`] as they were last seen. The retired slots come last here, so
/// that all changes are near the end.
#[derive(Default)]
pub struct SpareIds {
    pub ids: Ids,
    /// How many of them can be issued.
    reusable: usize,
    /// How many slots there were.
    slots: usize,
    /// What [`Entities::steps`] was.
    steps: u64,
}

impl Entities {
    /// How long [`Self::spare_ids`] is.
    pub fn count_spare(&self) -> usize {
        self.slots.len() - 1 - self.alive()
    }
}

impl SpareIds {
    pub fn of(entities: &Entities) -> Self {
        let mut ids = entities.spare_ids();
        let reusable = entities.reusable();
        let retired = ids.len() - reusable;
        ids.rotate_left(retired);
        Self { ids, reusable, slots: entities.slots.len(), steps: entities.steps }
    }

    /// How many ids at the start are sure to be as they were. The free slots are a stack, and each
    /// step takes one from it at most.
    fn settled(&self, entities: &Entities) -> usize {
        let steps = usize::try_from(entities.steps - self.steps).unwrap_or(usize::MAX);
        self.reusable.saturating_sub(steps)
    }

    /// A bound on the ids in the next patch.
    pub fn most_changed(&self, entities: &Entities) -> usize {
        entities.count_spare() - self.settled(entities)
    }

    /// Catches up with `entities`, which has not been restored meanwhile, and gives what differed.
    /// `vacated` has the slot of each entity that has been despawned since the last call.
    pub fn advance(&mut self, entities: &Entities, vacated: &[u32]) -> Option<IdPatch> {
        if entities.steps == self.steps {
            return None;
        }
        let settled = self.settled(entities);
        let next_id = |slot: &u32| Entity::new(*slot, entities.slots[*slot as usize].generation);
        let retired = self.retired_slots(entities, settled, vacated);
        let mut patch = IdPatch { len: entities.free.len() + retired.len(), ..IdPatch::default() };
        let reusable = entities.free[settled..].iter().map(next_id);
        let retired = retired.into_iter().map(|slot| Entity::new(slot as u32, GENERATIONS));
        let is_resized = patch.len != self.ids.len();
        self.ids.resize(patch.len, Entity::NONE);
        for (position, id) in (settled..).zip(reusable.chain(retired)) {
            if std::mem::replace(&mut self.ids[position], id) != id {
                patch.push(position, id);
            }
        }
        self.reusable = entities.free.len();
        self.slots = entities.slots.len();
        self.steps = entities.steps;
        (is_resized || !patch.ids.is_empty()).then_some(patch)
    }

    /// The slots that are retired or reserved, in ascending order.
    fn retired_slots(&self, entities: &Entities, settled: usize, vacated: &[u32]) -> Vec<usize> {
        let slots = &entities.slots;
        let count = entities.count_spare() - entities.reusable();
        if count == 0 {
            return Vec::new();
        }
        let is_retired = |slot: &usize| {
            slots[*slot].generation == GENERATIONS || slots[*slot].location.table == RESERVED
        };
        let were_spare = self.ids[settled..].iter().map(|id| id.slot());
        let were_alive = vacated.iter().map(|slot| *slot as usize);
        let changed = were_spare.chain(were_alive).chain(self.slots..slots.len());
        let mut found: Vec<usize> = changed.filter(is_retired).collect();
        found.sort_unstable();
        found.dedup();
        debug_assert_eq!(found.len(), count, "no other slot has changed");
        found
    }
}

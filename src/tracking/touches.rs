//! Touches: changes that no comparison of values would show.

use crate::storage::Entity;
use crate::storage::room::rehash_bytes;
use rustc_hash::FxHashMap;

/// Which entities were touched, and in what order.
#[derive(Default)]
pub struct Touches {
    /// How many touches there have been.
    pub count: u64,
    /// The value of `count` just after each entity's last touch.
    last: FxHashMap<Entity, u64>,
}

impl Touches {
    /// Notes a touch of `entity`.
    pub(super) fn note(&mut self, entity: Entity) {
        self.count += 1;
        self.last.insert(entity, self.count);
    }

    /// Called when `entity` loses the type.
    #[inline]
    pub(super) fn forget(&mut self, entity: Entity) {
        if !self.last.is_empty() {
            self.last.remove(&entity);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.last.is_empty()
    }

    /// What noting one more allocates.
    pub fn growth_bytes(&self) -> usize {
        rehash_bytes::<(Entity, u64)>(self.last.len(), self.last.capacity(), 1)
    }

    /// Whether `entity` was touched after `count` had this value.
    #[inline]
    pub fn after(&self, count: u64, entity: Entity) -> bool {
        self.count > count && self.last.get(&entity).is_some_and(|last| *last > count)
    }
}

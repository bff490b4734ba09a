//! Touches: changes that no comparison of values would show.

use super::WatcherId;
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
    /// Like `last`, for the touches that only one watcher finds, because it was rewound.
    owed: FxHashMap<WatcherId, FxHashMap<Entity, u64>>,
}

impl Touches {
    /// Notes a touch of `entity`.
    pub(super) fn note(&mut self, entity: Entity) {
        self.count += 1;
        self.last.insert(entity, self.count);
    }

    /// Notes a touch of each of `entities` for `watcher` alone, in place of any that it was owed.
    pub fn owe(&mut self, watcher: WatcherId, entities: &[Entity]) {
        self.owed.remove(&watcher);
        if !entities.is_empty() {
            self.count += 1;
            self.owed
                .insert(watcher, entities.iter().map(|entity| (*entity, self.count)).collect());
        }
    }

    /// Called when `entity` loses the type.
    #[inline]
    pub(super) fn forget(&mut self, entity: Entity) {
        if !self.is_empty() {
            self.last.remove(&entity);
            for owed in self.owed.values_mut() {
                owed.remove(&entity);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.last.is_empty() && self.owed.is_empty()
    }

    /// What noting one more allocates.
    pub fn growth_bytes(&self) -> usize {
        rehash_bytes::<(Entity, u64)>(self.last.len(), self.last.capacity(), 1)
    }

    /// Whether `watcher` finds that `entity` was touched after `count` had this value.
    #[inline]
    pub fn after(&self, watcher: WatcherId, count: u64, entity: Entity) -> bool {
        let is_later = |last: &FxHashMap<_, _>| last.get(&entity).is_some_and(|last| *last > count);
        self.count > count
            && (is_later(&self.last) || self.owed.get(&watcher).is_some_and(is_later))
    }
}

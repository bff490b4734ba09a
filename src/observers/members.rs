//! Which entities each observer of enter or exit last found to match.

use super::{ObserverId, ObserverIds};
use crate::storage::Entity;
use crate::storage::room::rehash_bytes;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Members {
    /// Each list is ascending.
    by_entity: FxHashMap<Entity, ObserverIds>,
    by_observer: FxHashMap<ObserverId, FxHashSet<Entity>>,
}

impl Members {
    /// What the maps allocate if `more` entities come to match.
    pub fn growth_bytes(&self, more: usize) -> usize {
        let (len, capacity) = (self.by_entity.len(), self.by_entity.capacity());
        // An observer's own set is a fraction of that, and is taken to grow with it.
        rehash_bytes::<(Entity, ObserverIds, Entity)>(len, capacity, more)
    }

    /// `id` is the newest observer.
    pub fn insert(&mut self, entity: Entity, id: ObserverId) {
        self.by_entity.entry(entity).or_default().push(id);
        self.by_observer.entry(id).or_default().insert(entity);
    }

    pub fn forget(&mut self, id: ObserverId) {
        for entity in self.by_observer.remove(&id).into_iter().flatten() {
            let ids = self.by_entity.get_mut(&entity).expect("the two maps agree");
            ids.retain(|other| *other != id);
            if ids.is_empty() {
                self.by_entity.remove(&entity);
            }
        }
    }

    /// Sets the entity's observers, which are ascending. Returns those lost, and those gained.
    pub fn replace(&mut self, entity: Entity, now: ObserverIds) -> [ObserverIds; 2] {
        let before = self.by_entity.get(&entity).map_or(&[][..], |ids| ids);
        let only = |these: &[ObserverId], not: &[ObserverId]| -> ObserverIds {
            these.iter().copied().filter(|id| not.binary_search(id).is_err()).collect()
        };
        let (lost, gained) = (only(before, &now), only(&now, before));
        for id in &lost {
            self.by_observer.entry(*id).or_default().remove(&entity);
        }
        for id in &gained {
            self.by_observer.entry(*id).or_default().insert(entity);
        }
        if now.is_empty() {
            self.by_entity.remove(&entity);
        } else {
            self.by_entity.insert(entity, now);
        }
        [lost, gained]
    }
}

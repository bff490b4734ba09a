//! A set of entities' slots, small enough to stay in the processor's cache.

use crate::storage::Entity;

/// A bit for each slot. It does not tell an entity from an earlier one in the same slot.
#[derive(Clone, Default)]
pub struct SlotSet(Vec<u64>);

#[inline]
fn word_and_bit(entity: Entity) -> (usize, u64) {
    (entity.slot() / 64, 1 << (entity.slot() % 64))
}

impl SlotSet {
    /// What a copy takes, or the set itself if it grows to hold `ids`.
    pub fn bytes_with(&self, ids: &[Entity]) -> usize {
        let words = ids.iter().map(|id| word_and_bit(*id).0 + 1).fold(self.0.len(), usize::max);
        2 * words * size_of::<u64>()
    }

    #[inline]
    pub fn contains(&self, entity: Entity) -> bool {
        let (word, bit) = word_and_bit(entity);
        self.0.get(word).is_some_and(|bits| bits & bit != 0)
    }

    #[inline]
    pub fn insert(&mut self, entity: Entity) {
        let (word, bit) = word_and_bit(entity);
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= bit;
    }

    #[inline]
    pub fn remove(&mut self, entity: Entity) {
        let (word, bit) = word_and_bit(entity);
        if let Some(bits) = self.0.get_mut(word) {
            *bits &= !bit;
        }
    }
}

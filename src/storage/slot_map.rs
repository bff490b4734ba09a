//! A map from ids that mostly finds one with a single read.
//!
//! The low bits of a world's ids are dense, so they serve as a position and seldom collide. A hash
//! table takes two reads from memory, and holds only the ids that do collide.

use super::prefetch;
use super::room::rehash_bytes;
use rustc_hash::FxHashMap;

/// Marks a vacant position. This id is always among the collided.
const VACANT: u64 = 0;
const FEWEST_POSITIONS: usize = 8;

/// A value for each of some 64-bit ids.
#[derive(Clone, Default)]
pub struct SlotMap<V> {
    /// Its length is a power of two, or 0.
    positions: Vec<(u64, V)>,
    collided: FxHashMap<u64, V>,
    len: usize,
}

impl<V: Copy + Default> SlotMap<V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Where an id belongs. That is out of range only if there are no positions.
    #[inline(always)]
    fn position(&self, id: u64) -> usize {
        id as usize & self.positions.len().wrapping_sub(1)
    }

    /// Hints that an id will soon be looked up.
    #[inline(always)]
    pub fn prefetch(&self, id: u64) {
        prefetch(&self.positions, self.position(id));
    }

    #[inline(always)]
    pub fn get(&self, id: u64) -> Option<V> {
        match self.positions.get(self.position(id)) {
            Some((found, value)) if *found == id && id != VACANT => Some(*value),
            _ => self.collided.get(&id).copied(),
        }
    }

    /// The ids that it has, in no particular order.
    pub fn ids(&self) -> impl Iterator<Item = u64> {
        let placed = self.positions.iter().map(|(id, _)| *id).filter(|id| *id != VACANT);
        placed.chain(self.collided.keys().copied())
    }

    /// About what a clone allocates.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.positions[..]) + rehash_bytes::<(u64, V)>(0, 0, self.collided.capacity())
    }

    /// What taking `more` ids allocates, if they all collide.
    pub fn growth_bytes(&self, more: usize) -> usize {
        let Self { positions, collided, len } = self;
        if len + more > positions.len() {
            // The positions double as often as need be, and the collided are sorted out anew.
            let last = (len + more).next_power_of_two();
            let held = if last > 2 * positions.len() { last + last / 2 } else { last };
            return held * size_of::<(u64, V)>()
                + rehash_bytes::<(u64, V)>(0, 0, collided.len() + more);
        }
        rehash_bytes::<(u64, V)>(collided.len(), collided.capacity(), more)
    }

    /// Adds an id, or replaces its value.
    #[inline]
    pub fn insert(&mut self, id: u64, value: V) {
        self.remove(id);
        if self.len == self.positions.len() {
            self.double();
        }
        self.place(id, value);
        self.len += 1;
    }

    /// Stores an id that is absent.
    #[inline]
    fn place(&mut self, id: u64, value: V) {
        let at = self.position(id);
        if self.positions[at].0 == VACANT && id != VACANT {
            self.positions[at] = (id, value);
        } else {
            self.collided.insert(id, value);
        }
    }

    #[cold]
    fn double(&mut self) {
        let doubled = vec![(VACANT, V::default()); FEWEST_POSITIONS.max(2 * self.positions.len())];
        let placed = std::mem::replace(&mut self.positions, doubled).into_iter();
        let collided = std::mem::take(&mut self.collided);
        for (id, value) in placed.filter(|(id, _)| *id != VACANT).chain(collided) {
            self.place(id, value);
        }
    }

    #[inline]
    pub fn remove(&mut self, id: u64) -> Option<V> {
        let at = self.position(id);
        let value = match self.positions.get_mut(at) {
            Some(found) if found.0 == id && id != VACANT => std::mem::take(found).1,
            _ if self.collided.is_empty() => return None,
            _ => self.collided.remove(&id)?,
        };
        self.len -= 1;
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::tests::seeded;
    use proptest::collection::vec;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn it_holds_what_a_hash_table_does(steps in vec((0..24u64, 0..3u64, 0..4u8), 0..200)) {
            let (mut map, mut model) = (SlotMap::default(), FxHashMap::default());
            for (slot, generation, value) in steps {
                let id = generation << 32 | slot;
                if value == 0 {
                    prop_assert_eq!(map.remove(id), model.remove(&id));
                } else {
                    map.insert(id, value);
                    model.insert(id, value);
                }
                prop_assert_eq!((map.len(), map.get(id)), (model.len(), model.get(&id).copied()));
            }
            prop_assert!(model.iter().all(|(id, value)| map.get(*id) == Some(*value)));
            prop_assert_eq!(map.ids().count(), model.len());
            prop_assert!(map.ids().all(|id| model.contains_key(&id)));
        }
    }
}

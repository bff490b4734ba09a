//! Entities in numbered buckets, one bucket each, listed in ascending order.

use crate::storage::Entity;
use crate::storage::room::Grow;

/// Up to this size, shifting a bucket's ids costs less than noting a move for later.
const SMALL: usize = 128;
const NO_BUCKET: u32 = u32::MAX;

struct Bucket<K> {
    key: K,
    len: usize,
    /// Ascending. It lacks the effect of `moves`.
    ids: Vec<Entity>,
    /// An id for each time that it has come or gone since `ids` was right.
    moves: Vec<Entity>,
}

impl<K> Bucket<K> {
    /// Adds an id that is absent, or removes one that is there.
    #[inline]
    fn toggle(&mut self, entity: Entity) {
        if self.ids.len() <= SMALL && self.moves.is_empty() {
            match self.ids.binary_search(&entity) {
                Ok(at) => _ = self.ids.remove(at),
                Err(at) => self.ids.insert(at, entity),
            }
            return;
        }
        self.moves.put(entity);
        if self.moves.len() > self.ids.len() {
            self.apply_moves();
        }
    }

    fn apply_moves(&mut self) {
        self.moves.sort_unstable();
        let mut merged = Vec::with_capacity(self.len);
        let mut rest = &self.ids[..];
        for moves in self.moves.chunk_by(|a, b| a == b).filter(|moves| moves.len() % 2 == 1) {
            let entity = moves[0];
            let lower = rest.iter().take_while(|id| **id < entity).count();
            merged.extend_from_slice(&rest[..lower]);
            rest = &rest[lower..];
            match rest.strip_prefix(&[entity]) {
                Some(higher) => rest = higher,
                None => merged.push(entity),
            }
        }
        merged.extend_from_slice(rest);
        self.ids = merged;
        self.moves = Vec::new();
    }
}

pub struct Buckets<K> {
    buckets: Vec<Option<Bucket<K>>>,
    free: Vec<usize>,
    /// The bucket of the entity in each slot.
    by_slot: Vec<u32>,
}

impl<K> Default for Buckets<K> {
    fn default() -> Self {
        Self { buckets: Vec::new(), free: Vec::new(), by_slot: Vec::new() }
    }
}

impl<K> Buckets<K> {
    #[inline]
    fn bucket(&mut self, number: usize) -> Option<&mut Bucket<K>> {
        self.buckets.get_mut(number)?.as_mut()
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.buckets.iter().flatten().map(|bucket| &bucket.key)
    }

    /// The keys that have an entity, in the order of their lowest ids.
    pub fn keys_in_order(&mut self) -> Vec<&K> {
        let mut found = Vec::new();
        for bucket in self.buckets.iter_mut().flatten().filter(|bucket| bucket.len > 0) {
            if !bucket.moves.is_empty() {
                bucket.apply_moves();
            }
            found.push((bucket.ids[0], &bucket.key));
        }
        found.sort_unstable_by_key(|(lowest, _)| *lowest);
        found.into_iter().map(|(_, key)| key).collect()
    }

    #[inline]
    pub fn ids(&mut self, number: usize) -> &[Entity] {
        let Some(bucket) = self.bucket(number) else { return &[] };
        if !bucket.moves.is_empty() {
            bucket.apply_moves();
        }
        &bucket.ids
    }

    /// Returns the number of a new, empty bucket.
    pub fn open(&mut self, key: K) -> usize {
        let number = self.free.pop().unwrap_or(self.buckets.len());
        self.buckets.make_room(1);
        self.buckets.resize_with(self.buckets.len().max(number + 1), || None);
        self.buckets[number] = Some(Bucket { key, len: 0, ids: Vec::new(), moves: Vec::new() });
        number
    }

    /// Closes a bucket if it is empty, and returns its key.
    #[inline]
    pub fn close_if_empty(&mut self, number: usize) -> Option<K> {
        let closed = self.buckets.get_mut(number)?.take_if(|bucket| bucket.len == 0)?;
        self.free.push(number);
        Some(closed.key)
    }

    /// Puts the entity in a bucket, or with `None` in none. Returns the bucket that it has emptied.
    ///
    /// A dead entity must be taken out before another that has its slot is put in.
    #[inline]
    pub fn put(&mut self, entity: Entity, to: Option<usize>) -> Option<usize> {
        let slot = entity.slot();
        if self.by_slot.len() <= slot {
            self.by_slot.lengthen(slot + 1, NO_BUCKET);
        }
        let from = self.by_slot[slot] as usize;
        if to == Some(from) {
            return None;
        }
        self.by_slot[slot] = NO_BUCKET;
        if let Some(to) = to
            && let Some(bucket) = self.bucket(to)
        {
            bucket.len += 1;
            bucket.toggle(entity);
            self.by_slot[slot] = to as u32;
        }
        let left = self.bucket(from)?;
        left.len -= 1;
        left.toggle(entity);
        (left.len == 0).then_some(from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::collections::BTreeMap;

    const KEYS: usize = 3;

    fn members(model: &BTreeMap<Entity, usize>, key: usize) -> Vec<Entity> {
        model.iter().filter(|(_, filed)| **filed == key).map(|(entity, _)| *entity).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 40,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// There are enough slots for a bucket to grow past `SMALL`.
        #[test]
        fn buckets_list_what_a_map_holds(
            moves in prop::collection::vec((1..900u32, 0..=KEYS, 0..200u8), 0..3000),
        ) {
            let mut buckets = Buckets::default();
            let mut model = BTreeMap::new();
            let mut generations = [0; 900];
            for key in 0..KEYS {
                prop_assert_eq!(buckets.open(key), key);
            }
            for (slot, key, chance) in moves {
                let entity = Entity::new(slot, generations[slot as usize]);
                let to = (key < KEYS).then_some(key);
                let from = match to {
                    Some(key) => model.insert(entity, key),
                    None => {
                        generations[slot as usize] += 1;
                        model.remove(&entity)
                    }
                };
                let emptied = from.filter(|from| !model.values().any(|key| key == from));
                prop_assert_eq!(buckets.put(entity, to), emptied);
                if chance == 0 {
                    prop_assert_eq!(buckets.ids(key), members(&model, key));
                }
            }
            let mut used: Vec<_> = (0..KEYS).filter(|key| !members(&model, *key).is_empty()).collect();
            used.sort_by_key(|key| members(&model, *key)[0]);
            prop_assert_eq!(buckets.keys_in_order(), used.iter().collect::<Vec<_>>());
            for key in 0..KEYS {
                prop_assert_eq!(buckets.ids(key), members(&model, key));
                prop_assert_eq!(buckets.close_if_empty(key).is_some(), !used.contains(&key));
            }
        }
    }
}

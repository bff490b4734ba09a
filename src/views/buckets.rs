//! Entities in numbered buckets, one bucket each, listed in ascending order.
//!
//! Buckets only count their entities until [`Buckets::start_listing`] is called.

use crate::storage::room::Grow;
use crate::storage::{Entity, prefetch};

/// Up to this size, shifting a bucket's ids costs less than noting a move for later.
const SMALL: usize = 128;
const NO_BUCKET: u32 = u32::MAX;

struct Bucket<K> {
    key: K,
    len: u32,
    /// Whether one of `moves` may change which id is the lowest.
    is_lowest_in_doubt: bool,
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
        self.is_lowest_in_doubt |= self.ids.first().is_none_or(|lowest| entity <= *lowest);
        self.moves.put(entity);
        if self.moves.len() > self.ids.len() {
            self.apply_moves();
        }
    }

    fn apply_moves(&mut self) {
        self.moves.sort_unstable();
        let mut merged = Vec::with_capacity(self.len as usize);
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
        self.is_lowest_in_doubt = false;
    }
}

/// The bucket that an entity was in, and the one that it is in now. They may be the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    pub from: Option<usize>,
    pub to: Option<usize>,
}

pub struct Buckets<K> {
    buckets: Vec<Option<Bucket<K>>>,
    free: Vec<usize>,
    /// The bucket of the entity in each slot.
    by_slot: Vec<u32>,
    is_listing: bool,
}

impl<K> Default for Buckets<K> {
    fn default() -> Self {
        Self { buckets: Vec::new(), free: Vec::new(), by_slot: Vec::new(), is_listing: false }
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

    /// The key of a bucket, if it is open.
    pub fn key(&self, number: usize) -> Option<&K> {
        self.buckets.get(number)?.as_ref().map(|bucket| &bucket.key)
    }

    pub fn key_mut(&mut self, number: usize) -> Option<&mut K> {
        self.bucket(number).map(|bucket| &mut bucket.key)
    }

    /// How many buckets are open.
    pub fn open_count(&self) -> usize {
        self.buckets.len() - self.free.len()
    }

    /// How many entities a bucket has.
    #[inline]
    pub fn count(&self, number: usize) -> usize {
        self.buckets.get(number).and_then(Option::as_ref).map_or(0, |bucket| bucket.len as usize)
    }

    /// The number and the key of each bucket that has an entity, in no particular order.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &K)> {
        self.buckets.iter().enumerate().filter_map(|(number, bucket)| {
            bucket.as_ref().filter(|bucket| bucket.len > 0).map(|bucket| (number, &bucket.key))
        })
    }

    /// Like [`Self::filled`], in the order of their lowest ids. The buckets must be listing.
    pub fn filled_in_order(&mut self) -> Vec<(usize, &K)> {
        debug_assert!(self.is_listing, "only a list has a lowest id");
        let mut found = Vec::new();
        for (number, bucket) in self.buckets.iter_mut().enumerate() {
            let Some(bucket) = bucket.as_mut().filter(|bucket| bucket.len > 0) else { continue };
            if bucket.is_lowest_in_doubt {
                bucket.apply_moves();
            }
            found.push((bucket.ids[0], number, &bucket.key));
        }
        found.sort_unstable_by_key(|(lowest, ..)| *lowest);
        found.into_iter().map(|(_, number, key)| (number, key)).collect()
    }

    #[inline]
    pub fn is_listing(&self) -> bool {
        self.is_listing
    }

    /// About how many bytes [`Self::start_listing`] takes.
    pub fn listing_bytes(&self) -> usize {
        const ALLOCATION_BYTES: usize = 32;
        let bytes = |(number, _)| self.count(number) * size_of::<Entity>() + ALLOCATION_BYTES;
        self.filled().map(bytes).sum()
    }

    /// Lists the ids of each bucket, from now on. `in_slot` gives the entity that was put there.
    pub fn start_listing(&mut self, in_slot: impl Fn(u32) -> Entity) {
        debug_assert!(!self.is_listing, "the ids are listed once");
        for bucket in self.buckets.iter_mut().flatten() {
            bucket.ids.reserve_exact(bucket.len as usize);
        }
        for (slot, number) in self.by_slot.iter().enumerate() {
            if let Some(Some(bucket)) = self.buckets.get_mut(*number as usize) {
                bucket.ids.push(in_slot(slot as u32));
            }
        }
        for bucket in self.buckets.iter_mut().flatten() {
            bucket.ids.sort_unstable();
        }
        self.is_listing = true;
    }

    /// The entities of a bucket, ascending. The buckets must be listing.
    #[inline]
    pub fn ids(&mut self, number: usize) -> &[Entity] {
        debug_assert!(self.is_listing, "the ids are listed before they are read");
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
        self.buckets[number] = Some(Bucket {
            key,
            len: 0,
            is_lowest_in_doubt: false,
            ids: Vec::new(),
            moves: Vec::new(),
        });
        number
    }

    /// Closes a bucket if it is empty, and returns its key.
    #[inline]
    pub fn close_if_empty(&mut self, number: usize) -> Option<K> {
        let closed = self.buckets.get_mut(number)?.take_if(|bucket| bucket.len == 0)?;
        self.free.push(number);
        Some(closed.key)
    }

    /// Hints that this entity will soon be put somewhere.
    #[inline]
    pub fn prefetch(&self, entity: Entity) {
        prefetch(&self.by_slot, entity.slot());
    }

    /// Puts the entity in an open bucket, or with `None` in none.
    ///
    /// A dead entity must be taken out before another that has its slot is put in.
    #[inline]
    pub fn put(&mut self, entity: Entity, to: Option<usize>) -> Move {
        let slot = entity.slot();
        if self.by_slot.len() <= slot {
            self.by_slot.lengthen(slot + 1, NO_BUCKET);
        }
        let number = to.map_or(NO_BUCKET, |to| to as u32);
        let former = std::mem::replace(&mut self.by_slot[slot], number);
        let from = (former != NO_BUCKET).then_some(former as usize);
        if from != to {
            let is_listing = self.is_listing;
            if let Some(joined) = to.and_then(|to| self.bucket(to)) {
                joined.len += 1;
                if is_listing {
                    joined.toggle(entity);
                }
            }
            if let Some(left) = from.and_then(|from| self.bucket(from)) {
                left.len -= 1;
                if is_listing {
                    left.toggle(entity);
                }
            }
        }
        Move { from, to }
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

    fn list(buckets: &mut Buckets<usize>, generations: &[u32]) {
        if !buckets.is_listing() {
            buckets.start_listing(|slot| Entity::new(slot, generations[slot as usize]));
        }
    }

    fn keys_in_order(buckets: &mut Buckets<usize>) -> Vec<usize> {
        buckets.filled_in_order().into_iter().map(|(_, key)| *key).collect()
    }

    fn used_keys(model: &BTreeMap<Entity, usize>) -> Vec<usize> {
        let mut used: Vec<_> = (0..KEYS).filter(|key| !members(model, *key).is_empty()).collect();
        used.sort_by_key(|key| members(model, *key)[0]);
        used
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
                prop_assert_eq!(buckets.put(entity, to), Move { from, to });
                prop_assert_eq!(buckets.count(key), members(&model, key).len());
                if chance == 0 {
                    list(&mut buckets, &generations);
                    prop_assert_eq!(buckets.ids(key), members(&model, key));
                } else if chance < 9 && buckets.is_listing() {
                    prop_assert_eq!(keys_in_order(&mut buckets), used_keys(&model));
                }
            }
            list(&mut buckets, &generations);
            let used = used_keys(&model);
            prop_assert_eq!(&keys_in_order(&mut buckets), &used);
            for key in 0..KEYS {
                prop_assert_eq!(buckets.ids(key), members(&model, key));
                prop_assert_eq!(buckets.close_if_empty(key).is_some(), !used.contains(&key));
            }
        }
    }
}

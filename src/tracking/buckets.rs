//! Entities in numbered buckets, one bucket each, moved between them in constant time.

use crate::storage::Entity;

pub struct Bucket<K> {
    pub key: K,
    pub ids: Vec<Entity>,
}

pub struct Buckets<K> {
    buckets: Vec<Option<Bucket<K>>>,
    free: Vec<usize>,
    /// By the entity's slot: its bucket and its position there, unless another id is in that place.
    places: Vec<(u32, u32)>,
}

impl<K> Default for Buckets<K> {
    fn default() -> Self {
        Self { buckets: Vec::new(), free: Vec::new(), places: Vec::new() }
    }
}

impl<K> Buckets<K> {
    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.buckets.iter().flatten().map(|bucket| &bucket.key)
    }

    #[inline]
    pub fn ids(&self, bucket: usize) -> &[Entity] {
        self.buckets.get(bucket).and_then(Option::as_ref).map_or(&[], |bucket| &bucket.ids)
    }

    /// Returns the number of a new, empty bucket.
    pub fn open(&mut self, key: K) -> usize {
        let number = self.free.pop().unwrap_or(self.buckets.len());
        self.buckets.resize_with(self.buckets.len().max(number + 1), || None);
        self.buckets[number] = Some(Bucket { key, ids: Vec::new() });
        number
    }

    /// Closes a bucket if it is empty, and returns its key.
    #[inline]
    pub fn close_if_empty(&mut self, bucket: usize) -> Option<K> {
        let closed = self.buckets.get_mut(bucket)?.take_if(|bucket| bucket.ids.is_empty())?;
        self.free.push(bucket);
        Some(closed.key)
    }

    /// Puts the entity in a bucket, or with `None` in none. Returns the bucket that it has emptied.
    #[inline]
    pub fn put(&mut self, entity: Entity, to: Option<usize>) -> Option<usize> {
        let slot = entity as u32 as usize;
        self.places.resize(self.places.len().max(slot + 1), (0, 0));
        let (from, position) = (self.places[slot].0 as usize, self.places[slot].1 as usize);
        let mut emptied = None;
        if let Some(Some(Bucket { ids, .. })) = self.buckets.get_mut(from)
            && ids.get(position) == Some(&entity)
        {
            if to == Some(from) {
                return None;
            }
            ids.swap_remove(position);
            ids.get(position)
                .inspect(|filler| self.places[**filler as u32 as usize].1 = position as u32);
            emptied = ids.is_empty().then_some(from);
        }
        if let Some(to) = to
            && let Some(Some(Bucket { ids, .. })) = self.buckets.get_mut(to)
        {
            self.places[slot] = (to as u32, ids.len() as u32);
            ids.push(entity);
        }
        emptied
    }
}

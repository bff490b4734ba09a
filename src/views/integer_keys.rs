//! The buckets of keys that consist of integers, found by their bits with no help from the host.
//!
//! The host's own key for a bucket is needed only by a lookup, so new buckets wait here for theirs.

use crate::storage::room::Grow;
use hashbrown::HashTable;
use rustc_hash::FxHasher;
use std::hash::Hasher;

pub struct IntegerKeys {
    /// How many integers a key has.
    width: usize,
    /// The number of each open bucket.
    buckets: HashTable<u32>,
    /// The key of each bucket, by its number, one after another.
    words: Vec<u64>,
    /// The buckets that were opened since the host last made keys, once each. Some may have closed.
    waiting: Vec<u32>,
    /// Whether each bucket is in `waiting`.
    is_waiting: Vec<bool>,
}

#[inline]
fn hash_of(key: &[u64]) -> u64 {
    let mut hasher = FxHasher::default();
    for word in key {
        hasher.write_u64(*word);
    }
    hasher.finish()
}

impl IntegerKeys {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            buckets: HashTable::new(),
            words: Vec::new(),
            waiting: Vec::new(),
            is_waiting: Vec::new(),
        }
    }

    /// The key of an open bucket.
    #[inline]
    pub fn key(&self, bucket: usize) -> &[u64] {
        &self.words[bucket * self.width..][..self.width]
    }

    #[inline]
    pub fn find(&self, key: &[u64]) -> Option<usize> {
        // For so few words, a loop is quicker than the call that `==` makes.
        let has_key =
            |bucket: &u32| self.key(*bucket as usize).iter().zip(key).all(|(a, b)| a == b);
        self.buckets.find(hash_of(key), has_key).map(|bucket| *bucket as usize)
    }

    /// Notes the bucket of a key that had none.
    pub fn open(&mut self, bucket: usize, key: &[u64]) {
        let Self { width, buckets, words, .. } = self;
        words.lengthen((bucket + 1) * *width, 0);
        words[bucket * *width..][..*width].copy_from_slice(key);
        let rehash = |bucket: &u32| hash_of(&words[*bucket as usize * *width..][..*width]);
        buckets.insert_unique(hash_of(key), bucket as u32, rehash);
        self.is_waiting.lengthen(bucket + 1, false);
        if !std::mem::replace(&mut self.is_waiting[bucket], true) {
            self.waiting.put(bucket as u32);
        }
    }

    pub fn close(&mut self, bucket: usize) {
        let hash = hash_of(self.key(bucket));
        let entry = self.buckets.find_entry(hash, |other| *other as usize == bucket);
        entry.expect("the bucket was open").remove();
    }

    /// The buckets that may lack the host's key.
    #[inline]
    pub fn waiting(&self) -> &[u32] {
        &self.waiting
    }

    /// Notes that every open bucket has the host's key.
    pub fn end_waiting(&mut self) {
        for bucket in std::mem::take(&mut self.waiting) {
            self.is_waiting[bucket as usize] = false;
        }
    }
}

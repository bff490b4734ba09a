//! A hash table from an edge's two ends to its position.
//!
//! A general one would keep the ends a second time, in three times the memory, and could not be
//! asked to fetch a slot ahead. A large batch spends most of its time waiting for those slots.

use crate::storage::{Entity, prefetch};

/// Half of an edge's hash, and its position.
#[derive(Clone, Copy, PartialEq)]
struct Slot {
    hash: u32,
    at: u32,
}

/// No hash is 0.
const VACANT: Slot = Slot { hash: 0, at: 0 };
const FEWEST_SLOTS: usize = 8;

/// The hash of an edge's ends.
#[derive(Clone, Copy)]
pub(super) struct Hash(u32);

impl Hash {
    #[inline]
    pub fn of([source, target]: [Entity; 2]) -> Self {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = source.to_bits().wrapping_mul(ODD).wrapping_add(target.to_bits());
        let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(ODD);
        Self((mixed >> 32) as u32 | 1)
    }
}

/// An edge is in the slot where its hash belongs, or else in the next that was vacant.
#[derive(Clone, Default)]
pub(super) struct ByEnds {
    /// At most half are taken, which keeps searches short.
    slots: Vec<Slot>,
    len: usize,
}

impl ByEnds {
    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// The number of slots to grow to for `more` edges, unless there are enough.
    #[inline]
    fn grown(&self, more: usize) -> Option<usize> {
        let needed = 2 * (self.len + more);
        (needed > self.slots.len()).then(|| needed.max(2 * self.slots.len()).max(FEWEST_SLOTS))
    }

    /// What taking `more` edges allocates. Filled one by one, it may double past what it needs.
    #[inline]
    pub fn growth_bytes(&self, more: usize) -> usize {
        let tables = if more > self.len.max(1) { 3 } else { 1 };
        self.grown(more).map_or(0, |slots| tables * slots * size_of::<Slot>())
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) {
        if let Some(slots) = self.grown(more) {
            self.rebuild(slots);
        }
    }

    #[cold]
    fn rebuild(&mut self, slots: usize) {
        for slot in std::mem::replace(&mut self.slots, vec![VACANT; slots]) {
            if slot != VACANT {
                self.place(slot);
            }
        }
    }

    /// The slot where a hash belongs. Higher hashes come later, so a rebuild writes in order.
    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 32) as usize
    }

    #[inline]
    fn after(&self, index: usize) -> usize {
        if index + 1 == self.slots.len() { 0 } else { index + 1 }
    }

    /// Hints that an edge will soon be sought.
    #[inline]
    pub fn prefetch(&self, Hash(hash): Hash) {
        prefetch(&self.slots, self.home(hash));
    }

    /// The index of the slot that has this hash, and a position that `is_sought`.
    #[inline]
    fn seek(&self, Hash(hash): Hash, is_sought: impl Fn(u32) -> bool) -> Option<usize> {
        let mut index = self.home(hash);
        loop {
            let slot = self.slots.get(index).filter(|slot| slot.hash != VACANT.hash)?;
            if slot.hash == hash && is_sought(slot.at) {
                return Some(index);
            }
            index = self.after(index);
        }
    }

    /// The position of an edge. Others may have its hash, and `is_sought` tells it from those.
    #[inline]
    pub fn find(&self, hash: Hash, is_sought: impl Fn(u32) -> bool) -> Option<u32> {
        Some(self.slots[self.seek(hash, is_sought)?].at)
    }

    /// Adds an edge that is absent.
    #[inline(never)]
    pub fn insert(&mut self, Hash(hash): Hash, at: u32) {
        self.reserve(1);
        self.place(Slot { hash, at });
        self.len += 1;
    }

    #[inline]
    fn place(&mut self, slot: Slot) {
        let mut index = self.home(slot.hash);
        while self.slots[index].hash != VACANT.hash {
            index = self.after(index);
        }
        self.slots[index] = slot;
    }

    /// Like [`Self::find`], and removes the edge.
    #[inline]
    pub fn remove(&mut self, hash: Hash, is_sought: impl Fn(u32) -> bool) -> Option<u32> {
        let mut gap = self.seek(hash, is_sought)?;
        let at = self.slots[gap].at;
        // A search ends at a vacant slot, so each edge that had to pass this one moves back.
        let mut index = self.after(gap);
        while self.slots[index].hash != VACANT.hash {
            let steps_from = |start: usize| index.wrapping_sub(start);
            if steps_from(self.home(self.slots[index].hash)) >= steps_from(gap) {
                self.slots[gap] = self.slots[index];
                gap = index;
            }
            index = self.after(index);
        }
        self.slots[gap] = VACANT;
        self.len -= 1;
        Some(at)
    }
}

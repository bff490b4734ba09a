//! Growth that takes spare capacity only while memory is plentiful.

use super::can_spare;

/// The spare capacity, in items, that a vector takes even when memory is short.
const LEAST_SPARE: usize = 256;

/// For vectors whose length follows the size of a world. `Vec`'s own methods always double.
pub trait Grow<T> {
    /// Like `reserve`.
    fn make_room(&mut self, more: usize);
    /// Like `push`.
    fn put(&mut self, item: T);
    /// Like `resize`, but it never shortens.
    fn lengthen(&mut self, len: usize, item: T)
    where
        T: Clone;
}

impl<T> Grow<T> for Vec<T> {
    #[inline(always)]
    fn make_room(&mut self, more: usize) {
        if self.capacity() - self.len() < more {
            double(self, more);
        }
    }

    #[inline(always)]
    fn put(&mut self, item: T) {
        if self.len() == self.capacity() {
            double(self, 1);
        }
        self.push(item);
    }

    #[inline]
    fn lengthen(&mut self, len: usize, item: T)
    where
        T: Clone,
    {
        if len > self.len() {
            self.make_room(len - self.len());
            self.resize(len, item);
        }
    }
}

#[cold]
fn double<T>(items: &mut Vec<T>, more: usize) {
    let needed = items.len() + more;
    grow_to(items, needed, needed.max(2 * items.capacity()).max(4));
}

/// Gives `items` the capacity that is `wanted`, or else little more than is `needed`.
pub fn grow_to<T>(items: &mut Vec<T>, needed: usize, wanted: usize) {
    let is_affordable = |capacity: &usize| can_spare((capacity - needed) * size_of::<T>());
    let capacity = [wanted, wanted.min(needed + needed / 16)].into_iter().find(is_affordable);
    items.reserve_exact(capacity.unwrap_or(needed + LEAST_SPARE) - items.len());
}

/// What a hash table of `T` allocates to take `more` entries. It can only double.
#[inline]
pub fn rehash_bytes<T>(len: usize, capacity: usize, more: usize) -> usize {
    if len + more <= capacity {
        return 0;
    }
    let buckets = ((len + more) * 8).div_ceil(7).next_power_of_two();
    // Filled one by one, it holds the last table but one as well.
    let tables = if more > capacity { buckets + buckets / 2 } else { buckets };
    tables * (size_of::<T>() + 1)
}

//! Copies of lists of ids that are made only as they are read.
//!
//! A loop visits the ids that were there at its start. Copying them all first would make a loop
//! that ends early cost as much as the lists are long. So the ids are read where they are, and the
//! lists' owner saves those that it is about to displace.

use super::{Buffer, room};
use bytemuck::Pod;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Noting one removal costs about as much as copying this many ids.
const IDS_PER_REMOVAL: usize = 64;

/// The ids that a copy has yet to give.
struct Unread<T: Pod> {
    /// Those that are copied already. They come first.
    copied: Buffer<T>,
    /// The number of each list, in ascending order, and its positions that are not copied.
    ranges: VecDeque<(usize, Range<usize>)>,
    /// What stood at a position of a list, if it has been displaced since.
    displaced: FxHashMap<(usize, usize), T>,
    /// How many more removals are noted before the rest is copied instead.
    patience: usize,
}

impl<T: Pod> Unread<T> {
    fn uncopied(&self) -> usize {
        self.ranges.iter().map(|(_, range)| range.len()).sum()
    }

    /// Copies the next `count` ids, or all that are left.
    fn copy<'a>(&mut self, count: usize, lists: &impl Fn(usize) -> &'a [T]) {
        self.copied.reserve(count);
        let end = self.copied.len() + count;
        while self.copied.len() < end
            && let Some((number, range)) = self.ranges.front_mut()
        {
            let list = lists(*number);
            let part = range.start..range.end.min(range.start + end - self.copied.len());
            range.start = part.end;
            match list.get(part.clone()) {
                Some(ids) if self.displaced.is_empty() => self.copied.extend_from_slice(ids),
                _ => {
                    self.copied.extend(part.filter_map(|at| {
                        self.displaced.get(&(*number, at)).or(list.get(at)).copied()
                    }))
                }
            }
            if range.start == range.end {
                self.ranges.pop_front();
            }
        }
    }

    fn complete<'a>(&mut self, lists: &impl Fn(usize) -> &'a [T]) {
        self.copy(self.uncopied(), lists);
        self.displaced = FxHashMap::default();
    }

    fn note_removal<'a>(&mut self, number: usize, at: usize, lists: &impl Fn(usize) -> &'a [T]) {
        self.patience = self.patience.saturating_sub(1);
        if self.patience == 0 {
            let uncopied = self.uncopied();
            if room::can_spare(uncopied * size_of::<T>()) {
                return self.complete(lists);
            }
            self.patience = uncopied / IDS_PER_REMOVAL;
        }
        let Ok(found) = self.ranges.binary_search_by_key(&number, |(number, _)| *number) else {
            return;
        };
        let list = lists(number);
        for at in [at, list.len() - 1] {
            if self.ranges[found].1.contains(&at) {
                self.displaced.entry((number, at)).or_insert(list[at]);
            }
        }
    }
}

fn lock<T: Pod>(unread: &Mutex<Unread<T>>) -> MutexGuard<'_, Unread<T>> {
    unread.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The ids that some lists had when it was started. Each method's `lists` gives a list by its
/// number.
pub struct LazyCopy<T: Pod>(Arc<Mutex<Unread<T>>>);

impl<T: Pod> LazyCopy<T> {
    /// How many ids are read at a time. No more than this are as well copied at once.
    pub const PART: usize = 1024;

    /// The next ids, or none at the end.
    pub fn next_part<'a>(&self, lists: impl Fn(usize) -> &'a [T]) -> Buffer<T> {
        let mut unread = lock(&self.0);
        if unread.copied.is_empty() && !unread.ranges.is_empty() {
            unread.copy(Self::PART, &lists);
        }
        std::mem::take(&mut unread.copied)
    }
}

/// The copies that still count on one owner's lists. Appending to a list disturbs none.
pub struct LazyCopies<T: Pod>(Vec<Weak<Mutex<Unread<T>>>>);

impl<T: Pod> Default for LazyCopies<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Pod> LazyCopies<T> {
    /// Starts a copy of some lists, given by their ascending numbers and their lengths.
    pub fn start(&mut self, lists: impl Iterator<Item = (usize, usize)>) -> LazyCopy<T> {
        let mut unread = Unread {
            copied: Buffer::default(),
            ranges: lists.map(|(number, len)| (number, 0..len)).collect(),
            displaced: FxHashMap::default(),
            patience: 0,
        };
        unread.patience = unread.uncopied() / IDS_PER_REMOVAL;
        if self.0.len() == self.0.capacity() {
            self.0.retain(|copy| copy.strong_count() > 0);
        }
        let copy = Arc::new(Mutex::new(unread));
        self.0.push(Arc::downgrade(&copy));
        LazyCopy(copy)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Must be called before the last id of a list takes the place of the one at `at`.
    #[cold]
    pub fn before_removal<'a>(
        &mut self,
        number: usize,
        at: usize,
        lists: impl Fn(usize) -> &'a [T],
    ) {
        self.0.retain(|copy| {
            let Some(copy) = copy.upgrade() else { return false };
            let mut unread = lock(&copy);
            unread.note_removal(number, at, &lists);
            !unread.ranges.is_empty()
        });
    }

    /// Must be called before the lists change in any other way.
    pub fn complete<'a>(&mut self, lists: impl Fn(usize) -> &'a [T]) {
        for copy in self.0.drain(..).filter_map(|copy| copy.upgrade()) {
            lock(&copy).complete(&lists);
        }
    }
}

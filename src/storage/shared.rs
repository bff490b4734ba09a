//! Memory that a world and its checkpoints hold together, until the world writes to it.
//!
//! There is no way to a `&mut` but [`Shared::deref_mut`] and [`Shared::if_private`], so what is
//! shared cannot be written. Sharing puts off only the copying. The memory for the copy is taken at
//! once, by the call that asked for it, so a write never allocates and cannot run out.

use super::room::Debt;
use super::{Column, Ids, Object};
use crate::shortcuts;
use std::cell::{Cell, OnceCell};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

/// What can be held in a [`Shared`].
pub trait Contents {
    /// The bytes in use, or `None` if it must not be shared.
    fn shareable_bytes(&self) -> Option<usize>;
    /// An empty one of the same kind, with room for a copy of this.
    fn vacant(&self) -> Rc<Self>;
    /// Fills a [vacant](Self::vacant) one.
    fn fill_from(&mut self, original: &Self);
}

/// The memory into which the holder that writes will copy. Only a world writes, so one is enough.
struct Spare<T: ?Sized> {
    vacant: Rc<T>,
    _unwritten: Debt,
}

/// A value that is copied at its first write, if it has other holders by then.
pub struct Shared<T: ?Sized> {
    /// No weak reference to it is ever made.
    value: Rc<T>,
    /// The same cell for all the holders of `value`.
    spare: OnceCell<Rc<Cell<Option<Spare<T>>>>>,
}

impl<T: Contents + ?Sized> Shared<T> {
    pub fn new(value: T) -> Self
    where
        T: Sized,
    {
        Self::holding(Rc::new(value))
    }

    fn holding(value: Rc<T>) -> Self {
        Self { value, spare: OnceCell::new() }
    }

    /// Another holder of the same value. Nothing may be keeping an address to write through.
    pub(super) fn share(&self) -> Self {
        let Some(bytes) = self.shareable_bytes().filter(|_| shortcuts::ENABLED) else {
            return Self::holding(self.copied_into(self.vacant()));
        };
        if bytes == 0 {
            // Most stores are of tags or of empty tables, and a copy of one takes no room.
            return Self::holding(self.value.clone());
        }
        let cell = self.spare.get_or_init(Rc::default);
        let new_spare = || Spare { vacant: self.vacant(), _unwritten: Debt::new(bytes) };
        cell.set(Some(cell.take().unwrap_or_else(new_spare)));
        Self { value: self.value.clone(), spare: self.spare.clone() }
    }

    /// Whether it has another holder.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        Rc::strong_count(&self.value) != 1
    }

    /// The value for writing, if that takes no copy.
    #[inline(always)]
    pub fn if_private(&mut self) -> Option<&mut T> {
        if self.is_shared() { None } else { Some(self) }
    }

    fn copied_into(&self, mut vacant: Rc<T>) -> Rc<T> {
        Rc::get_mut(&mut vacant).expect("a vacant value has one holder").fill_from(self);
        vacant
    }

    #[cold]
    #[inline(never)]
    fn make_private(&mut self) {
        let spare = self.spare.get().and_then(|cell| cell.take());
        let vacant = spare.map_or_else(|| self.vacant(), |spare| spare.vacant);
        *self = Self::holding(self.copied_into(vacant));
    }
}

impl<T: ?Sized> Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Contents + ?Sized> DerefMut for Shared<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        if self.is_shared() {
            self.make_private();
        }
        // SAFETY: this is the only reference to the value, strong or weak, and it is borrowed
        // mutably. `Rc::get_mut` would test both counts again, at every write to a world.
        unsafe { &mut *Rc::as_ptr(&self.value).cast_mut() }
    }
}

impl<T: ?Sized> Drop for Shared<T> {
    /// The last holder will have nothing to copy, so the last but one frees the spare.
    fn drop(&mut self) {
        if Rc::strong_count(&self.value) == 2
            && let Some(cell) = self.spare.get()
        {
            cell.set(None);
        }
    }
}

/// The capacity of a copy of `len` items. The slack saves a second copy at the next spawn.
fn with_slack(len: usize) -> usize {
    len + len / 16
}

impl<O: Object> From<Vec<Column<O>>> for Shared<[Column<O>]> {
    fn from(columns: Vec<Column<O>>) -> Self {
        Self::holding(columns.into())
    }
}

impl<O: Object> Contents for [Column<O>] {
    /// A garbage collector must find each reference to an object under exactly one owner.
    fn shareable_bytes(&self) -> Option<usize> {
        let has_objects = self.iter().any(|column| !column.objects().is_empty());
        (!has_objects).then(|| self.iter().map(Column::memory).sum())
    }

    fn vacant(&self) -> Rc<Self> {
        let with_room = |column: &Column<O>| {
            let mut vacant = column.empty_like();
            vacant.reserve(with_slack(column.len()));
            vacant
        };
        self.iter().map(with_room).collect()
    }

    fn fill_from(&mut self, original: &Self) {
        for (column, from) in self.iter_mut().zip(original) {
            column.push_tail(from, 0);
        }
    }
}

impl Contents for Ids {
    fn shareable_bytes(&self) -> Option<usize> {
        Some(size_of_val(&self[..]))
    }

    fn vacant(&self) -> Rc<Self> {
        Self::with_capacity(self.len()).into()
    }

    fn fill_from(&mut self, original: &Self) {
        self.extend_from_slice(original);
    }
}

impl<T: Copy> Contents for Vec<T> {
    fn shareable_bytes(&self) -> Option<usize> {
        Some(size_of_val(&self[..]))
    }

    fn vacant(&self) -> Rc<Self> {
        Self::with_capacity(with_slack(self.len())).into()
    }

    fn fill_from(&mut self, original: &Self) {
        self.extend_from_slice(original);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_spare(shared: &Shared<Vec<u8>>) -> bool {
        shared.spare.get().is_some_and(|cell| {
            let spare = cell.take();
            let is_there = spare.is_some();
            cell.set(spare);
            is_there
        })
    }

    #[test]
    fn a_write_is_seen_by_no_other_holder() {
        let mut world = Shared::new(vec![1, 2]);
        let (first, second) = (world.share(), world.share());
        world[0] = 3;
        assert_eq!([&world[..], &first[..], &second[..]], [[3, 2], [1, 2], [1, 2]]);
        let mut restored = first.share();
        restored.push(4);
        assert_eq!((&restored[..], &first[..]), (&[1, 2, 4][..], &[1, 2][..]));
    }

    #[test]
    fn a_spare_is_kept_only_while_a_write_would_need_it() {
        let mut world = Shared::new(vec![1, 2]);
        let (first, second) = (world.share(), world.share());
        drop(first);
        assert_eq!(has_spare(&world), shortcuts::ENABLED);
        assert_eq!(world.if_private().is_none(), shortcuts::ENABLED);
        drop(second);
        assert!(!has_spare(&world) && world.if_private().is_some());
    }
}

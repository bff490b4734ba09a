//! The list that a lookup fills.
//!
//! Whether a member is found is hard to predict. So the list always has room to spare, and an id is
//! written to it whether or not it is then counted, with no branch.

use super::ordering::{self, IdBits};
use crate::storage::Entity;
use crate::storage::room::{self, Shortage};

/// How far beyond its end the list may be written, or read by `_kernels/found.py`.
const SPARE: usize = ordering::WINDOW;

/// The ids that the last lookup found. It is kept, so that lookups need not allocate.
#[derive(Default)]
pub struct Found {
    /// What lies beyond `len` means nothing.
    ids: Vec<Entity>,
    len: usize,
}

impl Found {
    #[inline]
    pub fn ids(&self) -> &[Entity] {
        &self.ids[..self.len]
    }

    /// Trades lists with another, if that has more room.
    pub fn keep_larger(&mut self, other: &mut Self) {
        if other.ids.len() > self.ids.len() {
            std::mem::swap(self, other);
        }
    }

    /// Empties the list, and makes room for any lookup among this many members.
    #[inline]
    pub(super) fn prepare(&mut self, members: usize) -> Result<(), Shortage> {
        self.len = 0;
        if self.ids.len() < members + SPARE { self.grow(members) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, members: usize) -> Result<(), Shortage> {
        let capacity = members + members / 2 + SPARE;
        room::ask(capacity * size_of::<Entity>())?;
        // Zeroed pages take no memory until they are written.
        self.ids = bytemuck::zeroed_vec(capacity);
        Ok(())
    }

    /// Has `search` fill the list, whose order is then the one in which it offered the ids.
    #[inline(always)]
    pub(super) fn fill(&mut self, search: impl FnOnce(&mut Offers<'_>)) {
        let mut offers = Offers { ids: &mut self.ids, len: 0 };
        search(&mut offers);
        self.len = offers.len;
    }

    #[inline(always)]
    pub(super) fn push(&mut self, entity: Entity) {
        self.ids[self.len] = entity;
        self.len += 1;
    }

    #[inline(always)]
    pub(super) fn replace(&mut self, at: usize, entity: Entity) {
        self.ids[at] = entity;
    }

    /// Puts the ids, which are distinct and have none but these bits, in ascending order.
    #[inline(always)]
    pub(super) fn sort(&mut self, bits: IdBits) {
        ordering::sort(&mut self.ids, self.len, bits);
    }
}

/// A [`Found`] while it is being filled.
pub(super) struct Offers<'a> {
    ids: &'a mut [Entity],
    len: usize,
}

impl Offers<'_> {
    /// Appends an id if it `is_found`.
    #[inline(always)]
    pub fn offer(&mut self, entity: Entity, is_found: bool) {
        self.ids[self.len] = entity;
        self.len += usize::from(is_found);
    }

    /// [`Self::offer`] for each of a few, with one check of the room for them.
    #[inline(always)]
    pub fn offer_each<const COUNT: usize>(
        &mut self,
        mut offer: impl FnMut(usize) -> (Entity, bool),
    ) {
        let room = &mut self.ids[self.len..self.len + COUNT];
        let mut count = 0;
        for at in 0..COUNT {
            let (entity, is_found) = offer(at);
            room[count] = entity;
            count += usize::from(is_found);
        }
        self.len += count;
    }
}

//! The list that a lookup fills, and putting its ids in order.
//!
//! Whether a member is found is hard to predict, and so is which of two ids is lower. So the list
//! always has room for one more id, which is written before it is tested, and a few ids are ordered
//! by counting. Neither takes a branch.

use crate::storage::room::{self, Shortage};
use crate::storage::{Entity, vectorised};

/// The most ids that are ordered by counting.
const MOST_COUNTED: usize = 64;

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

    /// Empties the list, and makes room for any lookup among this many members.
    #[inline]
    pub(super) fn prepare(&mut self, members: usize) -> Result<(), Shortage> {
        self.len = 0;
        if self.ids.len() < members + MOST_COUNTED { self.grow(members) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, members: usize) -> Result<(), Shortage> {
        let capacity = members + members / 2 + MOST_COUNTED;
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

    /// Puts the ids, which are distinct, in ascending order.
    #[inline]
    pub(super) fn sort(&mut self) {
        if self.len > 1 {
            vectorised(
                #[inline(always)]
                || sort(&mut self.ids, self.len),
            );
        }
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
}

/// Sorts the first `len` of `ids`, and may overwrite others.
#[inline(always)]
fn sort(ids: &mut [Entity], len: usize) {
    let window = ids.first_chunk_mut().expect("a list that is prepared has this much room");
    let is_sorted = match len {
        0..=8 => sort_by_counting::<8>(window, len),
        9..=16 => sort_by_counting::<16>(window, len),
        17..=24 => sort_by_counting::<24>(window, len),
        25..=32 => sort_by_counting::<32>(window, len),
        33..=48 => sort_by_counting::<48>(window, len),
        49..=MOST_COUNTED => sort_by_counting::<MOST_COUNTED>(window, len),
        _ => false,
    };
    if !is_sorted {
        ids[..len].sort_unstable();
    }
}

/// Puts each of at most `MOST` ids after as many as are lower. They are compared in 31 bits, and
/// this gives up if they have too many digits for that.
#[inline(always)]
fn sort_by_counting<const MOST: usize>(window: &mut [Entity; MOST_COUNTED], len: usize) -> bool {
    let ids: [u64; MOST] = std::array::from_fn(|at| window[at].to_bits());
    let mut digits = 0;
    for (at, id) in ids.iter().enumerate() {
        digits |= if at < len { *id } else { 0 };
    }
    let slot_digits = u32::BITS - (digits as u32 | 1).leading_zeros();
    if (digits >> 32) << slot_digits >= 1 << 30 || slot_digits > 30 {
        return false;
    }
    let mut keys = [0; MOST];
    for (at, (key, id)) in keys.iter_mut().zip(&ids).enumerate() {
        let packed = ((id >> 32) as u32) << slot_digits | *id as u32;
        *key = if (at as i32) < len as i32 { packed.cast_signed() } else { i32::MAX };
    }
    let mut ranks = [0_u32; MOST];
    for other in keys {
        for (rank, key) in ranks.iter_mut().zip(&keys) {
            *rank += u32::from(other < *key);
        }
    }
    // The padding goes just after the ids.
    for (rank, id) in ranks.iter().zip(ids) {
        window[*rank as usize % MOST_COUNTED] = Entity::from_bits(id);
    }
    true
}

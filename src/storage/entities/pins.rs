//! Keeps the slots readable at one address while compiled code runs, though new ids are issued.
//!
//! No entity comes, goes or moves meanwhile. So slots that have been outgrown still tell the truth
//! about every live entity, and only have to be kept.

use super::{Entities, Slot};
use crate::storage::room::{self, Shortage, grow_to};

#[derive(Default)]
pub(super) struct Pins {
    count: usize,
    outgrown: Vec<Vec<Slot>>,
}

impl Pins {
    /// Must be called before `more` slots are added.
    #[inline(always)]
    pub fn before_growth(&mut self, slots: &mut Vec<Slot>, more: usize) {
        if slots.capacity() - slots.len() < more && self.count > 0 {
            self.move_to_larger(slots, more);
        }
    }

    #[cold]
    fn move_to_larger(&mut self, slots: &mut Vec<Slot>, more: usize) {
        let needed = slots.len() + more;
        let mut larger = Vec::new();
        grow_to(&mut larger, needed, needed.max(2 * slots.capacity()));
        larger.extend_from_slice(slots);
        self.outgrown.push(std::mem::replace(slots, larger));
    }
}

impl Entities {
    /// How many slots there are, the vacant ones included.
    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    /// An address at which the present slots can be read until [`Self::unpin_slots`].
    pub fn pin_slots(&mut self) -> usize {
        self.pins.count += 1;
        // Asking to write ends any sharing with a checkpoint, whose first write would move them.
        self.slots.as_mut_ptr() as usize
    }

    /// Asks for the copy of the pinned slots that issuing `count` ids may take.
    #[inline]
    pub fn ask_to_issue_pinned(&self, count: usize) -> Result<(), Shortage> {
        if count <= self.free.len() + self.slots.capacity() - self.slots.len() {
            return Ok(());
        }
        room::ask_to_keep((self.slots.len() + count) * Self::BYTES_EACH)
    }

    pub fn unpin_slots(&mut self) {
        self.pins.count -= 1;
        if self.pins.count == 0 {
            self.pins.outgrown.clear();
        }
    }
}

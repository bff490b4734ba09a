//! The bytes in which a session marks dead entities and written components.

use crate::storage::Entity;
use crate::storage::room::{self, Shortage};

/// How far a session has got with one component of one entity.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Mark {
    Unwritten = 0,
    /// It is written, and has not changed since the fresh writes were last taken.
    Taken = 1,
    /// Its next change needs no note.
    Fresh = 2,
}

/// A byte for each slot that says whether its entity is dead, and then for each class a [`Mark`]
/// for each slot.
///
/// A session clears what it has set and leaves the bytes to the next, so that the cost of a run
/// does not follow the size of the world.
#[derive(Default)]
pub struct Marks {
    bytes: Vec<u8>,
    slot_count: usize,
}

impl Marks {
    pub(super) fn lay_out(&mut self, slot_count: usize, classes: usize) -> Result<(), Shortage> {
        debug_assert!(self.bytes.iter().all(|byte| *byte == 0), "the last session cleared them");
        let needed = slot_count * (1 + classes);
        if self.bytes.len() < needed {
            // The slack serves a world that keeps growing.
            let len = needed + needed / 4;
            room::ask(len)?;
            self.bytes = vec![0; len];
        }
        self.slot_count = slot_count;
        Ok(())
    }

    pub(super) fn address(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr()
    }

    #[inline]
    pub(super) fn is_dead(&self, entity: Entity) -> bool {
        entity.slot() < self.slot_count && self.bytes[entity.slot()] != 0
    }

    #[inline]
    pub(super) fn set_dead(&mut self, entity: Entity, is_dead: bool) {
        self.bytes[..self.slot_count][entity.slot()] = is_dead.into();
    }

    #[inline]
    fn position(&self, class: usize, entity: Entity) -> usize {
        (1 + class) * self.slot_count + entity.slot()
    }

    #[inline]
    pub(super) fn is(&self, class: usize, entity: Entity, mark: Mark) -> bool {
        self.bytes[self.position(class, entity)] == mark as u8
    }

    #[inline]
    pub(super) fn set(&mut self, class: usize, entity: Entity, mark: Mark) {
        let position = self.position(class, entity);
        self.bytes[position] = mark as u8;
    }
}

//! Filing what a kernel's loop does, ahead of the follower.
//!
//! A loop's writes and deaths reach the follower only when it ends, and an observer may undo them
//! then. So the space notes whom it has filed ahead, and reads those again at its next refresh.

use super::axes::flat_floats;
use super::{Space, is_many};
use crate::storage::room::{Grow, Shortage};
use crate::storage::{Entity, Object, Storage};
use crate::tracking::Tracking;

/// How far a space has followed the deaths of the loop that is running.
#[derive(Clone, Copy, Default)]
pub(super) struct Deaths {
    /// How many it has seen.
    seen: usize,
    /// How many of those were its members.
    of_members: usize,
}

impl Space {
    /// Whether a live entity was a member at the last refresh.
    #[inline]
    pub fn had_member<O: Object>(&self, tracking: &Tracking<O>, entity: Entity) -> bool {
        self.filing.contains(entity) || tracking.is_member(self.follower, entity)
    }

    /// How many members there are, less those that have been [withdrawn](Self::withdraw).
    pub fn len_ahead(&self) -> usize {
        self.len - self.deaths.of_members
    }

    /// Files a live entity that a loop has written where it is now, if it is a member.
    #[inline]
    pub fn file_ahead<O: Object>(
        &mut self,
        storage: &Storage<O>,
        tracking: &Tracking<O>,
        entity: Entity,
    ) -> Result<(), Shortage> {
        if self.move_in_roster(storage, entity) {
            self.note_ahead(entity);
            return Ok(());
        }
        self.file_any_ahead(storage, tracking, entity)
    }

    /// Moves a member of a roster to a position that needs no reducing, and says whether it was
    /// such a case. This is a shortcut: the general way passes the position through memory.
    #[inline(always)]
    fn move_in_roster<O: Object>(&mut self, storage: &Storage<O>, entity: Entity) -> bool {
        if let Some(roster) = self.filing.roster_mut()
            && let Some(seat) = roster.seat_of(entity)
            && let Some(position) = flat_floats(&self.axes, storage, entity)
            && roster.metric().is_reduced(&position)
        {
            roster.move_to(seat, position);
            return true;
        }
        false
    }

    #[inline(never)]
    fn file_any_ahead<O: Object>(
        &mut self,
        storage: &Storage<O>,
        tracking: &Tracking<O>,
        entity: Entity,
    ) -> Result<(), Shortage> {
        if !self.had_member(tracking, entity) {
            return Ok(());
        }
        self.note_ahead(entity);
        let position = self.read(storage, entity);
        self.file(entity, position)
    }

    /// Takes out the entities that a loop has marked dead. `dead` only grows while it runs.
    pub fn withdraw<O: Object>(&mut self, tracking: &Tracking<O>, dead: &[Entity]) {
        for &entity in dead.iter().skip(self.deaths.seen) {
            if self.had_member(tracking, entity) {
                self.note_ahead(entity);
                self.inexact.remove(&entity);
                self.take_out(entity);
                self.deaths.of_members += 1;
            }
        }
        self.deaths.seen = dead.len();
    }

    /// Prepares for another loop, which has its own list of the dead.
    pub fn forget_deaths(&mut self) {
        self.deaths = Deaths::default();
    }

    #[inline]
    fn note_ahead(&mut self, entity: Entity) {
        if is_many(self.filed_ahead.len(), self.len) {
            self.is_behind = true;
        } else {
            self.filed_ahead.put(entity);
        }
    }

    /// Files again those that were filed ahead. The follower has just been drained, and the
    /// entities that are members no longer have been taken out.
    pub(super) fn settle<O: Object>(
        &mut self,
        storage: &Storage<O>,
        tracking: &Tracking<O>,
    ) -> Result<(), Shortage> {
        while let Some(entity) = self.filed_ahead.pop() {
            if storage.entities.locate(entity).is_some() && self.had_member(tracking, entity) {
                let position = self.read(storage, entity);
                self.file(entity, position)?;
            }
        }
        Ok(())
    }
}

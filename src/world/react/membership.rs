//! Tells observers of the entities that have left or entered their queries.

use crate::observers::Event;
use crate::storage::Entity;
use crate::world::react::turn::Turn;
use crate::world::{Host, Notice};

impl<H: Host> Turn<'_, H> {
    /// Judges the entities of the innermost operation, whose concerns start at `first_concern`.
    #[inline]
    pub(super) fn report_exits_and_enters(&mut self, first_concern: usize) {
        if !self.observers.any_follow_members() {
            return;
        }
        let concerns = &self.callback_state.operations.concerns[first_concern..];
        let mut entities: Vec<Entity> = concerns.iter().map(|(entity, _)| *entity).collect();
        while !entities.is_empty() {
            entities.dedup();
            for entity in entities {
                if !self.callback_state.operations.leave_to_outer_operation(entity) {
                    self.judge(entity, false);
                }
            }
            entities = self.callback_state.operations.take_left_by_inner_operations();
        }
    }

    /// Finds which queries the entity matches now, and reports its exits and then its enters.
    pub(super) fn judge(&mut self, entity: Entity, is_dying: bool) {
        let data = &mut **self;
        if data.observers.any_follow_members() {
            let [left, joined] = data.observers.judge(&data.storage, entity, is_dying);
            self.tell(&left, &Notice::plain(Event::Exit, entity));
            self.tell(&joined, &Notice::plain(Event::Enter, entity));
        }
    }
}

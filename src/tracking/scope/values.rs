//! Reports one type's changes, or the lifecycle, for the entities in a scope.

use super::Members;
use crate::storage::{Entity, Object, Selection, Storage, TypeId};
use crate::tracking::{Batch, ChangeKind, Delta, Drained, Inbox};
use std::sync::Arc;

/// Passes the changes of a scope's members from one inbox to another.
pub struct ValueRelay<O> {
    /// `None` for the lifecycle.
    pub ty: Option<TypeId>,
    /// It receives every change of the type.
    pub input: Arc<Inbox<O>>,
    /// The subscriber's inbox, which coalesces.
    pub output: Arc<Inbox<O>>,
    /// Until the first tick, this takes back the state that was reported at the start: that tick's
    /// changes reach back before the start, so it reports the whole state again instead.
    pub undo: Batch<O>,
}

impl<O: Object> ValueRelay<O> {
    fn send(&self, mut batch: Batch<O>, tick: u64) {
        batch.assign_tick(batch.len(), tick);
        self.output.receive(Arc::new(batch));
    }

    /// Sends the addition, or the removal, of what `ids` have now.
    fn send_state(&self, storage: &Storage<O>, ids: &[Entity], is_addition: bool, tick: u64) {
        if ids.is_empty() {
            return;
        }
        let mut batch = self.undo.empty_like();
        let kind = if is_addition { batch.category.addition() } else { batch.category.removal() };
        for entity in ids.iter().copied().filter(|id| storage.entities.locate(*id).is_some()) {
            let Some(ty) = self.ty else {
                batch.push_ids(kind, &[entity]);
                continue;
            };
            if let Some(place) = storage.place(entity, ty) {
                let row = Some((storage.columns(place), place.row as usize));
                if is_addition {
                    batch.push(kind, entity, row, None);
                } else {
                    batch.push(kind, entity, None, row);
                }
            }
        }
        self.send(batch, tick);
    }

    /// Sends the touches in `log` of entities that are reported as absent, each as an addition and
    /// a removal. Those cancel out, unless they join an undrained removal. That then counts as
    /// touched, so that the same object is a change when the entity returns.
    fn send_touches(&self, log: &Batch<O>, is_absent: impl Fn(Entity) -> bool, tick: u64) {
        let mut batch = log.empty_like();
        for at in (0..log.len()).filter(|at| log.is_touched(*at) && is_absent(log.entities[*at])) {
            let row = Some((&log.values[..], at));
            batch.push(ChangeKind::ComponentAdded, log.entities[at], row, None);
            batch.push(ChangeKind::ComponentRemoved, log.entities[at], None, row);
            batch.set_touched(batch.len() - 1, true);
        }
        self.send(batch, tick);
    }

    /// All that is in the scope, as additions.
    fn whole_state(&self, storage: &Storage<O>, members: &Members, tick: u64) -> Batch<O> {
        let mut batch = self.undo.empty_like();
        match self.ty {
            Some(ty) => batch.push_whole_state(storage, ty),
            None => batch.push_ids(ChangeKind::EntityCreated, &storage.all_ids()),
        }
        batch.assign_tick(batch.len(), tick);
        if members.follower.is_some() { members.changes_among(&batch) } else { batch }
    }

    /// Reports the whole state, when the subscription is made.
    pub fn start(&mut self, storage: &Storage<O>, members: &Members, tick: u64) {
        let state = self.whole_state(storage, members, tick);
        self.undo.append(&state, &Selection::all(state.len()));
        self.undo.invert_additions();
        self.send(state, tick);
    }

    /// Relays the first tick.
    pub fn restart(&mut self, storage: &Storage<O>, members: &Members, tick: u64) {
        let empty = self.undo.empty_like();
        let undo = std::mem::replace(&mut self.undo, empty);
        self.send(undo, tick);
        if let Drained::Changes(log) = self.input.drain(false) {
            self.send_touches(&log, |_| true, tick);
        }
        self.send(self.whole_state(storage, members, tick), tick);
    }

    /// Relays a later tick. `members` are those from before it.
    pub fn relay(&self, storage: &Storage<O>, members: &Members, delta: &Delta, tick: u64) {
        match self.input.drain(false) {
            Drained::Changes(log) if members.follower.is_none() => {
                self.output.receive(log);
            }
            Drained::Changes(log) => {
                self.output.receive(Arc::new(members.changes_among(&log)));
                self.send_touches(&log, |entity| !members.contains(entity), tick);
            }
            _ => {}
        }
        self.send_state(storage, &delta.exited, false, tick);
        self.send_state(storage, &delta.entered, true, tick);
    }
}

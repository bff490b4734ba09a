//! Reports one type's changes, or the lifecycle, for the entities in a scope.

use super::Members;
use crate::query::Matches;
use crate::storage::{Entity, Location, Object, Storage, TypeId};
use crate::tracking::batch::{RowRef, Subject};
use crate::tracking::{Batch, Category, ChangeKind, Delta, Drained, Inbox};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use std::sync::Arc;

/// Passes the changes of a scope's members from one inbox to another.
pub struct ValueRelay<O> {
    /// `None` for the lifecycle.
    ty: Option<TypeId>,
    /// It receives every change of the type.
    pub input: Arc<Inbox<O>>,
    /// The subscriber's inbox, which coalesces.
    pub output: Arc<Inbox<O>>,
    /// Until the first tick, what had already changed when the relay was made. That tick's log
    /// reaches back too far for these, so each is reported as removed, and added as it then is.
    unsettled: IndexSet<Subject, FxBuildHasher>,
    /// The removals of `unsettled`, with the values that they had at the start.
    pub undo: Batch<O>,
}

fn subjects(ids: &[Entity]) -> impl Iterator<Item = Subject> {
    ids.iter().map(|entity| [*entity, Entity::NONE])
}

impl<O: Object> ValueRelay<O> {
    /// A relay of the changes from now on. `unpublished` have changed since the last tick.
    pub fn new(
        input: Arc<Inbox<O>>,
        output: Arc<Inbox<O>>,
        storage: &Storage<O>,
        ty: Option<TypeId>,
        unpublished: Vec<Subject>,
    ) -> Self {
        let undo = Batch::new(output.category, ty.map_or(&[], |ty| storage.value_kinds(ty)));
        let unsettled = unpublished.into_iter().collect();
        let mut relay = Self { ty, input, output, unsettled, undo };
        relay.undo = relay.state(storage, relay.unsettled.iter().copied(), false);
        relay
    }

    fn send(&self, mut batch: Batch<O>, tick: u64) {
        batch.assign_tick(batch.len(), tick);
        self.output.receive(Arc::new(batch));
    }

    /// The value that an entity or an edge has now, if it is there. One with no fields has no columns.
    fn value<'a>(&self, storage: &'a Storage<O>, subject: Subject) -> Option<RowRef<'a, O>> {
        let [entity, target] = subject;
        match self.ty {
            None => storage.entities.locate(entity).map(|_| (&[][..], 0)),
            Some(ty) if self.output.category == Category::Relation => {
                let is_linked = storage.edges.of(ty).has(entity, target);
                is_linked.then(|| storage.edge_value(ty, subject).unwrap_or((&[], 0)))
            }
            Some(ty) => {
                storage.place(entity, ty).map(|place| (storage.columns(place), place.row as usize))
            }
        }
    }

    /// The addition, or the removal, of those of `subjects` that are there now.
    fn state(
        &self,
        storage: &Storage<O>,
        subjects: impl Iterator<Item = Subject>,
        is_addition: bool,
    ) -> Batch<O> {
        let mut batch = self.undo.empty_like();
        let kind = if is_addition { batch.category.addition() } else { batch.category.removal() };
        for subject in subjects {
            let Some(row) = self.value(storage, subject) else { continue };
            let (value, old) = if is_addition { (Some(row), None) } else { (None, Some(row)) };
            if batch.category == Category::Relation {
                batch.push_edge(kind, subject, value, old);
            } else {
                batch.push(kind, subject[0], value, old);
            }
        }
        batch
    }

    /// Sends the touches in `log` of entities that are reported as absent, each as an addition and
    /// a removal. Those cancel out, unless they join an undrained removal. That then counts as
    /// touched, so that the same object is a change when the entity returns.
    fn send_touches(&self, log: &Batch<O>, is_absent: impl Fn(usize) -> bool, tick: u64) {
        let mut batch = log.empty_like();
        for at in (0..log.len()).filter(|at| log.is_touched(*at) && is_absent(*at)) {
            let row = Some((&log.values[..], at));
            batch.push(ChangeKind::ComponentAdded, log.entities[at], row, None);
            batch.push(ChangeKind::ComponentRemoved, log.entities[at], None, row);
            batch.set_touched(batch.len() - 1, true);
        }
        self.send(batch, tick);
    }

    /// Sends all that is in the scope, as additions. With no `rows` given, that is the whole world.
    pub fn send_whole_state(&self, storage: &Storage<O>, rows: Option<&Matches>, tick: u64) {
        let mut batch = self.undo.empty_like();
        match (self.ty, rows) {
            (None, None) => batch.push_ids(ChangeKind::EntityCreated, &storage.all_ids()),
            (None, Some(rows)) => batch.push_ids(ChangeKind::EntityCreated, &rows.ids(storage)),
            (Some(ty), None) => batch.push_whole_state(storage, ty),
            (Some(ty), Some(rows)) => {
                for (table, rows) in &rows.0 {
                    if let Some(first) = storage.place_at(Location { table: *table, row: 0 }, ty) {
                        let ids = &storage.table(*table).ids;
                        batch.push_added_rows(rows, ids, storage.columns(first));
                    }
                }
            }
        }
        self.send(batch, tick);
    }

    /// Relays a tick. `members` are those from before it.
    pub fn relay(&mut self, storage: &Storage<O>, members: &Members, delta: &Delta, tick: u64) {
        let unsettled = std::mem::take(&mut self.unsettled);
        if !unsettled.is_empty() {
            let empty = self.undo.empty_like();
            let undo = std::mem::replace(&mut self.undo, empty);
            self.send(undo, tick);
        }
        match self.input.drain(false) {
            Drained::Changes(log) if members.follower.is_none() && unsettled.is_empty() => {
                self.output.receive(log);
            }
            Drained::Changes(log) => {
                let is_reported = |at: usize| {
                    members.contains(log.entities[at]) && !unsettled.contains(&log.subject(at))
                };
                self.output.receive(Arc::new(log.filter(is_reported)));
                self.send_touches(&log, |at| !is_reported(at), tick);
            }
            _ => {}
        }
        if !unsettled.is_empty() {
            self.send(self.state(storage, unsettled.into_iter(), true), tick);
        }
        for (ids, is_addition) in [(&delta.exited, false), (&delta.entered, true)] {
            if !ids.is_empty() {
                self.send(self.state(storage, subjects(ids), is_addition), tick);
            }
        }
    }
}

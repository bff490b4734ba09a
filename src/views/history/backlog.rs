//! What a history had waiting at a checkpoint, and giving it back after a restore.
//!
//! Only an entity that is outdated can have an accepted value other than its present one, so only
//! those values are copied.

use super::History;
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Entity, Object, Row, Storage};
use crate::tracking::{FollowerBacklog, Tracking};

/// About what the lists and sets take that one outdated entity is in.
const OUTDATED_BYTES: usize = 64;

/// How a history differed from its world.
pub struct HistoryBacklog<O> {
    follower: FollowerBacklog,
    deferred: Vec<Entity>,
    /// The outdated entities that had no accepted value.
    unknown: Vec<Entity>,
    /// Those that had one, each with a row in `accepted`.
    known: Vec<Entity>,
    pub accepted: Vec<Column<O>>,
    /// Those of `known` that were touched since.
    touched: Vec<Entity>,
}

impl<O: Object> History<O> {
    /// Copies what it has waiting, unless its follower has been stopped.
    pub fn backlog(
        &self,
        storage: &Storage<O>,
        tracking: &Tracking<O>,
    ) -> Result<Option<HistoryBacklog<O>>, Shortage> {
        let id = self.view.follower();
        let Some(follower) = tracking.follower_backlog(storage, id)? else { return Ok(None) };
        let each = OUTDATED_BYTES + storage.value_bytes(self.ty);
        room::ask(self.view.outdated_count(storage, tracking) * each)?;

        let deferred: Vec<Entity> = self.view.deferred().collect();
        let outdated = deferred.iter().copied().chain(tracking.undrained_ids(storage, id));
        let (mut unknown, mut known, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        for entity in outdated {
            if let Some(row) = self.accepted.row_of(entity) {
                known.push(entity);
                rows.push(row);
            } else {
                unknown.push(entity);
            }
        }
        let mut accepted = Column::for_kinds(storage.kinds(self.ty));
        for (copy, column) in accepted.iter_mut().zip(&self.accepted.columns) {
            copy.push_rows(column, rows.iter().copied());
        }
        let touches = tracking.touches(self.ty);
        let touched = known.iter().copied().filter(|it| self.is_touched(touches, *it)).collect();
        Ok(Some(HistoryBacklog { follower, deferred, unknown, known, accepted, touched }))
    }

    /// A bound on what [`Self::rewind`] takes, once the storage has gone from `now` to `past`.
    pub fn rewind_bytes(
        &self,
        now: &Storage<O>,
        past: &Storage<O>,
        backlog: &HistoryBacklog<O>,
    ) -> usize {
        let held = past.count_of(self.ty) + backlog.known.len();
        let outdated = held.max(self.accepted.ids.len()).max(now.count_of(self.ty));
        backlog.follower.rewind_bytes()
            + outdated * OUTDATED_BYTES
            + self.accepted.growth_bytes(held.saturating_sub(self.accepted.ids.len()))
    }

    /// Has again what it had waiting. The storage is again as it was.
    pub fn rewind(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
        backlog: &HistoryBacklog<O>,
    ) {
        let id = self.view.follower();
        let outdated = self.view.take_outdated(storage, tracking);
        let touches = tracking.touches(self.ty);
        for entity in outdated {
            self.set_accepted(entity, storage.place(entity, self.ty).map(|it| storage.read(it)));
            if touches.after(id, 0, entity) {
                self.touches_seen.insert(entity, touches.count);
            }
        }
        for entity in &backlog.unknown {
            self.set_accepted(*entity, None);
        }
        for (row, entity) in backlog.known.iter().enumerate() {
            self.set_accepted(*entity, Some(Column::row(&backlog.accepted, row)));
        }
        self.view.defer(backlog.deferred.iter().copied());
        tracking.rewind_follower(storage, &backlog.follower);
        tracking.tracker(self.ty).expect("a watched type").touches.owe(id, &backlog.touched);
    }

    fn set_accepted(&mut self, entity: Entity, value: Option<Row<O>>) {
        match (value, self.accepted.row_of(entity)) {
            (Some(value), Some(row)) => _ = self.accepted.replace(row, &value),
            (Some(value), None) => self.accepted.push(entity, &value),
            (None, _) => {
                self.accepted.remove(entity);
                self.touches_seen.remove(&entity);
            }
        }
    }
}

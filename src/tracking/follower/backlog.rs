//! What a follower had waiting at a checkpoint, and giving it back after a restore.

use crate::storage::room::{self, Shortage};
use crate::storage::{Entity, Ids, Object, Storage};
use crate::tracking::backlog::{OWED_BYTES, count_rows};
use crate::tracking::tracker::Written;
use crate::tracking::{Tracking, WatcherId};

/// A copy of a follower's notes, with the writes that it had yet to see.
pub struct FollowerBacklog {
    id: WatcherId,
    flags: Vec<u8>,
    noted: Vec<u32>,
    dead: Ids,
    /// For each type that it watches.
    written: Vec<Written>,
}

impl FollowerBacklog {
    /// What [`Tracking::rewind_follower`] takes.
    pub fn rewind_bytes(&self) -> usize {
        let rows: usize = self.written.iter().map(count_rows).sum();
        self.flags.len() + (self.noted.len() + self.dead.len() + rows) * OWED_BYTES
    }
}

impl<O: Object> Tracking<O> {
    /// Copies what a follower has waiting, unless it has been stopped.
    pub fn follower_backlog(
        &self,
        storage: &Storage<O>,
        id: WatcherId,
    ) -> Result<Option<FollowerBacklog>, Shortage> {
        let Some(follower) = self.follower(id) else { return Ok(None) };
        room::ask(follower.memory())?;
        let trackers = follower.watched.iter().map(|watched| self.tracker_of(watched.ty));
        let written = trackers.map(|it| it.expect("a watched type").peek_written(storage, id));
        Ok(Some(FollowerBacklog {
            id,
            flags: follower.flags.clone(),
            noted: follower.noted.clone(),
            dead: follower.dead.clone(),
            written: written.collect(),
        }))
    }

    /// Every entity that a follower's next drain may report. Some may be repeated.
    pub fn undrained_ids(&self, storage: &Storage<O>, id: WatcherId) -> Vec<Entity> {
        let Some(follower) = self.follower(id) else { return Vec::new() };
        let mut ids = follower.dead.to_vec();
        let noted = follower.noted.iter().filter_map(|slot| storage.entities.in_slot(*slot));
        ids.extend(noted.map(|(entity, _)| entity));
        for watched in &follower.watched {
            let tracker = self.tracker_of(watched.ty).expect("a watched type");
            ids.extend_from_slice(&tracker.ids_in(storage, &tracker.peek_written(storage, id)));
        }
        ids
    }

    /// Gives a follower its backlog, unless it has been stopped. The storage is again as it was.
    pub fn rewind_follower(&mut self, storage: &Storage<O>, backlog: &FollowerBacklog) {
        let Some(at) = self.position(backlog.id) else { return };
        let follower = &mut self.followers[at];
        follower.flags.clone_from(&backlog.flags);
        follower.noted.clone_from(&backlog.noted);
        follower.dead.clone_from(&backlog.dead);
        for (watched, written) in follower.watched.iter().zip(&backlog.written) {
            let tracker = self.trackers[watched.ty.index()].as_mut().expect("a watched type");
            tracker.rewind(storage, backlog.id, written);
        }
    }
}

//! Which entities entered a query, left it or were written since it was last asked.
//!
//! Writes are found by their stamps. An exit leaves no row to stamp, so table moves are noted.

use super::{Tracking, WatcherId};
use crate::query::Query;
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{Entity, Ids, Object, Storage, TableId, TypeId, Types};
use rustc_hash::FxHashSet;

/// The entity matched at the last drain.
const MEMBER: u8 = 1;
/// The slot is in `noted`, where it stays, whichever entity has it, until the next drain.
const NOTED: u8 = 2;
const CHANGED: u8 = 4;

#[derive(Default)]
pub struct Delta {
    pub entered: Ids,
    pub changed: Ids,
    pub exited: Ids,
}

pub struct Follower<O> {
    id: WatcherId,
    pub(super) query: Query<O>,
    /// The types whose stamps it reads, each with whether a write to it counts as a change.
    watched: Vec<(TypeId, bool)>,
    /// Whether each table passes the query's filter.
    passes: Vec<bool>,
    /// By the entity's slot.
    flags: Vec<u8>,
    noted: Vec<u32>,
    /// Members that have been despawned.
    dead: Ids,
}

impl<O: Object> Follower<O> {
    #[inline]
    fn passes(&mut self, storage: &Storage<O>, table: TableId) -> bool {
        if self.passes.len() <= table.index() {
            let new = &storage.tables[self.passes.len()..];
            self.passes.extend(new.iter().map(|table| self.query.filter.matches(table)));
        }
        self.passes[table.index()]
    }

    #[inline]
    fn note(&mut self, entity: Entity, more: u8) -> &mut u8 {
        let slot = entity.slot() as u32;
        if self.flags.len() <= slot as usize {
            self.flags.lengthen(slot as usize + 1, 0);
        }
        let flags = &mut self.flags[slot as usize];
        if *flags & NOTED == 0 {
            self.noted.put(slot);
        }
        *flags |= NOTED | more;
        flags
    }

    pub(super) fn spawned(&mut self, storage: &Storage<O>, ids: &[Entity], table: TableId) {
        if self.passes(storage, table) {
            ids.iter().for_each(|entity| _ = self.note(*entity, 0));
        }
    }

    pub(super) fn moved(
        &mut self,
        storage: &Storage<O>,
        entity: Entity,
        from: TableId,
        to: Option<TableId>,
    ) {
        let Some(to) = to else {
            if let Some(flags) = self.flags.get_mut(entity.slot()) {
                if *flags & MEMBER != 0 {
                    self.dead.push(entity);
                }
                *flags &= NOTED;
            }
            return;
        };
        let is_lost = |(ty, counts): &(TypeId, bool)| {
            *counts && storage.table(from).has(*ty) && !storage.table(to).has(*ty)
        };
        if self.watched.iter().any(is_lost) {
            self.note(entity, CHANGED);
        } else if self.passes(storage, from) != self.passes(storage, to) {
            self.note(entity, 0);
        }
    }

    fn settle(&mut self, storage: &Storage<O>, changed: Ids) -> Delta {
        let mut delta =
            Delta { changed, exited: std::mem::take(&mut self.dead), ..Delta::default() };
        let mut noted = std::mem::take(&mut self.noted);
        for slot in noted.drain(..) {
            let flags = std::mem::take(&mut self.flags[slot as usize]);
            let Some((entity, at)) = storage.entities.in_slot(slot) else { continue };
            let matches = self.passes(storage, at.table) && self.query.matches_row(storage, at);
            self.flags[slot as usize] = if matches { MEMBER } else { 0 };
            match (flags & MEMBER != 0, matches) {
                (false, true) => delta.entered.push(entity),
                (true, false) => delta.exited.push(entity),
                (true, true) if flags & CHANGED != 0 => delta.changed.push(entity),
                _ => {}
            }
        }
        self.noted = noted;
        delta
    }

    pub(super) fn forget_tables(&mut self) {
        self.passes.clear();
    }

    pub(super) fn memory(&self) -> usize {
        self.flags.len() + size_of_val(&self.noted[..]) + size_of_val(&self.dead[..])
    }
}

impl<O: Object> Tracking<O> {
    /// Starts to follow a query. `matching` is what matches it now, all of which has entered.
    pub fn follow(
        &mut self,
        storage: &Storage<O>,
        query: Query<O>,
        changed: &[TypeId],
        matching: &[Entity],
    ) -> WatcherId {
        self.watchers += 1;
        let id = self.watchers;
        let mut types: Types = query.tested_types();
        types.extend(changed.iter().copied().chain(query.targets.iter().map(|(ty, _)| *ty)));
        types.sort_unstable();
        types.dedup();
        types.iter().for_each(|ty| self.track(storage, *ty).watch(id));
        let watched = types.iter().map(|ty| (*ty, changed.contains(ty))).collect();
        let (passes, flags, noted, dead) = Default::default();
        let mut follower = Follower { id, query, watched, passes, flags, noted, dead };
        matching.iter().for_each(|entity| _ = follower.note(*entity, 0));
        self.followers.push(follower);
        id
    }

    #[inline]
    fn position(&self, id: WatcherId) -> Option<usize> {
        self.followers.binary_search_by_key(&id, |follower| follower.id).ok()
    }

    pub fn unfollow(&mut self, id: WatcherId) {
        if let Some(at) = self.position(id) {
            for (ty, _) in self.followers.remove(at).watched {
                self.tracker(ty).expect("a watched type").unwatch(id);
            }
            self.prune();
        }
    }

    /// Whether a drain is sure to find nothing. `None` once the follower is gone, as below.
    #[inline]
    pub fn is_quiet(&self, id: WatcherId) -> Option<bool> {
        let follower = &self.followers[self.position(id)?];
        let is_unwritten = |(ty, _): &(TypeId, bool)| {
            self.trackers[ty.index()].as_ref().is_some_and(|own| own.is_quiet(id))
        };
        Some(
            follower.noted.is_empty()
                && follower.dead.is_empty()
                && follower.watched.iter().all(is_unwritten),
        )
    }

    /// Asks for what [`Self::drain`] takes, and for `besides` for each entity that it finds.
    pub fn ask_to_drain(
        &self,
        storage: &Storage<O>,
        id: WatcherId,
        besides: usize,
    ) -> Result<(), Shortage> {
        let Some(follower) = self.position(id).map(|at| &self.followers[at]) else { return Ok(()) };
        let found = follower.noted.len().max(self.unseen(storage, id)) + follower.dead.len();
        room::ask(found * (2 * size_of::<Entity>() + besides))
    }

    pub fn drain(&mut self, storage: &Storage<O>, id: WatcherId) -> Option<Delta> {
        let at = self.position(id)?;
        let follower = &mut self.followers[at];
        // Then a member that has not moved is found once at most, and still matches.
        let is_direct = follower.watched.len() == 1 && follower.query.takes_whole_tables();
        let mut changed = Ids::default();
        for watched in 0..follower.watched.len() {
            let (ty, counts) = follower.watched[watched];
            let tracker = self.trackers[ty.index()].as_mut().expect("a watched type");
            for (store, rows) in tracker.take_written(id, &mut self.counters) {
                // A member in a table that does not pass was noted when it moved there.
                let table = storage.stores(ty)[store].table;
                if follower.passes(storage, table) {
                    let mut written = Vec::new();
                    rows.gather(&storage.table(table).ids, &mut written);
                    for entity in written {
                        if is_direct && follower.flags.get(entity.slot()) == Some(&MEMBER) {
                            changed.push(entity);
                        } else {
                            follower.note(entity, if counts { CHANGED } else { 0 });
                        }
                    }
                }
            }
        }
        Some(follower.settle(storage, changed))
    }

    /// Undoes the last drain, so that the next one covers its time too.
    pub fn put_back(&mut self, storage: &Storage<O>, id: WatcherId, delta: &Delta) {
        let Some(at) = self.position(id) else { return };
        let follower = &mut self.followers[at];
        let is_alive = |entity: &&Entity| storage.entities.locate(**entity).is_some();
        delta
            .changed
            .iter()
            .filter(is_alive)
            .for_each(|entity| _ = follower.note(*entity, CHANGED));
        // An id that a restore has brought back both exited and entered.
        let mut returned: FxHashSet<&Entity> = FxHashSet::default();
        if !delta.exited.is_empty() {
            returned.extend(delta.entered.iter());
        }
        for entity in delta.exited.iter() {
            if is_alive(&entity) && !returned.contains(entity) {
                follower.note(*entity, MEMBER | CHANGED);
            } else {
                follower.dead.push(*entity);
            }
        }
        delta
            .entered
            .iter()
            .filter(is_alive)
            .for_each(|entity| *follower.note(*entity, 0) &= !MEMBER);
    }
}

//! Which entities entered a query, left it or were written since it was last asked.
//!
//! Writes are found by their stamps. An exit leaves no row to stamp, so table moves are noted.

mod backlog;

pub use backlog::FollowerBacklog;

use super::{Tracking, WatcherId};
use crate::query::{Condition, Matches, Query};
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{CHUNK, Entity, Ids, Object, Storage, TableId, TypeId, Types, bits};
use rustc_hash::FxHashSet;

/// The entity matched at the last drain.
const MEMBER: u8 = 1;
/// The slot is in `noted`, where it stays, whichever entity has it, until the next drain.
const NOTED: u8 = 2;
/// The entity was written, or lost a type, since the last drain.
const CHANGED: u8 = 4;
/// The drain that is under way has already found that the entity matches.
const MATCHING: u8 = 8;
/// It has already found that the entity does not.
const FAILING: u8 = 16;

/// What one drain of a follower found.
#[derive(Default)]
pub struct Delta {
    pub entered: Ids,
    pub changed: Ids,
    pub exited: Ids,
    /// The rows of the first entities of `changed`: the members that were only written.
    kept: Matches,
    /// The storage's version at the drain.
    version: u64,
}

impl Delta {
    /// The rows of the first entities of `changed`, unless some row has moved since the drain.
    /// They all still match.
    pub fn kept_rows<O>(&self, storage: &Storage<O>) -> Option<&Matches> {
        (self.version == storage.version).then_some(&self.kept)
    }
}

/// A type whose stamps a follower reads.
#[derive(Clone, Copy)]
struct Watched {
    ty: TypeId,
    /// Whether a write to it counts as a change. Otherwise it can only decide what matches.
    is_change: bool,
}

pub struct Follower<O> {
    id: WatcherId,
    pub(super) query: Query<O>,
    watched: Vec<Watched>,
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

    /// Has the next drain judge the entity, and returns its flags with `more` added.
    #[inline]
    fn note(&mut self, entity: Entity, more: u8) -> &mut u8 {
        self.flags.lengthen(entity.slot() + 1, 0);
        let flags = &mut self.flags[entity.slot()];
        if *flags & NOTED == 0 {
            self.noted.put(entity.slot() as u32);
        }
        *flags |= NOTED | more;
        flags
    }

    pub(super) fn spawned(&mut self, storage: &Storage<O>, ids: &[Entity], table: TableId) {
        if self.passes(storage, table) {
            for entity in ids {
                self.note(*entity, 0);
            }
        }
    }

    /// Called when an entity goes to another table, or with `None` is despawned.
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
        let is_lost = |watched: &Watched| {
            watched.is_change
                && storage.table(from).has(watched.ty)
                && !storage.table(to).has(watched.ty)
        };
        if self.watched.iter().any(is_lost) {
            self.note(entity, CHANGED);
        } else if self.passes(storage, from) != self.passes(storage, to) {
            self.note(entity, 0);
        }
    }

    /// Has the drain judge the entities in rows that were written. The conditions are tested here,
    /// a chunk at a time, and a row that fails them matters only if it was a member.
    fn note_written(&mut self, storage: &Storage<O>, written: &Matches, is_change: bool) {
        let changed = if is_change { CHANGED } else { 0 };
        let if_passing = changed | if self.query.targets.is_empty() { MATCHING } else { 0 };
        for (table, rows) in &written.0 {
            let ids = &storage.table(*table).ids;
            rows.prefetch(ids);
            let mut masks =
                Condition::passing_masks(&self.query.conditions, storage, *table, rows).into_iter();
            rows.for_each_chunk(|start, mask| {
                let passing = masks.next().expect("each chunk has a mask");
                for at in bits(passing | self.members_among(&ids[start..], mask)) {
                    let entity = ids[start + at];
                    storage.entities.prefetch(entity);
                    self.note(entity, if passing >> at & 1 == 1 { if_passing } else { FAILING });
                }
            });
        }
    }

    /// The bits of `mask` at which `ids` has an entity that matched at the last drain.
    #[inline]
    fn members_among(&self, ids: &[Entity], mask: u32) -> u32 {
        let flags = &self.flags[..];
        let is_member =
            |entity: &Entity| flags.get(entity.slot()).map_or(0, |flags| u32::from(flags & MEMBER));
        match ids.first_chunk::<CHUNK>() {
            Some(ids) if mask == u32::MAX => {
                ids.iter().rev().fold(0, |members, entity| members << 1 | is_member(entity))
            }
            _ => bits(mask).fold(0, |members, at| members | is_member(&ids[at]) << at),
        }
    }

    /// Takes the entities that are noted out of `written`, and notes that they have changed. The
    /// rest are members that have not moved.
    fn set_aside_noted(&mut self, storage: &Storage<O>, written: &mut Matches) {
        if self.noted.is_empty() {
            return;
        }
        for (table, rows) in &mut written.0 {
            let ids = &storage.table(*table).ids;
            rows.prefetch(ids);
            *rows = rows.filter(|row| {
                let is_settled = self.flags.get(ids[row].slot()) == Some(&MEMBER);
                if !is_settled {
                    self.note(ids[row], CHANGED);
                }
                is_settled
            });
        }
    }

    /// Finds out of each noted entity whether it has entered, exited or changed. The entities in
    /// the `kept` rows have changed, and need no judging.
    fn judge_noted(&mut self, storage: &Storage<O>, kept: Matches) -> Delta {
        let mut delta = Delta {
            entered: Ids::default(),
            changed: kept.ids(storage),
            exited: std::mem::take(&mut self.dead),
            kept,
            version: storage.version,
        };
        debug_assert!(
            delta.changed.iter().all(|entity| self.flags[entity.slot()] == MEMBER),
            "a matching entity that is not noted is a member"
        );
        let mut noted = std::mem::take(&mut self.noted);
        for slot in noted.drain(..) {
            let flags = std::mem::take(&mut self.flags[slot as usize]);
            let Some((entity, at)) = storage.entities.in_slot(slot) else { continue };
            let matches = match flags & (MATCHING | FAILING) {
                0 => self.passes(storage, at.table) && self.query.matches_row(storage, at),
                found => found == MATCHING,
            };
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
        let mut watched = Vec::new();
        for ty in types {
            self.track(storage, ty).watch(id);
            watched.push(Watched { ty, is_change: changed.contains(&ty) });
        }
        let mut follower = Follower {
            id,
            query,
            watched,
            passes: Vec::new(),
            flags: Vec::new(),
            noted: Vec::new(),
            dead: Ids::default(),
        };
        for entity in matching {
            follower.note(*entity, 0);
        }
        self.followers.push(follower);
        id
    }

    #[inline]
    fn position(&self, id: WatcherId) -> Option<usize> {
        self.followers.binary_search_by_key(&id, |follower| follower.id).ok()
    }

    #[inline]
    fn follower(&self, id: WatcherId) -> Option<&Follower<O>> {
        Some(&self.followers[self.position(id)?])
    }

    pub fn unfollow(&mut self, id: WatcherId) {
        if let Some(at) = self.position(id) {
            for watched in self.followers.remove(at).watched {
                self.tracker(watched.ty).expect("a watched type").unwatch(id);
            }
            self.prune();
        }
    }

    /// Whether a follower has started, and has not been stopped.
    pub fn is_following(&self, id: WatcherId) -> bool {
        self.position(id).is_some()
    }

    /// The query that a follower follows, unless it has been stopped.
    pub fn followed(&self, id: WatcherId) -> Option<&Query<O>> {
        Some(&self.follower(id)?.query)
    }

    /// Whether a drain is sure to find nothing.
    #[inline]
    pub fn is_quiet(&self, id: WatcherId) -> bool {
        let is_unwritten = |watched: &Watched| {
            self.trackers[watched.ty.index()].as_ref().is_some_and(|tracker| tracker.is_quiet(id))
        };
        self.follower(id).is_none_or(|follower| {
            follower.noted.is_empty()
                && follower.dead.is_empty()
                && follower.watched.iter().all(is_unwritten)
        })
    }

    /// Whether the entity in this one's slot matched at the last drain.
    #[inline]
    pub fn is_member(&self, id: WatcherId, entity: Entity) -> bool {
        let flags = self.follower(id).and_then(|follower| follower.flags.get(entity.slot()));
        flags.is_some_and(|flags| flags & MEMBER != 0)
    }

    /// About how many entities a drain would find.
    pub fn undrained_count(&self, storage: &Storage<O>, id: WatcherId) -> usize {
        self.follower(id).map_or(0, |follower| {
            follower.noted.len().max(self.unseen(storage, id)) + follower.dead.len()
        })
    }

    /// Asks for what [`Self::drain`] takes, and for `besides` for each entity that it finds.
    pub fn ask_to_drain(
        &self,
        storage: &Storage<O>,
        id: WatcherId,
        besides: usize,
    ) -> Result<(), Shortage> {
        room::ask(self.undrained_count(storage, id) * (2 * size_of::<Entity>() + besides))
    }

    /// What has happened since the last drain, or `None` if the follower is gone.
    pub fn drain(&mut self, storage: &Storage<O>, id: WatcherId) -> Option<Delta> {
        let at = self.position(id)?;
        let follower = &mut self.followers[at];
        let mut kept = Matches::default();
        for position in 0..follower.watched.len() {
            let Watched { ty, is_change } = follower.watched[position];
            let tracker = self.trackers[ty.index()].as_mut().expect("a watched type");
            let by_store = tracker.take_written(storage, id, &mut self.counters).into_iter();
            let by_table = by_store.map(|(store, rows)| (storage.stores(ty)[store].table, rows));
            // A member in a table that does not pass was noted when it moved there.
            let passing = by_table
                .filter(|(table, rows)| !rows.is_empty() && follower.passes(storage, *table));
            let written = Matches(passing.collect());
            // If no value decides what matches, a write leaves a member one.
            if follower.query.takes_whole_tables() {
                kept = written.union(&kept);
            } else {
                follower.note_written(storage, &written, is_change);
            }
        }
        follower.set_aside_noted(storage, &mut kept);
        kept.0.retain(|(_, rows)| !rows.is_empty());
        Some(follower.judge_noted(storage, kept))
    }

    /// Undoes the last drain, so that the next one covers its time too.
    pub fn put_back(&mut self, storage: &Storage<O>, id: WatcherId, delta: &Delta) {
        let Some(at) = self.position(id) else { return };
        let follower = &mut self.followers[at];
        let is_alive = |entity: &&Entity| storage.entities.locate(**entity).is_some();
        for entity in delta.changed.iter().filter(is_alive) {
            follower.note(*entity, CHANGED);
        }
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
        for entity in delta.entered.iter().filter(is_alive) {
            *follower.note(*entity, 0) &= !MEMBER;
        }
    }
}

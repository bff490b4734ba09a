//! About how much memory tracking takes, for calls to ask for beforehand.

use super::stamps::Stamp;
use super::{Batch, LayoutLog, Recorder, ScopeOptions, ScopedSubscription, Tracking, WatcherId};
use crate::query::Matches;
use crate::storage::{Column, End, Entity, Object, Relation, Storage, TypeId};

/// A follower's flag for an entity, and its place in a list that doubles.
const FOLLOWED_BYTES: usize = 2 * (1 + size_of::<u32>());
/// A change that has no values.
const CHANGE_BYTES: usize = 1 + size_of::<Entity>();
/// An entity's place among a scope's members.
const MEMBER_BYTES: usize = 32;

/// How many changes the whole state of a type is.
fn count_all<O: Object>(storage: &Storage<O>, ty: TypeId) -> usize {
    if storage.edges.is_relation(ty) { storage.edges.of(ty).len() } else { storage.count_of(ty) }
}

/// How many edges of a relation start at `sources`, or with `None` anywhere.
fn count_edges<O: Object>(storage: &Storage<O>, ty: TypeId, sources: Option<&Matches>) -> usize {
    let relation = storage.edges.of(ty);
    let Some(sources) = sources else { return relation.len() };
    let mut count = 0;
    for (table, rows) in sources.0.iter().filter(|(table, _)| storage.table(*table).has(ty)) {
        let ids = &storage.table(*table).ids;
        rows.for_each(|row| count += relation.others(End::Source, ids[row]).count());
    }
    count
}

impl<O: Object> Tracking<O> {
    #[inline]
    fn recorders_of(&self, ty: TypeId) -> &[Recorder<O>] {
        self.tracker_of(ty).map_or(&[], |tracker| &tracker.recorders)
    }

    /// What the stamp and the shadow of one value of `ty` take.
    pub fn row_bytes(&self, storage: &Storage<O>, ty: TypeId) -> usize {
        self.tracker_of(ty).map_or(0, |_| size_of::<Stamp>())
            + self.recorders_of(ty).iter().map(|_| storage.value_bytes(ty)).sum::<usize>()
    }

    /// What logging one change of `ty` takes.
    pub fn log_bytes(&self, ty: TypeId) -> usize {
        self.recorders_of(ty).iter().map(|recorder| recorder.channel.log.bytes_each()).sum()
    }

    /// What noting one entity's spawn, move or despawn takes.
    pub fn entity_bytes(&self) -> usize {
        self.lifecycle.len() * CHANGE_BYTES
            + self.followers.len() * FOLLOWED_BYTES
            + self.scopes.len() * LayoutLog::BYTES_EACH
    }

    /// What noting one touch of `ty` takes.
    pub fn touch_bytes(&self, ty: TypeId) -> usize {
        self.tracker_of(ty).map_or(0, |tracker| tracker.touches.growth_bytes())
    }

    /// What [`Self::rebuild_shadows`] copies.
    pub fn omitted_shadow_bytes(&self, storage: &Storage<O>) -> usize {
        let mut bytes = 0;
        for ty in &self.tracked {
            if let Some(store) =
                self.recorders_of(*ty).first().and_then(|recorder| recorder.shadows.omitted())
            {
                bytes +=
                    storage.stores(*ty)[store].columns.iter().map(Column::memory).sum::<usize>();
            }
        }
        bytes
    }

    /// What starting to subscribe to `ty` takes.
    pub fn subscribe_bytes(&self, storage: &Storage<O>, ty: TypeId) -> usize {
        let needed = size_of::<Stamp>() + storage.value_bytes(ty);
        let each = needed.saturating_sub(self.row_bytes(storage, ty));
        let valued_edges = storage.edge_columns(ty).first().map_or(0, Column::len);
        each * storage.count_of(ty) + size_of::<Stamp>() * valued_edges
    }

    /// What starting to follow `rows` entities, and writes to `types`, takes.
    pub fn follow_bytes(&self, storage: &Storage<O>, rows: usize, types: &[TypeId]) -> usize {
        let untracked = types.iter().filter(|ty| self.tracker_of(**ty).is_none());
        rows * (size_of::<Entity>() + FOLLOWED_BYTES)
            + untracked.map(|ty| size_of::<Stamp>() * storage.count_of(*ty)).sum::<usize>()
    }

    /// What starting a scope over these types takes. `None` stands for the lifecycle. `members`
    /// are those of its query, if it has one.
    pub fn scope_bytes(
        &self,
        storage: &Storage<O>,
        types: impl Iterator<Item = Option<TypeId>>,
        members: Option<&Matches>,
        options: ScopeOptions,
    ) -> usize {
        let rows = members.map_or(storage.entities.alive(), Matches::count);
        // The state is listed, and may be copied for a drain. What is unpublished is listed too.
        let of_changes = |state: usize, unpublished: usize, each: usize| {
            let state = if options.existing { state } else { 0 };
            2 * state * each + unpublished * (2 * MEMBER_BYTES + each)
        };
        let of_type = |ty: Option<TypeId>| {
            let Some(ty) = ty else {
                let unpublished = self.lifecycle.first().map_or(0, |channel| channel.log.len());
                return of_changes(rows, unpublished, CHANGE_BYTES);
            };
            let unpublished =
                self.tracker_of(ty).map_or(0, |tracker| tracker.count_unpublished(storage));
            let (state, each) = if storage.edges.is_relation(ty) {
                let value = storage.edge_value_bytes(ty);
                let valued = if value > 0 { MEMBER_BYTES + 2 * value } else { 0 };
                (count_edges(storage, ty, members), 3 * (Relation::LISTING_BYTES + valued) / 2)
            } else {
                (storage.count_of(ty).min(rows), CHANGE_BYTES + 2 * storage.value_bytes(ty))
            };
            self.subscribe_bytes(storage, ty) + of_changes(state, unpublished, each)
        };
        let followed = members.map_or(0, |_| rows * (MEMBER_BYTES + FOLLOWED_BYTES + 16));
        followed + types.map(of_type).sum::<usize>()
    }

    /// A bound on how many rows were written since a follower was last drained.
    pub fn unseen(&self, storage: &Storage<O>, follower: WatcherId) -> usize {
        self.all_trackers().map(|tracker| tracker.unseen(storage, follower)).sum()
    }

    /// What [`Self::publish`] takes.
    #[inline]
    pub fn publish_bytes(&self, storage: &Storage<O>) -> usize {
        let mut bytes = 0;
        for ty in &self.tracked {
            let tracker = self.tracker_of(*ty).expect("a tracked type");
            for recorder in &tracker.recorders {
                let scanned = tracker.unscanned(storage, recorder);
                bytes += recorder.channel.publish_bytes(scanned, || count_all(storage, *ty));
            }
        }
        for channel in &self.lifecycle {
            bytes += channel.publish_bytes(0, || 2 * storage.entities.alive());
        }
        if self.scopes.is_empty() { bytes } else { bytes + self.relay_bytes(storage, bytes) }
    }

    /// Each scope filters the changes, reports the entities that entered or left, and at its
    /// first tick lists again what was unpublished at its start.
    fn relay_bytes(&self, storage: &Storage<O>, scanned: usize) -> usize {
        let logged: usize = self.recorders().map(|recorder| recorder.channel.log.memory()).sum();
        let moved =
            self.moves.min(storage.entities.alive()) * (MEMBER_BYTES + storage.most_per_change / 2);
        let restated: usize =
            self.scopes.iter().flat_map(ScopedSubscription::batches).map(Batch::memory).sum();
        self.scopes.len() * (scanned + logged + moved) + 2 * restated
    }
}

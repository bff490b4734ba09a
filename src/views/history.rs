//! The values of one type as they were last accepted.

use crate::query::{ABSTRACT, DISABLED, Query};
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Entity, Object, Place, SparseSet, Storage, TypeId};
use crate::tracking::Touches;
use crate::tracking::{Tracking, WatcherId};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The lists that one entity is in while it is compared.
const COMPARED_BYTES: usize = 112;

#[derive(Clone, Copy)]
pub struct Diff {
    pub entity: Entity,
    /// Whether a value had been accepted, and whether there is one now.
    pub had: bool,
    pub has: bool,
    pub is_changed: bool,
}

/// Each diff has a row in the columns, blank where it has no such value.
pub struct Diffs<O> {
    pub list: Vec<Diff>,
    pub old: Vec<Column<O>>,
    pub values: Vec<Column<O>>,
    /// What accepting them took out of [`History::touches_seen`].
    touches_seen: Vec<(Entity, u64)>,
}

pub struct History<O> {
    pub follower: WatcherId,
    ty: TypeId,
    pub accepted: SparseSet<Entity, O>,
    /// For an entity that has been touched, the count of touches when its value was accepted.
    touches_seen: FxHashMap<Entity, u64>,
    /// With what the follower has yet to give, this covers every entity that differs.
    suspects: IndexSet<Entity, FxBuildHasher>,
}

impl<O: Object> History<O> {
    pub fn new(storage: &Storage<O>, tracking: &mut Tracking<O>, ty: TypeId) -> Self {
        let mut query = Query::default();
        query.filter.require(ty);
        [DISABLED, ABSTRACT].into_iter().for_each(|tag| query.filter.show(tag));
        let ids = storage
            .stores(ty)
            .iter()
            .flat_map(|store| storage.table(store.table).ids.iter().copied());
        let follower = tracking.follow(storage, query, &[ty], &ids.collect::<Vec<_>>());
        let (touches_seen, suspects) = Default::default();
        Self { follower, ty, accepted: SparseSet::new(storage.kinds(ty)), touches_seen, suspects }
    }

    /// Asks for what [`Self::all`] takes, and for `besides` for each diff.
    pub fn ask_for_all(
        &self,
        storage: &Storage<O>,
        tracking: &Tracking<O>,
        besides: usize,
    ) -> Result<(), Shortage> {
        let (present, accepted) = (storage.count_of(self.ty), self.accepted.ids.len());
        let (added, removed) = (present.saturating_sub(accepted), accepted.saturating_sub(present));
        let written = tracking.unseen(storage, self.follower);
        let diffs = added.max(written).max(self.suspects.len()) + removed;
        let each = COMPARED_BYTES + 2 * storage.value_bytes(self.ty) + besides;
        room::ask(diffs * each + self.accepted.growth_bytes(added))
    }

    /// Compares distinct entities, a step at a time for all so that their cache misses overlap.
    fn compare(
        &mut self,
        storage: &Storage<O>,
        touches: &Touches,
        ids: &[Entity],
        only_changes: bool,
        accept: bool,
    ) -> Diffs<O> {
        let found =
            ids.iter().map(|id| (*id, self.accepted.row_of(*id), storage.place(*id, self.ty)));
        let mut found: Vec<(Entity, Option<usize>, Option<Place>)> = found.collect();
        let mut list = Vec::with_capacity(ids.len());
        found.retain(|&(entity, row, place)| {
            let is_changed = match row.zip(place) {
                Some((row, place)) => {
                    let mut fields = self.accepted.columns.iter().zip(storage.columns(place));
                    fields.any(|(old, new)| old.differs_at(row, new, place.row as usize))
                        || touches
                            .after(self.touches_seen.get(&entity).copied().unwrap_or(0), entity)
                }
                None => row.is_some() != place.is_some(),
            };
            let is_kept = is_changed || !only_changes;
            list.extend(is_kept.then_some(Diff {
                entity,
                had: row.is_some(),
                has: place.is_some(),
                is_changed,
            }));
            is_kept
        });
        let [mut old, mut values] = [(); 2].map(|()| Column::for_each_of(storage.kinds(self.ty)));
        for (field, (old, values)) in old.iter_mut().zip(&mut values).enumerate() {
            let accepted = &self.accepted.columns[field];
            old.push_each(found.iter().map(|(_, row, _)| row.map(|row| (accepted, row))));
            let stored = |place: Place| (&storage.columns(place)[field], place.row as usize);
            values.push_each(found.iter().map(|(.., place)| place.map(stored)));
        }
        let mut touches_seen = Vec::new();
        if accept {
            // Removing moves rows, so it comes after the updates, which use the rows found.
            for (at, (entity, row, place)) in
                found.iter().enumerate().filter(|(at, _)| list[*at].is_changed)
            {
                match (row, place) {
                    (Some(row), Some(_)) => self
                        .accepted
                        .columns
                        .iter_mut()
                        .zip(&values)
                        .for_each(|(to, from)| _ = to.replace(*row, &from.get(at))),
                    (None, _) => self.accepted.push(*entity, &Column::row(&values, at)),
                    _ => {}
                }
                if touches.after(0, *entity) {
                    let before = self.touches_seen.insert(*entity, touches.count);
                    touches_seen.push((*entity, before.unwrap_or(0)));
                }
            }
            for Diff { entity, .. } in list.iter().filter(|diff| diff.had && !diff.has) {
                self.accepted.remove(*entity);
                touches_seen.extend(self.touches_seen.remove_entry(entity));
            }
        }
        Diffs { list, old, values, touches_seen }
    }

    /// Undoes the acceptance of `diffs`, which never reached the program.
    pub fn take_back(&mut self, diffs: &Diffs<O>) {
        for (at, diff) in diffs.list.iter().enumerate().filter(|(_, diff)| diff.is_changed) {
            self.accepted.remove(diff.entity);
            if diff.had {
                self.accepted.push(diff.entity, &Column::row(&diffs.old, at));
            }
            self.suspects.insert(diff.entity);
        }
        self.touches_seen.extend(diffs.touches_seen.iter().copied());
    }

    /// The entity's diff, change or not. With `balance`, its value is accepted too.
    pub fn one(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
        entity: Entity,
        balance: bool,
    ) -> Diffs<O> {
        let touches = &tracking.tracker(self.ty).expect("a watched type").touches;
        let diffs = self.compare(storage, touches, &[entity], false, balance);
        // The follower reports no exit of an entity whose entry it has not yet reported.
        match diffs.list[0] {
            Diff { is_changed: true, has: true, .. } if balance => self.suspects.insert(entity),
            Diff { is_changed: true, .. } if balance => self.suspects.swap_remove(&entity),
            _ => false,
        };
        diffs
    }

    /// Every diff that is a change. With `balance`, each is accepted too.
    pub fn all(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
        balance: bool,
    ) -> Diffs<O> {
        let delta = tracking.drain(storage, self.follower).unwrap_or_default();
        let mut suspects = std::mem::take(&mut self.suspects);
        // Only an id that a restore has brought back is in two of the follower's lists.
        suspects.extend(delta.exited.iter());
        let news =
            delta.changed.iter().chain(delta.entered.iter()).filter(|id| !suspects.contains(*id));
        let ids: Vec<Entity> = suspects.iter().chain(news).copied().collect();
        let touches = &tracking.tracker(self.ty).expect("a watched type").touches;
        let diffs = self.compare(storage, touches, &ids, true, balance);
        if !balance {
            self.suspects.extend(diffs.list.iter().map(|diff| diff.entity));
        }
        diffs
    }
}

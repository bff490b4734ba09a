//! The values of one type as they were last accepted.

mod backlog;

pub use backlog::HistoryBacklog;

use super::View;
use crate::query::{ABSTRACT, DISABLED, Query};
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Entity, Object, Place, SparseSet, Storage, TypeId};
use crate::tracking::{Touches, Tracking};
use rustc_hash::FxHashMap;

/// About what the lists take that one entity is in while it is compared.
const COMPARED_BYTES: usize = 112;
/// How many entities ahead a comparison asks for memory.
const AHEAD: usize = 16;

/// How one entity's value compares with the one last accepted.
#[derive(Clone, Copy)]
pub struct Diff {
    pub entity: Entity,
    pub is_changed: bool,
    /// Where its accepted value was when it was compared.
    accepted_row: Option<usize>,
    /// Where its present value was.
    place: Option<Place>,
}

impl Diff {
    #[inline]
    pub fn has_old(&self) -> bool {
        self.accepted_row.is_some()
    }

    #[inline]
    pub fn has_value(&self) -> bool {
        self.place.is_some()
    }
}

/// Each diff has a row in the columns, blank where it has no such value.
pub struct Diffs<O> {
    pub list: Vec<Diff>,
    pub old: Vec<Column<O>>,
    pub values: Vec<Column<O>>,
    /// What accepting them displaced in [`History::touches_seen`].
    displaced_touches: Vec<(Entity, u64)>,
}

pub struct History<O> {
    pub view: View,
    ty: TypeId,
    pub accepted: SparseSet<Entity, O>,
    /// For an entity that has been touched, the count of touches when its value was accepted.
    touches_seen: FxHashMap<Entity, u64>,
}

impl<O: Object> History<O> {
    /// The query that a history of `ty` is a view of. It includes hidden entities.
    pub fn query(ty: TypeId) -> Query<O> {
        let mut query = Query::default();
        query.filter.require(ty);
        query.filter.show(DISABLED);
        query.filter.show(ABSTRACT);
        query
    }

    pub fn new(storage: &Storage<O>, view: View, ty: TypeId) -> Self {
        let accepted = SparseSet::new(storage.kinds(ty));
        Self { view, ty, accepted, touches_seen: FxHashMap::default() }
    }

    /// The entity's diff, change or not. With `balance`, its value is accepted too.
    pub fn diff_one(
        &mut self,
        storage: &Storage<O>,
        tracking: &Tracking<O>,
        entity: Entity,
        balance: bool,
    ) -> Result<Diffs<O>, Shortage> {
        room::ask(self.accepted.growth_bytes(usize::from(balance)))?;
        let touches = tracking.touches(self.ty);
        let list = self.compare(storage, touches, &[entity]);
        let mut diffs = self.with_values(storage, list);
        if balance && diffs.list[0].is_changed {
            self.accept(touches, &mut diffs);
            // The follower reports no exit of an entity whose entry it has not yet reported.
            if diffs.list[0].has_value() {
                self.view.defer([entity]);
            } else {
                self.view.dismiss(entity);
            }
        }
        Ok(diffs)
    }

    /// Every diff that is a change. With `balance`, each is accepted too. `bytes_each` is what the
    /// caller will allocate for one.
    pub fn diff_all(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
        balance: bool,
        bytes_each: usize,
    ) -> Result<Diffs<O>, Shortage> {
        let count = self.view.outdated_count(storage, tracking);
        let added = storage.count_of(self.ty).saturating_sub(self.accepted.ids.len());
        let bytes_each = bytes_each + COMPARED_BYTES + 2 * storage.value_bytes(self.ty);
        room::ask(count * bytes_each + self.accepted.growth_bytes(added))?;

        let outdated = self.view.take_outdated(storage, tracking);
        let touches = tracking.touches(self.ty);
        let mut list = self.compare(storage, touches, &outdated);
        list.retain(|diff| diff.is_changed);
        let mut diffs = self.with_values(storage, list);
        if balance {
            self.accept(touches, &mut diffs);
        } else {
            self.view.defer(diffs.list.iter().map(|diff| diff.entity));
        }
        Ok(diffs)
    }

    /// Undoes the acceptance of `diffs`, which never reached the program.
    pub fn take_back(&mut self, diffs: &Diffs<O>) {
        for (at, diff) in diffs.list.iter().enumerate().filter(|(_, diff)| diff.is_changed) {
            self.accepted.remove(diff.entity);
            if diff.has_old() {
                self.accepted.push(diff.entity, &Column::row(&diffs.old, at));
            }
            self.view.defer([diff.entity]);
        }
        self.touches_seen.extend(diffs.displaced_touches.iter().copied());
    }

    /// Compares distinct entities. All are looked up first, so that their cache misses overlap.
    fn compare(&self, storage: &Storage<O>, touches: &Touches, ids: &[Entity]) -> Vec<Diff> {
        let look_up = |&entity: &Entity| Diff {
            entity,
            is_changed: false,
            accepted_row: self.accepted.row_of(entity),
            place: storage.place(entity, self.ty),
        };
        let mut list: Vec<Diff> = Vec::with_capacity(ids.len());
        for (at, entity) in ids.iter().enumerate() {
            if let Some(ahead) = ids.get(at + AHEAD) {
                self.accepted.prefetch(*ahead);
                storage.entities.prefetch(*ahead);
            }
            let diff = look_up(entity);
            self.prefetch_values(storage, &diff);
            list.push(diff);
        }
        for diff in &mut list {
            diff.is_changed = match diff.accepted_row.zip(diff.place) {
                Some((row, place)) => {
                    let mut fields = self.accepted.columns.iter().zip(storage.columns(place));
                    fields.any(|(old, new)| old.differs_at(row, new, place.row as usize))
                        || self.is_touched(touches, diff.entity)
                }
                None => diff.has_old() != diff.has_value(),
            };
        }
        list
    }

    /// Whether the entity was touched after its value was accepted.
    #[inline]
    fn is_touched(&self, touches: &Touches, entity: Entity) -> bool {
        let seen = self.touches_seen.get(&entity).copied().unwrap_or(0);
        touches.after(self.view.follower(), seen, entity)
    }

    /// Hints that both values of a diff will soon be read.
    #[inline]
    fn prefetch_values(&self, storage: &Storage<O>, diff: &Diff) {
        if let Some((row, place)) = diff.accepted_row.zip(diff.place) {
            for (old, new) in self.accepted.columns.iter().zip(storage.columns(place)) {
                old.prefetch(row);
                new.prefetch(place.row as usize);
            }
        }
    }

    fn with_values(&self, storage: &Storage<O>, list: Vec<Diff>) -> Diffs<O> {
        let mut old = Column::for_kinds(storage.kinds(self.ty));
        let mut values = Column::for_kinds(storage.kinds(self.ty));
        for (field, accepted) in self.accepted.columns.iter().enumerate() {
            let accepted_cell = |diff: &Diff| diff.accepted_row.map(|row| (accepted, row));
            let present_cell = |diff: &Diff| {
                diff.place.map(|place| (&storage.columns(place)[field], place.row as usize))
            };
            old[field].push_each(list.iter().map(accepted_cell));
            values[field].push_each(list.iter().map(present_cell));
        }
        Diffs { list, old, values, displaced_touches: Vec::new() }
    }

    /// Accepts diffs that have just been made, and are all changes.
    fn accept(&mut self, touches: &Touches, diffs: &mut Diffs<O>) {
        for (at, diff) in diffs.list.iter().enumerate().filter(|(_, diff)| diff.has_value()) {
            if let Some(row) = diff.accepted_row {
                for (accepted, values) in self.accepted.columns.iter_mut().zip(&diffs.values) {
                    accepted.replace(row, &values.get(at));
                }
            } else {
                self.accepted.push(diff.entity, &Column::row(&diffs.values, at));
            }
            if touches.after(self.view.follower(), 0, diff.entity) {
                let displaced = self.touches_seen.insert(diff.entity, touches.count);
                diffs.displaced_touches.push((diff.entity, displaced.unwrap_or(0)));
            }
        }
        // Removing moves rows, so it comes after the updates, which use the rows found.
        for diff in diffs.list.iter().filter(|diff| !diff.has_value()) {
            self.accepted.remove(diff.entity);
            if let Some(displaced) = self.touches_seen.remove_entry(&diff.entity) {
                diffs.displaced_touches.push(displaced);
            }
        }
    }
}

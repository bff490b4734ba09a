//! The values of one type as they were last accepted.

use super::{Tracking, WatcherId};
use crate::query::{ABSTRACT, DISABLED, Query};
use crate::storage::{Cell, Entity, Kind, Object, Row, SparseSet, Storage, TypeId, same_row};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

pub struct Diff<O> {
    pub entity: Entity,
    pub old: Option<Row<O>>,
    pub value: Option<Row<O>>,
    pub is_changed: bool,
}

pub struct History<O> {
    pub follower: WatcherId,
    ty: TypeId,
    /// After the type's fields comes one more: the count of touches when the value was accepted.
    pub accepted: SparseSet<O>,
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
        let accepted = SparseSet::new(&[storage.kinds(ty), &[Kind::U64]].concat());
        Self { follower, ty, accepted, suspects: IndexSet::default() }
    }

    #[inline]
    pub fn diff(
        &self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
        entity: Entity,
    ) -> Diff<O> {
        let mut old = self.accepted.row_of(entity).map(|row| self.accepted.read(row));
        let touches = &tracking.tracker(self.ty).expect("a watched type").touches;
        let is_touched = matches!(old.as_mut().and_then(Row::pop), Some(Cell::Bits(count)) if touches.after(count, entity));
        let value = storage.place(entity, self.ty).map(|place| storage.read(place));
        let is_changed = match (&old, &value) {
            (Some(old), Some(value)) => is_touched || !same_row(old, value),
            _ => old.is_some() != value.is_some(),
        };
        Diff { entity, old, value, is_changed }
    }

    #[inline]
    fn accept(&mut self, tracking: &mut Tracking<O>, diff: &Diff<O>) {
        let Some(mut cells) = diff.value.clone() else {
            return drop(self.accepted.remove(diff.entity));
        };
        cells.push(Cell::Bits(tracking.tracker(self.ty).expect("a watched type").touches.count));
        self.accepted.insert(diff.entity, &cells);
    }

    pub fn balance(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
        entity: Entity,
    ) -> Diff<O> {
        let diff = self.diff(storage, tracking, entity);
        if diff.is_changed {
            self.accept(tracking, &diff);
            // The follower reports no exit of an entity whose entry it has not yet reported.
            match diff.value {
                Some(_) => self.suspects.insert(entity),
                None => self.suspects.swap_remove(&entity),
            };
        }
        diff
    }

    /// Every diff that is a change. With `balance`, each is accepted too.
    pub fn all(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
        balance: bool,
    ) -> Vec<Diff<O>> {
        let delta = tracking.drain(storage, self.follower).unwrap_or_default();
        let mut suspects = std::mem::take(&mut self.suspects);
        let news = [&delta.exited, &delta.changed, &delta.entered];
        suspects.reserve(news.iter().map(|ids| ids.len()).sum());
        suspects.extend(news.into_iter().flat_map(|ids| ids.iter().copied()));
        let mut diffs = Vec::with_capacity(suspects.len());
        diffs.extend(
            suspects
                .into_iter()
                .map(|entity| self.diff(storage, tracking, entity))
                .filter(|diff| diff.is_changed),
        );
        match balance {
            true => diffs.iter().for_each(|diff| self.accept(tracking, diff)),
            false => self.suspects.extend(diffs.iter().map(|diff| diff.entity)),
        }
        diffs
    }
}

//! Commits spawns, despawns, and the gain and loss of components, all of which move rows.

use super::open_blocks::Reach;
use crate::shortcuts;
use crate::storage::{Column, Entity, Location, Object, Place, Row, TableId, TypeId, Types};
use crate::tracking::ChangeKind;
use crate::world::op::last_occurrences;
use crate::world::{BatchPart, Data, Incoming, Part, Values};

/// How many rows ahead a batch asks the processor to fetch.
const PREFETCH_DISTANCE: usize = 16;

impl<O: Object> Data<O> {
    /// Adds rows to the table of `types`, and gives the first. Each type must then be filled.
    #[inline]
    fn add_rows(
        &mut self,
        types: impl Iterator<Item = TypeId> + Clone,
        ids: &[Entity],
    ) -> Location {
        self.before_change_to(Reach::NoRow);
        let table = self.storage.table_to_spawn(types);
        self.tracking.spawned(&self.storage, ids, table);
        self.storage.add_rows(table, ids)
    }

    /// Gives the last rows of a table, from `first` on, their values of a type that is new to them.
    #[inline(always)]
    fn fill(
        &mut self,
        first: Location,
        ty: TypeId,
        ids: &[Entity],
        push: impl Fn(usize, &mut Column<O>),
    ) {
        let place = self.storage.place_at(first, ty).expect("the table has the type");
        for (field, column) in self.storage.columns_mut(place).iter_mut().enumerate() {
            push(field, column);
        }
        if self.deep.has(ty) {
            self.deep_added(place, ids);
        }
        if let Some(tracker) = self.tracking.tracker(ty) {
            tracker.added(&self.storage, place, ids);
        }
    }

    #[inline]
    pub(super) fn spawn(&mut self, entity: Entity, parts: &[Part<O>]) {
        let at = self.add_rows(parts.iter().map(|part| part.ty), &[entity]);
        for part in parts {
            self.fill(at, part.ty, &[entity], |field, column| column.push(&part.cells[field]));
        }
    }

    pub(super) fn spawn_batch(&mut self, ids: &[Entity], parts: &[BatchPart<O>]) {
        if !ids.is_empty() {
            self.spawn_rows(ids, parts.iter().map(|part| (part, 0)));
        }
    }

    /// Spawns entities whose values are those of each part from a position on.
    pub(crate) fn spawn_rows<'a>(
        &mut self,
        ids: &[Entity],
        parts: impl Iterator<Item = (&'a BatchPart<O>, usize)> + Clone,
    ) where
        O: 'a,
    {
        let first = self.add_rows(parts.clone().map(|(part, _)| part.ty), ids);
        for (part, start) in parts {
            let end = start + ids.len();
            self.fill(first, part.ty, ids, |field, column| {
                match part.fields[field].values.as_ref().expect("the batch was checked") {
                    Values::Same(cell) => column.push_repeated(cell, ids.len()),
                    Values::Each(values) if end == values.len() => column.push_tail(values, start),
                    Values::Each(values) => {
                        column.reserve(ids.len());
                        column.push_rows(values, start..end);
                    }
                }
            });
        }
    }

    pub(super) fn set_batch(&mut self, ids: &[Entity], parts: &[BatchPart<O>]) {
        let rows = last_occurrences(ids);
        let Some(places) = self.places_if_all_exist(ids, parts) else {
            return rows.for_each(|at| self.insert(ids[at], parts, at));
        };
        // No row moves, so each field can have a tight loop, in which the cache misses overlap.
        for (part, places) in parts.iter().zip(places) {
            for field in (0..part.fields.len()).filter(|field| part.names(*field)) {
                rows.for_each(|at| {
                    if let Some(ahead) = places.get(at + PREFETCH_DISTANCE) {
                        self.storage.columns(*ahead)[field].prefetch(ahead.row as usize);
                    }
                    part.with(field, at, |cell| self.write(places[at], field, cell));
                });
            }
        }
    }

    /// For each part its place in each entity, unless some entity lacks some part. This is a
    /// shortcut: it saves no instructions, but much waiting for memory in a large world.
    fn places_if_all_exist(
        &self,
        ids: &[Entity],
        parts: &[BatchPart<O>],
    ) -> Option<Vec<Vec<Place>>> {
        if !shortcuts::ENABLED {
            return None;
        }
        let places_of = |part: &BatchPart<O>| {
            ids.iter().map(|entity| self.storage.place(*entity, part.ty)).collect()
        };
        parts.iter().map(places_of).collect()
    }

    /// Adds or replaces. `index` is the entity's position in its batch.
    #[inline]
    pub(super) fn insert(&mut self, entity: Entity, parts: &[impl Incoming<O>], index: usize) {
        let Some(from) = self.storage.entities.locate(entity) else { return };
        let mut new = Types::new();
        for part in parts {
            let Some(place) = self.storage.place_at(from, part.ty()) else {
                new.push(part.ty());
                continue;
            };
            for field in (0..self.storage.kinds(place.ty).len()).filter(|field| part.names(*field))
            {
                part.with(field, index, |cell| self.write(place, field, cell));
            }
        }
        if new.is_empty() {
            return;
        }
        let table = self.storage.table_beside(from.table, &new);
        let to = Location { table, row: self.storage.table(table).ids.len() as u32 };
        self.move_row(entity, from, Some(table));
        for part in parts.iter().filter(|part| new.contains(&part.ty())) {
            self.fill(to, part.ty(), &[entity], |field, column| {
                part.with(field, index, |cell| column.push(cell));
            });
        }
    }

    /// Adds a tag that the entity at `from` lacks, or removes one that it has.
    #[inline]
    pub(crate) fn toggle_tag(&mut self, entity: Entity, from: Location, ty: TypeId, is_on: bool) {
        let table = self.storage.table_beside(from.table, &[ty]);
        let to = Location { table, row: self.storage.table(table).ids.len() as u32 };
        self.move_row(entity, from, Some(table));
        if is_on && self.tracking.tracker(ty).is_some() {
            self.fill(to, ty, &[entity], |_, _| {});
        }
    }

    /// Adds a type that has no fields.
    pub(crate) fn add_mark(&mut self, entity: Entity, ty: TypeId) {
        self.insert(entity, &[Part { ty, is_tag: true, cells: Row::new() }], 0);
    }

    /// Removes those of `types` that the entity has.
    #[inline]
    pub(crate) fn remove(&mut self, entity: Entity, types: &[TypeId]) {
        let Some(from) = self.storage.entities.locate(entity) else { return };
        let table = self.storage.table(from.table);
        let mut present = Types::new();
        for ty in types {
            if table.has(*ty) {
                present.push(*ty);
            }
        }
        if !present.is_empty() {
            let to = self.storage.table_beside(from.table, &present);
            self.move_row(entity, from, Some(to));
        }
    }

    /// Despawns an entity that has no edges.
    #[inline]
    pub(crate) fn drop_entity(&mut self, entity: Entity) {
        if let Some(from) = self.storage.entities.locate(entity) {
            self.move_row(entity, from, None);
            self.tracking.log_lifecycle(ChangeKind::EntityDestroyed, &[entity]);
            if !self.observers.is_empty() {
                self.observers.entity_died(entity);
            }
        }
    }

    /// Moves an entity to another table, or with `None` takes its row away.
    fn move_row(&mut self, entity: Entity, from: Location, to: Option<TableId>) {
        self.before_change_to(Reach::Row(from));
        self.sweep_if_rows_have_moved();
        if !self.deep.types().is_empty() {
            self.deep_removing(entity, to);
        }
        let Self { storage, tracking, .. } = self;
        tracking.moving(storage, entity, from, to);
        if tracking.tracked().is_empty() {
            return storage.move_row(from, to, |_, _| {});
        }
        for place in storage.table(from.table).places(from.row) {
            if let Some(tracker) = tracking.tracker(place.ty)
                && !to.is_some_and(|to| storage.table(to).has(place.ty))
            {
                tracker.removing(storage, place, entity);
            }
        }
        storage.move_row(from, to, |place, store| {
            if let Some(tracker) = tracking.tracker(place.ty) {
                tracker.moved(place, store);
            }
        });
    }
}

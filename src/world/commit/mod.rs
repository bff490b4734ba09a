//! Carries out checked operations. Every change to a world ends in the few functions here, which
//! keep storage, tracking and open blocks in step.

pub mod check;
mod links;
pub mod memory;

use crate::storage::{
    CHUNK, Cell, Column, Entity, Link, Location, Object, Place, Selection, TableId, TypeId, Types,
};
use crate::tracking::ChangeKind;
use crate::world::op::last_occurrences;
use crate::world::{BatchPart, Data, Incoming, Op, Part, Patch, Values};

impl<O: Object> Data<O> {
    #[inline(always)]
    pub(crate) fn commit(&mut self, op: &Op<O>) {
        match op {
            Op::Spawn { entity, parts } => self.spawn(*entity, parts),
            Op::Insert { entity, parts, .. } => self.insert(*entity, parts, 0),
            Op::Remove { entity, types } => self.remove(*entity, types),
            Op::Despawn { entity } => self.despawn_all(&[*entity]),
            Op::Touch { entity, ty } => {
                self.tracking.end_shortcuts(&self.storage);
                let place = self.storage.place(*entity, *ty);
                if let Some((tracker, place)) = self.tracking.tracker(*ty).zip(place) {
                    tracker.touched(*entity, place);
                }
            }
            Op::SpawnBatch { ids, parts, .. } => self.spawn_batch(ids, parts),
            Op::SetBatch { ids, parts } => self.set_batch(ids, parts),
            Op::RemoveBatch { ids, types } => ids.iter().for_each(|id| self.remove(*id, types)),
            Op::DespawnBatch { ids } => self.despawn_all(ids),
            Op::Patch { ids, patches } => patches.iter().for_each(|patch| self.patch(ids, patch)),
            Op::Assign { entity, ty, field, cell } => {
                if let Some(place) = self.storage.place(*entity, *ty) {
                    self.write(place, *field, cell);
                }
            }
            Op::Link(link) => self.link(*link),
            &Op::Unlink { source, ty, target } => {
                for target in self.targets_among(source, ty, target) {
                    self.unlink(Link { ty, source, target });
                }
            }
            Op::Together(ops) => self.commit_all(ops),
            Op::Trigger { .. } => {}
            Op::Clone { .. } => unreachable!("a clone becomes spawns and links"),
            Op::Clear => self.despawn_all(&self.storage.all_ids()),
            Op::Tick => self.tracking.publish(&self.storage),
        }
    }

    #[inline(never)]
    fn commit_all(&mut self, ops: &[Op<O>]) {
        ops.iter().for_each(|op| self.commit(op));
    }

    /// Must be called before any change to the storage: others may be counting on it as it is.
    #[inline(always)]
    pub(crate) fn before_change(&mut self) {
        self.blocks.capture(&self.storage);
        self.tracking.end_shortcuts(&self.storage);
    }

    /// Compares, stores and stamps one cell.
    #[inline(always)]
    pub fn write(&mut self, place: Place, field: usize, cell: &Cell<O>) {
        self.before_change();
        if self.storage.columns_mut(place)[field].replace(place.row as usize, cell)
            && let Some(tracker) = self.tracking.tracker(place.ty)
        {
            tracker.written(place);
        }
    }

    /// [`Self::write`] for a 64-bit field, when all that it would do is store. Says whether it did.
    #[inline(always)]
    pub fn write_unwatched(
        &mut self,
        entity: Entity,
        place: Place,
        field: usize,
        bits: u64,
    ) -> bool {
        !self.blocks.any_in_place
            && self.tracking.tracker(place.ty).is_none()
            && self.observers.ignore_write(&self.storage, entity, place)
            && self.storage.word_mut(place, field).map(|word| *word = bits).is_some()
    }

    /// Compares, stores and stamps some rows of one store, whose first row is `first`. Each field's
    /// values are taken from its column, starting at `offset`.
    pub(crate) fn write_rows(
        &mut self,
        first: Place,
        rows: &Selection,
        fields: &[(usize, &Column<O>)],
        offset: usize,
    ) {
        self.before_change();
        let columns = self.storage.columns_mut(first);
        let Some(tracker) = self.tracking.tracker(first.ty) else {
            return fields
                .iter()
                .for_each(|(field, from)| columns[*field].scatter(rows, from, offset));
        };
        let mut changed = vec![0; columns.first().map_or(0, Column::len).div_ceil(CHUNK)];
        for (field, from) in fields {
            columns[*field].scatter_noting(rows, from, offset, &mut changed);
        }
        tracker.written_masks(first.store as usize, &changed);
    }

    /// Like [`Self::write_rows`] for a whole store, by taking the columns given in exchange.
    pub(crate) fn swap_columns<'a>(
        &mut self,
        first: Place,
        fields: impl Iterator<Item = (usize, &'a mut Column<O>)>,
    ) where
        O: 'a,
    {
        self.blocks.capture(&self.storage);
        let (columns, mut tracker) =
            (self.storage.columns_mut(first), self.tracking.tracker(first.ty));
        let len = columns.first().map_or(0, Column::len);
        let (mut same, mut displaced) = (Selection::all(len), Vec::new());
        for (field, values) in fields {
            if tracker.is_some() {
                let differing =
                    Column::differing(&columns[field..=field], std::slice::from_ref(values), &same)
                        .masks(len);
                same = same.narrow(|start, _| !differing[start / CHUNK]);
            }
            let empty = values.like();
            displaced.push((
                field,
                std::mem::replace(&mut columns[field], std::mem::replace(values, empty)),
            ));
        }
        if let Some(tracker) = tracker.take() {
            let same_masks = same.masks(len);
            let changed = Selection::all(len).narrow(|start, _| !same_masks[start / CHUNK]);
            tracker.exchanged(first.store as usize, columns, displaced, &changed);
            self.tracking.has_shortcuts = true;
        }
    }

    fn patch(&mut self, ids: &[Entity], patch: &Patch<O>) {
        patch.rows.for_each(|at| {
            if let Some(place) = self.storage.place(ids[at], patch.ty) {
                self.write(place, patch.field, &patch.values.get(at));
            }
        });
    }

    #[inline]
    fn add_rows(
        &mut self,
        types: impl Iterator<Item = TypeId> + Clone,
        ids: &[Entity],
    ) -> Location {
        self.before_change();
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
        let columns = self.storage.columns_mut(place).iter_mut();
        columns.enumerate().for_each(|(field, column)| push(field, column));
        if let Some(tracker) = self.tracking.tracker(ty) {
            tracker.added(&self.storage, place, ids);
        }
    }

    #[inline]
    fn spawn(&mut self, entity: Entity, parts: &[Part<O>]) {
        let at = self.add_rows(parts.iter().map(|part| part.ty), &[entity]);
        for part in parts {
            self.fill(at, part.ty, &[entity], |field, column| column.push(&part.cells[field]));
        }
    }

    fn spawn_batch(&mut self, ids: &[Entity], parts: &[BatchPart<O>]) {
        if ids.is_empty() {
            return;
        }
        let first = self.add_rows(parts.iter().map(|part| part.ty), ids);
        for part in parts {
            self.fill(first, part.ty, ids, |field, column| {
                match part.fields[field].values.as_ref().expect("the batch was checked") {
                    Values::Same(cell) => column.push_repeated(cell, ids.len()),
                    Values::Each(values) => column.push_tail(values, 0),
                }
            });
        }
    }

    fn set_batch(&mut self, ids: &[Entity], parts: &[BatchPart<O>]) {
        let rows = last_occurrences(ids);
        let places = |part: &BatchPart<O>| {
            ids.iter().map(|entity| self.storage.place(*entity, part.ty)).collect()
        };
        let Some(places) = parts.iter().map(places).collect::<Option<Vec<Vec<Place>>>>() else {
            return rows.for_each(|at| self.insert(ids[at], parts, at));
        };
        // No row moves, so each field can have a tight loop, in which the cache misses overlap.
        for (part, places) in parts.iter().zip(places) {
            for field in (0..part.fields.len()).filter(|field| part.names(*field)) {
                rows.for_each(|at| {
                    if let Some(ahead) = places.get(at + 16) {
                        self.storage.columns(*ahead)[field].prefetch(ahead.row as usize);
                    }
                    part.with(field, at, |cell| self.write(places[at], field, cell));
                });
            }
        }
    }

    /// Adds or replaces. `index` is the entity's position in its batch.
    #[inline]
    fn insert(&mut self, entity: Entity, parts: &[impl Incoming<O>], index: usize) {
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

    /// Adds or removes one tag of a live entity, if nothing is observed at all. Says whether it did.
    #[inline]
    pub fn tag_unobserved(&mut self, entity: Entity, ty: TypeId, is_on: bool) -> bool {
        let Some(from) = self.storage.entities.locate(entity).filter(|_| self.observers.is_empty())
        else {
            return false;
        };
        if self.storage.table(from.table).has(ty) != is_on {
            if !self.has_room_for_one() {
                return false;
            }
            let table = self.storage.table_beside(from.table, &[ty]);
            let to = Location { table, row: self.storage.table(table).ids.len() as u32 };
            self.move_row(entity, from, Some(table));
            if is_on && self.tracking.tracker(ty).is_some() {
                self.fill(to, ty, &[entity], |_, _| {});
            }
        }
        true
    }

    /// Adds a type that has no fields.
    pub(crate) fn add_mark(&mut self, entity: Entity, ty: TypeId) {
        self.insert(entity, &[Part { ty, is_tag: true, cells: Default::default() }], 0);
    }

    #[inline]
    pub(crate) fn remove(&mut self, entity: Entity, types: &[TypeId]) {
        let Some(from) = self.storage.entities.locate(entity) else { return };
        let table = self.storage.table(from.table);
        let mut present = Types::new();
        types.iter().filter(|ty| table.has(**ty)).for_each(|ty| present.push(*ty));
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

    fn move_row(&mut self, entity: Entity, from: Location, to: Option<TableId>) {
        self.before_change();
        let Self { storage, tracking, .. } = self;
        tracking.moving(storage, entity, from.table, to);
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

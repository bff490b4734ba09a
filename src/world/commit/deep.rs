//! Keeps the objects of deep types in step with the storage, and notes which may have been edited.

use crate::storage::{Column, Entity, Object, Place, Storage, TableId, TypeId};
use crate::world::Data;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// One field of one entity's component.
pub type FieldAt = (Entity, TypeId, usize);

/// While one of these exists, every deep type that is watched stays so.
#[derive(Clone, Default)]
pub struct Watching(Arc<()>);

/// What a world keeps for its deep types.
#[derive(Default)]
pub struct DeepTypes {
    types: Vec<TypeId>,
    /// The types whose objects have snapshots that a look keeps current.
    watched: Vec<TypeId>,
    /// The fields that the next look compares: those written, read or still held by the program.
    candidates: FxHashSet<FieldAt>,
    watching: Watching,
    /// How many edited objects the looks have found.
    pub edits_found: usize,
}

impl DeepTypes {
    /// Makes a type that no entity has yet a deep one.
    pub fn add(&mut self, ty: TypeId) {
        self.types.push(ty);
    }

    pub fn types(&self) -> &[TypeId] {
        &self.types
    }

    #[inline(always)]
    pub fn has(&self, ty: TypeId) -> bool {
        !self.types.is_empty() && self.types.contains(&ty)
    }

    pub fn is_watched(&self, ty: TypeId) -> bool {
        self.watched.contains(&ty)
    }

    /// Has the next look compare a field, if its type is watched.
    pub fn note(&mut self, field: FieldAt) {
        if self.is_watched(field.1) {
            self.candidates.insert(field);
        }
    }

    pub(crate) fn keep_watching(&self) -> Watching {
        self.watching.clone()
    }

    pub(crate) fn watch(&mut self, ty: TypeId) {
        self.watched.push(ty);
    }

    pub(crate) fn unwatch(&mut self, types: &[TypeId]) {
        self.watched.retain(|ty| !types.contains(ty));
        self.candidates.retain(|(_, ty, _)| !types.contains(ty));
    }

    pub(crate) fn take_candidates(&mut self) -> FxHashSet<FieldAt> {
        std::mem::take(&mut self.candidates)
    }
}

impl<O: Object> Storage<O> {
    /// The object in a field, if the entity has the component and the field holds objects.
    pub fn object_at(&self, (entity, ty, field): FieldAt) -> Option<&O> {
        let place = self.place(entity, ty)?;
        self.columns(place)[field].objects().get(place.row as usize)
    }

    /// Every object of `ty`, with its field.
    pub(crate) fn objects_of(&self, ty: TypeId) -> impl Iterator<Item = (FieldAt, &O)> {
        self.stores(ty).iter().flat_map(move |store| {
            let ids = &self.table(store.table).ids;
            store.columns.iter().enumerate().flat_map(move |(field, column)| {
                let rows = ids.iter().zip(column.objects());
                rows.map(move |(entity, object)| ((*entity, ty, field), object))
            })
        })
    }

    fn put_object(&mut self, place: Place, field: usize, object: &O) {
        if let Column::Objects(objects) = &mut self.columns_mut(place)[field] {
            objects[place.row as usize] = object.clone();
        }
    }
}

impl<O: Object> Data<O> {
    /// Stops keeping snapshots current for the types that have lost their last watcher.
    pub(crate) fn forget_unwatched_deep_types(&mut self) {
        if Arc::strong_count(&self.deep.watching.0) > 1 {
            return;
        }
        let Self { deep, tracking, observers, .. } = self;
        let is_forgotten = |ty: &TypeId| {
            tracking.tracker(*ty).is_none() && !observers.care_about([*ty].into_iter())
        };
        let forgotten: Vec<TypeId> = deep.watched.iter().copied().filter(is_forgotten).collect();
        if !forgotten.is_empty() {
            deep.unwatch(&forgotten);
        }
    }

    /// [`Self::write`] for an object of a deep type. A new object is stored even if it is no
    /// change, because the program may go on to edit it.
    #[inline(never)]
    pub(super) fn write_deep(&mut self, place: Place, field: usize, object: &O) {
        let store = &self.storage.stores(place.ty)[place.store as usize];
        let entity = self.storage.table(store.table).ids[place.row as usize];
        let stored = &store.columns[field].objects()[place.row as usize];
        let is_change = !stored.same(object);
        if !is_change && !object.awaits_storing() {
            return;
        }
        stored.leave_storage();
        if object.enter_storage() {
            self.deep.note((entity, place.ty, field));
        }
        self.storage.put_object(place, field, object);
        if is_change && let Some(tracker) = self.tracking.tracker(place.ty) {
            tracker.written(place);
        }
    }

    /// Called when `ids`, in the rows from `first` on, have gained a component of a deep type.
    #[inline(never)]
    pub(super) fn deep_added(&mut self, first: Place, ids: &[Entity]) {
        for (field, column) in self.storage.columns(first).iter().enumerate() {
            for (entity, object) in ids.iter().zip(column.objects().iter().skip(first.row as usize))
            {
                if object.enter_storage() {
                    self.deep.note((*entity, first.ty, field));
                }
            }
        }
    }

    /// Called before an entity moves to the table `kept`, or with `None` is despawned.
    #[inline(never)]
    pub(super) fn deep_removing(&mut self, entity: Entity, kept: Option<TableId>) {
        let Self { storage, deep, .. } = self;
        let is_lost = |ty: &&TypeId| !kept.is_some_and(|table| storage.table(table).has(**ty));
        for place in deep.types.iter().filter(is_lost).filter_map(|ty| storage.place(entity, *ty)) {
            for (field, column) in storage.columns(place).iter().enumerate() {
                if let Some(object) = column.objects().get(place.row as usize) {
                    object.leave_storage();
                    deep.candidates.remove(&(entity, place.ty, field));
                }
            }
        }
    }

    /// Called before `next` takes the storage's place. The objects that do not differ go with it,
    /// unless their id is among `revived`, and so was another entity's.
    pub(crate) fn carry_deep_objects(&mut self, next: &mut Storage<O>, revived: &[Entity]) {
        if self.deep.types.is_empty() {
            return;
        }
        let revived: FxHashSet<Entity> = revived.iter().copied().collect();
        for ty in &self.deep.types {
            for (at @ (entity, _, field), object) in self.storage.objects_of(*ty) {
                let stays = !revived.contains(&entity)
                    && next.object_at(at).is_some_and(|past| past.same(object));
                match next.place(entity, *ty) {
                    Some(place) if stays => next.put_object(place, field, object),
                    _ => object.leave_storage(),
                }
            }
            for (_, object) in next.objects_of(*ty) {
                object.enter_storage();
            }
        }
    }
}

//! Commits new values of components that exist. No row moves.

use super::open_blocks::Reach;
use crate::storage::{CHUNK, Cell, Column, Entity, Location, Object, Place, Selection, TypeId};
use crate::world::{Data, Patch};

impl<O: Object> Data<O> {
    /// Compares, stores and stamps one cell.
    #[inline(always)]
    pub fn write(&mut self, place: Place, field: usize, cell: &Cell<O>) {
        let Self { blocks, storage, tracking, .. } = self;
        let table = || storage.stores(place.ty)[place.store as usize].table;
        blocks.capture(storage, || Reach::Row(Location { table: table(), row: place.row }));
        tracking.rebuild_shadows(storage);
        if let Cell::Object(object) = cell
            && self.deep.has(place.ty)
        {
            return self.write_deep(place, field, object);
        }
        if self.storage.columns_mut(place)[field].replace(place.row as usize, cell)
            && let Some(tracker) = self.tracking.tracker(place.ty)
        {
            tracker.written(place);
        }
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
        self.before_change_to(self.reach_of_store(first));
        let columns = self.storage.columns_mut(first);
        let Some(tracker) = self.tracking.tracker(first.ty) else {
            for (field, from) in fields {
                columns[*field].scatter(rows, from, offset);
            }
            return;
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
        let reach = self.reach_of_store(first);
        self.blocks.capture(&self.storage, || reach);
        let columns = self.storage.columns_mut(first);
        let tracker = self.tracking.tracker(first.ty);
        let len = columns.first().map_or(0, Column::len);
        let mut same = Selection::all(len);
        let mut displaced = Vec::new();
        for (field, values) in fields {
            if tracker.is_some() {
                let differing =
                    Column::differing(&columns[field..=field], std::slice::from_ref(values), &same)
                        .masks(len);
                same = same.narrow(|start, _| !differing[start / CHUNK]);
            }
            let empty = values.empty_like();
            let new = std::mem::replace(values, empty);
            let old = std::mem::replace(&mut columns[field], new);
            displaced.push((field, old));
        }
        if let Some(tracker) = tracker {
            let same_masks = same.masks(len);
            let changed = Selection::all(len).narrow(|start, _| !same_masks[start / CHUNK]);
            tracker.exchanged(first.store as usize, columns, displaced, &changed);
            self.tracking.has_omitted_shadows = true;
        }
    }

    fn reach_of_store(&self, first: Place) -> Reach {
        Reach::Columns(self.storage.stores(first.ty)[first.store as usize].table, first.ty)
    }

    pub(super) fn patch(&mut self, ids: &[Entity], patch: &Patch<O>) {
        patch.rows.for_each(|at| {
            if let Some(place) = self.storage.place(ids[at], patch.ty) {
                self.write(place, patch.field, &patch.values.get(at));
            }
        });
    }

    /// Stamps a component as changed, whatever its value.
    pub(super) fn touch(&mut self, entity: Entity, ty: TypeId) {
        self.tracking.rebuild_shadows(&self.storage);
        if let Some(place) = self.storage.place(entity, ty)
            && let Some(tracker) = self.tracking.tracker(ty)
        {
            tracker.touched(entity, place);
        }
    }
}

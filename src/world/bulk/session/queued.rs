//! Shows a session inside a callback the values that are queued, as a handle would.
//!
//! Compiled code reads the columns, so the queued values cover the stored ones until the end.

use super::Session;
use super::edges::shared_slot;
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{Cell, Column, Entity, Object, Place, Storage, TypeId};
use crate::world::Data;

/// Where the value of a component or of an edge is.
#[derive(Clone, Copy)]
enum Holder {
    Component(Entity, Place),
    Edge { ty: TypeId, slot: usize },
}

impl Holder {
    fn columns_and_row<O: Object>(self, storage: &mut Storage<O>) -> (&mut [Column<O>], usize) {
        match self {
            Holder::Component(_, place) => (storage.columns_mut(place), place.row as usize),
            Holder::Edge { ty, slot } => (storage.edge_columns_mut(ty), slot),
        }
    }
}

/// The stored bits of a field that shows a queued value.
pub(super) struct Covered {
    holder: Holder,
    field: usize,
    bits: u64,
}

impl<O: Object> Session<O> {
    /// Puts the newest queued values of the session's classes in the place of the stored ones.
    pub fn show_queued(&mut self, data: &mut Data<O>) -> Result<(), Shortage> {
        if data.callback_state.queue.is_empty() {
            return Ok(());
        }
        for (entity, ty) in data.callback_state.queue.components_with_values(&self.types) {
            if let Some(place) = data.storage.place(entity, ty) {
                let newest = data.read_newest(entity, place);
                self.cover(&mut data.storage, Holder::Component(entity, place), &newest)?;
            }
        }
        let links = data.callback_state.queue.edges_with_values(&data.storage, &self.types);
        // All are read before any is covered, since what is stored bears on what the queue shows.
        let newest: Vec<_> = links.iter().map(|link| data.read_newest_edge(*link)).collect();
        for (link, newest) in links.into_iter().zip(newest) {
            if let (Some(slot), Ok(newest)) = (shared_slot(&data.storage, link), newest) {
                self.cover(&mut data.storage, Holder::Edge { ty: link.ty, slot }, &newest)?;
            }
        }
        Ok(())
    }

    /// The components in which [`Self::show_queued`] has changed a field, once for each field.
    pub fn shown_queued(&self) -> impl Iterator<Item = (Entity, Place)> {
        self.covered.iter().filter_map(|covered| match covered.holder {
            Holder::Component(entity, place) => Some((entity, place)),
            Holder::Edge { .. } => None,
        })
    }

    fn cover(
        &mut self,
        storage: &mut Storage<O>,
        holder: Holder,
        newest: &[Cell<O>],
    ) -> Result<(), Shortage> {
        room::ask(newest.len() * size_of::<Covered>())?;
        let (columns, row) = holder.columns_and_row(storage);
        for (field, (column, cell)) in columns.iter_mut().zip(newest).enumerate() {
            if let Cell::Bits(bits) = column.get(row)
                && column.replace(row, cell)
            {
                self.covered.put(Covered { holder, field, bits });
            }
        }
        Ok(())
    }

    /// Undoes [`Self::show_queued`].
    pub(super) fn uncover(&mut self, storage: &mut Storage<O>) {
        for Covered { holder, field, bits } in self.covered.drain(..).rev() {
            let (columns, row) = holder.columns_and_row(storage);
            columns[field].replace(row, &Cell::Bits(bits));
        }
    }
}

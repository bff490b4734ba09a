//! Copying the values of entities that are given by id, in any order.

use super::{Column, Entity, Location, Object, Storage, TypeId};

/// How many entities are located before their values are read.
const GROUP: usize = 256;

impl<O: Object> Storage<O> {
    /// Appends each entity's value of some fields of `ty`, each field to its column of `to`.
    /// Returns `None`, with the columns partly filled, if an entity is dead or lacks the type.
    pub fn copy_values(
        &self,
        ids: &[Entity],
        ty: TypeId,
        fields: impl Iterator<Item = usize> + Clone,
        to: &mut [Column<O>],
    ) -> Option<()> {
        for column in to.iter_mut() {
            column.reserve(ids.len());
        }
        // Short loops let the processor wait for many reads from memory at once.
        let mut locations: Vec<Location> = Vec::with_capacity(ids.len().min(GROUP));
        for group in ids.chunks(GROUP) {
            locations.clear();
            for entity in group {
                locations.push(self.entities.locate(*entity)?);
            }
            for run in locations.chunk_by(|a, b| a.table == b.table) {
                let from = self.columns(self.place_at(run[0], ty)?);
                for (column, field) in to.iter_mut().zip(fields.clone()) {
                    column.push_rows(&from[field], run.iter().map(|at| at.row as usize));
                }
            }
        }
        Some(())
    }
}

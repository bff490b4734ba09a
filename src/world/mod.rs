//! The operations on a world, and their order.

mod blocks;
mod check;
mod commit;
mod memory;
mod op;
#[cfg(test)]
mod tests;

pub use blocks::{BlockId, Working, write_back};
pub use memory::can_hold;
pub use op::{BatchPart, Incoming, Op, Part, Parts, Patch, Refusal, Source, Values};

use crate::query::{Matches, Query, TableCache};
use crate::storage::{Column, Entity, Location, Object, Place, Storage, TypeId};
use crate::tracking::{Inbox, Tracking};
use blocks::Blocks;
use std::ops::DerefMut;
use std::sync::Arc;

/// What the core needs from the language that it is embedded in.
pub trait Host {
    type Object: Object;
    type Error;

    /// Locks the world. No user code may run until the guard is dropped.
    fn lock(&self) -> Result<impl DerefMut<Target = Data<Self::Object>>, Self::Error>;
    /// Puts a refusal into words.
    fn refuse(&self, data: &Data<Self::Object>, refusal: Refusal) -> Self::Error;
}

/// Runs one operation: all of it, or none. A spawn's ids are left in `op`.
#[inline]
pub fn perform<H: Host>(host: &H, op: &mut Op<H::Object>) -> Result<(), H::Error> {
    let mut data = host.lock()?;
    if let Err(refusal) = data.check(op) {
        return Err(host.refuse(&data, refusal));
    }
    data.issue_ids(op);
    data.commit(op);
    Ok(())
}

/// Everything behind a world's mutex.
pub struct Data<O> {
    pub storage: Storage<O>,
    pub tracking: Tracking<O>,
    tables_of: TableCache,
    blocks: Blocks<O>,
}

impl<O> Default for Data<O> {
    fn default() -> Self {
        let (storage, tracking, tables_of, blocks) = Default::default();
        Self { storage, tracking, tables_of, blocks }
    }
}

impl<O: Object> Data<O> {
    #[inline(always)]
    pub fn locate(&self, entity: Entity) -> Result<Location, Refusal> {
        self.storage.entities.locate(entity).ok_or(Refusal::Dead(entity))
    }

    #[inline(always)]
    pub fn place(&self, entity: Entity, ty: TypeId) -> Result<Place, Refusal> {
        self.storage.place_at(self.locate(entity)?, ty).ok_or(Refusal::Missing(entity, ty))
    }

    pub fn subscribe(&mut self, ty: Option<TypeId>, inbox: Arc<Inbox<O>>) {
        self.tracking.subscribe(&self.storage, ty, inbox);
    }

    pub fn find(&mut self, query: &Query<O>) -> Matches {
        query.find(&self.storage, &mut self.tables_of)
    }

    /// Every field of `ty`, in the order of `ids`.
    pub fn read_batch(&self, ids: &[Entity], ty: TypeId) -> Result<Vec<Column<O>>, Refusal> {
        let mut columns = Column::for_each_of(self.storage.kinds(ty));
        columns.iter_mut().for_each(|column| column.reserve(ids.len()));
        for entity in ids {
            let place = self.place(*entity, ty)?;
            for (to, from) in columns.iter_mut().zip(self.storage.columns(place)) {
                to.push_from(from, place.row as usize);
            }
        }
        Ok(columns)
    }

    /// Each reference to an object that the world owns, once.
    pub fn objects(&self) -> impl Iterator<Item = &O> {
        (self.storage.all_columns())
            .chain(self.tracking.all_columns())
            .chain(self.blocks.all_columns())
            .flat_map(Column::objects)
    }
}

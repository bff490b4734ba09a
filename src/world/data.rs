//! The state of a world, and the ways to read it.

use crate::observers::Observers;
use crate::query::{Matches, Query, TableCache};
use crate::storage::{Column, Entity, Link, Location, Object, Place, Row, Storage, TypeId, room};
use crate::tracking::Tracking;
use crate::world::Refusal;
use crate::world::bulk::session::Marks;
use crate::world::commit::deep::DeepTypes;
use crate::world::commit::open_blocks::Blocks;
use crate::world::react::callback_state::CallbackState;
use crate::world::react::gate::Gate;

/// Everything behind a world's lock.
pub struct Data<O> {
    pub storage: Storage<O>,
    pub tracking: Tracking<O>,
    pub observers: Observers<O>,
    pub deep: DeepTypes,
    pub gate: Gate,
    pub callback_state: CallbackState<O>,
    /// The tables that each query has been found to match.
    pub(super) tables_of: TableCache,
    pub(super) blocks: Blocks<O>,
    /// What the last kernel that saw the world has left for the next.
    pub(super) spare_marks: Marks,
}

impl<O> Default for Data<O> {
    fn default() -> Self {
        Self {
            storage: Storage::default(),
            tracking: Tracking::default(),
            observers: Observers::default(),
            deep: DeepTypes::default(),
            gate: Gate::default(),
            callback_state: CallbackState::default(),
            tables_of: TableCache::default(),
            blocks: Blocks::default(),
            spare_marks: Marks::default(),
        }
    }
}

impl<O: Object> Data<O> {
    /// The table and row of a live entity.
    #[inline]
    pub fn locate(&self, entity: Entity) -> Result<Location, Refusal> {
        self.storage.entities.locate(entity).ok_or_else(|| self.not_alive(entity))
    }

    #[cold]
    fn not_alive(&self, entity: Entity) -> Refusal {
        if self.storage.entities.is_reserved(entity) {
            Refusal::Queued(entity)
        } else {
            Refusal::Dead(entity)
        }
    }

    /// A component as a handle shows it: with the newest values that are queued for it.
    #[inline]
    pub fn read_newest(&mut self, entity: Entity, place: Place) -> Row<O> {
        let mut cells = self.storage.read(place);
        self.callback_state.queue.overlay(entity, place.ty, &mut cells);
        cells
    }

    /// Where a live entity's component is stored.
    #[inline]
    pub fn place(&self, entity: Entity, ty: TypeId) -> Result<Place, Refusal> {
        self.storage.place_at(self.locate(entity)?, ty).ok_or(Refusal::Missing(entity, ty))
    }

    /// The slot of an edge between two live entities.
    pub fn edge_slot(&self, link: Link) -> Result<usize, Refusal> {
        self.locate(link.source).and(self.locate(link.target))?;
        self.storage.edge_slot(link).ok_or(Refusal::NoEdge(link))
    }

    /// [`Self::read_newest`], for the value on an edge.
    pub fn read_newest_edge(&mut self, link: Link) -> Result<Row<O>, Refusal> {
        let mut cells = Column::row(self.storage.edge_columns(link.ty), self.edge_slot(link)?);
        self.callback_state.queue.overlay_edge(&self.storage, link, &mut cells);
        Ok(cells)
    }

    pub fn find(&mut self, query: &Query<O>) -> Matches {
        query.find(&self.storage, &mut self.tables_of)
    }

    /// Every field of `ty`, in the order of `ids`.
    pub fn read_batch(&self, ids: &[Entity], ty: TypeId) -> Result<Vec<Column<O>>, Refusal> {
        room::ask(ids.len() * self.storage.value_bytes(ty))?;
        let mut columns = Column::for_kinds(self.storage.kinds(ty));
        if self.storage.copy_values(ids, ty, 0..columns.len(), &mut columns).is_none() {
            let refusal = ids.iter().find_map(|entity| self.place(*entity, ty).err());
            return Err(refusal.expect("an entity is dead or lacks the type"));
        }
        Ok(columns)
    }

    /// Each reference to an object that the world owns, once.
    pub fn objects(&self) -> impl Iterator<Item = &O> {
        (self.storage.all_columns())
            .chain(self.tracking.all_columns())
            .chain(self.blocks.all_columns())
            .flat_map(Column::objects)
            .chain(self.tracking.constants())
            .chain(self.observers.objects())
    }
}

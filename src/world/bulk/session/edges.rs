//! Edges as a session sees them: without those of the dead, and with values that change in place.
//!
//! The two directions of a symmetric edge share the value of one of them until the session ends.
//! Then the old values are put back, and the new ones are assigned as by a handle.

use super::Session;
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{Column, End, Entity, Link, Object, Row, Storage, TypeId};
use crate::world::{Data, Op, Refusal};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// By relation and slot, each edge whose value has changed, with the value that it had.
pub(super) struct EdgeWrites<O>(IndexMap<(TypeId, usize), (Link, Row<O>), FxBuildHasher>);

impl<O> Default for EdgeWrites<O> {
    fn default() -> Self {
        Self(IndexMap::default())
    }
}

impl<O: Object> EdgeWrites<O> {
    /// Puts the old values back, and gives the assignments that store the new ones again.
    pub fn take_back(&mut self, storage: &mut Storage<O>) -> Vec<Op<O>> {
        let mut assignments = Vec::new();
        for ((ty, slot), (link, old)) in self.0.drain(..) {
            let new = Column::row(storage.edge_columns(ty), slot);
            let mut changed: Option<(usize, usize)> = None;
            for (field, column) in storage.edge_columns_mut(ty).iter_mut().enumerate() {
                if column.replace(slot, &old[field]) {
                    changed = Some((changed.map_or(field, |(first, _)| first), field));
                }
            }
            if let Some((first, last)) = changed {
                let cells = new[first..=last].iter().cloned().collect();
                assignments.put(Op::AssignEdge { link, field: first, cells });
            }
        }
        assignments
    }
}

/// The slot that holds an edge's value during a session.
pub(super) fn shared_slot<O: Object>(storage: &Storage<O>, link: Link) -> Option<usize> {
    let reverse = storage.edges.of(link.ty).reverse(link);
    storage.edge_slot(reverse.filter(|_| link.target < link.source).unwrap_or(link))
}

impl<O: Object> Session<O> {
    /// The first target of an entity that is still alive.
    #[inline]
    pub fn first_target(
        &self,
        data: &Data<O>,
        ty: TypeId,
        source: Entity,
    ) -> Result<Option<Entity>, Refusal> {
        self.locate(data, source)?;
        Ok(data
            .storage
            .edges
            .of(ty)
            .others(End::Source, source)
            .find(|other| !self.is_dead(*other)))
    }

    /// Fills [`Self::found`] with the live other ends of the edges of which `entity` is this `end`.
    #[inline]
    pub fn find_others(
        &mut self,
        data: &Data<O>,
        ty: TypeId,
        end: End,
        entity: Entity,
    ) -> Result<(), Refusal> {
        self.locate(data, entity)?;
        self.found.clear();
        for other in data.storage.edges.of(ty).others(end, entity) {
            if !self.is_dead(other) {
                if self.found.len() == self.found.capacity() {
                    // The list doubles, and compiled code copies it.
                    room::ask(4 * size_of_val(&self.found[..]))?;
                }
                self.found.push(other);
            }
        }
        Ok(())
    }

    /// Where the value of an edge between two live entities is, among the relation's columns.
    #[inline]
    pub fn edge_slot(&self, data: &Data<O>, link: Link) -> Result<usize, Refusal> {
        self.locate(data, link.source).and(self.locate(data, link.target))?;
        shared_slot(&data.storage, link).ok_or(Refusal::NoEdge(link))
    }

    /// The value on an edge as the kernel sees it, whether or not it names the relation.
    pub fn edge_value(&self, data: &mut Data<O>, link: Link) -> Result<Row<O>, Refusal> {
        let slot = self.edge_slot(data, link)?;
        match self.class_of(link.ty) {
            Some(_) => Ok(Column::row(data.storage.edge_columns(link.ty), slot)),
            None => data.read_newest_edge(link),
        }
    }

    /// Must be called before the value in an edge's [slot](Self::edge_slot) is changed in place.
    pub fn note_edge_write(
        &mut self,
        data: &Data<O>,
        link: Link,
        slot: usize,
    ) -> Result<(), Shortage> {
        let writes = &mut self.edge_writes.0;
        if writes.len() == writes.capacity() {
            // The commit cannot be refused, so its memory is asked for here.
            let each = 2 * size_of::<Op<O>>() + 8 * data.storage.edge_value_bytes(link.ty);
            room::ask(2 * writes.len() * each)?;
        }
        let old = || (link, Column::row(data.storage.edge_columns(link.ty), slot));
        writes.entry((link.ty, slot)).or_insert_with(old);
        Ok(())
    }
}

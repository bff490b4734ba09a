//! Commits changes to edges, and the despawns that follow them. A source's table has the relation
//! as a type while it has an edge.

use crate::storage::{Cell, End, Entity, Link, Object, TypeId};
use crate::world::{Data, EdgeValue};
use smallvec::SmallVec;

impl<O: Object> Data<O> {
    /// The targets that unlinking `target`, or with `None` all, would lose.
    #[inline]
    pub(crate) fn targets_among(
        &self,
        source: Entity,
        ty: TypeId,
        target: Option<Entity>,
    ) -> SmallVec<[Entity; 2]> {
        let relation = self.storage.edges.of(ty);
        match target {
            Some(target) if relation.has(source, target) => smallvec::smallvec![target],
            Some(_) => SmallVec::new(),
            None => relation.others(End::Source, source).collect(),
        }
    }

    /// Adds an edge and its reverse, or gives them a new value.
    pub(crate) fn link(&mut self, link: Link, value: &EdgeValue<O>) {
        let Link { ty, source, target } = link;
        let relation = self.storage.edges.of(ty);
        if relation.has(source, target) {
            if let EdgeValue::Given(cells) = value {
                self.assign_edge(link, 0, cells);
            }
        } else if self.locate(source).and(self.locate(target)).is_ok() {
            let reverse = relation.reverse(link);
            self.add_edge(link, value.cells());
            if let Some(reverse) = reverse {
                self.add_edge(reverse, value.cells());
            }
        }
    }

    /// Adds one direction of an edge, in the place of the old one if the relation is exclusive.
    #[inline(always)]
    fn add_edge(&mut self, link: Link, cells: &[Cell<O>]) {
        let Link { ty, source, .. } = link;
        let relation = self.storage.edges.of(ty);
        match relation.first_other(End::Source, source) {
            Some(old) if relation.rules.exclusive => self.drop_edge(Link { target: old, ..link }),
            Some(_) => {}
            None => self.add_mark(source, ty),
        }
        self.storage.insert_edge(link, cells);
        self.observers.named.linked(link);
        if let Some(tracker) = self.tracking.tracker(ty) {
            tracker.edge_linked(&self.storage, link);
        }
    }

    /// Stores `cells` in the fields from `first` on, of an edge and its reverse if they are linked.
    pub(crate) fn assign_edge(&mut self, link: Link, first: usize, cells: &[Cell<O>]) {
        for link in self.storage.edges.of(link.ty).directions(link) {
            if let Some(slot) = self.storage.edge_slot(link) {
                self.write_edge(link, slot, first, cells);
            }
        }
    }

    /// [`Self::assign_edge`] for one direction.
    fn write_edge(&mut self, link: Link, slot: usize, first: usize, cells: &[Cell<O>]) {
        if let Some(tracker) = self.tracking.tracker(link.ty) {
            let mut fields = self.storage.edge_columns(link.ty)[first..].iter().zip(cells);
            if fields.any(|(column, cell)| !column.get(slot).same(cell)) {
                tracker.edge_writing(&self.storage, link, slot);
            }
        }
        for (column, cell) in self.storage.edge_columns_mut(link.ty)[first..].iter_mut().zip(cells)
        {
            column.replace(slot, cell);
        }
    }

    /// Removes an edge that is there, and its reverse.
    #[inline]
    pub(crate) fn unlink(&mut self, link: Link) {
        let reverse = self.storage.edges.of(link.ty).reverse(link);
        self.unlink_direction(link);
        if let Some(reverse) = reverse {
            self.unlink_direction(reverse);
        }
    }

    /// Removes one direction of an edge, and with the source's last edge its relation type.
    #[inline(always)]
    fn unlink_direction(&mut self, link: Link) {
        self.drop_edge(link);
        if self.storage.edges.of(link.ty).first_other(End::Source, link.source).is_none() {
            self.remove(link.source, &[link.ty]);
        }
    }

    /// Removes an edge that is there, and leaves its source in its table.
    #[inline]
    fn drop_edge(&mut self, link: Link) {
        if let Some(tracker) = self.tracking.tracker(link.ty) {
            tracker.edge_unlinking(&self.storage, link);
        }
        let was_there = self.storage.remove_edge(link);
        debug_assert!(was_there, "only an edge that is there is unlinked");
    }

    /// Those of `ids` that are alive and all that goes with them, in the order of their despawns.
    pub(crate) fn doomed(&self, ids: &[Entity]) -> Vec<Entity> {
        let alive: Vec<Entity> =
            ids.iter().copied().filter(|id| self.locate(*id).is_ok()).collect();
        self.storage.edges.cascade(&alive)
    }

    #[inline]
    pub(crate) fn despawn_all(&mut self, ids: &[Entity]) {
        if self.storage.edges.in_use().next().is_none() {
            for entity in ids {
                self.drop_entity(*entity);
            }
        } else if ids.iter().any(|entity| self.storage.edges.dependants(*entity).next().is_some()) {
            for entity in self.doomed(ids) {
                self.despawn_one(entity);
            }
        } else {
            for entity in ids {
                self.despawn_one(*entity);
            }
        }
    }

    /// Despawns without a cascade.
    #[inline]
    pub(crate) fn despawn_one(&mut self, entity: Entity) {
        for end in [End::Target, End::Source] {
            for at in 0..self.storage.edges.relations.len() {
                let ty = self.storage.edges.relations[at].ty;
                while let Some(other) = self.storage.edges.relations[at].first_other(end, entity) {
                    match end {
                        End::Target => {
                            self.unlink_direction(Link { ty, source: other, target: entity })
                        }
                        End::Source => self.drop_edge(Link { ty, source: entity, target: other }),
                    }
                }
            }
        }
        self.drop_entity(entity);
    }
}

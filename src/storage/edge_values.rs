//! The values on edges: a column for each field of a relation, with a row for each slot.
//!
//! A table holds a relation only as a mark, so [`Storage::kinds`] is empty for one.

use super::{Cell, Column, Entity, Kind, Link, Object, Row, Rules, Storage, TypeId};

/// The fields of a relation, and their values. Any other type has no such fields.
#[derive(Clone)]
pub struct EdgeFields<O> {
    pub(super) kinds: Box<[Kind]>,
    /// The fields that hold ids.
    pub(super) entity_fields: Box<[usize]>,
    /// The row of a free slot means nothing, and keeps no object alive.
    pub(super) columns: Box<[Column<O>]>,
}

impl<O: Object> EdgeFields<O> {
    pub(super) fn new(kinds: Box<[Kind]>, entity_fields: Box<[usize]>) -> Self {
        Self { columns: Column::for_kinds(&kinds).into(), kinds, entity_fields }
    }
}

impl<O: Object> Storage<O> {
    /// Registers a relation whose fields have these kinds. `entity_fields` are those that hold ids.
    pub fn add_relation(
        &mut self,
        rules: Rules,
        kinds: Box<[Kind]>,
        entity_fields: Box<[usize]>,
    ) -> TypeId {
        let ty = self.add_type(Box::default(), Vec::new());
        self.types[ty.index()].edge_fields = EdgeFields::new(kinds, entity_fields);
        self.edges.add_relation(ty, rules);
        ty
    }

    /// How each field of a relation is stored.
    #[inline]
    pub fn edge_kinds(&self, ty: TypeId) -> &[Kind] {
        &self.types[ty.index()].edge_fields.kinds
    }

    /// The fields of a relation that hold ids.
    pub fn edge_entity_fields(&self, ty: TypeId) -> &[usize] {
        &self.types[ty.index()].edge_fields.entity_fields
    }

    /// The size of the value on one edge of a relation.
    #[inline]
    pub fn edge_value_bytes(&self, ty: TypeId) -> usize {
        self.edge_columns(ty).iter().map(Column::width).sum()
    }

    /// The values of a relation, by slot.
    #[inline]
    pub fn edge_columns(&self, ty: TypeId) -> &[Column<O>] {
        &self.types[ty.index()].edge_fields.columns
    }

    /// [`Self::edge_columns`], for writing.
    #[inline]
    pub fn edge_columns_mut(&mut self, ty: TypeId) -> &mut [Column<O>] {
        &mut self.types[ty.index()].edge_fields.columns
    }

    /// An edge's row in [`Self::edge_columns`], if it is linked.
    #[inline]
    pub fn edge_slot(&self, link: Link) -> Option<usize> {
        self.edges.of(link.ty).slot(link.source, link.target)
    }

    /// How each field of a component or of a relation is stored.
    pub fn value_kinds(&self, ty: TypeId) -> &[Kind] {
        if self.edge_kinds(ty).is_empty() { self.kinds(ty) } else { self.edge_kinds(ty) }
    }

    /// The columns and the slot of an edge's value, if it is linked and its relation has fields.
    #[inline]
    pub fn edge_value(
        &self,
        ty: TypeId,
        [source, target]: [Entity; 2],
    ) -> Option<(&[Column<O>], usize)> {
        let columns = Some(self.edge_columns(ty)).filter(|columns| !columns.is_empty())?;
        Some((columns, self.edges.of(ty).slot(source, target)?))
    }

    /// A copy of [`Self::edge_value`], which has no cells if there is none.
    #[inline]
    pub fn copy_edge_value(&self, Link { ty, source, target }: Link) -> Row<O> {
        let value = self.edge_value(ty, [source, target]);
        value.map_or_else(Row::new, |(columns, slot)| Column::row(columns, slot))
    }

    /// A copy of the value on an edge, if it is linked.
    #[inline]
    pub fn read_edge(&self, link: Link) -> Option<Row<O>> {
        Some(Column::row(self.edge_columns(link.ty), self.edge_slot(link)?))
    }

    /// A copy of each field of a relation, in the order of `links`. An absent edge gives blanks.
    pub fn edge_values(&self, ty: TypeId, links: &[Link]) -> Vec<Column<O>> {
        let mut values = Column::for_kinds(self.edge_kinds(ty));
        for (to, from) in values.iter_mut().zip(self.edge_columns(ty)) {
            to.push_each(links.iter().map(|link| Some((from, self.edge_slot(*link)?))));
        }
        values
    }

    /// Adds one direction of an edge that is absent, and returns its slot. Fields that `cells`
    /// leaves out are blank.
    #[inline(always)]
    pub fn insert_edge(&mut self, link: Link, cells: &[Cell<O>]) -> usize {
        let slot = self.edges.insert(link);
        for (field, column) in self.edge_columns_mut(link.ty).iter_mut().enumerate() {
            if slot == column.len() {
                column.push_blanks(1);
            }
            if let Some(cell) = cells.get(field) {
                column.replace(slot, cell);
            }
        }
        slot
    }

    /// Removes one direction of an edge, and says whether it was there.
    #[inline]
    pub fn remove_edge(&mut self, link: Link) -> bool {
        if !self.edge_columns(link.ty).is_empty() {
            self.blank_edge(link);
        }
        self.edges.of_mut(link.ty).remove(link.source, link.target)
    }

    #[inline(never)]
    fn blank_edge(&mut self, link: Link) {
        let Some(slot) = self.edge_slot(link) else { return };
        for column in self.edge_columns_mut(link.ty) {
            match column {
                Column::Objects(objects) => objects[slot] = O::none(),
                numbers => _ = numbers.replace(slot, &Cell::Bits(0)),
            }
        }
    }
}

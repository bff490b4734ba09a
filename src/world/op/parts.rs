//! The values that an operation carries.

use crate::storage::{Cell, Column, Entity, Object, Row, Selection, Storage, TypeId};
use smallvec::SmallVec;

/// A component or a tag for one entity. No list of parts has a type twice.
#[derive(Clone)]
pub struct Part<O> {
    pub ty: TypeId,
    pub is_tag: bool,
    pub cells: Row<O>,
}

pub type Parts<O> = SmallVec<[Part<O>; 2]>;

/// A component or a tag for each entity of a batch.
pub struct BatchPart<O> {
    pub ty: TypeId,
    pub fields: Vec<FieldValues<O>>,
}

/// What a batch gives for one field.
pub struct FieldValues<O> {
    /// `None` if the field was not named and has no default.
    pub values: Option<Values<O>>,
    /// A field that was not named keeps its value where the component exists.
    pub named: bool,
}

/// One value for all entities of a batch, or one for each.
pub enum Values<O> {
    Same(Cell<O>),
    Each(Column<O>),
}

/// What a link puts on its edge.
#[derive(Clone)]
pub enum EdgeValue<O> {
    /// The relation has no fields, or some field has no default.
    Absent,
    /// For a new edge. One that exists keeps its value.
    Default(Row<O>),
    /// For a new edge, or in place of the value of one that exists.
    Given(Row<O>),
}

impl<O> EdgeValue<O> {
    #[inline]
    pub fn cells(&self) -> &[Cell<O>] {
        match self {
            EdgeValue::Absent => &[],
            EdgeValue::Default(cells) | EdgeValue::Given(cells) => cells,
        }
    }
}

/// New values for some rows of one field.
pub struct Patch<O> {
    pub ty: TypeId,
    pub field: usize,
    pub values: Column<O>,
    pub rows: Selection,
}

/// A part of either sort, so that single calls and batches share their code.
pub trait Incoming<O> {
    fn ty(&self) -> TypeId;
    /// Whether `field` is written where the component exists.
    fn names(&self, field: usize) -> bool;
    /// Calls `take` with the value of `field` for the entity at `index`.
    fn with<R>(&self, field: usize, index: usize, take: impl FnOnce(&Cell<O>) -> R) -> R;
}

impl<O> Incoming<O> for Part<O> {
    #[inline]
    fn ty(&self) -> TypeId {
        self.ty
    }

    #[inline]
    fn names(&self, _: usize) -> bool {
        true
    }

    #[inline]
    fn with<R>(&self, field: usize, _: usize, take: impl FnOnce(&Cell<O>) -> R) -> R {
        take(&self.cells[field])
    }
}

impl<O: Object> Incoming<O> for BatchPart<O> {
    #[inline]
    fn ty(&self) -> TypeId {
        self.ty
    }

    #[inline]
    fn names(&self, field: usize) -> bool {
        self.fields[field].named
    }

    #[inline]
    fn with<R>(&self, field: usize, index: usize, take: impl FnOnce(&Cell<O>) -> R) -> R {
        match self.fields[field].values.as_ref().expect("the batch was checked") {
            Values::Same(cell) => take(cell),
            Values::Each(column) => take(&column.get(index)),
        }
    }
}

/// The components and tags of an entity that `is_wanted` picks.
pub fn parts_of<O: Object>(
    storage: &Storage<O>,
    entity: Entity,
    is_wanted: impl Fn(&Part<O>) -> bool,
) -> Parts<O> {
    let at = storage.entities.locate(entity).expect("it is alive");
    let places =
        storage.table(at.table).places(at.row).filter(|place| !storage.edges.is_relation(place.ty));
    // `is_tag` only bears on adding without replacing.
    places
        .map(|place| Part { ty: place.ty, is_tag: false, cells: storage.read(place) })
        .filter(is_wanted)
        .collect()
}

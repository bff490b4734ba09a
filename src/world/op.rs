//! What can be asked of a world, and why it may refuse.

use crate::storage::{Buffer, Cell, Column, Entity, Object, Row, Selection, TypeId, Types};
use smallvec::SmallVec;

pub enum Op<O> {
    /// `entity` is 0 until an id is issued.
    Spawn {
        entity: Entity,
        parts: Parts<O>,
    },
    /// Adds components, or also replaces them.
    Insert {
        entity: Entity,
        parts: Parts<O>,
        replace: bool,
    },
    Remove {
        entity: Entity,
        types: Types,
    },
    Despawn {
        entity: Entity,
    },
    Touch {
        entity: Entity,
        ty: TypeId,
    },
    /// `ids` is empty until ids are issued.
    SpawnBatch {
        count: usize,
        ids: Buffer,
        parts: Vec<BatchPart<O>>,
    },
    SetBatch {
        ids: Buffer,
        parts: Vec<BatchPart<O>>,
    },
    RemoveBatch {
        ids: Buffer,
        types: Types,
    },
    DespawnBatch {
        ids: Buffer,
    },
    /// A block's write-back by id. It skips entities that have lost the component.
    Patch {
        ids: Buffer,
        patches: Vec<Patch<O>>,
    },
    Clear,
    Tick,
}

impl<O> Op<O> {
    /// The ids that were issued for this operation.
    #[inline(always)]
    pub fn spawned(&self) -> &[Entity] {
        match self {
            Op::Spawn { entity, .. } => std::slice::from_ref(entity),
            Op::SpawnBatch { ids, .. } => ids,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Dead(Entity),
    Missing(Entity, TypeId),
    Exists(Entity, TypeId),
    /// A batch would add a component without a value for this field.
    NoValue(TypeId, usize),
    TooManyEntities(usize),
    OutOfMemory {
        count: usize,
        bytes: usize,
    },
}

/// A component or a tag for one entity. No list of parts has a type twice.
pub struct Part<O> {
    pub ty: TypeId,
    pub is_tag: bool,
    pub cells: Row<O>,
}

pub type Parts<O> = SmallVec<[Part<O>; 2]>;

/// A component or a tag for each entity of a batch.
pub struct BatchPart<O> {
    pub ty: TypeId,
    pub fields: Vec<Source<O>>,
}

pub struct Source<O> {
    pub values: Option<Values<O>>,
    /// A field that was not named keeps its value where the component exists.
    pub named: bool,
}

pub enum Values<O> {
    Same(Cell<O>),
    Each(Column<O>),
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
    #[inline(always)]
    fn ty(&self) -> TypeId {
        self.ty
    }

    #[inline(always)]
    fn names(&self, _: usize) -> bool {
        true
    }

    #[inline(always)]
    fn with<R>(&self, field: usize, _: usize, take: impl FnOnce(&Cell<O>) -> R) -> R {
        take(&self.cells[field])
    }
}

impl<O: Object> Incoming<O> for BatchPart<O> {
    #[inline(always)]
    fn ty(&self) -> TypeId {
        self.ty
    }

    #[inline(always)]
    fn names(&self, field: usize) -> bool {
        self.fields[field].named
    }

    #[inline(always)]
    fn with<R>(&self, field: usize, index: usize, take: impl FnOnce(&Cell<O>) -> R) -> R {
        match self.fields[field].values.as_ref().expect("the batch was checked") {
            Values::Same(cell) => take(cell),
            Values::Each(column) => take(&column.get(index)),
        }
    }
}

/// The position of each id's last occurrence, in order.
pub fn last_occurrences(ids: &[Entity]) -> Selection {
    let all = Selection::all(ids.len());
    if ids.is_sorted_by(|a, b| a < b) {
        return all;
    }
    let last: rustc_hash::FxHashMap<Entity, usize> = ids.iter().copied().zip(0..).collect();
    if last.len() == ids.len() { all } else { all.filter(|at| last[&ids[at]] == at) }
}

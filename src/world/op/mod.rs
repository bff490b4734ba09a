//! What can be asked of a world, and why it may refuse.

use crate::storage::{
    Cell, Column, Entity, Ids, Link, Object, Row, Selection, Storage, TypeId, Types,
};
use crate::world::react::effects::WHOLE;
use crate::world::react::queue::Concern;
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
        ids: Ids,
        parts: Vec<BatchPart<O>>,
    },
    SetBatch {
        ids: Ids,
        parts: Vec<BatchPart<O>>,
    },
    RemoveBatch {
        ids: Ids,
        types: Types,
    },
    DespawnBatch {
        ids: Ids,
    },
    /// A block's write-back by id. It skips entities that have lost the component.
    Patch {
        ids: Ids,
        patches: Vec<Patch<O>>,
    },
    /// An assignment to one field through a handle.
    Assign {
        entity: Entity,
        ty: TypeId,
        field: usize,
        cell: Cell<O>,
    },
    Link(Link),
    /// Without a target, it removes all the source's edges of that relation.
    Unlink {
        source: Entity,
        ty: TypeId,
        target: Option<Entity>,
    },
    /// `bubble` is the relation along which the event goes on.
    Trigger {
        entity: Entity,
        ty: TypeId,
        payload: O,
        bubble: Option<TypeId>,
    },
    /// `entity` is 0 until an id is issued.
    Clone {
        entity: Entity,
        source: Entity,
        parts: Parts<O>,
    },
    /// Checked operations that happen as one. No two concern the same component or edge.
    Together(Vec<Op<O>>),
    Clear,
    Tick,
}

impl<O> Op<O> {
    /// The ids that were issued for this operation.
    #[inline(always)]
    pub fn spawned(&self) -> &[Entity] {
        match self {
            Op::Spawn { entity, .. } | Op::Clone { entity, .. } => std::slice::from_ref(entity),
            Op::SpawnBatch { ids, .. } => ids,
            _ => &[],
        }
    }

    pub fn spawns(&self) -> bool {
        matches!(self, Op::Spawn { .. } | Op::SpawnBatch { .. } | Op::Clone { .. })
    }

    /// The one entity that it is about.
    pub fn entity(&self) -> Option<Entity> {
        match self {
            Op::Spawn { entity, .. }
            | Op::Insert { entity, .. }
            | Op::Remove { entity, .. }
            | Op::Despawn { entity }
            | Op::Touch { entity, .. }
            | Op::Assign { entity, .. }
            | Op::Link(Link { source: entity, .. })
            | Op::Unlink { source: entity, .. }
            | Op::Trigger { entity, .. }
            | Op::Clone { entity, .. } => Some(*entity),
            _ => None,
        }
    }

    /// How many calls it counts as.
    #[inline]
    pub fn rows(&self) -> usize {
        match self {
            Op::SpawnBatch { count, .. } => *count,
            Op::SetBatch { ids, .. } | Op::RemoveBatch { ids, .. } | Op::DespawnBatch { ids } => {
                ids.len()
            }
            Op::Patch { patches, .. } => {
                patches.iter().map(|patch| patch.rows.len()).max().unwrap_or(0)
            }
            Op::Together(ops) => ops.iter().map(Op::rows).sum(),
            _ => 1,
        }
    }

    /// Moves the operation out, leaving behind the ids that were issued for it.
    pub fn take(&mut self) -> Self {
        let ids = Ids::from(self.spawned());
        std::mem::replace(self, Op::SpawnBatch { count: ids.len(), ids, parts: Vec::new() })
    }

    /// Visits the components that it may change. A cascade adds more when it is planned.
    #[inline]
    pub fn for_each_concern(&self, visit: &mut impl FnMut(Concern)) {
        let mut each = |ids: &[Entity], types: &mut dyn Iterator<Item = TypeId>| {
            let types: Types = types.collect();
            ids.iter().for_each(|entity| types.iter().for_each(|ty| visit((*entity, *ty))));
        };
        match self {
            Op::Spawn { entity, parts } | Op::Insert { entity, parts, .. } => {
                parts.iter().for_each(|part| visit((*entity, part.ty)));
            }
            Op::Touch { entity, ty }
            | Op::Assign { entity, ty, .. }
            | Op::Link(Link { source: entity, ty, .. })
            | Op::Unlink { source: entity, ty, .. } => visit((*entity, *ty)),
            Op::Despawn { entity } => visit((*entity, WHOLE)),
            Op::Remove { entity, types } => each(&[*entity], &mut types.iter().copied()),
            Op::SpawnBatch { ids, parts, .. } | Op::SetBatch { ids, parts } => {
                each(ids, &mut parts.iter().map(|part| part.ty));
            }
            Op::RemoveBatch { ids, types } => each(ids, &mut types.iter().copied()),
            Op::DespawnBatch { ids } => each(ids, &mut [WHOLE].into_iter()),
            Op::Patch { ids, patches } => {
                patches
                    .iter()
                    .for_each(|patch| patch.rows.for_each(|at| visit((ids[at], patch.ty))));
            }
            Op::Together(ops) => ops.iter().for_each(|op| op.for_each_concern(visit)),
            Op::Trigger { .. } | Op::Clone { .. } | Op::Clear | Op::Tick => {}
        }
    }

    /// The objects of an operation on one entity.
    pub fn objects(&self) -> Vec<&O>
    where
        O: Object,
    {
        match self {
            Op::Spawn { parts, .. } | Op::Insert { parts, .. } => {
                parts.iter().flat_map(|part| &part.cells).filter_map(Cell::object).collect()
            }
            Op::Trigger { payload, .. } => vec![payload],
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Dead(Entity),
    /// The id is issued, and its spawn not yet applied.
    Queued(Entity),
    Cycle(Link),
    ReactionLimit,
    /// The ids of a saved world do not fit together.
    BadIds,
    /// Saved edges are not those of their entities, or break this relation's rules.
    BadEdges(TypeId),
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

pub struct FieldValues<O> {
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
    // Most batches repeat nothing, which a bit for each slot shows more quickly than a map.
    let mut seen = vec![0u64; (ids.len() / 2).next_power_of_two().max(1 << 11)];
    let is_first = |entity: &Entity| {
        let (word, bit) = ((entity.slot() / 64) & (seen.len() - 1), 1 << (entity.slot() % 64));
        seen[word] ^= bit;
        seen[word] & bit != 0
    };
    if ids.iter().all(is_first) {
        return all;
    }
    let last: rustc_hash::FxHashMap<Entity, usize> = ids.iter().copied().zip(0..).collect();
    if last.len() == ids.len() { all } else { all.filter(|at| last[&ids[at]] == at) }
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

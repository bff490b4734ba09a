//! What can be asked of a world.

mod concern;
mod edge_batch;
mod effect;
mod parts;
mod refusal;
mod repeats;
mod tree;

pub use concern::{Concern, ITSELF, WHOLE};
pub use edge_batch::{EdgeBatch, EdgeWork};
pub use effect::{Effect, Effects, ValueAt, What};
pub use parts::{
    BatchPart, EdgeValue, FieldValues, Incoming, Part, Parts, Patch, Values, parts_of,
};
pub use refusal::Refusal;
pub use repeats::last_occurrences;
pub use tree::Tree;

use crate::storage::{Cell, Entity, Ids, Link, Object, Row, TypeId, Types};

/// One call on a world, as data. It happens as a whole or not at all.
pub enum Op<O> {
    /// `entity` is [`Entity::NONE`] until an id is issued.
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
    /// Reports a component as changed, though its value stays.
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
    /// An assignment to one field through a handle. A vector has a cell for each axis, and these
    /// go to the fields from `field` on.
    Assign {
        entity: Entity,
        ty: TypeId,
        field: usize,
        cells: Row<O>,
    },
    /// This and the next two act on both directions of a symmetric relation.
    Link(Link, EdgeValue<O>),
    /// [`Op::Assign`], for the value on an edge.
    AssignEdge {
        link: Link,
        field: usize,
        cells: Row<O>,
    },
    /// Without a target, it removes all the source's edges of that relation.
    Unlink {
        source: Entity,
        ty: TypeId,
        target: Option<Entity>,
    },
    Edges(EdgeBatch<O>),
    /// `bubble` is the relation along which the event goes on.
    Trigger {
        entity: Entity,
        ty: TypeId,
        payload: O,
        bubble: Option<TypeId>,
    },
    /// `entity` is [`Entity::NONE`] until an id is issued.
    Clone {
        entity: Entity,
        source: Entity,
        parts: Parts<O>,
    },
    /// A clone whose originals were read earlier, and need not exist any more.
    SpawnTree(Box<Tree<O>>),
    /// Gives an event to the readers of its class.
    Emit(O),
    /// Checked operations that happen as one. No two concern the same component or edge.
    Together(Vec<Op<O>>),
    Clear,
    /// Finds the edits made inside the objects of deep types, and stores them as a patch.
    Look,
    Tick,
}

impl<O> Op<O> {
    /// A link that carries no value.
    #[inline]
    pub fn link(link: Link) -> Self {
        Op::Link(link, EdgeValue::Absent)
    }

    /// The ids that were issued for this operation.
    #[inline]
    pub fn spawned(&self) -> &[Entity] {
        match self {
            Op::Spawn { entity, .. } | Op::Clone { entity, .. } => std::slice::from_ref(entity),
            Op::SpawnBatch { ids, .. } => ids,
            Op::SpawnTree(tree) => &tree.ids,
            _ => &[],
        }
    }

    /// Whether it brings entities to life.
    pub fn spawns(&self) -> bool {
        matches!(
            self,
            Op::Spawn { .. } | Op::SpawnBatch { .. } | Op::Clone { .. } | Op::SpawnTree(_)
        )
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
            | Op::Link(Link { source: entity, .. }, _)
            | Op::AssignEdge { link: Link { source: entity, .. }, .. }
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
            Op::Edges(batch) => batch.rows(),
            Op::SpawnTree(tree) => tree.originals.len(),
            Op::Together(ops) => ops.iter().map(Op::rows).sum(),
            _ => 1,
        }
    }

    /// Moves the operation out, leaving behind the ids that were issued for it.
    pub fn take(&mut self) -> Self {
        let ids = Ids::from(self.spawned());
        std::mem::replace(self, Op::SpawnBatch { count: ids.len(), ids, parts: Vec::new() })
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
            Op::Link(_, value) => value.cells().iter().filter_map(Cell::object).collect(),
            Op::SpawnTree(tree) => tree.cells().filter_map(Cell::object).collect(),
            Op::Trigger { payload, .. } | Op::Emit(payload) => vec![payload],
            _ => Vec::new(),
        }
    }
}

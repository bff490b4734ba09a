//! Why a world may refuse an operation.

use crate::storage::room::Shortage;
use crate::storage::{Entity, Link, TypeId};

/// The reason as data. The host puts it into words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Dead(Entity),
    /// The id is issued, and its spawn not yet applied.
    Queued(Entity),
    /// The edge would close a cycle in an acyclic relation.
    Cycle(Link),
    /// Callbacks have made more calls than the world allows.
    ReactionLimit,
    /// The code of deep objects keeps asking for another look while they are compared.
    EndlessLooks,
    /// The ids of a saved world do not fit together.
    BadIds,
    /// Saved edges are not those of their entities, or break this relation's rules.
    BadEdges(TypeId),
    /// The entity lacks a component that the call needs.
    Missing(Entity, TypeId),
    /// The edge that the call needs is not linked.
    NoEdge(Link),
    /// A new edge was given no value, and some field of this relation has no default.
    NoEdgeValue(TypeId),
    /// The entity already has a component that the call would add.
    Exists(Entity, TypeId),
    /// A batch would add a component without a value for this field.
    NoValue(TypeId, usize),
    TooManyEntities(usize),
    OutOfMemory {
        count: usize,
        bytes: usize,
    },
}

impl From<Shortage> for Refusal {
    fn from(Shortage(bytes): Shortage) -> Self {
        Refusal::OutOfMemory { count: 1, bytes }
    }
}

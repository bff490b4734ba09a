//! Which components an operation may change.
//!
//! A callback's assignment waits in the queue if an earlier operation concerns its component.

use crate::storage::{Entity, Link, TypeId};
use crate::world::op::Op;

/// One component of one entity, or with [`WHOLE`] all of them.
pub type Concern = (Entity, TypeId);

/// Stands for the type in a concern or an effect that is about a whole entity.
pub const WHOLE: TypeId = TypeId::highest(0);

/// Stands for the type in a concern that is about an entity and none of its components.
pub const ITSELF: TypeId = TypeId::highest(1);

impl<O> Op<O> {
    /// Visits the components that it may change. A cascade adds more when it is planned.
    #[inline]
    pub fn for_each_concern(&self, visit: &mut impl FnMut(Concern)) {
        match self {
            Op::Spawn { entity, parts } | Op::Insert { entity, parts, .. } => {
                visit_pairs(&[*entity], parts.iter().map(|part| part.ty), visit);
            }
            Op::Touch { entity, ty }
            | Op::Assign { entity, ty, .. }
            | Op::Link(Link { source: entity, ty, .. }, _)
            | Op::AssignEdge { link: Link { source: entity, ty, .. }, .. }
            | Op::Unlink { source: entity, ty, .. } => visit((*entity, *ty)),
            Op::Despawn { entity } => visit((*entity, WHOLE)),
            Op::Remove { entity, types } => visit_pairs(&[*entity], types.iter().copied(), visit),
            Op::SpawnBatch { ids, parts, .. } | Op::SetBatch { ids, parts } => {
                visit_pairs(ids, parts.iter().map(|part| part.ty), visit);
            }
            Op::RemoveBatch { ids, types } => visit_pairs(ids, types.iter().copied(), visit),
            Op::DespawnBatch { ids } => visit_pairs(ids, [WHOLE].into_iter(), visit),
            Op::Patch { ids, patches } => {
                for patch in patches {
                    patch.rows.for_each(|at| visit((ids[at], patch.ty)));
                }
            }
            Op::Edges(batch) => visit_pairs(&batch.sources, [batch.ty].into_iter(), visit),
            Op::Together(ops) => {
                for op in ops {
                    op.for_each_concern(visit);
                }
            }
            Op::Trigger { .. }
            | Op::Emit(_)
            | Op::Clone { .. }
            | Op::SpawnTree(_)
            | Op::Clear
            | Op::Look
            | Op::Tick => {}
        }
    }
}

/// Visits each of `types` for each of `ids`.
#[inline]
fn visit_pairs(
    ids: &[Entity],
    types: impl Iterator<Item = TypeId> + Clone,
    visit: &mut impl FnMut(Concern),
) {
    for entity in ids {
        for ty in types.clone() {
            visit((*entity, ty));
        }
    }
}

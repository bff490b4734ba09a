//! Carries out checked operations. Every change to a world ends in this folder, which keeps
//! storage, tracking and open blocks in step.

mod batch_cycles;
pub mod check;
pub mod deep;
mod edge_batches;
mod ended_blocks;
mod links;
pub mod memory;
pub mod open_blocks;
mod rows;
mod trimming;
pub mod turnover;
mod values;

use crate::storage::{Link, Object};
use crate::world::{Data, Op};
use open_blocks::Reach;

impl<O: Object> Data<O> {
    /// Inlined, so that a caller that knows its operation keeps only that arm.
    #[inline(always)]
    pub(crate) fn commit(&mut self, op: &Op<O>) {
        match op {
            Op::Spawn { entity, parts } => self.spawn(*entity, parts),
            Op::Insert { entity, parts, .. } => self.insert(*entity, parts, 0),
            Op::Remove { entity, types } => self.remove(*entity, types),
            Op::Despawn { entity } => self.despawn_all(&[*entity]),
            Op::Touch { entity, ty } => self.touch(*entity, *ty),
            Op::SpawnBatch { ids, parts, .. } => self.spawn_batch(ids, parts),
            Op::SetBatch { ids, parts } => self.set_batch(ids, parts),
            Op::RemoveBatch { ids, types } => {
                for entity in ids.iter() {
                    self.remove(*entity, types);
                }
            }
            Op::DespawnBatch { ids } => self.despawn_all(ids),
            Op::Patch { ids, patches } => {
                for patch in patches {
                    self.patch(ids, patch);
                }
            }
            Op::Assign { entity, ty, field, cells } => {
                if let Some(place) = self.storage.place(*entity, *ty) {
                    for (field, cell) in (*field..).zip(cells.iter()) {
                        self.write(place, field, cell);
                    }
                }
            }
            Op::Link(link, value) => self.link(*link, value),
            Op::AssignEdge { link, field, cells } => self.assign_edge(*link, *field, cells),
            &Op::Unlink { source, ty, target } => {
                for target in self.targets_among(source, ty, target) {
                    self.unlink(Link { ty, source, target });
                }
            }
            Op::Edges(batch) => self.commit_edge_batch(batch),
            Op::Together(ops) => self.commit_all(ops),
            Op::Trigger { .. } => {}
            Op::Emit(_) => unreachable!("the host keeps the readers of events"),
            Op::Clone { .. } | Op::SpawnTree(_) => unreachable!("a clone becomes spawns and links"),
            Op::Look => unreachable!("a look becomes a patch"),
            Op::Clear => self.despawn_all(&self.storage.all_ids()),
            Op::Tick => {
                self.tracking.publish(&self.storage);
                self.sweep_if_ticks_have_passed();
            }
        }
    }

    #[inline(never)]
    pub(crate) fn commit_all(&mut self, ops: &[Op<O>]) {
        for op in ops {
            self.commit(op);
        }
    }

    /// Must be called before any change to the storage: others may be counting on it as it is.
    #[inline]
    pub(crate) fn before_change(&mut self) {
        self.before_change_to(Reach::Anything);
    }

    /// [`Self::before_change`], for a change that is known to reach no further than this.
    #[inline(always)]
    pub(crate) fn before_change_to(&mut self, reach: Reach) {
        self.blocks.capture(&self.storage, || reach);
        self.tracking.rebuild_shadows(&self.storage);
    }
}

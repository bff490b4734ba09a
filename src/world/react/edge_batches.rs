//! Carries out a batch of edges as its single calls, so that observers hear just what those tell.

use crate::storage::Entity;
use crate::world::react::turn::Turn;
use crate::world::unobserved::Change;
use crate::world::{EdgeBatch, Host, Op};

impl<H: Host> Turn<'_, H> {
    /// Carries out `op`, which is `batch` and has been checked.
    pub(super) fn execute_edge_batch(&mut self, op: &Op<H::Object>, batch: &EdgeBatch<H::Object>) {
        // A batch that waited in the queue may have lost some of its entities.
        let are_alive = |ids: &[Entity]| self.check_alive(ids).is_ok();
        if are_alive(&batch.sources)
            && are_alive(batch.targets())
            && self.is_unobserved(Change::Op(op))
        {
            return self.commit_all(std::slice::from_ref(op));
        }
        // Single calls that were queued would all come before what their own callbacks queue.
        let was_queued = !self.callback_state.is_outer_operation;
        for row in 0..batch.rows() {
            let call = batch.single_call(row, &self.storage);
            self.apply(&call);
            if !was_queued {
                self.flush();
            }
        }
    }
}

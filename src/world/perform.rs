//! The entrance for every operation.

use crate::world::react::turn::Turn;
use crate::world::unobserved::Change;
use crate::world::{Host, Op};

/// Runs one operation: all of it, or none. A spawn's ids are left in `op`.
#[inline(never)]
pub fn perform<H: Host>(host: &H, op: &mut Op<H::Object>) -> Result<(), H::Error> {
    let mut data = host.lock()?;
    if data.gate.is_claimed() {
        // The call comes from a callback, and is checked when it leaves the queue.
        return perform_in_turn(host, data, op);
    }
    if let Err(refusal) = data.check(op) {
        return Err(host.refuse(&data, refusal));
    }
    // A clone and a look run user code even if they are unobserved, to copy and compare objects.
    if matches!(op, Op::Clone { .. } | Op::Look) || !data.is_unobserved(Change::Op(op)) {
        return perform_in_turn(host, data, op);
    }
    data.issue_ids(op);
    data.commit(op);
    Ok(())
}

/// The general way, on which user code may run.
#[inline(never)]
fn perform_in_turn<'h, H: Host>(
    host: &'h H,
    data: H::Guard<'h>,
    op: &mut Op<H::Object>,
) -> Result<(), H::Error> {
    let mut turn = Turn::begin(host, data);
    turn.perform(op)?;
    turn.finish()
}

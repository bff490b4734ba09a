//! Operations that callbacks take part in. `execute` has their way from plan to commit.

pub mod callback_state;
mod calls;
mod cloning;
mod dispatch;
mod edge_batches;
mod execute;
pub mod gate;
pub mod look;
mod membership;
pub mod observe;
mod operation_stack;
mod plan;
mod queue;
mod queued_edges;
pub mod turn;

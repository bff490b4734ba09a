//! Operations that callbacks take part in.

pub mod call_state;
pub mod dispatch;
pub mod effects;
pub mod gate;
pub mod queue;
pub mod run;
pub mod running;

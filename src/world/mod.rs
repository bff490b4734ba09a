//! The operations on a world, and their order.
//!
//! Start at [`perform`]. Each of `bulk`, `react`, `commit` and `op` calls only those after it, and
//! all of them work on [`Data`].

pub mod bulk;
mod commit;
mod data;
mod host;
mod op;
mod perform;
mod react;
#[cfg(test)]
mod tests;
mod unobserved;
mod watchers;

pub use bulk::blocks::{Working, write_back};
pub use bulk::clones::clone_batch;
pub use bulk::commands::apply_commands;
pub use bulk::kernels::run_kernel;
pub use bulk::picking::Pick;
pub use bulk::plan::{Feed, Portion};
pub use bulk::restore::restore;
pub use bulk::session::{Session, run_reading, run_session};
pub use bulk::transfer::{SavedEdges, SavedTable, Update, apply_update};
pub use commit::deep::{FieldAt, Watching};
pub use commit::memory::{WALK_BYTES, can_hold};
pub use commit::open_blocks::BlockId;
pub use data::Data;
pub use host::{Detail, Failures, Finding, Host, Notice};
pub use op::{
    BatchPart, EdgeBatch, EdgeValue, EdgeWork, FieldValues, Incoming, Op, Part, Parts, Patch,
    Refusal, Values,
};
pub use perform::perform;
pub use react::callback_state::DEFAULT_REACTION_LIMIT;
pub use react::gate::{Gate, note_fork};
pub use react::look::watch_deep_types;
pub use react::observe::observe;
pub use react::turn::CALLS_PER_ENTITY;
pub use react::turn::exclusively;

//! What is kept current from the stamps of tracked types.

mod buckets;
mod history;

pub use buckets::Buckets;
pub use history::{Diff, Diffs, History};

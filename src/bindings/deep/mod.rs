//! How a world stores the objects of deep types.
//!
//! Each object is wrapped in a [`Version`], which pairs it with a snapshot. The core compares and
//! copies versions as it does any object, so watchers and checkpoints need no code of their own.

mod comparing;
mod version;

pub use version::{Version, copy_of, current_column, unwrapped};

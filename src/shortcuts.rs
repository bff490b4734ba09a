//! The switch for every shortcut beside the general way of an operation.
//!
//! A shortcut changes what a call costs, and never what it does. The cargo feature `no-shortcuts`
//! turns them all off, so that the same tests check both ways.

/// Whether shortcuts may be taken.
pub const ENABLED: bool = cfg!(not(feature = "no-shortcuts"));

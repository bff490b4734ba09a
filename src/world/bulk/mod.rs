//! Work on many entities that is more than one operation.

pub mod blocks;
pub mod clones;
pub mod commands;
pub mod id_map;
pub mod kernels;
pub mod pace;
pub mod picking;
pub mod plan;
pub mod restore;
pub mod session;
pub mod transfer;

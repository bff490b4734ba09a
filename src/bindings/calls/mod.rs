//! The calls that read and change a world.

mod arrow;
pub mod batches;
pub mod block;
pub mod choice;
pub mod chosen;
pub mod commands;
pub mod display;
mod edge_batches;
pub mod entities;
pub mod fast_methods;
pub mod kernels;
pub mod looking;
pub mod parts;
pub mod query;
pub mod relations;
pub mod rows;
pub mod sink;
pub mod transfer;
pub mod world;

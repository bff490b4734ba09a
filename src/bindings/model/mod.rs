//! A world, its types and their instances. These need each other, and so form the one circle.

pub mod attributes;
pub mod class;
pub mod constructor;
pub mod deep_values;
pub mod edge_handle;
pub mod equality;
pub mod handle;
pub mod host;
pub mod instance;
pub mod listener;
pub mod member;
pub mod mistakes;
mod payloads;
pub mod references;
pub mod registry;
pub mod schema;
mod vector_attributes;
pub mod world;

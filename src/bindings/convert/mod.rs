//! Python's values as the core's, and back.

pub mod arrays;
pub mod field;
pub mod ids;
pub mod vector_field;

//! The classes through which a program hears what changed.

pub mod changes;
pub mod collector;
pub mod history;
pub mod index;
pub mod observer;
pub mod subscription;

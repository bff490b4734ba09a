//! The classes through which a program hears what changed.

mod backlogs;
pub mod changes;
pub mod checkpoints;
pub mod collector;
pub mod contacts;
pub mod history;
pub mod index;
pub mod observer;
pub mod space;
pub mod subscription;

use crate::bindings::runtime::gil::unsafe_shared_under_gil;

unsafe_shared_under_gil!(history::History);
unsafe_shared_under_gil!(index::Index);

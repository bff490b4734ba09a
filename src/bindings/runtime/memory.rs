//! A shortage of memory, as Python sees it.

use super::errors::EcsMemoryError;
use super::macros::docstring;
use crate::storage::room::Shortage;
use pyo3::prelude::*;

impl From<Shortage> for PyErr {
    #[cold]
    fn from(Shortage(bytes): Shortage) -> Self {
        EcsMemoryError::new_err(format!(
            "this call needs about {} MiB, more memory than is free; free some, or work on fewer \
             entities at a time",
            bytes.div_ceil(1 << 20)
        ))
    }
}

#[doc = docstring!("can_hold")]
#[pyfunction]
pub fn can_hold(bytes: usize) -> bool {
    crate::world::can_hold(bytes)
}

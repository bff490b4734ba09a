//! The Rust core of ecsreact. Each module uses only those listed after it.

#[cfg(feature = "python")]
mod bindings;

pub mod world;

pub mod observers;

pub mod views;

pub mod tracking;

pub mod query;

pub mod storage;

pub mod stack;

pub mod shortcuts;

#[cfg(feature = "python")]
use pyo3::prelude::*;

// The fast paths of the bindings rely on the GIL.
#[cfg(feature = "python")]
#[pymodule(gil_used = true)]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    bindings::register(module)
}

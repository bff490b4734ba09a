//! What all the bindings use: locks, references, errors, raw slots, and the calls up into Python.

pub mod errors;
pub mod exit;
pub mod failures;
pub mod gil;
pub mod heap_type;
pub mod ints;
pub mod lock;
pub mod macros;
pub mod memory;
pub mod object;
pub mod record;
pub mod reentrant;
pub mod release;
pub mod slots;
pub mod upcalls;
pub mod waiting;

use pyo3::prelude::*;

/// Any Python object.
pub type Any<'py> = Bound<'py, PyAny>;

//! The ground floor: locks, references, errors, raw slots, and the calls up into Python.

pub mod errors;
pub mod exit;
pub mod lock;
pub mod macros;
pub mod object;
pub mod record;
pub mod reentrant;
pub mod slots;
pub mod upcalls;
pub mod waiting;

use pyo3::prelude::*;

pub type Any<'py> = Bound<'py, PyAny>;

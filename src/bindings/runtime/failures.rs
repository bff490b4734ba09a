//! Keeping the errors of callbacks until a call ends, and raising them then.

use super::object::Obj;
use super::{exit, upcalls};
use crate::world::Failures;
use pyo3::exceptions::{PyKeyboardInterrupt, PySystemExit};
use pyo3::prelude::*;

/// An error as an exception object, and whether it is Ctrl-C or `SystemExit`.
#[cold]
pub fn keep(py: Python<'_>, error: PyErr) -> (Obj, bool) {
    exit::attached(py, |py| {
        // PyO3's own way to make the exception object attaches anew, which panics during exit.
        error.restore(py);
        let error = PyErr::fetch(py);
        let interrupts = error.is_instance_of::<PyKeyboardInterrupt>(py)
            || error.is_instance_of::<PySystemExit>(py);
        (Obj::held(error.into_value(py).bind(py)), interrupts)
    })
}

/// The one error that stands for all that a call's callbacks raised.
#[cold]
pub fn raise(py: Python<'_>, Failures { errors, omitted, interrupt }: Failures<Obj>) -> PyErr {
    let errors: Vec<_> = errors.iter().map(|error| error.bind(py)).collect();
    let interrupt = interrupt.as_ref().map(|interrupt| interrupt.bind(py));
    let combined =
        upcalls::combined_error(py).and_then(|combine| combine.call1((errors, omitted, interrupt)));
    match combined {
        Ok(exception) => PyErr::from_value(exception),
        Err(error) => error,
    }
}

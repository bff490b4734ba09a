//! Says in an error which field was being recorded, which a snapshot itself does not know.

use crate::bindings::runtime::errors::EcsValueError;
use crate::storage::Entity;
use pyo3::prelude::*;

/// How a message starts until [`name_in_error`] puts the field there.
pub const UNNAMED: &str = "a value of a deep type";

/// Names a field, and its entity if it has one, in an error from recording its object. An error
/// about nesting gets them in its message. Any other, which may be the program's own, gets a note.
#[cold]
pub fn name_in_error(py: Python<'_>, error: PyErr, label: &str, entity: Option<Entity>) -> PyErr {
    let name = match entity {
        Some(entity) => format!("{label} of entity {entity}"),
        None => label.to_owned(),
    };
    if error.is_instance_of::<EcsValueError>(py)
        && let Some(rest) = error.value(py).to_string().strip_prefix(UNNAMED)
    {
        return EcsValueError::new_err(format!("{name}{rest}"));
    }
    // An error that takes no notes is raised without one.
    drop(error.add_note(py, format!("while ecsreact looked into {name}")));
    error
}

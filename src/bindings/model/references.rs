//! Which of the library's objects a snapshot keeps by identity.

use crate::bindings::model::class::base_class;
use crate::bindings::model::instance::Instance;
use crate::bindings::model::world::WorldBase;
use crate::bindings::runtime::Any;
use pyo3::ffi;
use pyo3::prelude::*;

/// Whether an object is a world, or a handle into a world or an entity set. It runs no Python code.
pub fn is_handle_or_world(object: &Any<'_>) -> bool {
    let Ok(base) = base_class(object.py()) else { return false };
    // SAFETY: both are live, and the object is read as an instance only if it is one.
    unsafe {
        if ffi::PyObject_TypeCheck(object.as_ptr(), base.as_type_ptr()) != 0 {
            return !Instance::at(object.as_ptr()).holds_its_values();
        }
    }
    object.is_instance_of::<WorldBase>()
}

//! Counts the attributes of instances without asking for their dictionaries.
//!
//! CPython makes an instance's `__dict__` only when something asks for it, which takes time, and
//! leaves the instance larger for good. Until then the instance refers to each value directly.

use super::raw;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::macros::docstring;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

#[doc = docstring!("with_other_attribute_count")]
#[pyfunction]
pub fn with_other_attribute_count<'py>(
    instances: &Bound<'py, PyList>,
    count: usize,
) -> Vec<Any<'py>> {
    instances.iter().filter(|instance| !surely_has(instance, count)).collect()
}

fn surely_has(instance: &Any<'_>, count: usize) -> bool {
    let (mut referents, mut has_dict) = (0, false);
    // SAFETY: the class is the object's own, it takes part in collection, and no Python code runs.
    unsafe {
        if pyo3::ffi::PyObject_IS_GC(instance.as_ptr()) == 0 {
            return false;
        }
        raw::for_each_referent(instance, instance.get_type_ptr(), |referent| {
            referents += 1;
            has_dict |= referent.is_instance_of::<PyDict>();
        });
    }
    // One referent is the class. If the only other is a dict, it may be the instance's own.
    referents == count + 1 && !(count == 1 && has_dict)
}

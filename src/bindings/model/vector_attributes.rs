//! Reads and writes a vector field as an attribute, with shortcuts for `Vec2` and `Vec3`.
//!
//! The two entry points are `extern "C"` so that a slot's call to them can be a jump.

use crate::bindings::convert::vector_field::VectorField;
use crate::bindings::model::instance::Instance;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::slots::{object_slot, slot};
use crate::bindings::vector::{VectorClass, floats_of, from_array};
use crate::shortcuts;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use std::ffi::c_int;

/// # Safety
/// The caller holds the GIL.
#[inline(never)]
pub unsafe extern "C" fn get_vector(instance: &Instance, vector: &VectorField) -> *mut PyObject {
    let first = vector.axes.start;
    // SAFETY: the caller's contract.
    unsafe {
        object_slot(
            #[inline(always)]
            |py| {
                if vector.class == VectorClass::Vec2
                    && let Some(floats) = read_floats::<2>(py, instance, first)
                {
                    from_array(py, floats)
                } else if vector.class == VectorClass::Vec3
                    && let Some(floats) = read_floats::<3>(py, instance, first)
                {
                    from_array(py, floats)
                } else {
                    instance.read_vector(py, vector)
                }
            },
        )
    }
}

/// # Safety
/// The caller holds the GIL, and `value` is live.
#[inline(never)]
pub unsafe extern "C" fn set_vector(
    instance: &Instance,
    value: *mut PyObject,
    vector: &VectorField,
) -> c_int {
    let first = vector.axes.start;
    // SAFETY: the caller's contract.
    unsafe {
        slot(
            -1,
            #[inline(always)]
            |py| {
                let value = Borrowed::from_ptr(py, value);
                let is_written = match vector.class {
                    VectorClass::Vec2 => write_floats::<2>(instance, first, &value),
                    VectorClass::Vec3 => write_floats::<3>(instance, first, &value),
                    VectorClass::IVec2 | VectorClass::IVec3 => false,
                };
                if !is_written {
                    instance.write_vector(vector, &value)?;
                }
                Ok(0)
            },
        )
    }
}

/// The floats in the fields from `first` on, if they can be had at once.
#[inline(always)]
fn read_floats<const AXES: usize>(
    py: Python<'_>,
    instance: &Instance,
    first: usize,
) -> Option<[f64; AXES]> {
    if !shortcuts::ENABLED {
        return None;
    }
    let mut floats = [0.0; AXES];
    for (axis, float) in floats.iter_mut().enumerate() {
        *float = f64::from_bits(instance.word(py, first + axis)?);
    }
    Some(floats)
}

/// Stores a vector of the field's own class in a world where nobody watches it. Says whether it did.
#[inline(always)]
fn write_floats<const AXES: usize>(instance: &Instance, first: usize, value: &Any<'_>) -> bool {
    match (instance.handle(), floats_of::<AXES>(value)) {
        (Some(handle), Some(floats)) => {
            handle.write_words(value.py(), first, floats.map(f64::to_bits))
        }
        _ => false,
    }
}

//! Makes float vectors without allocating, by writing over those that the program has let go of.
//!
//! Most vectors die within the expression that made them. So the last few of each class are kept
//! alive here, and one that nothing else holds any more is given out again, as `zip` does with
//! its tuple.

use super::VectorClass;
use super::layout::{forget_hash, from_items, item_place, new_float};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::gil::GilCell;
use crate::shortcuts;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use std::ptr::null_mut;

/// How many vectors of a class are kept.
const KEPT: usize = 16;

/// The last vectors of one class, which are reused in turn.
struct Recent {
    /// Each is null or an owned reference.
    vectors: [*mut PyObject; KEPT],
    turn: usize,
}

// SAFETY: the references are used only under the GIL.
unsafe impl Send for Recent {}

/// The recent vectors of `Vec2`, and those of `Vec3`.
static RECENT: [GilCell<Recent>; 2] =
    [const { GilCell::new(Recent { vectors: [null_mut(); KEPT], turn: 0 }) }; 2];

/// The `Vec2` or `Vec3` of two or three numbers.
pub fn from_floats<'py>(py: Python<'py>, values: &[f64]) -> PyResult<Any<'py>> {
    match *values {
        [x, y] => from_array(py, [x, y]),
        [x, y, z] => from_array(py, [x, y, z]),
        _ => unreachable!("a vector has two or three axes"),
    }
}

/// [`from_floats`], where the number of axes is known.
#[inline(always)]
pub fn from_array<const AXES: usize>(py: Python<'_>, values: [f64; AXES]) -> PyResult<Any<'_>> {
    // SAFETY: the GIL is held, and no Python code runs before the last use of `recent`. Nothing can
    // see a vector change that only `recent` holds, nor a float that only such a vector holds.
    unsafe {
        let recent = RECENT[AXES - 2].get();
        recent.turn = (recent.turn + 1) % KEPT;
        let vector = recent.vectors[recent.turn];
        if vector.is_null() || ffi::Py_REFCNT(vector) != 1 {
            return allocate(py, values);
        }
        forget_hash(vector);
        for (axis, value) in values.into_iter().enumerate() {
            let place = item_place(vector, axis);
            if ffi::Py_REFCNT(*place) == 1 {
                (*(*place).cast::<ffi::PyFloatObject>()).ob_fval = value;
            } else {
                ffi::Py_DECREF(place.replace(new_float(py, value)?.into_ptr()));
            }
        }
        Ok(Bound::from_borrowed_ptr(py, vector))
    }
}

/// A new vector, which takes the place of the one whose turn it was.
#[cold]
#[inline(never)]
fn allocate<const AXES: usize>(py: Python<'_>, values: [f64; AXES]) -> PyResult<Any<'_>> {
    let class = VectorClass::with_axes(AXES, true);
    let vector = from_items(py, class, |axis| new_float(py, values[axis]))?;
    if shortcuts::ENABLED {
        // SAFETY: the GIL is held, and releasing a vector runs no Python code.
        unsafe {
            let recent = RECENT[AXES - 2].get();
            let kept = &mut recent.vectors[recent.turn];
            ffi::Py_XDECREF(std::mem::replace(kept, vector.clone().into_ptr()));
        }
    }
    Ok(vector)
}

//! The operators. Each item of a result is what Python's own operator gives for that axis.

use super::layout::{Vector, borrow, floats_of};
use super::operands::{self, Numbers, vector_of};
use super::{VectorClass, from_array, from_floats};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::slots::{object_slot, slot};
use crate::shortcuts;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyNotImplemented, PyTuple};
use std::ffi::c_int;

/// Defines the slot of a binary operator, from the operator on Python's numbers and its shortcut
/// for two floats. The shortcut gives `None` for what it leaves to Python.
macro_rules! operator {
    ($name:ident, $on_numbers:path, $on_floats:expr) => {
        pub unsafe extern "C" fn $name(left: *mut PyObject, right: *mut PyObject) -> *mut PyObject {
            // SAFETY: CPython passes two live objects, under the GIL.
            unsafe {
                object_slot(|py| {
                    let (left, right) = (borrow(&left), borrow(&right));
                    if let Some(floats) = combine_floats::<2>(left, right, $on_floats) {
                        from_array(py, floats)
                    } else if let Some(floats) = combine_floats::<3>(left, right, $on_floats) {
                        from_array(py, floats)
                    } else {
                        combine(left, right, |left, right| $on_numbers(left, right))
                    }
                })
            }
        }
    };
}

operator!(add, PyAnyMethods::add, |left, right| Some(left + right));
operator!(subtract, PyAnyMethods::sub, |left, right| Some(left - right));
operator!(multiply, PyAnyMethods::mul, |left, right| Some(left * right));
operator!(divide, PyAnyMethods::div, |left, right| (right != 0.0).then(|| left / right));
operator!(floor_divide, PyAnyMethods::floor_div, |_, _| None);
operator!(remainder, PyAnyMethods::rem, |_, _| None);

/// The shortcut for a float vector with another of its class, a plain number or a tuple of them.
#[inline(always)]
fn combine_floats<const AXES: usize>(
    left: &Any<'_>,
    right: &Any<'_>,
    operator: impl Fn(f64, f64) -> Option<f64>,
) -> Option<[f64; AXES]> {
    if !shortcuts::ENABLED {
        return None;
    }
    let (mut results, rights) = match (floats_of::<AXES>(left), floats_of::<AXES>(right)) {
        (Some(lefts), Some(rights)) => (lefts, rights),
        (Some(lefts), None) => (lefts, plain_floats(right)?),
        (None, Some(rights)) => (plain_floats(left)?, rights),
        (None, None) => return None,
    };
    for (result, right) in results.iter_mut().zip(rights) {
        *result = operator(*result, right)?;
    }
    Some(results)
}

/// A float for each axis, from a plain number or from an exact tuple of them.
#[inline(always)]
fn plain_floats<const AXES: usize>(value: &Any<'_>) -> Option<[f64; AXES]> {
    if let Some(float) = plain_float(value) {
        return Some([float; AXES]);
    }
    let items: &[_; AXES] = value.cast_exact::<PyTuple>().ok()?.as_slice().try_into().ok()?;
    let mut floats = [0.0; AXES];
    for (float, item) in floats.iter_mut().zip(items) {
        *float = plain_float(item)?;
    }
    Some(floats)
}

/// The value of an exact `float`, or the float nearest to an exact `int` of up to 64 bits.
#[inline]
pub fn plain_float(value: &Any<'_>) -> Option<f64> {
    if value.is_exact_instance_of::<PyFloat>() {
        // SAFETY: the value is a float.
        return Some(unsafe { ffi::PyFloat_AS_DOUBLE(value.as_ptr()) });
    }
    if !value.is_exact_instance_of::<PyInt>() {
        return None;
    }
    let mut overflow = 0;
    // SAFETY: the value is an int, for which the call raises nothing.
    let whole = unsafe { ffi::PyLong_AsLongLongAndOverflow(value.as_ptr(), &mut overflow) };
    (overflow == 0).then_some(whole as f64)
}

/// The general way of a binary operator.
#[inline(never)]
fn combine<'py>(
    left: &Any<'py>,
    right: &Any<'py>,
    operator: fn(&Any<'py>, &Any<'py>) -> PyResult<Any<'py>>,
) -> PyResult<Any<'py>> {
    let class = VectorClass::of(left).or_else(|| VectorClass::of(right));
    let class = class.expect("CPython calls the slot of one of the operands");
    let (Some(lefts), Some(rights)) =
        (operands::operand(class, left)?, operands::operand(class, right)?)
    else {
        return Ok(PyNotImplemented::get(left.py()).to_owned().into_any());
    };
    let results = lefts.iter().zip(&rights).map(|(left, right)| operator(left, right));
    vector_of(&results.collect::<PyResult<Numbers>>()?)
}

pub unsafe extern "C" fn negate(vector: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython passes a live vector, under the GIL.
    unsafe {
        object_slot(|py| {
            let vector = Vector::receiver(&vector);
            if let Some([x, y, z]) = vector.floats() {
                return from_floats(py, &[-x, -y, -z][..vector.class().axes()]);
            }
            let results = vector.items().iter().map(|item| item.neg());
            vector_of(&results.collect::<PyResult<Numbers>>()?)
        })
    }
}

pub unsafe extern "C" fn is_nonzero(vector: *mut PyObject) -> c_int {
    // SAFETY: CPython passes a live vector, under the GIL.
    unsafe {
        slot(-1, |_| {
            for item in Vector::receiver(&vector).items() {
                if item.is_truthy()? {
                    return Ok(1);
                }
            }
            Ok(0)
        })
    }
}

/// Tests equality as a tuple does, and refuses to order.
pub unsafe extern "C" fn compare(
    vector: *mut PyObject,
    other: *mut PyObject,
    operator: c_int,
) -> *mut PyObject {
    // SAFETY: CPython passes a live vector, which is a tuple, and a live object, under the GIL.
    unsafe {
        object_slot(|py| {
            if operator != ffi::Py_EQ && operator != ffi::Py_NE {
                bail!(
                    EcsTypeError,
                    "{} has no order; compare v.length(), one axis such as v.x, or tuple(v)",
                    Vector::receiver(&vector).class().name()
                );
            }
            let compare_tuples = ffi::PyTuple_Type.tp_richcompare.expect("tuples can be compared");
            Bound::from_owned_ptr_or_err(py, compare_tuples(vector, other, operator))
        })
    }
}

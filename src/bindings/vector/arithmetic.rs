//! The operators. Each item of a result is what Python's own operator gives for that axis.

use super::VectorClass;
use super::layout::{Vector, borrow, from_floats};
use super::operands::{self, Numbers, vector_of};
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
                    match combine_floats(left, right, $on_floats) {
                        Some((2, [x, y, _])) => from_floats(py, &[x, y]),
                        Some((_, floats)) => from_floats(py, &floats),
                        None => combine(left, right, |left, right| $on_numbers(left, right)),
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
/// Gives the number of axes, and the result for each.
#[inline(always)]
fn combine_floats(
    left: &Any<'_>,
    right: &Any<'_>,
    operator: impl Fn(f64, f64) -> Option<f64>,
) -> Option<(usize, [f64; 3])> {
    if !shortcuts::ENABLED {
        return None;
    }
    let (class, left, right) = match Vector::of(left) {
        Some(vector) if left.get_type_ptr() == right.get_type_ptr() => {
            (vector.class(), vector.floats()?, Vector::of(right)?.floats()?)
        }
        Some(vector) => (vector.class(), vector.floats()?, plain_floats(vector.class(), right)?),
        None => {
            let vector = Vector::of(right)?;
            (vector.class(), plain_floats(vector.class(), left)?, vector.floats()?)
        }
    };
    let on_axis = |axis: usize| operator(left[axis], right[axis]);
    let z = if class.axes() == 3 { on_axis(2)? } else { 0.0 };
    Some((class.axes(), [on_axis(0)?, on_axis(1)?, z]))
}

/// A float for each axis, from a plain number or from an exact tuple of them.
#[inline(always)]
fn plain_floats(class: VectorClass, value: &Any<'_>) -> Option<[f64; 3]> {
    if let Some(float) = plain_float(value) {
        return Some([float; 3]);
    }
    match (class.axes(), value.cast_exact::<PyTuple>().ok()?.as_slice()) {
        (2, [x, y]) => Some([plain_float(x)?, plain_float(y)?, 0.0]),
        (3, [x, y, z]) => Some([plain_float(x)?, plain_float(y)?, plain_float(z)?]),
        _ => None,
    }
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

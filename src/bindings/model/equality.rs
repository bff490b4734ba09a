//! The slots that compare and hash a component or an event.

use crate::bindings::model::instance::Instance;
use crate::bindings::model::schema::Schema;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::slots::{object_slot, slot};
use crate::stack;
use crate::storage::{Cell, Kind};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyTuple};
use std::ffi::c_int;

/// `tp_richcompare`. It is like a dataclass's `==`, where the one NaN object would equal itself.
pub unsafe extern "C" fn compare(
    left: *mut PyObject,
    right: *mut PyObject,
    operator: c_int,
) -> *mut PyObject {
    // SAFETY: CPython passes an instance and a live object, with the GIL held.
    unsafe {
        object_slot(|py| {
            let left = Instance::at(left);
            let right = Borrowed::from_ptr(py, right);
            let schema = left.schema(py).get();
            let (Some(right), ffi::Py_EQ | ffi::Py_NE) = (Instance::of(&right, schema), operator)
            else {
                return Ok(py.NotImplemented().into_bound(py));
            };
            let equal = rows_are_equal(py, schema, &left.cells(py)?, &right.cells(py)?)?;
            Ok(PyBool::new(py, equal == (operator == ffi::Py_EQ)).to_owned().into_any())
        })
    }
}

/// Compares field by field, up to the first that differs. NaN equals NaN.
fn rows_are_equal(
    py: Python<'_>,
    schema: &Schema,
    left: &[Cell<Obj>],
    right: &[Cell<Obj>],
) -> PyResult<bool> {
    for (field, pair) in schema.fields.iter().zip(left.iter().zip(right)) {
        let equal = match pair {
            (Cell::Bits(left), Cell::Bits(right))
                if matches!(field.kind, Kind::F64 | Kind::F32) =>
            {
                let (left, right) = (field.kind.float(*left), field.kind.float(*right));
                left == right || (left.is_nan() && right.is_nan())
            }
            (Cell::Object(left), Cell::Object(right)) => {
                left.as_ptr() == right.as_ptr()
                    || stack::with_room(|| left.bind(py).eq(right.bind(py)))?
            }
            (left, right) => left.same(right),
        };
        if !equal {
            return Ok(false);
        }
    }
    Ok(true)
}

/// `tp_hash`, which hashes the tuple of the fields' values.
pub unsafe extern "C" fn hash(object: *mut PyObject) -> ffi::Py_hash_t {
    // SAFETY: CPython passes an instance, with the GIL held.
    unsafe {
        slot(-1, |py| {
            let instance = Instance::at(object);
            let mut values = Vec::new();
            for (field, cell) in instance.schema(py).get().fields.iter().zip(&instance.cells(py)?) {
                let value = field.value_of(py, cell)?;
                // A NaN hashes by its address, so it is left out.
                if !value.cast::<PyFloat>().is_ok_and(|float| float.value().is_nan()) {
                    values.push(value);
                }
            }
            let values = PyTuple::new(py, values)?;
            // CPython guards comparisons against deep nesting, but not hashes.
            if ffi::Py_EnterRecursiveCall(c" while hashing a component".as_ptr()) != 0 {
                return Err(PyErr::fetch(py));
            }
            let hash = stack::with_room(|| values.hash());
            ffi::Py_LeaveRecursiveCall();
            hash
        })
    }
}

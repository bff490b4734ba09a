//! Makes a vector from the arguments of a call: that of its class, or that of `replace`.

use super::arithmetic::plain_float;
use super::layout::{self, Vector, borrow};
use super::operands;
use super::{AXIS_NAMES, VectorClass, from_floats, from_ints};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::slots::{arguments, object_slot};
use crate::shortcuts;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyIterator, PyString};

/// The arguments of a vectorcall.
pub struct Call<'a, 'py> {
    pub positional: &'a [Any<'py>],
    pub names: &'a [Any<'py>],
    pub named: &'a [Any<'py>],
}

impl Call<'_, '_> {
    /// # Safety
    /// The arguments are those of a vectorcall that outlasts the result, with the flag taken off
    /// `count`. The caller holds the GIL.
    #[inline]
    pub unsafe fn new(first: *const *mut PyObject, count: usize, names: *mut PyObject) -> Self {
        // SAFETY: the caller's contract. `names` is null or a tuple, and their values come last.
        unsafe {
            let names: &[Any<'_>] = if names.is_null() {
                &[]
            } else {
                let first_name = names.byte_add(layout::item_offset(0)).cast();
                arguments(first_name, ffi::PyTuple_GET_SIZE(names) as usize)
            };
            let (positional, named) = arguments(first, count + names.len()).split_at(count);
            Self { positional, names, named }
        }
    }
}

/// The `tp_vectorcall` of the classes.
pub unsafe extern "C" fn construct(
    class: *mut PyObject,
    first: *const *mut PyObject,
    count: usize,
    names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython passes one of the classes and the arguments of a vectorcall, under the GIL.
    unsafe {
        object_slot(|py| {
            let class = borrow(&class);
            let class = VectorClass::ALL.into_iter().find(|known| known.type_object(py).is(class));
            let call = Call::new(first, ffi::PyVectorcall_NARGS(count) as usize, names);
            from_call(py, class.expect("the classes have no subclasses"), &call)
        })
    }
}

/// The `tp_new` of the classes, which only an explicit `__new__` reaches.
pub unsafe extern "C" fn new(
    class: *mut ffi::PyTypeObject,
    positional: *mut PyObject,
    keywords: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython passes a class that has a `tp_vectorcall`, a tuple, and a dict or null.
    unsafe { ffi::PyVectorcall_Call(class.cast(), positional, keywords) }
}

fn from_call<'py>(py: Python<'py>, class: VectorClass, call: &Call<'_, 'py>) -> PyResult<Any<'py>> {
    let axes = class.axes();
    if call.names.is_empty() {
        match call.positional {
            [] if class.holds_floats() => return from_floats(py, &[0.0; 3][..axes]),
            [] => return from_ints(py, &[0; 3][..axes]),
            // `dataclasses.asdict` rebuilds a tuple by passing its class a generator.
            [items] if operands::is_sequence(items) || items.is_instance_of::<PyIterator>() => {
                let numbers = operands::iterated(class, items)?;
                return from_values(py, class, |axis| &numbers[axis]);
            }
            values if values.len() == axes => return from_values(py, class, |axis| &values[axis]),
            _ => {}
        }
    }
    let mut values = by_axis(class, call)?;
    let fits = call.positional.len() + call.named.len() == axes
        && values[..call.positional.len()].iter().all(Option::is_none);
    if !fits {
        let (name, axis_names) = (class.name(), AXIS_NAMES[..axes].join(", "));
        bail!(
            EcsTypeError,
            "{name} takes one number for each axis, as in {name}({axis_names}), \
             or one sequence of {axes} numbers"
        );
    }
    for (value, given) in values.iter_mut().zip(call.positional) {
        *value = Some(given);
    }
    from_values(py, class, |axis| values[axis].expect("every axis was given once"))
}

/// The method `replace`.
pub fn replace<'py>(vector: Vector<'_, 'py>, call: &Call<'_, 'py>) -> PyResult<Any<'py>> {
    if !call.positional.is_empty() {
        bail!(EcsTypeError, "replace() takes axes by name, as in replace(x=1)");
    }
    let values = by_axis(vector.class(), call)?;
    from_values(vector.py(), vector.class(), |axis| values[axis].unwrap_or(&vector.items()[axis]))
}

/// The keyword arguments, in the order of the axes.
fn by_axis<'a, 'py>(
    class: VectorClass,
    call: &Call<'a, 'py>,
) -> PyResult<[Option<&'a Any<'py>>; 3]> {
    let mut values = [None; 3];
    for (name, value) in call.names.iter().zip(call.named) {
        let Some(axis) = axis_named(class, name) else {
            let (class, axis_names) = (class.name(), AXIS_NAMES[..class.axes()].join(", "));
            bail!(EcsTypeError, "{class} has no axis {}; its axes are {axis_names}", shown(name));
        };
        values[axis] = Some(value);
    }
    Ok(values)
}

/// The position of the axis that has this name, if the class has one.
pub fn axis_named(class: VectorClass, name: &Any<'_>) -> Option<usize> {
    let name = name.cast::<PyString>().ok()?;
    AXIS_NAMES[..class.axes()].iter().position(|axis_name| name == axis_name)
}

/// Checks the value for each axis, and makes the vector.
fn from_values<'a, 'py: 'a>(
    py: Python<'py>,
    class: VectorClass,
    value: impl Fn(usize) -> &'a Any<'py>,
) -> PyResult<Any<'py>> {
    if !class.holds_floats() {
        return layout::from_items(py, class, |axis| axis_int(class, axis, value(axis)));
    }
    let mut floats = [0.0; 3];
    for (axis, float) in floats[..class.axes()].iter_mut().enumerate() {
        *float = match plain_float(value(axis)) {
            Some(plain) if shortcuts::ENABLED => plain,
            _ => operands::to_float(&operands::axis_number(class, axis, value(axis))?)?,
        };
    }
    from_floats(py, &floats[..class.axes()])
}

fn axis_int<'py>(class: VectorClass, axis: usize, value: &Any<'py>) -> PyResult<Any<'py>> {
    let number = operands::axis_number(class, axis, value)?;
    if !number.is_exact_instance_of::<PyInt>() {
        bail!(
            EcsTypeError,
            "{} takes an int for {}, not {}; convert it with round() or int(), or use {}",
            class.name(),
            AXIS_NAMES[axis],
            shown(value),
            VectorClass::with_axes(class.axes(), true).name()
        );
    }
    Ok(number)
}

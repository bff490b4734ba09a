//! Reads the numbers and sequences that a program gives to a vector.

use super::layout::{self, Vector, new_float};
use super::{AXIS_NAMES, VectorClass, from_floats};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::{bail, shown};
use crate::shortcuts;
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyBytes, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use pyo3::{ffi, intern};
use smallvec::SmallVec;

/// An exact `float` or an exact `int` for each axis.
pub type Numbers<'py> = SmallVec<[Any<'py>; 3]>;

/// The abstract classes of numbers, and NumPy's `bool`, which belongs to neither.
struct NumberClasses {
    integral: Py<PyType>,
    real: Py<PyType>,
    numpy_bool: Py<PyType>,
}

fn number_classes(py: Python<'_>) -> PyResult<&NumberClasses> {
    static CLASSES: PyOnceLock<NumberClasses> = PyOnceLock::new();
    let find = |module, name| PyResult::Ok(py.import(module)?.getattr(name)?.cast_into()?.unbind());
    CLASSES.get_or_try_init(py, || {
        Ok(NumberClasses {
            integral: find("numbers", "Integral")?,
            real: find("numbers", "Real")?,
            numpy_bool: find("numpy", "bool_")?,
        })
    })
}

/// Looks the classes up now, because nothing can be imported while Python exits.
pub fn prepare(py: Python<'_>) -> PyResult<()> {
    number_classes(py).map(drop)
}

#[inline]
fn is_plain_number(value: &Any<'_>) -> bool {
    value.is_exact_instance_of::<PyFloat>() || value.is_exact_instance_of::<PyInt>()
}

/// A real number as an exact `float` or an exact `int`. Anything else gives `None`.
fn number<'py>(value: &Any<'py>) -> PyResult<Option<Any<'py>>> {
    let py = value.py();
    if is_plain_number(value) {
        return Ok(Some(value.clone()));
    }
    if let Ok(float) = value.cast::<PyFloat>() {
        return new_float(py, float.value()).map(Some);
    }
    let classes = number_classes(py)?;
    if value.is_instance(classes.integral.bind(py))?
        || value.is_instance(classes.numpy_bool.bind(py))?
    {
        return py.get_type::<PyInt>().call1((value,)).map(Some);
    }
    if value.is_instance(classes.real.bind(py))? {
        return new_float(py, to_float(value)?).map(Some);
    }
    Ok(None)
}

/// The float nearest to a real number.
pub fn to_float(number: &Any<'_>) -> PyResult<f64> {
    match number.extract::<f64>() {
        Err(error) if error.is_instance_of::<PyOverflowError>(number.py()) => {
            bail!(EcsOverflowError, "{} is too large for a float; scale it down", shown(number))
        }
        outcome => outcome,
    }
}

/// The floats nearest to two or three numbers. After two, the third is zero.
pub fn to_floats(numbers: &[Any<'_>]) -> PyResult<[f64; 3]> {
    let mut floats = [0.0; 3];
    for (float, number) in floats.iter_mut().zip(numbers) {
        *float = to_float(number)?;
    }
    Ok(floats)
}

/// Reads an angle.
pub fn radians(value: &Any<'_>) -> PyResult<f64> {
    match number(value)? {
        Some(number) => to_float(&number),
        None => bail!(EcsTypeError, "an angle is a number of radians, not {}", shown(value)),
    }
}

/// Reads the number for one axis.
pub fn axis_number<'py>(class: VectorClass, axis: usize, value: &Any<'py>) -> PyResult<Any<'py>> {
    match number(value)? {
        Some(number) => Ok(number),
        None => bail!(
            EcsTypeError,
            "{} takes a real number for {}, not {}",
            class.name(),
            AXIS_NAMES[axis],
            shown(value)
        ),
    }
}

/// Whether a value has items in an order, and is not text.
pub fn is_sequence(value: &Any<'_>) -> bool {
    let is_text = value.is_instance_of::<PyString>()
        || value.is_instance_of::<PyBytes>()
        || value.is_instance_of::<PyByteArray>();
    // SAFETY: the value is live.
    !is_text && unsafe { ffi::PySequence_Check(value.as_ptr()) } != 0
}

/// Reads a number for each axis from an iterable, which may be endless.
pub fn iterated<'py>(class: VectorClass, values: &Any<'py>) -> PyResult<Numbers<'py>> {
    let axes = class.axes();
    let mut items = Numbers::new();
    let iterator = match values.try_iter() {
        // An array of no dimensions passes for a sequence until it is iterated.
        Err(error) if error.is_instance_of::<PyTypeError>(values.py()) => {
            return not_a_sequence(class, values);
        }
        outcome => outcome?,
    };
    for item in iterator.take(axes + 1) {
        items.push(item?);
    }
    if items.len() != axes {
        bail!(
            EcsValueError,
            "{} has {axes} axes, so it needs a sequence of {axes} numbers, not {}",
            class.name(),
            shown(values)
        );
    }
    for (axis, item) in items.iter_mut().enumerate() {
        *item = axis_number(class, axis, item)?;
    }
    Ok(items)
}

/// Reads the argument of a method that takes another vector.
pub fn sequence<'py>(class: VectorClass, value: &Any<'py>) -> PyResult<Numbers<'py>> {
    if let Some(vector) = Vector::of(value)
        && vector.class().axes() == class.axes()
    {
        return Ok(vector.items().iter().cloned().collect());
    }
    if shortcuts::ENABLED
        && let Ok(tuple) = value.cast_exact::<PyTuple>()
        && tuple.len() == class.axes()
        && tuple.as_slice().iter().all(is_plain_number)
    {
        return Ok(tuple.as_slice().iter().cloned().collect());
    }
    if !is_sequence(value) {
        return not_a_sequence(class, value);
    }
    iterated(class, value)
}

fn not_a_sequence<T>(class: VectorClass, value: &Any<'_>) -> PyResult<T> {
    let (name, axes) = (class.name(), class.axes());
    bail!(EcsTypeError, "{name} needs a sequence of {axes} numbers, not {}", shown(value))
}

/// Reads one side of an operator. `None` leaves the operation to that side, as for an array.
pub fn operand<'py>(class: VectorClass, value: &Any<'py>) -> PyResult<Option<Numbers<'py>>> {
    if value.is_instance_of::<PyTuple>() || value.is_instance_of::<PyList>() {
        return sequence(class, value).map(Some);
    }
    if let Some(number) = number(value)? {
        return Ok(Some(std::iter::repeat_n(number, class.axes()).collect()));
    }
    if !is_sequence(value) || value.hasattr(intern!(value.py(), "__array_ufunc__"))? {
        return Ok(None);
    }
    iterated(class, value).map(Some)
}

/// The vector of computed numbers: an integer one if they are all ints, and otherwise a float one.
pub fn vector_of<'py>(numbers: &[Any<'py>]) -> PyResult<Any<'py>> {
    let (py, axes) = (numbers[0].py(), numbers.len());
    if numbers.iter().all(|number| number.is_exact_instance_of::<PyInt>()) {
        let class = VectorClass::with_axes(axes, false);
        layout::from_items(py, class, |axis| Ok(numbers[axis].clone()))
    } else {
        from_floats(py, &to_floats(numbers)?[..axes])
    }
}

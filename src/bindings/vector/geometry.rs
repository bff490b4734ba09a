//! Lengths, angles and products.
//!
//! Sums run from x to z, with no `hypot` and no fused operation, so that the same formula written
//! in Python or NumPy gives the same bits.

use super::from_floats;
use super::layout::{Vector, new_float};
use super::operands::{self, to_floats, vector_of};
use crate::bindings::runtime::Any;
use pyo3::prelude::*;

fn floats(vector: Vector<'_, '_>) -> PyResult<[f64; 3]> {
    vector.floats().map_or_else(|| to_floats(vector.items()), Ok)
}

fn sum_of_squares([x, y, z]: [f64; 3]) -> f64 {
    x * x + y * y + z * z
}

/// The dot product by Python's operators, which keeps ints exact.
fn sum_of_products<'py>(lefts: &[Any<'py>], rights: &[Any<'py>]) -> PyResult<Any<'py>> {
    let mut sum = lefts[0].mul(&rights[0])?;
    for (left, right) in lefts.iter().zip(rights).skip(1) {
        sum = sum.add(left.mul(right)?)?;
    }
    Ok(sum)
}

pub fn length<'py>(vector: Vector<'_, 'py>) -> PyResult<Any<'py>> {
    new_float(vector.py(), sum_of_squares(floats(vector)?).sqrt())
}

pub fn length_squared<'py>(vector: Vector<'_, 'py>) -> PyResult<Any<'py>> {
    match vector.floats() {
        Some(floats) => new_float(vector.py(), sum_of_squares(floats)),
        None => sum_of_products(vector.items(), vector.items()),
    }
}

pub fn distance_to<'py>(vector: Vector<'_, 'py>, other: &Any<'py>) -> PyResult<Any<'py>> {
    let other = operands::sequence(vector.class(), other)?;
    let offset = match vector.floats() {
        Some(start) => {
            let end = to_floats(&other)?;
            std::array::from_fn(|axis| start[axis] - end[axis])
        }
        // Large ints that lie close together would round to the same float.
        None => {
            let offsets = vector.items().iter().zip(&other).map(|(start, end)| start.sub(end));
            to_floats(&offsets.collect::<PyResult<operands::Numbers>>()?)?
        }
    };
    new_float(vector.py(), sum_of_squares(offset).sqrt())
}

pub fn dot<'py>(vector: Vector<'_, 'py>, other: &Any<'py>) -> PyResult<Any<'py>> {
    sum_of_products(vector.items(), &operands::sequence(vector.class(), other)?)
}

pub fn normalized<'py>(vector: Vector<'_, 'py>) -> PyResult<Any<'py>> {
    let mut items = floats(vector)?;
    if items != [0.0; 3] {
        // A very short or very long vector has a direction, although its squares are out of range.
        if !sum_of_squares(items).is_normal() {
            let largest = items.into_iter().map(f64::abs).fold(0.0, f64::max);
            items = items.map(|item| item / largest);
        }
        let length = sum_of_squares(items).sqrt();
        items = items.map(|item| item / length);
    }
    from_floats(vector.py(), &items[..vector.class().axes()])
}

pub fn angle<'py>(vector: Vector<'_, 'py>) -> PyResult<Any<'py>> {
    let [x, y, _] = floats(vector)?;
    new_float(vector.py(), y.atan2(x))
}

pub fn rotated<'py>(vector: Vector<'_, 'py>, radians: &Any<'py>) -> PyResult<Any<'py>> {
    let [x, y, _] = floats(vector)?;
    let (sin, cos) = operands::radians(radians)?.sin_cos();
    from_floats(vector.py(), &[x * cos - y * sin, x * sin + y * cos])
}

pub fn cross<'py>(vector: Vector<'_, 'py>, other: &Any<'py>) -> PyResult<Any<'py>> {
    let (left, right) = (vector.items(), operands::sequence(vector.class(), other)?);
    let minor = |first: usize, second: usize| {
        left[first].mul(&right[second])?.sub(left[second].mul(&right[first])?)
    };
    vector_of(&[minor(1, 2)?, minor(2, 0)?, minor(0, 1)?])
}

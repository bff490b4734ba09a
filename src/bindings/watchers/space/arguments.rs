//! Reads the points, places and distances that a program gives to a space.

use super::Space;
use crate::bindings::convert::ids::{id_if_integer, small_integer};
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::Entity;
use crate::views::{Axis, Point, Radius, exact_float};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};

/// A point as a program gave it.
#[derive(Clone, Copy)]
pub struct GivenPoint {
    pub position: Point,
    /// Whether every coordinate was an integer.
    pub is_whole: bool,
}

#[derive(Clone, Copy)]
pub enum Place {
    Point(GivenPoint),
    Entity(Entity),
}

impl Place {
    /// The entity that a lookup around this place leaves out.
    pub fn entity(&self) -> Entity {
        match self {
            Place::Point(_) => Entity::NONE,
            Place::Entity(entity) => *entity,
        }
    }
}

#[inline]
fn float_of(value: &Any<'_>, label: &str) -> PyResult<f64> {
    if let Ok(float) = value.cast::<PyFloat>() {
        return Ok(float.value());
    }
    match small_integer(value) {
        Some(integer) => Ok(integer as f64),
        None => upcalls::as_float(value.py())?.call1((value, label))?.extract(),
    }
}

/// Reads a distance, which may be infinite.
#[inline]
pub fn radius_of(value: &Any<'_>) -> PyResult<Radius> {
    let length = float_of(value, "a distance")?;
    if length.is_nan() || length < 0.0 {
        bail!(EcsValueError, "the distance is {}; give 0 or more", shown(value));
    }
    Ok(Radius::new(length))
}

/// Reads how many neighbours to find.
pub fn count_of(value: &Any<'_>) -> PyResult<usize> {
    match small_integer(value).map(usize::try_from) {
        Some(Ok(count)) if value.is_exact_instance_of::<PyInt>() => Ok(count),
        _ => upcalls::as_count(value.py())?.call1((value, "k"))?.extract(),
    }
}

/// Reads one coordinate, and says whether it was an integer.
#[inline]
pub fn coordinate_of(axis: &Axis, value: &Any<'_>) -> PyResult<(f64, bool)> {
    if let Ok(float) = value.cast::<PyFloat>() {
        return Ok((float.value(), false));
    }
    if let Some(float) = small_integer(value).and_then(|integer| exact_float(integer.into())) {
        return Ok((float, true));
    }
    let float = float_of(value, "a coordinate")?;
    let integer = upcalls::index_or_none(value.py())?.call1((value,))?;
    // A float field would round the integer in the same way.
    if axis.holds_integers() && !integer.is_none() && integer.ne(float)? {
        bail!(
            EcsOverflowError,
            "a space measures in floats, and no float equals the coordinate {}; keep integers \
             within 2**53 of zero, and use math.inf for a side with no bound",
            shown(value)
        );
    }
    Ok((float, !integer.is_none()))
}

impl Space {
    /// Reads a sequence with a number for each axis.
    #[inline]
    pub(super) fn point_of(&self, value: &Any<'_>) -> PyResult<GivenPoint> {
        let listed;
        let items = match value.cast::<PyTuple>() {
            Ok(tuple) if tuple.len() == self.axes.len() => tuple,
            _ => {
                listed = self.items_of(value)?;
                &listed
            }
        };
        let mut point = GivenPoint { position: Point::default(), is_whole: true };
        for (at, (axis, item)) in self.axes.iter().zip(items.as_slice()).enumerate() {
            let (coordinate, is_whole) = coordinate_of(axis, item)?;
            point.position[at] = coordinate;
            point.is_whole &= is_whole;
        }
        Ok(point)
    }

    /// The items of any other sequence that has one for each axis.
    fn items_of<'py>(&self, value: &Any<'py>) -> PyResult<Bound<'py, PyTuple>> {
        if let Ok(list) = value.cast_exact::<PyList>()
            && list.len() == self.axes.len()
        {
            return Ok(list.to_tuple());
        }
        let arguments = (value, self.axes.len(), "a point of this space");
        Ok(upcalls::vector_items(value.py())?.call1(arguments)?.cast_into()?)
    }

    /// Reads a point or an entity.
    #[inline]
    pub(super) fn place_of(&self, value: &Any<'_>) -> PyResult<Place> {
        if !value.is_instance_of::<PyTuple>()
            && !value.is_instance_of::<PyList>()
            && let Some(entity) = id_if_integer(value)?
        {
            return Ok(Place::Entity(entity));
        }
        self.point_of(value).map(Place::Point)
    }
}

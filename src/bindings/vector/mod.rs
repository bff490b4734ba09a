//! The classes `Vec2`, `Vec3`, `IVec2` and `IVec3`: tuples that do arithmetic item by item.
//!
//! A vector always has one item for each axis, and the items are exact `float`s, or exact `int`s
//! of any size. That holds because the classes have no subclasses, and because CPython refuses
//! `tuple.__new__` for a native class with a constructor of its own.

mod arithmetic;
mod class;
mod constructor;
mod geometry;
mod layout;
mod operands;
mod reuse;

pub use class::register;
pub use layout::floats_of;
pub use reuse::{from_array, from_floats};

use crate::bindings::runtime::Any;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyType;

/// The names of the axes, in order.
pub const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];

/// One of the four classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorClass {
    Vec2,
    Vec3,
    IVec2,
    IVec3,
}

impl VectorClass {
    const ALL: [Self; 4] = [Self::Vec2, Self::Vec3, Self::IVec2, Self::IVec3];

    #[inline]
    fn with_axes(axes: usize, holds_floats: bool) -> Self {
        match (axes, holds_floats) {
            (2, true) => Self::Vec2,
            (3, true) => Self::Vec3,
            (2, false) => Self::IVec2,
            (3, false) => Self::IVec3,
            _ => unreachable!("a vector has two or three axes"),
        }
    }

    /// The class that Python knows by this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|class| class.name() == name)
    }

    /// The class of an object, if it is a vector.
    #[inline]
    pub fn of(object: &Any<'_>) -> Option<Self> {
        let classes = class::all(object.py());
        let actual = object.get_type_ptr().cast();
        Self::ALL.into_iter().find(|&class| classes[class as usize].as_ptr() == actual)
    }

    /// The name of the class in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vec2 => "Vec2",
            Self::Vec3 => "Vec3",
            Self::IVec2 => "IVec2",
            Self::IVec3 => "IVec3",
        }
    }

    /// The number of items: two or three.
    #[inline]
    pub fn axes(self) -> usize {
        match self {
            Self::Vec2 | Self::IVec2 => 2,
            Self::Vec3 | Self::IVec3 => 3,
        }
    }

    /// Whether the items are floats. Otherwise they are ints.
    #[inline]
    pub fn holds_floats(self) -> bool {
        matches!(self, Self::Vec2 | Self::Vec3)
    }

    /// The Python class.
    #[inline]
    pub fn type_object(self, py: Python<'_>) -> &Bound<'_, PyType> {
        class::all(py)[self as usize].bind(py)
    }
}

/// The `IVec2` or `IVec3` of two or three numbers.
pub fn from_ints<'py>(py: Python<'py>, values: &[i64]) -> PyResult<Any<'py>> {
    layout::from_items(py, VectorClass::with_axes(values.len(), false), |axis| {
        // SAFETY: the GIL is held, and the call returns a new reference or null.
        unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyLong_FromLongLong(values[axis])) }
    })
}

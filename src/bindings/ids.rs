//! Entities and type numbers as Python ints, and back.

use super::world::int_of;
use crate::storage::{Entity, TypeId};
use pyo3::prelude::*;

impl<'py> IntoPyObject<'py> for Entity {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    #[inline]
    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        int_of(py, self.to_bits().cast_signed())
    }
}

impl<'py> IntoPyObject<'py> for TypeId {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    #[inline]
    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        int_of(py, self.index() as i64)
    }
}

impl FromPyObject<'_, '_> for TypeId {
    type Error = PyErr;

    fn extract(number: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self::from_index(number.extract::<u32>()? as usize))
    }
}

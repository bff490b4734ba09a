//! Starting a kernel. The Python half checks its arguments, and then calls `bindings::kernels`.

use crate::bindings::calls::query::Query;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::{Any, upcalls};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// `rows` is the query itself, or `Rows` of it.
pub fn start(
    rows: &Any<'_>,
    query: &Any<'_>,
    kernel: &Any<'_>,
    args: &Bound<'_, PyTuple>,
    kwargs: Option<&Bound<'_, PyDict>>,
) -> PyResult<()> {
    upcalls::run_kernel(rows.py())?.call1((rows, query, kernel, args, kwargs)).map(drop)
}

#[pymethods]
impl Query {
    #[doc = docstring!("Query.run")]
    #[pyo3(signature = (kernel, /, *args, **kwargs))]
    fn run(
        slf: &Bound<'_, Self>,
        kernel: &Any<'_>,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        start(slf, slf, kernel, args, kwargs)
    }

    /// Each selected class, with whether it is optional.
    fn _selected<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let selected = PyDict::new(py);
        for item in &self.items {
            selected.set_item(self.world.get().class_of(py, item.ty), item.optional)?;
        }
        Ok(selected)
    }

    fn _world<'py>(&self, py: Python<'py>) -> Any<'py> {
        self.world.bind(py).clone().into_any()
    }
}

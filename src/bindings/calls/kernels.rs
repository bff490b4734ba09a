//! Running a kernel over the rows of a query.

use crate::bindings::calls::choice::Choice;
use crate::bindings::calls::query::Query;
use crate::bindings::convert::arrays::id_array;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::Types;
use crate::world::run_kernel;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// Calls `work` with the plan of a pass over the chosen rows of the query.
/// `classes` are the components that the kernel takes.
pub fn run_over(
    query: &Query,
    choice: &Choice,
    classes: &[Any<'_>],
    work: &Any<'_>,
) -> PyResult<()> {
    let py = work.py();
    let world = query.world.bind(py);
    let types =
        classes.iter().map(|class| Ok(world.get().know(class)?.ty)).collect::<PyResult<Types>>()?;
    let work = |plan| work.call1((id_array(py, plan, true)?,)).map(drop);
    run_kernel(world, &query.core, choice.draw(py)?, &types, work)
}

/// Has the Python half compile the kernel and check its arguments. That then calls `rows._run`.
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
    fn _selected<'py>(&self, py: Python<'py>) -> Vec<(Any<'py>, bool)> {
        self.items
            .iter()
            .map(|item| (self.world.get().class_of(py, item.ty), item.optional))
            .collect()
    }

    /// Calls `work` with the plan of a pass over these classes.
    fn _run(&self, classes: Vec<Any<'_>>, work: &Any<'_>) -> PyResult<()> {
        run_over(self, &Choice::All, &classes, work)
    }
}

//! The Python classes, and the conversions between their values and the core's.

mod arrays;
mod batches;
mod block;
mod calls;
mod changes;
mod collector;
mod commands;
mod display;
mod entity_set;
mod errors;
mod exit;
mod field;
mod handle;
mod history;
mod host;
mod ids;
mod index;
mod kernels;
mod listener;
mod lock;
mod object;
mod observer;
mod query;
mod raw;
mod reentrant;
mod registry;
mod relations;
mod schema;
mod subscription;
mod transfer;
mod world;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    exit::prepare();
    errors::prepare(module.py());
    object::prepare(module.py())?;
    module.add_class::<block::Block>()?;
    module.add_class::<changes::Changes>()?;
    module.add_class::<collector::Collected>()?;
    module.add_class::<collector::Collector>()?;
    module.add_class::<entity_set::Connection>()?;
    module.add_class::<entity_set::SetBase>()?;
    module.add_class::<history::History>()?;
    module.add_class::<index::Index>()?;
    module.add_class::<commands::Commands>()?;
    module.add_class::<observer::Observer>()?;
    module.add_class::<query::Query>()?;
    module.add_class::<reentrant::ReentrantLock>()?;
    module.add_class::<schema::Schema>()?;
    module.add_class::<subscription::Subscription>()?;
    module.add_class::<transfer::IdMap>()?;
    module.add_class::<transfer::Past>()?;
    module.add_class::<subscription::Scope>()?;
    module.add_class::<world::WorldBase>()?;
    module.add_function(wrap_pyfunction!(host::note_fork, module)?)?;
    raw::register(module)
}

/// Something that the Python half of the package defines, looked up once.
macro_rules! python_half {
    ($py:expr, $module:literal, $name:literal) => {{
        static FOUND: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        FOUND.import($py, concat!("ecsreact.", $module), $name)
    }};
}
use python_half;

/// Lets a class be subscripted in annotations.
macro_rules! generic {
    ($class:ty) => {
        #[pymethods]
        impl $class {
            #[classmethod]
            #[pyo3(signature = (item, /))]
            fn __class_getitem__<'py>(
                class: &Bound<'py, pyo3::types::PyType>,
                item: &Bound<'py, PyAny>,
            ) -> PyResult<Bound<'py, pyo3::types::PyGenericAlias>> {
                pyo3::types::PyGenericAlias::new(class.py(), class, item)
            }
        }
    };
}
use generic;

/// Makes a class that has `close` work in `with`.
macro_rules! closes_on_exit {
    ($class:ty) => {
        #[pymethods]
        impl $class {
            fn __enter__(slf: Py<Self>) -> Py<Self> {
                slf
            }

            #[pyo3(signature = (_kind, _error, _traceback, /))]
            fn __exit__(
                &self,
                py: Python<'_>,
                _kind: &Bound<'_, PyAny>,
                _error: &Bound<'_, PyAny>,
                _traceback: &Bound<'_, PyAny>,
            ) -> PyResult<()> {
                self.close(py)
            }
        }
    };
}
use closes_on_exit;

//! What several Python-visible classes have alike.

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
pub(crate) use generic;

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
pub(crate) use closes_on_exit;

/// The docstring that `_core.pyi` gives a class, method or function, such as `"Query.having"`.
/// `build.rs` cuts them out, so the build fails if the stub has none by that name.
macro_rules! docstring {
    ($name:expr) => {
        include_str!(concat!(env!("OUT_DIR"), "/docstrings/", $name, ".txt"))
    };
}
pub(crate) use docstring;

/// Joins literal texts, such as docstrings, into a `&'static CStr`.
macro_rules! c_text {
    ($($part:expr),+ $(,)?) => {
        const {
            match std::ffi::CStr::from_bytes_with_nul(concat!($($part,)+ "\0").as_bytes()) {
                Ok(text) => text,
                Err(_) => panic!("a name or a docstring holds a NUL"),
            }
        }
    };
}
pub(crate) use c_text;

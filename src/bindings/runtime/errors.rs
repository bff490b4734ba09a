//! The exceptions of `ecsreact._errors`. Making one runs no Python code until it is raised.

use super::upcalls;
use pyo3::prelude::*;

macro_rules! import {
    ($($name:ident),*) => {
        $(pyo3::import_exception!(ecsreact._errors, $name);)*

        /// Looks the classes up now, because nothing can be imported while Python exits.
        pub fn prepare(py: Python<'_>) {
            $(py.get_type::<$name>();)*
        }
    };
}

import!(
    ClosedError,
    ComponentExistsError,
    DeadEntityError,
    EcsAttributeError,
    EcsIndexError,
    EcsKeyError,
    EcsLookupError,
    EcsMemoryError,
    EcsOverflowError,
    EcsRuntimeError,
    EcsTypeError,
    EcsValueError,
    FormatError,
    MissingComponentError,
    ReactionLimitError,
    RelationError,
    SubscriptionOverflowError
);

/// Returns one of the errors above, with a formatted message.
macro_rules! bail {
    ($error:ident, $($message:tt)*) => {
        return Err($crate::bindings::runtime::errors::$error::new_err(format!($($message)*)))
    };
}
pub(crate) use bail;

/// A short text for a value in a message, whatever its size and its `__repr__`.
pub fn shown(value: &Bound<'_, PyAny>) -> String {
    upcalls::shown(value.py())
        .and_then(|shown| shown.call1((value,))?.extract())
        .unwrap_or_else(|_| "this value".into())
}

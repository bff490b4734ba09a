//! Everything that Rust takes from the Python half of the package, apart from its exceptions.
//!
//! That is the functions and classes that it imports, and the attributes that it reads on their
//! objects. All of them may run Python code, so none may be used under a lock.
//!
//! Rust also fills the `__slots__` of `Change`, `Diff` and `ObserverEvent`. Their names stand where
//! each is filled, and `Record::new` checks them against the class.

use super::Any;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// Defines a function for each object, which imports it on first use.
macro_rules! upcalls {
    ($($function:ident = $module:literal, $name:literal;)*) => {$(
        #[inline]
        pub fn $function(py: Python<'_>) -> PyResult<&Any<'_>> {
            static FOUND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
            FOUND.import(py, concat!("ecsreact.", $module), $name)
        }
    )*};
}

upcalls! {
    arrays_class = "_data.arrays", "Arrays";
    id_sequence = "_data.arrays", "id_sequence";
    change_class = "_watching.change", "Change";
    sequence_class = "_watching.change", "Sequence";
    check_generator = "_data.choosing", "check_generator";
    chosen_ids = "_data.choosing", "chosen_ids";
    query_to_arrow = "_data.columns", "query_to_arrow";
    mark_blanks = "_data.columns", "mark_blanks";
    changes_to_arrow = "_data.columns", "changes_to_arrow";
    changes_to_dict = "_data.columns", "changes_to_dict";
    columns_of_arrays = "_data.columns", "of_arrays";
    columns_of_block = "_data.columns", "of_block";
    condition_class = "_data.conditions", "Condition";
    rebuilt_condition = "_data.conditions", "rebuilt_condition";
    edges_of_arrays = "_data.edges", "of_arrays";
    is_one_id = "_data.edges", "is_one_id";
    diff_class = "_watching.diff", "Diff";
    changes_html = "_display", "changes_html";
    changes_repr = "_display", "changes_repr";
    query_html = "_display", "query_html";
    query_repr = "_display", "query_repr";
    rows_repr = "_display", "rows_repr";
    combined_error = "_errors", "combined";
    shown = "_errors", "shown";
    observer_event_class = "_watching.events", "ObserverEvent";
    run_kernel = "_kernels.running", "run";
    rebuilt_query = "_persistence.saving.pickling", "rebuilt_query";
    reduce_query = "_persistence.saving.pickling", "reduce_query";
    as_types = "_schema.layout", "as_types";
    check_storable = "_schema.layout", "check_storable";
    schema_of = "_schema.layout", "schema_of";
    vector_items = "_schema.vectors", "vector_items";
    warn_of_assigning_back = "_schema.mistakes", "warn_of_assigning_back";
    warn_of_missing_star = "_schema.mistakes", "warn_of_missing_star";
    warn_of_namesake = "_schema.mistakes", "warn_of_namesake";
    warn_of_sharing = "_schema.mistakes", "warn_of_sharing";
    settle_depth = "_schema.deep", "settle_depth";
    clone_mappers = "_schema.id_mapping", "clone_mappers";
    as_count = "_checks", "as_count";
    as_float = "_checks", "as_float";
    as_integer = "_checks", "as_integer";
    as_seconds = "_checks", "as_seconds";
    index_or_none = "_checks", "index_or_none";
    as_query = "_watching.observing", "as_query";
    index_to_arrow = "_watching.index_tables", "to_arrow";
    index_to_dict = "_watching.index_tables", "to_dict";
    call_origin = "_watching.tracing", "origin";
    built_in_types = "_schema.bases", "BUILT_IN";
    change_kind_class = "_schema.bases", "ChangeKind";
    event_class = "_schema.bases", "Event";
    async_drains = "_watching.waiting", "drains";
    wake_waiters = "_watching.waiting", "wake";
}

/// The standard library's `copy.copy`.
pub fn shallow_copy(py: Python<'_>) -> PyResult<&Any<'_>> {
    static FOUND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    FOUND.import(py, "copy", "copy")
}

/// Defines a module for each class, with a function that reads each attribute of an instance.
macro_rules! attributes {
    ($($(#[$doc:meta])* $class:ident { $($attribute:ident),* })*) => {$(
        $(#[$doc])*
        pub mod $class {
            use super::*;

            $(pub fn $attribute<'py>(object: &Any<'py>) -> PyResult<Any<'py>> {
                object.getattr(pyo3::intern!(object.py(), stringify!($attribute)))
            })*
        }
    )*};
}

attributes! {
    /// `_data.arrays.Arrays`. `_convert` is a method, which takes the number of rows.
    arrays { _cls, _convert }
    /// `_data.columns.Columns`, which keeps its arrays in its `__dict__`.
    columns { __dict__ }
    /// `_data.conditions.Condition`.
    condition { _node }
    /// `_schema.layout.Layout`.
    layout { bubble, cls, fields, has_defaults, has_plain_constructor, is_frozen, is_symmetric, role, rules, vectors }
    /// `_schema.layout.FieldLayout`.
    field_layout { annotation, default, factory, has_default, label, name, storage }
    /// `_schema.vectors.VectorLayout`.
    vector_layout { axes, cls, factory, label, name }
    /// `_world.World`.
    world { _ecs_events }
    /// `_watching.emitting.EventBus`. `emit` is a method.
    event_bus { emit }
    /// What a replica prepares for `World._update`.
    update { despawned, linked, ranks, removed, spawned, stored, unlinked }
}

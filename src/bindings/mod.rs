//! The Python classes, and the conversions between their values and the core's.
//!
//! Each group of modules uses only those listed after it.

// The core shares batches and inboxes through `Arc`, although an `Obj` in them is not `Send`.
#![allow(clippy::arc_with_non_send_sync)]

mod kernels;

mod entity_set;
mod watchers;

mod calls;

mod model;

mod convert;

mod vector;

mod deep;

mod snapshot;

mod runtime;

use calls::{block, commands, fast_methods, query, rows, transfer};
use convert::arrays;
use model::{attributes, class, schema, world};
use pyo3::prelude::*;
use runtime::{errors, exit, memory, object, reentrant, waiting};
use watchers::{changes, collector, contacts, history, index, observer, space, subscription};

/// Fills the module `ecsreact._core`.
pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    exit::prepare();
    errors::prepare(module.py());
    object::prepare(module.py())?;
    snapshot::recognise_handles(model::references::is_handle_or_world);
    vector::register(module)?;
    module.add_class::<block::Block>()?;
    module.add_class::<changes::Changes>()?;
    module.add_class::<calls::chosen::Rows>()?;
    module.add_class::<collector::Collected>()?;
    module.add_class::<collector::Collector>()?;
    module.add_class::<contacts::ContactChanges>()?;
    module.add_class::<contacts::Contacts>()?;
    module.add_class::<entity_set::Connection>()?;
    module.add_class::<entity_set::SetBase>()?;
    module.add_class::<history::History>()?;
    module.add_class::<index::Index>()?;
    module.add_class::<commands::Commands>()?;
    module.add_class::<observer::Observer>()?;
    module.add_class::<query::Query>()?;
    module.add_class::<reentrant::ReentrantLock>()?;
    module.add_class::<schema::Schema>()?;
    module.add_class::<space::Space>()?;
    module.add_class::<subscription::Subscription>()?;
    module.add_class::<transfer::IdMap>()?;
    module.add_class::<watchers::checkpoints::StorageCopy>()?;
    module.add_class::<subscription::SubscriptionGroup>()?;
    module.add_class::<world::WorldBase>()?;
    module.add_function(wrap_pyfunction!(waiting::note_fork, module)?)?;
    module.add("FIELD_KINDS", arrays::field_kinds(module.py())?)?;
    module.add("Instance", class::base_class(module.py())?)?;
    module.add_function(wrap_pyfunction!(attributes::add_field, module)?)?;
    module.add_function(wrap_pyfunction!(changes::as_id_array, module)?)?;
    module.add_function(wrap_pyfunction!(changes::recorded_changes, module)?)?;
    module.add_function(wrap_pyfunction!(class::adopt_layout, module)?)?;
    module.add_function(wrap_pyfunction!(class::set_allocator, module)?)?;
    module.add_function(wrap_pyfunction!(class::use_python_constructor, module)?)?;
    module.add_function(wrap_pyfunction!(fast_methods::add_fast_methods, module)?)?;
    module.add_function(wrap_pyfunction!(calls::looking::is_handle, module)?)?;
    module.add_function(wrap_pyfunction!(snapshot::with_other_attribute_count, module)?)?;
    module.add_function(wrap_pyfunction!(kernels::kernel_functions, module)?)?;
    module.add_function(wrap_pyfunction!(kernels::run_in_parallel, module)?)?;
    module.add_function(wrap_pyfunction!(kernels::run_in_world, module)?)?;
    module.add_function(wrap_pyfunction!(kernels::run_pass, module)?)?;
    module.add_function(wrap_pyfunction!(memory::can_hold, module)?)?;
    fast_methods::add_fast_methods(&module.py().get_type::<world::WorldBase>())?;
    rows::tune(module.py());
    runtime::ints::learn_int_layout(module.py())
}

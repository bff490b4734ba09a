//! What the Python half needs from the core to show a world, a query or a trace.

use crate::bindings::calls::query::Query;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::TypeId;
use crate::world::Host;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

#[pymethods]
impl WorldBase {
    /// The relations that have an edge.
    fn _relations<'py>(slf: &World<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let types: Vec<_> =
            slf.lock()?.storage.edges.in_use().map(|relation| relation.ty).collect();
        slf.get().classes(slf.py(), &types)
    }

    /// While any trace is counted, each queued call notes where it was made.
    fn _count_traces(slf: &World<'_>, more: isize) {
        let callback_state = &mut slf.lock_past_gate().callback_state;
        callback_state.traces = callback_state.traces.saturating_add_signed(more);
    }

    /// Where the running operation was called, if it was queued.
    fn _queued_from<'py>(slf: &World<'py>) -> PyResult<Option<Any<'py>>> {
        Ok(slf.lock()?.callback_state.origin.as_ref().map(|origin| origin.bind(slf.py()).clone()))
    }
}

#[pymethods]
impl Query {
    /// Calls that would build this query, each as a method's name and its arguments.
    fn _calls<'py>(&self, py: Python<'py>) -> PyResult<Vec<(&'static str, Vec<Any<'py>>)>> {
        let world = self.world.get();
        let filter = &self.core.filter;
        let classes = |types: &[TypeId]| -> Vec<Any<'py>> {
            types.iter().map(|ty| world.class_of(py, *ty)).collect()
        };
        let items = |optional: bool| -> Vec<Any<'py>> {
            let items = self.items.iter().filter(|item| item.optional == optional);
            items.map(|item| world.class_of(py, item.ty)).collect()
        };
        let conditions = self.conditions.iter().map(|condition| condition.bind(py).clone());

        let mut calls = vec![("query", items(false))];
        for (method, arguments) in [
            ("optional", items(true)),
            ("having", classes(&self.having)),
            ("without", classes(filter.excluded())),
            ("including", classes(&filter.only_shown())),
            ("where", conditions.collect()),
        ] {
            if !arguments.is_empty() {
                calls.push((method, arguments));
            }
        }
        for group in filter.groups() {
            calls.push(("any_of", classes(group)));
        }
        for &relation in &self.related {
            let has_target = self.core.targets.iter().any(|(ty, _)| *ty == relation);
            if !has_target {
                calls.push(("related", classes(&[relation])));
            }
        }
        for &(relation, target) in &self.core.targets {
            let arguments = vec![world.class_of(py, relation), target.into_bound_py_any(py)?];
            calls.push(("related", arguments));
        }
        Ok(calls)
    }

    fn __repr__<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        upcalls::query_repr(slf.py())?.call1((slf,))
    }

    fn _repr_html_<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        upcalls::query_html(slf.py())?.call1((slf,))
    }
}

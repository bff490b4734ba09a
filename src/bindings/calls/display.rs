//! What `_display`, `_inspecting` and `_tracing` need from the core.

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
        let call_state = &mut slf.lock_past_gate().call_state;
        call_state.traces = call_state.traces.saturating_add_signed(more);
    }

    /// Where the running operation was called, if it was queued.
    fn _queued_from<'py>(slf: &World<'py>) -> PyResult<Option<Any<'py>>> {
        Ok(slf.lock()?.call_state.origin.as_ref().map(|origin| origin.bind(slf.py()).clone()))
    }
}

#[pymethods]
impl Query {
    /// Calls that would build this query, each as a method's name and its arguments.
    fn _calls<'py>(&self, py: Python<'py>) -> PyResult<Vec<(&'static str, Vec<Any<'py>>)>> {
        let (world, filter) = (self.world.get(), &self.core.filter);
        let classes =
            |types: &[TypeId]| types.iter().map(|ty| world.class_of(py, *ty)).collect::<Vec<_>>();
        let items = |optional| {
            self.items
                .iter()
                .filter(|item| item.optional == optional)
                .map(|item| item.ty)
                .collect::<Vec<_>>()
        };
        let mut calls = vec![
            ("optional", classes(&items(true))),
            ("having", classes(&self.having)),
            ("without", classes(filter.excluded())),
        ];
        calls.push(("including", classes(&filter.only_shown())));
        calls.push((
            "where",
            self.conditions.iter().map(|condition| condition.bind(py).clone()).collect(),
        ));
        calls.retain(|(_, arguments)| !arguments.is_empty());
        calls.insert(0, ("query", classes(&items(false))));
        calls.extend(filter.groups().iter().map(|group| ("any_of", classes(group))));
        let untargeted =
            self.related.iter().filter(|ty| !self.core.targets.iter().any(|(own, _)| own == *ty));
        calls.extend(untargeted.map(|ty| ("related", classes(&[*ty]))));
        for (ty, target) in &self.core.targets {
            calls
                .push(("related", vec![world.class_of(py, *ty), (*target).into_bound_py_any(py)?]));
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

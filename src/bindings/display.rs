//! What `_display`, `_inspecting` and `_tracing` need from the core.

use super::calls::{Any, World};
use super::changes::Changes;
use super::python_half;
use super::query::Query;
use super::world::WorldBase;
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
        let reaction = &mut slf.relock().reaction;
        reaction.traces = reaction.traces.saturating_add_signed(more);
    }

    /// Where the running operation was called, if it was queued.
    fn _queued_from<'py>(slf: &World<'py>) -> PyResult<Option<Any<'py>>> {
        Ok(slf.lock()?.reaction.origin.as_ref().map(|origin| origin.bind(slf.py()).clone()))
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
        python_half!(slf.py(), "_display", "query_repr")?.call1((slf,))
    }

    fn _repr_html_<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        python_half!(slf.py(), "_display", "query_html")?.call1((slf,))
    }
}

#[pymethods]
impl Changes {
    fn __repr__<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        python_half!(slf.py(), "_display", "changes_repr")?.call1((slf,))
    }

    fn _repr_html_<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        python_half!(slf.py(), "_display", "changes_html")?.call1((slf,))
    }
}

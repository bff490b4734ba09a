//! `Rows`, and the methods of a query that make it.

use crate::bindings::calls::block::Block;
use crate::bindings::calls::choice::Choice;
use crate::bindings::calls::kernels;
use crate::bindings::calls::query::Query;
use crate::bindings::calls::relations::relation_of;
use crate::bindings::calls::rows::RowIterator;
use crate::bindings::convert::arrays::{id_array, ids_of};
use crate::bindings::convert::ids::id_if_integer;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::macros::{docstring, generic};
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Entity, Ids, room};
use crate::tracking::Delta;
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use std::sync::Arc;

#[doc = docstring!("Rows")]
#[pyclass(frozen, module = "ecsreact")]
pub struct Rows {
    pub query: Py<Query>,
    pub choice: Choice,
}

unsafe_shared_under_gil!(Rows);

generic!(Rows);

/// Runs a kernel on the rows that entered or changed. They have one order, compiled or not.
pub fn run_drained(
    query: &Bound<'_, Query>,
    delta: Arc<Delta>,
    kernel: &Any<'_>,
    args: &Bound<'_, PyTuple>,
    kwargs: Option<&Bound<'_, PyDict>>,
) -> PyResult<()> {
    // These rows are only run or iterated, and never reach the program.
    let rows = Rows { query: query.clone().unbind(), choice: Choice::Drained(delta) };
    Rows::run(&Bound::new(query.py(), rows)?, kernel, args, kwargs)
}

#[pymethods]
impl Query {
    #[doc = docstring!("Query.among")]
    fn among(slf: &Bound<'_, Self>, ids: &Any<'_>) -> PyResult<Rows> {
        let ids = if ids.is_exact_instance_of::<PyList>() {
            ids_of(ids)?
        } else {
            ids_of(&upcalls::chosen_ids(slf.py())?.call1((ids,))?)?
        };
        Ok(Rows { query: slf.clone().unbind(), choice: Choice::Among(Arc::new(ids)) })
    }

    #[doc = docstring!("Query.shuffled")]
    fn shuffled(slf: &Bound<'_, Self>, rng: &Any<'_>) -> PyResult<Rows> {
        upcalls::check_generator(slf.py())?.call1((rng,))?;
        Ok(Rows { query: slf.clone().unbind(), choice: Choice::Shuffled(Obj::held(rng)) })
    }

    #[doc = docstring!("Query.by_depth")]
    #[pyo3(signature = (relation, /))]
    fn by_depth(slf: &Bound<'_, Self>, relation: &Any<'_>) -> PyResult<Rows> {
        let world = slf.get().world.bind(slf.py());
        let ty = relation_of(world.get(), relation)?;
        let is_acyclic = world.lock()?.storage.edges.of(ty).rules.acyclic;
        if !is_acyclic {
            let schema = world.get().schema(slf.py(), ty);
            let name = &schema.get().name;
            bail!(
                EcsValueError,
                "{name} may have cycles, in which no entity comes first; \
                 declare it as class {name}(Relation, acyclic=True)"
            );
        }
        Ok(Rows { query: slf.clone().unbind(), choice: Choice::ByDepth(ty) })
    }
}

#[pymethods]
impl Rows {
    #[doc = docstring!("Rows.columns")]
    #[pyo3(signature = (*, write=None))]
    fn columns(&self, py: Python<'_>, write: Option<&Any<'_>>) -> PyResult<Block> {
        Block::new(self.query.bind(py), self.choice.clone(), write)
    }

    #[doc = docstring!("Rows.run")]
    #[pyo3(signature = (kernel, /, *args, **kwargs))]
    fn run(
        slf: &Bound<'_, Self>,
        kernel: &Any<'_>,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        kernels::start(slf, slf.get().query.bind(slf.py()), kernel, args, kwargs)
    }

    #[doc = docstring!("Rows.entities")]
    fn entities<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        id_array(py, self.choice.ids(py, self.query.get())?, true)
    }

    #[doc = docstring!("Rows.to_dict")]
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.choice.to_dict(py, self.query.get())
    }

    #[doc = docstring!("Rows.to_arrow")]
    fn to_arrow<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.choice.to_arrow(py, self.query.get())
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        RowIterator::over(self.query.bind(py), self.choice.ids(py, self.query.get())?)
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        let query = self.query.get();
        let mut data = query.world.bind(py).lock()?;
        Ok(match &self.choice {
            Choice::Among(ids) => data.find_among(&query.core, ids)?.count(),
            _ => data.find(&query.core).count(),
        })
    }

    fn __contains__(&self, entity: &Any<'_>) -> PyResult<bool> {
        let Some(id) = id_if_integer(entity)? else { return Ok(false) };
        let query = self.query.get();
        let is_chosen = match &self.choice {
            Choice::Among(ids) => ids.contains(&id),
            _ => true,
        };
        Ok(is_chosen && query.core.matches(&query.world.bind(entity.py()).lock()?.storage, id))
    }

    fn __repr__<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        let py = slf.py();
        let Self { query, choice } = slf.get();
        let call = match choice {
            Choice::Among(_) => "among(...)".to_owned(),
            Choice::ByDepth(relation) => {
                format!("by_depth({})", query.get().world.get().schema(py, *relation).get().name)
            }
            _ => "shuffled(...)".to_owned(),
        };
        upcalls::rows_repr(py)?.call1((slf, query, call))
    }

    /// A copy is made by the same call, on the copy of the query.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Any<'py>, (Py<Query>, Any<'py>))> {
        let (method, argument) = match &self.choice {
            Choice::Among(ids) => {
                room::ask(ids.len() * size_of::<Entity>())?;
                ("among", id_array(py, Ids::clone(ids), true)?)
            }
            Choice::Shuffled(generator) => ("shuffled", generator.bind(py).clone()),
            Choice::ByDepth(ty) => ("by_depth", self.query.get().world.get().class_of(py, *ty)),
            Choice::All | Choice::Drained(_) => {
                bail!(EcsTypeError, "these rows last for one run; copy their query instead")
            }
        };
        Ok((py.get_type::<Query>().getattr(method)?, (self.query.clone_ref(py), argument)))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.choice.visit(&visit)?;
        visit.call(&self.query)
    }
}

//! Which of a query's rows an object stands for, and the copies that are made of them.

use crate::bindings::calls::query::{Item, Query};
use crate::bindings::convert::arrays::{array_of, id_array};
use crate::bindings::deep::current_column;
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::object::Obj;
use crate::storage::{Ids, TypeId};
use crate::tracking::Delta;
use crate::world::{Host, Pick};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit, intern};
use std::sync::Arc;

/// A [`Pick`] that can be kept, and used again and again.
#[derive(Clone)]
pub enum Choice {
    All,
    Among(Arc<Ids>),
    /// Holds a NumPy `Generator` or a `random.Random`.
    Shuffled(Obj),
    ByDepth(TypeId),
    Drained(Arc<Delta>),
}

impl Choice {
    /// The pick for one use. A shuffle draws its seed here, so the world must not be locked.
    pub fn draw(&self, py: Python<'_>) -> PyResult<Pick<'_>> {
        Ok(match self {
            Self::All => Pick::All,
            Self::Among(ids) => Pick::Among(ids),
            Self::Shuffled(generator) => {
                let drawn = generator.bind(py).call_method0(intern!(py, "random"))?;
                let Ok(number) = drawn.extract::<f64>() else {
                    bail!(EcsTypeError, "random() must return a float, not {}", shown(&drawn));
                };
                Pick::Shuffled(number.to_bits())
            }
            Self::ByDepth(relation) => Pick::ByDepth(*relation),
            Self::Drained(delta) => Pick::Drained(delta),
        })
    }

    pub fn visit(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        match self {
            Self::Shuffled(generator) => generator.visit(visit),
            _ => Ok(()),
        }
    }

    /// The chosen entities among those that match `query` now, in their order.
    pub fn ids(&self, py: Python<'_>, query: &Query) -> PyResult<Ids> {
        let pick = self.draw(py)?;
        let mut data = query.world.bind(py).lock()?;
        let rows = data.pick(&query.core, pick)?;
        data.ask_to_copy(&rows, [].into_iter())?;
        Ok(rows.ids(&data.storage))
    }

    /// A copy of the chosen rows' ids and fields, as arrays under their names.
    pub fn to_dict<'py>(&self, py: Python<'py>, query: &Query) -> PyResult<Bound<'py, PyDict>> {
        let world = query.world.bind(py);
        if query.items.iter().any(|item| item.optional) {
            bail!(
                EcsTypeError,
                "an array has no gaps, so to_dict() cannot follow optional(); leave it out, \
                 or use to_arrow()"
            );
        }
        let pick = self.draw(py)?;
        let mut data = world.lock()?;
        let rows = data.pick(&query.core, pick)?;
        data.ask_to_copy(&rows, query.items.iter().map(|item| item.ty))?;
        let ids = rows.ids(&data.storage);
        let mut columns = Vec::new();
        for &Item { ty, .. } in &query.items {
            for field in 0..data.storage.kinds(ty).len() {
                columns.push((ty, field, rows.column(&data.storage, ty, field)));
            }
        }
        drop(data);
        let arrays = PyDict::new(py);
        // The ids come first, but their array takes them over, and errors below still name them.
        arrays.set_item("entity", py.None())?;
        for (ty, field, column) in columns {
            let schema = world.get().schema(py, ty);
            let field = &schema.get().fields[field];
            if arrays.contains(&field.label)? {
                bail!(
                    EcsValueError,
                    "two selected types give the name {}; rename one",
                    field.label
                );
            }
            let column = current_column(py, column, &field.label, &ids)?;
            arrays.set_item(&field.label, array_of(py, column, field.kind, true)?)?;
        }
        arrays.set_item("entity", id_array(py, ids, true)?)?;
        Ok(arrays)
    }
}

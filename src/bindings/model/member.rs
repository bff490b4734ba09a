//! A live reference to one value of a collection that is not a world, such as an entity set.

use crate::bindings::runtime::object::Obj;
use crate::storage::{Cell, Row};
use pyo3::PyClass;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;

/// A class that keeps one component's value for each of some ids.
pub trait Collection {
    fn read_member(&self, py: Python<'_>, id: u64) -> PyResult<Row<Obj>>;
    /// Assigns to the fields from `first` on, as one change.
    fn write_member(
        &self,
        py: Python<'_>,
        id: u64,
        first: usize,
        cells: &[Cell<Obj>],
    ) -> PyResult<()>;
}

/// The value that a [`Collection`] has for one id.
pub struct Member {
    owner: Obj,
    /// The Rust value inside `owner`.
    collection: *const dyn Collection,
    id: u64,
}

impl Member {
    pub fn new<T>(owner: &Bound<'_, T>, id: u64) -> Self
    where
        T: Collection + PyClass<Frozen = True> + Sync,
    {
        Self { owner: Obj::held(owner.as_any()), collection: owner.get(), id }
    }

    /// The collection as a Python object.
    pub fn owner(&self) -> &Obj {
        &self.owner
    }

    fn collection(&self) -> &dyn Collection {
        // SAFETY: `owner` keeps the value alive, and that of a frozen class is only ever shared.
        unsafe { &*self.collection }
    }

    pub fn read_all(&self, py: Python<'_>) -> PyResult<Row<Obj>> {
        self.collection().read_member(py, self.id)
    }

    pub fn write(&self, py: Python<'_>, first: usize, cells: &[Cell<Obj>]) -> PyResult<()> {
        self.collection().write_member(py, self.id, first, cells)
    }
}

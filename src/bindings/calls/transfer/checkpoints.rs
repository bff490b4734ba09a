//! Copies a world's storage, and goes back to a copy.

use crate::bindings::model::deep_values::watch;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::{Obj, visit_columns};
use crate::storage::{Storage, room};
use crate::world::{Host, Watching, restore};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[doc = docstring!("StorageCopy")]
#[pyclass(frozen, module = "ecsreact._core")]
pub struct StorageCopy {
    storage: Storage<Obj>,
    _watching: Option<Watching>,
    /// The world counts its checkpoints by these.
    _counted: Arc<()>,
}

unsafe_shared_under_gil!(StorageCopy);

#[pymethods]
impl StorageCopy {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit_columns(self.storage.all_columns(), &visit)
    }
}

#[pymethods]
impl WorldBase {
    fn _copy_storage(slf: &World<'_>) -> PyResult<StorageCopy> {
        let deep_types = slf.lock()?.deep.types().to_vec();
        let _watching = watch(slf, &deep_types)?;
        let data = slf.lock()?;
        room::ask(data.storage.memory())?;
        let _counted = slf.get().mistakes.checkpoints.clone();
        Ok(StorageCopy { storage: data.storage.clone(), _watching, _counted })
    }

    /// Goes back to `past`, which came from this world. `first` is called before that, to rewind
    /// what the core does not hold.
    fn _restore(slf: &World<'_>, past: &StorageCopy, first: &Any<'_>) -> PyResult<()> {
        slf.get().was_restored.store(true, Relaxed);
        restore(slf, &past.storage, || first.call0().map(drop))
    }
}

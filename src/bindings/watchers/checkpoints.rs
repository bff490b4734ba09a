//! Copies a world's storage and what some of its watchers have waiting, and goes back to a copy.

use super::backlogs::Backlogs;
use crate::bindings::model::deep_values::watch;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::{Obj, visit_columns};
use crate::storage::{Storage, room};
use crate::world::{Host, Watching, exclusively, restore};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[doc = docstring!("StorageCopy")]
#[pyclass(frozen, module = "ecsreact._core")]
pub struct StorageCopy {
    storage: Storage<Obj>,
    backlogs: Backlogs,
    _watching: Option<Watching>,
    /// The world counts its checkpoints by these.
    _counted: Arc<()>,
}

unsafe_shared_under_gil!(StorageCopy);

#[pymethods]
impl StorageCopy {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit_columns(self.storage.all_columns(), &visit)?;
        self.backlogs.visit(&visit)
    }
}

#[pymethods]
impl WorldBase {
    /// Copies the storage and the backlogs of `watchers`, which are this world's. It gives them with
    /// what `first` returns: the copy of what the core does not hold. Other threads are kept out
    /// from one to the other.
    fn _copy_storage<'py>(
        slf: &World<'py>,
        watchers: Vec<Any<'py>>,
        first: &Any<'py>,
    ) -> PyResult<(StorageCopy, Any<'py>)> {
        // Inside another call, a kernel may be writing through addresses that must not be shared.
        slf.get().refuse_in_callback(slf.py(), "checkpoint()")?;
        exclusively(slf, slf.lock()?, || {
            let rest = first.call0()?;
            let deep_types = slf.lock()?.deep.types().to_vec();
            let _watching = watch(slf, &deep_types)?;
            let backlogs = Backlogs::of(slf, &watchers)?;
            let data = slf.lock()?;
            room::ask(data.storage.memory())?;
            let _counted = slf.get().mistakes.checkpoints.clone();
            Ok((StorageCopy { storage: data.storage.share(), backlogs, _watching, _counted }, rest))
        })
    }

    /// Goes back to `past`, which came from this world. `first` is called before that and `last`
    /// after it, to rewind what the core does not hold.
    fn _restore(
        slf: &World<'_>,
        past: &StorageCopy,
        first: &Any<'_>,
        last: Option<&Any<'_>>,
    ) -> PyResult<()> {
        slf.get().refuse_in_callback(slf.py(), "restore()")?;
        slf.get().was_restored.store(true, Relaxed);
        let watchers = past.backlogs.with_watchers(slf.py());
        let last = last.map(|last| || last.call0().map(drop));
        restore(slf, &past.storage, &watchers, || first.call0().map(drop), last)
    }
}

//! Connects a callback to a set, and gives the handle that disconnects it.

use super::SetBase;
use super::keys::id_to_keep;
use super::listeners::{Serial, Topic};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::macros::{closes_on_exit, docstring};
use crate::bindings::runtime::object::Obj;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

#[doc = docstring!("Connection")]
#[pyclass(frozen, weakref, module = "ecsreact._core")]
pub struct Connection {
    set: Py<SetBase>,
    topic: Topic,
    serial: Serial,
}

closes_on_exit!(Connection);

#[pymethods]
impl SetBase {
    /// Connects to the signal of this name. Any other name connects to the changes of `id`.
    fn _connect(
        slf: &Bound<'_, Self>,
        signal: &str,
        id: &Any<'_>,
        callback: &Any<'_>,
    ) -> PyResult<Connection> {
        let topic = match signal {
            "on_item_added" => Topic::Added,
            "on_item_removed" => Topic::Removed,
            "on_data_changed" => Topic::Changed,
            _ => Topic::Watched(id_to_keep(id)?),
        };
        let serial = slf.get().lock(slf.py())?.listeners.connect(topic, Obj::held(callback));
        Ok(Connection { set: slf.clone().unbind(), topic, serial })
    }
}

#[pymethods]
impl Connection {
    #[doc = docstring!("Connection.close")]
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.set.get().lock(py)?.listeners.disconnect(self.topic, self.serial);
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.set)
    }
}

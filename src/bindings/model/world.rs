//! The native part of `World`: its state and its life cycle. Its methods are in `calls`.

use crate::bindings::model::mistakes::Mistakes;
use crate::bindings::model::payloads::LastPayload;
use crate::bindings::model::registry::Registry;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::shortcuts;
use crate::storage::TypeId;
use crate::world::Data;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};
use std::sync::atomic::AtomicBool;

/// A world as calls receive it. This is the core's `Host`.
pub type World<'py> = Bound<'py, WorldBase>;

#[doc = docstring!("WorldBase")]
#[pyclass(frozen, subclass, module = "ecsreact._core")]
#[derive(Default)]
pub struct WorldBase {
    pub data: Lock<Data<Obj>>,
    pub mistakes: Mistakes,
    pub registry: Registry,
    pub last_payload: LastPayload,
    /// Whether a restore may have given the id in an old handle to another entity.
    pub was_restored: AtomicBool,
    /// Whether the world has met a deep type.
    pub has_deep_types: AtomicBool,
}

unsafe_shared_under_gil!(WorldBase);

impl WorldBase {
    /// The data without a guard, unless a lock is held or a call is under way on any thread.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn borrow_if_idle(&self, py: Python<'_>) -> Option<&mut Data<Obj>> {
        // SAFETY: the caller's contract.
        unsafe { self.data.borrow_if_idle(py) }.filter(|data| !data.gate.is_claimed())
    }

    /// Runs `work` under the lock, unless a call is under way on any thread. It is for shortcuts.
    #[inline(always)]
    pub fn with_idle_data<R>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Data<Obj>) -> R,
    ) -> Option<R> {
        let mut data = self.data.try_lock(py)?;
        if !shortcuts::ENABLED || data.gate.is_claimed() {
            return None;
        }
        Some(work(&mut data))
    }

    /// Raises if this thread is inside one of the world's callbacks. `call` names what is refused.
    pub fn refuse_in_callback(&self, py: Python<'_>, call: &str) -> PyResult<()> {
        let data = self.data.lock(py)?;
        if data.gate.is_claimed() && data.gate.admits_this_thread() {
            bail!(
                EcsRuntimeError,
                "{call} cannot be used inside a callback; note what to do, and do it afterwards"
            );
        }
        Ok(())
    }

    /// The class of a type that the core has named.
    pub fn class_of<'py>(&self, py: Python<'py>, ty: TypeId) -> Any<'py> {
        self.schema(py, ty).get().class.bind(py).clone().into_any()
    }

    pub fn classes<'py>(&self, py: Python<'py>, types: &[TypeId]) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, types.iter().map(|ty| self.class_of(py, *ty)))
    }
}

#[pymethods]
impl WorldBase {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(py: Python<'_>, _args: &Any<'_>, _kwargs: Option<&Any<'_>>) -> PyResult<Self> {
        let world = Self::default();
        for class in upcalls::built_in_types(py)?.try_iter()? {
            world.know(&class?)?;
        }
        Ok(world)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(data) = self.data.lock_if_free() {
            for object in data.objects() {
                object.visit(&visit)?;
            }
        }
        self.last_payload.visit(&visit)?;
        self.registry.visit(&visit)
    }

    fn __clear__(&self) {
        if let Some(mut data) = self.data.lock_if_free() {
            *data = Data::default();
        }
    }
}

impl Drop for WorldBase {
    fn drop(&mut self) {
        self.__clear__();
    }
}

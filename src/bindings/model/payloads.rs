//! The read-only copies of events that `trigger` hands to observers.

use crate::bindings::model::instance::Instance;
use crate::bindings::model::schema::{Schema, sealed_copy};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::gil::GilCell;
use crate::bindings::runtime::object::Obj;
use crate::shortcuts;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit, ffi};

/// A world's last payload of numbers, which is filled again unless the program has kept it.
#[derive(Default)]
pub struct LastPayload(GilCell<Option<Obj>>);

impl LastPayload {
    /// A read-only copy of `event`.
    #[inline(always)]
    pub fn copy(&self, schema: &Bound<'_, Schema>, event: &Any<'_>) -> PyResult<Obj> {
        // SAFETY: refilling runs no Python code.
        if let Some(last) = unsafe { self.0.get() }
            && Instance::refill_from(last.bind(event.py()), schema.get(), event)
        {
            return Ok(last.clone());
        }
        self.copy_anew(schema, event)
    }

    #[inline(never)]
    fn copy_anew(&self, schema: &Bound<'_, Schema>, event: &Any<'_>) -> PyResult<Obj> {
        let payload = Obj::held(&sealed_copy(schema, event)?);
        if shortcuts::ENABLED && schema.get().is_bare && !schema.get().has_objects {
            // SAFETY: the instance is complete, and the displaced one is dropped after the borrow.
            unsafe {
                // Its class may refer to the world, so the collector must see through it.
                if ffi::PyObject_GC_IsTracked(payload.as_ptr()) == 0 {
                    ffi::PyObject_GC_Track(payload.as_ptr().cast());
                }
                let displaced = self.0.get().replace(payload.clone());
                drop(displaced);
            }
        }
        Ok(payload)
    }

    pub fn visit(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        // SAFETY: visiting runs no Python code.
        unsafe { self.0.get() }.iter().try_for_each(|last| last.visit(visit))
    }
}

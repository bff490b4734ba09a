//! Makes a class from a list of slots, for the classes that are written without PyO3's macros.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyType;
use std::ffi::{CStr, c_int, c_ulong, c_void};
use std::ptr::null_mut;

/// What CPython needs to make a class.
pub struct HeapType<'a, 'py> {
    /// The module and the name, as in `ecsreact.Vec2`.
    pub name: &'static CStr,
    pub doc: &'static CStr,
    pub base: &'a Bound<'py, PyType>,
    /// The size of an instance in bytes, or zero for that of the base.
    pub size: usize,
    /// The flags beyond the default ones.
    pub flags: c_ulong,
    /// The number of each slot, and its value.
    pub slots: &'a [(c_int, *mut c_void)],
}

impl<'py> HeapType<'_, 'py> {
    /// # Safety
    /// Each slot has the signature that CPython expects, and suits the size and the flags. What a
    /// slot points to is never freed.
    pub unsafe fn build(&self) -> PyResult<Bound<'py, PyType>> {
        let doc_and_end = [(ffi::Py_tp_doc, self.doc.as_ptr().cast_mut().cast()), (0, null_mut())];
        let slots = self.slots.iter().chain(&doc_and_end);
        let mut slots: Vec<_> =
            slots.map(|&(slot, pfunc)| ffi::PyType_Slot { slot, pfunc }).collect();
        let mut spec = ffi::PyType_Spec {
            name: self.name.as_ptr(),
            basicsize: self.size as c_int,
            itemsize: 0,
            flags: (ffi::Py_TPFLAGS_DEFAULT | self.flags) as _,
            slots: slots.as_mut_ptr(),
        };
        // SAFETY: the caller's contract, and the list ends with a zero.
        let class = unsafe {
            let raw = ffi::PyType_FromSpecWithBases(&mut spec, self.base.as_ptr());
            Bound::from_owned_ptr_or_err(self.base.py(), raw)
        };
        Ok(class?.cast_into()?)
    }
}

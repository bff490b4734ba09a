//! A vector in memory: making one, reading its items, and freeing it.
//!
//! The collector never tracks a vector, because numbers cannot form a cycle.

use super::VectorClass;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::slots::arguments;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use std::mem::offset_of;
use std::ptr::null_mut;

/// A vector, seen together with its class.
#[derive(Clone, Copy)]
pub struct Vector<'a, 'py> {
    class: VectorClass,
    items: &'a [Any<'py>],
}

impl<'a, 'py> Vector<'a, 'py> {
    /// The object as a vector, if it is one.
    #[inline]
    pub fn of(object: &'a Any<'py>) -> Option<Self> {
        let class = VectorClass::of(object)?;
        // SAFETY: a vector has an item for each axis, and keeps them for as long as it lives.
        let items = unsafe { arguments(item_place(object.as_ptr(), 0), class.axes()) };
        Some(Self { class, items })
    }

    /// The vector that a method or a slot was called on.
    ///
    /// # Safety
    /// The caller holds the GIL, and `object` is live.
    #[inline]
    pub unsafe fn receiver(object: &'a *mut PyObject) -> Self {
        // SAFETY: the caller's contract.
        Self::of(unsafe { borrow(object) }).expect("CPython checks the class of a receiver")
    }

    #[inline]
    pub fn py(self) -> Python<'py> {
        self.items[0].py()
    }

    #[inline]
    pub fn class(self) -> VectorClass {
        self.class
    }

    #[inline]
    pub fn items(self) -> &'a [Any<'py>] {
        self.items
    }

    /// The items of a vector of floats. In two dimensions the third is zero.
    #[inline]
    pub fn floats(self) -> Option<[f64; 3]> {
        if !self.class.holds_floats() {
            return None;
        }
        // SAFETY: the items of this class are floats.
        let read = |item: &Any<'_>| unsafe { ffi::PyFloat_AS_DOUBLE(item.as_ptr()) };
        Some([read(&self.items[0]), read(&self.items[1]), self.items.get(2).map_or(0.0, read)])
    }
}

/// The items of an object, if it is a float vector with this many axes.
#[inline(always)]
pub fn floats_of<const AXES: usize>(object: &Any<'_>) -> Option<[f64; AXES]> {
    let class = VectorClass::with_axes(AXES, true).type_object(object.py());
    // SAFETY: a vector of this class has a float for each axis.
    let read = |axis| unsafe { ffi::PyFloat_AS_DOUBLE(*item_place(object.as_ptr(), axis)) };
    (object.get_type_ptr() == class.as_type_ptr()).then(|| std::array::from_fn(read))
}

/// An argument of a slot, borrowed for the call.
///
/// # Safety
/// The caller holds the GIL, and `object` is live.
#[inline]
pub unsafe fn borrow<'py>(object: &*mut PyObject) -> &Any<'py> {
    // SAFETY: the caller's contract.
    unsafe { &arguments(object, 1)[0] }
}

/// How far into a vector the item of an axis lies, in bytes.
pub const fn item_offset(axis: usize) -> usize {
    offset_of!(ffi::PyTupleObject, ob_item) + axis * size_of::<*mut PyObject>()
}

/// Where a vector keeps the item of an axis.
#[inline]
pub fn item_place(vector: *mut PyObject, axis: usize) -> *mut *mut PyObject {
    vector.wrapping_byte_add(item_offset(axis)).cast()
}

/// Marks the hash as not yet computed. From Python 3.14, a tuple remembers it.
///
/// # Safety
/// `vector` is a tuple that the program cannot reach.
#[inline]
#[cfg_attr(not(Py_3_14), expect(unused_variables))]
pub unsafe fn forget_hash(vector: *mut PyObject) {
    #[cfg(Py_3_14)]
    // SAFETY: the caller's contract.
    unsafe {
        (*vector.cast::<ffi::PyTupleObject>()).ob_hash = -1;
    }
}

/// A new vector. `item` gives each axis an exact `float` or an exact `int`, as the class needs.
pub fn from_items<'py>(
    py: Python<'py>,
    class: VectorClass,
    mut item: impl FnMut(usize) -> PyResult<Any<'py>>,
) -> PyResult<Any<'py>> {
    let items = [Some(item(0)?), Some(item(1)?), (class.axes() == 3).then(|| item(2)).transpose()?];
    let raw_class = class.type_object(py).as_type_ptr();
    // SAFETY: the class has a tuple's layout, and every item is set before any other code runs.
    unsafe {
        let vector = ffi::PyObject_GC_NewVar::<PyObject>(raw_class, class.axes() as isize);
        let owned = Bound::from_owned_ptr_or_err(py, vector)?;
        forget_hash(vector);
        for (axis, item) in items.into_iter().flatten().enumerate() {
            debug_assert_eq!(ffi::PyFloat_CheckExact(item.as_ptr()) != 0, class.holds_floats());
            item_place(vector, axis).write(item.into_ptr());
        }
        Ok(owned)
    }
}

/// A Python float. Unlike `PyFloat::new`, this does not panic when memory runs out.
#[inline]
pub fn new_float(py: Python<'_>, value: f64) -> PyResult<Any<'_>> {
    // SAFETY: the GIL is held, and the call returns a new reference or null.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyFloat_FromDouble(value)) }
}

/// The `tp_dealloc` of the classes.
pub unsafe extern "C" fn free(vector: *mut PyObject) {
    // SAFETY: CPython passes a dead vector, under the GIL. Freeing a number runs no Python code.
    unsafe {
        let class = ffi::Py_TYPE(vector);
        for axis in 0..ffi::Py_SIZE(vector) as usize {
            ffi::Py_DECREF(item_place(vector, axis).replace(null_mut()));
        }
        ffi::PyObject_GC_Del(vector.cast());
        ffi::Py_DECREF(class.cast());
    }
}

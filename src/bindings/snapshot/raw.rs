//! Reads objects through CPython's own structures. Nothing here runs Python code.

use crate::bindings::runtime::Any;
use pyo3::ffi::{self, PyObject, PyTypeObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyType};
use std::ffi::{CStr, c_int, c_void};

/// The C structure of a class.
pub fn structure<'a>(class: &'a Bound<'_, PyType>) -> &'a PyTypeObject {
    // SAFETY: the class is live, and callers only read fields.
    unsafe { &*class.as_type_ptr() }
}

/// The name that a class has in C. That of a native class includes its module.
pub fn c_name<'a>(class: &'a Bound<'_, PyType>) -> &'a [u8] {
    // SAFETY: every class has a name.
    unsafe { CStr::from_ptr(structure(class).tp_name) }.to_bytes()
}

/// What a class itself defines under a name, leaving aside what it inherits.
pub fn defined<'py>(class: &Bound<'py, PyType>, name: &Bound<'py, PyString>) -> Option<Any<'py>> {
    // SAFETY: a class that is ready has a dict.
    let namespace: Bound<'py, PyDict> = unsafe {
        #[cfg(Py_3_12)]
        let namespace = Bound::from_owned_ptr(class.py(), ffi::PyType_GetDict(class.as_type_ptr()));
        #[cfg(not(Py_3_12))]
        let namespace = Bound::from_borrowed_ptr(class.py(), structure(class).tp_dict);
        namespace.cast_into_unchecked()
    };
    namespace.get_item(name).ok().flatten()
}

/// A class and all that it derives from, in the order of method resolution.
pub fn ancestors<'py>(class: &Bound<'py, PyType>) -> Vec<Bound<'py, PyType>> {
    // SAFETY: the field is a tuple of classes, or null once the collector has cleared the class.
    let order = unsafe { Bound::from_borrowed_ptr_or_opt(class.py(), structure(class).tp_mro) };
    let order = order.and_then(|order| order.cast_into::<pyo3::types::PyTuple>().ok());
    order.into_iter().flatten().filter_map(|ancestor| ancestor.cast_into().ok()).collect()
}

/// Whether the garbage collector can see what an object refers to.
#[inline]
pub fn can_be_in_cycle(object: &Any<'_>) -> bool {
    // SAFETY: the object's class is live.
    unsafe { ffi::PyType_IS_GC(object.get_type_ptr()) != 0 }
}

/// Whether a weak reference to the object exists.
#[inline]
pub fn has_weak_reference(object: &Any<'_>) -> bool {
    // SAFETY: a nonzero offset leads to the head of the object's list of weak references.
    unsafe {
        let offset = (*object.get_type_ptr()).tp_weaklistoffset;
        offset != 0 && !object.as_ptr().byte_offset(offset).cast::<*mut PyObject>().read().is_null()
    }
}

/// Calls `each` with every object to which this one owns a reference that the collector can see.
///
/// # Safety
/// `class` is the object's class or a base of it, and `each` runs no Python code.
pub unsafe fn for_each_referent<'py, F: FnMut(&Any<'py>)>(
    object: &Any<'py>,
    class: *mut PyTypeObject,
    mut each: F,
) {
    unsafe extern "C" fn visit<'py, F: FnMut(&Any<'py>)>(
        referent: *mut PyObject,
        each: *mut c_void,
    ) -> c_int {
        // SAFETY: a traversal passes a live object and the argument that it was given.
        unsafe { (*each.cast::<F>())(&Borrowed::from_ptr(Python::assume_attached(), referent)) };
        0
    }
    // SAFETY: the caller's contract.
    unsafe {
        if let Some(traverse) = (*class).tp_traverse {
            traverse(object.as_ptr(), visit::<F>, (&raw mut each).cast());
        }
    }
}

/// Calls `each` with the members of a set or a frozen set, whatever its class overrides.
///
/// # Safety
/// The object is one, and `each` runs no Python code.
pub unsafe fn for_each_member<'py>(set: &Any<'py>, each: impl FnMut(&Any<'py>)) {
    // SAFETY: the two classes have one layout, and refer to nothing but their members.
    unsafe { for_each_referent(set, &raw mut ffi::PySet_Type, each) }
}

/// Calls `each` with the keys and values of a dict in turn, whatever its class overrides.
///
/// # Safety
/// The object is a dict, and `each` runs no Python code.
pub unsafe fn for_each_key_and_value<'py>(dict: &Any<'py>, mut each: impl FnMut(&Any<'py>)) {
    let (mut position, mut key, mut value) = (0, std::ptr::null_mut(), std::ptr::null_mut());
    // SAFETY: the caller's contract. The dict keeps the key and the value alive.
    unsafe {
        while ffi::PyDict_Next(dict.as_ptr(), &mut position, &mut key, &mut value) != 0 {
            each(&Borrowed::from_ptr(dict.py(), key));
            each(&Borrowed::from_ptr(dict.py(), value));
        }
    }
}

/// The items of a list, whatever its class overrides.
///
/// # Safety
/// The object is a list, and no Python code runs while the result is in use.
#[inline]
pub unsafe fn list_items<'a, 'py>(list: &'a Any<'py>) -> &'a [Any<'py>] {
    // SAFETY: the caller's contract; a `Bound` is laid out as a pointer.
    unsafe {
        let first = (*list.as_ptr().cast::<ffi::PyListObject>()).ob_item;
        match ffi::PyList_GET_SIZE(list.as_ptr()) {
            0 => &[],
            count => std::slice::from_raw_parts(first.cast(), count as usize),
        }
    }
}

/// The `__dict__` of an object, if it has one.
pub fn attributes<'py>(object: &Any<'py>) -> PyResult<Option<Any<'py>>> {
    // SAFETY: the object is live, and the result is a new reference.
    unsafe {
        if (*object.get_type_ptr()).tp_dictoffset == 0 {
            return Ok(None);
        }
        let dict = ffi::PyObject_GenericGetDict(object.as_ptr(), std::ptr::null_mut());
        Bound::from_owned_ptr_or_err(object.py(), dict).map(Some)
    }
}

/// Where in an instance the `__slots__` lie that a Python class itself declares.
pub fn slot_offsets(class: &Bound<'_, PyType>) -> Vec<isize> {
    let mut offsets = Vec::new();
    let mut member = structure(class).tp_members;
    // SAFETY: the list ends with an entry that has no name.
    unsafe {
        while !member.is_null() && !(*member).name.is_null() {
            if (*member).type_code == ffi::Py_T_OBJECT_EX {
                offsets.push((*member).offset);
            }
            member = member.add(1);
        }
    }
    offsets
}

/// The address of a slot.
///
/// # Safety
/// The offset is one of the [`slot_offsets`] of the object's class or of a base.
pub unsafe fn slot(object: &Any<'_>, offset: isize) -> *mut *mut PyObject {
    // SAFETY: the caller's contract.
    unsafe { object.as_ptr().byte_offset(offset).cast() }
}

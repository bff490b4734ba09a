//! The base class of components and events, and the setting of its subclasses' slots.

use crate::bindings::model::instance::{self, Instance};
use crate::bindings::model::{attributes, constructor, equality};
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::heap_type::HeapType;
use crate::bindings::runtime::macros::{c_text, docstring};
use crate::bindings::runtime::slots::object_slot;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use std::ffi::{c_ulong, c_void};

/// The class `Instance`, which is made on first use.
pub fn base_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static BASE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let base = BASE.get_or_try_init(py, || {
        let copy = ffi::PyMethodDef {
            ml_name: c"__copy__".as_ptr(),
            ml_meth: ffi::PyMethodDefPointer { PyCFunction: copy },
            ml_flags: ffi::METH_NOARGS,
            ml_doc: c_text!("__copy__($self, /)\n--\n\n", docstring!("Instance.__copy__")).as_ptr(),
        };
        let methods = Box::leak(Box::new([copy, ffi::PyMethodDef::zeroed()]));
        let slots = [
            (ffi::Py_tp_new, constructor::new as *mut c_void),
            (ffi::Py_tp_alloc, constructor::allocate as _),
            (ffi::Py_tp_dealloc, instance::dealloc as _),
            (ffi::Py_tp_traverse, instance::traverse as _),
            (ffi::Py_tp_clear, instance::clear as _),
            (ffi::Py_tp_getattro, attributes::get_attribute as _),
            (ffi::Py_tp_richcompare, equality::compare as _),
            (ffi::Py_tp_hash, equality::hash as _),
            (ffi::Py_tp_methods, methods.as_mut_ptr().cast()),
        ];
        let class = HeapType {
            name: c"ecsreact._core.Instance",
            doc: c_text!(docstring!("Instance")),
            base: &py.get_type::<PyAny>(),
            size: size_of::<Instance>(),
            flags: ffi::Py_TPFLAGS_BASETYPE | ffi::Py_TPFLAGS_HAVE_GC,
            slots: &slots,
        };
        // SAFETY: the slots are those of an `Instance`, and the methods were leaked.
        unsafe { class.build() }.map(Bound::unbind)
    })?;
    Ok(base.bind(py))
}

/// The raw type of a class, if its instances have the layout of [`Instance`].
pub fn check_subclass(class: &Bound<'_, PyType>) -> PyResult<*mut ffi::PyTypeObject> {
    let base = base_class(class.py())?;
    // SAFETY: both are live types.
    if unsafe { ffi::PyType_IsSubtype(class.as_type_ptr(), base.as_type_ptr()) } == 0 {
        bail!(EcsTypeError, "{} does not derive from Component or Event", class.name()?);
    }
    Ok(class.as_type_ptr())
}

/// Gives a class its quick slots, and says whether its instances hold their fields and no more.
/// A plain constructor is one that only stores its arguments.
pub fn tune_class(class: &Bound<'_, PyType>, has_plain_constructor: bool) -> PyResult<bool> {
    let raw = check_subclass(class)?;
    let is_zero = |name| PyResult::Ok(class.getattr(name)?.extract::<isize>()? == 0);
    let has_no_extras = is_zero("__dictoffset__")? && is_zero("__weakrefoffset__")?;
    // SAFETY: the class is a heap type with the base's layout, and the slots suit that.
    unsafe {
        let is_bare = has_no_extras && (*raw).tp_basicsize as usize == size_of::<Instance>();
        if is_bare {
            (*raw).tp_dealloc = Some(instance::dealloc);
        }
        if has_plain_constructor {
            (*raw).tp_vectorcall = Some(constructor::construct);
            // Before 3.12, a metaclass written in Python does not inherit this flag from `type`.
            (*ffi::Py_TYPE(raw.cast())).tp_flags |= ffi::Py_TPFLAGS_HAVE_VECTORCALL;
        }
        Ok(is_bare)
    }
}

// The flags by which CPython gives an instance attributes and weak references outside its struct.
// A version from before one of them leaves its bit unused.
const INLINE_VALUES: c_ulong = 1 << 2;
const MANAGED_WEAKREF: c_ulong = 1 << 3;
const MANAGED_DICT: c_ulong = 1 << 4;

#[doc = docstring!("adopt_layout")]
#[pyfunction]
pub fn adopt_layout(
    cls: &Bound<'_, PyType>,
    base: &Bound<'_, PyType>,
    metaclass: &Bound<'_, PyType>,
) -> PyResult<()> {
    let (raw, base) = (cls.as_type_ptr(), check_subclass(base)?);
    let (old_metaclass, metaclass) = (cls.get_type_ptr(), metaclass.as_type_ptr());
    // SAFETY: the class has no instance, subclass or slot that counts on its old layout, and both
    // metaclasses have one layout. A class owns its `tp_base`, and its metaclass if that is a heap type.
    unsafe {
        if (*metaclass).tp_basicsize != (*old_metaclass).tp_basicsize {
            bail!(EcsTypeError, "{} cannot have both fields and this metaclass", cls.name()?);
        }
        (*raw).tp_basicsize = (*base).tp_basicsize;
        (*raw).tp_dictoffset = 0;
        (*raw).tp_weaklistoffset = 0;
        (*raw).tp_flags &= !(INLINE_VALUES | MANAGED_WEAKREF | MANAGED_DICT);
        (*raw).tp_new = (*base).tp_new;
        ffi::Py_INCREF(base.cast());
        ffi::Py_DECREF(std::mem::replace(&mut (*raw).tp_base, base).cast());
        ffi::Py_INCREF(metaclass.cast());
        (*cls.as_ptr()).ob_type = metaclass;
        if (*old_metaclass).tp_flags & ffi::Py_TPFLAGS_HEAPTYPE != 0 {
            ffi::Py_DECREF(old_metaclass.cast());
        }
        ffi::PyType_Modified(raw);
    }
    Ok(())
}

// Every subclass needs this call: CPython gives each an allocator that leaves an instance blank.
#[doc = docstring!("set_allocator")]
#[pyfunction]
pub fn set_allocator(cls: &Bound<'_, PyType>) -> PyResult<()> {
    let raw = check_subclass(cls)?;
    // SAFETY: `allocate` suits every subclass. An instance has a `__dict__` only by the flag.
    unsafe {
        (*raw).tp_alloc = Some(constructor::allocate);
        // Below a class that has adopted its layout, CPython copies the offset of a `__dict__`
        // from any ancestor that still has one.
        if (*raw).tp_flags & MANAGED_DICT == 0 && (*raw).tp_dictoffset < 0 {
            (*raw).tp_dictoffset = 0;
        }
    }
    Ok(())
}

#[doc = docstring!("use_python_constructor")]
#[pyfunction]
pub fn use_python_constructor(cls: &Bound<'_, PyType>) -> PyResult<()> {
    let raw = check_subclass(cls)?;
    // SAFETY: the slot is optional.
    unsafe { (*raw).tp_vectorcall = None };
    Ok(())
}

unsafe extern "C" fn copy(object: *mut PyObject, _: *mut PyObject) -> *mut PyObject {
    // SAFETY: the method's descriptor has checked the object's class.
    unsafe {
        let instance = Instance::at(object);
        object_slot(|py| Instance::owning(instance.schema(py), instance.cells(py)?, false))
    }
}

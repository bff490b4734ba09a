//! The slots and descriptors that read and write the fields of a component or an event.

use crate::bindings::model::class::check_subclass;
use crate::bindings::model::instance::Instance;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::GilCell;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::slots::{object_slot, slot};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::ffi::{CString, c_int, c_void};
use std::ptr::null;

/// The definition of a field's descriptor, which is never freed.
struct Definition(*mut ffi::PyGetSetDef);

// SAFETY: a definition is never written, and belongs to no thread.
unsafe impl Send for Definition {}

#[doc = docstring!("add_field")]
#[pyfunction]
pub fn add_field(cls: &Bound<'_, PyType>, name: &str) -> PyResult<()> {
    /// A descriptor does not own its definition, so there is one for each name, kept for good.
    static DEFINITIONS: GilCell<FxHashMap<String, Definition>> =
        GilCell::new(FxHashMap::with_hasher(FxBuildHasher));
    let raw = check_subclass(cls)?;
    let text = CString::new(name)?;
    let interned = PyString::intern(cls.py(), name);
    // SAFETY: the insertion runs no Python code, and the definition outlives the descriptor.
    let descriptor = unsafe {
        let definition = DEFINITIONS
            .get()
            .entry(name.into())
            .or_insert_with(|| {
                Definition(Box::into_raw(Box::new(ffi::PyGetSetDef {
                    name: text.into_raw(),
                    get: Some(get_field),
                    set: Some(set_field),
                    doc: null(),
                    closure: interned.clone().into_ptr().cast(),
                })))
            })
            .0;
        Bound::from_owned_ptr_or_err(cls.py(), ffi::PyDescr_NewGetSet(raw, definition))?
    };
    cls.setattr(interned, descriptor)
}

/// `tp_getattro`, which looks among the fields before the class.
pub unsafe extern "C" fn get_attribute(
    object: *mut PyObject,
    name: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython passes an instance and a name, with the GIL held.
    unsafe {
        let py = Python::assume_attached();
        let instance = Instance::at(object);
        let schema = instance.schema(py).get();
        let Some(field) = schema.position(name) else {
            return ffi::PyObject_GenericGetAttr(object, name);
        };
        // Reading a float is the commonest call of all. This way needs no stack frame.
        if schema.is_float(field)
            && let Some(bits) = instance.word(py, field)
        {
            return ffi::PyFloat_FromDouble(f64::from_bits(bits));
        }
        read_field(instance, field)
    }
}

/// The general way of [`get_attribute`]. It is `extern "C"` so that the call can be a jump.
#[inline(never)]
unsafe extern "C" fn read_field(instance: *const Instance, field: usize) -> *mut PyObject {
    // SAFETY: the caller holds the GIL and the instance.
    unsafe {
        object_slot(
            #[inline(always)]
            |py| (*instance).read(py, field),
        )
    }
}

/// The number of the field that a descriptor stands for.
#[inline(always)]
fn position(instance: &Instance, py: Python<'_>, name: *mut c_void) -> PyResult<usize> {
    let schema = instance.schema(py).get();
    match schema.position(name.cast()) {
        Some(field) => Ok(field),
        None => bail!(
            EcsAttributeError,
            "this object was made as a {}, without that field",
            schema.name
        ),
    }
}

/// The getter of a field's descriptor. `name` is the field's interned name.
unsafe extern "C" fn get_field(object: *mut PyObject, name: *mut c_void) -> *mut PyObject {
    // SAFETY: the descriptor has checked the object's class.
    unsafe {
        let instance = Instance::at(object);
        object_slot(|py| instance.read(py, position(instance, py, name)?))
    }
}

/// The setter of a field's descriptor. `name` is the field's interned name.
unsafe extern "C" fn set_field(
    object: *mut PyObject,
    value: *mut PyObject,
    name: *mut c_void,
) -> c_int {
    // SAFETY: the descriptor has checked the object's class.
    unsafe {
        let py = Python::assume_attached();
        let instance = Instance::at(object);
        let schema = instance.schema(py).get();
        // Assigning a float that nobody watches is the commonest write. This way needs no stack frame.
        if let Some(handle) = instance.handle()
            && let Some(field) = schema.position(name.cast())
            && schema.is_float(field)
            && !value.is_null()
            && ffi::PyFloat_CheckExact(value) != 0
            && handle.write_word(py, field, ffi::PyFloat_AS_DOUBLE(value).to_bits())
        {
            return 0;
        }
        write_field(object, value, name)
    }
}

/// The general way of [`set_field`]. It is `extern "C"` so that the call can be a jump.
#[inline(never)]
unsafe extern "C" fn write_field(
    object: *mut PyObject,
    value: *mut PyObject,
    name: *mut c_void,
) -> c_int {
    // SAFETY: the descriptor has checked the object's class. The value is null for `del`.
    unsafe {
        slot(
            -1,
            #[inline(always)]
            |py| {
                let instance = Instance::at(object);
                let field = position(instance, py, name)?;
                let Some(value) = Borrowed::from_ptr_or_opt(py, value) else {
                    let schema = instance.schema(py).get();
                    let label = match schema.vector(field) {
                        Some(vector) => &vector.label,
                        None => &schema.fields[field].label,
                    };
                    bail!(
                        EcsAttributeError,
                        "cannot delete the field {label}; assign to it instead"
                    );
                };
                instance.write(field, &value).map(|()| 0)
            },
        )
    }
}

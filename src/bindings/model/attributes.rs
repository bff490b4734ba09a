//! The slots and descriptors that read and write the fields of a component or an event.

use crate::bindings::model::class::check_subclass;
use crate::bindings::model::instance::Instance;
use crate::bindings::model::schema::Schema;
use crate::bindings::model::vector_attributes::{get_vector, set_vector};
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
        let Some(field) = schema.field_position(name) else {
            return get_other(object, name);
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

/// [`get_attribute`] for a vector, or for a name that is no field. It is `extern "C"` so that the
/// call can be a jump.
#[inline(never)]
unsafe extern "C" fn get_other(object: *mut PyObject, name: *mut PyObject) -> *mut PyObject {
    // SAFETY: the caller holds the GIL, the instance and the name.
    unsafe {
        let instance = Instance::at(object);
        match instance.schema(Python::assume_attached()).get().vector_named(name) {
            Some(vector) => get_vector(instance, vector),
            None => ffi::PyObject_GenericGetAttr(object, name),
        }
    }
}

/// The general way of [`get_attribute`]. It is `extern "C"` so that the call can be a jump.
#[inline(never)]
unsafe extern "C" fn read_field(instance: *const Instance, field: usize) -> *mut PyObject {
    // SAFETY: the caller holds the GIL and the instance.
    unsafe {
        object_slot(
            #[inline(always)]
            |py| (*instance).read_field(py, field),
        )
    }
}

/// The getter of a field's descriptor. `name` is the field's interned name.
unsafe extern "C" fn get_field(object: *mut PyObject, name: *mut c_void) -> *mut PyObject {
    // SAFETY: the descriptor has checked the object's class.
    unsafe {
        let instance = Instance::at(object);
        object_slot(|py| {
            let schema = instance.schema(py).get();
            match schema.position(name.cast()) {
                Some(field) => instance.read(py, field),
                None => lacks_field(schema),
            }
        })
    }
}

/// The setter of a field's descriptor. `name` is the field's interned name.
unsafe extern "C" fn set_field(
    object: *mut PyObject,
    value: *mut PyObject,
    name: *mut c_void,
) -> c_int {
    // SAFETY: the descriptor has checked the object's class. The value is null for `del`.
    unsafe {
        let py = Python::assume_attached();
        let instance = Instance::at(object);
        let schema = instance.schema(py).get();
        // Assigning a float that nobody watches is the commonest write. This way needs no stack frame.
        if let Some(handle) = instance.handle()
            && let Some(field) = schema.field_position(name.cast())
            && schema.is_float(field)
            && !value.is_null()
            && ffi::PyFloat_CheckExact(value) != 0
            && handle.write_words(py, field, [ffi::PyFloat_AS_DOUBLE(value).to_bits()])
        {
            return 0;
        }
        set_other(object, value, name)
    }
}

/// Chooses the way for any other assignment. It and the three ways are `extern "C"` so that each
/// call can be a jump.
#[inline(never)]
unsafe extern "C" fn set_other(
    object: *mut PyObject,
    value: *mut PyObject,
    name: *mut c_void,
) -> c_int {
    // SAFETY: the caller holds the GIL and the instance. The value is live, or null for `del`.
    unsafe {
        let instance = Instance::at(object);
        let schema = instance.schema(Python::assume_attached()).get();
        if !value.is_null() {
            if let Some(field) = schema.field_position(name.cast()) {
                return write_field(instance, value, field);
            }
            if let Some(vector) = schema.vector_named(name.cast()) {
                return set_vector(instance, value, vector);
            }
        }
        refuse_write(instance, name.cast())
    }
}

/// Assigns to a field that is no vector.
#[inline(never)]
unsafe extern "C" fn write_field(instance: &Instance, value: *mut PyObject, field: usize) -> c_int {
    // SAFETY: the caller holds the GIL and the value.
    unsafe {
        slot(
            -1,
            #[inline(always)]
            |py| instance.write_field(field, &Borrowed::from_ptr(py, value)).map(|()| 0),
        )
    }
}

/// Raises for a `del`, or for an assignment to a field that the instance lacks.
#[cold]
#[inline(never)]
unsafe extern "C" fn refuse_write(instance: &Instance, name: *mut PyObject) -> c_int {
    // SAFETY: the caller holds the GIL.
    unsafe {
        slot(-1, |py| {
            let schema = instance.schema(py).get();
            let Some(field) = schema.position(name) else { return lacks_field(schema) };
            let label = match schema.vector(field) {
                Some(vector) => &vector.label,
                None => &schema.fields[field].label,
            };
            bail!(EcsAttributeError, "cannot delete the field {label}; assign to it instead")
        })
    }
}

/// The error for a descriptor whose field is not one of the instance's.
#[cold]
fn lacks_field<T>(schema: &Schema) -> PyResult<T> {
    bail!(EcsAttributeError, "this object was made as a {}, without that field", schema.name)
}

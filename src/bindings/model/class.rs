//! The base class of components and events, and the slots that make its subclasses quick.

use crate::bindings::model::instance;
use crate::bindings::model::instance::Instance;
use crate::bindings::model::schema::Schema;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::GilCell;
use crate::bindings::runtime::slots::{arguments, object_slot, slot};
use crate::stack;
use crate::storage::{Cell, Kind, Row};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyString, PyTuple, PyType};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::ffi::{CString, c_int, c_void};
use std::ptr::{null, null_mut};

pub fn base_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static BASE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let base = BASE.get_or_try_init(py, || {
        let copy = ffi::PyMethodDef {
            ml_name: c"__copy__".as_ptr(),
            ml_meth: ffi::PyMethodDefPointer { PyCFunction: copy },
            ml_flags: ffi::METH_NOARGS,
            ml_doc: c"__copy__($self, /)\n--\n\nReturn a detached, writable copy.".as_ptr(),
        };
        let methods = Box::leak(Box::new([copy, ffi::PyMethodDef::zeroed()]));
        let mut slots = [
            (ffi::Py_tp_new, new as *mut c_void),
            (ffi::Py_tp_alloc, allocate as _),
            (ffi::Py_tp_dealloc, instance::dealloc as _),
            (ffi::Py_tp_traverse, instance::traverse as _),
            (ffi::Py_tp_clear, instance::clear as _),
            (ffi::Py_tp_getattro, get_attribute as _),
            (ffi::Py_tp_richcompare, compare as _),
            (ffi::Py_tp_hash, hash as _),
            (ffi::Py_tp_methods, methods.as_mut_ptr().cast()),
            (0, null_mut()),
        ]
        .map(|(slot, pfunc)| ffi::PyType_Slot { slot, pfunc });
        let mut spec = ffi::PyType_Spec {
            name: c"ecsreact._core.Instance".as_ptr(),
            basicsize: size_of::<Instance>() as c_int,
            itemsize: 0,
            flags: (ffi::Py_TPFLAGS_DEFAULT | ffi::Py_TPFLAGS_BASETYPE | ffi::Py_TPFLAGS_HAVE_GC)
                as _,
            slots: slots.as_mut_ptr(),
        };
        // SAFETY: each slot has the signature that CPython expects, and the list ends with a zero.
        let class = unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyType_FromSpec(&mut spec)) };
        PyResult::Ok(class?.cast_into::<PyType>()?.unbind())
    })?;
    Ok(base.bind(py))
}

fn check_subclass(class: &Bound<'_, PyType>) -> PyResult<*mut ffi::PyTypeObject> {
    let base = base_class(class.py())?;
    // SAFETY: both are live types.
    if unsafe { ffi::PyType_IsSubtype(class.as_type_ptr(), base.as_type_ptr()) } == 0 {
        bail!(EcsTypeError, "{} does not derive from Component or Event", class.name()?);
    }
    Ok(class.as_type_ptr())
}

/// Gives a class its quick slots, and says whether its instances hold their fields and no more.
/// `is_direct` says that its constructor only stores its arguments.
pub fn tune_class(class: &Bound<'_, PyType>, is_direct: bool) -> PyResult<bool> {
    let raw = check_subclass(class)?;
    let is_zero = |name| PyResult::Ok(class.getattr(name)?.extract::<isize>()? == 0);
    let has_no_extras = is_zero("__dictoffset__")? && is_zero("__weakrefoffset__")?;
    // SAFETY: the class is a heap type with the base's layout, and the slots suit that.
    unsafe {
        let is_bare = has_no_extras && (*raw).tp_basicsize as usize == size_of::<Instance>();
        if is_bare {
            (*raw).tp_dealloc = Some(instance::dealloc);
        }
        if is_direct {
            (*raw).tp_vectorcall = Some(construct);
            // Before 3.12, a metaclass written in Python does not inherit this flag from `type`.
            (*ffi::Py_TYPE(raw.cast())).tp_flags |= ffi::Py_TPFLAGS_HAVE_VECTORCALL;
        }
        Ok(is_bare)
    }
}

/// Must be called on every subclass: CPython gives each an allocator that leaves it blank.
#[pyfunction]
pub fn set_allocator(cls: &Bound<'_, PyType>) -> PyResult<()> {
    let raw = check_subclass(cls)?;
    // SAFETY: `allocate` suits every subclass.
    unsafe { (*raw).tp_alloc = Some(allocate) };
    Ok(())
}

/// Libraries that build dataclasses, msgspec among them, allocate one without calling `__new__`.
unsafe extern "C" fn allocate(class: *mut ffi::PyTypeObject, _: isize) -> *mut PyObject {
    // SAFETY: `new` ignores its arguments.
    unsafe { new(class, null_mut(), null_mut()) }
}

/// Makes calls of the class go through `__new__` and `__init__` again.
#[pyfunction]
pub fn use_python_constructor(cls: &Bound<'_, PyType>) -> PyResult<()> {
    let raw = check_subclass(cls)?;
    // SAFETY: the slot is optional.
    unsafe { (*raw).tp_vectorcall = None };
    Ok(())
}

/// The definition of a field's descriptor, which is never freed.
struct Definition(*mut ffi::PyGetSetDef);

// SAFETY: a definition is never written, and belongs to no thread.
unsafe impl Send for Definition {}

/// Gives the class a descriptor for one field.
#[pyfunction]
pub fn add_field(cls: &Bound<'_, PyType>, name: &str) -> PyResult<()> {
    /// A descriptor does not own its definition, so there is one for each name, kept for good.
    static DEFINITIONS: GilCell<FxHashMap<String, Definition>> =
        GilCell::new(FxHashMap::with_hasher(FxBuildHasher));
    let (raw, text) = (check_subclass(cls)?, CString::new(name)?);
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

unsafe extern "C" fn new(
    class: *mut ffi::PyTypeObject,
    _: *mut PyObject,
    _: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: CPython passes a live class, with the GIL held.
    unsafe {
        object_slot(|py| {
            let schema = Schema::of(&Borrowed::from_ptr(py, class.cast()))?;
            check_subclass(schema.get().class.bind(py))?;
            Instance::owning(
                &schema,
                schema.get().fields.iter().map(|field| field.blank()).collect(),
                false,
            )
        })
    }
}

/// Calls the class, when its generated `__init__` would only store the arguments.
unsafe extern "C" fn construct(
    class: *mut PyObject,
    first: *const *mut PyObject,
    flags: usize,
    names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: the vectorcall protocol: positional arguments, then one for each of a tuple of names.
    unsafe {
        object_slot(|py| {
            let class = Borrowed::from_ptr(py, class);
            let names =
                Borrowed::from_ptr_or_opt(py, names).map(|names| names.cast_unchecked::<PyTuple>());
            let names = names.as_deref().map_or(&[][..], |names| names.as_slice());
            let count = ffi::PyVectorcall_NARGS(flags) as usize;
            let (positional, named) = arguments(first, count + names.len()).split_at(count);
            let schema = Schema::of(&class)?;
            let fields = &schema.get().fields;
            if names.is_empty() && count == fields.len() {
                return Instance::filled(
                    &schema,
                    false,
                    #[inline(always)]
                    |cells| {
                        for (field, value) in fields.iter().zip(positional) {
                            cells.push(field.cell_of(value)?);
                        }
                        Ok(())
                    },
                );
            }
            let mut cells = Row::new();
            if !bind(&schema, positional, names, named, &mut cells)? {
                return call_in_python(&class, positional, names, named);
            }
            Instance::owning(&schema, cells, false)
        })
    }
}

/// Fills `cells` from arguments and defaults, unless the arguments do not fit the fields.
fn bind(
    schema: &Bound<'_, Schema>,
    positional: &[Bound<'_, PyAny>],
    names: &[Bound<'_, PyAny>],
    named: &[Bound<'_, PyAny>],
    cells: &mut Row<crate::bindings::runtime::object::Obj>,
) -> PyResult<bool> {
    let (py, schema) = (schema.py(), schema.get());
    let given = |at: usize| {
        let by_name = || names.iter().position(|name| name.is(&schema.fields[at].name));
        positional.get(at).or_else(|| by_name().map(|found| &named[found]))
    };
    let fields = || schema.fields.iter().enumerate();
    if (0..schema.fields.len()).filter_map(given).count() != positional.len() + named.len()
        || fields().any(|(at, field)| {
            given(at).is_none() && field.default.is_none() && field.factory.is_none()
        })
    {
        return Ok(false);
    }
    for (at, field) in fields() {
        cells.push(match (given(at), &field.factory) {
            (Some(value), _) => field.cell_of(value)?,
            (None, Some(factory)) => field.cell_of(&factory.bind(py).call0()?)?,
            (None, None) => field.blank(),
        });
    }
    Ok(true)
}

#[cold]
fn call_in_python<'py>(
    class: &Bound<'py, PyAny>,
    positional: &[Bound<'py, PyAny>],
    names: &[Bound<'py, PyAny>],
    named: &[Bound<'py, PyAny>],
) -> PyResult<Bound<'py, PyAny>> {
    let keywords = PyDict::new(class.py());
    names.iter().zip(named).try_for_each(|(name, value)| keywords.set_item(name, value))?;
    let instance = class.call_method1("__new__", (class,))?;
    instance.call_method("__init__", PyTuple::new(class.py(), positional)?, Some(&keywords))?;
    Ok(instance)
}

unsafe extern "C" fn get_attribute(object: *mut PyObject, name: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython passes an instance and a name, with the GIL held.
    unsafe {
        let (instance, py) = (Instance::at(object), Python::assume_attached());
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

unsafe extern "C" fn get_field(object: *mut PyObject, name: *mut c_void) -> *mut PyObject {
    // SAFETY: the descriptor has checked the object's class.
    unsafe {
        object_slot(|py| Instance::at(object).read(py, position(Instance::at(object), py, name)?))
    }
}

unsafe extern "C" fn set_field(
    object: *mut PyObject,
    value: *mut PyObject,
    name: *mut c_void,
) -> c_int {
    // SAFETY: the descriptor has checked the object's class.
    unsafe {
        let (instance, py) = (Instance::at(object), Python::assume_attached());
        if let (Some(handle), Some(field)) =
            (instance.handle(), instance.schema(py).get().position(name.cast()))
            && instance.schema(py).get().is_float(field)
            && !value.is_null()
            && ffi::PyFloat_CheckExact(value) != 0
            && handle.write_word(py, field, ffi::PyFloat_AS_DOUBLE(value).to_bits())
        {
            return 0;
        }
        write_field(object, value, name)
    }
}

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
                    let label = &instance.schema(py).get().fields[field].label;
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

unsafe extern "C" fn copy(object: *mut PyObject, _: *mut PyObject) -> *mut PyObject {
    // SAFETY: the method's descriptor has checked the object's class.
    unsafe {
        let instance = Instance::at(object);
        object_slot(|py| Instance::owning(instance.schema(py), instance.cells(py)?, false))
    }
}

/// Like a dataclass's `==`, but NaN equals NaN: there, the one NaN object would equal itself.
unsafe extern "C" fn compare(a: *mut PyObject, b: *mut PyObject, operator: c_int) -> *mut PyObject {
    // SAFETY: CPython passes an instance and a live object, with the GIL held.
    unsafe {
        object_slot(|py| {
            let (a, b) = (Instance::at(a), Borrowed::from_ptr(py, b));
            let schema = a.schema(py).get();
            let (Some(b), ffi::Py_EQ | ffi::Py_NE) = (Instance::of(&b, schema), operator) else {
                return Ok(py.NotImplemented().into_bound(py));
            };
            let mut equal = true;
            for (field, (a, b)) in schema.fields.iter().zip(a.cells(py)?.iter().zip(&b.cells(py)?))
            {
                equal = equal
                    && match (a, b) {
                        (Cell::Bits(a), Cell::Bits(b))
                            if matches!(field.kind, Kind::F64 | Kind::F32) =>
                        {
                            let (a, b) = (field.kind.float(*a), field.kind.float(*b));
                            a == b || a.is_nan() && b.is_nan()
                        }
                        (Cell::Object(a), Cell::Object(b)) => {
                            a.as_ptr() == b.as_ptr()
                                || stack::with_room(|| a.bind(py).eq(b.bind(py)))?
                        }
                        _ => a.same(b),
                    };
            }
            Ok(PyBool::new(py, equal == (operator == ffi::Py_EQ)).to_owned().into_any())
        })
    }
}

unsafe extern "C" fn hash(object: *mut PyObject) -> ffi::Py_hash_t {
    // SAFETY: CPython passes an instance, with the GIL held.
    unsafe {
        slot(-1, |py| {
            let (instance, mut values) = (Instance::at(object), Vec::new());
            for (field, cell) in instance.schema(py).get().fields.iter().zip(&instance.cells(py)?) {
                let value = field.value_of(py, cell)?;
                // A NaN hashes by its address.
                if !value.cast::<PyFloat>().is_ok_and(|float| float.value().is_nan()) {
                    values.push(value);
                }
            }
            let values = PyTuple::new(py, values)?;
            // CPython guards comparisons against deep nesting, but not hashes.
            if ffi::Py_EnterRecursiveCall(c" while hashing a component".as_ptr()) != 0 {
                return Err(PyErr::fetch(py));
            }
            let hash = stack::with_room(|| values.hash());
            ffi::Py_LeaveRecursiveCall();
            hash
        })
    }
}

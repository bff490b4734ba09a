//! Builds the four Python classes from their slots, methods and attributes.

use super::constructor::{self, Call};
use super::layout::{self, Vector, borrow};
use super::{AXIS_NAMES, VectorClass, arithmetic, geometry, operands};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::heap_type::HeapType;
use crate::bindings::runtime::macros::{c_text, docstring};
use crate::bindings::runtime::slots::{object_slot, slot};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyTuple, PyType};
use std::ffi::{c_int, c_void};

/// Above the priority of NumPy's scalars, which then leave an operator to the vector, and below
/// that of its arrays, which do not.
const ARRAY_PRIORITY: f64 = -1.0;

static CLASSES: PyOnceLock<[Py<PyType>; 4]> = PyOnceLock::new();

/// Makes the classes, and adds them to the module.
pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    operands::prepare(py)?;
    CLASSES.get_or_try_init(py, || {
        let [vec2, vec3, ivec2, ivec3] = VectorClass::ALL.map(|class| build(py, class));
        PyResult::Ok([vec2?, vec3?, ivec2?, ivec3?])
    })?;
    for class in VectorClass::ALL {
        module.add(class.name(), class.type_object(py))?;
    }
    Ok(())
}

/// The classes, in the order of [`VectorClass`].
#[inline]
pub fn all(py: Python<'_>) -> &[Py<PyType>; 4] {
    CLASSES.get(py).expect("the classes are made when the module is imported")
}

fn build(py: Python<'_>, class: VectorClass) -> PyResult<Py<PyType>> {
    let (name, doc) = match class {
        VectorClass::Vec2 => (c"ecsreact.Vec2", c_text!(docstring!("Vec2"))),
        VectorClass::Vec3 => (c"ecsreact.Vec3", c_text!(docstring!("Vec3"))),
        VectorClass::IVec2 => (c"ecsreact.IVec2", c_text!(docstring!("IVec2"))),
        VectorClass::IVec3 => (c"ecsreact.IVec3", c_text!(docstring!("IVec3"))),
    };
    let tuple = py.get_type::<PyTuple>();
    // SAFETY: `tuple` is a live type.
    let hash = unsafe { ffi::PyType_GetSlot(tuple.as_type_ptr(), ffi::Py_tp_hash) };
    let slots = [
        (ffi::Py_tp_new, constructor::new as *mut c_void),
        (ffi::Py_tp_dealloc, layout::free as _),
        (ffi::Py_tp_repr, repr as _),
        (ffi::Py_tp_setattro, refuse_assignment as _),
        (ffi::Py_tp_richcompare, arithmetic::compare as _),
        (ffi::Py_tp_hash, hash),
        (ffi::Py_nb_add, arithmetic::add as _),
        (ffi::Py_nb_subtract, arithmetic::subtract as _),
        (ffi::Py_nb_multiply, arithmetic::multiply as _),
        (ffi::Py_nb_true_divide, arithmetic::divide as _),
        (ffi::Py_nb_floor_divide, arithmetic::floor_divide as _),
        (ffi::Py_nb_remainder, arithmetic::remainder as _),
        (ffi::Py_nb_negative, arithmetic::negate as _),
        (ffi::Py_nb_bool, arithmetic::is_nonzero as _),
        (ffi::Py_tp_methods, methods(class).leak().as_mut_ptr().cast()),
        (ffi::Py_tp_members, members(class).leak().as_mut_ptr().cast()),
    ];
    // The size, and the support for the collector, are inherited from `tuple`.
    let heap_type = HeapType { name, doc, base: &tuple, size: 0, flags: 0, slots: &slots };
    // SAFETY: the slots suit a tuple, and the methods and the members were leaked.
    let built = unsafe { heap_type.build() }?;
    built.setattr("__match_args__", PyTuple::new(py, &AXIS_NAMES[..class.axes()])?)?;
    built.setattr("__array_priority__", ARRAY_PRIORITY)?;
    // SAFETY: the class is a heap type, which has sequence slots of its own, and is not yet in use.
    unsafe {
        let raw = built.as_type_ptr();
        (*raw).tp_vectorcall = Some(constructor::construct);
        // Otherwise `+` and `*` would fall back on joining and repeating tuples.
        (*(*raw).tp_as_sequence).sq_concat = None;
        (*(*raw).tp_as_sequence).sq_repeat = None;
        (*raw).tp_flags |= ffi::Py_TPFLAGS_IMMUTABLETYPE;
    }
    Ok(built.unbind())
}

/// The axes as attributes. The interpreter reads a member without making a call.
fn members(class: VectorClass) -> Vec<ffi::PyMemberDef> {
    let names = [c"x", c"y", c"z"].into_iter().take(class.axes());
    let members = names.enumerate().map(|(axis, name)| ffi::PyMemberDef {
        name: name.as_ptr(),
        type_code: ffi::Py_T_OBJECT_EX,
        offset: layout::item_offset(axis) as isize,
        flags: ffi::Py_READONLY,
        doc: std::ptr::null(),
    });
    members.chain([ffi::PyMemberDef::default()]).collect()
}

/// Defines a method that takes no argument, or one by position.
macro_rules! method {
    ($name:literal($($argument:ident)?), $body:path, $doc:expr) => {{
        unsafe extern "C" fn call(vector: *mut PyObject, _given: *mut PyObject) -> *mut PyObject {
            $(let $argument = _given;)?
            // SAFETY: CPython passes a live vector and the declared argument, under the GIL.
            unsafe { object_slot(|_| $body(Vector::receiver(&vector) $(, borrow(&$argument))?)) }
        }
        let parameters: &[&str] = &[$(stringify!($argument))?];
        ffi::PyMethodDef {
            ml_name: c_text!($name).as_ptr(),
            ml_meth: ffi::PyMethodDefPointer { PyCFunction: call },
            ml_flags: if parameters.is_empty() { ffi::METH_NOARGS } else { ffi::METH_O },
            ml_doc: c_text!($name, "($self, ", $(stringify!($argument), ", ",)? "/)\n--\n\n", $doc)
                .as_ptr(),
        }
    }};
}

/// Defines a method that takes keywords.
macro_rules! keyword_method {
    ($name:literal, $parameters:literal, $body:path, $doc:expr) => {{
        unsafe extern "C" fn call(
            vector: *mut PyObject,
            first: *const *mut PyObject,
            count: isize,
            names: *mut PyObject,
        ) -> *mut PyObject {
            // SAFETY: CPython passes a live vector and a vectorcall's arguments, under the GIL.
            unsafe {
                let call = Call::new(first, count as usize, names);
                object_slot(|_| $body(Vector::receiver(&vector), &call))
            }
        }
        ffi::PyMethodDef {
            ml_name: c_text!($name).as_ptr(),
            ml_meth: ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: call },
            ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
            ml_doc: c_text!($name, "($self, /, ", $parameters, ")\n--\n\n", $doc).as_ptr(),
        }
    }};
}

// The four classes have the same docstrings for the methods that they share.
fn methods(class: VectorClass) -> Vec<ffi::PyMethodDef> {
    let mut methods = vec![
        method!("length"(), geometry::length, docstring!("Vec2.length")),
        method!("length_squared"(), geometry::length_squared, docstring!("Vec2.length_squared")),
        method!("distance_to"(other), geometry::distance_to, docstring!("Vec2.distance_to")),
        method!("dot"(other), geometry::dot, docstring!("Vec2.dot")),
        method!("normalized"(), geometry::normalized, docstring!("Vec2.normalized")),
        keyword_method!("replace", "**axes", constructor::replace, docstring!("Vec2.replace")),
        method!("__reduce__"(), reduce, "Return the class and its arguments, for pickle and copy."),
    ];
    if class.axes() == 2 {
        methods.extend([
            method!("angle"(), geometry::angle, docstring!("Vec2.angle")),
            keyword_method!("rotated", "radians", rotated, docstring!("Vec2.rotated")),
        ]);
    } else {
        methods.push(method!("cross"(other), geometry::cross, docstring!("Vec3.cross")));
    }
    methods.push(ffi::PyMethodDef::zeroed());
    methods
}

fn rotated<'py>(vector: Vector<'_, 'py>, call: &Call<'_, 'py>) -> PyResult<Any<'py>> {
    match (call.positional, call.names) {
        ([radians], []) => geometry::rotated(vector, radians),
        ([], [name]) if name.eq("radians")? => geometry::rotated(vector, &call.named[0]),
        _ => bail!(EcsTypeError, "rotated() takes one angle in radians, as in rotated(math.pi)"),
    }
}

fn reduce<'py>(vector: Vector<'_, 'py>) -> PyResult<Any<'py>> {
    let py = vector.py();
    let recipe = (vector.class().type_object(py), PyTuple::new(py, vector.items())?);
    Ok(recipe.into_pyobject(py)?.into_any())
}

unsafe extern "C" fn repr(vector: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython passes a live vector, under the GIL.
    unsafe {
        object_slot(|py| {
            let vector = Vector::receiver(&vector);
            let items = PyTuple::new(py, vector.items())?.repr()?;
            Ok(PyString::new(py, &format!("{}{items}", vector.class().name())).into_any())
        })
    }
}

unsafe extern "C" fn refuse_assignment(
    vector: *mut PyObject,
    name: *mut PyObject,
    value: *mut PyObject,
) -> c_int {
    // SAFETY: CPython passes a live vector, a name, and a value or null, under the GIL.
    unsafe {
        slot(-1, |_| {
            let class = Vector::receiver(&vector).class();
            let example = match constructor::axis_named(class, borrow(&name)) {
                Some(axis) if !value.is_null() => {
                    format!("{}={}", AXIS_NAMES[axis], shown(borrow(&value)))
                }
                _ => "x=1".to_owned(),
            };
            bail!(
                EcsAttributeError,
                "{} is immutable; assign a new vector, as in \
                 body.pos = body.pos.replace({example})",
                class.name()
            )
        })
    }
}

//! The methods of `World` that take their arguments straight from the interpreter's stack.

use crate::bindings::calls::looking;
use crate::bindings::calls::sink::{none, submit};
use crate::bindings::calls::{entities, relations};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::macros::{c_text, docstring};
use crate::bindings::runtime::slots::{arguments, object_slot};
use crate::world::Op;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;
use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

/// A method's definition, in the form that CPython reads.
struct Method(ffi::PyMethodDef);

// SAFETY: a definition is never written, and points only to constants.
unsafe impl Sync for Method {}

/// The error for a wrong number of arguments. `doc` starts with the method's signature.
#[cold]
fn miscounted<T>(doc: &CStr, count: usize) -> PyResult<T> {
    let doc = doc.to_string_lossy();
    let signature = doc.lines().next().unwrap_or_default().replace("$self, ", "");
    bail!(EcsTypeError, "{count} arguments do not fit {signature}")
}

/// Defines a method. A `fixed` function takes an array of its arguments, and a `variadic` one takes
/// an array of the first ones and a slice of the rest.
macro_rules! method {
    (@call fixed $function:expr, $world:ident, $all:ident) => {
        $all.try_into().ok().map(|fixed| $function($world, fixed))
    };
    (@call variadic $function:expr, $world:ident, $all:ident) => {
        $all.split_first_chunk().map(|(fixed, rest)| $function($world, fixed, rest))
    };
    ($arity:ident $name:literal, $signature:literal, $function:expr) => {{
        // CPython takes the signature from before the `--`.
        const DOC: &CStr = c_text!(
            $name, "($self, ", $signature, ")\n--\n\n",
            docstring!(concat!("WorldBase.", $name)),
        );
        unsafe extern "C" fn call(
            world: *mut PyObject,
            first: *mut *mut PyObject,
            count: isize,
        ) -> *mut PyObject {
            // SAFETY: the descriptor has checked the receiver's class, and the arguments are live.
            unsafe {
                object_slot(|py| {
                    let world: &World<'_> = &Borrowed::from_ptr(py, world).cast_unchecked();
                    let all = arguments(first, count as usize);
                    method!(@call $arity $function, world, all)
                        .unwrap_or_else(|| miscounted(DOC, all.len()))
                })
            }
        }
        Method(ffi::PyMethodDef {
            ml_name: c_text!($name).as_ptr(),
            ml_meth: ffi::PyMethodDefPointer { PyCFunctionFast: call },
            ml_flags: ffi::METH_FASTCALL,
            ml_doc: DOC.as_ptr(),
        })
    }};
}

fn tick<'py>(world: &World<'py>, _: &[Any<'py>; 0]) -> PyResult<Any<'py>> {
    if world.get().has_deep_types.load(Relaxed) {
        return looking::tick(world).map(|()| none(world));
    }
    submit(world, &mut Op::Tick)
}

static METHODS: &[Method] = &[
    method!(variadic "spawn", "/, *components", entities::spawn),
    method!(fixed "despawn", "entity, /", entities::despawn),
    method!(variadic "add", "entity, /, *components", entities::add),
    method!(variadic "set", "entity, /, *components", entities::set),
    method!(variadic "remove", "entity, /, *types", entities::remove),
    method!(fixed "get", "entity, type, /", entities::get::<true>),
    method!(fixed "try_get", "entity, type, /", entities::get::<false>),
    method!(variadic "has", "entity, /, *types", entities::has),
    method!(fixed "relate", "entity, relation, target, /", relations::relate),
    method!(variadic "unrelate", "entity, relation, target=..., /", relations::unrelate),
    method!(fixed "trigger", "entity, event, /", entities::trigger),
    method!(fixed "tick", "/", tick),
];

// The interpreter takes its shortest way into a method only when the receiver is of exactly the
// class that has it, so a subclass gets these methods again.
#[doc = docstring!("add_fast_methods")]
#[pyfunction]
pub fn add_fast_methods(cls: &Bound<'_, PyType>) -> PyResult<()> {
    if !cls.is_subclass_of::<WorldBase>()? {
        bail!(EcsTypeError, "{} is not a world", cls.name()?);
    }
    for Method(definition) in METHODS {
        // SAFETY: the definition is a constant, which CPython only reads.
        unsafe {
            let method = ffi::PyDescr_NewMethod(
                cls.as_type_ptr(),
                std::ptr::from_ref(definition).cast_mut(),
            );
            let name = CStr::from_ptr(definition.ml_name).to_string_lossy();
            cls.setattr(&*name, Bound::from_owned_ptr_or_err(cls.py(), method)?)?;
        }
    }
    Ok(())
}

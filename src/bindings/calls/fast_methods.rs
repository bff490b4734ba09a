//! The methods of `World` that take their arguments straight from the interpreter's stack.

use crate::bindings::calls::sink::done;
use crate::bindings::calls::{entities, relations};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::slots::{arguments, object_slot};
use crate::world::Op;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;
use std::ffi::CStr;

struct Method(ffi::PyMethodDef);

// SAFETY: a definition is never written, and points only to constants.
unsafe impl Sync for Method {}

#[cold]
fn miscounted<T>(signature: &CStr, count: usize) -> PyResult<T> {
    let signature = signature.to_string_lossy();
    let signature = signature.lines().next().unwrap_or_default().replace("$self, ", "");
    bail!(EcsTypeError, "{count} arguments do not fit {signature}")
}

/// `fixed` functions take an array of arguments, and `open` ones a slice of the rest too.
macro_rules! method {
    (@call fixed $function:expr, $world:ident, $all:ident) => {
        $all.try_into().ok().map(|fixed| $function($world, fixed))
    };
    (@call open $function:expr, $world:ident, $all:ident) => {
        $all.split_first_chunk().map(|(fixed, rest)| $function($world, fixed, rest))
    };
    ($arity:ident $name:literal, $signature:literal, $function:expr, $doc:literal) => {{
        const fn text(bytes: &'static str) -> &'static CStr {
            match CStr::from_bytes_with_nul(bytes.as_bytes()) {
                Ok(text) => text,
                Err(_) => panic!("a NUL inside a docstring"),
            }
        }
        const DOC: &CStr = text(concat!($name, "($self, ", $signature, ")\n--\n\n", $doc, "\0"));
        unsafe extern "C" fn call(world: *mut PyObject, first: *mut *mut PyObject, count: isize) -> *mut PyObject {
            // SAFETY: the descriptor has checked the receiver's class, and the arguments are live.
            unsafe {
                object_slot(|py| {
                    let world: &World<'_> = &Borrowed::from_ptr(py, world).cast_unchecked();
                    let all = arguments(first, count as usize);
                    method!(@call $arity $function, world, all).unwrap_or_else(|| miscounted(DOC, all.len()))
                })
            }
        }
        Method(ffi::PyMethodDef {
            ml_name: text(concat!($name, "\0")).as_ptr(),
            ml_meth: ffi::PyMethodDefPointer { PyCFunctionFast: call },
            ml_flags: ffi::METH_FASTCALL,
            ml_doc: DOC.as_ptr(),
        })
    }};
}

fn tick<'py>(world: &World<'py>, _: &[Any<'py>; 0]) -> PyResult<Any<'py>> {
    done(world, &mut Op::Tick)
}

static METHODS: &[Method] = &[
    method!(open "spawn", "/, *components", entities::spawn,
        "Create an entity from component instances and tag classes, and return its id."),
    method!(fixed "despawn", "entity, /", entities::despawn,
        "Destroy an entity. If it is already dead, nothing happens."),
    method!(open "add", "entity, /, *components", entities::add,
        "Add components and tags. Raises `ComponentExistsError` if a component is there."),
    method!(open "set", "entity, /, *components", entities::set,
        "Add or replace components, all fields at once, and add tags."),
    method!(open "remove", "entity, /, *types", entities::remove,
        "Remove components and tags by class. Those that are absent are ignored."),
    method!(fixed "get", "entity, type, /", entities::get::<true>,
        "Return a live handle to a component: assigning to its fields writes to the world."),
    method!(fixed "try_get", "entity, type, /", entities::get::<false>,
        "Like `get`, but return `None` if the component is absent or the entity is dead."),
    method!(open "has", "entity, /, *types", entities::has,
        "Tell whether the entity is alive and has all of these components and tags."),
    method!(fixed "relate", "entity, relation, target, /", relations::relate,
        "Add an edge from an entity to a target. An exclusive relation loses its old edge."),
    method!(open "unrelate", "entity, relation, target=..., /", relations::unrelate,
        "Remove the edge to a target, or with the target left out, all of that relation."),
    method!(fixed "trigger", "entity, event, /", entities::trigger,
        "Announce an event to the observers that match the entity now."),
    method!(fixed "tick", "/", tick,
        "Publish this tick's changes to every subscription, then advance `current_tick`."),
];

/// Puts the methods on the class itself: the interpreter takes its shortest way into a method only
/// when the receiver is of exactly the class that has it.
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

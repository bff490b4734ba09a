//! The slots that make a component or an event.

use crate::bindings::convert::field::Field;
use crate::bindings::model::class::check_subclass;
use crate::bindings::model::instance::Instance;
use crate::bindings::model::schema::Schema;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::slots::{arguments, object_slot};
use crate::shortcuts;
use crate::storage::Row;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;
use std::ptr::null_mut;

/// `tp_alloc`. Libraries that build dataclasses, msgspec among them, allocate one without calling
/// `__new__`.
pub unsafe extern "C" fn allocate(class: *mut ffi::PyTypeObject, _: isize) -> *mut PyObject {
    // SAFETY: `new` ignores its arguments.
    unsafe { new(class, null_mut(), null_mut()) }
}

/// `__new__`, which gives each field a blank value for `__init__` to replace.
pub unsafe extern "C" fn new(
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

/// `tp_vectorcall`, for a class whose generated `__init__` would only store the arguments.
pub unsafe extern "C" fn construct(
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
            if shortcuts::ENABLED
                && names.is_empty()
                && count == fields.len()
                && schema.get().vectors().is_empty()
            {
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
            if !bind_arguments(&schema, positional, names, named, &mut cells)? {
                return call_in_python(&class, positional, names, named);
            }
            Instance::owning(&schema, cells, false)
        })
    }
}

/// Fills `cells` from arguments and defaults, and says whether the arguments fit the fields.
fn bind_arguments(
    schema: &Bound<'_, Schema>,
    positional: &[Bound<'_, PyAny>],
    names: &[Bound<'_, PyAny>],
    named: &[Bound<'_, PyAny>],
    cells: &mut Row<Obj>,
) -> PyResult<bool> {
    let py = schema.py();
    let schema = schema.get();
    if !schema.vectors().is_empty() {
        return bind_with_vectors(py, schema, positional, names, named, cells);
    }
    let given = |at: usize| {
        let by_name = || names.iter().position(|name| name.is(&schema.fields[at].name));
        positional.get(at).or_else(|| by_name().map(|found| &named[found]))
    };
    let fields = || schema.fields.iter().enumerate();
    let used_count = (0..schema.fields.len()).filter_map(given).count();
    let lacks_a_value = |(at, field): (usize, &Field)| {
        given(at).is_none() && field.default.is_none() && field.factory.is_none()
    };
    if used_count != positional.len() + named.len() || fields().any(lacks_a_value) {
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

/// [`bind_arguments`] for a class in which one argument may fill several cells.
#[inline(never)]
fn bind_with_vectors(
    py: Python<'_>,
    schema: &Schema,
    positional: &[Bound<'_, PyAny>],
    names: &[Bound<'_, PyAny>],
    named: &[Bound<'_, PyAny>],
    cells: &mut Row<Obj>,
) -> PyResult<bool> {
    let mut used_count = 0;
    let mut sources = SmallVec::<[_; 8]>::new();
    for (at, &number) in schema.declared.iter().enumerate() {
        let (name, fields, factory) = match schema.vector(number) {
            Some(vector) => (&vector.name, vector.axes.clone(), &vector.factory),
            None => {
                (&schema.fields[number].name, number..number + 1, &schema.fields[number].factory)
            }
        };
        let by_name = || names.iter().position(|given| given.is(name));
        let given = positional.get(at).or_else(|| by_name().map(|found| &named[found]));
        if given.is_none() && factory.is_none() && schema.fields[fields.start].default.is_none() {
            return Ok(false);
        }
        used_count += usize::from(given.is_some());
        sources.push((number, fields, given, factory));
    }
    if used_count != positional.len() + named.len() {
        return Ok(false);
    }
    for (number, fields, given, factory) in sources {
        let made;
        let value = match (given, factory) {
            (Some(value), _) => value,
            (None, Some(factory)) => {
                made = factory.bind(py).call0()?;
                &made
            }
            (None, None) => {
                cells.extend(schema.fields[fields].iter().map(Field::blank));
                continue;
            }
        };
        match schema.vector(number) {
            Some(vector) => cells.extend(vector.cells(vector.words_of(&schema.fields, value)?)),
            None => cells.push(schema.fields[number].cell_of(value)?),
        }
    }
    Ok(true)
}

/// Calls `__new__` and `__init__`, so that Python words the error for arguments that do not fit.
#[cold]
fn call_in_python<'py>(
    class: &Bound<'py, PyAny>,
    positional: &[Bound<'py, PyAny>],
    names: &[Bound<'py, PyAny>],
    named: &[Bound<'py, PyAny>],
) -> PyResult<Bound<'py, PyAny>> {
    let keywords = PyDict::new(class.py());
    for (name, value) in names.iter().zip(named) {
        keywords.set_item(name, value)?;
    }
    let instance = class.call_method1("__new__", (class,))?;
    instance.call_method("__init__", PyTuple::new(class.py(), positional)?, Some(&keywords))?;
    Ok(instance)
}

//! A Python object as the core stores it, and the rule for when storing one is a change.

use super::release::release;
use crate::storage::{Cell, Column, Object};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit, ffi};
use rustc_hash::FxHashSet;
use std::cmp::Ordering;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A reference to a Python object.
///
/// Cloning and dropping one needs the GIL. Making one needs it too, and it is neither `Send` nor
/// `Sync`, so it cannot be taken to where the GIL is not held.
pub struct Obj {
    object: ManuallyDrop<Py<PyAny>>,
    /// 0 if the object compares by value. Otherwise it tells one assignment from every other.
    serial: u64,
    _needs_gil: PhantomData<*const ()>,
}

static ENUM: PyOnceLock<Py<PyType>> = PyOnceLock::new();

pub fn prepare(py: Python<'_>) -> PyResult<()> {
    ENUM.import(py, "enum", "Enum").map(drop)
}

#[inline]
fn next_serial() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    // The GIL orders the callers.
    let serial = LAST.load(Relaxed) + 1;
    LAST.store(serial, Relaxed);
    serial
}

#[inline(always)]
fn attached<'py>() -> Python<'py> {
    // SAFETY: an `Obj` is only used while holding the GIL.
    unsafe { Python::assume_attached() }
}

impl Obj {
    #[inline]
    fn new(object: Py<PyAny>, serial: u64) -> Self {
        Self { object: ManuallyDrop::new(object), serial, _needs_gil: PhantomData }
    }

    /// The result of assigning `object` to a field.
    #[inline]
    pub fn assigned(object: &Bound<'_, PyAny>) -> Self {
        let serial = if compares_by_value(object) { 0 } else { next_serial() };
        Self::new(object.clone().unbind(), serial)
    }

    /// A reference that is never compared.
    #[inline]
    pub fn held(object: &Bound<'_, PyAny>) -> Self {
        Self::new(object.clone().unbind(), u64::MAX)
    }

    /// The result of assigning this object again.
    #[inline]
    pub fn reassigned(&self) -> Self {
        let mut again = self.clone();
        if again.serial != 0 {
            again.serial = next_serial();
        }
        again
    }

    #[inline(always)]
    pub fn bind<'py>(&self, py: Python<'py>) -> &Bound<'py, PyAny> {
        self.object.bind(py)
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *mut ffi::PyObject {
        self.object.as_ptr()
    }

    pub fn visit(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&*self.object)
    }
}

#[inline]
pub fn reassigned(cell: &Cell<Obj>) -> Cell<Obj> {
    match cell {
        Cell::Bits(bits) => Cell::Bits(*bits),
        Cell::Object(object) => Cell::Object(object.reassigned()),
    }
}

pub fn visit_columns<'a>(
    columns: impl IntoIterator<Item = &'a Column<Obj>>,
    visit: &PyVisit<'_>,
) -> Result<(), PyTraverseError> {
    columns.into_iter().flat_map(Column::objects).try_for_each(|object| object.visit(visit))
}

impl Clone for Obj {
    #[inline]
    fn clone(&self) -> Self {
        Self::new(self.object.clone_ref(attached()), self.serial)
    }
}

impl Drop for Obj {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the GIL is held, and this value owns the reference.
        unsafe { release(self.as_ptr()) }
    }
}

impl Object for Obj {
    fn none() -> Self {
        Self::new(attached().None(), 0)
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self.serial == other.serial
            && (self.as_ptr() == other.as_ptr()
                || self.serial == 0 && same_value(self.bind(attached()), other.bind(attached())))
    }

    fn order(&self, other: &Self) -> Option<Ordering> {
        let (a, b) = (self.bind(attached()), other.bind(attached()));
        if a.is(b) {
            return Some(Ordering::Equal);
        }
        // SAFETY: both are strings, for which this cannot fail and calls no overridden method.
        let compare = || unsafe { ffi::PyUnicode_Compare(a.as_ptr(), b.as_ptr()) }.cmp(&0);
        (a.is_instance_of::<PyString>() && b.is_instance_of::<PyString>()).then(compare)
    }
}

fn is_simple_value(object: &Bound<'_, PyAny>) -> bool {
    let is_member = |base: &Py<PyType>| {
        // SAFETY: both are live types. Unlike `isinstance`, this runs no Python code.
        unsafe { ffi::PyType_IsSubtype(object.get_type_ptr(), base.as_ptr().cast()) != 0 }
    };
    object.is_exact_instance_of::<PyString>()
        || object.is_none()
        || object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyBool>()
        || object.is_exact_instance_of::<PyBytes>()
        || ENUM.get(object.py()).is_some_and(is_member)
}

// Tuples are walked with a list and a record of those seen: they may be deep, or share their parts.

fn compares_by_value(object: &Bound<'_, PyAny>) -> bool {
    let Ok(tuple) = object.cast_exact::<PyTuple>() else { return is_simple_value(object) };
    let (mut open, mut seen) = (vec![tuple.clone()], FxHashSet::default());
    while let Some(tuple) = open.pop() {
        for item in tuple {
            match item.cast_exact::<PyTuple>() {
                Ok(inner) if seen.insert(inner.as_ptr()) => open.push(inner.clone()),
                Err(_) if !is_simple_value(&item) => return false,
                _ => {}
            }
        }
    }
    true
}

fn same_value(a: &Bound<'_, PyAny>, b: &Bound<'_, PyAny>) -> bool {
    let (mut open, mut seen) = (Vec::new(), FxHashSet::default());
    let mut next = Some((a.clone(), b.clone()));
    while let Some((a, b)) = next.take().or_else(|| open.pop()) {
        match (a.cast_exact::<PyTuple>(), b.cast_exact::<PyTuple>()) {
            _ if a.is(&b) => {}
            (Ok(a), Ok(b)) if a.len() == b.len() => {
                if seen.insert((a.as_ptr(), b.as_ptr())) {
                    open.extend(a.iter().zip(b.iter()));
                }
            }
            _ if same_simple_value(&a, &b) => {}
            _ => return false,
        }
    }
    true
}

/// For two distinct objects. `None`, bools and enum members equal only themselves.
fn same_simple_value(a: &Bound<'_, PyAny>, b: &Bound<'_, PyAny>) -> bool {
    if let (Ok(a), Ok(b)) = (a.cast_exact::<PyFloat>(), b.cast_exact::<PyFloat>()) {
        return a.value().to_bits() == b.value().to_bits();
    }
    a.get_type_ptr() == b.get_type_ptr()
        && (a.is_exact_instance_of::<PyString>()
            || a.is_exact_instance_of::<PyInt>()
            || a.is_exact_instance_of::<PyBytes>())
        && a.eq(b).unwrap_or(false)
}

//! A Python object as the core stores it, and the rule for when storing one is a change.

use super::release::release;
use crate::storage::{Cell, Column};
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

/// The serial of every object that wraps one of the program's, and is never shown to it.
const WRAPPER: u64 = u64::MAX - 1;

static ENUM: PyOnceLock<Py<PyType>> = PyOnceLock::new();

/// Looks `Enum` up now, because it is needed under locks, where nothing can be imported.
pub fn prepare(py: Python<'_>) -> PyResult<()> {
    ENUM.import(py, "enum", "Enum").map(drop)
}

/// A number that no earlier assignment has.
#[inline]
fn next_serial() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    // The GIL orders the callers.
    let serial = LAST.load(Relaxed) + 1;
    LAST.store(serial, Relaxed);
    serial
}

#[inline]
fn attached<'py>() -> Python<'py> {
    // SAFETY: no code of this crate runs without the GIL, as `gil` explains.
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

    /// A native object that stands in the core for an object of a deep type.
    pub fn wrapper(object: &Bound<'_, PyAny>) -> Self {
        Self::new(object.clone().unbind(), WRAPPER)
    }

    /// The native object, if this was made by [`Self::wrapper`].
    #[inline(always)]
    pub fn as_wrapper(&self) -> Option<&Bound<'_, PyAny>> {
        (self.serial == WRAPPER).then(|| self.bind(attached()))
    }

    /// Whether the object is immutable, and holds nothing that is not.
    pub fn is_compared_by_value(&self) -> bool {
        self.serial == 0
    }

    /// The result of assigning this object again.
    #[inline]
    pub fn reassigned(&self) -> Self {
        let mut again = self.clone();
        debug_assert!(self.serial != WRAPPER, "a wrapper never leaves its world");
        if again.serial != 0 {
            again.serial = next_serial();
        }
        again
    }

    #[inline]
    pub fn bind<'py>(&self, py: Python<'py>) -> &Bound<'py, PyAny> {
        self.object.bind(py)
    }

    #[inline]
    pub fn as_ptr(&self) -> *mut ffi::PyObject {
        self.object.as_ptr()
    }

    /// Shows the object to the garbage collector.
    pub fn visit(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&*self.object)
    }
}

/// The result of assigning the value of this cell again.
#[inline]
pub fn reassigned(cell: &Cell<Obj>) -> Cell<Obj> {
    match cell {
        Cell::Bits(bits) => Cell::Bits(*bits),
        Cell::Object(object) => Cell::Object(object.reassigned()),
    }
}

/// Shows the objects of some columns to the garbage collector.
pub fn visit_columns<'a>(
    columns: impl IntoIterator<Item = &'a Column<Obj>>,
    visit: &PyVisit<'_>,
) -> Result<(), PyTraverseError> {
    for object in columns.into_iter().flat_map(Column::objects) {
        object.visit(visit)?;
    }
    Ok(())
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

impl Obj {
    pub fn of_none() -> Self {
        Self::new(attached().None(), 0)
    }

    /// Whether both come from one assignment, or are equal and compare by value.
    #[inline]
    pub fn is_same_assignment(&self, other: &Self) -> bool {
        self.serial == other.serial
            && (self.as_ptr() == other.as_ptr()
                || self.serial == 0 && same_value(self.bind(attached()), other.bind(attached())))
    }

    /// How two strings compare. Any other object only equals itself.
    pub fn order_as_text(&self, other: &Self) -> Option<Ordering> {
        let (a, b) = (self.bind(attached()), other.bind(attached()));
        if a.is(b) {
            return Some(Ordering::Equal);
        }
        if !a.is_instance_of::<PyString>() || !b.is_instance_of::<PyString>() {
            return None;
        }
        // SAFETY: both are strings, for which this cannot fail and calls no overridden method.
        let sign = unsafe { ffi::PyUnicode_Compare(a.as_ptr(), b.as_ptr()) };
        Some(sign.cmp(&0))
    }
}

/// Whether an object is immutable and holds no others.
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

/// Whether an object is a simple value, or a tuple of nothing else at any depth.
///
/// Tuples may be deep or share their parts, so this keeps a list and a record of those seen.
fn compares_by_value(object: &Bound<'_, PyAny>) -> bool {
    let Ok(tuple) = object.cast_exact::<PyTuple>() else { return is_simple_value(object) };
    let mut unvisited = vec![tuple.clone()];
    let mut seen = FxHashSet::default();
    while let Some(tuple) = unvisited.pop() {
        for item in tuple {
            if let Ok(inner) = item.cast_exact::<PyTuple>() {
                if seen.insert(inner.as_ptr()) {
                    unvisited.push(inner.clone());
                }
            } else if !is_simple_value(&item) {
                return false;
            }
        }
    }
    true
}

/// Compares two objects that pass [`compares_by_value`], and walks tuples in the same way.
fn same_value(a: &Bound<'_, PyAny>, b: &Bound<'_, PyAny>) -> bool {
    // The first pair stays out of the list, so that simple values need no allocation.
    let mut first = Some((a.clone(), b.clone()));
    let mut unvisited = Vec::new();
    let mut seen = FxHashSet::default();
    while let Some((a, b)) = first.take().or_else(|| unvisited.pop()) {
        if a.is(&b) {
            continue;
        }
        if let (Ok(a), Ok(b)) = (a.cast_exact::<PyTuple>(), b.cast_exact::<PyTuple>())
            && a.len() == b.len()
        {
            if seen.insert((a.as_ptr(), b.as_ptr())) {
                unvisited.extend(a.iter().zip(b.iter()));
            }
        } else if !same_simple_value(&a, &b) {
            return false;
        }
    }
    true
}

/// Compares two distinct objects. `None`, bools and enum members equal only themselves.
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

//! Fills instances of a Python class with `__slots__`, whose reads the interpreter does itself.

use super::errors::bail;
use super::release::release;
use super::slots::Spares;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;

const MOST_SLOTS: usize = 16;

/// Dead instances for reuse, by their number of slots.
static SPARES: [Spares; MOST_SLOTS] = [const { Spares::new() }; MOST_SLOTS];

/// Makes and changes the instances of one class with `N` slots.
pub struct Record<const N: usize> {
    class: Py<PyType>,
    /// Where each value goes among the slots.
    positions: [usize; N],
}

/// The slots of an instance.
///
/// # Safety
/// `object` has `N` slots after its header.
#[inline]
unsafe fn slots<'a, const N: usize>(object: *mut PyObject) -> &'a mut [*mut PyObject; N] {
    // SAFETY: the caller's contract.
    unsafe { &mut *object.add(1).cast() }
}

impl<const N: usize> Record<N> {
    /// Takes over a class that has exactly these slots, no `__dict__`, and no subclasses. The other
    /// methods number the slots in the order of `names`.
    pub fn new(class: &Bound<'_, PyAny>, names: [&str; N]) -> PyResult<Self> {
        let class = class.cast::<PyType>()?;
        let size: usize = class.getattr("__basicsize__")?.extract()?;
        let mut sorted: Vec<String> = class.getattr("__slots__")?.extract()?;
        // CPython lays slots out in the order of their names.
        sorted.sort();
        let position = |name| sorted.iter().position(|slot| slot == name);
        if size != size_of::<PyObject>() + N * size_of::<usize>()
            || names.iter().any(|name| position(*name).is_none())
        {
            bail!(
                EcsRuntimeError,
                "{} does not match the compiled core; reinstall ecsreact",
                class.name()?
            );
        }
        // SAFETY: the layout was just checked, and `dealloc` suits it.
        unsafe {
            (*class.as_type_ptr()).tp_dealloc = Some(dealloc::<N>);
            (*class.as_type_ptr()).tp_flags &= !ffi::Py_TPFLAGS_BASETYPE;
        }
        Ok(Self {
            class: class.clone().unbind(),
            positions: names.map(|name| position(name).unwrap_or(0)),
        })
    }

    /// The slot of the name at `index`, which holds null once it is deleted.
    #[inline(always)]
    fn slot(&self, record: &Bound<'_, PyAny>, index: usize) -> *mut *mut PyObject {
        assert!(record.get_type_ptr().cast() == self.class.as_ptr());
        // SAFETY: an instance of the class has these slots.
        unsafe { &raw mut slots::<N>(record.as_ptr())[self.positions[index]] }
    }

    /// Looks at a slot's value without adding a reference to it. `look` runs no Python code.
    #[inline(always)]
    pub fn inspect(
        &self,
        record: &Bound<'_, PyAny>,
        index: usize,
        look: impl FnOnce(&Bound<'_, PyAny>) -> bool,
    ) -> bool {
        // SAFETY: the slot keeps its value alive, as nothing can replace it meanwhile.
        unsafe { Borrowed::from_ptr_or_opt(record.py(), *self.slot(record, index)) }
            .is_some_and(|value| look(&value))
    }

    /// Replaces the value of a slot.
    #[inline(always)]
    pub fn set(&self, record: &Bound<'_, PyAny>, index: usize, value: Bound<'_, PyAny>) {
        // SAFETY: the slot takes over one reference and gives up another.
        unsafe { ffi::Py_XDECREF(self.slot(record, index).replace(value.into_ptr())) }
    }

    /// A new instance. The garbage collector is told of it only if it can be part of a cycle.
    #[inline(always)]
    pub fn make<'py>(
        &self,
        values: [Bound<'py, PyAny>; N],
        can_cycle: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: `new` checked the layout. Every slot is filled before the collector can look.
        unsafe {
            let object = SPARES[N].take(self.class.as_ptr().cast());
            let object = Bound::from_owned_ptr_or_err(values[0].py(), object)?;
            for (at, value) in self.positions.iter().zip(values) {
                slots::<N>(object.as_ptr())[*at] = value.into_ptr();
            }
            if can_cycle {
                ffi::PyObject_GC_Track(object.as_ptr().cast());
            }
            Ok(object)
        }
    }
}

/// `tp_dealloc`, which keeps the memory for the next instance.
unsafe extern "C" fn dealloc<const N: usize>(object: *mut PyObject) {
    // SAFETY: CPython passes a dead instance of a class that `Record::new` checked. It owns its
    // slots' values and a reference to the class.
    unsafe {
        ffi::PyObject_GC_UnTrack(object.cast());
        for value in *slots::<N>(object) {
            if !value.is_null() {
                release(value);
            }
        }
        let class = ffi::Py_TYPE(object);
        if (*class).tp_basicsize as usize == size_of::<PyObject>() + N * size_of::<usize>()
            && (*class).tp_dictoffset == 0
        {
            SPARES[N].give(object);
        } else {
            ffi::PyObject_GC_Del(object.cast());
        }
        release(class.cast());
    }
}

//! Entities and type numbers as Python ints, and back.

use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Entity, TypeId, room};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt, PyList};

/// Stands for every id that does not fit 64 bits.
pub const OVERSIZED_ID: Entity = Entity::from_bits(i64::MIN as u64);

thread_local! {
    /// The text of the last such id that this thread gave, for the message that refuses it.
    pub static LAST_OVERSIZED: std::cell::RefCell<String> = Default::default();
}

/// The entity that an int of any size stands for.
pub fn entity_numbered(integer: &Bound<'_, PyAny>) -> Entity {
    let entity = small_integer(integer).map_or(OVERSIZED_ID, |id| Entity::from_bits(id as u64));
    if entity == OVERSIZED_ID {
        LAST_OVERSIZED.set(shown(integer));
    }
    entity
}

/// The entity that an argument names. It need not be alive.
#[inline(always)]
pub fn entity_of(value: &Any<'_>) -> PyResult<Entity> {
    match small_integer(value) {
        Some(id) if id > 0 && value.is_exact_instance_of::<PyInt>() => {
            Ok(Entity::from_bits(id as u64))
        }
        _ => unusual_entity(value),
    }
}

/// [`entity_of`] for all but a plain, positive `int`.
fn unusual_entity(value: &Any<'_>) -> PyResult<Entity> {
    match id_if_integer(value)? {
        Some(entity) => Ok(entity),
        None => {
            bail!(EcsTypeError, "an entity is the int that spawn() returned, not {}", shown(value))
        }
    }
}

/// The id that `value` stands for, unless it is no integer.
pub fn id_if_integer(value: &Any<'_>) -> PyResult<Option<Entity>> {
    if value.is_instance_of::<PyInt>() {
        return Ok((!value.is_instance_of::<PyBool>()).then(|| entity_numbered(value)));
    }
    let integer = upcalls::index_or_none(value.py())?.call1((value,))?;
    Ok((!integer.is_none()).then(|| entity_numbered(&integer)))
}

/// The value of an `int`, or of an instance of a subclass, that fits 64 bits.
#[inline(always)]
pub fn small_integer(value: &Bound<'_, PyAny>) -> Option<i64> {
    if !value.is_instance_of::<PyInt>() {
        return None;
    }
    let mut overflow = 0;
    // SAFETY: the value is an int, for which this sets no error.
    let integer = unsafe { ffi::PyLong_AsLongLongAndOverflow(value.as_ptr(), &mut overflow) };
    (overflow == 0).then_some(integer)
}

/// The bytes of an `int` and of its place in a list.
const LISTED_BYTES: usize = 40;

/// Makes an `int`. PyO3's own conversion panics when Python is out of memory.
#[inline(always)]
pub fn int_of(py: Python<'_>, integer: i64) -> PyResult<Any<'_>> {
    // SAFETY: the GIL is held, and the call returns a new reference or sets an error.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyLong_FromLongLong(integer)) }
}

/// Makes a list of ids. `PyList::new` panics when Python is out of memory.
#[inline]
pub fn list_of<'py>(py: Python<'py>, ids: &[Entity]) -> PyResult<Bound<'py, PyList>> {
    room::ask(ids.len() * LISTED_BYTES)?;
    // SAFETY: the GIL is held, and the call returns a new list or sets an error. Each item is set
    // once, and a list that is dropped half filled skips the rest.
    unsafe {
        let list = Bound::from_owned_ptr_or_err(py, ffi::PyList_New(ids.len() as isize))?;
        for (at, &entity) in ids.iter().enumerate() {
            ffi::PyList_SET_ITEM(list.as_ptr(), at as isize, entity.into_pyobject(py)?.into_ptr());
        }
        Ok(list.cast_into_unchecked())
    }
}

impl<'py> IntoPyObject<'py> for Entity {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    #[inline]
    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        int_of(py, self.to_bits().cast_signed())
    }
}

impl<'py> IntoPyObject<'py> for TypeId {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    #[inline]
    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        int_of(py, self.index() as i64)
    }
}

impl FromPyObject<'_, '_> for TypeId {
    type Error = PyErr;

    fn extract(number: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self::from_index(number.extract::<u32>()? as usize))
    }
}

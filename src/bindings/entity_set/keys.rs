//! From the keys that a program gives to the ids that a set holds.
//!
//! An id is any signed 64-bit integer, and is stored as the `u64` with the same bits.

use crate::bindings::convert::ids::small_integer;
use crate::bindings::runtime::errors::{EcsKeyError, bail, shown};
use crate::bindings::runtime::{Any, upcalls};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt};

#[cold]
pub fn absent(id: impl std::fmt::Display) -> PyErr {
    EcsKeyError::new_err(format!(
        "id {id} is not in this set; register() it, or test `id in set` first"
    ))
}

/// The id that a key stands for, unless no set could hold it.
#[inline]
pub fn id_if_valid(key: &Any<'_>) -> PyResult<Option<u64>> {
    let id = if key.is_instance_of::<PyBool>() {
        None
    } else if key.is_instance_of::<PyInt>() {
        small_integer(key)
    } else {
        small_integer(&upcalls::index_or_none(key.py())?.call1((key,))?)
    };
    Ok(id.map(i64::cast_unsigned))
}

/// The id to look up. A key that is no id is absent, as it would be from a dict.
#[inline]
pub fn id_to_find(key: &Any<'_>) -> PyResult<u64> {
    id_if_valid(key)?.ok_or_else(|| absent(shown(key)))
}

/// The id to store or watch. A key that is no id is a mistake.
#[inline]
pub fn id_to_keep(key: &Any<'_>) -> PyResult<u64> {
    match id_if_valid(key)? {
        Some(id) => Ok(id),
        None if key.is_instance_of::<PyBool>() || !key.hasattr("__index__")? => {
            bail!(EcsTypeError, "an id is an int, not {}", shown(key))
        }
        None => {
            bail!(EcsOverflowError, "id {} is out of range; give -2**63 to 2**63 - 1", shown(key))
        }
    }
}

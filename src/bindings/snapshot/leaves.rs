//! The objects that a snapshot keeps as they are. Nothing here runs Python code.

use super::raw;
use crate::bindings::runtime::Any;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString, PyTuple};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// Whether an object is immutable and holds no others.
#[inline]
fn is_scalar(object: &Any<'_>) -> bool {
    object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyString>()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_none()
        || object.is_exact_instance_of::<PyBool>()
        || object.is_exact_instance_of::<PyBytes>()
}

/// The items of a tuple that holds only scalars and has no attributes, such as a vector.
#[inline]
fn flat_tuple<'a, 'py>(object: &'a Any<'py>) -> Option<&'a [Any<'py>]> {
    let items = object.cast::<PyTuple>().ok()?.as_slice();
    // SAFETY: the object's class is live.
    let has_attributes = unsafe { (*object.get_type_ptr()).tp_dictoffset != 0 };
    (!has_attributes && items.iter().all(is_scalar)).then_some(items)
}

/// Whether an object is a scalar or a flat tuple of them.
#[inline]
pub fn is_atom(object: &Any<'_>) -> bool {
    is_scalar(object) || flat_tuple(object).is_some()
}

/// The addresses of a bound method's object and function. Each read of a method makes a new one.
fn method_identity(object: &Any<'_>) -> Option<(usize, usize)> {
    // SAFETY: the object is checked to be a built-in function before it is read as one.
    unsafe {
        if ffi::PyCFunction_Check(object.as_ptr()) != 0 {
            let function = &*object.as_ptr().cast::<ffi::PyCFunctionObject>();
            return Some((function.m_self.addr(), function.m_ml.addr()));
        }
    }
    if !is_python_method(object) {
        return None;
    }
    let address = |name| Some(object.getattr(name).ok()?.as_ptr().addr());
    let py = object.py();
    Some((address(pyo3::intern!(py, "__self__"))?, address(pyo3::intern!(py, "__func__"))?))
}

fn is_python_method(object: &Any<'_>) -> bool {
    let class = object.get_type();
    raw::structure(&class).tp_flags & ffi::Py_TPFLAGS_HEAPTYPE == 0
        && raw::c_name(&class) == b"method"
}

/// Whether an object is a bound method or a built-in function.
pub fn is_method(object: &Any<'_>) -> bool {
    method_identity(object).is_some()
}

/// The bits of a float, with one pattern for every NaN.
fn float_bits(float: &Bound<'_, PyFloat>) -> u64 {
    let value = float.value();
    if value.is_nan() { f64::NAN.to_bits() } else { value.to_bits() }
}

/// Whether a leaf stands for `other`, which may be any object.
#[inline]
pub fn same(leaf: &Any<'_>, other: &Any<'_>) -> bool {
    leaf.is(other) || (leaf.get_type_ptr() == other.get_type_ptr() && same_contents(leaf, other))
}

/// Compares two distinct objects of one class.
fn same_contents(a: &Any<'_>, b: &Any<'_>) -> bool {
    if let (Ok(a), Ok(b)) = (a.cast_exact::<PyFloat>(), b.cast_exact::<PyFloat>()) {
        float_bits(a) == float_bits(b)
    } else if is_scalar(a) {
        a.eq(b).unwrap_or(false)
    } else if let (Some(a), Some(b)) = (flat_tuple(a), flat_tuple(b)) {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
    } else {
        method_identity(a).is_some_and(|identity| Some(identity) == method_identity(b))
    }
}

/// A number that is equal for leaves that are the [`same`], and very seldom for others.
pub fn fingerprint(leaf: &Any<'_>) -> u64 {
    let contents = if let Ok(float) = leaf.cast_exact::<PyFloat>() {
        float_bits(float)
    } else if is_scalar(leaf) {
        let hash = leaf.hash().unwrap_or(0);
        // Python gives -1 the hash of -2, and many large integers the hashes of small ones.
        let low_bits = match leaf.is_exact_instance_of::<PyInt>() {
            // SAFETY: the object is an integer, for which this cannot fail.
            true => unsafe { ffi::PyLong_AsUnsignedLongLongMask(leaf.as_ptr()) },
            false => 0,
        };
        mixed(hash as u64, low_bits)
    } else if let Some(items) = flat_tuple(leaf) {
        items.iter().map(fingerprint).fold(0, mixed)
    } else {
        FxBuildHasher.hash_one(method_identity(leaf).unwrap_or((leaf.as_ptr().addr(), 0)))
    };
    mixed(leaf.get_type_ptr().addr() as u64, contents)
}

/// Combines two fingerprints, in a way that depends on their order.
pub fn mixed(first: u64, second: u64) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    std::hash::Hash::hash(&(first, second), &mut hasher);
    std::hash::Hasher::finish(&hasher)
}

//! Copies out what one object holds directly, without looking any further.

use super::graph::{Base, Item};
use super::{classes, raw};
use crate::bindings::runtime::Any;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyInt, PyTuple};
use pyo3::{ffi, intern};

/// The number and the value of each of an object's `__slots__` that has a value, in turn.
pub fn filled_slots(object: &Any<'_>) -> Vec<Item> {
    let py = object.py();
    let mut items = Vec::new();
    for (number, offset) in classes::describe(&object.get_type()).slots.iter().enumerate() {
        // SAFETY: the offset is that of a slot of this class, which holds an object or null.
        let value = unsafe { Bound::from_borrowed_ptr_or_opt(py, *raw::slot(object, *offset)) };
        if let Some(value) = value {
            items.extend([Item::leaf(&PyInt::new(py, number)), Item::leaf(&value)]);
        }
    }
    items
}

/// What an instance of `base` or of a subclass holds, as leaves. No overridden method is called.
pub fn contents(object: &Any<'_>, base: Base) -> PyResult<Vec<Item>> {
    let py = object.py();
    let native = || classes::native_base_and_slots(&object.get_type()).0;
    let read = |name| native().getattr(name)?.call_method1(intern!(py, "__get__"), (object,));
    let mut items = Vec::new();
    match base {
        Base::Object => {}
        // SAFETY: the object is a list, and making a leaf runs no Python code.
        Base::List => items = unsafe { raw::list_items(object) }.iter().map(Item::leaf).collect(),
        Base::Tuple => {
            items = object.cast::<PyTuple>()?.as_slice().iter().map(Item::leaf).collect()
        }
        // SAFETY: as above, for a set.
        Base::Set | Base::FrozenSet => unsafe {
            items.reserve_exact(ffi::PySet_Size(object.as_ptr()) as usize);
            raw::for_each_member(object, |member| items.push(Item::leaf(member)));
        },
        Base::Dict | Base::DefaultDict => {
            if base == Base::DefaultDict {
                let factory = read(intern!(py, "default_factory"))?;
                items.extend([Item::leaf(py.None().bind(py)), Item::leaf(&factory)]);
            }
            // SAFETY: as above, for a dict.
            unsafe {
                items.reserve_exact(2 * ffi::PyDict_Size(object.as_ptr()) as usize);
                raw::for_each_key_and_value(object, |held| items.push(Item::leaf(held)));
            }
        }
        Base::OrderedDict => {
            for pair in native().call_method1(intern!(py, "items"), (object,))?.try_iter()? {
                items.extend(pair?.cast::<PyTuple>()?.as_slice().iter().map(Item::leaf));
            }
        }
        Base::Deque => {
            items.push(Item::leaf(&read(intern!(py, "maxlen"))?));
            for held in native().call_method1(intern!(py, "__iter__"), (object,))?.try_iter()? {
                items.push(Item::leaf(&held?));
            }
        }
        Base::ByteArray => {
            items.push(Item::leaf(&PyBytes::new(py, &object.cast::<PyByteArray>()?.to_vec())));
        }
    }
    Ok(items)
}

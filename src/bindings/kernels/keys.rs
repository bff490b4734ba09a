//! The key under which a kernel remembers that a call of `run` was checked, and its loop.

use crate::bindings::calls::query::Query;
use crate::bindings::convert::ids::small_integer;
use crate::bindings::runtime::Any;
use crate::bindings::watchers::space::Space;
use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyTuple};
use smallvec::SmallVec;

/// Tuples that nest deeper than this have no key.
const MOST_DEPTH: usize = 4;
/// Stands for the query's world, whatever its class. No class has this address.
const WORLD: usize = 0;

#[derive(Default)]
struct Key<'py> {
    /// Each class is here as its address, with whatever else decides an instance's Numba type.
    words: SmallVec<[usize; 32]>,
    geometries: SmallVec<[Any<'py>; 4]>,
}

impl<'py> Key<'py> {
    /// Adds some arguments, and says whether all of them have a key.
    fn add_all(&mut self, query: &Query, items: &[Any<'py>], depth: usize) -> PyResult<bool> {
        self.words.push(items.len());
        for item in items {
            if !self.add(query, item, depth)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn add(&mut self, query: &Query, argument: &Any<'py>, depth: usize) -> PyResult<bool> {
        if argument.is(&query.world) {
            self.words.push(WORLD);
            return Ok(true);
        }
        self.words.push(argument.get_type_ptr() as usize);
        if argument.is_exact_instance_of::<PyInt>() {
            Ok(small_integer(argument).is_some_and(|integer| integer != i64::MIN))
        } else if let Ok(tuple) = argument.cast_exact::<PyTuple>() {
            Ok(depth < MOST_DEPTH && self.add_all(query, tuple.as_slice(), depth + 1)?)
        } else if let Ok(array) = argument.cast_exact::<PyUntypedArray>() {
            let dtype = array.dtype();
            // SAFETY: the pointer is that of a live array.
            let flags = unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags };
            self.words.extend([dtype.num() as usize, array.ndim(), flags as usize]);
            Ok(b"biufc".contains(&dtype.kind()) && dtype.is_native_byteorder() != Some(false))
        } else if let Ok(space) = argument.cast_exact::<Space>() {
            self.geometries.push(argument.call_method0(intern!(argument.py(), "_geometry"))?);
            Ok(space.get().following.world.is(&query.world))
        } else {
            Ok(true)
        }
    }
}

#[pymethods]
impl Query {
    /// What two calls of `run` share only if their queries select the same, and their arguments
    /// have the same classes. Ints, tuples, arrays, worlds and spaces are also told apart by all
    /// that bears on a loop or its checks. `None` if one of those is unusual.
    fn _key_of_run<'py>(&self, arguments: &Bound<'py, PyTuple>) -> PyResult<Option<Any<'py>>> {
        let py = arguments.py();
        let world = self.world.get();
        let mut key = Key::default();
        if !key.add_all(self, arguments.as_slice(), 0)? {
            return Ok(None);
        }
        for item in &self.items {
            let class = world.schema(py, item.ty).get().class.as_ptr();
            key.words.extend([class as usize, item.optional.into()]);
        }
        let words = PyBytes::new(py, bytemuck::cast_slice(&key.words)).into_any();
        if key.geometries.is_empty() {
            return Ok(Some(words));
        }
        key.geometries.push(words);
        Ok(Some(PyTuple::new(py, key.geometries)?.into_any()))
    }
}

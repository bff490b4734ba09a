//! What can be read from an `Index`: ids, keys, counts, sums and tables.

use super::{Index, Reading, State};
use crate::bindings::convert::ids::{int_of, list_of};
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Entity, room};
use crate::views::Sum;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList};
use smallvec::SmallVec;

/// About what listing one key takes.
const LISTED_KEY_BYTES: usize = 64;
/// About what one row of a table takes, for each field of its key, until it is in arrays.
const TABLE_ROW_BYTES: usize = 384;

impl Index {
    #[inline(always)]
    fn ids(&self, key: &Any<'_>) -> PyResult<SmallVec<[Entity; 32]>> {
        self.current(key.py(), Reading::Ids)?;
        let Some(bucket) = self.find_bucket(key)? else { return Ok(SmallVec::new()) };
        self.with_state(key.py(), |state| {
            let ids = state.core.ids(bucket);
            room::ask(size_of_val(ids))?;
            Ok(SmallVec::from_slice(ids))
        })?
    }
}

fn number_of(py: Python<'_>, sum: Sum) -> PyResult<Any<'_>> {
    match sum {
        Sum::Integer(sum) => match i64::try_from(sum) {
            Ok(small) => int_of(py, small),
            Err(_) => sum.into_bound_py_any(py),
        },
        Sum::Float(sum) => sum.into_bound_py_any(py),
    }
}

#[pymethods]
impl Index {
    fn __getitem__<'py>(&self, key: &Any<'py>) -> PyResult<Bound<'py, PyList>> {
        list_of(key.py(), &self.ids(key)?)
    }

    #[doc = docstring!("Index.one")]
    fn one(&self, key: &Any<'_>) -> PyResult<Entity> {
        self.current(key.py(), Reading::Ids)?;
        let bucket = self.find_bucket(key)?;
        let found = self.with_state(key.py(), |state| match bucket {
            Some(bucket) if state.core.count(bucket) == 1 => Ok(state.core.ids(bucket)[0]),
            Some(bucket) => Err(state.core.count(bucket)),
            None => Err(0),
        })?;
        match found {
            Ok(entity) => Ok(entity),
            Err(count) => bail!(
                EcsLookupError,
                "one() needs exactly one entity with the key {}, and found {}; use index[key] if that may vary",
                shown(key),
                count
            ),
        }
    }

    #[doc = docstring!("Index.count")]
    fn count(&self, key: &Any<'_>) -> PyResult<usize> {
        self.current(key.py(), Reading::Totals)?;
        let Some(bucket) = self.find_bucket(key)? else { return Ok(0) };
        self.with_state(key.py(), |state| state.core.count(bucket))
    }

    #[doc = docstring!("Index.sum")]
    fn sum<'py>(&self, key: &Any<'py>) -> PyResult<Any<'py>> {
        self.current(key.py(), Reading::Totals)?;
        let bucket = self.find_bucket(key)?;
        match self.with_state(key.py(), |state| state.core.sum(bucket))? {
            Some(sum) => number_of(key.py(), sum),
            None => bail!(
                EcsTypeError,
                "this index sums no field; name one when you make it, as in \
                 world.index(..., sum=col(Item).weight), or use count()"
            ),
        }
    }

    #[doc = docstring!("Index.to_dict")]
    fn to_dict<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        upcalls::index_to_dict(this.py())?.call1((this,))
    }

    #[doc = docstring!("Index.to_arrow")]
    fn to_arrow<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        upcalls::index_to_arrow(this.py())?.call1((this,))
    }

    /// The schema and the number of each field of a key, and those of the summed field.
    /// With a key function there are no fields of a key.
    fn _fields<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let (has_function, summed) =
            self.with_state(py, |state| (state.key_function.is_some(), state.core.summed_field()))?;
        let named = |(ty, number)| (self.following.world.get().schema(py, ty), number);
        let parts = if has_function { &[] } else { &self.parts[..] };
        let keyed: Vec<_> = parts.iter().map(|part| named((part.ty, part.number))).collect();
        (keyed, summed.map(named)).into_bound_py_any(py)
    }

    /// A list each of the keys, their counts, and their sums if there are any.
    fn _totals<'py>(&self, py: Python<'py>, by_lowest_id: bool) -> PyResult<Any<'py>> {
        let reading = if by_lowest_id { Reading::Ids } else { Reading::Totals };
        room::ask(self.current(py, reading)?.len() * self.parts.len() * TABLE_ROW_BYTES)?;
        let (keys, counts, sums) = self.with_state(py, |State { core, .. }| {
            let filled = if by_lowest_id { core.filled_in_order() } else { core.filled() };
            let (buckets, keys): (Vec<usize>, Vec<Obj>) =
                filled.into_iter().map(|(bucket, key)| (bucket, key.clone())).unzip();
            let counts: Vec<_> = buckets.iter().map(|bucket| core.count(*bucket)).collect();
            let sums: Vec<_> =
                buckets.iter().filter_map(|bucket| core.sum(Some(*bucket))).collect();
            (keys, counts, sums)
        })?;
        let keys = PyList::new(py, keys.iter().map(|key| key.bind(py)))?;
        let sums = sums.into_iter().map(|sum| number_of(py, sum)).collect::<PyResult<Vec<_>>>()?;
        (keys, counts, sums).into_bound_py_any(py)
    }

    fn __contains__(&self, key: &Any<'_>) -> PyResult<bool> {
        self.current(key.py(), Reading::Totals)?.contains(key)
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        let made_keys = self.current(py, Reading::Length)?.len();
        self.with_state(
            py,
            |State { core, .. }| if core.lacks_keys() { core.key_count() } else { made_keys },
        )
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        room::ask(self.current(py, Reading::Ids)?.len() * LISTED_KEY_BYTES)?;
        let keys: Vec<Obj> = self.with_state(py, |state| {
            state.core.filled_in_order().into_iter().map(|(_, key)| key.clone()).collect()
        })?;
        PyList::new(py, keys.iter().map(|key| key.bind(py)))?.try_iter()
    }
}

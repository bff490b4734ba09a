//! `Index`: makes the keys of the core's index, and finds its buckets by them.

use super::collector::{Following, closed};
use crate::bindings::calls::query::Query;
use crate::bindings::convert::ids::{int_of, list_of, small_integer};
use crate::bindings::model::registry::Known;
use crate::bindings::model::schema::reported;
use crate::bindings::model::world::World;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::{closes_on_exit, docstring, generic};
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::upcalls;
use crate::stack;
use crate::storage::{Column, Entity, TypeId, room};
use crate::views::{self, Sum, View};
use crate::world::{Data, Host, exclusively};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use smallvec::SmallVec;

/// About what listing one key takes.
const LISTED_KEY_BYTES: usize = 64;
/// About what one row of a table takes, for each field of its key, until it is in arrays.
const TABLE_ROW_BYTES: usize = 384;

/// What a lookup reads.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    /// Keys, counts and sums.
    Totals,
    /// The ids too.
    Ids,
}

/// A field or a vector that is part of a key.
struct KeyPart {
    ty: TypeId,
    /// Its number in its type.
    number: usize,
    /// Where its columns start among those that the core's index copies.
    first_column: usize,
}

/// What an open index holds.
struct State {
    core: views::Index<Obj>,
    /// Makes a key from a whole component. Without it, the key is the fields themselves.
    key_function: Option<Obj>,
    is_refiling: bool,
}

#[doc = docstring!("Index")]
#[pyclass(frozen, mapping, weakref, module = "ecsreact")]
pub struct Index {
    following: Following,
    /// What a key is made from, unless there is a key function.
    parts: Vec<KeyPart>,
    /// The type that is given to the key function, if there is one.
    keyed_type: TypeId,
    /// The number of each key's bucket. Keys are Python's to hash and compare.
    buckets: Py<PyDict>,
    state: Lock<Option<State>>,
}

generic!(Index);
closes_on_exit!(Index);

#[pymethods]
impl Query {
    /// Indexes this query by fields, or by a function of one component, named with field 0.
    /// `summed` is a number field.
    fn _index(
        &self,
        py: Python<'_>,
        named: Vec<(Any<'_>, usize)>,
        key_function: Option<Any<'_>>,
        summed: Option<(Any<'_>, usize)>,
    ) -> PyResult<Index> {
        let world = self.world.get();
        let mut query = self.copy(py);
        let mut fields = Vec::new();
        let mut parts = Vec::new();
        for (class, number) in named {
            let Known { ty, schema } = world.know(&class)?;
            query.core.filter.require(ty);
            parts.push(KeyPart { ty, number, first_column: fields.len() });
            match schema.get().vector(number) {
                Some(vector) => fields.extend(vector.axes.clone().map(|axis| (ty, axis))),
                None => fields.push((ty, number)),
            }
        }
        let mut types: Vec<TypeId> = parts.iter().map(|part| part.ty).collect();
        let keyed_type = types[0];
        if key_function.is_some() {
            let field_count = world.schema(py, keyed_type).get().fields.len();
            fields = (0..field_count).map(|field| (keyed_type, field)).collect();
        }
        let summed = match summed {
            Some((class, field)) => {
                let Known { ty, schema } = world.know(&class)?;
                query.core.filter.require(ty);
                types.push(ty);
                Some(((ty, field), schema.get().fields[field].kind))
            }
            None => None,
        };
        let following = Following::start(py, &query, &types)?;
        let state = State {
            core: views::Index::new(View::new(following.id), fields, summed),
            key_function: key_function.as_ref().map(Obj::held),
            is_refiling: false,
        };
        let buckets = PyDict::new(py).unbind();
        Ok(Index { following, parts, keyed_type, buckets, state: Lock::new(Some(state)) })
    }
}

impl Index {
    #[inline(always)]
    fn with_state<R>(&self, py: Python<'_>, step: impl FnOnce(&mut State) -> R) -> PyResult<R> {
        self.state.lock(py)?.as_mut().map(step).ok_or_else(|| closed("index"))
    }

    /// Brings the index up to date, and returns the number of each key's bucket.
    #[inline(always)]
    fn current<'py>(&self, py: Python<'py>, reading: Reading) -> PyResult<&Bound<'py, PyDict>> {
        let world = self.following.world.bind(py);
        let data = world.lock()?;
        let must_refile = self.with_state(py, |state| {
            if state.is_refiling {
                bail!(
                    EcsRuntimeError,
                    "an index was used while it made its own keys; make them from the component alone"
                );
            }
            let lacks_ids = reading == Reading::Ids && !state.core.is_listing();
            state.is_refiling = lacks_ids || !state.core.view.is_current(&data.tracking);
            Ok(state.is_refiling)
        })??;
        if must_refile {
            // Keys run Python code, and neither it nor other threads may change the world meanwhile.
            exclusively(world, data, || {
                let result = self.refile(world, reading);
                self.with_state(py, |state| state.is_refiling = false).and(result)
            })?;
        }
        Ok(self.buckets.bind(py))
    }

    /// An entity whose key raises stays unfiled, so that each lookup raises until it is mended.
    fn refile(&self, world: &World<'_>, reading: Reading) -> PyResult<()> {
        let py = world.py();
        let mut data = world.lock_past_gate();
        let Data { storage, tracking, .. } = &mut *data;
        let refiling =
            self.with_state(py, |state| state.core.begin_refiling(storage, tracking))??;
        drop(data);
        let key_function = self.with_state(py, |state| state.key_function.clone())?;
        let mut buckets = Vec::with_capacity(refiling.members.len());
        let outcome = (0..refiling.members.len()).try_for_each(|row| {
            let bucket = match refiling.repeated_row(row) {
                // A key function is called for each entity, as a program can tell.
                Some(earlier) if key_function.is_none() => buckets[earlier],
                _ => {
                    let key = self.key_of(world, key_function.as_ref(), &refiling.columns, row)?;
                    self.bucket_for(&key)?
                }
            };
            buckets.push(bucket);
            PyResult::Ok(())
        });
        let closed =
            self.with_state(py, |state| state.core.finish_refiling(&refiling, &buckets))?;
        for (bucket, key) in closed {
            self.forget_key(key.bind(py), bucket)?;
        }
        if let Err(error) = &outcome {
            let entity = refiling.members[buckets.len()];
            error.add_note(py, format!("while an index made the key of entity {entity}"))?;
        }
        outcome?;
        if reading == Reading::Ids && !self.with_state(py, |state| state.core.is_listing())? {
            let data = world.lock_past_gate();
            self.with_state(py, |state| state.core.start_listing(&data.storage))??;
        }
        Ok(())
    }

    #[inline]
    fn key_of<'py>(
        &self,
        world: &World<'py>,
        key_function: Option<&Obj>,
        columns: &[Column<Obj>],
        row: usize,
    ) -> PyResult<Any<'py>> {
        let py = world.py();
        if let Some(function) = key_function {
            let component = reported(&world.get().schema(py, self.keyed_type), columns, row)?;
            return stack::with_room(|| function.bind(py).call1((component,)));
        }
        let value_of = |part: &KeyPart| {
            let schema = world.get().schema(py, part.ty);
            let columns = &columns[part.first_column..];
            match schema.get().vector(part.number) {
                Some(vector) => vector.value_of(py, vector.words_at(columns, row)),
                None => schema.get().fields[part.number].value_of(py, &columns[0].get(row)),
            }
        };
        if let [part] = &self.parts[..] {
            return value_of(part);
        }
        let values = self.parts.iter().map(value_of).collect::<PyResult<SmallVec<[_; 4]>>>()?;
        Ok(PyTuple::new(py, values)?.into_any())
    }

    #[inline]
    fn find_bucket(&self, key: &Any<'_>) -> PyResult<Option<usize>> {
        let number = self.buckets.bind(key.py()).get_item(key)?;
        Ok(number.and_then(|number| small_integer(&number)).map(|number| number as usize))
    }

    /// The bucket of a key, which is opened if there was none.
    #[inline]
    fn bucket_for(&self, key: &Any<'_>) -> PyResult<usize> {
        if let Some(bucket) = self.find_bucket(key)? {
            return Ok(bucket);
        }
        let bucket =
            self.with_state(key.py(), |state| state.core.open_bucket(Obj::held(key)))??;
        self.buckets.bind(key.py()).set_item(key, bucket)?;
        Ok(bucket)
    }

    fn forget_key(&self, key: &Any<'_>, bucket: usize) -> PyResult<()> {
        let buckets = self.buckets.bind(key.py());
        if self.find_bucket(key).is_ok_and(|found| found == Some(bucket)) {
            return buckets.del_item(key);
        }
        // A key that was edited in place no longer finds its entry, which is found by its number.
        let is_other = |(_, number): &(_, Any<'_>)| small_integer(number) != Some(bucket as i64);
        let others: Vec<_> = buckets.iter().filter(is_other).collect();
        buckets.clear();
        for (key, number) in others {
            buckets.set_item(key, number)?;
        }
        Ok(())
    }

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
        Ok(self.current(py, Reading::Totals)?.len())
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        room::ask(self.current(py, Reading::Ids)?.len() * LISTED_KEY_BYTES)?;
        let keys: Vec<Obj> = self.with_state(py, |state| {
            state.core.filled_in_order().into_iter().map(|(_, key)| key.clone()).collect()
        })?;
        PyList::new(py, keys.iter().map(|key| key.bind(py)))?.try_iter()
    }

    #[doc = docstring!("Index.close")]
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.__clear__();
        self.buckets.bind(py).clear();
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(Some(state)) = self.state.lock_if_free().as_deref() {
            for object in state.core.objects().chain(&state.key_function) {
                object.visit(&visit)?;
            }
        }
        visit.call(&self.buckets)?;
        visit.call(&self.following.world)
    }

    fn __clear__(&self) {
        if let Some(mut state) = self.state.lock_if_free() {
            *state = None;
            self.following.close();
        }
    }
}

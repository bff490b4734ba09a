//! `Index`: makes the keys of the core's index, and finds its buckets by them.

mod lookups;

use super::collector::{Following, closed};
use crate::bindings::calls::query::Query;
use crate::bindings::convert::ids::small_integer;
use crate::bindings::model::registry::Known;
use crate::bindings::model::schema::reported;
use crate::bindings::model::world::World;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::{closes_on_exit, docstring, generic};
use crate::bindings::runtime::object::Obj;
use crate::stack;
use crate::storage::{Column, TypeId, room};
use crate::views::{self, View};
use crate::world::{Data, Host, exclusively};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;

/// About what a key of integers takes as a Python object, with its entry in a dict.
const MADE_KEY_BYTES: usize = 160;

/// What a lookup reads. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reading {
    /// How many keys there are.
    Length,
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

impl State {
    #[inline]
    fn lacks_keys(&self, reading: Reading) -> bool {
        reading >= Reading::Totals && self.core.lacks_keys()
    }

    #[inline]
    fn lacks_ids(&self, reading: Reading) -> bool {
        reading >= Reading::Ids && !self.core.is_listing()
    }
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
    /// `summed` is a number field. With `compares_bits`, keys are equal when their bits are.
    fn _index(
        &self,
        py: Python<'_>,
        named: Vec<(Any<'_>, usize)>,
        key_function: Option<Any<'_>>,
        summed: Option<(Any<'_>, usize)>,
        compares_bits: bool,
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
            core: views::Index::new(View::new(following.id), fields, summed, compares_bits),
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
            state.is_refiling = state.lacks_keys(reading) || state.lacks_ids(reading) || !state.core.view.is_current(&data.tracking);
            if state.is_refiling && reading == Reading::Ids {
                // Such lookups tend to be among many keys, where a second table of them costs more
                // than it saves.
                state.core.stop_comparing_bits();
            }
            Ok(state.is_refiling)
        })??;
        if must_refile {
            // Keys run Python code, and neither it nor other threads may change the world meanwhile.
            exclusively(world, data, || {
                let result = self.refile(world).and_then(|()| self.prepare(world, reading));
                self.with_state(py, |state| state.is_refiling = false).and(result)
            })?;
        }
        Ok(self.buckets.bind(py))
    }

    /// An entity whose key raises stays unfiled, so that each lookup raises until it is mended.
    fn refile(&self, world: &World<'_>) -> PyResult<()> {
        let py = world.py();
        let mut data = world.lock_past_gate();
        let Data { storage, tracking, .. } = &mut *data;
        let refiling =
            self.with_state(py, |state| state.core.begin_refiling(storage, tracking))??;
        drop(data);
        let key_function = self.with_state(py, |state| state.key_function.clone())?;
        let mut buckets = Vec::with_capacity(refiling.members.len());
        let found =
            self.with_state(py, |state| state.core.find_buckets(&refiling, &mut buckets))?;
        let outcome = found.map_err(PyErr::from).and_then(|()| {
            (buckets.len()..refiling.members.len()).try_for_each(|row| {
                let key = self.key_of(world, key_function.as_ref(), &refiling.columns, row)?;
                buckets.push(self.bucket_for(&key)?);
                Ok(())
            })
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
        outcome
    }

    /// Makes the keys and the lists of ids that a lookup needs, straight after a refiling.
    fn prepare(&self, world: &World<'_>, reading: Reading) -> PyResult<()> {
        let py = world.py();
        if self.with_state(py, |state| state.lacks_keys(reading))? {
            let data = world.lock_past_gate();
            let (buckets, columns) =
                self.with_state(py, |state| state.core.keyless(&data.storage))??;
            drop(data);
            for (row, bucket) in buckets.into_iter().enumerate() {
                room::ask_to_keep(MADE_KEY_BYTES)?;
                let key = self.key_of(world, None, &columns, row)?;
                self.buckets.bind(py).set_item(&key, bucket)?;
                self.with_state(py, |state| state.core.give_key(bucket, Obj::held(&key)))?;
            }
            self.with_state(py, |state| state.core.end_giving_keys())?;
        }
        if self.with_state(py, |state| state.lacks_ids(reading))? {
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
            self.with_state(key.py(), |state| state.core.open_bucket(Some(Obj::held(key))))??;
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
}

#[pymethods]
impl Index {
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

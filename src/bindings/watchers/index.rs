//! `Index`: entities by the values of their fields, brought up to date at each lookup.

use crate::bindings::calls::query::Query;
use crate::bindings::convert::ids::list_of;
use crate::bindings::convert::ids::small_integer;
use crate::bindings::model::schema::reported;
use crate::bindings::model::world::World;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::errors::shown;
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::closes_on_exit;
use crate::bindings::runtime::macros::generic;
use crate::bindings::runtime::object::Obj;
use crate::bindings::watchers::collector::Following;
use crate::bindings::watchers::collector::closed;
use crate::storage::room;
use crate::storage::{Column, Entity, Place, TypeId};
use crate::views::Buckets;
use crate::world::{Data, Host, exclusively};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// About what filing one entity takes, apart from its values and a new key.
const REFILED_BYTES: usize = 48;
/// About what a new key takes, with its bucket and its entry in the dictionary.
const BUCKET_BYTES: usize = 256;

enum Key {
    Fields(Vec<(TypeId, usize)>),
    Function(TypeId, Obj),
}

#[derive(Default)]
struct State {
    buckets: Buckets<Obj>,
    /// Entities whose keys could not be made.
    stale: Vec<Entity>,
    is_refreshing: bool,
}

/// Finds entities by a key, and is correct at every lookup. Made by `World.index`.
#[pyclass(frozen, mapping, weakref, module = "ecsreact")]
pub struct Index {
    following: Following,
    key: Key,
    /// The bucket of each key that has one. Keys are Python's to hash and compare.
    numbers: Py<PyDict>,
    state: Lock<State>,
}

generic!(Index);
closes_on_exit!(Index);

#[pymethods]
impl Query {
    /// Indexes this query by fields, or by a function of one component, named with field 0.
    fn _index(
        &self,
        py: Python<'_>,
        fields: Vec<(Any<'_>, usize)>,
        function: Option<Py<PyAny>>,
    ) -> PyResult<Index> {
        let known =
            |(class, field): &(Any<'_>, usize)| Ok((self.world.get().know(class)?.ty, *field));
        let fields = fields.iter().map(known).collect::<PyResult<Vec<_>>>()?;
        let (types, mut query): (Vec<TypeId>, _) =
            (fields.iter().map(|(ty, _)| *ty).collect(), self.copy(py));
        types.iter().for_each(|ty| query.core.filter.require(*ty));
        let key = match function {
            Some(function) => Key::Function(types[0], Obj::held(function.bind(py))),
            None => Key::Fields(fields),
        };
        let numbers = PyDict::new(py).unbind();
        Ok(Index {
            following: Following::start(py, &query, &types)?,
            key,
            numbers,
            state: Lock::default(),
        })
    }
}

impl Index {
    /// The columns that the keys of `ids`, which all match, are made from.
    fn columns(&self, data: &Data<Obj>, ids: &[Entity]) -> Vec<Column<Obj>> {
        let storage = &data.storage;
        let column = |&(ty, field): &(TypeId, usize)| {
            let mut column = Column::new(storage.kinds(ty)[field]);
            let stored = |place: Place| (&storage.columns(place)[field], place.row as usize);
            column.push_each(ids.iter().map(|entity| storage.place(*entity, ty).map(stored)));
            column
        };
        match &self.key {
            Key::Function(ty, _) => {
                (0..storage.kinds(*ty).len()).map(|field| column(&(*ty, field))).collect()
            }
            Key::Fields(fields) => fields.iter().map(column).collect(),
        }
    }

    /// The number of the bucket for the key of one row, opened if there was none.
    #[inline]
    fn bucket(&self, world: &World<'_>, columns: &[Column<Obj>], row: usize) -> PyResult<usize> {
        let (py, schema) = (world.py(), |ty: &TypeId| world.get().schema(world.py(), *ty));
        let value = |((ty, field), column): (&(TypeId, usize), &Column<Obj>)| {
            schema(ty).get().fields[*field].value_of(py, &column.get(row))
        };
        let key = match &self.key {
            Key::Function(ty, function) => {
                let value = reported(&schema(ty), columns, row)?;
                crate::stack::with_room(|| function.bind(py).call1((value,)))?
            }
            Key::Fields(fields) if fields.len() == 1 => value((&fields[0], &columns[0]))?,
            Key::Fields(fields) => PyTuple::new(
                py,
                fields.iter().zip(columns).map(value).collect::<PyResult<Vec<_>>>()?,
            )?
            .into_any(),
        };
        if let Some(number) = self.number(&key)? {
            return Ok(number);
        }
        room::ask_to_keep(BUCKET_BYTES)?;
        let number = self.state.lock(py)?.buckets.open(Obj::held(&key));
        self.numbers.bind(py).set_item(key, number).map(|()| number)
    }

    #[inline]
    fn number(&self, key: &Any<'_>) -> PyResult<Option<usize>> {
        let number = self.numbers.bind(key.py()).get_item(key)?;
        Ok(number.and_then(|number| small_integer(&number)).map(|number| number as usize))
    }

    /// An entity whose key raises stays stale, so that each lookup raises until it is mended.
    fn refile(&self, world: &World<'_>) -> PyResult<()> {
        let (py, mut data) = (world.py(), world.lock_past_gate());
        let Data { tracking, storage, .. } = &mut *data;
        tracking.ask_to_drain(storage, self.following.id, REFILED_BYTES + storage.widest_row)?;
        let delta = tracking.drain(storage, self.following.id).ok_or_else(|| closed("index"))?;
        let mut ids = std::mem::take(&mut self.state.lock(py)?.stale);
        if !ids.is_empty() {
            let newer: FxHashSet<_> = delta.exited.iter().chain(delta.changed.iter()).collect();
            ids.retain(|entity| !newer.contains(entity));
        }
        ids.extend(delta.changed.iter().chain(delta.entered.iter()));
        let columns = self.columns(&data, &ids);
        drop(data);
        let (mut numbers, mut failure) = (Vec::with_capacity(ids.len()), None);
        while numbers.len() < ids.len() && failure.is_none() {
            self.bucket(world, &columns, numbers.len())
                .map_or_else(|error| failure = Some(error), |number| numbers.push(number));
        }
        let mut state = self.state.lock(py)?;
        state.stale = ids.split_off(numbers.len());
        let moves = delta
            .exited
            .iter()
            .map(|entity| (*entity, None))
            .chain(ids.into_iter().zip(numbers.into_iter().map(Some)));
        let emptied: Vec<_> =
            moves.filter_map(|(entity, to)| state.buckets.put(entity, to)).collect();
        let closed: Vec<_> = emptied
            .into_iter()
            .filter_map(|number| Some((number, state.buckets.close_if_empty(number)?)))
            .collect();
        let failed = state.stale.first().copied();
        drop(state);
        for (number, key) in closed {
            // A key that was edited in place no longer finds its bucket, and is found by the number.
            let numbers = self.numbers.bind(py);
            if self.number(key.bind(py)).is_ok_and(|found| found == Some(number)) {
                numbers.del_item(key.bind(py))?;
            } else {
                let others: Vec<_> = numbers
                    .iter()
                    .filter(|(_, own)| small_integer(own) != Some(number as i64))
                    .collect();
                numbers.clear();
                others.into_iter().try_for_each(|(key, own)| numbers.set_item(key, own))?;
            }
        }
        let Some((error, entity)) = failure.zip(failed) else { return Ok(()) };
        error.add_note(py, format!("while an index made the key of entity {entity}"))?;
        Err(error)
    }

    #[inline]
    fn ids(&self, key: &Any<'_>) -> PyResult<SmallVec<[Entity; 32]>> {
        self.current(key.py())?;
        let Some(number) = self.number(key)? else { return Ok(SmallVec::new()) };
        let mut state = self.state.lock(key.py())?;
        let ids = state.buckets.ids(number);
        room::ask(size_of_val(ids))?;
        Ok(SmallVec::from_slice(ids))
    }

    #[inline]
    fn current<'py>(&self, py: Python<'py>) -> PyResult<&Bound<'py, PyDict>> {
        let world = self.following.world.bind(py);
        let (data, mut state) = (world.lock()?, self.state.lock(py)?);
        let is_quiet = data.tracking.is_quiet(self.following.id).ok_or_else(|| closed("index"))?;
        if state.is_refreshing {
            bail!(
                EcsRuntimeError,
                "an index was used while it made its own keys; make them from the component alone"
            );
        }
        if !is_quiet || !state.stale.is_empty() {
            state.is_refreshing = true;
            drop(state);
            // Keys run Python code, and neither it nor other threads may change the world meanwhile.
            exclusively(world, data, || {
                let result = self.refile(world);
                self.state.lock(py)?.is_refreshing = false;
                result
            })?;
        }
        Ok(self.numbers.bind(py))
    }
}

#[pymethods]
impl Index {
    fn __getitem__<'py>(&self, key: &Any<'py>) -> PyResult<Bound<'py, PyList>> {
        list_of(key.py(), &self.ids(key)?)
    }

    /// Return the only entity with this key. Raises `LookupError` if there are none or several.
    fn one(&self, key: &Any<'_>) -> PyResult<Entity> {
        match &self.ids(key)?[..] {
            [entity] => Ok(*entity),
            ids => bail!(
                EcsLookupError,
                "one() needs exactly one entity with the key {}, and found {}; use index[key] if that may vary",
                shown(key),
                ids.len()
            ),
        }
    }

    fn __contains__(&self, key: &Any<'_>) -> PyResult<bool> {
        self.current(key.py())?.contains(key)
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.current(py)?.len())
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.current(py)?;
        room::ask(self.numbers.bind(py).len() * 64)?;
        let keys: Vec<Obj> =
            self.state.lock(py)?.buckets.keys_in_order().into_iter().cloned().collect();
        PyList::new(py, keys.iter().map(|key| key.bind(py)))?.try_iter()
    }

    /// Stop following the world. Closing again does nothing.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.following.close();
        self.__clear__();
        self.numbers.bind(py).clear();
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.state
            .lock_if_free()
            .iter()
            .flat_map(|state| state.buckets.keys())
            .try_for_each(|key| key.visit(&visit))?;
        if let Key::Function(_, function) = &self.key {
            function.visit(&visit)?;
        }
        visit.call(&self.numbers)?;
        visit.call(&self.following.world)
    }

    fn __clear__(&self) {
        if let Some(mut state) = self.state.lock_if_free() {
            state.buckets = Buckets::default();
        }
    }
}

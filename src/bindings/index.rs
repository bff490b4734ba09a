//! `Index`: entities by the values of their fields, brought up to date at each lookup.

use super::calls::{Any, World};
use super::collector::{Following, closed};
use super::errors::{bail, shown};
use super::lock::Lock;
use super::object::Obj;
use super::query::Query;
use super::schema::detached;
use super::{closes_on_exit, generic};
use crate::storage::{Entity, Row, TypeId};
use crate::world::{Data, Host, exclusively};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;

enum Key {
    Fields(Vec<(TypeId, usize)>),
    Function(TypeId, Py<PyAny>),
}

/// Where an entity is listed.
struct Entry {
    key: Obj,
    bucket: Obj,
    position: usize,
}

#[derive(Default)]
struct State {
    entries: FxHashMap<Entity, Entry>,
    /// Entities to file again, each with whether it still matches. The next is last.
    stale: Vec<(Entity, bool)>,
    is_refreshing: bool,
}

/// Finds entities by a key, and is correct at every lookup. Made by `World.index`.
#[pyclass(frozen, mapping, weakref, module = "ecsreact")]
pub struct Index {
    following: Following,
    key: Key,
    /// A list of ids for each key that has any. Keys are Python's to hash and compare.
    buckets: Py<PyDict>,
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
            Some(function) => Key::Function(types[0], function),
            None => Key::Fields(fields),
        };
        let buckets = PyDict::new(py).unbind();
        Ok(Index {
            following: Following::start(py, &query, &types)?,
            key,
            buckets,
            state: Lock::default(),
        })
    }
}

impl Index {
    /// The cells that an entity's key is made from.
    fn cells(&self, data: &Data<Obj>, entity: Entity) -> Option<Row<Obj>> {
        let storage = &data.storage;
        match &self.key {
            Key::Function(ty, _) => Some(storage.read(storage.place(entity, *ty)?)),
            Key::Fields(fields) => {
                let cell = |(ty, field): &(TypeId, usize)| {
                    let place = storage.place(entity, *ty)?;
                    Some(storage.columns(place)[*field].get(place.row as usize))
                };
                fields.iter().map(cell).collect()
            }
        }
    }

    fn key<'py>(&self, world: &World<'py>, cells: Row<Obj>) -> PyResult<Any<'py>> {
        let (py, schema) = (world.py(), |ty: &TypeId| world.get().schema(world.py(), *ty));
        let fields = match &self.key {
            Key::Function(ty, function) => {
                return function.bind(py).call1((detached(&schema(ty), cells, true)?,));
            }
            Key::Fields(fields) => fields,
        };
        let mut values = fields
            .iter()
            .zip(&cells)
            .map(|((ty, field), cell)| schema(ty).get().fields[*field].value_of(py, cell));
        match fields.len() {
            1 => values.next().expect("one field"),
            _ => PyTuple::new(py, values.collect::<PyResult<Vec<_>>>()?).map(Bound::into_any),
        }
    }

    /// Takes an entity out of its bucket, whose last id takes its place.
    fn unlist<'py>(&self, py: Python<'py>, entry: Entry) -> PyResult<Any<'py>> {
        let bucket = entry.bucket.bind(py).cast_exact::<PyList>()?;
        let last = bucket.len() - 1;
        let (id, filler) = (bucket.get_item(entry.position)?, bucket.get_item(last)?);
        if let Some(moved) = self.state.lock(py)?.entries.get_mut(&filler.extract()?) {
            moved.position = entry.position;
        }
        bucket.set_item(entry.position, filler)?;
        bucket.del_item(last)?;
        let (buckets, key) = (self.buckets.bind(py), entry.key.bind(py));
        // A key that was edited in place no longer finds its bucket.
        if last == 0 && buckets.get_item(key)?.is_some_and(|found| found.is(bucket)) {
            buckets.del_item(key)?;
        }
        Ok(id)
    }

    fn file(&self, world: &World<'_>, entity: Entity, matches: bool) -> PyResult<()> {
        let (py, buckets) = (world.py(), self.buckets.bind(world.py()));
        let cells = matches.then(|| self.cells(&world.relock(), entity)).flatten();
        let mut new = None;
        if let Some(key) = cells.map(|cells| self.key(world, cells)).transpose()? {
            let found = buckets.get_item(&key)?;
            let state = self.state.lock(py)?;
            if found
                .as_ref()
                .zip(state.entries.get(&entity))
                .is_some_and(|(found, entry)| found.as_ptr() == entry.bucket.as_ptr())
            {
                return Ok(());
            }
            new = Some((key, found));
        }
        let entry = self.state.lock(py)?.entries.remove(&entity);
        let id =
            entry.map_or_else(|| entity.into_bound_py_any(py), |entry| self.unlist(py, entry))?;
        let Some((key, found)) = new else { return Ok(()) };
        let bucket = match found {
            Some(bucket) => bucket.cast_into_exact::<PyList>()?,
            None => {
                let bucket = PyList::empty(py);
                buckets.set_item(&key, &bucket)?;
                bucket
            }
        };
        let entry =
            Entry { key: Obj::held(&key), bucket: Obj::held(&bucket), position: bucket.len() };
        bucket.append(id)?;
        self.state.lock(py)?.entries.insert(entity, entry);
        Ok(())
    }

    /// An entity whose key raises stays stale, so that each lookup raises until it is mended.
    fn refile(&self, world: &World<'_>) -> PyResult<()> {
        let py = world.py();
        let mut stale = {
            let (data, mut state) = (&mut *world.relock(), self.state.lock(py)?);
            let delta = data
                .tracking
                .drain(&data.storage, self.following.id)
                .ok_or_else(|| closed("index"))?;
            let mut stale = std::mem::take(&mut state.stale);
            let exited: rustc_hash::FxHashSet<_> =
                if stale.is_empty() { Default::default() } else { delta.exited.iter().collect() };
            stale.retain(|(entity, _)| !exited.contains(entity));
            let matching =
                delta.changed.iter().chain(delta.entered.iter()).map(|entity| (*entity, true));
            let news: Vec<_> =
                delta.exited.iter().map(|entity| (*entity, false)).chain(matching).collect();
            stale.splice(0..0, news.into_iter().rev());
            stale
        };
        while let Some(&(entity, matches)) = stale.last() {
            if let Err(error) = self.file(world, entity, matches) {
                self.state.lock(py)?.stale = stale;
                error.add_note(py, format!("while an index made the key of entity {entity}"))?;
                return Err(error);
            }
            stale.pop();
        }
        Ok(())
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
        Ok(self.buckets.bind(py))
    }
}

#[pymethods]
impl Index {
    fn __getitem__<'py>(&self, key: &Any<'py>) -> PyResult<Bound<'py, PyList>> {
        Ok(match self.current(key.py())?.get_item(key)? {
            Some(bucket) => bucket.cast_exact::<PyList>()?.get_slice(0, usize::MAX),
            None => PyList::empty(key.py()),
        })
    }

    /// Return the only entity with this key. Raises `LookupError` if there are none or several.
    fn one<'py>(&self, key: &Any<'py>) -> PyResult<Any<'py>> {
        let bucket = self.current(key.py())?.get_item(key)?;
        match (bucket.as_ref().map_or(Ok(0), |bucket| bucket.len())?, bucket) {
            (1, Some(bucket)) => bucket.get_item(0),
            (count, _) => bail!(
                EcsLookupError,
                "one() needs exactly one entity with the key {}, and found {count}; use index[key] if that may vary",
                shown(key)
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
        self.current(py)?.keys().try_iter()
    }

    /// Stop following the world. Closing again does nothing.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.following.close();
        self.__clear__();
        self.buckets.bind(py).clear();
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        for entry in self.state.try_lock().iter().flat_map(|state| state.entries.values()) {
            entry.key.visit(&visit)?;
            entry.bucket.visit(&visit)?;
        }
        if let Key::Function(_, function) = &self.key {
            visit.call(function)?;
        }
        visit.call(&self.buckets)?;
        visit.call(&self.following.world)
    }

    fn __clear__(&self) {
        if let Some(mut state) = self.state.try_lock() {
            state.entries = FxHashMap::default();
        }
    }
}

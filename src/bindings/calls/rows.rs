//! The iterator of a query's rows.

use crate::bindings::calls::query::{Item, Query};
use crate::bindings::model::handle::{CachedPlace, Found};
use crate::bindings::model::instance::Instance;
use crate::bindings::model::schema::Role;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::gil::{GilCell, unsafe_shared_under_gil};
use crate::bindings::runtime::ints::overwrite_int;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::slots::slot;
use crate::shortcuts;
use crate::storage::{Entity, Ids, LazyCopy, Location, Place, TableId, room};
use crate::world::{Data, Host};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use smallvec::SmallVec;

/// How one item of a row is made in the current table.
#[derive(Clone, Copy)]
struct ItemSource {
    role: Role,
    /// Copied from the schema.
    is_bare: bool,
    is_deep: bool,
    /// The component's place in the table's first row, or `None` for an optional type that the table lacks.
    first: Option<Place>,
}

#[derive(Default)]
struct Cursor {
    /// The entities that are being visited, which may be a part of all.
    ids: Ids,
    /// The position in `ids` of the next entity to try.
    next: usize,
    /// The matching table that `sources` describe, and the epoch in which it had that number.
    table: Option<(TableId, u64)>,
    sources: SmallVec<[ItemSource; 4]>,
    /// Copied from the query.
    takes_whole_tables: bool,
    /// The last two rows. The loop's variables still hold the items of the last, so it is the one
    /// before that can be filled again.
    recent: [Option<Obj>; 2],
    /// Counts the rows given. Its lowest bit picks the older of `recent`.
    turn: usize,
}

/// Visits the entities that matched at its start, and checks each again when its turn comes.
#[pyclass(frozen, module = "ecsreact._core")]
pub struct RowIterator {
    query: Py<Query>,
    /// The entities that come after those of the cursor, if the loop is long.
    later_ids: Option<LazyCopy<Entity>>,
    cursor: GilCell<Cursor>,
}

unsafe_shared_under_gil!(RowIterator);

impl RowIterator {
    /// The rows of those of `ids` that match when their turn comes.
    pub fn over<'py>(query: &Bound<'py, Query>, ids: Ids) -> PyResult<Any<'py>> {
        Self::start(query, ids, None)
    }

    /// The rows of all that match now.
    pub fn over_all<'py>(query: &Bound<'py, Query>) -> PyResult<Any<'py>> {
        let core = &query.get().core;
        let mut data = query.get().world.bind(query.py()).lock()?;
        let rows = data.find(core);
        let (ids, later_ids) = if shortcuts::ENABLED
            && core.takes_whole_tables()
            && rows.count() > LazyCopy::<Entity>::PART
        {
            let tables = rows.0.iter().map(|(table, rows)| (table.index(), rows.len()));
            (Ids::default(), Some(data.tracking.loops.start(tables)))
        } else {
            room::ask(rows.count() * size_of::<Entity>())?;
            (rows.ids(&data.storage), None)
        };
        drop(data);
        Self::start(query, ids, later_ids)
    }

    fn start<'py>(
        query: &Bound<'py, Query>,
        ids: Ids,
        later_ids: Option<LazyCopy<Entity>>,
    ) -> PyResult<Any<'py>> {
        let takes_whole_tables = query.get().core.takes_whole_tables();
        let cursor = GilCell::new(Cursor { ids, takes_whole_tables, ..Cursor::default() });
        Self { query: query.clone().unbind(), later_ids, cursor }.into_bound_py_any(query.py())
    }

    /// Gives the cursor the next part of the entities, and returns the first of them.
    #[inline(never)]
    fn next_part(&self, cursor: &mut Cursor, data: &Data<Obj>) -> Option<Entity> {
        cursor.ids = self.later_ids.as_ref()?.next_part(|table| data.storage.ids_in(table));
        cursor.next = 0;
        cursor.ids.first().copied()
    }

    /// Moves the cursor to the next entity that matches, and leaves it there.
    #[inline(always)]
    fn seek(
        &self,
        py: Python<'_>,
        cursor: &mut Cursor,
        data: &Data<Obj>,
    ) -> Option<(Entity, Location)> {
        let query = self.query.get();
        loop {
            let entity = match cursor.ids.get(cursor.next) {
                Some(entity) => *entity,
                None => self.next_part(cursor, data)?,
            };
            if let Some(at) = data.storage.entities.locate(entity)
                && (cursor.table == Some((at.table, data.storage.entities.epoch()))
                    || self.enter_table(py, cursor, data, at.table))
                && (cursor.takes_whole_tables || query.core.matches_row(&data.storage, at))
            {
                return Some((entity, at));
            }
            cursor.next += 1;
        }
    }

    /// Says whether a table matches, and if it does, has the cursor describe it.
    #[inline(never)]
    fn enter_table(
        &self,
        py: Python<'_>,
        cursor: &mut Cursor,
        data: &Data<Obj>,
        table: TableId,
    ) -> bool {
        let query = self.query.get();
        if !query.core.filter.matches(data.storage.table(table)) {
            return false;
        }
        let source = |item: &Item| {
            let schema = query.world.get().schema(py, item.ty);
            let first = data.storage.place_at(Location { table, row: 0 }, item.ty);
            ItemSource {
                role: schema.get().role,
                is_bare: schema.get().is_bare,
                is_deep: schema.get().is_deep(),
                first,
            }
        };
        cursor.table = Some((table, data.storage.entities.epoch()));
        cursor.sources = query.items.iter().map(source).collect();
        true
    }

    /// Writes the next row into an earlier row's tuple and handles, if the program holds none of
    /// them any more. Otherwise it returns `None`, and the cursor has not passed the entity.
    ///
    /// # Safety
    /// The caller holds the GIL.
    #[inline(always)]
    unsafe fn refill(&self, py: Python<'_>) -> Option<*mut PyObject> {
        // SAFETY: nothing here runs Python code: an int is no container, and no reference that is
        // dropped is the last to anything but an int. A tuple that only we hold may be changed.
        unsafe {
            let cursor = self.cursor.get();
            let data = &*self.query.get().world.get().borrow_if_idle(py)?;
            let (entity, at) = self.seek(py, cursor, data)?;
            let row = cursor.recent[cursor.turn & 1].as_ref()?.as_ptr();
            if ffi::Py_REFCNT(row) != 1 {
                return None;
            }
            for (index, source) in (1..).zip(&cursor.sources) {
                let item = ffi::PyTuple_GET_ITEM(row, index);
                let Some(first) = source.first else {
                    if item == ffi::Py_None() {
                        continue;
                    }
                    return None;
                };
                let place = Place { row: at.row, ..first };
                if source.role == Role::Plain && !source.is_deep && ffi::Py_REFCNT(item) > 1 {
                    let object = data.storage.columns(place)[0].objects()[at.row as usize].as_ptr();
                    ffi::Py_INCREF(object);
                    ffi::PyTuple_SET_ITEM(row, index, object);
                    ffi::Py_DECREF(item);
                } else if source.role == Role::Component
                    && source.is_bare
                    && ffi::Py_REFCNT(item) == 1
                    && item != ffi::Py_None()
                {
                    Instance::at(item).handle()?.cached.set(CachedPlace::new(data, entity, place));
                } else {
                    return None;
                }
            }
            let last_id = ffi::PyTuple_GET_ITEM(row, 0);
            if !overwrite_int(&Borrowed::from_ptr(py, last_id), 1, entity.to_bits()) {
                let id = ffi::PyLong_FromLongLong(entity.to_bits().cast_signed());
                if id.is_null() {
                    return Some(id);
                }
                ffi::PyTuple_SET_ITEM(row, 0, id);
                ffi::Py_DECREF(last_id);
            }
            // From 3.14 on, a tuple remembers its hash.
            #[cfg(Py_3_14)]
            {
                (*row.cast::<ffi::PyTupleObject>()).ob_hash = -1;
            }
            // The garbage collector stops tracking a tuple whose items could not form a cycle.
            if ffi::PyObject_GC_IsTracked(row) == 0 {
                ffi::PyObject_GC_Track(row.cast());
            }
            cursor.next += 1;
            cursor.turn += 1;
            ffi::Py_INCREF(row);
            Some(row)
        }
    }

    /// The general way to the next row, which always works.
    #[inline(never)]
    fn next_in_new_tuple<'py>(&self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
        let query = self.query.get();
        let mut data = query.world.bind(py).lock()?;
        // SAFETY: no Python code runs under the lock.
        let cursor = unsafe { self.cursor.get() };
        let Some((entity, _)) = self.seek(py, cursor, &data) else {
            cursor.recent = [None, None];
            return Ok(None);
        };
        cursor.next += 1;
        let found = query.find_row(py, &mut data, entity);
        drop(data);
        let row = query.make_row(py, Some(entity), found)?.into_any();
        // SAFETY: the displaced row is dropped after the borrow has ended.
        let cursor = unsafe { self.cursor.get() };
        let displaced = cursor.recent[cursor.turn & 1].replace(Obj::held(&row));
        cursor.turn += 1;
        drop(displaced);
        Ok(Some(row))
    }
}

/// A row's components as they were found under the lock. `None` stands for an absent one.
type FoundRow = SmallVec<[Option<Found>; 4]>;

impl Query {
    /// The selected components of `entity`, whether or not it matches.
    pub fn find_row(&self, py: Python<'_>, data: &mut Data<Obj>, entity: Entity) -> FoundRow {
        let find = |&Item { ty, optional }| {
            let schema = self.world.get().schema(py, ty);
            match data.storage.place(entity, ty) {
                Some(place) => Some(Found::at(data, schema.get(), entity, place)),
                None if optional || schema.get().role != Role::Component => None,
                None => Some(Found::Live(CachedPlace::absent(data, entity, ty))),
            }
        };
        self.items.iter().map(find).collect()
    }

    /// Makes the tuple, which starts with `entity` if that is given. The world must not be locked.
    pub fn make_row<'py>(
        &self,
        py: Python<'py>,
        entity: Option<Entity>,
        found: FoundRow,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let world = self.world.bind(py);
        let mut items = SmallVec::<[Any<'py>; 5]>::new();
        if let Some(entity) = entity {
            items.push(entity.into_pyobject(py)?);
        }
        for (item, found) in self.items.iter().zip(found) {
            items.push(match found {
                Some(found) => found.into_object(world, &world.get().schema(py, item.ty))?,
                None => py.None().into_bound(py),
            });
        }
        // SAFETY: the GIL is held, and the call returns a new tuple or sets an error, where
        // `PyTuple::new` would panic. Each item is set once, before anything can see the tuple.
        unsafe {
            let row = Bound::from_owned_ptr_or_err(py, ffi::PyTuple_New(items.len() as isize))?;
            for (at, item) in items.into_iter().enumerate() {
                ffi::PyTuple_SET_ITEM(row.as_ptr(), at as isize, item.into_ptr());
            }
            Ok(row.cast_into_unchecked())
        }
    }
}

#[pymethods]
impl RowIterator {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
        self.next_in_new_tuple(py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        // SAFETY: visiting runs no Python code.
        unsafe { self.cursor.get() }
            .recent
            .iter()
            .flatten()
            .try_for_each(|row| row.visit(&visit))?;
        visit.call(&self.query)
    }

    fn __clear__(&self) {
        // SAFETY: the rows are dropped after the borrow has ended.
        drop(std::mem::take(&mut unsafe { self.cursor.get() }.recent));
    }
}

/// `__next__` as a raw slot, which tries to reuse an earlier row.
unsafe extern "C" fn next(rows: *mut PyObject) -> *mut PyObject {
    // SAFETY: CPython passes an instance of the class, with the GIL held. Null without an error
    // ends the loop.
    unsafe {
        slot(
            std::ptr::null_mut(),
            #[inline(always)]
            |py| {
                let rows = Borrowed::from_ptr(py, rows).cast_unchecked::<RowIterator>();
                match rows.get().refill(py) {
                    Some(row) => Ok(row),
                    None => Ok(rows
                        .get()
                        .next_in_new_tuple(py)?
                        .map_or(std::ptr::null_mut(), Bound::into_ptr)),
                }
            },
        )
    }
}

/// Replaces the `__next__` that PyO3 made with [`next`].
pub fn tune(py: Python<'_>) {
    if !shortcuts::ENABLED {
        return;
    }
    // SAFETY: `next` does what the slot that it replaces does.
    unsafe { (*py.get_type::<RowIterator>().as_type_ptr()).tp_iternext = Some(next) };
}

//! The `with` block of `columns()`.

use crate::bindings::calls::choice::Choice;
use crate::bindings::calls::query::Query;
use crate::bindings::convert::arrays::{Backing, array_of, id_array, object_array, working_array};
use crate::bindings::convert::vector_field::VectorField;
use crate::bindings::model::deep_values::{Wrapping, live_objects};
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::slots::{is_unshared, references};
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Column, TypeId, Types, room};
use crate::world::{BlockId, Host, Working, write_back};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};
use std::mem::take;

/// The working copy of a writable field that the program has asked for.
struct WorkingCopy {
    ty: TypeId,
    /// The number of a field, or of a vector.
    field: usize,
    /// A `Backing` for numbers, or else the array of objects.
    owner: Obj,
    /// The objects at the start. Putting one of them back where it was is no change.
    start: Vec<Obj>,
    /// For a deep type, what the world had for each of `start`.
    versions: Option<Vec<Obj>>,
}

#[derive(Default)]
struct State {
    open: Option<BlockId>,
    copies: Vec<WorkingCopy>,
    /// The `__dict__` of each `Columns`, where it keeps its arrays.
    caches: Vec<Obj>,
    ended: Option<Exchanged>,
}

impl State {
    fn check_unopened(&self) -> PyResult<()> {
        if self.open.is_some() {
            bail!(EcsRuntimeError, "this block is already open; call columns() again for another");
        }
        Ok(())
    }
}

/// A block whose working copies became the world's columns.
#[derive(Clone, Copy)]
struct Exchanged {
    id: BlockId,
    /// The block that keeps the ended one's values readable.
    readable: BlockId,
}

#[doc = docstring!("Block")]
#[pyclass(frozen, module = "ecsreact._core")]
pub struct Block {
    query: Py<Query>,
    /// Which of the query's rows it covers.
    choice: Choice,
    /// The selected types that are written back.
    written: Types,
    state: Lock<State>,
}

unsafe_shared_under_gil!(Block);

impl Block {
    pub fn new(
        query: &Bound<'_, Query>,
        choice: Choice,
        write: Option<&Any<'_>>,
    ) -> PyResult<Self> {
        let py = query.py();
        let items = &query.get().items;
        if items.iter().any(|item| item.optional) {
            bail!(
                EcsTypeError,
                "an array has no gaps, so columns() cannot follow optional(); leave it out"
            );
        }
        let selected: Types = items.iter().map(|item| item.ty).collect();
        let mut written = if write.is_some() { Types::new() } else { selected.clone() };
        if let Some(write) = write {
            let classes = if write.is_instance_of::<PyType>() {
                PyTuple::new(py, [write])?
            } else {
                upcalls::as_types(py)?.call1((write, "write="))?.cast_into()?
            };
            for class in classes {
                let known = query.get().world.get().know(&class)?;
                if !selected.contains(&known.ty) {
                    let name = &known.schema.get().name;
                    bail!(
                        EcsValueError,
                        "write= names {name}, which is not selected; add it to query()"
                    );
                }
                written.push(known.ty);
            }
        }
        Ok(Self { query: query.clone().unbind(), choice, written, state: Lock::default() })
    }

    fn world<'py>(&self, py: Python<'py>) -> &World<'py> {
        self.query.get().world.bind(py)
    }

    /// Gives the world the working copies themselves, if the program holds none of the arrays.
    /// That saves copying them back. Says whether it did.
    fn exchange(
        &self,
        py: Python<'_>,
        id: BlockId,
        copies: &[WorkingCopy],
        caches: &[Obj],
    ) -> PyResult<bool> {
        let world = self.world(py);
        let items = &self.query.get().items;
        let types = || copies.iter().map(|copy| copy.ty);
        let mut cached = Vec::new();
        for copy in copies {
            let position = items.iter().position(|item| item.ty == copy.ty);
            let Some(cache) = position.and_then(|at| caches.get(at)) else { return Ok(false) };
            let Ok(backing) = copy.owner.bind(py).cast::<Backing>() else { return Ok(false) };
            let schema = world.get().schema(py, copy.ty);
            // The array of a vector has its axes side by side, as no column does.
            let Some(field) = schema.get().fields.get(copy.field) else { return Ok(false) };
            field.check_column(backing.get().column())?;
            // Unless the program holds them, the array is held only by the cache and this
            // variable, and its backing only by the array and `copy`.
            match cache.bind(py).cast::<PyDict>()?.get_item(&field.name)? {
                Some(array) if references(&array) == 2 && references(backing) == 2 => {}
                _ => return Ok(false),
            }
            cached.push((cache.bind(py), field.name.clone_ref(py), backing));
        }
        if copies.is_empty() || !world.lock()?.can_exchange(id, types()) {
            return Ok(false);
        }
        world.lock()?.ask_to_close(id, false)?;
        for (cache, name, _) in &cached {
            cache.del_item(name)?;
        }
        // Freeing an array may have run a weak reference's callback, so check again.
        let mut data = world.lock()?;
        if !data.can_exchange(id, types())
            || !cached.iter().all(|(.., backing)| is_unshared(backing))
        {
            return Ok(false);
        }
        let mut columns = Vec::new();
        for (copy, (.., backing)) in copies.iter().zip(&cached) {
            if let Some(column) = Backing::take(backing) {
                columns.push((copy.ty, copy.field, column));
            }
        }
        let readable = data.exchange(id, columns);
        let earlier = self.state.lock(py)?.ended.replace(Exchanged { id, readable });
        if let Some(earlier) = earlier {
            data.discard_block(earlier.readable);
        }
        Ok(true)
    }

    fn write_back(
        &self,
        py: Python<'_>,
        id: BlockId,
        mut copies: Vec<WorkingCopy>,
        caches: &[Obj],
    ) -> PyResult<()> {
        let world = self.world(py);
        copies.sort_by_key(|copy| (copy.ty, copy.field));
        if self.exchange(py, id, &copies, caches)? {
            return Ok(());
        }
        let objects =
            copies.iter().map(|copy| copy.objects(world, id)).collect::<PyResult<Vec<_>>>()?;
        let axes = copies.iter().map(|copy| copy.axes(world)).collect::<PyResult<Vec<_>>>()?;
        let mut working = Vec::new();
        for ((copy, objects), axes) in copies.iter().zip(&objects).zip(&axes) {
            let schema = world.get().schema(py, copy.ty);
            if let Some(vector) = schema.get().vector(copy.field) {
                working.push(Working { ty: copy.ty, field: vector.axes.start, values: axes });
                continue;
            }
            let values = match objects {
                Some(objects) => objects,
                None => copy.owner.bind(py).cast::<Backing>()?.get().column(),
            };
            schema.get().fields[copy.field].check_column(values)?;
            let values = std::slice::from_ref(values);
            working.push(Working { ty: copy.ty, field: copy.field, values });
        }
        write_back(world, id, &working)
    }

    /// A new array of the starting values of the vector that has this number.
    fn vector_array<'py>(
        &self,
        py: Python<'py>,
        (id, ty): (BlockId, TypeId),
        number: usize,
        vector: &VectorField,
    ) -> PyResult<Any<'py>> {
        self.check_open(py, (id, ty))?;
        let data = self.world(py).lock()?;
        let axes = vector.axes.clone().map(|axis| data.block_column(id, ty, axis));
        let axes: Option<Vec<_>> = axes.collect::<Result<_, _>>()?;
        drop(data);
        let Some(axes) = axes else {
            bail!(ClosedError, "this columns() block ended while its field was being read");
        };
        let is_written = self.written.contains(&ty);
        let (array, backing) = vector.working_array(py, &axes, is_written)?;
        if is_written {
            let owner = Obj::held(backing.as_any());
            let copy = WorkingCopy { ty, field: number, owner, start: Vec::new(), versions: None };
            self.state.lock(py)?.copies.push(copy);
        }
        Ok(array)
    }

    fn discard(&self, id: BlockId) {
        let world: &WorldBase = self.query.get().world.get();
        if let Some(mut data) = world.data.lock_if_free() {
            data.discard_block(id);
        }
    }
}

impl WorkingCopy {
    /// What each axis holds now. Only a vector has any.
    fn axes(&self, world: &World<'_>) -> PyResult<Vec<Column<Obj>>> {
        let py = world.py();
        match world.get().schema(py, self.ty).get().vector(self.field) {
            Some(vector) => vector.columns_in(self.owner.bind(py).cast::<Backing>()?.get()),
            None => Ok(Vec::new()),
        }
    }

    /// What the array holds now, if it is one of objects.
    fn objects(&self, world: &World<'_>, block: BlockId) -> PyResult<Option<Column<Obj>>> {
        let array = self.owner.bind(world.py());
        if array.is_instance_of::<Backing>() {
            return Ok(None);
        }
        let schema = world.get().schema(world.py(), self.ty);
        // A list, the references taken from it, and the column.
        room::ask(self.start.len() * (2 * size_of::<usize>() + size_of::<Obj>()))?;
        let now: Vec<Any<'_>> = array.call_method0("ravel")?.call_method0("tolist")?.extract()?;
        if now.len() != self.start.len() {
            let label = &schema.get().fields[self.field].label;
            bail!(
                EcsValueError,
                "the array of {label} was resized; leave it one value for each row"
            );
        }
        let mut objects = self.versions.as_ref().unwrap_or(&self.start).clone();
        let wrapping = self.versions.is_some().then(|| Wrapping::of(world, self.ty)).transpose()?;
        let ids = wrapping
            .is_some()
            .then(|| world.lock().map(|data| data.block_ids(block)))
            .transpose()?;
        for (row, (object, now)) in objects.iter_mut().zip(&now).enumerate() {
            if self.start[row].as_ptr() != now.as_ptr() {
                schema.get().check_object(now)?;
                *object = Obj::assigned(now);
                if let (Some(wrapping), Some(ids)) = (&wrapping, &ids) {
                    wrapping.object(object, self.field, ids.get(row).copied())?;
                }
            }
        }
        Ok(Some(Column::Objects(objects)))
    }
}

#[pymethods]
impl Block {
    fn __enter__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let py = slf.py();
        let block = slf.get();
        let world = block.world(py);
        let query = block.query.get();
        // A refused call must not draw, and another thread may open the block meanwhile.
        block.state.lock(py)?.check_unopened()?;
        let pick = block.choice.draw(py)?;
        let mut data = world.lock()?;
        let mut state = block.state.lock(py)?;
        state.check_unopened()?;
        let rows = data.pick(&query.core, pick)?;
        data.ask_to_copy(&rows, [].into_iter())?;
        let ids = rows.ids(&data.storage);
        let id = data.open_block(rows, query.items.iter().map(|item| item.ty).collect());
        state.open = Some(id);
        drop((state, data));
        let mut items = vec![id_array(py, ids, false)?];
        for item in &query.items {
            let schema = world.get().schema(py, item.ty);
            let key = (id, item.ty);
            let is_written = block.written.contains(&item.ty);
            let columns = upcalls::columns_of_block(py)?.call1((schema, slf, key, is_written))?;
            let cache = Obj::held(&upcalls::columns::__dict__(&columns)?);
            block.state.lock(py)?.caches.push(cache);
            items.push(columns);
        }
        PyTuple::new(py, items)
    }

    #[pyo3(signature = (kind, _error, _traceback, /))]
    fn __exit__(&self, kind: &Any<'_>, _error: &Any<'_>, _traceback: &Any<'_>) -> PyResult<()> {
        let mut state = self.state.lock(kind.py())?;
        let open = state.open.take();
        let copies = take(&mut state.copies);
        let caches = take(&mut state.caches);
        drop(state);
        let Some(id) = open else { return Ok(()) };
        let result =
            if kind.is_none() { self.write_back(kind.py(), id, copies, &caches) } else { Ok(()) };
        self.discard(id);
        result
    }

    #[doc = docstring!("Block.check_open")]
    fn check_open(&self, py: Python<'_>, key: (BlockId, TypeId)) -> PyResult<()> {
        if self.state.lock(py)?.open != Some(key.0) {
            bail!(ClosedError, "this columns() block has ended; use its fields inside the `with`");
        }
        Ok(())
    }

    #[doc = docstring!("Block.column")]
    fn column<'py>(
        &self,
        py: Python<'py>,
        key: (BlockId, TypeId),
        field: usize,
    ) -> PyResult<Any<'py>> {
        let world = self.world(py);
        let (id, ty) = key;
        let schema = world.get().schema(py, ty);
        if let Some(vector) = schema.get().vector(field) {
            return self.vector_array(py, key, field, vector);
        }
        let kind = schema.get().field(field)?.kind;
        let ended = self.state.lock(py)?.ended.filter(|ended| ended.id == id);
        if let Some(Exchanged { readable, .. }) = ended {
            let column = world.lock()?.block_column(readable, ty, field)?;
            if let Some(column) = column {
                return array_of(py, column, kind, true);
            }
        }
        self.check_open(py, key)?;
        let mut column = world.lock()?.block_column(id, ty, field)?;
        let mut versions = None;
        if let Some(Column::Objects(objects)) = &mut column
            && world.get().schema(py, ty).get().is_deep()
        {
            let ids = world.lock()?.block_ids(id);
            let live = live_objects(world, &ids, (ty, field), objects)?;
            versions = Some(std::mem::replace(objects, live));
            self.check_open(py, key)?;
        }
        let (array, owner, start) = match column {
            None => bail!(ClosedError, "this columns() block ended while its field was being read"),
            Some(column) if !self.written.contains(&ty) => {
                return array_of(py, column, kind, false);
            }
            Some(Column::Objects(start)) => {
                let array = object_array(py, &start, true)?;
                (array.clone(), array, start)
            }
            Some(column) => {
                let (array, backing) = working_array(py, column, kind, true)?;
                (array, backing.into_any(), Vec::new())
            }
        };
        self.state.lock(py)?.copies.push(WorkingCopy {
            ty,
            field,
            owner: Obj::held(&owner),
            start,
            versions,
        });
        Ok(array)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(state) = self.state.lock_if_free() {
            let copied = state.copies.iter().flat_map(|copy| {
                copy.start.iter().chain(copy.versions.iter().flatten()).chain([&copy.owner])
            });
            copied.chain(&state.caches).try_for_each(|object| object.visit(&visit))?;
        }
        self.choice.visit(&visit)?;
        visit.call(&self.query)
    }

    fn __clear__(&self) {
        let Some(state) = self.state.lock_if_free().map(|mut state| take(&mut *state)) else {
            return;
        };
        if let Some(id) = state.open {
            self.discard(id);
        }
        if let Some(ended) = state.ended {
            self.discard(ended.readable);
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.__clear__();
    }
}

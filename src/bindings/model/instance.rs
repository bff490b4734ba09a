//! The memory of a component or an event: its own values, or a handle to a world's or a set's.

use crate::bindings::convert::vector_field::VectorField;
use crate::bindings::model::edge_handle::EdgeHandle;
use crate::bindings::model::handle::Handle;
use crate::bindings::model::member::Member;
use crate::bindings::model::schema::Schema;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::object::{Obj, reassigned};
use crate::bindings::runtime::release::{Quiet, release};
use crate::bindings::runtime::slots::{Spares, is_unshared};
use crate::shortcuts;
use crate::storage::{Cell, Object, Row};
use pyo3::ffi;
use pyo3::prelude::*;
use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};

/// Where the values of an instance are.
enum State {
    /// In the instance itself. The cells are borrowed only for steps that run no Python code.
    Detached {
        cells: UnsafeCell<Row<Obj>>,
        /// Whether assigning to a field is refused.
        sealed: bool,
    },
    /// In a world.
    Live(Handle),
    /// On an edge in a world.
    Edge(EdgeHandle),
    /// In an entity set.
    Member(Member),
}

/// The layout of every component and event. It starts with CPython's header.
#[repr(C)]
pub struct Instance {
    head: UnsafeCell<ffi::PyObject>,
    schema: Obj,
    state: State,
}

static SPARES: Spares = Spares::new();

impl Instance {
    /// # Safety
    /// `object` is an instance of the base class, and outlives the result.
    #[inline]
    pub unsafe fn at<'a>(object: *mut ffi::PyObject) -> &'a Self {
        // SAFETY: the caller's contract.
        unsafe { &*object.cast() }
    }

    /// The instance that `value` is, if it was made with `schema`.
    #[inline(always)]
    pub fn of<'a>(value: &'a Bound<'_, PyAny>, schema: &Schema) -> Option<&'a Self> {
        if value.get_type_ptr().cast() != schema.class.as_ptr() {
            return None;
        }
        // SAFETY: `tune_class` checked that the class of a schema with instances has this layout.
        let instance = unsafe { Self::at(value.as_ptr()) };
        std::ptr::eq(instance.schema(value.py()).get(), schema).then_some(instance)
    }

    #[inline]
    pub fn schema<'py>(&self, py: Python<'py>) -> &Bound<'py, Schema> {
        // SAFETY: `make` took a schema.
        unsafe { self.schema.bind(py).cast_unchecked() }
    }

    /// A new instance that holds these cells itself.
    #[inline(always)]
    pub fn owning<'py>(
        schema: &Bound<'py, Schema>,
        cells: Row<Obj>,
        sealed: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        Self::make(schema, schema.get().can_cycle(), || State::Detached {
            cells: cells.into(),
            sealed,
        })
    }

    /// Like `owning`, with the cells pushed where they will stay. `fill` gives one for each field.
    #[inline(always)]
    pub fn filled<'py>(
        schema: &Bound<'py, Schema>,
        sealed: bool,
        fill: impl FnOnce(&mut Row<Obj>) -> PyResult<()>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if !shortcuts::ENABLED || !schema.get().is_bare || schema.get().can_cycle() {
            let mut cells = Row::new();
            fill(&mut cells)?;
            return Self::owning(schema, cells, sealed);
        }
        let object =
            Self::make(schema, false, || State::Detached { cells: Row::new().into(), sealed })?;
        // SAFETY: the collector does not know the object, so no code that `fill` runs can reach it.
        if let State::Detached { cells, .. } = &unsafe { Self::at(object.as_ptr()) }.state {
            // SAFETY: as above.
            fill(unsafe { &mut *cells.get() })?;
        }
        Ok(object)
    }

    /// Gives new values to a read-only instance of numbers that only its one holder can see, and
    /// says whether it could.
    #[inline(always)]
    pub fn refill(object: &Bound<'_, PyAny>, schema: &Schema, values: &[Cell<Obj>]) -> bool {
        if !shortcuts::ENABLED || !schema.is_bare || schema.has_objects || !is_unshared(object) {
            return false;
        }
        let instance = Self::of(object, schema);
        let Some(Self { state: State::Detached { cells, sealed: true }, .. }) = instance else {
            return false;
        };
        // SAFETY: the cells are numbers, so replacing them runs no Python code.
        for pair in unsafe { &mut *cells.get() }.iter_mut().zip(values) {
            if let (Cell::Bits(old), Cell::Bits(new)) = pair {
                *old = *new;
            }
        }
        true
    }

    /// [`Self::refill`], with the values of an instance that holds them itself.
    #[inline(always)]
    pub fn refill_from(
        object: &Bound<'_, PyAny>,
        schema: &Schema,
        source: &Bound<'_, PyAny>,
    ) -> bool {
        let Some(Self { state: State::Detached { cells, .. }, .. }) = Self::of(source, schema)
        else {
            return false;
        };
        // SAFETY: refilling runs no Python code, and writes to another instance.
        !object.is(source) && Self::refill(object, schema, unsafe { &*cells.get() })
    }

    /// A new instance whose fields are those of a component in a world.
    #[inline(always)]
    pub fn live<'py>(schema: &Bound<'py, Schema>, handle: Handle) -> PyResult<Bound<'py, PyAny>> {
        Self::make(schema, true, || State::Live(handle))
    }

    /// A new instance whose fields are those of an edge in a world.
    pub fn edge<'py>(schema: &Bound<'py, Schema>, edge: EdgeHandle) -> PyResult<Bound<'py, PyAny>> {
        Self::make(schema, true, || State::Edge(edge))
    }

    /// A new instance whose fields are those of a value in an entity set.
    pub fn member<'py>(schema: &Bound<'py, Schema>, member: Member) -> PyResult<Bound<'py, PyAny>> {
        Self::make(schema, true, || State::Member(member))
    }

    /// Allocates an instance. `state` is a function so that its result is written in place.
    #[inline(always)]
    fn make<'py>(
        schema: &Bound<'py, Schema>,
        can_cycle: bool,
        state: impl FnOnce() -> State,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Schema { class, is_bare, .. } = schema.get();
        let class = class.as_ptr().cast();
        // SAFETY: the class has this layout. No collection can start between the allocation and
        // the writes that complete the object.
        unsafe {
            let object =
                if *is_bare { SPARES.take(class) } else { ffi::PyType_GenericAlloc(class, 0) };
            let object = Bound::from_owned_ptr_or_err(schema.py(), object)?;
            let instance = object.as_ptr().cast::<Self>();
            (&raw mut (*instance).schema).write(Obj::held(schema));
            (&raw mut (*instance).state).write(state());
            if *is_bare && can_cycle {
                ffi::PyObject_GC_Track(instance.cast());
            }
            Ok(object)
        }
    }

    #[inline]
    pub fn handle(&self) -> Option<&Handle> {
        match &self.state {
            State::Live(handle) => Some(handle),
            _ => None,
        }
    }

    /// Whether the values are in the instance itself, and not in a world or an entity set.
    pub fn holds_its_values(&self) -> bool {
        matches!(self.state, State::Detached { .. })
    }

    /// The 64 bits of a native field, if they can be had at once. It cannot panic.
    #[inline(always)]
    pub fn word(&self, py: Python<'_>, field: usize) -> Option<u64> {
        match &self.state {
            State::Live(handle) => handle.read_word(py, field),
            // SAFETY: reading a number runs no Python code.
            State::Detached { cells, .. } => match unsafe { &*cells.get() }.get(field)? {
                Cell::Bits(bits) => Some(*bits),
                Cell::Object(_) => None,
            },
            State::Edge(_) | State::Member(_) => None,
        }
    }

    /// A copy of the values of all fields.
    pub fn cells(&self, py: Python<'_>) -> PyResult<Row<Obj>> {
        match &self.state {
            // SAFETY: cloning runs no Python code.
            State::Detached { cells, .. } => Ok(unsafe { &*cells.get() }.clone()),
            State::Live(handle) => handle.read_all(py),
            State::Edge(edge) => edge.read_all(py),
            State::Member(member) => member.read_all(py),
        }
    }

    /// Pushes the cells onto `row`, each object counting as assigned anew.
    #[inline(always)]
    pub fn push_cells(&self, py: Python<'_>, row: &mut Row<Obj>) -> PyResult<()> {
        match &self.state {
            State::Detached { cells, .. } => {
                // SAFETY: copying runs no Python code.
                for cell in unsafe { &*cells.get() }.iter() {
                    row.push(reassigned(cell));
                }
            }
            _ => row.extend(self.cells(py)?.iter().map(reassigned)),
        }
        Ok(())
    }

    /// The value of one field, or of one vector.
    #[inline(always)]
    pub fn read<'py>(&self, py: Python<'py>, field: usize) -> PyResult<Bound<'py, PyAny>> {
        match self.schema(py).get().vector(field) {
            Some(vector) => self.read_vector(py, vector),
            None => self.read_field(py, field),
        }
    }

    /// The value of a field that is no vector.
    #[inline(always)]
    pub fn read_field<'py>(&self, py: Python<'py>, field: usize) -> PyResult<Bound<'py, PyAny>> {
        let cell = match &self.state {
            // SAFETY: cloning runs no Python code.
            State::Detached { cells, .. } => unsafe { (&*cells.get())[field].clone() },
            State::Live(handle) => match handle.read(py, field)? {
                Cell::Object(version) if version.as_wrapper().is_some() => {
                    return handle.live_object(py, field, &version);
                }
                cell => cell,
            },
            State::Edge(_) | State::Member(_) => self.cells(py)?.swap_remove(field),
        };
        self.schema(py).get().fields[field].value_of(py, &cell)
    }

    /// The value of a vector field.
    #[inline(never)]
    pub fn read_vector<'py>(
        &self,
        py: Python<'py>,
        vector: &VectorField,
    ) -> PyResult<Bound<'py, PyAny>> {
        let words = match &self.state {
            // SAFETY: reading numbers runs no Python code.
            State::Detached { cells, .. } => vector.words_in(unsafe { &*cells.get() }),
            State::Live(handle) => handle.read_vector(py, vector)?,
            State::Edge(_) | State::Member(_) => vector.words_in(&self.cells(py)?),
        };
        vector.value_of(py, words)
    }

    /// Assigns to all the axes of a vector field, as one change.
    #[inline(never)]
    pub fn write_vector(&self, vector: &VectorField, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = value.py();
        let words = || vector.words_of(&self.schema(py).get().fields, value);
        match &self.state {
            State::Live(handle) => handle.write_vector(py, vector, words()?),
            State::Edge(edge) => edge.write(py, vector.axes.start, vector.cells(words()?)),
            State::Member(member) => member.write(py, vector.axes.start, &vector.cells(words()?)),
            State::Detached { sealed: true, .. } => read_only(self.schema(py).get(), &vector.label),
            State::Detached { cells, .. } => {
                let axes = vector.cells(words()?);
                // SAFETY: replacing numbers runs no Python code.
                let cells = unsafe { &mut *cells.get() };
                cells[vector.axes.clone()].clone_from_slice(&axes);
                Ok(())
            }
        }
    }

    /// Assigns to a field that is no vector, wherever the values are.
    #[inline(always)]
    pub fn write_field(&self, field: usize, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let declared = &self.schema(value.py()).get().fields[field];
        match &self.state {
            State::Live(handle) if self.schema(value.py()).get().is_deep() => {
                handle.write_deep(value.py(), field, declared.cell_of(value)?)
            }
            State::Live(handle) => handle.write(value.py(), field, declared.cell_of(value)?),
            State::Edge(edge) => {
                edge.write(value.py(), field, Row::from_elem(declared.cell_of(value)?, 1))
            }
            State::Member(member) => member.write(value.py(), field, &[declared.cell_of(value)?]),
            State::Detached { sealed: true, .. } => {
                read_only(self.schema(value.py()).get(), &declared.label)
            }
            State::Detached { cells, .. } => {
                let cell = declared.cell_of(value)?;
                // SAFETY: the displaced cell is dropped after the borrow has ended.
                drop(std::mem::replace(unsafe { &mut (&mut *cells.get())[field] }, cell));
                Ok(())
            }
        }
    }
}

#[cold]
fn read_only(schema: &Schema, label: &str) -> PyResult<()> {
    let remedy = if schema.has_edge_values() {
        "world.edge(source, relation, target) to change the edge"
    } else {
        "world.get(entity, type) to change the entity"
    };
    bail!(
        EcsAttributeError,
        "cannot assign to {label}: a reported value is a read-only record; \
         use {remedy}, or copy.copy() for a value of your own"
    )
}

/// `tp_traverse`.
pub unsafe extern "C" fn traverse(
    object: *mut ffi::PyObject,
    visit: ffi::visitproc,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: CPython passes a complete instance, and visiting runs no Python code.
    unsafe {
        let py = Python::assume_attached();
        let instance = Instance::at(object);
        let (cells, owner) = match &instance.state {
            State::Detached { cells, .. } => (&(&*cells.get())[..], None),
            State::Live(handle) => (&[][..], Some(handle.world(py).as_ptr())),
            State::Edge(edge) => (&[][..], Some(edge.world(py).as_ptr())),
            State::Member(member) => (&[][..], Some(member.owner().as_ptr())),
        };
        let values = cells.iter().filter_map(Cell::object).map(Obj::as_ptr);
        let schema_and_class = [instance.schema.as_ptr(), ffi::Py_TYPE(object).cast()];
        for held in values.chain(owner).chain(schema_and_class) {
            let code = visit(held, argument);
            if code != 0 {
                return code;
            }
        }
        0
    }
}

/// `tp_clear`. A live instance keeps its world or set, whose own `__clear__` breaks a cycle.
pub unsafe extern "C" fn clear(object: *mut ffi::PyObject) -> c_int {
    // SAFETY: CPython calls a slot with the GIL held.
    let _quiet = Quiet::new(unsafe { Python::assume_attached() });
    // SAFETY: CPython passes a complete instance, and releases wait for the end of this function.
    if let State::Detached { cells, .. } = &unsafe { Instance::at(object) }.state {
        // SAFETY: as above.
        for cell in unsafe { &mut *cells.get() }.iter_mut().filter(|cell| cell.object().is_some()) {
            *cell = Cell::Object(Obj::none());
        }
    }
    0
}

/// `tp_dealloc`.
pub unsafe extern "C" fn dealloc(object: *mut ffi::PyObject) {
    // SAFETY: CPython calls a slot with the GIL held.
    let _quiet = Quiet::new(unsafe { Python::assume_attached() });
    // SAFETY: CPython passes a complete instance that nothing refers to. An instance of a heap type
    // owns a reference to it.
    unsafe {
        ffi::PyObject_GC_UnTrack(object.cast());
        let class = ffi::Py_TYPE(object);
        let instance = object.cast::<Instance>();
        let is_bare = (*instance).schema(Python::assume_attached()).get().is_bare;
        (&raw mut (*instance).state).drop_in_place();
        (&raw mut (*instance).schema).drop_in_place();
        if is_bare {
            SPARES.give(object);
        } else {
            ffi::PyObject_GC_Del(object.cast());
        }
        release(class.cast());
    }
}

//! What the core knows of a Python class.

use crate::bindings::convert::arrays::column_of;
use crate::bindings::convert::field::Field;
use crate::bindings::convert::vector_field::VectorField;
use crate::bindings::model::class::tune_class;
use crate::bindings::model::deep_values::recorded_cells;
use crate::bindings::model::instance::Instance;
use crate::bindings::model::mistakes::check_missing_star;
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::gil::{GilCell, unsafe_shared_under_gil};
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::upcalls;
use crate::shortcuts;
use crate::storage::{Cell, Column, Kind, Row, Rules};
use pyo3::prelude::*;
use pyo3::types::PyType;
use pyo3::{PyTraverseError, PyVisit, ffi};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::sync::atomic::{AtomicBool, Ordering};

/// What a class is to a world.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A component whose fields can be assigned through a live instance.
    Component,
    /// A component that is read and replaced whole.
    Frozen,
    /// Any other class, whose instances are stored by reference in one field.
    Plain,
    Tag,
    Relation,
    Event,
}

#[doc = docstring!("Schema")]
#[pyclass(frozen, module = "ecsreact._core")]
pub struct Schema {
    pub class: Py<PyType>,
    /// The `Layout` that this was made from.
    #[pyo3(get)]
    pub layout: Py<PyAny>,
    pub name: String,
    pub role: Role,
    /// What a relation allows of its edges.
    pub rules: Rules,
    /// Whether its values are read and replaced whole.
    pub is_frozen: bool,
    /// Whether the class of a relation can be called with no arguments.
    pub has_defaults: bool,
    /// The relation along which an event bubbles.
    pub bubble: Option<Py<PyAny>>,
    /// One field for each column, and so one for each axis of a vector.
    pub fields: Box<[Field]>,
    /// The vector fields, whose numbers follow those of `fields`.
    vectors: Box<[VectorField]>,
    /// The numbers of the fields and vectors that the class declares, in its order.
    pub declared: Box<[usize]>,
    /// The names of the fields, close together for the search that every attribute access makes.
    /// An axis is no attribute: it has 0, or is left out if only axes follow it.
    names: Box<[usize]>,
    /// A bit for each of the first 64 fields that is a `float`.
    floats: u64,
    pub has_objects: bool,
    /// Whether an instance holds its fields and nothing else, and so may be reused.
    pub is_bare: bool,
    /// Whether a detached instance may be part of a cycle, through a field or through its class.
    can_cycle: AtomicBool,
    /// Whether worlds look into its objects. It is settled when the first world meets the class.
    is_deep: AtomicBool,
}

unsafe_shared_under_gil!(Schema);

/// The address of the schema of each component and event class, by the address of the class. The
/// class owns its schema, and the schema takes its entry with it.
static BY_CLASS: GilCell<FxHashMap<usize, usize>> =
    GilCell::new(FxHashMap::with_hasher(FxBuildHasher));

#[pymethods]
impl Schema {
    #[new]
    fn new(layout: &Bound<'_, PyAny>) -> PyResult<Py<Self>> {
        let class: Bound<'_, PyType> = upcalls::layout::cls(layout)?.cast_into()?;
        let role = match upcalls::layout::role(layout)?.extract::<String>()?.as_str() {
            "component" => Role::Component,
            "frozen" => Role::Frozen,
            "tag" => Role::Tag,
            "relation" => Role::Relation,
            "event" => Role::Event,
            _ => Role::Plain,
        };
        let fields = upcalls::layout::fields(layout)?.try_iter()?.map(|field| Field::new(&field?));
        let fields: Box<[Field]> = fields.collect::<PyResult<_>>()?;
        let vectors = upcalls::layout::vectors(layout)?.try_iter()?;
        let vectors = vectors.map(|vector| VectorField::new(&vector?));
        let vectors: Box<[VectorField]> = vectors.collect::<PyResult<_>>()?;
        let (declared, names) = attributes_of(&fields, &vectors);
        let has_instances = matches!(role, Role::Component | Role::Frozen | Role::Event)
            || role == Role::Relation && !fields.is_empty();
        let has_plain_constructor = upcalls::layout::has_plain_constructor(layout)?.is_truthy()?;
        let (exclusive, acyclic, cascades) = upcalls::layout::rules(layout)?.extract()?;
        let symmetric = upcalls::layout::is_symmetric(layout)?.is_truthy()?;
        let has_objects = fields.iter().any(|field| field.kind == Kind::Object);
        let schema = Self {
            rules: Rules { exclusive, acyclic, cascades, symmetric },
            has_defaults: upcalls::layout::has_defaults(layout)?.is_truthy()?,
            is_frozen: upcalls::layout::is_frozen(layout)?.is_truthy()?,
            bubble: upcalls::layout::bubble(layout)?.extract()?,
            layout: layout.clone().unbind(),
            name: class.name()?.to_string(),
            role,
            vectors,
            declared,
            names,
            floats: fields
                .iter()
                .zip(0..64)
                .map(|(field, at)| u64::from(field.kind == Kind::F64) << at)
                .sum(),
            has_objects,
            can_cycle: has_objects.into(),
            is_deep: false.into(),
            is_bare: has_instances && tune_class(&class, has_plain_constructor)?,
            fields,
            class: class.clone().unbind(),
        };
        let schema = Py::new(layout.py(), schema)?;
        if has_instances {
            // SAFETY: an insertion of two addresses.
            unsafe { BY_CLASS.get() }.insert(class.as_ptr() as usize, schema.as_ptr() as usize);
        }
        Ok(schema)
    }

    #[doc = docstring!("Schema.coerce")]
    fn coerce<'py>(&self, index: usize, value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let field = self.field(index)?;
        self.check_object(value)?;
        field.value_of(value.py(), &field.cell_of(value)?)
    }

    #[doc = docstring!("Schema.seal")]
    fn seal<'py>(slf: &Bound<'py, Self>, value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        sealed_copy(slf, value)
    }

    #[doc = docstring!("Schema.check")]
    fn check(&self, index: usize, values: &Bound<'_, PyAny>) -> PyResult<()> {
        let field = self.field(index)?;
        if field.is_narrower_than_its_array() {
            column_of(field, values, values.len()?)?;
        }
        Ok(())
    }

    #[doc = docstring!("Schema.track")]
    fn track(&self, value: &Bound<'_, PyAny>) {
        if self.is_bare && Instance::of(value, self).is_some() {
            // SAFETY: the instance is complete, and its class supports the collector.
            unsafe {
                if ffi::PyObject_GC_IsTracked(value.as_ptr()) == 0 {
                    ffi::PyObject_GC_Track(value.as_ptr().cast());
                }
            }
        }
    }

    #[doc = docstring!("Schema.track_new_instances")]
    fn track_new_instances(&self) {
        self.can_cycle.store(true, Ordering::Relaxed);
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.class)?;
        visit.call(&self.layout)?;
        visit.call(&self.bubble)?;
        for field in &self.fields {
            field.visit(&visit)?;
        }
        for vector in &self.vectors {
            visit.call(&vector.factory)?;
        }
        Ok(())
    }
}

/// The values of [`Schema::declared`] and [`Schema::names`].
fn attributes_of(fields: &[Field], vectors: &[VectorField]) -> (Box<[usize]>, Box<[usize]>) {
    let mut declared = Vec::new();
    let mut names = Vec::new();
    for (at, field) in fields.iter().enumerate() {
        match vectors.iter().position(|vector| vector.axes.contains(&at)) {
            None => {
                declared.push(at);
                names.push(field.name.as_ptr() as usize);
            }
            Some(vector) => {
                declared.push(fields.len() + vector);
                names.push(0);
            }
        }
    }
    declared.dedup();
    while names.last() == Some(&0) {
        names.pop();
    }
    (declared.into(), names.into())
}

impl Drop for Schema {
    fn drop(&mut self) {
        // SAFETY: a pyclass is dropped with the GIL held; this only removes two addresses.
        unsafe { BY_CLASS.get() }.remove(&(self.class.as_ptr() as usize));
    }
}

impl Schema {
    /// The schema of a class, which Python makes if the class has none yet.
    #[inline]
    pub fn of<'py>(class: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        // SAFETY: a lookup. An entry is the address of a live schema.
        unsafe {
            if let Some(schema) = BY_CLASS.get().get(&(class.as_ptr() as usize)) {
                let schema = Bound::from_borrowed_ptr(class.py(), *schema as *mut ffi::PyObject);
                return Ok(schema.cast_into_unchecked());
            }
        }
        Ok(upcalls::schema_of(class.py())?.call1((class,))?.cast_into()?)
    }

    #[inline]
    pub fn can_cycle(&self) -> bool {
        self.can_cycle.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn is_deep(&self) -> bool {
        self.is_deep.load(Ordering::Relaxed)
    }

    /// Finds out whether the class is deep, which from now on cannot change.
    pub fn settle_depth(&self, py: Python<'_>) -> PyResult<()> {
        if self.is_component() {
            let is_deep = upcalls::settle_depth(py)?.call1((&self.class,))?.is_truthy()?;
            self.is_deep.store(is_deep, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The number of the field or vector with this interned name.
    #[inline(always)]
    pub fn position(&self, name: *mut ffi::PyObject) -> Option<usize> {
        self.field_position(name).or_else(|| {
            let vector = self.vectors.iter().position(|vector| vector.name.as_ptr() == name)?;
            Some(self.fields.len() + vector)
        })
    }

    /// The number of the field with this interned name, if it is no vector.
    #[inline(always)]
    pub fn field_position(&self, name: *mut ffi::PyObject) -> Option<usize> {
        self.names.iter().position(|address| *address == name as usize)
    }

    /// The vector with this interned name.
    #[inline(always)]
    pub fn vector_named(&self, name: *mut ffi::PyObject) -> Option<&VectorField> {
        self.vectors.iter().find(|vector| vector.name.as_ptr() == name)
    }

    /// The vector with this number, if it is not that of a field.
    #[inline(always)]
    pub fn vector(&self, number: usize) -> Option<&VectorField> {
        self.vectors.get(number.checked_sub(self.fields.len())?)
    }

    #[inline(always)]
    pub fn vectors(&self) -> &[VectorField] {
        &self.vectors
    }

    /// Whether a field may take the shortcut for a `float`.
    #[inline]
    pub fn is_float(&self, field: usize) -> bool {
        shortcuts::ENABLED && field < 64 && (self.floats >> field) & 1 != 0
    }

    /// The field with this number, which Python gave and so may be out of range.
    pub fn field(&self, index: usize) -> PyResult<&Field> {
        match self.fields.get(index) {
            Some(field) => Ok(field),
            None => bail!(EcsIndexError, "{} has no field number {index}", self.name),
        }
    }

    /// What a message calls the first field that was given no value. For the first axis of a
    /// vector, that is the whole vector.
    pub fn label_of_first_missing(&self, field: usize) -> &str {
        let vector = self.vectors.iter().find(|vector| vector.axes.start == field);
        vector.map_or(&self.fields[field].label, |vector| &vector.label)
    }

    pub fn kinds(&self) -> Box<[Kind]> {
        self.fields.iter().map(|field| field.kind).collect()
    }

    #[inline]
    pub fn is_component(&self) -> bool {
        matches!(self.role, Role::Component | Role::Frozen | Role::Plain)
    }

    /// Whether it is a relation that has fields.
    #[inline]
    pub fn has_edge_values(&self) -> bool {
        self.role == Role::Relation && !self.fields.is_empty()
    }

    /// Refuses a type that has no values, with the remedy given.
    #[inline(always)]
    pub fn expect_component(&self, remedy: &str) -> PyResult<()> {
        if !self.is_component() {
            bail!(EcsTypeError, "{} is {}, not a component; {remedy}", self.name, self.noun());
        }
        Ok(())
    }

    /// Refuses a type of any other role, with the remedy given.
    #[inline(always)]
    pub fn expect(&self, role: Role, remedy: &str) -> PyResult<()> {
        if self.role != role {
            bail!(EcsTypeError, "{} is {}; {remedy}", self.name, self.noun());
        }
        Ok(())
    }

    /// What messages call a type of this role.
    pub fn noun(&self) -> &'static str {
        match self.role {
            Role::Tag => "a tag",
            Role::Relation => "a relation",
            Role::Event => "an event",
            _ => "a component",
        }
    }

    /// Refuses to put an object of another class in the one field of a plain component.
    pub fn check_object(&self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        if self.role == Role::Plain && !value.get_type().is(&self.class) {
            bail!(
                EcsTypeError,
                "{} is no {1}; give {1}.object an instance of exactly that class",
                shown(value),
                self.name
            );
        }
        Ok(())
    }

    /// The cells that storing `value`, an instance of the class, would write.
    #[inline(always)]
    pub fn cells_of(&self, value: &Bound<'_, PyAny>) -> PyResult<Row<Obj>> {
        let mut row = Row::new();
        self.push_cells(value, &mut row)?;
        Ok(row)
    }

    /// [`Self::cells_of`], into an empty row. Moving a row that was just filled stalls the processor.
    #[inline(always)]
    pub fn push_cells(&self, value: &Bound<'_, PyAny>, row: &mut Row<Obj>) -> PyResult<()> {
        match self.role {
            Role::Tag => {}
            Role::Plain => {
                check_missing_star(value)?;
                row.push(Cell::Object(Obj::assigned(value)));
            }
            _ => match Instance::of(value, self) {
                Some(instance) => instance.push_cells(value.py(), row)?,
                None => bail!(EcsTypeError, "{} was not made as a {}", shown(value), self.name),
            },
        }
        Ok(())
    }
}

/// A read-only copy of an instance.
#[inline(always)]
pub fn sealed_copy<'py>(
    schema: &Bound<'py, Schema>,
    value: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    Instance::filled(schema, true, |row| schema.get().push_cells(value, row))
}

/// One row of some columns, as a read-only value.
#[inline(always)]
pub fn reported<'py>(
    schema: &Bound<'py, Schema>,
    columns: &[Column<Obj>],
    row: usize,
) -> PyResult<Bound<'py, PyAny>> {
    match schema.get().role {
        Role::Plain => detached(schema, Column::row(columns, row), true),
        Role::Tag | Role::Relation if !schema.get().has_edge_values() => {
            Ok(schema.py().None().into_bound(schema.py()))
        }
        _ if schema.get().is_deep() => detached(schema, Column::row(columns, row), true),
        _ => Instance::filled(
            schema,
            true,
            #[inline(always)]
            |cells| {
                for column in columns {
                    cells.push(column.get(row));
                }
                Ok(())
            },
        ),
    }
}

/// A component's value apart from any world. `sealed` makes it read-only.
#[inline(always)]
pub fn detached<'py>(
    schema: &Bound<'py, Schema>,
    cells: Row<Obj>,
    sealed: bool,
) -> PyResult<Bound<'py, PyAny>> {
    match schema.get() {
        Schema { role: Role::Plain, fields, .. } => fields[0].value_of(schema.py(), &cells[0]),
        deep if deep.is_deep() => {
            Instance::owning(schema, recorded_cells(schema.py(), cells)?, sealed)
        }
        _ => Instance::owning(schema, cells, sealed),
    }
}

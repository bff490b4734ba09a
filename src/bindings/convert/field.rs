//! One field of a type: which values it takes, and how they become cells and back.

use crate::bindings::convert::ids::{int_of, small_integer};
use crate::bindings::deep::unwrapped;
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::upcalls;
use crate::storage::kind::{FieldKind, Meaning};
use crate::storage::{Cell, Column, Kind, Object};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyString};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;

/// The greatest id of an entity. Every id is exact as a `float`.
const MAX_ID: i128 = (1 << 53) - 1;

/// The `IntEnum` whose members a field holds.
struct Enum {
    name: String,
    members: FxHashMap<i64, Py<PyAny>>,
}

impl Enum {
    fn new(class: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut members = FxHashMap::default();
        for member in class.try_iter()? {
            let member = member?;
            members.insert(member.extract()?, member.unbind());
        }
        Ok(Self { name: class.getattr("__name__")?.extract()?, members })
    }
}

/// One field of a component or an event.
pub struct Field {
    /// The name is interned, so it can be compared by address.
    pub name: Py<PyString>,
    /// What messages call the field, such as `Position.x`.
    pub label: String,
    pub kind: Kind,
    meaning: Meaning,
    /// Present exactly when the meaning is `Enum`.
    enumeration: Option<Enum>,
    pub default: Option<Cell<Obj>>,
    /// The function that makes a default for each new value.
    pub factory: Option<Py<PyAny>>,
}

impl Field {
    /// Reads a `FieldLayout`.
    pub fn new(layout: &Bound<'_, PyAny>) -> PyResult<Self> {
        let storage: String = upcalls::field_layout::storage(layout)?.extract()?;
        let (kind, meaning) = match FieldKind::named(&storage) {
            Some(known) => (known.column, known.meaning),
            None => (Kind::Object, Meaning::Themselves),
        };
        let enumeration = match meaning {
            Meaning::Enum => Some(Enum::new(&upcalls::field_layout::annotation(layout)?)?),
            _ => None,
        };
        let name: String = upcalls::field_layout::name(layout)?.extract()?;
        let mut field = Self {
            name: PyString::intern(layout.py(), &name).unbind(),
            label: upcalls::field_layout::label(layout)?.extract()?,
            kind,
            meaning,
            enumeration,
            default: None,
            factory: upcalls::field_layout::factory(layout)?.extract()?,
        };
        if upcalls::field_layout::has_default(layout)?.is_truthy()? {
            field.default = Some(field.cell_of(&upcalls::field_layout::default(layout)?)?);
        }
        Ok(field)
    }

    /// The value of a field that `__init__` has yet to set.
    pub fn blank(&self) -> Cell<Obj> {
        match (&self.default, &self.enumeration) {
            (Some(default), _) => default.clone(),
            (_, Some(Enum { members, .. })) => {
                Cell::Bits(members.keys().min().map_or(0, |least| *least as u64))
            }
            _ if self.kind == Kind::Object => Cell::Object(Obj::none()),
            _ => Cell::Bits(0),
        }
    }

    /// The cell that stores `value`, or an error if the field does not take it.
    #[inline(always)]
    pub fn cell_of(&self, value: &Bound<'_, PyAny>) -> PyResult<Cell<Obj>> {
        match (self.kind, value.cast_exact::<PyFloat>()) {
            (Kind::F64, Ok(float)) => Ok(Cell::Bits(float.value().to_bits())),
            (Kind::Object, _) => Ok(Cell::Object(Obj::assigned(value))),
            (Kind::I64, _) if !self.is_narrower_than_its_array() => match small_integer(value) {
                Some(integer) => Ok(Cell::Bits(integer as u64)),
                None => self.integer_bits(value).map(Cell::Bits),
            },
            (Kind::F64 | Kind::F32, _) => self.float_bits(value).map(Cell::Bits),
            _ => self.integer_bits(value).map(Cell::Bits),
        }
    }

    fn float_bits(&self, value: &Bound<'_, PyAny>) -> PyResult<u64> {
        let float = match (value.cast::<PyFloat>(), small_integer(value)) {
            (Ok(float), _) => float.value(),
            (_, Some(integer)) => integer as f64,
            _ => upcalls::as_float(value.py())?.call1((value, &self.label))?.extract()?,
        };
        match self.kind {
            Kind::F32 if float.is_finite() && (float as f32).is_infinite() => {
                bail!(
                    EcsOverflowError,
                    "{float:e} is too large for {}, an f32; use float",
                    self.label
                )
            }
            Kind::F32 => Ok((float as f32).to_bits().into()),
            _ => Ok(float.to_bits()),
        }
    }

    fn integer_bits(&self, value: &Bound<'_, PyAny>) -> PyResult<u64> {
        let integer = match small_integer(value) {
            Some(integer) => integer.into(),
            None if value.is_none() && self.meaning == Meaning::OptionalEntity => 0,
            None => {
                let convert = upcalls::as_integer(value.py())?;
                let integer = convert.call1((value, &self.label))?;
                integer.extract().or_else(|_| self.out_of_range(shown(&integer), &self.label))?
            }
        };
        self.check(integer, &self.label)?;
        Ok(self.kind.bits_of(integer))
    }

    /// The least and the greatest value of an integer field.
    fn range(&self) -> (i128, i128) {
        if self.holds_entities() { (0, MAX_ID) } else { self.kind.range() }
    }

    /// Refuses an integer that the field does not take. `label` names the field in the message.
    #[inline]
    fn check(&self, integer: i128, label: &str) -> PyResult<()> {
        let (low, high) = self.range();
        if !(low..=high).contains(&integer) {
            return self.out_of_range(integer.to_string(), label);
        }
        if let Some(Enum { name, members }) = &self.enumeration
            && !members.contains_key(&(integer as i64))
        {
            bail!(EcsValueError, "{integer} is no {name}; give {label} one of its members");
        }
        Ok(())
    }

    #[cold]
    fn out_of_range<T>(&self, value: String, label: &str) -> PyResult<T> {
        let (low, high) = self.range();
        bail!(EcsOverflowError, "{value} is out of range for {label}; give {low} to {high}")
    }

    pub fn holds_entities(&self) -> bool {
        matches!(self.meaning, Meaning::Entity | Meaning::OptionalEntity)
    }

    /// Whether an array of the field's NumPy type can hold values that the field does not take.
    pub fn is_narrower_than_its_array(&self) -> bool {
        self.meaning != Meaning::Themselves
    }

    /// Refuses values that fit an array's type and not the field.
    pub fn check_column(&self, column: &Column<Obj>) -> PyResult<()> {
        match column {
            Column::W1(bytes) if self.kind == Kind::Bool => {
                self.check(bytes.iter().copied().max().unwrap_or(0).into(), &self.label)
            }
            Column::W8(words) if self.is_narrower_than_its_array() => {
                let check = |word: u64, label: &str| self.check((word as i64).into(), label);
                match words.iter().position(|word| check(*word, &self.label).is_err()) {
                    Some(row) => check(words[row], &format!("{} in row {row}", self.label)),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    /// The Python value that a cell of this field stands for.
    #[inline(always)]
    pub fn value_of<'py>(&self, py: Python<'py>, cell: &Cell<Obj>) -> PyResult<Bound<'py, PyAny>> {
        match *cell {
            Cell::Bits(bits) if self.kind == Kind::F64 => float_of(py, f64::from_bits(bits)),
            Cell::Bits(bits) => self.native_value(py, bits),
            Cell::Object(ref object) => unwrapped(py, object),
        }
    }

    fn native_value<'py>(&self, py: Python<'py>, bits: u64) -> PyResult<Bound<'py, PyAny>> {
        if let Some(Enum { members, .. }) = &self.enumeration
            && let Some(member) = members.get(&(bits as i64))
        {
            return Ok(member.bind(py).clone());
        }
        match (self.kind, self.meaning) {
            (Kind::F32, _) => float_of(py, self.kind.float(bits)),
            (Kind::Bool, _) => Ok(PyBool::new(py, bits != 0).to_owned().into_any()),
            // SAFETY: the GIL is held, and the call returns a new reference or sets an error.
            (Kind::U64, _) => unsafe {
                Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyLong_FromUnsignedLongLong(bits))
            },
            (_, Meaning::OptionalEntity) if bits == 0 => Ok(py.None().into_bound(py)),
            _ => int_of(py, self.kind.integer(bits) as i64),
        }
    }

    /// Shows the garbage collector what the field holds.
    pub fn visit(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(Enum { members, .. }) = &self.enumeration {
            for member in members.values() {
                visit.call(member)?;
            }
        }
        if let Some(Cell::Object(default)) = &self.default {
            default.visit(visit)?;
        }
        visit.call(&self.factory)
    }
}

/// Makes a `float`. PyO3's own conversion panics when Python is out of memory.
#[inline(always)]
fn float_of(py: Python<'_>, number: f64) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the GIL is held, and the call returns a new reference or sets an error.
    unsafe { Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyFloat_FromDouble(number)) }
}

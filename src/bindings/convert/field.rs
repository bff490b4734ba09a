//! One field of a type: which values it takes, and how they become cells and back.

use crate::bindings::convert::ids::{int_of, small_integer};
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::upcalls;
use crate::storage::{Cell, Column, Kind, Object};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyString};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;

const MAX_ID: i128 = (1 << 53) - 1;

/// What the integers of a field stand for.
enum Meaning {
    Themselves,
    Entity { optional: bool },
    Enum { name: String, members: FxHashMap<i64, Py<PyAny>> },
}

pub struct Field {
    /// Interned.
    pub name: Py<PyString>,
    /// Such as `Position.x`.
    pub label: String,
    pub kind: Kind,
    meaning: Meaning,
    pub default: Option<Cell<Obj>>,
    pub factory: Option<Py<PyAny>>,
}

impl Field {
    /// Reads a `_layout.FieldLayout`.
    pub fn new(layout: &Bound<'_, PyAny>) -> PyResult<Self> {
        let storage: String = upcalls::field_layout::storage(layout)?.extract()?;
        let (kind, meaning) = match storage.as_str() {
            "entity" => (Kind::I64, Meaning::Entity { optional: false }),
            "entity?" => (Kind::I64, Meaning::Entity { optional: true }),
            "enum" => (Kind::I64, members_of(&upcalls::field_layout::annotation(layout)?)?),
            name => (Kind::named(name).unwrap_or(Kind::Object), Meaning::Themselves),
        };
        let name: String = upcalls::field_layout::name(layout)?.extract()?;
        let mut field = Self {
            name: PyString::intern(layout.py(), &name).unbind(),
            label: upcalls::field_layout::label(layout)?.extract()?,
            kind,
            meaning,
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
        match (&self.default, &self.meaning) {
            (Some(default), _) => default.clone(),
            (_, Meaning::Enum { members, .. }) => {
                Cell::Bits(members.keys().min().map_or(0, |least| *least as u64))
            }
            _ if self.kind == Kind::Object => Cell::Object(Obj::none()),
            _ => Cell::Bits(0),
        }
    }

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
            None if value.is_none()
                && matches!(self.meaning, Meaning::Entity { optional: true }) =>
            {
                0
            }
            None => {
                let convert = upcalls::as_integer(value.py())?;
                let integer = convert.call1((value, &self.label))?;
                integer.extract().or_else(|_| self.out_of_range(shown(&integer), &self.label))?
            }
        };
        self.check(integer, &self.label)?;
        Ok(self.kind.bits_of(integer))
    }

    fn range(&self) -> (i128, i128) {
        match self.meaning {
            Meaning::Entity { .. } => (0, MAX_ID),
            _ => self.kind.range(),
        }
    }

    #[inline]
    fn check(&self, integer: i128, label: &str) -> PyResult<()> {
        let (low, high) = self.range();
        if !(low..=high).contains(&integer) {
            return self.out_of_range(integer.to_string(), label);
        }
        match &self.meaning {
            Meaning::Enum { name, members } if !members.contains_key(&(integer as i64)) => {
                bail!(EcsValueError, "{integer} is no {name}; give {label} one of its members")
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn out_of_range<T>(&self, value: String, label: &str) -> PyResult<T> {
        let (low, high) = self.range();
        bail!(EcsOverflowError, "{value} is out of range for {label}; give {low} to {high}")
    }

    pub fn holds_entities(&self) -> bool {
        matches!(self.meaning, Meaning::Entity { .. })
    }

    pub fn is_narrower_than_its_array(&self) -> bool {
        !matches!(self.meaning, Meaning::Themselves)
    }

    /// Refuses values that fit an array's type and not the field.
    pub fn check_column(&self, column: &Column<Obj>) -> PyResult<()> {
        match (column, &self.meaning) {
            (Column::W1(bytes), _) if self.kind == Kind::Bool => {
                self.check(bytes.iter().copied().max().unwrap_or(0).into(), &self.label)
            }
            (Column::W8(words), Meaning::Entity { .. } | Meaning::Enum { .. }) => {
                let check = |word: u64, label: &str| self.check((word as i64).into(), label);
                match words.iter().position(|word| check(*word, &self.label).is_err()) {
                    Some(row) => check(words[row], &format!("{} in row {row}", self.label)),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub fn value_of<'py>(&self, py: Python<'py>, cell: &Cell<Obj>) -> PyResult<Bound<'py, PyAny>> {
        match *cell {
            Cell::Bits(bits) if self.kind == Kind::F64 => float_of(py, f64::from_bits(bits)),
            Cell::Bits(bits) => self.native_value(py, bits),
            Cell::Object(ref object) => Ok(object.bind(py).clone()),
        }
    }

    fn native_value<'py>(&self, py: Python<'py>, bits: u64) -> PyResult<Bound<'py, PyAny>> {
        match (self.kind, &self.meaning) {
            (Kind::F32, _) => float_of(py, self.kind.float(bits)),
            (Kind::Bool, _) => Ok(PyBool::new(py, bits != 0).to_owned().into_any()),
            // SAFETY: the GIL is held, and the call returns a new reference or sets an error.
            (Kind::U64, _) => unsafe {
                Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyLong_FromUnsignedLongLong(bits))
            },
            (_, Meaning::Entity { optional: true }) if bits == 0 => Ok(py.None().into_bound(py)),
            (_, Meaning::Enum { members, .. }) if members.contains_key(&(bits as i64)) => {
                Ok(members[&(bits as i64)].bind(py).clone())
            }
            _ => int_of(py, self.kind.integer(bits) as i64),
        }
    }

    pub fn visit(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Meaning::Enum { members, .. } = &self.meaning {
            members.values().try_for_each(|member| visit.call(member))?;
        }
        self.default.iter().filter_map(Cell::object).try_for_each(|object| object.visit(visit))?;
        visit.call(&self.factory)
    }
}

fn members_of(class: &Bound<'_, PyAny>) -> PyResult<Meaning> {
    let member = |member: PyResult<Bound<'_, PyAny>>| {
        let member = member?;
        Ok((member.extract()?, member.unbind()))
    };
    let members = class.try_iter()?.map(member).collect::<PyResult<_>>()?;
    Ok(Meaning::Enum { name: class.getattr("__name__")?.extract()?, members })
}

/// A `float`. PyO3's own conversion panics when Python is out of memory.
#[inline(always)]
fn float_of(py: Python<'_>, number: f64) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the GIL is held, and the call returns a new reference or sets an error.
    unsafe { Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyFloat_FromDouble(number)) }
}

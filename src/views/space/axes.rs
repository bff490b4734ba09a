//! Reading positions from the fields that hold them.

use super::metric::Point;
use crate::storage::{Column, Entity, Kind, Location, Object, Storage, TypeId};

/// The field that holds one coordinate.
#[derive(Clone, Copy)]
pub struct Axis {
    pub ty: TypeId,
    pub field: usize,
    /// Any kind of number.
    pub kind: Kind,
}

/// Why a row has no position.
#[derive(Clone, Copy, Debug)]
pub enum Unreadable {
    Lacks(TypeId),
    /// A coordinate is an integer that no float equals.
    Inexact,
}

/// The float that equals an integer, if there is one.
#[inline]
pub fn exact_float(integer: i128) -> Option<f64> {
    // Converting 128 bits is slow, and nearly every integer is small.
    if integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS {
        return Some(integer as i64 as f64);
    }
    exact_large_float(integer)
}

#[cold]
fn exact_large_float(integer: i128) -> Option<f64> {
    let magnitude = integer.unsigned_abs();
    (magnitude >> magnitude.trailing_zeros() < 1 << f64::MANTISSA_DIGITS).then_some(integer as f64)
}

impl Axis {
    #[inline]
    pub fn holds_integers(&self) -> bool {
        !matches!(self.kind, Kind::F64 | Kind::F32)
    }

    /// One row of this axis's column, unless it is an integer that no float equals.
    #[inline(always)]
    pub(super) fn read<O: Object>(&self, column: &Column<O>, row: usize) -> Option<f64> {
        match (self.kind, column) {
            (Kind::F64, Column::W8(words)) => Some(f64::from_bits(words[row])),
            (Kind::I64, Column::W8(words)) => exact_float(words[row].cast_signed().into()),
            _ => self.read_any(column, row),
        }
    }

    /// This coordinate of a row.
    #[inline(always)]
    fn read_at<O: Object>(&self, storage: &Storage<O>, at: Location) -> Result<f64, Unreadable> {
        let place = storage.place_at(at, self.ty).ok_or(Unreadable::Lacks(self.ty))?;
        self.read(&storage.columns(place)[self.field], at.row as usize).ok_or(Unreadable::Inexact)
    }

    fn read_any<O: Object>(&self, column: &Column<O>, row: usize) -> Option<f64> {
        let bits = column.bits(row);
        if self.holds_integers() {
            exact_float(self.kind.integer(bits))
        } else {
            Some(self.kind.float(bits))
        }
    }
}

/// The position of a row, as it is stored.
#[inline(always)]
pub fn position_at<O: Object>(
    axes: &[Axis],
    storage: &Storage<O>,
    location: Location,
) -> Result<Point, Unreadable> {
    let (x, y) = (axes[0].read_at(storage, location)?, axes[1].read_at(storage, location)?);
    let Some(third) = axes.get(2) else { return Ok([x, y, 0.0]) };
    Ok([x, y, third.read_at(storage, location)?])
}

/// The position of a live entity, if it is two 64-bit floats of one component, as most are.
#[inline(always)]
pub(super) fn flat_floats<O: Object>(
    axes: &[Axis],
    storage: &Storage<O>,
    entity: Entity,
) -> Option<Point> {
    let [x @ Axis { kind: Kind::F64, .. }, y @ Axis { kind: Kind::F64, .. }] = axes else {
        return None;
    };
    let place = storage.place(entity, x.ty).filter(|_| x.ty == y.ty)?;
    let (columns, row) = (storage.columns(place), place.row as usize);
    let (Column::W8(xs), Column::W8(ys)) = (&columns[x.field], &columns[y.field]) else {
        return None;
    };
    Some([f64::from_bits(xs[row]), f64::from_bits(ys[row]), 0.0])
}

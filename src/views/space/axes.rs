//! Reading positions from the fields that hold them.

use super::metric::Point;
use crate::storage::{Column, Kind, Location, Object, Storage, TypeId};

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
    let columns_of = |ty| {
        storage.place_at(location, ty).map(|at| storage.columns(at)).ok_or(Unreadable::Lacks(ty))
    };
    // The axes are nearly always in one component.
    let first_columns = columns_of(axes[0].ty)?;
    let read = |axis: &Axis| {
        let columns = if axis.ty == axes[0].ty { first_columns } else { columns_of(axis.ty)? };
        axis.read(&columns[axis.field], location.row as usize).ok_or(Unreadable::Inexact)
    };
    Ok([read(&axes[0])?, read(&axes[1])?, axes.get(2).map_or(Ok(0.0), read)?])
}

//! Reading positions from the fields that hold them.

use super::metric::Point;
use crate::storage::{Cell, Column, Kind, Location, Object, Storage, TypeId};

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
        let Cell::Bits(bits) = column.get(row) else { unreachable!("an axis holds numbers") };
        if self.holds_integers() {
            exact_float(self.kind.integer(bits))
        } else {
            Some(self.kind.float(bits))
        }
    }
}

/// The position of a row, as it is stored.
#[inline]
pub fn position_at<O: Object>(
    axes: &[Axis],
    storage: &Storage<O>,
    location: Location,
) -> Result<Point, Unreadable> {
    let mut position = Point::default();
    for (coordinate, axis) in position.iter_mut().zip(axes) {
        let place = storage.place_at(location, axis.ty).ok_or(Unreadable::Lacks(axis.ty))?;
        let column = &storage.columns(place)[axis.field];
        *coordinate = axis.read(column, place.row as usize).ok_or(Unreadable::Inexact)?;
    }
    Ok(position)
}

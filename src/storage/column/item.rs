//! The values that a column can hold.

use crate::storage::{Cell, Object};

/// What the loops over a column need of its items, whether numbers or objects.
pub(super) trait Item<O>: Clone {
    /// The value of a row that has none.
    fn blank() -> Self;
    /// Whether storing one over the other would be a change.
    fn differs(&self, other: &Self) -> bool;
    fn to_cell(&self) -> Cell<O>;
    fn from_cell(cell: &Cell<O>) -> Self;
}

macro_rules! native_item {
    ($($word:ty),*) => {$(
        impl<O> Item<O> for $word {
            fn blank() -> Self {
                0
            }
            #[inline(always)]
            fn differs(&self, other: &Self) -> bool {
                self != other
            }
            #[inline(always)]
            fn to_cell(&self) -> Cell<O> {
                Cell::Bits((*self).into())
            }
            #[inline(always)]
            fn from_cell(cell: &Cell<O>) -> Self {
                match cell {
                    Cell::Bits(bits) => *bits as $word,
                    Cell::Object(_) => unreachable!("an object for a native column"),
                }
            }
        }
    )*};
}
native_item!(u8, u16, u32, u64);

impl<O: Object> Item<O> for O {
    fn blank() -> Self {
        O::none()
    }
    fn differs(&self, other: &Self) -> bool {
        !self.same(other)
    }
    fn to_cell(&self) -> Cell<O> {
        Cell::Object(self.clone())
    }
    fn from_cell(cell: &Cell<O>) -> Self {
        cell.object().expect("an object for a column of objects").clone()
    }
}

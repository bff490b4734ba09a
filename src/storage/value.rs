//! Single values, outside their columns.

use smallvec::SmallVec;
use std::cmp::Ordering;

/// A value of the host language, which the core stores without understanding it.
///
/// No method, nor `clone` or `drop`, may run user code: they are called with the world locked.
pub trait Object: Clone {
    /// The value of a blank cell.
    fn none() -> Self;
    /// Whether storing `other` over `self` would be no change.
    fn same(&self, other: &Self) -> bool;
    /// How a condition compares the two, if they can be compared.
    fn order(&self, other: &Self) -> Option<Ordering>;
    /// Whether it is immutable, so that a copy of it is the object itself.
    fn is_its_own_copy(&self) -> bool {
        false
    }

    /// Whether it is an object of a deep type that has yet to be stored.
    fn awaits_storing(&self) -> bool {
        false
    }
    /// Called when a deep type stores it. Says whether the program may have edited it meanwhile.
    fn enter_storage(&self) -> bool {
        false
    }
    /// Called when a deep type no longer stores it.
    fn leave_storage(&self) {}
    /// Hints that a look will soon read what lies this many `steps` of pointers inside it.
    fn prefetch(&self, _steps: usize) {}
}

/// One field's value. A native value is its bit pattern, zero-extended.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell<O> {
    Bits(u64),
    Object(O),
}

/// One component's value: a cell per field.
pub type Row<O> = SmallVec<[Cell<O>; 4]>;

impl<O: Object> Cell<O> {
    /// Whether storing `other` over this would be no change.
    #[inline]
    pub fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Cell::Bits(a), Cell::Bits(b)) => a == b,
            (Cell::Object(a), Cell::Object(b)) => a.same(b),
            _ => false,
        }
    }

    /// The object in a cell that holds one.
    #[inline]
    pub fn object(&self) -> Option<&O> {
        match self {
            Cell::Object(object) => Some(object),
            Cell::Bits(_) => None,
        }
    }
}

/// The row of `len` cells that `cell` gives.
#[inline(always)]
pub fn row_of<O>(len: usize, mut cell: impl FnMut(usize) -> Cell<O>) -> Row<O> {
    let mut row = Row::new();
    for at in 0..len {
        row.push(cell(at));
    }
    row
}

/// Whether two values of one type are the same in every field.
pub fn same_row<O: Object>(a: &[Cell<O>], b: &[Cell<O>]) -> bool {
    a.iter().zip(b).all(|(a, b)| a.same(b))
}

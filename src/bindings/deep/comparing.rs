//! What the core asks of a Python object, which may be the version of a deep one.

use super::Version;
use crate::bindings::runtime::object::Obj;
use crate::storage::Object;
use std::cmp::Ordering;

impl Object for Obj {
    fn none() -> Self {
        Self::of_none()
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self.is_same_assignment(other)
            || matches!((Version::of(self), Version::of(other)), (Some(a), Some(b)) if a.same(b))
    }

    fn order(&self, other: &Self) -> Option<Ordering> {
        Version::of(self).and_then(Version::text).unwrap_or(self).order_as_text(other)
    }

    fn is_its_own_copy(&self) -> bool {
        self.is_compared_by_value()
    }

    fn awaits_storing(&self) -> bool {
        Version::of(self).is_some_and(Version::awaits_storing)
    }

    fn enter_storage(&self) -> bool {
        Version::of(self).is_some_and(Version::enter_storage)
    }

    fn leave_storage(&self) {
        if let Some(version) = Version::of(self) {
            version.leave_storage();
        }
    }

    #[inline]
    fn prefetch(&self, steps: usize) {
        if let Some(version) = Version::of(self) {
            version.prefetch(steps);
        }
    }
}

//! Tells from reference counts whether an object can be edited behind its owner's back.

use super::classes::{self, Reading};
use super::graph::Base;
use super::{leaves, raw};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::slots::references;
use numpy::npyffi::{
    _PyArray_GET_ITEM_DATA, _PyDataType_GET_ITEM_DATA, NPY_ARRAY_OWNDATA, NPY_TYPES,
};
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many nested tuples are searched for a mutable item before one is assumed.
const MOST_TUPLES: usize = 64;

/// Whether anything but the caller's `own_references` to `object` can reach a mutable part of it.
/// The answer may be a needless yes, but never a wrong no. This runs no Python code.
pub fn is_held(object: &Any<'_>, own_references: isize) -> bool {
    let mut count = Count::default();
    count.meet(object, own_references);
    count.finish(object.py())
}

/// [`is_held`], for an object that `Snapshot::take_own` records.
pub fn is_own_held(object: &Any<'_>, own_references: isize) -> bool {
    let class = classes::describe(&object.get_type());
    if class.reading_as_component == class.reading {
        return is_held(object, own_references);
    }
    let mut count = Count { component: Some(object.as_ptr()), ..Count::default() };
    count.meet(object, own_references);
    count.finish(object.py())
}

/// It owns no references, which would spoil the counts.
#[derive(Default)]
struct Count {
    /// The object that is looked into whatever its class defines.
    component: Option<*mut PyObject>,
    /// For each part with several references, how many have not been found within the object.
    unexplained: FxHashMap<*mut PyObject, isize>,
    unvisited: SmallVec<[*mut PyObject; 8]>,
    is_held: bool,
}

impl Count {
    /// Visits all that the parts met so far lead to, and says whether any is held.
    fn finish(mut self, py: Python<'_>) -> bool {
        while !self.is_held
            && let Some(part) = self.unvisited.pop()
        {
            // SAFETY: no Python code has run since the part was met, so it is still alive.
            self.visit(&*unsafe { Borrowed::from_ptr(py, part) });
        }
        self.is_held || self.unexplained.values().any(|references| *references != 0)
    }

    /// Notes that `found` references to an object are accounted for.
    #[inline]
    fn meet(&mut self, object: &Any<'_>, found: isize) {
        if self.is_held || leaves::is_atom(object) {
            return;
        }
        if self.component != Some(object.as_ptr()) && !can_change(object, &mut { MOST_TUPLES }) {
            return;
        }
        if references(object) != found {
            if let Some(unexplained) = self.unexplained.get_mut(&object.as_ptr()) {
                *unexplained -= found;
                return;
            }
            self.unexplained.insert(object.as_ptr(), references(object) - found);
        }
        self.unvisited.push(object.as_ptr());
    }

    fn visit(&mut self, part: &Any<'_>) {
        let reading = match classes::common_container(part) {
            Some(base) => Reading::Container(base),
            None if self.component == Some(part.as_ptr()) => {
                classes::describe(&part.get_type()).reading_as_component
            }
            None => classes::describe(&part.get_type()).reading,
        };
        if reading == Reading::Opaque || raw::has_weak_reference(part) {
            self.is_held = true;
        } else if reading == Reading::Array {
            self.visit_array(part);
        } else {
            // SAFETY: the class is the object's own, and `meet` runs no Python code.
            unsafe { raw::for_each_referent(part, part.get_type_ptr(), |held| self.meet(held, 1)) };
        }
    }

    fn visit_array(&mut self, array: &Any<'_>) {
        // SAFETY: the object is an array, which has a dtype, and a base that is an object or null.
        let (flags, dtype, base) = unsafe {
            let fields = &*_PyArray_GET_ITEM_DATA(array.as_ptr().cast());
            (
                fields.flags,
                (*_PyDataType_GET_ITEM_DATA(fields.descr)).type_num,
                Borrowed::from_ptr_or_opt(array.py(), fields.base),
            )
        };
        // The collector cannot see the objects that an array holds, in records or by themselves.
        self.is_held |=
            dtype == NPY_TYPES::NPY_OBJECT as i32 || dtype == NPY_TYPES::NPY_VOID as i32;
        match base {
            Some(base) if base.get_type_ptr() == array.get_type_ptr() => self.meet(&base, 1),
            None if flags & NPY_ARRAY_OWNDATA != 0 => {}
            _ => self.is_held = true,
        }
    }
}

/// Whether a snapshot of an object could differ from an earlier one. It spends `tuples_left`.
fn can_change(object: &Any<'_>, tuples_left: &mut usize) -> bool {
    let is_frozen = |base| matches!(base, Base::Tuple | Base::FrozenSet);
    if let Some(base) = classes::common_container(object) {
        return !is_frozen(base) || holds_changeable(object, tuples_left);
    }
    match classes::looked_into(object).map(|class| class.reading) {
        None | Some(Reading::Immutable) => false,
        Some(Reading::Instance(Base::Tuple))
            if raw::structure(&object.get_type()).tp_dictoffset == 0 =>
        {
            holds_changeable(object, tuples_left)
        }
        Some(_) => true,
    }
}

fn holds_changeable(container: &Any<'_>, tuples_left: &mut usize) -> bool {
    if *tuples_left == 0 {
        return true;
    }
    *tuples_left -= 1;
    let mut found = false;
    // SAFETY: the class is the object's own, and the closure runs no Python code.
    unsafe {
        raw::for_each_referent(container, container.get_type_ptr(), |held| {
            found = found || (!leaves::is_atom(held) && can_change(held, tuples_left));
        });
    }
    found
}

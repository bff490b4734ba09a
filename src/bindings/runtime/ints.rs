//! Makes ints without allocating, by writing over those that the program has let go of.

use super::slots::references;
use crate::shortcuts;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// CPython's layout of an int. It has as many of the digits as `length` says.
#[repr(C)]
struct Int {
    head: PyObject,
    length: usize,
    digits: [u32; 2],
}

const DIGIT_BITS: u32 = 30;
/// CPython has one object for each int up to about this, and may count on that.
const LARGEST_INTERNED: u64 = 1024;

/// The `length` of a positive int of one digit and of two, whose form differs between versions.
/// No int matches until [`learn_int_layout`] has found them.
static LENGTHS: [AtomicUsize; 2] = [const { AtomicUsize::new(usize::MAX) }; 2];

/// Lets [`overwrite_int`] work, if this interpreter lays ints out as [`Int`] has them.
pub fn learn_int_layout(py: Python<'_>) -> PyResult<()> {
    const DIGITS: [u32; 2] = [0x1234_5678, 0x0765_4321];
    let low = u64::from(DIGITS[0]);
    for (last, value) in [low, low | u64::from(DIGITS[1]) << DIGIT_BITS].into_iter().enumerate() {
        let sample = value.into_pyobject(py)?;
        let size: usize = sample.call_method0("__sizeof__")?.extract()?;
        if shortcuts::ENABLED && size == std::mem::offset_of!(Int, digits) + 4 * (last + 1) {
            let int = sample.as_ptr().cast::<Int>();
            // SAFETY: the object was just found to be long enough for these digits.
            unsafe {
                if (0..=last).all(|at| (*int).digits[at] == DIGITS[at]) {
                    LENGTHS[last].store((*int).length, Relaxed);
                }
            }
        }
    }
    Ok(())
}

/// Gives an int a new value, if it has just `holders` references and as many digits as the value.
/// Says whether it did.
///
/// # Safety
/// The caller owns those references, and the program cannot reach the object through them.
#[inline(always)]
pub unsafe fn overwrite_int(object: &Bound<'_, PyAny>, holders: isize, value: u64) -> bool {
    let high = value >> DIGIT_BITS;
    let int = object.as_ptr().cast::<Int>();
    // SAFETY: an int with this `length` has these digits, and the caller's contract hides the change.
    unsafe {
        let fits = references(object) == holders
            && ffi::PyLong_CheckExact(object.as_ptr()) != 0
            && (LARGEST_INTERNED + 1..1 << (2 * DIGIT_BITS)).contains(&value)
            && (*int).length == LENGTHS[usize::from(high > 0)].load(Relaxed);
        if fits {
            (*int).digits[0] = (value % (1 << DIGIT_BITS)) as u32;
            if high > 0 {
                (*int).digits[1] = high as u32;
            }
        }
        fits
    }
}

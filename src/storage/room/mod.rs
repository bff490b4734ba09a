//! Whether there is memory for a call, found out before it changes anything.
//!
//! A failed allocation aborts the process, and Linux grants more than it has and kills the process
//! later. So each call first asks for about what it will use. Most are served from an allowance,
//! and the system is consulted only when that runs out. An estimate can ignore spare capacity,
//! since vectors [`Grow`] by little when memory is short, and a `cushion` absorbs its errors.

mod cushion;
mod grow;
mod huge_pages;
mod machine;

pub use grow::{Grow, grow_to, rehash_bytes};

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The allowances that are tried, in turn. With less to spare than the last, calls are refused.
const ALLOWANCES: [usize; 3] = [16 << 20, 2 << 20, SMALL];
/// A request of this size at most may count on the cushion.
const SMALL: usize = 256 << 10;

/// What may still be asked for without consulting the system. Callers hold the GIL, and a lost
/// update would only delay the next look, so plain loads and stores will do.
static ALLOWANCE: AtomicUsize = AtomicUsize::new(0);
/// What the system last agreed to, which spare capacity must leave alone.
static PROMISED: AtomicUsize = AtomicUsize::new(0);

/// The sum of the [`Debt`]s.
static OWED: AtomicUsize = AtomicUsize::new(0);

/// Bytes that are allocated, and will be written without asking. Linux counts them as free until
/// then, so requests leave them alone while this lives.
pub struct Debt(usize);

impl Debt {
    pub fn new(bytes: usize) -> Self {
        OWED.fetch_add(bytes, Relaxed);
        Self(bytes)
    }
}

impl Drop for Debt {
    fn drop(&mut self) {
        OWED.fetch_sub(self.0, Relaxed);
    }
}

/// Whether the machine could back this many more bytes, besides those that are owed.
fn can_back(bytes: usize) -> bool {
    machine::has_free(bytes.saturating_add(OWED.load(Relaxed)))
}

/// A request for this many bytes was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortage(pub usize);

/// Memory was found for several steps together, which ask for this many bytes one by one.
#[derive(Debug)]
pub struct Grant(pub usize);

/// Takes `bytes` from the allowance, if it has them.
#[inline(always)]
pub fn is_allowed(bytes: usize) -> bool {
    let Some(left) = ALLOWANCE.load(Relaxed).checked_sub(bytes) else { return false };
    ALLOWANCE.store(left, Relaxed);
    true
}

/// Asks for memory that a world will keep.
#[inline]
pub fn ask_to_keep(bytes: usize) -> Result<(), Shortage> {
    if is_allowed(bytes) || renew(bytes) { Ok(()) } else { Err(Shortage(bytes)) }
}

/// Asks for memory to read or shrink a world with. A small request may count on the cushion, so
/// that a program which has run out can still look around and clean up.
#[inline]
pub fn ask(bytes: usize) -> Result<(), Shortage> {
    match ask_to_keep(bytes) {
        Err(_) if bytes <= SMALL && cushion::is_held() => Ok(()),
        answer => answer,
    }
}

/// Runs `steps`, which draw on their grant besides the allowance. What they leave is not kept.
pub fn prepaid<R>(Grant(bytes): Grant, steps: impl FnOnce() -> R) -> R {
    let before = ALLOWANCE.load(Relaxed);
    ALLOWANCE.store(before.saturating_add(bytes), Relaxed);
    let result = steps();
    ALLOWANCE.fetch_min(before, Relaxed);
    result
}

/// Whether a call that is under way can have `bytes` besides what it asked for.
pub fn can_spare(bytes: usize) -> bool {
    bytes <= SMALL
        || cushion::can_allocate(bytes.saturating_add(PROMISED.load(Relaxed))) && can_back(bytes)
}

/// Finds room for `bytes` and for a new allowance.
#[cold]
fn renew(bytes: usize) -> bool {
    let fits = |allowance: &usize| {
        let total = bytes.saturating_add(*allowance);
        cushion::refill() && cushion::can_allocate(total) && can_back(total)
    };
    let allowance = if fits(&ALLOWANCES[0]) {
        Some(ALLOWANCES[0])
    } else {
        super::buffer::release_spares();
        ALLOWANCES.into_iter().find(fits)
    };
    ALLOWANCE.store(allowance.unwrap_or(0), Relaxed);
    PROMISED.store(allowance.map_or(0, |allowance| bytes + allowance), Relaxed);
    allowance.is_some()
}

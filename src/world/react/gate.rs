//! Makes a call with its callbacks atomic, though the lock is released while they run.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

/// Numbers threads in the order of their first call.
static THREADS: AtomicU64 = AtomicU64::new(0);
/// The threads up to this number were lost in a fork, all but `SURVIVOR`.
static LOST: AtomicU64 = AtomicU64::new(0);
static SURVIVOR: AtomicU64 = AtomicU64::new(0);

#[inline]
fn this_thread() -> u64 {
    thread_local!(static NUMBER: u64 = THREADS.fetch_add(1, Relaxed) + 1);
    NUMBER.with(|number| *number)
}

/// For each thread that is waiting at a gate, the thread that has claimed it. There is no cycle in
/// here, because the wait that would close one is refused.
fn waits() -> MutexGuard<'static, BTreeMap<u64, u64>> {
    static WAITS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());
    WAITS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// To be called in the child process of a fork.
pub fn note_fork() {
    SURVIVOR.store(this_thread(), Relaxed);
    LOST.store(THREADS.load(Relaxed), Relaxed);
    waits().clear();
}

/// Shows other threads that this one is waiting, until it is dropped.
pub struct Wait(u64);

impl Drop for Wait {
    fn drop(&mut self) {
        waits().remove(&self.0);
    }
}

#[derive(Default)]
pub struct Gate {
    /// The thread whose callbacks are running, or 0.
    owner: u64,
    waiters: Vec<(u64, Thread)>,
}

impl Gate {
    #[inline]
    pub fn is_claimed(&self) -> bool {
        self.owner != 0
    }

    #[inline]
    pub fn admits_this_thread(&self) -> bool {
        self.owner == 0 || self.owner == this_thread()
    }

    /// Whether the owner was lost in a fork, and so will never finish.
    pub fn is_abandoned(&self) -> bool {
        self.is_claimed()
            && self.owner <= LOST.load(Relaxed)
            && self.owner != SURVIVOR.load(Relaxed)
    }

    #[inline]
    pub fn claim(&mut self) {
        self.owner = this_thread();
    }

    /// Has this thread unparked when the gate is released. Gives `None` if that can never be,
    /// because the owner is waiting for this thread, directly or through others.
    pub fn await_release(&mut self) -> Option<Wait> {
        let me = this_thread();
        let mut waits = waits();
        let mut awaited = std::iter::successors(Some(self.owner), |one| waits.get(one).copied());
        if awaited.any(|thread| thread == me) {
            return None;
        }
        waits.insert(me, self.owner);
        if !self.waiters.iter().any(|(waiter, _)| *waiter == me) {
            self.waiters.push((me, thread::current()));
        }
        Some(Wait(me))
    }

    /// Says whether any thread was waiting.
    #[inline]
    pub fn release(&mut self) -> bool {
        self.owner = 0;
        let was_awaited = !self.waiters.is_empty();
        if was_awaited {
            self.wake_waiters();
        }
        was_awaited
    }

    /// Their waits end now, and not when they next run: this thread may wait for one of them first.
    #[cold]
    fn wake_waiters(&mut self) {
        let mut waits = waits();
        for (number, thread) in self.waiters.drain(..) {
            waits.remove(&number);
            thread.unpark();
        }
    }
}

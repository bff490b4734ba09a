//! Makes a call with its callbacks atomic, though the mutex is released while they run.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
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

/// To be called in the child process of a fork.
pub fn note_fork() {
    SURVIVOR.store(this_thread(), Relaxed);
    LOST.store(THREADS.load(Relaxed), Relaxed);
}

#[derive(Default)]
pub struct Gate {
    /// The thread whose callbacks are running, or 0.
    owner: u64,
    waiters: Vec<Thread>,
}

impl Gate {
    #[inline(always)]
    pub fn is_claimed(&self) -> bool {
        self.owner != 0
    }

    #[inline(always)]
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

    /// Has this thread unparked when the gate is released.
    pub fn await_release(&mut self) {
        let me = thread::current();
        if !self.waiters.iter().any(|waiter| waiter.id() == me.id()) {
            self.waiters.push(me);
        }
    }

    /// Says whether any thread was waiting.
    #[inline]
    pub fn release(&mut self) -> bool {
        self.owner = 0;
        !self.waiters.is_empty() && self.waiters.drain(..).map(|waiter| waiter.unpark()).count() > 0
    }
}

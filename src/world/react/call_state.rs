//! The state of a call whose callbacks are running.

use crate::world::react::effects::Effects;
use crate::world::react::queue::Queue;
use crate::world::react::running::Running;

/// From this many nested callbacks on, assignments are queued like everything else.
pub const MAX_DEPTH: usize = 64;
/// Each holds a traceback, and an endless reaction could raise a million.
const MOST_FAILURES: usize = 10_000;

/// What went wrong in the callbacks and queued calls of one outermost call.
pub struct Failures<O> {
    pub errors: Vec<O>,
    /// How many more there were than were kept.
    pub omitted: usize,
    pub interrupt: Option<O>,
}

impl<O> Default for Failures<O> {
    fn default() -> Self {
        Self { errors: Vec::new(), omitted: 0, interrupt: None }
    }
}

impl<O> Failures<O> {
    pub fn is_empty(&self) -> bool {
        self.errors.is_empty() && self.interrupt.is_none()
    }

    pub fn add(&mut self, error: O, interrupts: bool) {
        if interrupts {
            self.interrupt.get_or_insert(error);
        } else if self.errors.len() < MOST_FAILURES {
            self.errors.push(error);
        } else {
            self.omitted += 1;
        }
    }
}

/// The objects in here are not shown to a garbage collector: they exist only while a call is
/// running, and so while the world is in use.
pub struct CallState<O> {
    pub limit: usize,
    /// While there are any, each queued call notes its origin.
    pub traces: usize,
    /// That of the innermost running operation, if it was queued.
    pub origin: Option<O>,
    /// How many more calls the callbacks may make.
    pub(crate) allowance: usize,
    /// Whether their calls are being dropped.
    pub(crate) is_dropping: bool,
    /// False while the queue is applied, whose operations do not add to the allowance.
    pub(crate) is_outer_operation: bool,
    pub(crate) depth: usize,
    pub(crate) queue: Queue<O>,
    pub(crate) running: Running,
    pub(crate) failures: Failures<O>,
    /// Emptied, and kept for their capacity.
    pub(crate) spare_effects: Vec<Effects<O>>,
}

impl<O> Default for CallState<O> {
    fn default() -> Self {
        let (queue, running, failures, spare_effects) = Default::default();
        Self {
            limit: 1_000_000,
            traces: 0,
            origin: None,
            allowance: 0,
            is_dropping: false,
            is_outer_operation: true,
            depth: 0,
            queue,
            running,
            failures,
            spare_effects,
        }
    }
}

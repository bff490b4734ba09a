//! What a world keeps while the callbacks of one outermost call run.

use crate::storage::Object;
use crate::world::Failures;
use crate::world::op::Effects;
use crate::world::react::operation_stack::OperationStack;
use crate::world::react::queue::Queue;

/// How many calls the callbacks of one call may make, unless the program says otherwise.
pub const DEFAULT_REACTION_LIMIT: usize = 1_000_000;
/// From this many nested callbacks on, assignments are queued like everything else.
pub const MAX_DEPTH: usize = 64;

/// The callbacks' queued calls, their errors, and what limits them.
///
/// The objects in here are not shown to a garbage collector: they exist only while a call is
/// running, and so while the world is in use.
pub struct CallbackState<O> {
    /// How many calls the callbacks of one outermost call may make.
    pub limit: usize,
    /// How many traces are open. While there are any, each queued call notes its origin.
    pub traces: usize,
    /// Where the program made the call that is now being carried out, if that was queued.
    pub origin: Option<O>,
    /// How many more calls the callbacks may make.
    pub(crate) allowance: usize,
    /// How many looks have had another queued by the objects that they compared.
    pub(crate) looks_that_asked: usize,
    /// Whether their calls are being dropped.
    pub(crate) is_dropping: bool,
    /// Whether they are being told of a restore.
    pub(crate) is_restoring: bool,
    /// False while the queue is applied, whose operations do not add to the allowance.
    pub(crate) is_outer_operation: bool,
    /// How many callbacks are running, one inside another.
    pub(crate) depth: usize,
    pub(crate) queue: Queue<O>,
    pub(crate) operations: OperationStack,
    pub(crate) failures: Failures<O>,
    /// Lists that have been emptied, and are kept for their capacity.
    pub(crate) spare_effects: Vec<Effects<O>>,
}

impl<O> Default for CallbackState<O> {
    fn default() -> Self {
        Self {
            limit: DEFAULT_REACTION_LIMIT,
            traces: 0,
            origin: None,
            allowance: 0,
            looks_that_asked: 0,
            is_dropping: false,
            is_restoring: false,
            is_outer_operation: true,
            depth: 0,
            queue: Queue::default(),
            operations: OperationStack::default(),
            failures: Failures::default(),
            spare_effects: Vec::new(),
        }
    }
}

impl<O: Object> CallbackState<O> {
    /// Whether nothing of a call is left, as must be so whenever the gate is free.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.queue.is_empty()
            && self.operations.is_empty()
            && self.failures.is_empty()
            && self.origin.is_none()
            && self.depth == 0
            && self.looks_that_asked == 0
            && self.is_outer_operation
            && !self.is_dropping
            && !self.is_restoring
    }
}

//! A thread's turn at a world: it keeps other threads out, lets user code run, and at its end raises
//! what went wrong.

use crate::stack;
use crate::world::react::callback_state::{CallbackState, MAX_DEPTH};
use crate::world::{Data, Host, Refusal};
use std::ops::{Deref, DerefMut};

/// How many calls the callbacks may make for each entity of the outer operation, beyond the limit.
pub const CALLS_PER_ENTITY: usize = 10;

/// One call's hold on a world. It has the lock, except while user code runs. A call that is made
/// from that code has a turn inside this one.
pub(crate) struct Turn<'h, H: Host> {
    pub host: &'h H,
    data: Option<H::Guard<'h>>,
    /// Whether this claimed the gate, and so must apply the queue and release it.
    is_outermost: bool,
}

impl<H: Host> Deref for Turn<'_, H> {
    type Target = Data<H::Object>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.data.as_deref().expect("the lock is held")
    }
}

impl<H: Host> DerefMut for Turn<'_, H> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.data.as_deref_mut().expect("the lock is held")
    }
}

/// Runs user code as a callback is run: other threads wait, and its own calls are queued.
pub fn exclusively<'h, H: Host, R>(
    host: &'h H,
    data: H::Guard<'h>,
    work: impl FnOnce() -> Result<R, H::Error>,
) -> Result<R, H::Error> {
    let mut turn = Turn::begin(host, data);
    let result = turn.frozen(work);
    turn.finish().and(result)
}

impl<'h, H: Host> Turn<'h, H> {
    #[inline(always)]
    pub fn begin(host: &'h H, mut data: H::Guard<'h>) -> Self {
        let is_outermost = !data.gate.is_claimed();
        if is_outermost {
            debug_assert!(data.callback_state.is_at_rest(), "the last call left nothing behind");
            data.gate.claim();
            data.callback_state.allowance = data.callback_state.limit;
        }
        Self { host, data: Some(data), is_outermost }
    }

    pub fn is_outermost(&self) -> bool {
        self.is_outermost
    }

    /// Adds to the callbacks' allowance for this many entities of the outer operation.
    #[inline]
    pub fn allow(&mut self, entities: usize) {
        self.callback_state.allowance =
            self.callback_state.allowance.saturating_add(entities.saturating_mul(CALLS_PER_ENTITY));
    }

    /// Runs user code, and keeps its error for the end.
    #[inline]
    pub fn unlocked<R>(&mut self, work: impl FnOnce(&H) -> Result<R, H::Error>) -> Option<R> {
        self.callback_state.depth += 1;
        self.data = None;
        let result = work(self.host).map_err(|error| self.host.keep(error));
        self.data = Some(self.host.lock_past_gate());
        self.callback_state.depth -= 1;
        match result {
            Ok(value) => Some(value),
            Err((error, interrupts)) => {
                self.callback_state.failures.add(error, interrupts);
                self.callback_state.is_dropping |= interrupts;
                None
            }
        }
    }

    /// Runs user code whose calls are all queued, assignments too.
    pub fn frozen<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let depth = std::mem::replace(&mut self.callback_state.depth, MAX_DEPTH);
        let result =
            self.unlocked(|_| Ok(stack::with_room(work))).expect("any error is in the result");
        self.callback_state.depth = depth;
        result
    }

    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.callback_state.failures.interrupt.is_some()
    }

    /// Keeps a refusal for the end, as if a callback had raised it.
    #[cold]
    pub fn fail(&mut self, refusal: Refusal) {
        let error = self.host.refuse(self, refusal);
        self.unlocked(|_| Err::<(), _>(error));
    }

    /// Ends the call. The outermost applies the queue, and raises what went wrong.
    #[inline(always)]
    pub fn finish(mut self) -> Result<(), H::Error> {
        let host = self.host;
        if !self.is_outermost {
            // An interrupt also ends the callback that made this call.
            let interrupt = self.callback_state.failures.interrupt.clone();
            drop(self);
            return interrupt.map_or(Ok(()), |interrupt| Err(host.raise_again(&interrupt)));
        }
        self.flush();
        self.callback_state.is_dropping = false;
        let failures = (!self.callback_state.failures.is_empty())
            .then(|| std::mem::take(&mut self.callback_state.failures));
        debug_assert!(self.callback_state.is_at_rest(), "a call leaves nothing behind");
        debug_assert!(self.gate.is_claimed() && self.gate.admits_this_thread());
        let was_awaited = self.gate.release();
        self.is_outermost = false;
        drop(self);
        if was_awaited {
            host.give_way();
        }
        failures.map_or(Ok(()), |failures| Err(host.raise(failures)))
    }
}

impl<H: Host> Drop for Turn<'_, H> {
    /// Only a panic leaves the gate claimed, and other threads must not wait for ever.
    #[inline]
    fn drop(&mut self) {
        if self.is_outermost {
            let mut data = self.data.take().unwrap_or_else(|| self.host.lock_past_gate());
            data.callback_state =
                CallbackState { limit: data.callback_state.limit, ..CallbackState::default() };
            data.gate.release();
        }
    }
}

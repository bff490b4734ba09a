//! Calls a set's callbacks with its pending notices, in order.
//!
//! The gate, the limit and the keeping of errors are those of a world's observers.

use super::SetBase;
use super::listeners::{Serial, Topic, Turn};
use super::state::{NewValue, Notice, State};
use crate::bindings::model::schema::detached;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::ReactionLimitError;
use crate::bindings::runtime::failures::{keep, raise};
use crate::bindings::runtime::lock::Guard;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::waiting::give_way;
use crate::stack;
use crate::world::Failures;
use crate::world::{CALLS_PER_ENTITY, DEFAULT_REACTION_LIMIT};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use std::collections::VecDeque;

/// How many notices the queue keeps room for between calls.
const KEPT_CAPACITY: usize = 64;

impl SetBase {
    /// Ends a change. The outermost call delivers its notices, and those that callbacks add.
    #[inline]
    pub(super) fn notify<'a>(
        &'a self,
        py: Python<'_>,
        mut state: Guard<'a, State>,
    ) -> PyResult<()> {
        if state.pending.is_empty() || state.gate.is_claimed() {
            return Ok(());
        }
        state.gate.claim();
        // The notices of the outer call count too.
        let mut allowance = DEFAULT_REACTION_LIMIT + (1 + CALLS_PER_ENTITY) * state.pending.len();
        let mut delivery = Delivery { set: self, py, failures: Failures::default() };
        while let Some(notice) = state.pending.pop_front() {
            let outcome = if state.pending.len() < allowance {
                allowance -= 1;
                delivery.deliver(state, notice)
            } else {
                state.pending = VecDeque::new();
                drop(state);
                Err(limit_reached())
            };
            if let Err(error) = outcome {
                delivery.keep(error);
            }
            state = self.lock_past_gate(py);
            if delivery.failures.interrupt.is_some() {
                state.pending.clear();
            }
        }
        state.pending.shrink_to(KEPT_CAPACITY);
        let was_awaited = state.gate.release();
        drop(state);
        if was_awaited {
            give_way(py);
        }
        if delivery.failures.is_empty() { Ok(()) } else { Err(raise(py, delivery.failures)) }
    }
}

#[cold]
fn limit_reached() -> PyErr {
    ReactionLimitError::new_err(format!(
        "callbacks kept changing this set, so the notices past {DEFAULT_REACTION_LIMIT} were \
         dropped; make them stop at a value that is already right"
    ))
}

/// The callbacks of one outermost call.
struct Delivery<'a, 'py> {
    set: &'a SetBase,
    py: Python<'py>,
    failures: Failures<Obj>,
}

impl<'py> Delivery<'_, 'py> {
    /// Unlocks the set, and tells the callbacks that are connected now of one change.
    #[inline]
    fn deliver(&mut self, state: Guard<'_, State>, notice: Notice) -> PyResult<()> {
        let py = self.py;
        let (id, topic) = match notice {
            Notice::Added(id) => (id, Topic::Added),
            Notice::Removed(id) => (id, Topic::Removed),
            Notice::Changed { id, .. } => (id, Topic::Changed),
        };
        let newest = state.listeners.newest();
        let first = state.listeners.next_turn(topic, None, newest);
        drop(state);

        let key = id.cast_signed().into_bound_py_any(py)?;
        let Notice::Changed { value, old, .. } = notice else {
            self.call_each(topic, first, newest, |callback| callback.call1((&key,)));
            return Ok(());
        };
        let schema = self.set.schema.bind(py);
        let value = match value {
            NewValue::Sealed(sealed) => sealed.bind(py).clone(),
            NewValue::Cells(cells) => detached(schema, *cells, true)?,
        };
        self.call_each(topic, first, newest, |callback| callback.call1((&key, &value)));
        if let Some(old) = old {
            let old = detached(schema, *old, true)?;
            let topic = Topic::Watched(id);
            let first = self.set.lock_past_gate(py).listeners.next_turn(topic, None, newest);
            self.call_each(topic, first, newest, |callback| callback.call1((&value, &old)));
        }
        Ok(())
    }

    /// Calls a topic's callbacks from `first` on. Each is looked up when its turn comes, since the
    /// one before may have disconnected it.
    #[inline]
    fn call_each(
        &mut self,
        topic: Topic,
        first: Option<Turn>,
        newest: Serial,
        call: impl Fn(&Any<'py>) -> PyResult<Any<'py>>,
    ) {
        let mut next = first;
        while let Some(turn) = next
            && self.failures.interrupt.is_none()
        {
            if let Err(error) = stack::with_room(|| call(turn.callback.bind(self.py))) {
                self.keep(error);
            }
            if turn.is_only_callback {
                return;
            }
            let state = self.set.lock_past_gate(self.py);
            next = state.listeners.next_turn(topic, Some(turn.serial), newest);
        }
    }

    /// Keeps an error for the end of the call.
    #[cold]
    fn keep(&mut self, error: PyErr) {
        let (error, interrupts) = keep(self.py, error);
        self.failures.add(error, interrupts);
    }
}

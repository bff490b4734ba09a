//! A set's callbacks, and the order in which they hear of its changes.

use super::{SetBase, State};
use crate::bindings::calls::Any;
use crate::bindings::closes_on_exit;
use crate::bindings::errors::ReactionLimitError;
use crate::bindings::host::{give_way, keep, raise};
use crate::bindings::lock::Guard;
use crate::bindings::object::Obj;
use crate::bindings::schema::detached;
use crate::storage::Row;
use crate::world::Failures;
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::{BTreeMap, VecDeque};

/// Besides ten for each notice of the outer call.
const REACTION_LIMIT: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    Added,
    Removed,
    Changed,
    Watched(u64),
}

pub enum Notice {
    Added(u64),
    Removed(u64),
    Changed { id: u64, value: Row<Obj>, old: Row<Obj> },
}

#[derive(Default)]
pub struct Listeners {
    /// Each topic's callbacks, by the order of connection.
    by_topic: FxHashMap<Topic, BTreeMap<u64, Obj>>,
    connected: u64,
    pub pending: VecDeque<Notice>,
}

impl Listeners {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_topic.is_empty()
    }

    pub fn connect(&mut self, topic: Topic, callback: Obj) -> u64 {
        self.connected += 1;
        self.by_topic.entry(topic).or_default().insert(self.connected, callback);
        self.connected
    }

    fn disconnect(&mut self, topic: Topic, serial: u64) {
        if self
            .by_topic
            .get_mut(&topic)
            .is_some_and(|all| all.remove(&serial).is_some() && all.is_empty())
        {
            self.by_topic.remove(&topic);
        }
    }

    pub fn callbacks(&self) -> impl Iterator<Item = &Obj> {
        self.by_topic.values().flat_map(BTreeMap::values)
    }

    /// The first callback connected in this span, and whether it is the last.
    #[inline]
    fn next(&self, topic: Topic, after: u64, newest: u64) -> Option<(u64, Obj, bool)> {
        let all = self.by_topic.get(&topic)?;
        let (serial, callback) =
            if after == 0 { all.first_key_value() } else { all.range(after + 1..).next() }?;
        (*serial <= newest).then(|| (*serial, callback.clone(), all.len() == 1))
    }
}

impl SetBase {
    /// Ends a change. The outermost call delivers its notices, and those that callbacks add.
    #[inline]
    pub(super) fn notify<'a>(
        &'a self,
        py: Python<'_>,
        mut state: Guard<'a, State>,
    ) -> PyResult<()> {
        if state.listeners.pending.is_empty() || state.gate.is_claimed() {
            return Ok(());
        }
        state.gate.claim();
        let mut allowance = REACTION_LIMIT + 11 * state.listeners.pending.len();
        let mut failures = Failures::default();
        while let Some(notice) = state.listeners.pending.pop_front() {
            let result = match allowance.checked_sub(1 + state.listeners.pending.len()) {
                Some(_) => self.deliver(py, state, notice, &mut failures),
                None => {
                    state.listeners.pending = VecDeque::new();
                    drop(state);
                    Err(ReactionLimitError::new_err(format!(
                        "callbacks kept changing this set, so the notices past {REACTION_LIMIT} were dropped; \
                         make them stop at a value that is already right"
                    )))
                }
            };
            allowance = allowance.saturating_sub(1);
            result.unwrap_or_else(|error| fail(&mut failures, error));
            state = self.relock();
            if failures.interrupt.is_some() {
                state.listeners.pending.clear();
            }
        }
        state.listeners.pending.shrink_to(64);
        let was_awaited = state.gate.release();
        drop(state);
        if was_awaited {
            give_way(py);
        }
        if failures.is_empty() { Ok(()) } else { Err(raise(py, failures)) }
    }

    #[inline]
    fn deliver(
        &self,
        py: Python<'_>,
        state: Guard<'_, State>,
        notice: Notice,
        failures: &mut Failures<Obj>,
    ) -> PyResult<()> {
        let (listeners, newest) = (&state.listeners, state.listeners.connected);
        let (id, topic) = match notice {
            Notice::Added(id) => (id, Topic::Added),
            Notice::Removed(id) => (id, Topic::Removed),
            Notice::Changed { id, .. } => (id, Topic::Changed),
        };
        let first = listeners.next(topic, 0, newest);
        let is_watched = listeners.by_topic.contains_key(&Topic::Watched(id));
        drop(state);
        let mut call_all =
            |topic, mut next: Option<(u64, Obj, bool)>, arguments: SmallVec<[&Any<'_>; 2]>| {
                while let Some((serial, callback, is_last)) =
                    next.filter(|_| failures.interrupt.is_none())
                {
                    let result = match arguments[..] {
                        [a, b] => callback.bind(py).call1((a, b)),
                        _ => callback.bind(py).call1((arguments[0],)),
                    };
                    result.map_or_else(|error| fail(failures, error), drop);
                    next = (!is_last)
                        .then(|| self.relock().listeners.next(topic, serial, newest))
                        .flatten();
                }
            };
        let number = (id as i64).into_bound_py_any(py)?;
        let Notice::Changed { value, old, .. } = notice else {
            call_all(topic, first, smallvec::smallvec![&number]);
            return Ok(());
        };
        let value = detached(self.schema.bind(py), value, true)?;
        call_all(topic, first, smallvec::smallvec![&number, &value]);
        if is_watched {
            let old = detached(self.schema.bind(py), old, true)?;
            let first = self.relock().listeners.next(Topic::Watched(id), 0, newest);
            call_all(Topic::Watched(id), first, smallvec::smallvec![&value, &old]);
        }
        Ok(())
    }
}

#[cold]
fn fail(failures: &mut Failures<Obj>, error: PyErr) {
    let (error, interrupts) = keep(error);
    failures.add(error, interrupts);
}

/// A callback of a `ReactiveEntitySet`. It stays until it is closed, whether or not this is kept.
#[pyclass(frozen, weakref, module = "ecsreact._core")]
pub struct Connection {
    pub(super) set: Py<SetBase>,
    pub(super) topic: Topic,
    pub(super) serial: u64,
}

closes_on_exit!(Connection);

#[pymethods]
impl Connection {
    /// Stop calling the callback. Closing again does nothing.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.set.get().lock(py)?.listeners.disconnect(self.topic, self.serial);
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.set)
    }
}

//! A set's callbacks, and the order in which they hear of its changes.

use crate::bindings::entity_set::{SetBase, State};
use crate::bindings::model::schema::detached;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::ReactionLimitError;
use crate::bindings::runtime::failures::{keep, raise};
use crate::bindings::runtime::lock::Guard;
use crate::bindings::runtime::macros::closes_on_exit;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::waiting::give_way;
use crate::stack;
use crate::storage::Row;
use crate::world::Failures;
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};

/// Besides ten for each notice of the outer call.
const REACTION_LIMIT: usize = 1_000_000;

#[derive(Clone, Copy)]
pub enum Topic {
    Signal(usize),
    Watched(u64),
}

impl Topic {
    pub const ADDED: Self = Self::Signal(0);
    pub const REMOVED: Self = Self::Signal(1);
    pub const CHANGED: Self = Self::Signal(2);
}

pub enum Value {
    Sealed(Obj),
    Cells(Box<Row<Obj>>),
}

pub enum Notice {
    Added(u64),
    Removed(u64),
    /// `old` is kept only for an id that is watched.
    Changed {
        id: u64,
        value: Value,
        old: Option<Box<Row<Obj>>>,
    },
}

/// Callbacks, by the order of connection.
type Connected = BTreeMap<u64, Obj>;

#[derive(Default)]
pub struct Listeners {
    signals: [Connected; 3],
    watches: FxHashMap<u64, Connected>,
    connected: u64,
    open: usize,
    pub pending: VecDeque<Notice>,
}

impl Listeners {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.open == 0
    }

    #[inline]
    pub fn is_watched(&self, id: u64) -> bool {
        self.watches.contains_key(&id)
    }

    fn of(&mut self, topic: Topic) -> &mut Connected {
        match topic {
            Topic::Signal(at) => &mut self.signals[at],
            Topic::Watched(id) => self.watches.entry(id).or_default(),
        }
    }

    pub fn connect(&mut self, topic: Topic, callback: Obj) -> u64 {
        (self.connected, self.open) = (self.connected + 1, self.open + 1);
        let serial = self.connected;
        self.of(topic).insert(serial, callback);
        serial
    }

    fn disconnect(&mut self, topic: Topic, serial: u64) {
        self.open -= usize::from(self.of(topic).remove(&serial).is_some());
        if let (true, Topic::Watched(id)) = (self.of(topic).is_empty(), topic) {
            self.watches.remove(&id);
        }
    }

    pub fn callbacks(&self) -> impl Iterator<Item = &Obj> {
        self.signals.iter().chain(self.watches.values()).flat_map(BTreeMap::values)
    }

    /// The first callback connected in this span, and whether it is the last.
    #[inline]
    fn next(&self, topic: Topic, after: u64, newest: u64) -> Option<(u64, Obj, bool)> {
        let all = match topic {
            Topic::Signal(at) => &self.signals[at],
            Topic::Watched(id) => self.watches.get(&id)?,
        };
        let (serial, callback) =
            if after == 0 { all.first_key_value() } else { all.range(after + 1..).next() }?;
        (*serial <= newest).then(|| (*serial, callback.clone(), all.len() == 1))
    }
}

impl SetBase {
    /// Ends a change. The outermost call delivers its notices, and those that callbacks add.
    #[inline]
    pub fn notify<'a>(&'a self, py: Python<'_>, mut state: Guard<'a, State>) -> PyResult<()> {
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
            result.unwrap_or_else(|error| fail(py, &mut failures, error));
            state = self.lock_past_gate(py);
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
            Notice::Added(id) => (id, Topic::ADDED),
            Notice::Removed(id) => (id, Topic::REMOVED),
            Notice::Changed { id, .. } => (id, Topic::CHANGED),
        };
        let first = listeners.next(topic, 0, newest);
        drop(state);
        let mut call_all = |topic, mut next: Option<(u64, Obj, bool)>, arguments: &[&Any<'_>]| {
            while let Some((serial, callback, is_last)) =
                next.filter(|_| failures.interrupt.is_none())
            {
                let result = stack::with_room(|| match arguments[..] {
                    [a, b] => callback.bind(py).call1((a, b)),
                    _ => callback.bind(py).call1((arguments[0],)),
                });
                result.map_or_else(|error| fail(py, failures, error), drop);
                next = (!is_last)
                    .then(|| self.lock_past_gate(py).listeners.next(topic, serial, newest))
                    .flatten();
            }
        };
        let number = (id as i64).into_bound_py_any(py)?;
        let Notice::Changed { value, old, .. } = notice else {
            call_all(topic, first, &[&number]);
            return Ok(());
        };
        let value = match value {
            Value::Sealed(sealed) => sealed.bind(py).clone(),
            Value::Cells(cells) => detached(self.schema.bind(py), *cells, true)?,
        };
        call_all(topic, first, &[&number, &value]);
        if let Some(old) = old {
            let old = detached(self.schema.bind(py), *old, true)?;
            let first = self.lock_past_gate(py).listeners.next(Topic::Watched(id), 0, newest);
            call_all(Topic::Watched(id), first, &[&value, &old]);
        }
        Ok(())
    }
}

#[cold]
fn fail(py: Python<'_>, failures: &mut Failures<Obj>, error: PyErr) {
    let (error, interrupts) = keep(py, error);
    failures.add(error, interrupts);
}

/// A callback of a `ReactiveEntitySet`. It stays until it is closed, whether or not this is kept.
#[pyclass(frozen, weakref, module = "ecsreact._core")]
pub struct Connection {
    pub set: Py<SetBase>,
    pub topic: Topic,
    pub serial: u64,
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

//! `SubscriptionGroup`, from which a stream or a journal gathers the net change of a world.

mod layout;

use crate::bindings::calls::query::Query;
use crate::bindings::convert::arrays::id_array;
use crate::bindings::model::deep_values::watch;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::gil::{Pause, unsafe_shared_under_gil, without_gil};
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::release::Quiet;
use crate::bindings::runtime::waiting::SIGNAL_INTERVAL;
use crate::bindings::watchers::changes::Changes;
use crate::bindings::watchers::subscription::Subscription;
use crate::storage::{Buffer, Cell, room};
use crate::tracking::{Batch, Drained, Inbox, Options, ScopeOptions};
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit, ffi};
use std::sync::Arc;
use std::time::Duration;

#[pymethods]
impl WorldBase {
    /// Subscribes to the net changes of these types, for the entities of `query` or for all.
    fn _scope(
        slf: &World<'_>,
        classes: Vec<Option<Any<'_>>>,
        query: Option<&Query>,
        existing: bool,
        has_ranks: bool,
    ) -> PyResult<SubscriptionGroup> {
        let mut inboxes = Vec::new();
        let mut subscriptions = Vec::new();
        for class in classes {
            let options = Options { coalesce: true, ..Options::default() };
            let (ty, subscription) = Subscription::unconnected(slf, class.as_ref(), options)?;
            inboxes.push((ty, subscription.inbox.clone()));
            subscriptions.push(Py::new(slf.py(), subscription)?);
        }
        let watched: Vec<_> = inboxes.iter().filter_map(|(ty, _)| *ty).collect();
        let _watching = watch(slf, &watched)?;
        let data = &mut *slf.lock()?;
        let types = inboxes.iter().map(|(ty, _)| *ty);
        let options = ScopeOptions { existing, has_ranks };
        let members = query.map(|query| data.find(&query.core));
        room::ask(data.tracking.scope_bytes(&data.storage, types, members.as_ref(), options))?;
        let follower = query.map(|query| data.follow(&query.core, &[]));
        data.tracking.add_scope(&data.storage, follower, inboxes, options);
        Ok(SubscriptionGroup {
            subscriptions,
            first_tick: data.tracking.tick,
            held: Lock::default(),
        })
    }
}

/// The tick that the changes lead up to, and each subscription's changes or `None`.
type Drain = (u64, Vec<Option<Py<Changes>>>);

#[doc = docstring!("SubscriptionGroup")]
#[pyclass(frozen, module = "ecsreact._core")]
pub struct SubscriptionGroup {
    subscriptions: Vec<Py<Subscription>>,
    /// The world's tick when the group was made.
    first_tick: u64,
    /// A `Drain` that has not been handed on yet.
    held: Lock<Option<Obj>>,
}

unsafe_shared_under_gil!(SubscriptionGroup);

/// Runs `work`, which only allocates, with no finalizer and so no other thread coming in between.
fn undisturbed<R>(py: Python<'_>, work: impl FnOnce() -> R) -> R {
    let _quiet = Quiet::new(py);
    // SAFETY: the GIL is held.
    let was_collecting = unsafe { ffi::PyGC_Disable() } != 0;
    let result = work();
    if was_collecting {
        // SAFETY: as above.
        unsafe { ffi::PyGC_Enable() };
    }
    result
}

impl SubscriptionGroup {
    fn inboxes(&self) -> impl Iterator<Item = &Inbox<Obj>> {
        self.subscriptions.iter().map(|subscription| &*subscription.get().inbox)
    }

    fn has_news(&self, py: Python<'_>, will_park: bool) -> PyResult<bool> {
        let is_holding = self.held.lock(py)?.is_some();
        Ok(is_holding || self.inboxes().any(|inbox| inbox.has_news(will_park)))
    }
}

#[pymethods]
impl SubscriptionGroup {
    #[doc = docstring!("SubscriptionGroup.drain")]
    fn drain(&self, py: Python<'_>) -> PyResult<Drain> {
        let Some(first) = self.subscriptions.first() else {
            return Ok((self.first_tick, Vec::new()));
        };
        // No tick can come between the drains while the lock is held.
        let data = first.get().world.bind(py).lock_past_gate();
        self.inboxes().try_for_each(Inbox::prepare_drain)?;
        let drained: Vec<Drained<Obj>> = self.inboxes().map(|inbox| inbox.drain(false)).collect();
        let tick = data.tracking.tick.saturating_sub(1).max(self.first_tick);
        drop(data);
        let changes = self.subscriptions.iter().zip(drained);
        let changes =
            changes.map(|(subscription, drained)| subscription.get().changes(py, drained));
        Ok((tick, changes.collect::<PyResult<_>>()?))
    }

    #[doc = docstring!("SubscriptionGroup.hold")]
    fn hold<'py>(&self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
        undisturbed(py, || {
            if self.held.lock(py)?.is_none() {
                let drain = self.drain(py)?;
                if drain.1.iter().any(Option::is_some) {
                    *self.held.lock(py)? = Some(Obj::held(&drain.into_bound_py_any(py)?));
                }
            }
            self.held(py)
        })
    }

    // This is an attribute and not a method, because Python handles signals and switches threads
    // after a call.
    #[getter]
    fn held<'py>(&self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
        Ok(self.held.lock(py)?.as_ref().map(|held| held.bind(py).clone()))
    }

    #[setter]
    fn set_held(&self, py: Python<'_>, held: Option<Any<'_>>) -> PyResult<()> {
        *self.held.lock(py)? = held.as_ref().map(Obj::held);
        Ok(())
    }

    #[doc = docstring!("SubscriptionGroup.put_back")]
    fn put_back(&self, py: Python<'_>) -> PyResult<()> {
        undisturbed(py, || {
            let Some(held) = self.held(py)? else { return Ok(()) };
            let (_, drained): Drain = held.extract()?;
            let sizes =
                drained.iter().flatten().map(|changes| Ok(changes.get().batch(py)?.memory()));
            if room::ask(sizes.sum::<PyResult<usize>>()?).is_err() {
                return Ok(()); // It stays held, and is a delta by itself.
            }
            for (inbox, changes) in self.inboxes().zip(drained) {
                if let Some(changes) = changes {
                    // Another thread may still be reading it, and an object has one owner.
                    inbox.put_back(Arc::new(Batch::clone(&*changes.get().batch(py)?)));
                }
            }
            self.set_held(py, None)
        })
    }

    #[doc = docstring!("SubscriptionGroup.ranks")]
    #[staticmethod]
    fn ranks<'py>(py: Python<'py>, changes: &Changes) -> PyResult<Any<'py>> {
        let batch = changes.batch(py)?;
        let column = batch.values.get(changes.field_count());
        let cells =
            column.into_iter().flat_map(|column| (0..column.len()).map(|at| column.get(at)));
        let ranks = cells.map(|cell| if let Cell::Bits(rank) = cell { rank } else { 0 });
        id_array(py, ranks.collect::<Buffer>(), true)
    }

    #[doc = docstring!("SubscriptionGroup.is_quiet")]
    fn is_quiet(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(!self.has_news(py, false)?)
    }

    #[doc = docstring!("SubscriptionGroup.wait")]
    fn wait(&self, py: Python<'_>, seconds: f64) -> PyResult<()> {
        let limit = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        if !self.has_news(py, true)? {
            without_gil(py, Pause::Park(limit.min(SIGNAL_INTERVAL)));
        }
        for inbox in self.inboxes() {
            inbox.stop_waiting();
        }
        Ok(())
    }

    #[doc = docstring!("SubscriptionGroup.close")]
    fn close(&self) {
        for subscription in &self.subscriptions {
            subscription.get().__clear__();
        }
        self.__clear__();
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(held) = self.held.lock_if_free() {
            held.iter().try_for_each(|held| held.visit(&visit))?;
        }
        self.subscriptions.iter().try_for_each(|subscription| visit.call(subscription))
    }

    fn __clear__(&self) {
        if let Some(mut held) = self.held.lock_if_free() {
            *held = None;
        }
    }
}

//! `Subscription`, and the calls that make one.

mod group;

pub use group::SubscriptionGroup;

use crate::bindings::model::deep_values::watch;
use crate::bindings::model::mistakes::Keeper;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::{Pause, checked_token, unsafe_shared_under_gil, without_gil};
use crate::bindings::runtime::macros::{closes_on_exit, docstring, generic};
use crate::bindings::runtime::object::{Obj, visit_columns};
use crate::bindings::runtime::release::Quiet;
use crate::bindings::runtime::waiting::SIGNAL_INTERVAL;
use crate::bindings::runtime::{Any, upcalls};
use crate::bindings::watchers::changes::{Changes, Subject, category_of};
use crate::storage::TypeId;
use crate::tracking::{Batch, Category, Drained, Inbox, Options};
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use std::sync::Arc;
use std::time::{Duration, Instant};

#[doc = docstring!("Subscription")]
#[pyclass(frozen, weakref, module = "ecsreact")]
pub struct Subscription {
    #[pyo3(get, name = "_world")]
    world: Py<WorldBase>,
    pub(super) inbox: Arc<Inbox<Obj>>,
    /// The empty `Changes` that every quiet drain returns.
    nothing: Py<Changes>,
}

unsafe_shared_under_gil!(Subscription);

generic!(Subscription);
closes_on_exit!(Subscription);

#[pymethods]
impl WorldBase {
    /// Subscribes to a type, or with `None` to the lifecycle. `World` has checked the options.
    fn _subscribe(
        slf: &World<'_>,
        class: Option<&Any<'_>>,
        existing: bool,
        coalesce: bool,
        fields: Option<Vec<usize>>,
        limit: Option<usize>,
    ) -> PyResult<Subscription> {
        let options = Options { existing, coalesce, fields, limit };
        let (ty, subscription) = Subscription::unconnected(slf, class, options)?;
        let _watching = watch(slf, ty.as_slice())?;
        let mut data = slf.lock()?;
        data.ask_to_subscribe(ty)?;
        data.subscribe(ty, subscription.inbox.clone());
        if let Some(ty) = ty {
            let keeper = Keeper::Subscription(Arc::downgrade(&subscription.inbox));
            slf.get().mistakes.note_keeper(&data, ty, keeper);
        }
        drop(data);
        Ok(subscription)
    }
}

impl Subscription {
    /// Makes a subscription that the world does not know of yet. Also gives the type it is about.
    fn unconnected(
        world: &World<'_>,
        class: Option<&Any<'_>>,
        options: Options,
    ) -> PyResult<(Option<TypeId>, Self)> {
        let known = class.map(|class| world.get().know(class)).transpose()?;
        let category = known.map_or(Category::Lifecycle, |known| category_of(known.schema.get()));
        let kinds = known.map(|known| known.schema.get().kinds()).unwrap_or_default();
        let subject = known
            .map(|known| Subject { ty: Some(known.ty), schema: known.schema.to_owned().unbind() });
        let nothing =
            Py::new(world.py(), Changes::new(subject, Arc::new(Batch::new(category, &kinds))))?;
        let inbox = Arc::new(Inbox::new(category, options));
        Ok((known.map(|known| known.ty), Self { world: world.clone().unbind(), inbox, nothing }))
    }

    /// Drains the inbox. With `will_park`, an empty inbox unparks this thread when something comes.
    #[inline(always)]
    fn take(&self, py: Python<'_>, will_park: bool) -> PyResult<Option<Py<Changes>>> {
        let drained = {
            let _quiet = Quiet::new(py);
            self.inbox.drain(will_park)
        };
        match drained {
            Drained::Changes(batch) => self.hand_out(py, batch).map(Some),
            Drained::Nothing => Ok(None),
            other => self.changes(py, other),
        }
    }

    /// Python handles a signal just after a call returns, and an exception then drops the result.
    /// So signals are handled here first, where the changes can be kept for the next drain.
    fn hand_out(&self, py: Python<'_>, batch: Arc<Batch<Obj>>) -> PyResult<Py<Changes>> {
        let changes = Py::new(py, self.nothing.get().with(py, batch.clone()))
            .and_then(|changes| py.check_signals().map(|()| changes));
        if changes.is_err() {
            let _quiet = Quiet::new(py);
            self.inbox.put_back(batch);
        }
        changes
    }

    /// Turns what a drain found into `Changes`, `None` or an error.
    fn changes(&self, py: Python<'_>, drained: Drained<Obj>) -> PyResult<Option<Py<Changes>>> {
        match drained {
            Drained::Changes(batch) => Py::new(py, self.nothing.get().with(py, batch)).map(Some),
            Drained::Nothing => Ok(None),
            Drained::OutOfMemory(shortage) => Err(shortage.into()),
            Drained::Closed => bail!(ClosedError, "this subscription is closed; subscribe again"),
            Drained::Overflowed => bail!(
                SubscriptionOverflowError,
                "more than {} changes went undrained, so this subscription is closed; \
                 subscribe again with existing=True, and drain more often or raise limit=",
                self.inbox.options.limit.unwrap_or(0)
            ),
        }
    }

    /// Drains, after waiting up to `seconds` for something to arrive.
    fn wait(&self, py: Python<'_>, seconds: f64) -> PyResult<Option<Py<Changes>>> {
        let limit = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        if !limit.is_zero() {
            self.world.get().refuse_in_callback(py, "drain() with a timeout")?;
        }
        let start = Instant::now();
        loop {
            let left = limit.saturating_sub(start.elapsed());
            let changes = self.take(py, !left.is_zero())?;
            if changes.is_some() || left.is_zero() {
                return Ok(changes);
            }
            without_gil(py, Pause::Park(left.min(SIGNAL_INTERVAL)));
            self.inbox.stop_waiting();
            py.check_signals()?;
        }
    }
}

#[pymethods]
impl Subscription {
    #[doc = docstring!("Subscription.drain")]
    #[pyo3(signature = (timeout=None))]
    fn drain(&self, py: Python<'_>, timeout: Option<&Any<'_>>) -> PyResult<Py<Changes>> {
        let changes = match timeout {
            None => self.take(py, false)?,
            Some(timeout) => {
                let seconds = upcalls::as_seconds(py)?.call1((timeout, "timeout"))?;
                self.wait(py, seconds.extract()?)?
            }
        };
        Ok(changes.unwrap_or_else(|| self.nothing.clone_ref(py)))
    }

    #[doc = docstring!("Subscription.close")]
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.__clear__();
        upcalls::wake_waiters(py)?.call1((self.world.bind(py),)).map(drop)
    }

    /// Whether a drain is sure to find nothing, and raise nothing.
    fn _is_quiet(&self) -> bool {
        !self.inbox.has_news(false)
    }

    fn __aiter__<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        upcalls::async_drains(slf.py())?.call1((slf,))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.inbox.try_for_each_batch(|batch| visit_columns(batch.all_columns(), &visit))?;
        visit.call(&self.nothing)?;
        visit.call(&self.world)
    }

    fn __clear__(&self) {
        let _quiet = Quiet::new(checked_token());
        self.inbox.close();
        if let Some(mut data) = self.world.get().data.lock_if_free() {
            data.tracking.prune();
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.__clear__();
    }
}

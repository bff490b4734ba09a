//! What the watchers that a checkpoint names had waiting.

use super::collector::{Collector, CollectorBacklog};
use super::contacts::Contacts;
use super::history::History;
use super::subscription::Subscription;
use crate::bindings::model::world::World;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::object::{Obj, visit_columns};
use crate::storage::Storage;
use crate::tracking::SubscriptionBacklogs;
use crate::views::{self, HistoryBacklog};
use crate::world::bulk::restore::Rewind;
use crate::world::{Data, Host};
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;
use pyo3::{PyTraverseError, PyTypeCheck, PyVisit};
use std::marker::PhantomData;

/// Watchers of the class `W`, which this does not keep alive, each with its backlog.
struct Named<W, B>(Vec<(Py<PyWeakrefReference>, B)>, PhantomData<fn() -> W>);

impl<W: PyTypeCheck, B> Named<W, B> {
    /// Picks those of `watchers` that are of the class. `copy` gives `None` for one that is closed.
    fn among<'py>(
        watchers: &[Any<'py>],
        copy: impl Fn(&Bound<'py, W>) -> PyResult<Option<B>>,
    ) -> PyResult<Self> {
        let mut named = Vec::new();
        for watcher in watchers {
            if let Ok(of_class) = watcher.cast::<W>()
                && let Some(backlog) = copy(of_class)?
            {
                named.push((PyWeakrefReference::new(watcher)?.unbind(), backlog));
            }
        }
        Ok(Self(named, PhantomData))
    }

    fn alive<'py>(&self, py: Python<'py>) -> Vec<(Bound<'py, W>, &B)> {
        let alive = |weak: &Py<PyWeakrefReference>| weak.bind(py).upgrade()?.cast_into().ok();
        self.0.iter().filter_map(|(weak, backlog)| Some((alive(weak)?, backlog))).collect()
    }

    fn visit(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.iter().try_for_each(|(weak, _)| visit.call(weak))
    }
}

/// The backlogs of a checkpoint.
pub struct Backlogs {
    collectors: Named<Collector, CollectorBacklog>,
    histories: Named<History, HistoryBacklog<Obj>>,
    contacts: Named<Contacts, views::Contacts>,
    subscriptions: SubscriptionBacklogs<Obj>,
}

impl Backlogs {
    /// Copies what `watchers` have waiting. The caller keeps the world from changing.
    pub fn of(world: &World<'_>, watchers: &[Any<'_>]) -> PyResult<Self> {
        let py = world.py();
        let collectors = Named::among(watchers, |it: &Bound<'_, Collector>| it.get().backlog(py))?;
        let histories = Named::among(watchers, |it: &Bound<'_, History>| it.get().backlog(py))?;
        let contacts = Named::among(watchers, |it: &Bound<'_, Contacts>| it.get().backlog(py))?;
        let subscriptions = watchers.iter().filter_map(|it| it.cast::<Subscription>().ok());
        let inboxes: Vec<_> = subscriptions.map(|it| it.get().inbox.clone()).collect();
        let data = world.lock()?;
        let subscriptions = data.tracking.subscription_backlogs(&data.storage, &inboxes)?;
        Ok(Self { collectors, histories, contacts, subscriptions })
    }

    /// Pairs the backlogs with those of their watchers that have not been dropped.
    pub fn with_watchers<'py>(&self, py: Python<'py>) -> Rewinding<'_, 'py> {
        Rewinding {
            collectors: self.collectors.alive(py),
            histories: self.histories.alive(py),
            contacts: self.contacts.alive(py),
            subscriptions: &self.subscriptions,
        }
    }

    pub fn visit(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.collectors.visit(visit)?;
        self.histories.visit(visit)?;
        self.contacts.visit(visit)?;
        let accepted = self.histories.0.iter().flat_map(|(_, backlog)| &backlog.accepted);
        visit_columns(accepted.chain(self.subscriptions.all_columns()), visit)
    }
}

/// The watchers that one restore rewinds.
pub struct Rewinding<'a, 'py> {
    collectors: Vec<(Bound<'py, Collector>, &'a CollectorBacklog)>,
    histories: Vec<(Bound<'py, History>, &'a HistoryBacklog<Obj>)>,
    contacts: Vec<(Bound<'py, Contacts>, &'a views::Contacts)>,
    subscriptions: &'a SubscriptionBacklogs<Obj>,
}

impl Rewind<Obj> for Rewinding<'_, '_> {
    fn bytes(&self, now: &Storage<Obj>, past: &Storage<Obj>) -> usize {
        let collectors = self.collectors.iter().map(|(_, backlog)| backlog.follower.rewind_bytes());
        let histories =
            self.histories.iter().map(|(it, backlog)| it.get().rewind_bytes(now, past, backlog));
        let contacts = self.contacts.iter().map(|(_, backlog)| backlog.clone_bytes());
        collectors.chain(histories).chain(contacts).sum::<usize>()
            + self.subscriptions.rewind_bytes(past)
    }

    fn rewind(&self, data: &mut Data<Obj>) {
        for (collector, backlog) in &self.collectors {
            collector.get().rewind(data, backlog);
        }
        for (history, backlog) in &self.histories {
            history.get().rewind(data, backlog);
        }
        for (contacts, backlog) in &self.contacts {
            contacts.get().rewind(backlog);
        }
        data.tracking.rewind_subscriptions(&data.storage, self.subscriptions);
    }
}

//! The log of the current tick, and the subscriptions that it will go to.

use super::{Batch, Category, Inbox};
use crate::storage::{Kind, Object, Relation};
use std::sync::Arc;

/// The log of one type, or of the lifecycle, and the inboxes of its subscriptions.
pub struct Channel<O> {
    /// The changes since the last tick.
    pub log: Batch<O>,
    pub inboxes: Vec<Arc<Inbox<O>>>,
    /// The inboxes whose first tick is to report the whole state.
    pub newcomers: Vec<Arc<Inbox<O>>>,
}

impl<O: Object> Channel<O> {
    /// A channel for a type whose fields have these kinds.
    pub fn new(category: Category, kinds: &[Kind]) -> Self {
        Self { log: Batch::new(category, kinds), inboxes: Vec::new(), newcomers: Vec::new() }
    }

    /// Adds a subscription.
    pub fn join(&mut self, inbox: Arc<Inbox<O>>) {
        let list = if inbox.options.existing { &mut self.newcomers } else { &mut self.inboxes };
        list.push(inbox);
    }

    /// Takes over the subscriptions of another channel. Both have just published.
    pub fn absorb(&mut self, other: Self) {
        self.inboxes.extend(other.inboxes);
    }

    /// Takes out a subscription, if it has it.
    pub fn leave(&mut self, inbox: &Arc<Inbox<O>>) {
        self.inboxes.retain(|other| !Arc::ptr_eq(other, inbox));
        self.newcomers.retain(|other| !Arc::ptr_eq(other, inbox));
    }

    /// Forgets closed subscriptions, and says whether any are left.
    pub fn prune(&mut self) -> bool {
        self.inboxes.retain(|inbox| inbox.is_open());
        self.newcomers.retain(|inbox| inbox.is_open());
        self.inboxes.len() + self.newcomers.len() > 0
    }

    /// How many changes wait in its inboxes.
    pub fn undrained(&self) -> usize {
        self.inboxes.iter().map(|inbox| inbox.undrained()).sum()
    }

    /// What publishing takes, once `scanned` more changes are logged. `count_all` says how many
    /// changes the whole state is.
    #[inline]
    pub fn publish_bytes(&self, scanned: usize, count_all: impl FnOnce() -> usize) -> usize {
        let logged = self.log.len() + scanned;
        if logged == 0 && self.newcomers.is_empty() {
            return 0;
        }
        let copies = |inboxes: &[Arc<Inbox<O>>]| {
            let filtered = inboxes.iter().filter(|inbox| inbox.options.fields.is_some()).count();
            filtered + if self.log.has_objects() { inboxes.len().saturating_sub(1) } else { 0 }
        };
        let whole = if self.newcomers.is_empty() { 0 } else { count_all() };
        let listing =
            if self.log.category == Category::Relation { Relation::LISTING_BYTES } else { 0 };
        let changes =
            scanned + logged * copies(&self.inboxes) + whole * (1 + copies(&self.newcomers));
        changes * self.log.bytes_each() + whole * listing
    }

    /// Hands out the log, and to newcomers what `whole_state` puts in a batch. Says whether every
    /// subscription is still open.
    #[inline]
    pub fn publish(&mut self, tick: u64, whole_state: impl FnOnce(&mut Batch<O>)) -> bool {
        let mut all_open = true;
        if !self.log.is_empty() {
            let next = self.log.empty_like();
            all_open &= deliver(std::mem::replace(&mut self.log, next), tick, &self.inboxes);
        }
        if !self.newcomers.is_empty() {
            let mut state = self.log.empty_like();
            whole_state(&mut state);
            all_open &= deliver(state, tick, &self.newcomers);
            self.inboxes.append(&mut self.newcomers);
        }
        all_open
    }
}

/// Gives a tick's batch to each inbox, and says whether all are still open.
fn deliver<O: Object>(mut batch: Batch<O>, tick: u64, inboxes: &[Arc<Inbox<O>>]) -> bool {
    let Some((last, others)) = inboxes.split_last() else { return true };
    batch.assign_tick(batch.len(), tick);
    let batch = Arc::new(batch);
    let mut all_open = true;
    for inbox in others {
        all_open &= inbox.receive(batch.share());
    }
    all_open & last.receive(batch)
}

//! What some subscriptions had waiting at a checkpoint, and giving it back to them after a restore.
//!
//! The type's other subscriptions must hear of the restore, and these must not. So these move to a
//! channel of their own, with its own recorder, which lasts until the next tick.

use super::edge_writes::EdgeWrites;
use super::inbox::InboxBacklog;
use super::tracker::Written;
use super::{Batch, Channel, Inbox, Recorder, Tracker, Tracking, WatcherId};
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Entity, Object, Storage, TypeId};
use std::sync::{Arc, Weak};

/// One subscription as it was. It is not kept open by this.
struct Subscriber<O> {
    inbox: Weak<Inbox<O>>,
    backlog: InboxBacklog<O>,
    /// Whether its next tick was to report the whole state.
    is_newcomer: bool,
}

/// The log of a channel, and some of its subscriptions.
struct ChannelBacklog<O> {
    log: Batch<O>,
    subscribers: Vec<Subscriber<O>>,
}

impl<O: Object> ChannelBacklog<O> {
    /// Copies a channel for those of `named` that it has, if it has any.
    fn of(channel: &Channel<O>, named: &[Arc<Inbox<O>>]) -> Result<Option<Self>, Shortage> {
        let is_named = |inbox: &&Arc<Inbox<O>>| named.iter().any(|it| Arc::ptr_eq(it, inbox));
        let mut subscribers = Vec::new();
        for (inboxes, is_newcomer) in [(&channel.inboxes, false), (&channel.newcomers, true)] {
            for inbox in inboxes.iter().filter(is_named) {
                let backlog = inbox.backlog()?;
                subscribers.push(Subscriber { inbox: Arc::downgrade(inbox), backlog, is_newcomer });
            }
        }
        if subscribers.is_empty() {
            return Ok(None);
        }
        room::ask(channel.log.memory())?;
        Ok(Some(Self { log: channel.log.clone(), subscribers }))
    }

    fn open_subscribers(&self) -> impl Iterator<Item = (Arc<Inbox<O>>, &Subscriber<O>)> {
        let alive = self.subscribers.iter().filter_map(|it| Some((it.inbox.upgrade()?, it)));
        alive.filter(|(inbox, _)| inbox.is_open())
    }

    /// A channel as this one was, with the subscriptions that are still open, if any are. Each is
    /// rewound, and given to `leave` to be taken out of the channel that it was in.
    fn rewind(&self, mut leave: impl FnMut(&Arc<Inbox<O>>)) -> Option<Channel<O>> {
        self.open_subscribers().next()?;
        let mut channel =
            Channel { log: self.log.clone(), inboxes: Vec::new(), newcomers: Vec::new() };
        for (inbox, subscriber) in self.open_subscribers() {
            leave(&inbox);
            inbox.rewind(&subscriber.backlog);
            if subscriber.is_newcomer {
                channel.newcomers.push(inbox);
            } else {
                channel.inboxes.push(inbox);
            }
        }
        Some(channel)
    }

    fn undrained(&self) -> impl Iterator<Item = &Arc<Batch<O>>> {
        self.subscribers.iter().flat_map(|subscriber| &subscriber.backlog.batches)
    }

    fn rewind_bytes(&self) -> usize {
        self.log.memory() + self.undrained().map(|batch| batch.share_bytes()).sum::<usize>()
    }

    fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        self.log.all_columns().chain(self.undrained().flat_map(|batch| batch.all_columns()))
    }
}

/// What a recorder had yet to publish.
struct RecorderBacklog<O> {
    ty: TypeId,
    channel: ChannelBacklog<O>,
    /// The rows that it had yet to scan. The shadows of the others equalled their values.
    written: Written,
    /// The shadows of `written`, one row after another.
    shadows: Vec<Column<O>>,
    /// The entities in `written` that were touched.
    touched: Vec<Entity>,
    edge_writes: EdgeWrites<O>,
}

impl<O: Object> RecorderBacklog<O> {
    fn of(
        storage: &Storage<O>,
        tracker: &Tracker<O>,
        recorder: &Recorder<O>,
        channel: ChannelBacklog<O>,
    ) -> Result<Self, Shortage> {
        let ty = tracker.ty;
        let mut written = Vec::new();
        if recorder.is_scanning() {
            written = tracker.peek_written(storage, recorder.id);
        }
        let each = storage.value_bytes(ty) + 2 * size_of::<Entity>();
        room::ask(count_rows(&written) * each + recorder.edge_writes.copy_bytes())?;
        let mut shadows = Column::for_kinds(storage.kinds(ty));
        for (store, rows) in &written {
            for (copy, shadow) in shadows.iter_mut().zip(recorder.shadows.of(*store)) {
                copy.gather(shadow, rows);
            }
        }
        let mut touched = Vec::new();
        if tracker.touches.count > recorder.touches_seen {
            touched = tracker.ids_in(storage, &written).to_vec();
            touched.retain(|it| tracker.touches.after(recorder.id, recorder.touches_seen, *it));
        }
        let edge_writes = recorder.edge_writes.unstamped_copy();
        Ok(Self { ty, channel, written, shadows, touched, edge_writes })
    }

    /// Starts a recorder that is as this one was, and has the watermark `id`.
    fn rewind(&self, storage: &Storage<O>, tracker: &mut Tracker<O>, id: WatcherId) {
        let leave = |inbox: &Arc<Inbox<O>>| {
            tracker.recorders.iter_mut().for_each(|recorder| recorder.channel.leave(inbox));
        };
        let Some(channel) = self.channel.rewind(leave) else { return };
        // This frees the shadows of a recorder that has lost all its subscriptions.
        tracker.prune();

        let mut recorder =
            Recorder::new(storage, self.ty, channel.log.category, id, &tracker.touches);
        recorder.channel = channel;
        let mut offset = 0;
        for (store, rows) in &self.written {
            recorder.shadows.update(*store, rows, &self.shadows, offset);
            offset += rows.len();
        }
        if self.edge_writes.len() > 0 {
            recorder.edge_writes.rewind(&self.edge_writes, storage.edges.of(self.ty));
        }
        tracker.recorders.push(recorder);
        tracker.watch(id);
        tracker.rewind(storage, id, &self.written);
        tracker.touches.owe(id, &self.touched);
    }

    fn rewind_bytes(&self, past: &Storage<O>) -> usize {
        let valued_edges = past.edge_columns(self.ty).first().map_or(0, Column::len);
        self.channel.rewind_bytes()
            + past.count_of(self.ty) * past.value_bytes(self.ty)
            + (count_rows(&self.written) + self.touched.len()) * OWED_BYTES
            + valued_edges * size_of::<u32>()
            + self.edge_writes.copy_bytes()
    }
}

/// About what it takes to owe a watcher one write or one touch.
pub(super) const OWED_BYTES: usize = 4 * size_of::<Entity>();

pub(super) fn count_rows(written: &Written) -> usize {
    written.iter().map(|(_, rows)| rows.len()).sum()
}

/// What some subscriptions had waiting, published or not.
pub struct SubscriptionBacklogs<O> {
    of_types: Vec<RecorderBacklog<O>>,
    of_lifecycle: Vec<ChannelBacklog<O>>,
}

impl<O: Object> SubscriptionBacklogs<O> {
    /// What [`Tracking::rewind_subscriptions`] takes, once the storage is `past`.
    pub fn rewind_bytes(&self, past: &Storage<O>) -> usize {
        let of_types = self.of_types.iter().map(|backlog| backlog.rewind_bytes(past));
        of_types.chain(self.of_lifecycle.iter().map(ChannelBacklog::rewind_bytes)).sum()
    }

    /// Every column that can hold objects.
    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        self.of_types.iter().flat_map(|backlog| {
            backlog
                .channel
                .all_columns()
                .chain(&backlog.shadows)
                .chain(&backlog.edge_writes.shadows)
        })
    }
}

impl<O: Object> Tracking<O> {
    /// Copies what the subscriptions that have these inboxes have waiting.
    pub fn subscription_backlogs(
        &self,
        storage: &Storage<O>,
        named: &[Arc<Inbox<O>>],
    ) -> Result<SubscriptionBacklogs<O>, Shortage> {
        let mut backlogs = SubscriptionBacklogs { of_types: Vec::new(), of_lifecycle: Vec::new() };
        if named.is_empty() {
            return Ok(backlogs);
        }
        for tracker in self.all_trackers() {
            for recorder in &tracker.recorders {
                if let Some(channel) = ChannelBacklog::of(&recorder.channel, named)? {
                    let backlog = RecorderBacklog::of(storage, tracker, recorder, channel)?;
                    backlogs.of_types.push(backlog);
                }
            }
        }
        for channel in &self.lifecycle {
            backlogs.of_lifecycle.extend(ChannelBacklog::of(channel, named)?);
        }
        Ok(backlogs)
    }

    /// Gives each subscription that is still open its backlog. The storage is again as it was.
    pub fn rewind_subscriptions(
        &mut self,
        storage: &Storage<O>,
        backlogs: &SubscriptionBacklogs<O>,
    ) {
        for backlog in &backlogs.of_types {
            self.watchers += 1;
            let id = self.watchers;
            if let Some(tracker) = self.tracker(backlog.ty) {
                backlog.rewind(storage, tracker, id);
            }
        }
        for backlog in &backlogs.of_lifecycle {
            let rewound = backlog.rewind(|inbox| {
                self.lifecycle.iter_mut().for_each(|channel| channel.leave(inbox));
            });
            self.lifecycle.retain_mut(Channel::prune);
            self.lifecycle.extend(rewound);
        }
    }
}

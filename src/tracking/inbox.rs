//! One subscription's buffer. It has its own lock, so draining never waits for the world.

use super::coalesce::{self, Tally};
use super::{Batch, Category};
use crate::shortcuts;
use crate::storage::room::{self, Shortage};
use crate::storage::{Object, Selection};
use smallvec::SmallVec;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

/// What a subscription has asked for.
#[derive(Clone, Default)]
pub struct Options {
    /// Whether its first tick reports the whole state, as additions.
    pub existing: bool,
    /// Whether a drain gives only the net effect of its changes.
    pub coalesce: bool,
    /// If given, a value change is kept only if it concerns one of these fields.
    pub fields: Option<Vec<usize>>,
    /// The most changes that may wait. With more, the inbox overflows.
    pub limit: Option<usize>,
}

/// What a drain found.
pub enum Drained<O> {
    Changes(Arc<Batch<O>>),
    Nothing,
    /// Reported once; after that the inbox is closed.
    Overflowed,
    Closed,
    /// The changes are still there.
    OutOfMemory(Shortage),
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Open,
    Overflowed,
    Closed,
}

struct Contents<O> {
    status: Status,
    batches: SmallVec<[Arc<Batch<O>>; 1]>,
    /// How many changes the batches hold.
    len: usize,
    /// The length after the last merge.
    merged_len: usize,
    /// It is there once the net length has been asked for, and until the batches are joined.
    tally: Option<Box<Tally>>,
    /// The threads to unpark when something arrives or the inbox closes.
    waiters: Vec<Thread>,
}

/// A copy of what an inbox held.
pub struct InboxBacklog<O> {
    pub batches: Vec<Arc<Batch<O>>>,
    merged_len: usize,
}

/// The changes that were published to one subscription, and that it has not drained.
pub struct Inbox<O> {
    pub category: Category,
    pub options: Options,
    contents: Mutex<Contents<O>>,
}

/// Coalescing waits until the buffer has doubled and grown by this much, which keeps its cost
/// constant per change and its memory within a multiple of the net change.
const MERGE_SLACK: usize = 256;
/// What one change takes in the hash table and the list that coalescing uses.
const NET_BYTES: usize = 120;

/// Whether coalescing is known to leave a batch as it is.
fn is_already_net<O: Object>(batch: &Batch<O>) -> bool {
    shortcuts::ENABLED && (batch.is_one_scan() || batch.is_all_additions())
}

impl<O: Object> Inbox<O> {
    pub fn new(category: Category, options: Options) -> Self {
        let contents = Contents {
            status: Status::Open,
            batches: SmallVec::new(),
            len: 0,
            merged_len: 0,
            tally: None,
            waiters: Vec::new(),
        };
        Self { category, options, contents: Mutex::new(contents) }
    }

    #[inline]
    fn contents(&self) -> MutexGuard<'_, Contents<O>> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether it has neither been closed nor overflowed.
    pub fn is_open(&self) -> bool {
        self.contents().status == Status::Open
    }

    /// How many changes a drain would give.
    pub fn undrained(&self) -> usize {
        let mut contents = self.contents();
        self.net_len(&mut contents).unwrap_or(contents.len)
    }

    /// [`Self::undrained`], unless there is no memory to find it out.
    fn net_len(&self, contents: &mut Contents<O>) -> Option<usize> {
        if !self.options.coalesce || contents.len == contents.merged_len {
            return Some(contents.len);
        }
        let Contents { tally, batches, .. } = contents;
        let tally = tally.get_or_insert_default();
        room::can_spare(tally.count_bytes(batches))
            .then(|| tally.count(batches, self.options.fields.as_deref()))
    }

    /// Drops the changes that wait, and takes no more.
    pub fn close(&self) {
        self.contents().end(Status::Closed);
    }

    /// Adds a published batch, and says whether the inbox is still open.
    pub(super) fn receive(&self, mut batch: Arc<Batch<O>>) -> bool {
        if let Some(fields) = &self.options.fields {
            batch = Arc::new(batch.only_fields(fields));
        }
        let mut contents = self.contents();
        if contents.status == Status::Open && !batch.is_empty() {
            contents.len += batch.len();
            contents.batches.push(batch);
            if self.options.coalesce
                && contents.len > 2 * contents.merged_len + MERGE_SLACK
                && room::can_spare(self.merge_bytes(&contents))
            {
                self.merge(&mut contents);
            }
            // While there is no memory to find the net length, the limit waits.
            if let Some(limit) = self.options.limit
                && contents.len > limit
                && self.net_len(&mut contents).is_some_and(|len| len > limit)
            {
                contents.end(Status::Overflowed);
            }
            contents.wake();
        }
        contents.status == Status::Open
    }

    /// What [`Self::merge`] takes.
    fn merge_bytes(&self, contents: &Contents<O>) -> usize {
        match &contents.batches[..] {
            [] => 0,
            [_] if !self.options.coalesce || contents.len == contents.merged_len => 0,
            [only] if is_already_net(only) => 0,
            [first, ..] if self.options.coalesce => {
                contents.len * (2 * first.bytes_each() + NET_BYTES)
            }
            [first, ..] => contents.len * first.bytes_each(),
        }
    }

    /// Does the part of a drain that takes memory, if there is enough. No change is taken.
    #[inline]
    pub fn prepare_drain(&self) -> Result<(), Shortage> {
        let mut contents = self.contents();
        if contents.len > contents.merged_len {
            room::ask(self.merge_bytes(&contents))?;
            self.merge(&mut contents);
        }
        Ok(())
    }

    /// Joins the batches into one at most, and coalesces it if that was asked for.
    fn merge(&self, contents: &mut Contents<O>) {
        if contents.len == contents.merged_len {
            return;
        }
        contents.tally = None;
        let batches = std::mem::take(&mut contents.batches);
        let mut merged = batches[0].clone();
        if batches.len() > 1 {
            let mut all = merged.empty_like();
            for batch in &batches {
                all.append(batch, &Selection::all(batch.len()));
            }
            merged = Arc::new(all);
        }
        if self.options.coalesce && !is_already_net(&merged) {
            // A removal and an addition may become a change of other fields only.
            merged = Arc::new(coalesce::net(&merged, self.options.fields.as_deref()));
        }
        contents.len = merged.len();
        contents.merged_len = merged.len();
        if !merged.is_empty() {
            contents.batches.push(merged);
        }
    }

    /// Takes all that is there. If that is nothing and `will_park` is set, this thread is unparked
    /// when something arrives or the inbox closes.
    #[inline]
    pub fn drain(&self, will_park: bool) -> Drained<O> {
        let mut contents = self.contents();
        match contents.status {
            Status::Open => {}
            Status::Closed => return Drained::Closed,
            Status::Overflowed => {
                contents.status = Status::Closed;
                return Drained::Overflowed;
            }
        }
        if contents.batches.len() > 1 || self.options.coalesce {
            let bytes = self.merge_bytes(&contents);
            if bytes > 0
                && let Err(shortage) = room::ask(bytes)
            {
                return Drained::OutOfMemory(shortage);
            }
        }
        if contents.len != contents.merged_len {
            self.merge(&mut contents);
        }
        contents.len = 0;
        contents.merged_len = 0;
        if let Some(batch) = contents.batches.pop() {
            return Drained::Changes(batch);
        }
        if will_park {
            contents.waiters.push(thread::current());
        }
        Drained::Nothing
    }

    /// Undoes a drain. What has arrived since comes after `batch`.
    pub fn put_back(&self, batch: Arc<Batch<O>>) {
        let mut contents = self.contents();
        if contents.status == Status::Open {
            contents.len += batch.len();
            contents.merged_len = batch.len();
            contents.batches.insert(0, batch);
            contents.tally = None;
            contents.wake();
        }
    }

    /// Copies what waits.
    pub(super) fn backlog(&self) -> Result<InboxBacklog<O>, Shortage> {
        let contents = self.contents();
        room::ask(contents.batches.iter().map(|batch| batch.share_bytes()).sum())?;
        let batches = contents.batches.iter().map(Batch::share).collect();
        Ok(InboxBacklog { batches, merged_len: contents.merged_len })
    }

    /// Puts `backlog` in the place of what waits. The inbox is open.
    pub(super) fn rewind(&self, backlog: &InboxBacklog<O>) {
        let mut contents = self.contents();
        contents.batches = backlog.batches.iter().map(Batch::share).collect();
        contents.len = backlog.batches.iter().map(|batch| batch.len()).sum();
        contents.merged_len = backlog.merged_len;
        contents.tally = None;
        contents.wake();
    }

    /// Whether it has changes or has closed. If not, `will_park` does as it does for a drain.
    pub fn has_news(&self, will_park: bool) -> bool {
        let mut contents = self.contents();
        let has_news = contents.status != Status::Open || contents.len > 0;
        if will_park && !has_news {
            contents.waiters.push(thread::current());
        }
        has_news
    }

    /// Ends what `will_park` started.
    pub fn stop_waiting(&self) {
        let me = thread::current().id();
        self.contents().waiters.retain(|waiter| waiter.id() != me);
    }

    /// Calls `visit` with each batch that waits, until it fails.
    pub fn try_for_each_batch<E>(
        &self,
        mut visit: impl FnMut(&Batch<O>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.contents().batches.iter().try_for_each(|batch| visit(batch))
    }
}

impl<O> Contents<O> {
    fn wake(&mut self) {
        for waiter in self.waiters.drain(..) {
            waiter.unpark();
        }
    }

    fn end(&mut self, status: Status) {
        self.status = status;
        self.batches = SmallVec::new();
        self.len = 0;
        self.merged_len = 0;
        self.tally = None;
        self.wake();
    }
}

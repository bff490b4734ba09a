//! One subscription's buffer. It has its own lock, so draining never waits for the world.

use super::{Batch, Category, coalesce};
use crate::storage::room::{self, Shortage};
use crate::storage::{Object, Selection};
use smallvec::SmallVec;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

#[derive(Clone, Default)]
pub struct Options {
    pub existing: bool,
    pub coalesce: bool,
    pub fields: Option<Vec<usize>>,
    pub limit: Option<usize>,
}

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
    len: usize,
    /// The length after the last merge.
    merged_len: usize,
    waiters: Vec<Thread>,
}

pub struct Inbox<O> {
    pub category: Category,
    pub options: Options,
    contents: Mutex<Contents<O>>,
}

/// Coalescing waits until the buffer has doubled and grown by this much, which keeps its cost
/// constant per change and its memory within a multiple of the net change.
const MERGE_SLACK: usize = 256;
/// The hash table and the list in which coalescing keeps one change.
const NET_BYTES: usize = 120;

impl<O: Object> Inbox<O> {
    pub fn new(category: Category, options: Options) -> Self {
        let (batches, waiters) = Default::default();
        let contents = Contents { status: Status::Open, batches, len: 0, merged_len: 0, waiters };
        Self { category, options, contents: Mutex::new(contents) }
    }

    #[inline]
    fn contents(&self) -> MutexGuard<'_, Contents<O>> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_open(&self) -> bool {
        self.contents().status == Status::Open
    }

    pub fn undrained(&self) -> usize {
        let mut contents = self.contents();
        if self.options.coalesce && room::can_spare(self.merge_bytes(&contents)) {
            self.merge(&mut contents);
        }
        contents.len
    }

    pub fn close(&self) {
        self.contents().end(Status::Closed);
    }

    /// Says whether the inbox is still open.
    pub(super) fn receive(&self, mut batch: Arc<Batch<O>>) -> bool {
        if let Some(fields) = &self.options.fields {
            batch = Arc::new(batch.only_fields(fields));
        }
        let mut contents = self.contents();
        if contents.status == Status::Open && !batch.is_empty() {
            contents.len += batch.len();
            contents.batches.push(batch);
            let limit = self.options.limit.unwrap_or(usize::MAX);
            let is_due = self.options.coalesce
                && contents.len > limit.min(2 * contents.merged_len + MERGE_SLACK);
            // Without memory to merge, the net length is not known, and the limit waits too.
            let is_put_off = is_due && !room::can_spare(self.merge_bytes(&contents));
            if is_due && !is_put_off {
                self.merge(&mut contents);
            }
            if contents.len > limit && !is_put_off {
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
            [only] if only.is_one_scan() => 0,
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

    /// Leaves one batch at most.
    fn merge(&self, contents: &mut Contents<O>) {
        if contents.len == contents.merged_len {
            return;
        }
        let batches = std::mem::take(&mut contents.batches);
        let mut merged = batches[0].clone();
        if batches.len() > 1 {
            let mut all = merged.like();
            batches.iter().for_each(|batch| all.append(batch, &Selection::all(batch.len())));
            merged = Arc::new(all);
        }
        if self.options.coalesce && !merged.is_one_scan() {
            let net = coalesce::net(&merged);
            // A removal and an addition may have become a change of other fields only.
            merged = Arc::new(match &self.options.fields {
                Some(fields) => net.only_fields(fields),
                None => net,
            });
        }
        (contents.len, contents.merged_len) = (merged.len(), merged.len());
        contents.batches.extend((!merged.is_empty()).then_some(merged));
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
        self.merge(&mut contents);
        (contents.len, contents.merged_len) = (0, 0);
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
            contents.wake();
        }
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

    pub fn try_for_each_batch<E>(
        &self,
        mut visit: impl FnMut(&Batch<O>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.contents().batches.iter().try_for_each(|batch| visit(batch))
    }
}

impl<O> Contents<O> {
    fn wake(&mut self) {
        self.waiters.drain(..).for_each(|waiter| waiter.unpark());
    }

    fn end(&mut self, status: Status) {
        (self.status, self.batches, self.len, self.merged_len) = (status, SmallVec::new(), 0, 0);
        self.wake();
    }
}

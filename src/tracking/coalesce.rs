//! Reduces a history of changes to its net effect, or counts what that would be.

use super::batch::{Batch, Subject};
use crate::storage::Object;
use crate::storage::room::rehash_bytes;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Whether the state before one change and that after a later one differ. If `fields` are given,
/// two values are compared only in those.
fn is_change<O: Object>(
    (earlier, first): (&Batch<O>, usize),
    (later, last): (&Batch<O>, usize),
    touched: bool,
    fields: Option<&[usize]>,
) -> bool {
    let differs = |field: usize| earlier.old[field].differs_at(first, &later.values[field], last);
    match (earlier.has_old(first), later.has_value(last), fields) {
        (true, true, Some(fields)) => touched || fields.iter().copied().any(differs),
        (true, true, None) => touched || (0..earlier.old.len()).any(differs),
        (before, after, _) => before != after,
    }
}

/// Where the first and the last change of one entity or edge are, and whether any was a touch.
struct Span {
    first: usize,
    last: usize,
    touched: bool,
}

/// The net effect of `batch`: one change at most for each entity or edge, where its last change
/// stood. If `fields` are given, a value change must concern one of them.
pub fn net<O: Object>(batch: &Batch<O>, fields: Option<&[usize]>) -> Batch<O> {
    let mut spans = FxHashMap::with_capacity_and_hasher(batch.len(), Default::default());
    for at in 0..batch.len() {
        let new = Span { first: at, last: at, touched: false };
        let span = spans.entry(batch.subject(at)).or_insert(new);
        span.last = at;
        span.touched |= batch.is_touched(at);
    }
    let mut spans: Vec<Span> = spans.into_values().collect();
    spans.sort_unstable_by_key(|span| span.last);
    let mut net = batch.empty_like();
    for Span { first, last, touched } in spans {
        if is_change((batch, first), (batch, last), touched, fields) {
            net.push_net_change(batch, first, last, touched);
            // A later addition of the same object must still find that it was touched.
            net.set_touched(net.len() - 1, touched && batch.has_old(first));
        }
    }
    net
}

/// What a [`Tally`] knows of one entity or edge.
struct Tallied {
    /// The batch that has its first change, and the position there.
    first: (usize, usize),
    touched: bool,
    is_change: bool,
}

/// The length of the net effect of some batches. Each is read once, when it has joined them.
#[derive(Default)]
pub struct Tally {
    subjects: FxHashMap<Subject, Tallied>,
    /// How many of the batches have been read.
    read: usize,
    len: usize,
}

impl Tally {
    /// What [`Self::count`] takes.
    pub fn count_bytes<O: Object>(&self, batches: &[Arc<Batch<O>>]) -> usize {
        let unread = batches[self.read..].iter().map(|batch| batch.len()).sum();
        rehash_bytes::<(Subject, Tallied)>(self.subjects.len(), self.subjects.capacity(), unread)
    }

    /// How long [`net`] would be. `batches` must start with those of the last call.
    pub fn count<O: Object>(
        &mut self,
        batches: &[Arc<Batch<O>>],
        fields: Option<&[usize]>,
    ) -> usize {
        for (number, batch) in batches.iter().enumerate().skip(self.read) {
            self.subjects.reserve(batch.len());
            for at in 0..batch.len() {
                let new = Tallied { first: (number, at), touched: false, is_change: false };
                let known = self.subjects.entry(batch.subject(at)).or_insert(new);
                self.len -= usize::from(known.is_change);
                known.touched |= batch.is_touched(at);
                let first = (&*batches[known.first.0], known.first.1);
                known.is_change = is_change(first, (batch, at), known.touched, fields);
                self.len += usize::from(known.is_change);
            }
        }
        self.read = batches.len();
        self.len
    }
}

//! Reduces a history of changes to its net effect.

use super::Batch;
use crate::storage::Object;
use rustc_hash::FxHashMap;

/// Where the first and the last change of one entity or edge are, and whether any was a touch.
struct Span {
    first: usize,
    last: usize,
    touched: bool,
}

/// The net effect of `batch`: one change at most for each entity or edge, where its last change
/// stood.
pub fn net<O: Object>(batch: &Batch<O>) -> Batch<O> {
    let mut spans = FxHashMap::with_capacity_and_hasher(batch.len(), Default::default());
    for at in 0..batch.len() {
        let key = (batch.entities[at], batch.related.get(at).copied());
        let span = spans.entry(key).or_insert(Span { first: at, last: at, touched: false });
        span.last = at;
        span.touched |= batch.is_touched(at);
    }
    let mut spans: Vec<Span> = spans.into_values().collect();
    spans.sort_unstable_by_key(|span| span.last);
    let mut net = batch.empty_like();
    for Span { first, last, touched } in spans {
        let mut fields = batch.old.iter().zip(&batch.values);
        let is_change = match (batch.has_old(first), batch.has_value(last)) {
            (true, true) => touched || fields.any(|(old, new)| old.differs_at(first, new, last)),
            (before, after) => before != after,
        };
        if is_change {
            net.push_net_change(batch, first, last, touched);
            // A later addition of the same object must still find that it was touched.
            net.set_touched(net.len() - 1, touched && batch.has_old(first));
        }
    }
    net
}

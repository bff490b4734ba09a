//! What is kept current from the stamps of tracked types.
//!
//! Each kind of view holds something about every member of a query, as it last saw that member. Its
//! [`View`] tells it which entities to look at again, so a write does no work for any of them.

mod buckets;
mod exact_sum;
mod history;
mod index;
mod integer_keys;
mod space;
mod sums;
mod view;

pub use history::{Diff, Diffs, History, HistoryBacklog};
pub use index::{Index, Refiling};
pub use space::{
    Axis, Contacts, Filing, Found, Grid, Member, Metric, PairList, Point, Radius, Report, Space,
    Unreadable, exact_float, pairs, position_at,
};
pub use sums::Sum;
pub use view::View;

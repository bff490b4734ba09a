//! Which of a query's rows a loop, a block, a kernel or a copy takes, and in what order.

use crate::query::{Chunks, Matches, Ordered, Query};
use crate::storage::room::{self, Shortage};
use crate::storage::{Entity, Object, TypeId};
use crate::tracking::Delta;
use crate::world::Data;

/// A way to pick rows from those that match a query.
#[derive(Clone, Copy)]
pub enum Pick<'a> {
    /// All, in ascending order.
    All,
    /// Those of these entities, each at its first place in the list.
    Among(&'a [Entity]),
    /// All, in the order that this seed gives.
    Shuffled(u64),
    /// All, each after those that it reaches by edges of this acyclic relation.
    ByDepth(TypeId),
    /// Those that entered or changed in a drain of the query's follower, in ascending order.
    Drained(&'a Delta),
}

impl<O: Object> Data<O> {
    /// The rows that `pick` takes from those that match now.
    pub fn pick(&mut self, query: &Query<O>, pick: Pick<'_>) -> Result<Ordered, Shortage> {
        match pick {
            Pick::All => Ok(self.find(query).into()),
            Pick::Among(ids) => {
                Ordered::as_listed(self.find_among(query, ids)?, &self.storage, ids)
            }
            Pick::Shuffled(seed) => Ordered::shuffled(self.find(query), seed),
            Pick::ByDepth(relation) => {
                Ordered::by_depth(self.find(query), &self.storage, self.storage.edges.of(relation))
            }
            Pick::Drained(delta) => self.find_drained(query, delta).map(Ordered::from),
        }
    }

    /// The rows of those of `ids` that match, if there is memory to find them.
    pub fn find_among(&self, query: &Query<O>, ids: &[Entity]) -> Result<Matches, Shortage> {
        room::ask(ids.len() * Chunks::BYTES_EACH)?;
        Ok(query.find_among(&self.storage, ids))
    }

    /// The rows that the drain kept are used as they are. Only the other ids are looked up.
    fn find_drained(&self, query: &Query<O>, delta: &Delta) -> Result<Matches, Shortage> {
        let kept = delta.kept_rows(&self.storage);
        let other_changed = &delta.changed[kept.map_or(0, Matches::count)..];
        let other_count = delta.entered.len() + other_changed.len();
        let kept_pieces = kept.map_or(0, Matches::count_pieces);
        room::ask((other_count + kept_pieces) * Chunks::BYTES_EACH)?;
        let others = query.find_among(&self.storage, delta.entered.iter().chain(other_changed));
        Ok(match kept {
            Some(kept) => others.union(kept),
            None => others,
        })
    }
}

//! Lists many edges at once.

use super::{End, NONE, PAGE, Relation};
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Entity, Ids, Object};
use rustc_hash::FxHashSet;

/// How many lists are fetched together, and how many edges of each. They must fit the cache.
const LISTS_AT_ONCE: usize = 64;
const MOST_FETCHED: usize = 64;

/// Some edges of one relation, a row each.
#[derive(Default)]
pub struct Listing {
    pub sources: Ids,
    pub targets: Ids,
    /// Where each edge is stored.
    pub positions: Vec<u32>,
}

impl Listing {
    const BYTES_EACH: usize = 2 * size_of::<Entity>() + size_of::<u32>();

    /// A copy of these edges' values, from the columns of their relation.
    pub fn values<O: Object>(&self, columns: &[Column<O>]) -> Result<Vec<Column<O>>, Shortage> {
        room::ask(self.positions.len() * columns.iter().map(Column::width).sum::<usize>())?;
        Ok(columns.iter().map(|column| column.arranged(&self.positions)).collect())
    }

    #[cold]
    fn reserve(&mut self, more: usize) -> Result<(), Shortage> {
        room::ask((self.positions.len() + more) * Self::BYTES_EACH)?;
        self.sources.reserve(more);
        self.targets.reserve(more);
        self.positions.reserve_exact(more);
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, [source, target]: [Entity; 2], at: u32) -> Result<(), Shortage> {
        if self.positions.len() == self.positions.capacity() {
            self.reserve(self.positions.len().max(16))?;
        }
        self.sources.push(source);
        self.targets.push(target);
        self.positions.push(at);
        Ok(())
    }
}

impl Relation {
    /// The edges that start at any of `sources` and end at any of `targets`, where `None` is all.
    /// They follow the sources given, or else the targets given, or else the sources' ids.
    /// All the entities given must be alive.
    pub fn list(
        &self,
        sources: Option<&[Entity]>,
        targets: Option<&[Entity]>,
    ) -> Result<Listing, Shortage> {
        match (sources, targets) {
            (None, None) => self.list_at(End::Source, &self.all_sources()?, |_| true),
            (Some(sources), None) => self.list_at(End::Source, sources, |_| true),
            (None, Some(targets)) => self.list_at(End::Target, targets, |_| true),
            (Some(sources), Some(&[target])) => {
                let mut listing = Listing::default();
                for at in sources.iter().filter_map(|source| self.find(*source, target)) {
                    listing.push(self.edges[at as usize].ends, at)?;
                }
                Ok(listing)
            }
            (Some(sources), Some(targets)) => {
                room::ask(room::rehash_bytes::<Entity>(0, 0, targets.len()))?;
                let wanted: FxHashSet<Entity> = targets.iter().copied().collect();
                self.list_at(End::Source, sources, |[_, target]| wanted.contains(&target))
            }
        }
    }

    /// Each entity that has an edge, ascending.
    fn all_sources(&self) -> Result<Ids, Shortage> {
        room::ask(self.len() * size_of::<Entity>())?;
        let mut sources = Ids::default();
        for firsts in self.firsts.iter().flatten().flat_map(|page| page.iter()) {
            if let Some(edge) = self.edges.get(firsts[End::Source as usize] as usize) {
                sources.push(edge.ends[End::Source as usize]);
            }
        }
        sources.sort_unstable();
        Ok(sources)
    }

    /// The wanted edges of which each of `entities` in turn is this `end`, in link order.
    fn list_at(
        &self,
        end: End,
        entities: &[Entity],
        is_wanted: impl Fn([Entity; 2]) -> bool,
    ) -> Result<Listing, Shortage> {
        let mut listing = Listing::default();
        let mut firsts = Vec::with_capacity(entities.len().min(LISTS_AT_ONCE));
        for (round, together) in entities.chunks(LISTS_AT_ONCE).enumerate() {
            if round == 1 {
                // The first lists suggest how long the others are, which saves growing by steps.
                let expected = listing.positions.len() * entities.len() / LISTS_AT_ONCE;
                listing.reserve((expected + expected / 4).min(self.len()))?;
            }
            let noted = together.iter().map(|entity| self.noted_first(end, *entity));
            firsts.extend(noted.filter(|first| *first != NONE));
            self.fetch_lists(end, &firsts);
            for first in firsts.drain(..) {
                let mut at = first;
                loop {
                    let edge = &self.edges[at as usize];
                    if is_wanted(edge.ends) {
                        listing.push(edge.ends, at)?;
                    }
                    at = edge.next[end as usize];
                    if at == first {
                        break;
                    }
                }
            }
        }
        Ok(listing)
    }

    /// Brings some lists into the cache. One list waits for memory at each edge, so they are walked
    /// side by side, and their waits overlap.
    fn fetch_lists(&self, end: End, firsts: &[u32]) {
        // The first edge of each unfinished list, and the edge that it has reached.
        let mut walks = [(NONE, NONE); LISTS_AT_ONCE];
        for (walk, &first) in walks.iter_mut().zip(firsts) {
            self.prefetch(first);
            *walk = (first, first);
        }
        let mut unfinished = firsts.len();
        for _ in 0..MOST_FETCHED {
            for index in 0..std::mem::take(&mut unfinished) {
                let (first, at) = walks[index];
                let next = self.edges[at as usize].next[end as usize];
                self.prefetch(next);
                walks[unfinished] = (first, next);
                unfinished += usize::from(next != first);
            }
        }
    }

    /// [`Self::first`] for an entity that is known to be alive, which need not look at the edge.
    #[inline]
    fn noted_first(&self, end: End, entity: Entity) -> u32 {
        let page = self.firsts.get(entity.slot() / PAGE).and_then(Option::as_ref);
        page.map_or(NONE, |page| page[entity.slot() % PAGE][end as usize])
    }
}

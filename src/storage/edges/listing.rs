//! Lists many edges at once.

use super::{End, Relation};
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{Entity, Ids};
use rustc_hash::FxHashSet;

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

    fn push(&mut self, relation: &Relation, at: u32) -> Result<(), Shortage> {
        room::ask(Self::BYTES_EACH)?;
        let [source, target] = relation.edges[at as usize].ends;
        self.sources.push(source);
        self.targets.push(target);
        self.positions.put(at);
        Ok(())
    }
}

impl Relation {
    /// The edges that start at any of `sources` and end at any of `targets`, where `None` is all.
    /// They follow the sources given, or else the targets given, or else the sources' ids.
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
                    listing.push(self, at)?;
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
        for first in entities.iter().filter_map(|entity| self.first(end, *entity)) {
            let mut at = first;
            loop {
                let edge = &self.edges[at as usize];
                if is_wanted(edge.ends) {
                    listing.push(self, at)?;
                }
                at = edge.next[end as usize];
                if at == first {
                    break;
                }
            }
        }
        Ok(listing)
    }
}

//! Slots, by which an edge's values are found, and the two halves of a symmetric edge.

use super::{End, Link, Relation};
use crate::storage::Entity;

impl Relation {
    /// The slot of an edge. It stays the same while the edge is linked.
    #[inline]
    pub fn slot(&self, source: Entity, target: Entity) -> Option<usize> {
        self.find(source, target).map(|at| at as usize)
    }

    /// How many slots there are, the free ones included.
    #[inline]
    pub fn slot_count(&self) -> usize {
        self.edges.len()
    }

    /// The edge in a slot, unless the slot is free.
    #[inline]
    pub fn link_at(&self, slot: usize) -> Option<Link> {
        let edge = self.edges.get(slot).filter(|edge| edge.serial != 0)?;
        Some(Link { ty: self.ty, source: edge.ends[0], target: edge.ends[1] })
    }

    /// The slot and the other end of each edge of which `entity` is this `end`, in link order.
    #[inline]
    pub fn slots_at(&self, end: End, entity: Entity) -> impl Iterator<Item = (usize, Entity)> {
        let first = self.first(end, entity);
        let next = move |at: &u32| {
            Some(self.edges[*at as usize].next[end as usize]).filter(|at| Some(*at) != first)
        };
        std::iter::successors(first, next)
            .map(move |at| (at as usize, self.edges[at as usize].ends[1 - end as usize]))
    }

    /// The edge that a symmetric relation keeps together with `link`. An edge to itself has none.
    #[inline]
    pub fn reverse(&self, link: Link) -> Option<Link> {
        let Link { ty, source, target } = link;
        let is_paired = self.rules.symmetric && source != target;
        is_paired.then_some(Link { ty, source: target, target: source })
    }

    /// `link`, and then its reverse if it has one.
    #[inline]
    pub fn directions(&self, link: Link) -> impl Iterator<Item = Link> + use<> {
        std::iter::once(link).chain(self.reverse(link))
    }

    /// Whether a stored edge is other than the later half of a symmetric pair.
    pub fn leads(&self, link: Link) -> bool {
        let rank = |link: Link| self.rank([link.source, link.target]);
        self.reverse(link).is_none_or(|reverse| rank(link) < rank(reverse))
    }
}

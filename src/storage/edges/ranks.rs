//! Ranks, by which a replica gives its edges the order that they have in its source.
//!
//! An edge's rank is its serial. A replica adopts that, plus one. A world's own serials are
//! multiples of [`SERIAL_STEP`], so an adopted one never equals that of an edge which was linked
//! here, or which came through another number of replicas. So no two edges that share an end tie.

use super::{Edge, Edges, End, NONE, Relation};
use crate::storage::{Entity, TypeId};
use rustc_hash::FxHashMap;

/// The distance between the serials of edges that are linked one after the other.
pub(super) const SERIAL_STEP: u64 = 256;

impl Relation {
    /// The rank of the edge with this source and target, if there is one.
    pub fn rank(&self, [source, target]: [Entity; 2]) -> Option<u64> {
        Some(self.edges[self.find(source, target)? as usize].serial)
    }

    /// The edge that comes before this one in each of its lists, unless it is the first.
    fn predecessors(&self, at: u32) -> [Option<u32>; 2] {
        let Edge { ends, previous, .. } = self.edges[at as usize];
        [End::Source, End::Target].map(|end| {
            let is_first = self.first(end, ends[end as usize]) == Some(at);
            (!is_first).then_some(previous[end as usize])
        })
    }

    /// Puts an edge into one of its lists, where its serial belongs. The search goes backwards from
    /// `later`, an edge that is known to come after it, or else from the end.
    fn attach_in_order(&mut self, end: usize, at: u32, later: Option<u32>) {
        let Edge { ends, serial, .. } = self.edges[at as usize];
        let first = *self.first_mut(end, ends[end]);
        let mut previous = at;
        let mut next = at;
        if first == NONE || serial < self.edges[first as usize].serial {
            *self.first_mut(end, ends[end]) = at;
            if first != NONE {
                previous = self.edges[first as usize].previous[end];
                next = first;
            }
        } else {
            next = later.unwrap_or(first);
            previous = self.edges[next as usize].previous[end];
            while self.edges[previous as usize].serial > serial {
                next = previous;
                previous = self.edges[previous as usize].previous[end];
            }
        }
        let edge = &mut self.edges[at as usize];
        edge.previous[end] = previous;
        edge.next[end] = next;
        self.edges[previous as usize].next[end] = at;
        self.edges[next as usize].previous[end] = at;
    }

    /// Whether an edge's serial lies between those of its neighbours, in both its lists.
    fn is_in_order(&self, at: u32) -> bool {
        let serial = |at: u32| self.edges[at as usize].serial;
        let next = self.edges[at as usize].next;
        self.predecessors(at).into_iter().enumerate().all(|(end, previous)| {
            let is_last = self.predecessors(next[end])[end].is_none();
            previous.is_none_or(|previous| serial(previous) < serial(at))
                && (is_last || serial(at) < serial(next[end]))
        })
    }

    /// Moves edges that have new serials to their places. No list is walked more than once.
    fn reorder(&mut self, mut moved: Vec<u32>) {
        moved.sort_unstable_by_key(|at| std::cmp::Reverse((self.edges[*at as usize].serial, *at)));
        moved.dedup();
        for at in &moved {
            self.detach(*at);
        }
        for end in 0..2 {
            let mut last_attached = FxHashMap::default();
            for &at in &moved {
                let later = last_attached.insert(self.edges[at as usize].ends[end], at);
                self.attach_in_order(end, at, later);
            }
        }
    }
}

impl Edges {
    /// Gives edges, each a source and a target, their ranks. Those that are absent are skipped.
    pub fn adopt_ranks(&mut self, ty: TypeId, edges: &[([Entity; 2], u64)]) {
        let relation = self.of_mut(ty);
        let mut ranked = Vec::new();
        let mut highest = 0;
        for &([source, target], rank) in edges {
            if let Some(at) = relation.find(source, target) {
                relation.edges[at as usize].serial = rank + 1;
                highest = highest.max(rank + 1);
                ranked.push(at);
            }
        }
        if !ranked.iter().all(|at| relation.is_in_order(*at)) {
            relation.reorder(ranked);
            self.reorders += 1;
        }
        self.linked = self.linked.max(highest.next_multiple_of(SERIAL_STEP));
    }
}

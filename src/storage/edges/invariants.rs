//! What must hold of the lists of edges between operations, for tests to check.

use super::{Edges, End, NONE, Relation};

impl Edges {
    /// Panics unless every list is whole and in link order, and every index agrees with the lists.
    pub fn check_invariants(&self) {
        for relation in &self.relations {
            relation.check_index();
            relation.check_lists(End::Source);
            relation.check_lists(End::Target);
            let is_issued = relation.edges.iter().all(|edge| edge.serial <= self.linked);
            assert!(is_issued, "the next edge to be linked comes last");
        }
    }
}

impl Relation {
    fn check_index(&self) {
        let mut vacant = Vec::new();
        for (edge, at) in self.edges.iter().zip(0..) {
            if edge.serial == 0 {
                vacant.push(at);
            } else {
                assert_eq!(self.find(edge.ends[0], edge.ends[1]), Some(at), "ends find an edge");
            }
        }
        let mut free = self.free.clone();
        free.sort_unstable();
        assert_eq!(free, vacant, "the free list has each vacant position once");
        let indexed = if self.rules.exclusive { 0 } else { self.len() };
        assert_eq!(self.by_ends.len(), indexed, "only present edges are indexed");
    }

    fn check_lists(&self, end: End) {
        let side = end as usize;
        let pages = self.firsts.iter().flatten();
        let firsts = pages.flat_map(|page| page.iter()).map(|firsts| firsts[side]);
        let mut listed = 0;
        for first in firsts.filter(|first| *first != NONE) {
            let entity = self.edges[first as usize].ends[side];
            assert_eq!(self.first(end, entity), Some(first), "a list starts at its entity");
            let mut at = first;
            let mut last_serial = 0;
            loop {
                let edge = self.edges[at as usize];
                let next = edge.next[side];
                assert_eq!(edge.ends[side], entity, "a list has the edges of one entity");
                assert!(last_serial < edge.serial, "a list is in link order");
                assert_eq!(self.edges[next as usize].previous[side], at, "a list is whole");
                listed += 1;
                if next == first {
                    break;
                }
                at = next;
                last_serial = edge.serial;
            }
        }
        assert_eq!(listed, self.len(), "every edge is in a list");
    }
}

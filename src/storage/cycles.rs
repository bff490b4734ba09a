//! Finding out whether some new edges would close a cycle.

use super::{End, Entity, Link};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// A depth-first search for a cycle, which is advanced one edge at a time.
struct CycleSearch<I> {
    /// The current path, and for each entity on it the edges that are still to be followed.
    path: Vec<(Entity, I)>,
    on_path: FxHashSet<Entity>,
}

impl<I: Iterator<Item = Entity>> CycleSearch<I> {
    fn enter(&mut self, entity: Entity, edges: I) {
        self.on_path.insert(entity);
        self.path.push((entity, edges));
    }

    fn abandon(&mut self) {
        for (entity, _) in self.path.drain(..) {
            self.on_path.remove(&entity);
        }
    }

    /// Follows an edge, and says whether it closed a cycle. An entity that has none left is added
    /// to `cleared`, which are those known to be on no cycle.
    fn step(&mut self, others: impl Fn(Entity) -> I, cleared: &mut FxHashSet<Entity>) -> bool {
        let Some((entity, edges)) = self.path.last_mut() else { return false };
        match edges.next() {
            Some(other) if self.on_path.contains(&other) => return true,
            Some(other) if cleared.contains(&other) => {}
            Some(other) => self.enter(other, others(other)),
            None => {
                cleared.insert(*entity);
                self.on_path.remove(entity);
                self.path.pop();
            }
        }
        false
    }
}

/// Whether a graph has a cycle, given that any would pass through one of `starts`. `others` gives
/// the other end of each edge of which an entity is this end.
///
/// Each start is searched from in both directions, an edge of each in turn, until one search ends.
/// So it costs as its smaller side does, and all of them together no more than the graph.
pub fn has_cycle<I: Iterator<Item = Entity>>(
    starts: impl Iterator<Item = Entity>,
    others: impl Fn(End, Entity) -> I,
) -> bool {
    let mut cleared = FxHashSet::default();
    let mut searches = [End::Target, End::Source]
        .map(|end| (end, CycleSearch { path: Vec::new(), on_path: FxHashSet::default() }));
    for start in starts {
        // Most entities are leaves, which need no search and no memory.
        if cleared.contains(&start) || others(End::Target, start).next().is_none() {
            continue;
        }
        for (end, search) in &mut searches {
            search.abandon();
            search.enter(start, others(*end, start));
        }
        while searches.iter().all(|(_, search)| !search.path.is_empty()) {
            for (end, search) in &mut searches {
                if search.step(|entity| others(*end, entity), &mut cleared) {
                    return true;
                }
            }
        }
    }
    false
}

/// Edges that are about to be linked, found from either end.
#[derive(Default)]
pub struct NewEdges([FxHashMap<Entity, SmallVec<[Entity; 2]>>; 2]);

impl NewEdges {
    pub fn of(links: &[Link]) -> Self {
        let Self([mut targets, mut sources]) = Self::default();
        for link in links {
            targets.entry(link.source).or_default().push(link.target);
            sources.entry(link.target).or_default().push(link.source);
        }
        Self([targets, sources])
    }

    /// As [`Relation::others`].
    pub fn others(&self, end: End, entity: Entity) -> impl Iterator<Item = Entity> + use<'_> {
        self.0[end as usize].get(&entity).into_iter().flatten().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::TypeId;
    use crate::storage::tests::seeded;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use std::cell::Cell;

    fn link((source, target): (u32, u32)) -> Link {
        let [source, target] = [source, target].map(|slot| Entity::new(slot, 0));
        Link { ty: TypeId::default(), source, target }
    }

    /// Takes away the edges to entities that have none of their own, until only cycles are left.
    fn has_cycle_by_peeling(mut links: Vec<Link>) -> bool {
        loop {
            let (sources, len) = (NewEdges::of(&links), links.len());
            links.retain(|link| sources.others(End::Source, link.target).next().is_some());
            if links.len() == len {
                return len > 0;
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

        #[test]
        fn new_edges_close_a_cycle_if_peeling_leaves_one(
            old in vec((0..12u32, 0..12u32), 0..14),
            new in vec((0..12u32, 0..12u32), 0..5),
        ) {
            let ascending = old.into_iter().filter(|(source, target)| source < target);
            let links: Vec<Link> = ascending.chain(new.iter().copied()).map(link).collect();
            let graph = NewEdges::of(&links);
            let starts = new.into_iter().map(|ends| link(ends).source);
            let found = has_cycle(starts, |end, entity| graph.others(end, entity));
            prop_assert_eq!(found, has_cycle_by_peeling(links));
        }
    }

    #[test]
    fn a_chain_is_searched_only_near_its_ends_or_once_over() {
        const LENGTH: u32 = 1000;
        let links: Vec<Link> = (0..LENGTH).map(|slot| link((slot, slot + 1))).collect();
        let graph = NewEdges::of(&links);
        let visits_from = |starts: Vec<u32>| {
            let visits = Cell::new(0);
            let others = |end, entity| {
                visits.set(visits.get() + 1);
                graph.others(end, entity)
            };
            assert!(!has_cycle(starts.into_iter().map(|slot| Entity::new(slot, 0)), others));
            visits.get()
        };
        assert!(visits_from(vec![0, 2, LENGTH - 2]) < 30);
        assert!(visits_from((0..LENGTH).map(|slot| (500 + slot * 7) % LENGTH).collect()) < 5000);
    }
}

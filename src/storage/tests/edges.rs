//! The edges of a relation against a list of pairs in link order.

use super::seeded;
use crate::storage::{Edges, End, Entity, Link, Rules, TypeId};
use proptest::collection::vec;
use proptest::prelude::*;

const RELATION: TypeId = TypeId::from_index(0);
/// Few enough that lists grow long, and far enough apart to lie in several pages.
const ENTITIES: [Entity; 5] = [
    Entity::new(1, 0),
    Entity::new(2, 3),
    Entity::new(511, 0),
    Entity::new(512, 0),
    Entity::new(2000, 1),
];

type Ends = [Entity; 2];

/// Edges, and the model that they should equal.
struct Modelled {
    edges: Edges,
    model: Vec<Ends>,
}

impl Modelled {
    fn new(exclusive: bool) -> Self {
        let mut edges = Edges::default();
        edges.add_relation(RELATION, Rules { exclusive, cascades: true, ..Rules::default() });
        Self { edges, model: Vec::new() }
    }

    /// Unlinks an edge that is there, and links one that is not.
    fn toggle(&mut self, [source, target]: Ends) {
        let relation = self.edges.of_mut(RELATION);
        let was_linked = self.model.contains(&[source, target]);
        assert_eq!(relation.remove(source, target), was_linked);
        self.model.retain(|ends| *ends != [source, target]);
        if was_linked {
            return;
        }
        if relation.rules.exclusive
            && let Some(at) = self.model.iter().position(|ends| ends[0] == source)
        {
            assert!(relation.remove(source, self.model.remove(at)[1]));
        }
        self.edges.insert(Link { ty: RELATION, source, target });
        self.model.push([source, target]);
    }

    fn rank(&self, ends: Ends) -> Option<u64> {
        self.edges.of(RELATION).rank(ends)
    }

    /// Whether the model has a path, which may be empty, from `start` to `goal`.
    fn has_path(&self, start: Entity, goal: Entity) -> bool {
        let mut reached = vec![start];
        for _ in ENTITIES {
            for [source, target] in &self.model {
                if reached.contains(source) && !reached.contains(target) {
                    reached.push(*target);
                }
            }
        }
        reached.contains(&goal)
    }

    fn check(&self) {
        self.edges.check_invariants();
        let relation = self.edges.of(RELATION);
        let links: Vec<_> =
            relation.links().iter().map(|link| [link.source, link.target]).collect();
        assert_eq!(links, self.model);
        assert_eq!(self.edges.count(), self.model.len());
        for entity in ENTITIES {
            for (end, other_end) in [(End::Source, End::Target), (End::Target, End::Source)] {
                let edges = self.model.iter().filter(|ends| ends[end as usize] == entity);
                let others: Vec<_> = edges.map(|ends| ends[other_end as usize]).collect();
                assert_eq!(relation.others(end, entity).collect::<Vec<_>>(), others);
                assert_eq!(relation.first_other(end, entity), others.first().copied());
                let successor = Entity::new(entity.slot() as u32, entity.generation() + 1);
                assert_eq!(relation.first_other(end, successor), None);
            }
            for target in ENTITIES {
                assert_eq!(relation.has(entity, target), self.model.contains(&[entity, target]));
            }
        }
    }
}

fn ends() -> impl Strategy<Value = Ends> {
    let entity = || 0..ENTITIES.len();
    (entity(), entity()).prop_map(|(source, target)| [ENTITIES[source], ENTITIES[target]])
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn edges_are_listed_in_link_order(exclusive: bool, toggles in vec(ends(), 0..40)) {
        let mut graph = Modelled::new(exclusive);
        for ends in toggles {
            graph.toggle(ends);
            graph.check();
        }
    }

    #[test]
    fn a_bulk_link_is_its_rows_in_order(
        rounds in vec((vec(ends(), 0..30), vec(ends(), 0..15)), 1..4),
    ) {
        let mut graph = Modelled::new(false);
        for (rows, toggles) in rounds {
            let linked = graph.edges.insert_all(RELATION, rows.len(), |row| rows[row]);
            let known = graph.model.len();
            let mut first_of_source = Vec::new();
            for (ends, row) in rows.iter().zip(0..) {
                if !graph.model.iter().any(|[source, _]| *source == ends[0]) {
                    first_of_source.push(row);
                }
                if !graph.model.contains(ends) {
                    graph.model.push(*ends);
                }
            }
            assert_eq!(linked.first_of_source, first_of_source);
            assert_eq!(linked.new.len(), graph.model.len() - known);
            graph.check();
            for ends in toggles {
                graph.toggle(ends);
            }
            graph.check();
        }
    }

    #[test]
    fn an_edge_would_cycle_if_its_target_reaches_its_source(
        exclusive: bool,
        toggles in vec(ends(), 0..12),
    ) {
        let mut graph = Modelled::new(exclusive);
        for [source, target] in toggles {
            let would_cycle = graph.edges.of(RELATION).would_cycle(source, target);
            assert_eq!(would_cycle, graph.has_path(target, source));
            graph.toggle([source, target]);
        }
    }

    #[test]
    fn a_tree_cascades_in_the_order_of_any_graph(toggles in vec(ends(), 0..12)) {
        let mut graph = Modelled::new(true);
        for ends in toggles {
            graph.toggle(ends);
        }
        for root in ENTITIES {
            // Only a lone root takes the shortcut for trees.
            assert_eq!(graph.edges.cascade(&[root]), graph.edges.cascade(&[root, root]));
        }
    }

    #[test]
    fn adopted_ranks_order_edges_and_later_links_come_last(
        exclusive: bool,
        rounds in vec((vec(ends(), 0..15), vec(ends(), 0..15)), 1..4),
        origin_order in Just((1..=45).collect::<Vec<u64>>()).prop_shuffle(),
    ) {
        let mut replica = Modelled::new(exclusive);
        let mut ranks = origin_order.into_iter().map(|position| position * 256);
        for (toggles, ranked) in rounds {
            for ends in toggles {
                replica.toggle(ends);
            }
            replica.check();

            let ranked: Vec<_> = ranked.into_iter().zip(&mut ranks).collect();
            let mut expected: Vec<_> =
                replica.model.iter().map(|ends| (replica.rank(*ends), *ends)).collect();
            for (rank, ends) in &mut expected {
                if let Some((_, adopted)) = ranked.iter().rfind(|(named, _)| named == ends) {
                    *rank = Some(adopted + 1);
                }
            }
            expected.sort_unstable();
            replica.edges.adopt_ranks(RELATION, &ranked);
            replica.model = expected.iter().map(|(_, ends)| *ends).collect();
            replica.check();
            for (rank, ends) in expected {
                assert_eq!(replica.rank(ends), rank);
            }
        }
    }
}

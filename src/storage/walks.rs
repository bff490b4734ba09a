//! Walks along edges. None recurses: a chain may be as long as the world is large.

use super::room::{self, Grow, Shortage};
use super::{Edges, End, Entity, Relation};
use crate::shortcuts;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;

/// A depth-first search that is advanced one edge at a time.
struct Search<I> {
    /// The end from which it follows edges.
    end: End,
    goal: Entity,
    /// For each entity on the current path, the edges that are still to be followed.
    open: Vec<I>,
    seen: FxHashSet<Entity>,
}

impl Relation {
    /// `start`, then all that edges lead to from this `end`, nearest first and once each.
    pub fn reach(&self, end: End, start: Entity) -> Vec<Entity> {
        let Ok(found) = self.walk(end, start, |_| Ok::<_, std::convert::Infallible>(()));
        found
    }

    /// [`Self::reach`], which calls `ask` with what each step allocates.
    pub fn walk<E>(
        &self,
        end: End,
        start: Entity,
        ask: impl Fn(usize) -> Result<(), E>,
    ) -> Result<Vec<Entity>, E> {
        let mut found = vec![start];
        let mut seen = FxHashSet::default();
        let mut next = 0;
        while let Some(entity) = found.get(next).copied() {
            // Along an exclusive relation, only a cycle through `start` meets a source twice.
            let is_tree = self.rules.exclusive && end == End::Target;
            for other in self.others(end, entity).filter(|other| *other != start) {
                ask(size_of::<Entity>()
                    + room::rehash_bytes::<Entity>(seen.len(), seen.capacity(), 1))?;
                if is_tree || seen.insert(other) {
                    found.put(other);
                }
            }
            next += 1;
        }
        Ok(found)
    }

    /// [`Self::others`] as a list, if there is memory for it.
    pub fn all_others(&self, end: End, entity: Entity) -> Result<Vec<Entity>, Shortage> {
        let mut found = Vec::new();
        for other in self.others(end, entity) {
            room::ask(size_of::<Entity>())?;
            found.put(other);
        }
        Ok(found)
    }

    /// [`Self::reach`] without `start`, if there is memory for it.
    pub fn beyond(&self, end: End, start: Entity) -> Result<Vec<Entity>, Shortage> {
        let mut found = self.walk(end, start, room::ask)?;
        found.remove(0);
        Ok(found)
    }

    /// Whether an edge from `source` to `target` would close a cycle.
    ///
    /// It searches from both ends, an edge of each in turn, and so costs as the smaller side does.
    /// A chain is then built in linear time from either end.
    pub fn would_cycle(&self, source: Entity, target: Entity) -> bool {
        if source == target {
            return true;
        }
        let has_edge = |end, entity| self.first_other(end, entity).is_some();
        if !has_edge(End::Target, source) || !has_edge(End::Source, target) {
            return false;
        }
        let search = |end, start, goal| Search {
            end,
            goal,
            open: vec![self.others(end, start)],
            seen: FxHashSet::default(),
        };
        let mut searches =
            [search(End::Source, target, source), search(End::Target, source, target)];
        loop {
            for Search { end, goal, open, seen } in &mut searches {
                let Some(edges) = open.last_mut() else { return false };
                match edges.next() {
                    Some(entity) if entity == *goal => return true,
                    Some(entity) if seen.insert(entity) => open.push(self.others(*end, entity)),
                    Some(_) => {}
                    None => drop(open.pop()),
                }
            }
        }
    }
}

impl Edges {
    /// The sources that despawning `target` takes with it directly.
    #[inline]
    pub fn dependants(&self, target: Entity) -> impl Iterator<Item = Entity> + use<'_> {
        let cascading = self.in_use().filter(|relation| relation.rules.cascades);
        cascading.flat_map(move |relation| relation.others(End::Target, target))
    }

    /// How many edges end at `roots` or at what goes with them, counting no further than `most`.
    /// An edge counts once for each path to it.
    pub fn count_reached(&self, roots: &[Entity], most: usize) -> usize {
        let mut count = 0;
        let mut open = Vec::new();
        for root in roots {
            let mut next = Some(*root);
            while let Some(target) = next {
                for link in self.links_at(End::Target, target) {
                    count += 1;
                    if count >= most {
                        return most;
                    }
                    let relation = self.of(link.ty);
                    if relation.rules.cascades
                        && self.links_at(End::Target, link.source).next().is_some()
                    {
                        open.put(link.source);
                    }
                }
                next = open.pop();
            }
        }
        count
    }

    /// `roots` and all that goes with them, once each and deepest first.
    pub fn cascade(&self, roots: &[Entity]) -> Vec<Entity> {
        let mut cascading = self.in_use().filter(|relation| relation.rules.cascades);
        match (roots, cascading.next(), cascading.next()) {
            ([root], Some(only), None) if shortcuts::ENABLED && only.rules.exclusive => {
                tree_by_depth(only, *root)
            }
            _ => self.graph_by_depth(roots),
        }
    }

    /// [`Self::cascade`] for any graph. An entity's depth is its longest path from a root, leaving
    /// out edges that close a cycle.
    fn graph_by_depth(&self, roots: &[Entity]) -> Vec<Entity> {
        const OPEN: usize = usize::MAX;
        let mut positions: FxHashMap<Entity, usize> = FxHashMap::default();
        positions.reserve(roots.len());
        // Depth first: each entity is finished after its dependants.
        let mut finished: Vec<(usize, Entity)> = Vec::new();
        let mut stack: Vec<(Entity, bool)> =
            roots.iter().rev().map(|root| (*root, false)).collect();
        while let Some((entity, is_done)) = stack.pop() {
            if is_done {
                positions.insert(entity, finished.len());
                finished.push((0, entity));
            } else if let Entry::Vacant(position) = positions.entry(entity) {
                position.insert(OPEN);
                stack.push((entity, true));
                let first = stack.len();
                stack.extend(self.dependants(entity).map(|source| (source, false)));
                stack[first..].reverse();
            }
        }
        for at in (0..finished.len()).rev() {
            let (depth, entity) = finished[at];
            for below in
                self.dependants(entity).map(|source| positions[&source]).filter(|below| *below < at)
            {
                finished[below].0 = finished[below].0.max(depth + 1);
            }
        }
        finished.sort_by_key(|(depth, _)| std::cmp::Reverse(*depth));
        finished.into_iter().map(|(_, entity)| entity).collect()
    }
}

/// What `graph_by_depth` gives for a tree, without its bookkeeping.
fn tree_by_depth(relation: &Relation, root: Entity) -> Vec<Entity> {
    let mut found = vec![root];
    let mut level = 0..1;
    while !level.is_empty() {
        for at in level.clone() {
            found.extend(relation.others(End::Target, found[at]).filter(|source| *source != root));
        }
        // Reversed here and again at the end, a level keeps its link order.
        found[level.clone()].reverse();
        level = level.end..found.len();
    }
    found.reverse();
    found
}

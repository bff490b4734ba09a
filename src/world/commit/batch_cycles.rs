//! Finds the first link of a batch that would close a cycle, were those before it made.

use crate::storage::{End, Entity, Link, NewEdges, Relation, has_cycle};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The first of `links` that an acyclic relation would refuse.
pub(super) fn first_cycle(relation: &Relation, links: &[Link]) -> Option<Link> {
    if relation.rules.exclusive {
        let mut forest = Forest::over(relation);
        return links.iter().copied().find(|link| !forest.retarget(link.source, link.target));
    }
    if !close_a_cycle(relation, links) {
        return None;
    }
    // No link takes an edge away, so a cycle stays once it is closed, and halving finds its row.
    let (mut valid, mut refused) = (0, links.len());
    while refused - valid > 1 {
        let middle = valid.midpoint(refused);
        if close_a_cycle(relation, &links[..middle]) {
            refused = middle;
        } else {
            valid = middle;
        }
    }
    Some(links[valid])
}

/// Whether the relation's edges and `links` together have a cycle.
fn close_a_cycle(relation: &Relation, links: &[Link]) -> bool {
    let added = NewEdges::of(links);
    has_cycle(links.iter().map(|link| link.source), |end, entity| {
        relation.others(end, entity).chain(added.others(end, entity))
    })
}

/// An exclusive, acyclic relation as some links would leave it.
struct Forest<'a> {
    relation: &'a Relation,
    /// The target of each source that has been linked.
    targets: FxHashMap<Entity, Entity>,
    /// The sources that each target has gained. Some may have moved on since.
    gained: FxHashMap<Entity, SmallVec<[Entity; 2]>>,
}

impl<'a> Forest<'a> {
    fn over(relation: &'a Relation) -> Self {
        Self { relation, targets: FxHashMap::default(), gained: FxHashMap::default() }
    }

    fn target(&self, source: Entity) -> Option<Entity> {
        let linked = self.targets.get(&source).copied();
        linked.or_else(|| self.relation.first_other(End::Source, source))
    }

    /// Every source that `target` has or has had.
    fn past_sources(&self, target: Entity) -> impl Iterator<Item = Entity> {
        let gained = self.gained.get(&target).into_iter().flatten().copied();
        self.relation.others(End::Target, target).chain(gained)
    }

    /// Gives `source` its target, unless that closes a cycle. Says whether it did.
    fn retarget(&mut self, source: Entity, target: Entity) -> bool {
        if self.target(source) == Some(target) {
            return true;
        }
        if self.is_at_or_below(target, source) {
            return false;
        }
        self.targets.insert(source, target);
        self.gained.entry(target).or_default().push(source);
        true
    }

    /// Climbs from `entity` in search of `top`. The way cannot be longer than the tree below `top`
    /// is large, so that is walked in step, and the cost is that of the smaller side.
    fn is_at_or_below(&self, entity: Entity, top: Entity) -> bool {
        let mut open: SmallVec<[_; 4]> = smallvec::smallvec![(top, self.past_sources(top))];
        for above in std::iter::successors(Some(entity), |entity| self.target(*entity)) {
            if above == top {
                return true;
            }
            let Some((parent, sources)) = open.last_mut() else { return false };
            match sources.next() {
                Some(source) if self.target(source) == Some(*parent) => {
                    open.push((source, self.past_sources(source)));
                }
                Some(_) => {}
                None => drop(open.pop()),
            }
        }
        false
    }
}

//! What a clone is made from: an entity and its subtree, as they were at one moment.

use crate::query::{ABSTRACT, CHILD_OF};
use crate::storage::{Cell, End, Entity, Link, Object, Row, Storage};
use crate::world::op::{Parts, parts_of};
use rustc_hash::FxHashSet;

/// The values and edges of an entity and its descendants. The ids among them are not yet mapped to
/// those of the copies.
#[derive(Clone)]
pub struct Tree<O> {
    /// The root first, and each other after its parent.
    pub originals: Vec<Entity>,
    /// The id of each original's copy. It is empty until ids are issued.
    pub ids: Vec<Entity>,
    /// Those of each original, without any that `overrides` replaces.
    pub parts: Vec<Parts<O>>,
    /// The edges that start at the originals, with their values.
    pub edges: Vec<(Link, Row<O>)>,
    /// What the root is given besides. These are neither copied nor mapped to the new ids.
    pub overrides: Parts<O>,
}

impl<O: Object> Tree<O> {
    /// Reads the tree of a live entity, as if those that `is_gone` picks had been despawned. Its
    /// objects are still those of the originals.
    pub fn read(
        storage: &Storage<O>,
        root: Entity,
        overrides: Parts<O>,
        is_gone: impl Fn(Entity) -> bool,
    ) -> Self {
        let children = storage.edges.of(CHILD_OF);
        let mut originals = vec![root];
        let mut next = 0;
        while let Some(parent) = originals.get(next).copied() {
            originals.extend(children.others(End::Target, parent).filter(|child| !is_gone(*child)));
            next += 1;
        }
        let mut parts: Vec<_> = originals
            .iter()
            .map(|entity| parts_of(storage, *entity, |part| part.ty != ABSTRACT))
            .collect();
        parts[0].retain(|part| !overrides.iter().any(|other| other.ty == part.ty));
        let links = links_to_copy(storage, &originals).into_iter();
        let edges = links
            .filter(|link| !is_gone(link.target))
            .map(|link| (link, storage.copy_edge_value(link)))
            .collect();
        Self { originals, ids: Vec::new(), parts, edges, overrides }
    }

    /// Every cell that it holds.
    pub fn cells(&self) -> impl Iterator<Item = &Cell<O>> {
        let parts = self.parts.iter().flatten().chain(&self.overrides);
        parts.flat_map(|part| &part.cells).chain(self.edges.iter().flat_map(|(_, cells)| cells))
    }
}

/// The edges that start at `originals`. One link makes both directions of a symmetric edge, so one
/// between two of them is listed once.
fn links_to_copy<O: Object>(storage: &Storage<O>, originals: &[Entity]) -> Vec<Link> {
    let mut links = storage.edges.links_from(originals);
    if storage.edges.in_use().any(|relation| relation.rules.symmetric) {
        let inside: FxHashSet<Entity> = originals.iter().copied().collect();
        links.retain(|link| {
            !inside.contains(&link.target) || storage.edges.of(link.ty).leads(*link)
        });
    }
    links
}

//! Copies an entity with its subtree.

use crate::query::{ABSTRACT, CHILD_OF};
use crate::storage::{Cell, End, Entity, Link, Row, TypeId};
use crate::world::op::parts_of;
use crate::world::react::turn::Turn;
use crate::world::{EdgeValue, Host, Op, Parts, Refusal};
use rustc_hash::{FxHashMap, FxHashSet};

impl<H: Host> Turn<'_, H> {
    /// Brings `root`, a reserved id, to life as a copy of `source` with `overrides`.
    pub(crate) fn clone_tree(
        &mut self,
        root: Entity,
        source: Entity,
        overrides: &Parts<H::Object>,
    ) {
        let originals = self.storage.edges.of(CHILD_OF).reach(End::Target, source);
        let mut copies: Vec<_> = originals
            .iter()
            .map(|entity| parts_of(&self.storage, *entity, |part| part.ty != ABSTRACT))
            .collect();
        copies[0].retain(|part| !overrides.iter().any(|other| other.ty == part.ty));
        let mut edges = self.edges_to_copy(&originals);
        let copied = self.unlocked(|host| {
            for (entity, parts) in originals.iter().zip(&mut copies) {
                for part in parts {
                    copy_objects(host, *entity, part.ty, &mut part.cells)?;
                }
            }
            for (link, cells) in &mut edges {
                copy_objects(host, link.source, link.ty, cells)?;
            }
            Ok(())
        });
        let has_room = self.storage.entities.ids_left() >= originals.len() - 1;
        if copied.is_none() || !has_room {
            self.release_reserved(root);
            if copied.is_some() {
                self.fail(Refusal::TooManyEntities(originals.len()));
            }
            return;
        }
        let mut ids = vec![root];
        self.storage.entities.reserve_many(originals.len() - 1, &mut ids);
        let copy_of: FxHashMap<Entity, Entity> =
            originals.iter().copied().zip(ids.iter().copied()).collect();
        // A reference into the tree goes to the copy, and any other stays.
        let in_copy = |entity: Entity| copy_of.get(&entity).copied().unwrap_or(entity);
        let map_ids = |entity_fields: &[usize], cells: &mut [Cell<H::Object>]| {
            for field in entity_fields {
                if let Cell::Bits(bits) = &mut cells[*field] {
                    *bits = in_copy(Entity::from_bits(*bits)).to_bits();
                }
            }
        };
        for part in copies.iter_mut().flatten() {
            map_ids(&self.storage.types[part.ty.index()].entity_fields, &mut part.cells);
        }
        for (link, cells) in &mut edges {
            map_ids(self.storage.edge_entity_fields(link.ty), cells);
        }
        let deep_parts: Vec<_> =
            copies.iter_mut().flatten().filter(|part| self.deep.has(part.ty)).collect();
        if !deep_parts.is_empty()
            && self.unlocked(|host| host.map_ids(deep_parts, &copy_of)).is_none()
        {
            return ids.into_iter().for_each(|id| self.release_reserved(id));
        }
        copies[0].extend(overrides.iter().cloned());
        let spawns =
            ids.iter().zip(copies).map(|(entity, parts)| Op::Spawn { entity: *entity, parts });
        let links = edges.into_iter().map(|(Link { ty, source, target }, cells)| {
            let link = Link { ty, source: in_copy(source), target: in_copy(target) };
            Op::Link(link, EdgeValue::Given(cells))
        });
        if self.is_outermost() && self.callback_state.is_outer_operation {
            self.allow(ids.len() - 1);
        }
        self.execute(&Op::Together(spawns.chain(links).collect()));
    }

    /// The edges that start at `originals`, with their values. One link makes both directions of
    /// a symmetric edge, so one between two of them is listed once.
    fn edges_to_copy(&self, originals: &[Entity]) -> Vec<(Link, Row<H::Object>)> {
        let storage = &self.storage;
        let mut links = storage.edges.links_from(originals);
        if storage.edges.in_use().any(|relation| relation.rules.symmetric) {
            let inside: FxHashSet<Entity> = originals.iter().copied().collect();
            links.retain(|link| {
                !inside.contains(&link.target) || storage.edges.of(link.ty).leads(*link)
            });
        }
        links.into_iter().map(|link| (link, storage.copy_edge_value(link))).collect()
    }
}

/// Puts a copy in the place of each object in a value that `entity` has.
fn copy_objects<H: Host>(
    host: &H,
    entity: Entity,
    ty: TypeId,
    cells: &mut [Cell<H::Object>],
) -> Result<(), H::Error> {
    for (field, cell) in cells.iter_mut().enumerate() {
        if let Cell::Object(object) = cell {
            *object = host.copy(object, (entity, ty, field))?;
        }
    }
    Ok(())
}

//! Copies an entity with its subtree.

use crate::storage::{Cell, Entity, Link, Object, TypeId};
use crate::world::op::Tree;
use crate::world::react::turn::Turn;
use crate::world::{Data, EdgeValue, Host, Op, Parts, Refusal};
use rustc_hash::FxHashMap;

impl<O: Object> Data<O> {
    /// The tree of `source` as handles show it, and as if those that `is_gone` picks had been
    /// despawned. Its objects are still those of the originals.
    pub fn read_tree(
        &mut self,
        source: Entity,
        overrides: Parts<O>,
        is_gone: impl Fn(Entity) -> bool,
    ) -> Result<Tree<O>, Refusal> {
        if is_gone(source) {
            return Err(Refusal::Dead(source));
        }
        self.locate(source)?;
        self.ask_for_clone(source)?;
        let mut tree = Tree::read(&self.storage, source, overrides, is_gone);
        let queue = &mut self.callback_state.queue;
        for (entity, parts) in tree.originals.iter().zip(&mut tree.parts) {
            for part in parts {
                queue.overlay(*entity, part.ty, &mut part.cells);
            }
        }
        for (link, cells) in &mut tree.edges {
            queue.overlay_edge(&self.storage, *link, cells);
        }
        Ok(tree)
    }
}

impl<H: Host> Turn<'_, H> {
    /// Brings `root`, a reserved id, to life as a copy of `source` with `overrides`.
    pub(crate) fn clone_tree(
        &mut self,
        root: Entity,
        source: Entity,
        overrides: &Parts<H::Object>,
    ) {
        let mut tree = Tree::read(&self.storage, source, overrides.clone(), |_| false);
        if self.unlocked(|host| tree.copy_objects(host)).is_none() {
            return self.release_reserved(root);
        }
        let count = tree.originals.len();
        if self.storage.entities.ids_left() < count - 1 {
            self.release_reserved(root);
            return self.fail(Refusal::TooManyEntities(count));
        }
        tree.ids.push(root);
        self.storage.entities.reserve_many(count - 1, &mut tree.ids);
        self.spawn_tree(tree);
    }

    /// Brings a tree to life. Its ids are issued, and its objects are its own.
    pub(crate) fn spawn_tree(&mut self, tree: Tree<H::Object>) {
        let Tree { originals, ids, parts: mut copies, mut edges, overrides } = tree;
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
        copies[0].extend(overrides);
        let mut ops: Vec<_> = (ids.iter().zip(copies))
            .map(|(entity, parts)| Op::Spawn { entity: *entity, parts })
            .collect();
        // The target of an edge may have died since the tree was read.
        let mut to_the_dead = Vec::new();
        for (Link { ty, source, target }, cells) in edges {
            let link = Link { ty, source: in_copy(source), target: in_copy(target) };
            if link.target != target || self.locate(target).is_ok() {
                ops.push(Op::Link(link, EdgeValue::Given(cells)));
            } else {
                to_the_dead.push(link);
            }
        }
        if self.is_outermost() && self.callback_state.is_outer_operation {
            self.allow(ids.len() - 1);
        }
        self.execute(&Op::Together(ops));
        for link in to_the_dead {
            self.apply(&Op::link(link));
        }
    }
}

impl<O> Tree<O> {
    /// Replaces the objects of the originals with copies. It runs user code.
    pub fn copy_objects<H: Host<Object = O>>(&mut self, host: &H) -> Result<(), H::Error> {
        for (entity, parts) in self.originals.iter().zip(&mut self.parts) {
            for part in parts {
                copy_objects(host, *entity, part.ty, &mut part.cells)?;
            }
        }
        for (link, cells) in &mut self.edges {
            copy_objects(host, link.source, link.ty, cells)?;
        }
        Ok(())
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

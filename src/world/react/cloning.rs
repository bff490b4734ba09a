//! Copies an entity with its subtree.

use crate::query::{ABSTRACT, CHILD_OF};
use crate::storage::{Cell, End, Entity, Link};
use crate::world::op::parts_of;
use crate::world::react::turn::Turn;
use crate::world::{Host, Op, Parts, Refusal};
use rustc_hash::FxHashMap;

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
        let copied = self.unlocked(|host| {
            for (entity, parts) in originals.iter().zip(&mut copies) {
                for part in parts {
                    for (field, cell) in part.cells.iter_mut().enumerate() {
                        if let Cell::Object(object) = cell {
                            *object = host.copy(object, (*entity, part.ty, field))?;
                        }
                    }
                }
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
        for part in copies.iter_mut().flatten() {
            for field in &self.storage.types[part.ty.index()].entity_fields {
                if let Cell::Bits(bits) = &mut part.cells[*field] {
                    *bits = in_copy(Entity::from_bits(*bits)).to_bits();
                }
            }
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
        let links = self.storage.edges.links_from(&originals).into_iter();
        let links = links.map(|Link { ty, source, target }| Link {
            ty,
            source: in_copy(source),
            target: in_copy(target),
        });
        if self.is_outermost() && self.callback_state.is_outer_operation {
            self.allow(ids.len() - 1);
        }
        self.execute(&Op::Together(spawns.chain(links.map(Op::link)).collect()));
    }
}

//! How far entities are from the roots of a hierarchy.

use super::room::{self, Grow, Shortage};
use super::{End, Entity, Relation};
use rustc_hash::FxHashMap;

/// An entity on the path that is being climbed.
struct Climb<I> {
    entity: Entity,
    /// The targets that are still to be looked at.
    targets: I,
    /// The longest path through those that have been.
    depth: u32,
}

impl Relation {
    /// For each entity, how many edges the longest path from it has. The relation is acyclic.
    ///
    /// No entity is climbed from twice, and nothing recurses: a chain may be as long as the world
    /// is large.
    pub fn depths(&self, entities: &[Entity]) -> Result<Vec<u32>, Shortage> {
        let climb = |entity| Climb { entity, targets: self.others(End::Source, entity), depth: 0 };
        let mut depths = Vec::with_capacity(entities.len());
        // Only targets are remembered, as nothing asks for the others again.
        let mut known: FxHashMap<Entity, u32> = FxHashMap::default();
        let mut path = Vec::new();
        for entity in entities {
            let mut current = climb(*entity);
            loop {
                if let Some(target) = current.targets.next() {
                    match known.get(&target) {
                        Some(depth) => current.depth = current.depth.max(depth + 1),
                        None => {
                            room::ask(size_of_val(&current))?;
                            path.put(std::mem::replace(&mut current, climb(target)));
                        }
                    }
                } else if let Some(mut source) = path.pop() {
                    let (len, capacity) = (known.len(), known.capacity());
                    room::ask(room::rehash_bytes::<(Entity, u32)>(len, capacity, 1))?;
                    known.insert(current.entity, current.depth);
                    source.depth = source.depth.max(current.depth + 1);
                    current = source;
                } else {
                    depths.push(current.depth);
                    break;
                }
            }
        }
        Ok(depths)
    }
}

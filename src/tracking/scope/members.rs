//! Which entities are in a scope.

use crate::storage::Entity;
use crate::tracking::{Delta, WatcherId};
use rustc_hash::FxHashSet;

/// The entities in a scope, as of the last tick.
pub struct Members {
    /// It follows the scope's query. Without one, the scope is the whole world.
    pub follower: Option<WatcherId>,
    ids: FxHashSet<Entity>,
}

impl Members {
    /// Starts with no members, or without a follower with all entities.
    pub fn new(follower: Option<WatcherId>) -> Self {
        Self { follower, ids: FxHashSet::default() }
    }

    /// Whether an entity is in the scope.
    pub fn contains(&self, entity: Entity) -> bool {
        self.follower.is_none() || self.ids.contains(&entity)
    }

    /// Takes in what the follower has found.
    pub fn admit(&mut self, delta: &Delta) {
        for entity in delta.exited.iter() {
            self.ids.remove(entity);
        }
        self.ids.extend(delta.entered.iter());
    }
}

//! What every view shares: knowing which entities it is out of date about.

use crate::storage::{Entity, Object, Storage};
use crate::tracking::{Tracking, WatcherId};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

pub struct View {
    follower: WatcherId,
    /// Entities that the follower has reported and that the view has yet to take in.
    deferred: IndexSet<Entity, FxBuildHasher>,
}

impl View {
    /// A view of what `follower` follows. It has seen nothing yet.
    pub fn new(follower: WatcherId) -> Self {
        Self { follower, deferred: IndexSet::default() }
    }

    pub fn follower(&self) -> WatcherId {
        self.follower
    }

    /// Whether no entity needs another look.
    #[inline]
    pub fn is_current<O: Object>(&self, tracking: &Tracking<O>) -> bool {
        self.deferred.is_empty() && tracking.is_quiet(self.follower)
    }

    /// About how many entities [`Self::take_outdated`] would give.
    pub fn outdated_count<O: Object>(&self, storage: &Storage<O>, tracking: &Tracking<O>) -> usize {
        self.deferred.len().max(tracking.undrained_count(storage, self.follower))
    }

    /// The entities that are deferred, in their order.
    pub fn deferred(&self) -> impl Iterator<Item = Entity> {
        self.deferred.iter().copied()
    }

    /// The entities that need another look, once each: they were deferred, or have left, changed
    /// or entered. The view counts as current from here on, except for those that are deferred again.
    pub fn take_outdated<O: Object>(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
    ) -> Vec<Entity> {
        self.take(storage, tracking).0
    }

    /// Like [`Self::take_outdated`], with the members first and those that are none second.
    pub fn take_members_and_departed<O: Object>(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
    ) -> (Vec<Entity>, Vec<Entity>) {
        let (mut outdated, doubtful) = self.take(storage, tracking);
        let has_left = |entity: &mut Entity| !self.has_member(storage, tracking, *entity);
        let departed = outdated.extract_if(..doubtful, has_left).collect();
        (outdated, departed)
    }

    /// The outdated entities, and how many at their start may be no members.
    fn take<O: Object>(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
    ) -> (Vec<Entity>, usize) {
        let delta = tracking.drain(storage, self.follower).unwrap_or_default();
        let mut earlier = std::mem::take(&mut self.deferred);
        // An id that a restore has brought back has both exited and entered.
        earlier.extend(delta.exited.iter());
        let mut outdated =
            Vec::with_capacity(earlier.len() + delta.changed.len() + delta.entered.len());
        outdated.extend(&earlier);
        for members in [&delta.changed, &delta.entered] {
            outdated.extend(members.iter().filter(|entity| !earlier.contains(*entity)));
        }
        (outdated, earlier.len())
    }

    /// Whether the entity matched at the last [`Self::take_outdated`], and is still alive.
    #[inline]
    pub fn has_member<O: Object>(
        &self,
        storage: &Storage<O>,
        tracking: &Tracking<O>,
        entity: Entity,
    ) -> bool {
        storage.entities.locate(entity).is_some() && tracking.is_member(self.follower, entity)
    }

    /// Has the entities come up again at the next [`Self::take_outdated`].
    pub fn defer(&mut self, entities: impl IntoIterator<Item = Entity>) {
        self.deferred.extend(entities);
    }

    /// Undoes [`Self::defer`].
    pub fn dismiss(&mut self, entity: Entity) {
        self.deferred.swap_remove(&entity);
    }
}

//! Adds subscriptions, followers and observers to a world.

use crate::observers::{Observer, ObserverId};
use crate::query::Query;
use crate::storage::room::{self, Shortage};
use crate::storage::{Entity, Object, TypeId};
use crate::tracking::{Inbox, WatcherId};
use crate::world::{Data, WALK_BYTES};
use std::sync::Arc;

impl<O: Object> Data<O> {
    /// Subscribes to a type, or with `None` to the spawns and despawns of entities.
    pub fn subscribe(&mut self, ty: Option<TypeId>, inbox: Arc<Inbox<O>>) {
        self.tracking.subscribe(&self.storage, ty, inbox);
    }

    /// `members` are the entities that an observer of enter or exit starts with.
    pub fn register(&mut self, observer: Observer<O>, members: &[Entity]) -> ObserverId {
        self.observers.register(&self.storage, observer, members)
    }

    /// Starts to note which entities enter or leave `query`, and whose `changed` types are written.
    pub fn follow(&mut self, query: &Query<O>, changed: &[TypeId]) -> WatcherId {
        let matching = self.find(query).ids(&self.storage);
        self.tracking.follow(&self.storage, query.clone(), changed, &matching)
    }

    /// Asks for what [`Self::follow`] takes.
    pub fn ask_to_follow(&mut self, query: &Query<O>, changed: &[TypeId]) -> Result<(), Shortage> {
        let rows = self.find(query).count();
        let mut types = query.tested_types();
        types.extend_from_slice(changed);
        room::ask(self.tracking.follow_bytes(&self.storage, rows, &types))
    }

    /// Asks for what [`Self::subscribe`] takes.
    pub fn ask_to_subscribe(&self, ty: Option<TypeId>) -> Result<(), Shortage> {
        room::ask(ty.map_or(0, |ty| self.tracking.subscribe_bytes(&self.storage, ty)))
    }

    /// Asks for what registering an observer of `rows` entities takes, and with `existing` for
    /// telling it of them.
    pub fn ask_to_observe(&self, rows: usize, existing: bool) -> Result<(), Shortage> {
        let told = if existing { 2 * self.storage.most_per_change } else { 0 };
        room::ask(rows * (2 * WALK_BYTES + told))
    }
}

//! Which components, tags and edges a replica has from its source, as against the program's own.
//!
//! A new stream starts with the whole state, and does not say what was removed since the old one.
//! That is whatever was received and is not sent again.

use super::IdMap;
use super::slot_set::SlotSet;
use crate::storage::room::{self, Shortage, rehash_bytes};
use crate::storage::{End, Entities, Entity, Ids, Link, Object, Storage, TypeId};
use crate::world::Update;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What the source had at the last delta, in local ids. A clone shares each set until it changes.
#[derive(Clone, Default)]
pub struct Received {
    /// These are true of the replica's entities that are alive. One that the program despawned
    /// leaves its bits behind, until the replica spawns another in its slot.
    holders: BTreeMap<TypeId, Arc<SlotSet>>,
    edges: Arc<FxHashSet<Link>>,
}

/// What an update changes in a [`Received`]. New values alone change nothing.
#[derive(Default)]
pub struct Receipt {
    removed: Vec<(TypeId, Ids)>,
    added: Vec<(TypeId, Ids)>,
    unlinked: Vec<Link>,
    linked: Vec<Link>,
}

impl Received {
    /// Works out an update's receipt, and asks for the memory that noting it takes.
    pub fn receipt<O>(&self, entities: &Entities, update: &Update<O>) -> Result<Receipt, Shortage> {
        let stored = update.stored.iter().map(|(ids, _)| ids.len());
        let ids: usize = stored.chain(update.removed.iter().map(|(_, ids)| ids.len())).sum();
        let edges = update.unlinked.len() + update.ranks.len();
        room::ask(2 * (ids * size_of::<Entity>() + edges * size_of::<Link>()))?;

        let is_there = |id: &Entity| entities.locate(*id).is_some() || entities.is_reserved(*id);
        let mut removed: Vec<(TypeId, Ids)> = Vec::new();
        for (ty, ids) in &update.removed {
            removed.push((*ty, ids.iter().copied().filter(is_there).collect()));
        }
        for (ty, holders) in &self.holders {
            let inheriting = update.spawned.iter().copied().filter(|id| holders.contains(*id));
            removed.push((*ty, inheriting.collect()));
        }
        removed.retain(|(_, ids)| !ids.is_empty());

        // Removals are noted first, so what one may take away counts as new.
        let mut added: Vec<(TypeId, Ids)> = Vec::new();
        for (ids, part) in &update.stored {
            let has_removals = removed.iter().any(|(ty, _)| *ty == part.ty);
            let holders = self.holders.get(&part.ty).filter(|_| !has_removals);
            let new = ids.iter().copied().filter(|id| !holds(holders, *id) && is_there(id));
            added.push((part.ty, new.collect()));
        }
        added.retain(|(_, ids)| !ids.is_empty());

        let is_new = |link: &Link| !update.unlinked.is_empty() || !self.edges.contains(link);
        let linked = update.links().filter(is_new).collect();
        let receipt = Receipt { removed, added, unlinked: update.unlinked.clone(), linked };
        room::ask(self.noting_bytes(&receipt))?;
        Ok(receipt)
    }

    /// What the sets that change may take: to be copied if they are shared, and to grow.
    fn noting_bytes(&self, receipt: &Receipt) -> usize {
        let mut bytes = 0;
        let empty = SlotSet::default();
        for (ty, ids) in receipt.added.iter().chain(&receipt.removed) {
            bytes += self.holders.get(ty).map_or(&empty, Arc::as_ref).bytes_with(ids);
        }
        let Receipt { unlinked, linked, .. } = receipt;
        let (count, capacity) = (self.edges.len(), self.edges.capacity());
        if unlinked.len() + linked.len() > 0 && Arc::strong_count(&self.edges) > 1 {
            bytes += rehash_bytes::<Link>(0, 0, capacity);
        }
        bytes + rehash_bytes::<Link>(count, capacity, linked.len())
    }

    pub fn note(&mut self, receipt: Receipt) {
        for (ty, ids) in receipt.removed {
            let holders = Arc::make_mut(self.holders.entry(ty).or_default());
            for id in ids.iter() {
                holders.remove(*id);
            }
        }
        for (ty, ids) in receipt.added {
            let holders = Arc::make_mut(self.holders.entry(ty).or_default());
            for id in ids.iter() {
                holders.insert(*id);
            }
        }
        if receipt.unlinked.len() + receipt.linked.len() > 0 {
            let edges = Arc::make_mut(&mut self.edges);
            for link in &receipt.unlinked {
                edges.remove(link);
            }
            edges.extend(receipt.linked);
        }
    }

    /// Has an update that holds the source's whole state also remove what the source has lost.
    pub fn add_losses<O: Object>(
        &self,
        pairs: &IdMap,
        storage: &Storage<O>,
        update: &mut Update<O>,
    ) -> Result<(), Shortage> {
        let mut now = Self::default();
        now.note(now.receipt(&storage.entities, update)?);
        let mut alive = pairs.sources()?;
        pairs.translate(&mut alive);
        let alive = alive.iter().copied().filter(|id| storage.entities.locate(*id).is_some());
        let alive: Vec<Entity> = alive.collect();

        for (ty, holders) in &self.holders {
            let remaining = now.holders.get(ty);
            let is_lost = |id: &Entity| holders.contains(*id) && !holds(remaining, *id);
            let count = alive.iter().copied().filter(is_lost).count();
            if count > 0 {
                room::ask(2 * count * size_of::<Entity>())?;
                update.removed.push((*ty, alive.iter().copied().filter(is_lost).collect()));
            }
        }
        room::ask(2 * (self.edges.len() + now.edges.len()) * size_of::<Link>())?;
        update.unlinked.extend(self.edges.difference(&now.edges));
        // An exclusive edge of the program's gives way to the source's, and so starts no cascade.
        for link in &*now.edges {
            let relation = storage.edges.of(link.ty);
            if relation.rules.exclusive
                && let Some(target) = relation.first_other(End::Source, link.source)
                && target != link.target
            {
                update.unlinked.push(Link { target, ..*link });
            }
        }
        update.unlinked.sort_unstable_by_key(|link| (link.ty, link.source, link.target));
        update.unlinked.dedup();
        Ok(())
    }
}

#[inline]
fn holds(holders: Option<&Arc<SlotSet>>, entity: Entity) -> bool {
    holders.is_some_and(|holders| holders.contains(entity))
}

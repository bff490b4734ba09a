//! Which components, tags and edges a replica has from its source, as against the program's own.
//!
//! A new stream starts with the whole state, and does not say what was removed since the old one.
//! That is whatever was received and is not sent again.

use crate::storage::room::{self, Shortage, rehash_bytes};
use crate::storage::{End, Entity, Ids, Link, Object, SlotMap, Storage, TypeId};
use crate::world::Update;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What the source had at the last delta, in local ids. A clone shares each set until it changes.
#[derive(Clone, Default)]
pub struct Received {
    holders: BTreeMap<TypeId, Arc<SlotMap<()>>>,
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
    pub fn receipt<O>(&self, update: &Update<O>) -> Result<Receipt, Shortage> {
        let stored = update.stored.iter().map(|(ids, _)| ids.len());
        let ids: usize = stored.chain(update.removed.iter().map(|(_, ids)| ids.len())).sum();
        let edges = update.unlinked.len() + update.ranks.len();
        room::ask(2 * (ids * size_of::<Entity>() + edges * size_of::<Link>()))?;

        // Removals are noted first, so what one may take away counts as new.
        let mut added = Vec::new();
        for (ids, part) in &update.stored {
            let has_removals = update.removed.iter().any(|(ty, _)| *ty == part.ty);
            let holders = self.holders.get(&part.ty).filter(|_| !has_removals);
            let new: Ids = ids.iter().copied().filter(|id| !holds(holders, *id)).collect();
            if !new.is_empty() {
                added.push((part.ty, new));
            }
        }
        let is_new = |link: &Link| !update.unlinked.is_empty() || !self.edges.contains(link);
        let linked = update.links().filter(is_new).collect();
        let (removed, unlinked) = (update.removed.clone(), update.unlinked.clone());
        let receipt = Receipt { removed, added, unlinked, linked };
        room::ask(self.noting_bytes(&receipt))?;
        Ok(receipt)
    }

    /// What the sets that change may take: to be copied if they are shared, and to grow.
    fn noting_bytes(&self, receipt: &Receipt) -> usize {
        let mut bytes = 0;
        for (ty, _) in receipt.added.iter().chain(&receipt.removed) {
            let shared = self.holders.get(ty).filter(|holders| Arc::strong_count(holders) > 1);
            bytes += shared.map_or(0, |holders| holders.bytes());
        }
        let empty = SlotMap::default();
        for (ty, ids) in &receipt.added {
            bytes += self.holders.get(ty).map_or(&empty, Arc::as_ref).growth_bytes(ids.len());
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
                holders.remove(id.to_bits());
            }
        }
        for (ty, ids) in receipt.added {
            let holders = Arc::make_mut(self.holders.entry(ty).or_default());
            for id in ids.iter() {
                holders.insert(id.to_bits(), ());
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
        storage: &Storage<O>,
        update: &mut Update<O>,
    ) -> Result<(), Shortage> {
        let mut now = Self::default();
        now.note(now.receipt(update)?);
        let ids: usize = self.holders.values().map(|holders| holders.len()).sum();
        let edges = self.edges.len() + now.edges.len();
        room::ask(2 * (ids * size_of::<Entity>() + edges * size_of::<Link>()))?;

        for (ty, holders) in &self.holders {
            let remaining = now.holders.get(ty);
            let held = holders.ids().map(Entity::from_bits);
            let mut lost: Ids = held.filter(|id| !holds(remaining, *id)).collect();
            if !lost.is_empty() {
                lost.sort_unstable();
                update.removed.push((*ty, lost));
            }
        }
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
fn holds(holders: Option<&Arc<SlotMap<()>>>, entity: Entity) -> bool {
    holders.is_some_and(|holders| holders.get(entity.to_bits()).is_some())
}

//! Brings in state that was made elsewhere, and so is checked as a whole first.

use crate::storage::room::{self, Shortage};
use crate::storage::{
    Cell, End, Entities, Entity, Ids, Kind, Link, NewEdges, Object, Relation, Rules, Storage,
    TypeId, Types, has_cycle,
};
use crate::world::commit::check::check_complete;
use crate::world::commit::memory::WALK_BYTES;
use crate::world::commit::open_blocks::Reach;
use crate::world::react::turn::Turn;
use crate::world::{BatchPart, Data, EdgeValue, Host, Incoming, Op, Refusal};
use rustc_hash::{FxHashMap, FxHashSet};

/// One table of a saved world.
pub struct SavedTable {
    pub ids: Ids,
    pub types: Types,
}

/// Edges of one relation, and a value for each. Both edges of a symmetric pair have the same one.
pub struct SavedEdges<O> {
    pub links: Vec<Link>,
    pub values: BatchPart<O>,
}

impl<O: Object> SavedEdges<O> {
    /// The value for the edge at `index`. A field that was not saved stays, if the edge exists.
    fn value(&self, storage: &Storage<O>, index: usize) -> EdgeValue<O> {
        let columns = storage.edge_columns(self.values.ty);
        if columns.is_empty() {
            return EdgeValue::Absent;
        }
        let cell = |field: usize| {
            if !self.values.names(field)
                && let Some(slot) = storage.edge_slot(self.links[index])
            {
                return columns[field].get(slot);
            }
            self.values.with(field, index, Clone::clone)
        };
        EdgeValue::Given((0..columns.len()).map(cell).collect())
    }

    /// What links these edges. One operation links both edges of a symmetric pair.
    fn operations(&self, storage: &Storage<O>) -> impl Iterator<Item = Op<O>> {
        let is_symmetric = storage.edges.of(self.values.ty).rules.symmetric;
        let mut pairs = FxHashSet::default();
        let is_first = move |(_, link): &(usize, &Link)| {
            !is_symmetric
                || pairs.insert([link.source.min(link.target), link.source.max(link.target)])
        };
        let firsts = self.links.iter().enumerate().filter(is_first);
        firsts.map(|(index, link)| Op::Link(*link, self.value(storage, index)))
    }

    /// What the values take, both in the world and on their way there.
    fn value_bytes(&self, storage: &Storage<O>) -> usize {
        let cells = self.values.fields.len() * size_of::<Cell<O>>();
        self.links.len() * (cells + 2 * storage.edge_value_bytes(self.values.ty))
    }
}

/// A replica's next change, in local ids. What the program has despawned itself is skipped.
pub struct Update<O> {
    pub unlinked: Vec<Link>,
    pub removed: Vec<(TypeId, Ids)>,
    pub despawned: Ids,
    /// Reserved ids.
    pub spawned: Ids,
    pub stored: Vec<(Ids, BatchPart<O>)>,
    /// Those that exist already are here for their ranks or their values. A relation may have
    /// several entries.
    pub linked: Vec<SavedEdges<O>>,
    /// The source's rank for each edge in `linked`, or 0 if it gave none.
    pub ranks: Vec<u64>,
}

impl<O> Update<O> {
    /// The edges in `linked`.
    pub fn links(&self) -> impl Iterator<Item = Link> {
        self.linked.iter().flat_map(|edges| &edges.links).copied()
    }

    /// Whether a relation is still exclusive or acyclic after this.
    fn keeps_rules(&self, relation: &Relation) -> bool {
        let Rules { exclusive, acyclic, .. } = relation.rules;
        if !exclusive && !acyclic {
            return true;
        }
        let entries = self.linked.iter().filter(|edges| edges.values.ty == relation.ty);
        let links: Vec<Link> = entries.flat_map(|edges| &edges.links).copied().collect();
        let added = NewEdges::of(&links);
        let sources = links.iter().map(|link| link.source);
        if exclusive && sources.clone().any(|source| added.others(End::Source, source).count() > 1)
        {
            return false;
        }
        let unlinked = self.unlinked.iter().filter(|link| link.ty == relation.ty);
        let unlinked: FxHashSet<_> = unlinked.map(|link| [link.source, link.target]).collect();
        let despawned: FxHashSet<_> = self.despawned.iter().collect();
        let is_kept = &|ends @ [source, target]: [Entity; 2]| {
            !(unlinked.contains(&ends)
                || despawned.contains(&target)
                || exclusive && added.others(End::Source, source).next().is_some())
        };
        let others = |end: End, entity: Entity| {
            let kept = relation.others(end, entity).filter(move |other| match end {
                End::Source => is_kept([entity, *other]),
                End::Target => is_kept([*other, entity]),
            });
            kept.chain(added.others(end, entity))
        };
        !acyclic || !has_cycle(sources, others)
    }
}

impl<O: Object> Data<O> {
    /// Fills a new world, which is to be thrown away if this fails. `values` has a part for each type
    /// of a table with entities, which runs through those tables. A relation's has no fields.
    pub fn load(
        &mut self,
        spare: &[Entity],
        tables: &[SavedTable],
        values: &FxHashMap<TypeId, BatchPart<O>>,
        edges: &[SavedEdges<O>],
    ) -> Result<(), Refusal> {
        let entities = Entities::of_ids(tables.iter().map(|table| &table.ids[..]), spare);
        self.storage.entities =
            entities.filter(|_| self.storage.tables.is_empty()).ok_or(Refusal::BadIds)?;
        values.values().try_for_each(check_complete)?;
        let mut loaded = vec![0; self.storage.types.len()];
        for SavedTable { ids, types } in tables {
            self.storage.table_for(types.clone());
            if ids.is_empty() {
                continue;
            }
            self.check_spawns(ids.len(), types.iter().copied())?;
            self.spawn_rows(ids, types.iter().map(|ty| (&values[ty], loaded[ty.index()])));
            for ty in types {
                loaded[ty.index()] += ids.len();
            }
        }
        for edges in edges {
            self.load_edges(edges)?;
        }
        for relation in &self.storage.edges.relations {
            let stores = self.storage.stores(relation.ty).iter();
            let sources =
                stores.flat_map(|store| self.storage.table(store.table).ids.iter().copied());
            if sources.clone().any(|source| relation.first_other(End::Source, source).is_none())
                || relation.rules.acyclic
                    && has_cycle(sources, |end, entity| relation.others(end, entity))
            {
                return Err(Refusal::BadEdges(relation.ty));
            }
        }
        Ok(())
    }

    /// Adds one relation's edges, whose sources are in its tables already.
    fn load_edges(&mut self, edges: &SavedEdges<O>) -> Result<(), Refusal> {
        let SavedEdges { links, values } = edges;
        check_complete(values)?;
        let each =
            Relation::BYTES_EACH + 2 * (WALK_BYTES + self.storage.edge_value_bytes(values.ty));
        room::ask(links.len() * each)?;
        let has_objects = self.storage.edge_kinds(values.ty).contains(&Kind::Object);
        for (index, link @ &Link { ty, source, target }) in links.iter().enumerate() {
            let relation = self.storage.edges.of(ty);
            let is_second =
                relation.rules.exclusive && relation.first_other(End::Source, source).is_some();
            if self.place(source, ty).and(self.locate(target)).is_err()
                || is_second
                || relation.has(source, target)
            {
                return Err(Refusal::BadEdges(ty));
            }
            // Each loaded object counts as an assignment of its own, and a pair must share one.
            let reverse = relation.reverse(*link).filter(|_| has_objects);
            let value = match reverse.and_then(|reverse| self.storage.read_edge(reverse)) {
                Some(cells) => EdgeValue::Given(cells),
                None => edges.value(&self.storage, index),
            };
            self.storage.insert_edge(*link, value.cells());
        }
        let relation = self.storage.edges.of(values.ty);
        if relation.rules.symmetric
            && !links.iter().all(|link| relation.has(link.target, link.source))
        {
            return Err(Refusal::BadEdges(values.ty));
        }
        Ok(())
    }

    /// Puts edges where their source has them. Like the order that a restore brings back, this is
    /// no change to a watcher.
    fn rank_edges(&mut self, links: &[(Link, u64)]) {
        for links in links.chunk_by(|(a, _), (b, _)| a.ty == b.ty) {
            let ty = links[0].0.ty;
            let edges = links.iter().map(|(link, rank)| ([link.source, link.target], *rank));
            let edges: Vec<_> = edges.collect();
            self.before_change_to(Reach::NoRow);
            self.storage.edges.adopt_ranks(ty, &edges);
            self.tracking.ranked(ty, &edges);
        }
    }

    /// Asks for what checking and applying an update takes. A new entity passes through a table
    /// for each of its types.
    fn ask_for_update(&self, update: &Update<O>) -> Result<(), Shortage> {
        let stored = update.stored.iter().map(|(ids, part)| self.store_bytes(ids, part.ty));
        let removed = update.removed.iter().map(|(ty, ids)| self.removal_bytes(ids, *ty));
        let edges = update.ranks.len() + update.unlinked.len();
        let edge_values = update.linked.iter().map(|edges| edges.value_bytes(&self.storage));
        let spawned = update.spawned.len();
        let edge = 2 * size_of::<Op<O>>() + 3 * WALK_BYTES + self.storage.most_per_change;
        let passed = update
            .stored
            .iter()
            .filter(|_| spawned > 0)
            .map(|(_, part)| self.storage.value_bytes(part.ty));
        let passed = passed.sum::<usize>() * update.stored.len().saturating_sub(1) / 2;
        room::ask(
            stored.chain(removed).chain(edge_values).sum::<usize>()
                + edges * edge
                + self.spawn_bytes(spawned, [].into_iter())
                + spawned * passed.min(4 * self.storage.most_per_change)
                + self.despawns_bytes(&update.despawned)
                + self.observers.growth_bytes(spawned)
                + self.storage.entities.birth_bytes(spawned)
                + self.deferred_bytes(),
        )
    }

    /// Whether an update is complete, and its edges would keep their relations' rules.
    fn check_update(&self, update: &Update<O>) -> Result<(), Refusal> {
        self.ask_for_update(update)?;
        if !update.spawned.iter().all(|entity| self.storage.entities.is_reserved(*entity)) {
            return Err(Refusal::BadIds);
        }
        for (ids, part) in &update.stored {
            // A part may leave out fields only if it replaces some of a value that stays.
            let is_removed = |entity: &Entity| {
                update.removed.iter().any(|(ty, ids)| *ty == part.ty && ids.contains(entity))
            };
            let stays = |entity: &Entity| {
                self.storage.place(*entity, part.ty).is_some() && !is_removed(entity)
            };
            if let Err(refusal) = check_complete(part)
                && !ids.iter().all(stays)
            {
                return Err(refusal);
            }
        }
        for (at, SavedEdges { values, .. }) in update.linked.iter().enumerate() {
            check_complete(values)?;
            let is_first = update.linked[..at].iter().all(|edges| edges.values.ty != values.ty);
            if is_first && !update.keeps_rules(self.storage.edges.of(values.ty)) {
                return Err(Refusal::BadEdges(values.ty));
            }
        }
        Ok(())
    }
}

/// Applies an update as one operation. Other threads are kept out from before `prepare` is called.
/// `accept` is called once the update is known to be valid, and nothing stops it after that.
pub fn apply_update<H: Host>(
    host: &H,
    prepare: impl FnOnce() -> Result<Update<H::Object>, H::Error>,
    accept: impl FnOnce() -> Result<(), H::Error>,
) -> Result<(), H::Error> {
    let mut turn = Turn::begin(host, host.lock()?);
    let accepted = turn.frozen(prepare).and_then(|update| {
        turn.check_update(&update).map_err(|refusal| host.refuse(&turn, refusal))?;
        turn.frozen(accept).map(|()| update)
    });
    let Update { mut unlinked, removed, despawned, spawned, stored, linked, ranks } = match accepted
    {
        Ok(update) => update,
        Err(error) => return turn.finish().and(Err(error)),
    };
    let links = || linked.iter().flat_map(|edges| &edges.links);
    let ranked: Vec<_> = links().copied().zip(ranks).filter(|(_, rank)| *rank > 0).collect();
    // A new link retargets an exclusive relation by itself, unless the old target is to go first,
    // or the program has despawned the new one.
    let exclusive = links().filter(|link| {
        turn.storage.edges.of(link.ty).rules.exclusive
            && !matches!(turn.locate(link.target), Err(Refusal::Dead(_)))
    });
    let retargeted: FxHashSet<_> = exclusive.map(|link| (link.ty, link.source)).collect();
    let going: FxHashSet<_> =
        if retargeted.is_empty() { FxHashSet::default() } else { despawned.iter().collect() };
    unlinked.retain(|link| {
        !retargeted.contains(&(link.ty, link.source)) || going.contains(&link.target)
    });
    // One operation unlinks both edges of a symmetric pair.
    unlinked.retain(|link| {
        link.source <= link.target || !turn.storage.edges.of(link.ty).rules.symmetric
    });
    let linking = linked.iter().flat_map(|edges| edges.operations(&turn.storage));
    let unlinks = unlinked.into_iter().map(|Link { ty, source, target }| Op::Unlink {
        source,
        ty,
        target: Some(target),
    });
    let removals = removed
        .into_iter()
        .map(|(ty, ids)| Op::RemoveBatch { ids, types: smallvec::smallvec![ty] });
    let spawns = Op::SpawnBatch { count: spawned.len(), ids: spawned, parts: Vec::new() };
    let sets = stored.into_iter().map(|(ids, part)| Op::SetBatch { ids, parts: vec![part] });
    let steps = [
        Op::Together(unlinks.chain(removals).collect()),
        Op::DespawnBatch { ids: despawned },
        Op::Together([spawns].into_iter().chain(sets).chain(linking).collect()),
    ];
    turn.allow(steps.iter().map(Op::rows).sum());
    turn.execute_in_steps(&steps, |data, last| {
        data.commit(last);
        data.rank_edges(&ranked);
    });
    turn.finish()
}

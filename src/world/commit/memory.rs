//! About how much memory each operation takes, which it asks for before it changes anything.

use crate::query::{ABSTRACT, CHILD_OF, Ordered};
use crate::storage::room::{self, Grant, Shortage};
use crate::storage::{
    Cell, End, Entities, Entity, Link, Object, Place, Relation, Row, Table, TypeId,
};
use crate::world::op::{Concern, Effect};
use crate::world::{Data, EdgeWork, Op, Part, Patch, Refusal};

/// For each entity of a walk along edges or of a search for repeats: a hash table and some lists.
pub const WALK_BYTES: usize = 80;
/// A cascade along no more edges than this fits the cushion, and is not worth counting.
const FEW_EDGES: usize = 1 << 14;
/// This much fits the cushion too.
const FEW_BYTES: usize = 1 << 20;
/// No machine has room for this many edges, and counting more could overflow.
const MOST_LINKS_COUNTED: usize = 1 << 40;

/// Whether `bytes` more can be allocated and then used.
pub fn can_hold(bytes: usize) -> bool {
    room::ask(bytes).is_ok()
}

/// How an estimate treats the entities of an operation.
#[derive(Clone, Copy, PartialEq)]
enum Estimate {
    /// Each is taken to be the worst case, at no cost.
    Quick,
    /// Each is looked at.
    Close,
}

impl<O: Object> Data<O> {
    /// Whether a change to one entity surely fits, if it enlarges no hash table.
    #[inline(always)]
    pub fn has_room_for_one(&self) -> bool {
        !self.blocks.any_in_place
            && !self.tracking.has_omitted_shadows
            && room::is_allowed(self.storage.most_per_change)
    }

    /// Whether a write to one cell surely fits.
    #[inline(always)]
    pub fn has_room_to_write(&self) -> bool {
        !self.blocks.any_in_place && !self.tracking.has_omitted_shadows
    }

    #[inline(always)]
    pub(crate) fn check_memory(&self, op: &Op<O>) -> Result<(), Shortage> {
        let Self { storage, observers, .. } = self;
        let is_simple = match op {
            Op::Spawn { .. } => storage.entities.birth_bytes(1) <= FEW_BYTES,
            Op::Insert { .. } | Op::Remove { .. } | Op::Assign { .. } | Op::Unlink { .. } => true,
            Op::Despawn { .. } => storage.edges.count() <= FEW_EDGES,
            Op::AssignEdge { .. } => true,
            Op::Link(link, value) => {
                value.cells().is_empty() && storage.edges.of(link.ty).rehash_bytes(2) <= FEW_BYTES
            }
            Op::Clone { source, .. } => return self.ask_for_clone(*source),
            Op::Trigger { .. } | Op::Emit(_) | Op::Look => return Ok(()),
            Op::Tick => return room::ask(self.tracking.publish_bytes(storage)),
            _ => false,
        };
        let observers_fit = observers.is_empty() || observers.growth_bytes(1) <= FEW_BYTES;
        if is_simple && observers_fit && self.has_room_for_one() {
            return Ok(());
        }
        self.ask_for(std::slice::from_ref(op), 0).map(drop)
    }

    /// Asks for what `ops` take together, and for `besides`.
    ///
    /// The grant is the quick estimate even where only the close one fits, since that is what each
    /// operation first asks for at its turn.
    #[inline(never)]
    pub fn ask_for(&self, ops: &[Op<O>], besides: usize) -> Result<Grant, Shortage> {
        let rows = ops.iter().map(Op::rows).sum();
        let spawned = ops.iter().filter(|op| op.spawns()).map(Op::rows).sum();
        let shared = self.storage.entities.birth_bytes(spawned)
            + (self.deferred_bytes() - self.blocks.ended_bytes())
            + self.observers.growth_bytes(rows);
        let total = |estimate| shared + self.bytes_of_all(ops, estimate);
        let quick = total(Estimate::Quick);
        if room::ask_to_keep(besides + quick).is_err() {
            let ask =
                if ops.iter().any(|op| self.enlarges(op)) { room::ask_to_keep } else { room::ask };
            ask(besides + total(Estimate::Close))?;
        }
        Ok(Grant(quick))
    }

    pub(crate) fn ask_for_clone(&self, source: Entity) -> Result<(), Shortage> {
        let Self { storage, observers, .. } = self;
        let originals = storage.edges.of(CHILD_OF).walk(End::Target, source, room::ask)?;
        let count = originals.len();
        let mut links = 0;
        for entity in &originals {
            let own = storage.edges.links_at(End::Source, *entity);
            links += own.flat_map(|link| storage.edges.of(link.ty).directions(link)).count();
        }
        room::ask_to_keep(
            self.tree_bytes(count, links)
                + storage.entities.birth_bytes(count)
                + observers.growth_bytes(count)
                + self.deferred_bytes(),
        )
    }

    /// Asks for the ids and the memory of `count` clones of `source`, with overrides of these
    /// types. A callback's clones also wait in the queue, and their original may not be alive yet.
    pub(crate) fn ask_for_clones(
        &self,
        source: Entity,
        count: usize,
        overridden: impl Iterator<Item = TypeId> + Clone,
    ) -> Result<(), Refusal> {
        let Self { storage, observers, .. } = self;
        let originals = storage.edges.of(CHILD_OF).walk(End::Target, source, room::ask)?;
        let spawned = count.saturating_mul(originals.len());
        self.check_entity_limit(spawned)?;
        let mut bytes = storage.entities.birth_bytes(spawned)
            + observers.growth_bytes(spawned)
            + self.deferred_bytes();
        for entity in &originals {
            let copied = storage.table_of(*entity).map_or(&[][..], |table| &table.types);
            let added = overridden.clone().filter(|ty| *entity == source && !copied.contains(ty));
            let kept = copied.iter().copied().filter(|ty| *ty != ABSTRACT);
            bytes += self.spawn_bytes(count, kept.chain(added));
        }
        for relation in storage.edges.in_use() {
            let of_entity = |entity: &Entity| relation.others(End::Source, *entity).count();
            let directions = 1 + usize::from(relation.rules.symmetric);
            let links = originals.iter().map(of_entity).sum::<usize>() * directions;
            let links = count.saturating_mul(links).min(MOST_LINKS_COUNTED);
            let each = Relation::BYTES_EACH
                + storage.edge_value_bytes(relation.ty)
                + self.tracking.log_bytes(relation.ty);
            bytes += links * each + relation.rehash_bytes(links);
        }
        if self.gate.is_claimed() {
            let cells = |ty| size_of::<Part<O>>() + storage.kinds(ty).len() * size_of::<Cell<O>>();
            // The queue doubles as it grows.
            bytes += count * (3 * size_of::<Op<O>>() + overridden.map(cells).sum::<usize>());
        }
        Ok(room::ask_to_keep(bytes)?)
    }

    /// What a clone of `count` entities takes, which have this many `links`.
    fn tree_bytes(&self, count: usize, links: usize) -> usize {
        // Each copy and each link is an operation, and each copy's parts are read into a list.
        let each = size_of::<Op<O>>() + self.edge_end_bytes();
        let relations = self.storage.edges.in_use();
        let rehashed: usize =
            relations.map(|relation| relation.rehash_bytes(links.min(relation.len()))).sum();
        (2 * count + links) * each + links * size_of::<(Link, Row<O>)>() + rehashed
    }

    /// The copies that the next change sets off. See [`Self::before_change`].
    #[inline]
    pub fn deferred_bytes(&self) -> usize {
        if self.has_room_to_write() {
            return 0;
        }
        self.blocks.capture_bytes(&self.storage) + self.tracking.omitted_shadow_bytes(&self.storage)
    }

    /// Asks for a copy of the ids of `rows`, and of their values of `types`.
    pub fn ask_to_copy(
        &self,
        rows: &Ordered,
        types: impl Iterator<Item = TypeId>,
    ) -> Result<(), Shortage> {
        let values: usize = types.map(|ty| self.storage.value_bytes(ty)).sum();
        room::ask(rows.count() * (size_of::<Entity>() + values) + rows.arranging_bytes())
    }

    /// Asks for what a kernel's pass over `rows` takes: its flags and its plan, and unless it
    /// works in place two copies of the values and the effects of changing them all.
    pub fn ask_for_pass(
        &self,
        rows: &Ordered,
        types: &[TypeId],
        in_place: bool,
        plan_bytes: usize,
    ) -> Result<(), Shortage> {
        let copied = |ty: &TypeId| 2 * self.storage.value_bytes(*ty) + self.effect_bytes(*ty);
        let each = if in_place {
            0
        } else {
            size_of::<Entity>() + types.iter().map(copied).sum::<usize>()
        };
        room::ask(plan_bytes + rows.count() * (types.len() + each) + self.deferred_bytes())
    }

    /// Whether a program could make this call until memory is gone.
    fn enlarges(&self, op: &Op<O>) -> bool {
        match op {
            _ if op.spawns() => op.rows() > self.storage.entities.reusable(),
            Op::Insert { entity, parts, .. } => {
                parts.iter().any(|part| self.storage.place(*entity, part.ty).is_none())
            }
            Op::Edges(batch) => matches!(batch.work, EdgeWork::Link { .. }),
            Op::Link(..) | Op::SetBatch { .. } | Op::Together(_) => true,
            _ => false,
        }
    }

    fn bytes_of_all(&self, ops: &[Op<O>], estimate: Estimate) -> usize {
        let links = ops.iter().filter(|op| matches!(op, Op::Link(..))).count();
        let rehashed = |relation: &Relation| {
            let is_linked = |op: &Op<O>| matches!(op, Op::Link(link, _) if link.ty == relation.ty);
            if ops.iter().any(is_linked) {
                relation.rehash_bytes(links * (1 + usize::from(relation.rules.symmetric)))
            } else {
                0
            }
        };
        let relations = if links > 0 { &self.storage.edges.relations[..] } else { &[] };
        ops.iter().map(|op| self.bytes_of(op, estimate)).sum::<usize>()
            + relations.iter().map(rehashed).sum::<usize>()
    }

    fn bytes_of(&self, op: &Op<O>, estimate: Estimate) -> usize {
        let one = std::slice::from_ref;
        match op {
            Op::Spawn { .. }
            | Op::Insert { .. }
            | Op::Remove { .. }
            | Op::Assign { .. }
            | Op::Unlink { .. }
            | Op::Clone { .. }
                if estimate == Estimate::Quick =>
            {
                self.storage.most_per_change
            }
            Op::Spawn { parts, .. } => self.spawn_bytes(1, parts.iter().map(|part| part.ty)),
            Op::SpawnBatch { count, parts, .. } => {
                self.spawn_bytes(*count, parts.iter().map(|part| part.ty))
            }
            Op::Insert { entity, parts, .. } => {
                self.reshape_bytes(one(entity), parts.iter().map(|part| part.ty), true, estimate)
            }
            Op::SetBatch { ids, parts } => {
                let repeats = match estimate {
                    Estimate::Close if ids.is_sorted_by(|a, b| a < b) => 0,
                    _ => WALK_BYTES / 2,
                };
                ids.len() * (parts.len() * size_of::<Place>() + repeats)
                    + self.reshape_bytes(ids, parts.iter().map(|part| part.ty), true, estimate)
            }
            Op::Remove { entity, types } => {
                self.reshape_bytes(one(entity), types.iter().copied(), false, estimate)
            }
            Op::RemoveBatch { ids, types } => {
                self.reshape_bytes(ids, types.iter().copied(), false, estimate)
            }
            Op::Link(link, _) => {
                let of_direction = |Link { source, ty, .. }| match estimate {
        Estimate::Quick => self.storage.most_per_change,
        _ => Relation::BYTES_EACH + self.reshape_bytes(&[source], [ty].into_iter(), true, estimate),
    } + self.storage.edge_value_bytes(ty);
                self.storage.edges.of(link.ty).directions(*link).map(of_direction).sum()
            }
            Op::AssignEdge { link, .. } => self.storage.edge_value_bytes(link.ty),
            Op::Unlink { source, ty, .. } => {
                Relation::BYTES_EACH
                    + self.reshape_bytes(one(source), [*ty].into_iter(), false, estimate)
            }
            Op::Edges(batch) => {
                let is_link = matches!(batch.work, EdgeWork::Link { .. });
                let types = [batch.ty].into_iter();
                let mut moved =
                    self.reshape_bytes(&batch.sources, types.clone(), is_link, estimate);
                if self.storage.edges.of(batch.ty).rules.symmetric {
                    moved += self.reshape_bytes(batch.targets(), types, is_link, estimate);
                }
                // An entity moves once, however many rows name it.
                let most = self.storage.entities.alive() * self.storage.most_per_change;
                self.edge_batch_bytes(batch) + moved.min(most)
            }
            Op::Despawn { entity } => self.despawn_bytes(one(entity), estimate),
            Op::DespawnBatch { ids } => self.despawn_bytes(ids, estimate),
            Op::Clear => {
                let of_table =
                    |table: &Table| table.ids.len() * (size_of::<Entity>() + self.end_bytes(table));
                self.storage.tables.iter().map(of_table).sum::<usize>()
                    + self.storage.edges.count() * self.edge_end_bytes()
            }
            Op::Patch { patches, .. } => {
                let of_type = |patches: &[Patch<O>]| {
                    let rows = patches.iter().map(|patch| patch.rows.len()).max().unwrap_or(0);
                    rows * self.effect_bytes(patches[0].ty)
                };
                patches.chunk_by(|a, b| a.ty == b.ty).map(of_type).sum()
            }
            Op::Touch { ty, .. } => self.tracking.touch_bytes(*ty),
            Op::Together(ops) => self.bytes_of_all(ops, estimate),
            Op::Tick => self.tracking.publish_bytes(&self.storage),
            // An edge may be symmetric.
            Op::SpawnTree(tree) => self.tree_bytes(tree.originals.len(), 2 * tree.edges.len()),
            // A clone is asked for by itself.
            Op::Assign { .. } | Op::Trigger { .. } | Op::Emit(_) | Op::Clone { .. } | Op::Look => 0,
        }
    }

    /// What telling observers of one change to a type takes: the effect, its values, and its
    /// concerns, in a list that doubles.
    pub(crate) fn effect_bytes(&self, ty: TypeId) -> usize {
        if self.observers.is_empty() || !self.observers.care_about([ty].into_iter()) {
            return 0;
        }
        2 * (size_of::<Effect>() + 2 * size_of::<Concern>())
            + 2 * self.storage.kinds(ty).len() * size_of::<Cell<O>>()
    }

    /// What one row of these types takes, with its stamps and shadows.
    fn row_bytes(&self, types: impl Iterator<Item = TypeId>) -> usize {
        let of_type =
            |ty| self.storage.value_bytes(ty) + self.tracking.row_bytes(&self.storage, ty);
        size_of::<Entity>() + types.map(of_type).sum::<usize>()
    }

    /// What reporting that one entity gains or loses these types takes.
    fn report_bytes(&self, types: impl Iterator<Item = TypeId> + Clone) -> usize {
        let logged = types.clone().map(|ty| self.tracking.log_bytes(ty));
        // If one type is observed, the effects on all of them are listed.
        let effect = types.clone().map(|ty| self.effect_bytes(ty)).max().unwrap_or(0);
        logged.sum::<usize>() + effect * types.count() + self.tracking.entity_bytes()
    }

    pub(crate) fn spawn_bytes(
        &self,
        count: usize,
        types: impl Iterator<Item = TypeId> + Clone,
    ) -> usize {
        let stored = Entities::BYTES_EACH + self.row_bytes(types.clone());
        let fresh = count - count.min(self.storage.vacated_rows(types.clone().collect()));
        fresh * stored + count * (size_of::<Entity>() + self.report_bytes(types))
    }

    /// What setting `ty` on `ids` takes.
    pub fn store_bytes(&self, ids: &[Entity], ty: TypeId) -> usize {
        ids.len() * size_of::<Place>()
            + self.reshape_bytes(ids, [ty].into_iter(), true, Estimate::Close)
    }

    /// What removing `ty` from `ids` takes.
    pub fn removal_bytes(&self, ids: &[Entity], ty: TypeId) -> usize {
        self.reshape_bytes(ids, [ty].into_iter(), false, Estimate::Close)
    }

    /// What despawning `ids` takes, with their cascades.
    pub fn despawns_bytes(&self, ids: &[Entity]) -> usize {
        self.despawn_bytes(ids, Estimate::Close)
    }

    /// What giving `types` to `ids`, or taking them away, takes.
    fn reshape_bytes(
        &self,
        ids: &[Entity],
        types: impl Iterator<Item = TypeId> + Clone,
        is_gain: bool,
        estimate: Estimate,
    ) -> usize {
        let gained = if is_gain { self.row_bytes(types.clone()) } else { 0 };
        let reported = self.report_bytes(types.clone());
        let written: usize = types.clone().map(|ty| self.effect_bytes(ty)).sum();
        if estimate == Estimate::Quick {
            return ids.len() * (self.storage.most_per_change + gained + reported);
        }
        let of_entity = |entity: &Entity| match self.storage.table_of(*entity) {
            Some(table) if types.clone().all(|ty| table.has(ty) == is_gain) => written,
            Some(table) => self.row_bytes(table.types.iter().copied()) + gained + reported,
            None => gained + reported,
        };
        ids.iter().map(of_entity).sum()
    }

    /// What despawning one entity of `table` takes, apart from its edges.
    fn end_bytes(&self, table: &Table) -> usize {
        size_of::<u32>()
            + self.report_bytes(table.types.iter().copied())
            + self.doom_bytes(table.types.len())
    }

    /// Despawns are walked if there are edges, and listed for observers whatever those observe.
    fn doom_bytes(&self, types: usize) -> usize {
        let walked = if self.storage.edges.in_use().next().is_some() { WALK_BYTES } else { 0 };
        if self.observers.is_empty() {
            return walked;
        }
        WALK_BYTES + (3 + types) * size_of::<Effect>() + 2 * self.storage.widest_row
    }

    /// What an edge takes when its target goes: its source is despawned, or changes its table.
    fn edge_end_bytes(&self) -> usize {
        self.storage.most_per_change + self.doom_bytes(1)
    }

    fn despawn_bytes(&self, ids: &[Entity], estimate: Estimate) -> usize {
        let edges = &self.storage.edges;
        let (named_bytes, reached) = match estimate {
            Estimate::Quick => {
                // A cascade that takes a good part of the edges is assumed to take them all.
                let all = edges.count();
                let part = all / 32;
                let reached = if ids.len() < part { edges.count_reached(ids, part) } else { part };
                (ids.len() * self.edge_end_bytes(), if reached < part { reached } else { all })
            }
            Estimate::Close => {
                let tables = ids.iter().filter_map(|entity| self.storage.table_of(*entity));
                (
                    tables.map(|table| self.end_bytes(table)).sum(),
                    edges.count_reached(ids, edges.count()),
                )
            }
        };
        named_bytes + reached * self.edge_end_bytes()
    }
}

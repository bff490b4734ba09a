//! Works out what an operation is about to do, for those who observe it.

use crate::storage::room::Grow;
use crate::storage::{CHUNK, Cell, End, Entity, Link, Object, Selection, TypeId, same_row};
use crate::world::op::{Effects, WHOLE, What, last_occurrences};
use crate::world::{Data, EdgeValue, Incoming, Op, Patch};
use rustc_hash::FxHashSet;

impl<O: Object> Data<O> {
    /// Adds the effects of `op`, a checked one, to `effects`.
    pub(crate) fn plan(&self, op: &Op<O>, effects: &mut Effects<O>) {
        self.plan_among(op, &FxHashSet::default(), effects);
    }

    /// `coming` are the entities that are spawned together with `op`.
    fn plan_among(&self, op: &Op<O>, coming: &FxHashSet<Entity>, effects: &mut Effects<O>) {
        let is_there =
            |entity| self.storage.entities.locate(entity).is_some() || coming.contains(&entity);
        match op {
            Op::Spawn { entity, parts } => {
                effects.push(*entity, WHOLE, What::Created);
                self.plan_insert(*entity, parts, 0, effects);
            }
            Op::SpawnBatch { ids, parts, .. } => {
                for (at, entity) in ids.iter().enumerate() {
                    effects.push(*entity, WHOLE, What::Created);
                    self.plan_insert(*entity, parts, at, effects);
                }
            }
            Op::Insert { entity, parts, .. } => self.plan_insert(*entity, parts, 0, effects),
            Op::SetBatch { ids, parts } => last_occurrences(ids).for_each(|at| {
                if is_there(ids[at]) {
                    self.plan_insert(ids[at], parts, at, effects);
                }
            }),
            Op::Touch { entity, ty } => {
                if let Some(place) = self.storage.place(*entity, *ty) {
                    let value = effects.copy(&self.storage, place);
                    effects.push(*entity, *ty, What::Changed { value, old: value });
                }
            }
            Op::Assign { entity, ty, field, cells } => {
                if let Some(place) = self.storage.place(*entity, *ty) {
                    let new = |at: usize| cells.get(at.checked_sub(*field)?).cloned();
                    effects.change(&self.storage, *entity, place, new);
                }
            }
            Op::Patch { ids, patches } => {
                for of_one_type in patches.chunk_by(|a, b| a.ty == b.ty) {
                    self.plan_patch(ids, of_one_type, effects);
                }
            }
            Op::Remove { entity, types } => self.plan_remove(*entity, types, effects),
            Op::RemoveBatch { ids, types } => {
                let mut seen = FxHashSet::default();
                for entity in ids.iter() {
                    if seen.insert(*entity) {
                        self.plan_remove(*entity, types, effects);
                    }
                }
            }
            Op::AssignEdge { link, field, cells } => {
                self.plan_edge_write(*link, *field, cells, effects);
            }
            Op::Link(link, value) => {
                if self.storage.edge_slot(*link).is_none() {
                    if is_there(link.source) && is_there(link.target) {
                        self.plan_new_edge(*link, value.cells(), effects);
                    }
                } else if let EdgeValue::Given(cells) = value {
                    self.plan_edge_write(*link, 0, cells, effects);
                }
            }
            Op::Unlink { source, ty, target } => {
                for target in self.targets_among(*source, *ty, *target) {
                    let link = Link { ty: *ty, source: *source, target };
                    for link in self.storage.edges.of(*ty).directions(link) {
                        effects.unlink(link);
                    }
                }
            }
            Op::Despawn { entity } => self.plan_despawn(&self.doomed(&[*entity]), effects),
            Op::DespawnBatch { ids } => self.plan_despawn(&self.doomed(ids), effects),
            Op::Clear => self.plan_despawn(&self.doomed(&self.storage.all_ids()), effects),
            Op::Edges(_) => unreachable!("a batch of edges is planned as its single calls"),
            Op::Together(ops) => {
                let coming = ops.iter().flat_map(Op::spawned).copied().collect();
                for op in ops {
                    self.plan_among(op, &coming, effects);
                }
            }
            // A tick and an event change no entity.
            Op::Tick | Op::Trigger { .. } | Op::Emit(_) => {}
            // A clone is planned as spawns and links, and a look as a patch.
            Op::Clone { .. } | Op::SpawnTree(_) | Op::Look => {}
        }
    }

    #[inline]
    fn plan_insert(
        &self,
        entity: Entity,
        parts: &[impl Incoming<O>],
        index: usize,
        effects: &mut Effects<O>,
    ) {
        for part in parts {
            let fields = 0..self.storage.kinds(part.ty()).len();
            let cell = |field| part.with(field, index, Cell::clone);
            if let Some(place) = self.storage.place(entity, part.ty()) {
                effects.change(&self.storage, entity, place, |field| {
                    part.names(field).then(|| cell(field))
                });
            } else {
                effects.push(entity, part.ty(), What::Added { value: effects.cells.len() });
                for field in fields {
                    effects.cells.put(cell(field));
                }
            }
        }
    }

    /// The patches of one type are one change to each entity.
    fn plan_patch(&self, ids: &[Entity], patches: &[Patch<O>], effects: &mut Effects<O>) {
        let masks: Vec<Vec<u32>> =
            patches.iter().map(|patch| patch.rows.masks(ids.len())).collect();
        let in_any =
            |start: usize, _| masks.iter().fold(0, |any, masks| any | masks[start / CHUNK]);
        Selection::all(ids.len()).narrow(in_any).for_each(|at| {
            let Some(place) = self.storage.place(ids[at], patches[0].ty) else { return };
            effects.change(&self.storage, ids[at], place, |field| {
                let (patch, masks) =
                    patches.iter().zip(&masks).find(|(patch, _)| patch.field == field)?;
                (masks[at / CHUNK] >> (at % CHUNK) & 1 != 0).then(|| patch.values.get(at))
            });
        });
    }

    /// A new edge of a relation with fields is also a change of value.
    fn plan_new_edge(&self, link: Link, cells: &[Cell<O>], effects: &mut Effects<O>) {
        let relation = self.storage.edges.of(link.ty);
        for link @ Link { ty, source, target } in relation.directions(link) {
            let old =
                relation.first_other(End::Source, source).filter(|_| relation.rules.exclusive);
            effects.push(source, ty, What::Linked { old, new: target });
            if !cells.is_empty() {
                effects.change_edge(link, None, cells);
            }
        }
    }

    /// Plans storing `cells` in the fields from `first` on, of an edge and its reverse.
    fn plan_edge_write(
        &self,
        link: Link,
        first: usize,
        cells: &[Cell<O>],
        effects: &mut Effects<O>,
    ) {
        let Some(old) = self.storage.read_edge(link) else { return };
        if same_row(&old[first..], cells) {
            return;
        }
        let mut value = old.clone();
        value[first..first + cells.len()].clone_from_slice(cells);
        for link in self.storage.edges.of(link.ty).directions(link) {
            effects.change_edge(link, Some(&old), &value);
        }
    }

    fn plan_remove(&self, entity: Entity, types: &[TypeId], effects: &mut Effects<O>) {
        let types = types.iter().filter(|ty| !self.storage.edges.is_relation(**ty));
        for place in types.filter_map(|ty| self.storage.place(entity, *ty)) {
            let old = effects.copy(&self.storage, place);
            effects.push(entity, place.ty, What::Removed { old });
        }
    }

    fn plan_despawn(&self, doomed: &[Entity], effects: &mut Effects<O>) {
        // An edge between two of them goes with the first.
        let mut gone = FxHashSet::default();
        let edges = &self.storage.edges;
        for entity in doomed.iter().copied() {
            effects.push(entity, WHOLE, What::Dying);
            if edges.in_use().next().is_some() {
                for link in edges.links_at(End::Target, entity) {
                    if !gone.contains(&link.source) {
                        effects.unlink(link);
                    }
                }
                gone.insert(entity);
                for link in edges.links_at(End::Source, entity) {
                    if !gone.contains(&link.target) {
                        effects.unlink(link);
                    }
                }
            }
            self.plan_remove(
                entity,
                &self.storage.table_of(entity).expect("it is alive").types,
                effects,
            );
            effects.push(entity, WHOLE, What::Destroyed);
        }
    }
}

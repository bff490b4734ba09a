//! What an operation is about to do, worked out before it does, for those who observe it.

use crate::storage::room::Grow;
use crate::storage::{Cell, End, Entity, Link, Object, Place, Selection, TypeId};
use crate::world::op::last_occurrences;
use crate::world::{Data, Incoming, Op, Patch};
use rustc_hash::FxHashSet;

/// Where a value starts among [`Effects::cells`].
pub type ValueAt = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum What {
    Created,
    /// Opens the effects of a despawn, which end with `Destroyed`.
    Dying,
    Destroyed,
    Added {
        value: ValueAt,
    },
    Changed {
        value: ValueAt,
        old: ValueAt,
    },
    Removed {
        old: ValueAt,
    },
    Linked {
        old: Option<Entity>,
        new: Entity,
    },
    Unlinked {
        old: Entity,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Effect {
    pub entity: Entity,
    pub ty: TypeId,
    pub what: What,
}

impl Effect {
    pub fn subject(&self) -> (Entity, TypeId) {
        (self.entity, self.ty)
    }
}

/// The type of an effect that is about a whole entity.
pub const WHOLE: TypeId = TypeId::highest(0);

pub struct Effects<O> {
    pub list: Vec<Effect>,
    pub cells: Vec<Cell<O>>,
}

impl<O> Default for Effects<O> {
    fn default() -> Self {
        Self { list: Vec::new(), cells: Vec::new() }
    }
}

impl<O: Object> Effects<O> {
    #[inline]
    pub fn push(&mut self, entity: Entity, ty: TypeId, what: What) {
        self.list.put(Effect { entity, ty, what });
    }

    fn unlink(&mut self, link: Link) {
        self.push(link.source, link.ty, What::Unlinked { old: link.target });
    }

    #[inline(always)]
    pub fn copy(&mut self, data: &Data<O>, place: Place) -> ValueAt {
        let at = self.cells.len();
        for column in data.storage.columns(place) {
            self.cells.put(column.get(place.row as usize));
        }
        at
    }

    /// Records the change, if any, of storing what `new` gives for some of the fields.
    #[inline(always)]
    fn change(
        &mut self,
        data: &Data<O>,
        entity: Entity,
        place: Place,
        new: impl Fn(usize) -> Option<Cell<O>>,
    ) {
        let (old, mut differs) = (self.copy(data, place), false);
        let value = self.cells.len();
        for field in 0..value - old {
            let cell = new(field).unwrap_or_else(|| self.cells[old + field].clone());
            differs |= !cell.same(&self.cells[old + field]);
            self.cells.put(cell);
        }
        if differs {
            self.push(entity, place.ty, What::Changed { value, old });
        } else {
            self.cells.truncate(old);
        }
    }
}

impl<O: Object> Data<O> {
    /// Whether some observer may hear of `op`, a checked one.
    #[inline]
    pub(crate) fn is_observed(&mut self, op: &Op<O>) -> bool {
        let Self { observers, storage, .. } = self;
        match op {
            Op::Assign { entity, ty, .. } | Op::Touch { entity, ty } => {
                observers.hear_write(storage, *entity, *ty)
            }
            Op::Insert { entity, parts, .. } => {
                parts.iter().any(|part| match storage.place(*entity, part.ty) {
                    Some(_) => observers.hear_write(storage, *entity, part.ty),
                    None => observers.care_about([part.ty].into_iter()),
                })
            }
            Op::Spawn { parts, .. } => observers.care_about(parts.iter().map(|part| part.ty)),
            Op::SpawnBatch { parts, .. } | Op::SetBatch { parts, .. } => {
                observers.care_about(parts.iter().map(|part| part.ty))
            }
            Op::Remove { types, .. } | Op::RemoveBatch { types, .. } => {
                observers.care_about(types.iter().copied())
            }
            Op::Patch { patches, .. } => {
                patches.iter().any(|patch| observers.care_about_writes(patch.ty))
            }
            Op::Link(Link { ty, .. }) | Op::Unlink { ty, .. } | Op::Trigger { ty, .. } => {
                observers.care_about([*ty].into_iter())
            }
            Op::Despawn { entity } => storage.table_of(*entity).is_some_and(|table| {
                observers.care_about(table.types.iter().copied())
                    || storage.edges.links_at(End::Target, *entity).next().is_some()
            }),
            Op::Tick => !observers.of_ticks.is_empty(),
            Op::DespawnBatch { .. } | Op::Clear | Op::Clone { .. } | Op::Together(_) => true,
        }
    }

    pub(crate) fn preview(&self, op: &Op<O>, effects: &mut Effects<O>) {
        self.preview_among(op, &FxHashSet::default(), effects);
    }

    /// `coming` are the entities that are spawned together with `op`.
    fn preview_among(&self, op: &Op<O>, coming: &FxHashSet<Entity>, effects: &mut Effects<O>) {
        let is_there =
            |entity| self.storage.entities.locate(entity).is_some() || coming.contains(&entity);
        match op {
            Op::Spawn { entity, parts } => {
                effects.push(*entity, WHOLE, What::Created);
                self.preview_insert(*entity, parts, 0, effects);
            }
            Op::SpawnBatch { ids, parts, .. } => {
                for (at, entity) in ids.iter().enumerate() {
                    effects.push(*entity, WHOLE, What::Created);
                    self.preview_insert(*entity, parts, at, effects);
                }
            }
            Op::Insert { entity, parts, .. } => self.preview_insert(*entity, parts, 0, effects),
            Op::SetBatch { ids, parts } => last_occurrences(ids).for_each(|at| {
                if is_there(ids[at]) {
                    self.preview_insert(ids[at], parts, at, effects);
                }
            }),
            Op::Touch { entity, ty } => {
                if let Some(place) = self.storage.place(*entity, *ty) {
                    let value = effects.copy(self, place);
                    effects.push(*entity, *ty, What::Changed { value, old: value });
                }
            }
            Op::Patch { ids, patches } => {
                patches
                    .chunk_by(|a, b| a.ty == b.ty)
                    .for_each(|group| self.preview_patch(ids, group, effects));
            }
            Op::Remove { entity, types } => self.preview_remove(*entity, types, effects),
            Op::RemoveBatch { ids, types } => {
                let mut seen = FxHashSet::default();
                ids.iter()
                    .filter(|id| seen.insert(**id))
                    .for_each(|id| self.preview_remove(*id, types, effects));
            }
            Op::Link(Link { ty, source, target }) => {
                let relation = self.storage.edges.of(*ty);
                if !relation.has(*source, *target) && is_there(*source) && is_there(*target) {
                    let old = relation
                        .first_other(End::Source, *source)
                        .filter(|_| relation.rules.exclusive);
                    effects.push(*source, *ty, What::Linked { old, new: *target });
                }
            }
            Op::Unlink { source, ty, target } => {
                for old in self.targets_among(*source, *ty, *target) {
                    effects.push(*source, *ty, What::Unlinked { old });
                }
            }
            Op::Despawn { entity } => self.preview_despawn(&self.doomed(&[*entity]), effects),
            Op::DespawnBatch { ids } => self.preview_despawn(&self.doomed(ids), effects),
            Op::Clear => self.preview_despawn(&self.doomed(&self.storage.all_ids()), effects),
            Op::Together(ops) => {
                let coming = ops.iter().flat_map(Op::spawned).copied().collect();
                ops.iter().for_each(|op| self.preview_among(op, &coming, effects));
            }
            // These have ways of their own.
            Op::Tick | Op::Trigger { .. } | Op::Clone { .. } | Op::Assign { .. } => {}
        }
    }

    #[inline]
    fn preview_insert(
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
                effects.change(self, entity, place, |field| part.names(field).then(|| cell(field)));
            } else {
                effects.push(entity, part.ty(), What::Added { value: effects.cells.len() });
                fields.for_each(|field| effects.cells.put(cell(field)));
            }
        }
    }

    /// The patches of one type are one change to each entity.
    fn preview_patch(&self, ids: &[Entity], patches: &[Patch<O>], effects: &mut Effects<O>) {
        let masks: Vec<Vec<u32>> =
            patches.iter().map(|patch| patch.rows.masks(ids.len())).collect();
        let chunk = crate::storage::CHUNK;
        let in_any =
            |start: usize, _| masks.iter().fold(0, |any, masks| any | masks[start / chunk]);
        Selection::all(ids.len()).narrow(in_any).for_each(|at| {
            let Some(place) = self.storage.place(ids[at], patches[0].ty) else { return };
            effects.change(self, ids[at], place, |field| {
                let (patch, masks) =
                    patches.iter().zip(&masks).find(|(patch, _)| patch.field == field)?;
                (masks[at / chunk] >> (at % chunk) & 1 != 0).then(|| patch.values.get(at))
            });
        });
    }

    fn preview_remove(&self, entity: Entity, types: &[TypeId], effects: &mut Effects<O>) {
        let types = types.iter().filter(|ty| !self.storage.edges.is_relation(**ty));
        for place in types.filter_map(|ty| self.storage.place(entity, *ty)) {
            let old = effects.copy(self, place);
            effects.push(entity, place.ty, What::Removed { old });
        }
    }

    pub(crate) fn preview_despawn(&self, doomed: &[Entity], effects: &mut Effects<O>) {
        // An edge between two of them goes with the first.
        let mut gone = FxHashSet::default();
        let edges = &self.storage.edges;
        for entity in doomed.iter().copied() {
            effects.push(entity, WHOLE, What::Dying);
            if edges.in_use().next().is_some() {
                let incoming = edges.links_at(End::Target, entity);
                incoming
                    .filter(|link| !gone.contains(&link.source))
                    .for_each(|link| effects.unlink(link));
                gone.insert(entity);
                let outgoing = edges.links_at(End::Source, entity);
                outgoing
                    .filter(|link| !gone.contains(&link.target))
                    .for_each(|link| effects.unlink(link));
            }
            self.preview_remove(
                entity,
                &self.storage.table_of(entity).expect("it is alive").types,
                effects,
            );
            effects.push(entity, WHOLE, What::Destroyed);
        }
    }
}

//! The one test for whether observers can be left out of a change, and the shortcuts that the
//! bindings take on it.
//!
//! Subscriptions, collectors and views are no observers. They run no code at the moment of a change,
//! and the commit stamps rows for them on every way.

use crate::shortcuts;
use crate::storage::{Cell, End, Entity, Link, Object, Place, TableId, TypeId};
use crate::world::{Data, Op};

/// What [`Data::is_unobserved`] is asked about. A narrower question is true more often, and costs
/// more to answer.
#[derive(Clone, Copy)]
pub(crate) enum Change<'a, O> {
    /// Any change at all.
    Any,
    /// Writes to this type, in any entity.
    WritesTo(TypeId),
    /// A write to one component, going only by what is already known. Asking cannot panic.
    WriteAtAGlance(Entity, Place),
    /// A write to one component.
    Write(Entity, Place),
    /// Spawns into this table, and despawns from it of entities that have no edge.
    RowsOf(TableId),
    /// Spawns of entities that have these types.
    Spawns(&'a [TypeId]),
    /// A checked operation.
    Op(&'a Op<O>),
}

impl<O: Object> Data<O> {
    /// Whether it is certain that no observer would hear of `change`, which may then skip the plan
    /// and the callbacks. `false` is always a safe answer, and without shortcuts the only one.
    // Inlined, so that each caller keeps only the arm that it asks for.
    #[inline(always)]
    pub(crate) fn is_unobserved(&mut self, change: Change<'_, O>) -> bool {
        if !shortcuts::ENABLED {
            return false;
        }
        let Self { observers, storage, .. } = self;
        match change {
            Change::Any => observers.is_empty(),
            Change::WritesTo(ty) => !observers.care_about_writes(ty),
            Change::WriteAtAGlance(entity, place) => observers.ignore_write(storage, entity, place),
            Change::Write(entity, place) => {
                observers.ignore_write(storage, entity, place)
                    || !observers.hear_write(storage, entity, place.ty)
            }
            Change::RowsOf(table) => {
                !observers.care_about(storage.table(table).types.iter().copied())
            }
            Change::Spawns(types) => !observers.care_about(types.iter().copied()),
            Change::Op(op) => observers.is_empty() || !self.may_be_heard(op),
        }
    }

    /// Whether some observer may hear of `op`, a checked one.
    #[inline]
    fn may_be_heard(&mut self, op: &Op<O>) -> bool {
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
            Op::Link(Link { ty, .. }, _)
            | Op::AssignEdge { link: Link { ty, .. }, .. }
            | Op::Unlink { ty, .. }
            | Op::Trigger { ty, .. } => observers.care_about([*ty].into_iter()),
            Op::Edges(batch) => observers.care_about([batch.ty].into_iter()),
            Op::Despawn { entity } => storage.table_of(*entity).is_some_and(|table| {
                observers.care_about(table.types.iter().copied())
                    || storage.edges.links_at(End::Target, *entity).next().is_some()
            }),
            Op::Tick => !observers.of_ticks.is_empty(),
            Op::DespawnBatch { .. }
            | Op::Clear
            | Op::Clone { .. }
            | Op::SpawnTree(_)
            | Op::Emit(_)
            | Op::Look
            | Op::Together(_) => true,
        }
    }

    /// Carries out `op`, which is no clone or look, if it is valid and nothing is observed at all. Says
    /// whether it did; if not, `op` is for [`crate::world::perform`].
    #[inline(always)]
    pub fn perform_unobserved(&mut self, op: &mut Op<O>) -> bool {
        if !self.is_unobserved(Change::Any) || self.check(op).is_err() {
            return false;
        }
        self.issue_ids(op);
        self.commit(op);
        true
    }

    /// Adds or removes one tag of a live entity, if nothing is observed at all. Says whether it did.
    #[inline]
    pub fn tag_unobserved(&mut self, entity: Entity, ty: TypeId, is_on: bool) -> bool {
        if !self.is_unobserved(Change::Any) {
            return false;
        }
        let Some(from) = self.storage.entities.locate(entity) else { return false };
        if self.storage.table(from.table).has(ty) == is_on {
            return true;
        }
        if !self.has_room_for_one() {
            return false;
        }
        self.toggle_tag(entity, from, ty, is_on);
        true
    }

    /// Compares, stores and stamps numbers in the fields from `first` on, if no observer would
    /// hear of it. Says whether it did.
    #[inline(always)]
    pub fn write_unobserved(
        &mut self,
        entity: Entity,
        place: Place,
        first: usize,
        words: &[u64],
    ) -> bool {
        if !self.has_room_to_write() || !self.is_unobserved(Change::Write(entity, place)) {
            return false;
        }
        for (field, bits) in (first..).zip(words) {
            self.write(place, field, &Cell::Bits(*bits));
        }
        true
    }

    /// Stores 64-bit numbers in the fields from `first` on, if there is also nothing to stamp and
    /// no block to copy. Says whether it stored them all. It cannot panic.
    #[inline(always)]
    pub fn write_unwatched<const COUNT: usize>(
        &mut self,
        entity: Entity,
        place: Place,
        first: usize,
        words: [u64; COUNT],
    ) -> bool {
        if self.blocks.any_in_place
            || self.tracking.tracker(place.ty).is_some()
            || !self.is_unobserved(Change::WriteAtAGlance(entity, place))
        {
            return false;
        }
        for (offset, bits) in words.into_iter().enumerate() {
            let Some(word) = self.storage.word_mut(place, first + offset) else { return false };
            *word = bits;
        }
        true
    }
}

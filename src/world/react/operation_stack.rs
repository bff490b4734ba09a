//! The operations that have started and not ended, and what they concern.

use crate::storage::{Entity, TypeId};
use crate::world::op::{Concern, ITSELF, WHOLE};
use rustc_hash::FxHashMap;

/// One operation that is under way.
struct Frame {
    /// Where its concerns start.
    first: usize,
    /// Those of its entities that nested operations have written, and left to it to judge.
    revisit: Vec<Entity>,
}

/// Operations nest when a callback assigns to a field. The innermost is last.
#[derive(Default)]
pub struct OperationStack {
    frames: Vec<Frame>,
    pub concerns: Vec<Concern>,
    /// The first position of each of `concerns[..indexed]`, and of its entity under [`ITSELF`].
    /// It is only brought up to date when a callback assigns.
    positions: FxHashMap<Concern, usize>,
    indexed: usize,
}

impl OperationStack {
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty() && self.concerns.is_empty()
    }

    /// Starts an operation, whose concerns are those pushed from the position returned.
    #[inline]
    pub fn begin(&mut self) -> usize {
        self.frames.push(Frame { first: self.concerns.len(), revisit: Vec::new() });
        self.concerns.len()
    }

    #[inline(always)]
    pub fn end(&mut self) {
        let first = self.frames.pop().expect("an operation is running").first;
        if self.indexed > first {
            self.forget_positions_from(first);
        }
        self.concerns.truncate(first);
        if self.frames.is_empty() && self.concerns.capacity() > 1024 {
            *self = Self::default();
        }
    }

    #[inline(never)]
    fn forget_positions_from(&mut self, first: usize) {
        for (entity, ty) in &self.concerns[first..self.indexed] {
            for key in [(*entity, *ty), (*entity, ITSELF)] {
                if self.positions.get(&key).is_some_and(|position| *position >= first) {
                    self.positions.remove(&key);
                }
            }
        }
        self.indexed = first;
    }

    fn position(&mut self, concern: Concern) -> Option<usize> {
        for (at, (entity, ty)) in self.concerns.iter().enumerate().skip(self.indexed) {
            self.positions.entry((*entity, *ty)).or_insert(at);
            self.positions.entry((*entity, ITSELF)).or_insert(at);
        }
        self.indexed = self.concerns.len();
        self.positions.get(&concern).copied()
    }

    /// Whether an operation under way despawns the entity.
    pub fn is_dying(&mut self, entity: Entity) -> bool {
        self.position((entity, WHOLE)).is_some()
    }

    /// Whether an operation under way may change the component.
    pub fn concerns(&mut self, entity: Entity, ty: TypeId) -> bool {
        self.position((entity, ty)).is_some() || self.is_dying(entity)
    }

    /// Leaves judging the entity's exits and enters to the outermost operation on it, unless that is
    /// the innermost one. Says whether it did.
    pub fn leave_to_outer_operation(&mut self, entity: Entity) -> bool {
        if self.frames.len() <= 1 {
            return false;
        }
        let Some(position) = self.position((entity, ITSELF)) else { return false };
        let outermost = self.frames.partition_point(|frame| frame.first <= position) - 1;
        let is_outer = outermost + 1 < self.frames.len();
        if is_outer {
            self.frames[outermost].revisit.push(entity);
        }
        is_outer
    }

    /// Takes the entities that have been left to the innermost operation to judge.
    pub fn take_left_by_inner_operations(&mut self) -> Vec<Entity> {
        std::mem::take(&mut self.frames.last_mut().expect("an operation is running").revisit)
    }
}

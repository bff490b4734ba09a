//! The operations that have started and not ended, and what they concern.

use crate::storage::{Entity, TypeId};
use crate::world::react::effects::WHOLE;
use crate::world::react::queue::Concern;
use rustc_hash::FxHashMap;

/// The type in a concern that is about an entity and none of its components.
pub const ITSELF: TypeId = TypeId::highest(1);

struct Frame {
    /// Where its concerns start.
    first: usize,
    /// Entities of its own that nested operations have written.
    revisit: Vec<Entity>,
}

#[derive(Default)]
pub struct Running {
    frames: Vec<Frame>,
    pub concerns: Vec<Concern>,
    /// The first position of each of `concerns[..indexed]`, and of its entity under [`ITSELF`].
    /// It is only brought up to date when a callback assigns.
    positions: FxHashMap<Concern, usize>,
    indexed: usize,
}

impl Running {
    /// Starts an operation, whose concerns are those pushed from the position returned.
    #[inline]
    pub fn begin(&mut self) -> usize {
        self.frames.push(Frame { first: self.concerns.len(), revisit: Vec::new() });
        self.concerns.len()
    }

    #[inline]
    pub fn end(&mut self) {
        let first = self.frames.pop().expect("an operation is running").first;
        if self.indexed > first {
            for (entity, ty) in &self.concerns[first..self.indexed] {
                for key in [(*entity, *ty), (*entity, ITSELF)] {
                    if self.positions.get(&key).is_some_and(|position| *position >= first) {
                        self.positions.remove(&key);
                    }
                }
            }
            self.indexed = first;
        }
        self.concerns.truncate(first);
        if self.frames.is_empty() && self.concerns.capacity() > 1024 {
            *self = Self::default();
        }
    }

    fn position(&mut self, concern: Concern) -> Option<usize> {
        for (at, (entity, ty)) in self.concerns.iter().enumerate().skip(self.indexed) {
            self.positions.entry((*entity, *ty)).or_insert(at);
            self.positions.entry((*entity, ITSELF)).or_insert(at);
        }
        self.indexed = self.concerns.len();
        self.positions.get(&concern).copied()
    }

    pub fn is_dying(&mut self, entity: Entity) -> bool {
        self.position((entity, WHOLE)).is_some()
    }

    pub fn concerns(&mut self, entity: Entity, ty: TypeId) -> bool {
        self.position((entity, ty)).is_some() || self.is_dying(entity)
    }

    /// Leaves the entity to the outermost operation on it, unless that is the innermost one.
    pub fn leave_to_outer_operation(&mut self, entity: Entity) -> bool {
        let Some(position) =
            (self.frames.len() > 1).then(|| self.position((entity, ITSELF))).flatten()
        else {
            return false;
        };
        let outermost = self.frames.partition_point(|frame| frame.first <= position) - 1;
        let is_outer = outermost + 1 < self.frames.len();
        if is_outer {
            self.frames[outermost].revisit.push(entity);
        }
        is_outer
    }

    /// What has been handed to the innermost operation.
    pub fn take_left_by_inner_operations(&mut self) -> Vec<Entity> {
        std::mem::take(&mut self.frames.last_mut().expect("an operation is running").revisit)
    }
}

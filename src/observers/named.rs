//! Which entities an observer may single out, by their id or by a target of theirs.
//!
//! A write to any other entity need look only at the observers of its table.

use super::route::Scope;
use crate::storage::{End, Entity, Link, Object, Storage, TypeId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct NamedEntities {
    /// A bit for each slot. It may stay set after its reason has gone.
    marks: Vec<u64>,
    /// How many observers name each target.
    targets: FxHashMap<(TypeId, Entity), usize>,
    observers: usize,
}

fn word_and_bit(entity: Entity) -> (usize, u64) {
    (entity.slot() / 64, 1 << (entity.slot() % 64))
}

impl NamedEntities {
    #[inline(always)]
    pub fn may_include(&self, entity: Entity) -> bool {
        let (word, bit) = word_and_bit(entity);
        self.marks.get(word).is_some_and(|marks| marks & bit != 0)
    }

    fn mark(&mut self, entity: Entity) {
        let (word, bit) = word_and_bit(entity);
        self.marks.resize(self.marks.len().max(word + 1), 0);
        self.marks[word] |= bit;
    }

    pub fn add<O: Object>(&mut self, storage: &Storage<O>, scope: Scope) {
        match scope {
            Scope::Tables => return,
            Scope::Entity(entity) => self.mark(entity),
            Scope::Target(ty, target) => {
                let count = self.targets.entry((ty, target)).or_default();
                *count += 1;
                if *count == 1 {
                    storage
                        .edges
                        .of(ty)
                        .others(End::Target, target)
                        .for_each(|source| self.mark(source));
                }
            }
        }
        self.observers += 1;
    }

    pub fn remove(&mut self, scope: Scope) {
        match scope {
            Scope::Tables => return,
            Scope::Entity(_) => {}
            Scope::Target(ty, target) => {
                let count = self.targets.remove(&(ty, target)).unwrap_or(1) - 1;
                self.targets.extend((count > 0).then_some(((ty, target), count)));
            }
        }
        self.observers -= 1;
        if self.observers == 0 {
            self.marks.clear();
        }
    }

    #[inline]
    pub fn linked(&mut self, link: Link) {
        if self.targets.contains_key(&(link.ty, link.target)) {
            self.mark(link.source);
        }
    }
}

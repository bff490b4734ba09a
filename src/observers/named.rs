//! Which entities an observer may single out, by their id or by a target of theirs.
//!
//! A write to any other entity need look only at the observers of its table.

use super::route::Focus;
use crate::storage::{End, Entity, Link, Object, Storage, TypeId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct NamedEntities {
    /// A bit for each slot. It may stay set after its reason has gone.
    marks: Vec<u64>,
    /// How many observers name each target.
    targets: FxHashMap<(TypeId, Entity), usize>,
    /// How many observers name an entity or a target.
    observers: usize,
}

fn word_and_bit(entity: Entity) -> (usize, u64) {
    (entity.slot() / 64, 1 << (entity.slot() % 64))
}

impl NamedEntities {
    #[inline]
    pub fn may_include(&self, entity: Entity) -> bool {
        let (word, bit) = word_and_bit(entity);
        self.marks.get(word).is_some_and(|marks| marks & bit != 0)
    }

    fn mark(&mut self, entity: Entity) {
        let (word, bit) = word_and_bit(entity);
        self.marks.resize(self.marks.len().max(word + 1), 0);
        self.marks[word] |= bit;
    }

    pub fn add<O: Object>(&mut self, storage: &Storage<O>, focus: Focus) {
        match focus {
            Focus::Tables => return,
            Focus::Entity(entity) => self.mark(entity),
            Focus::Target(ty, target) => {
                let count = self.targets.entry((ty, target)).or_default();
                *count += 1;
                if *count == 1 {
                    for source in storage.edges.of(ty).others(End::Target, target) {
                        self.mark(source);
                    }
                }
            }
        }
        self.observers += 1;
    }

    pub fn remove(&mut self, focus: Focus) {
        match focus {
            Focus::Tables => return,
            Focus::Entity(_) => {}
            Focus::Target(ty, target) => {
                let count = self.targets.remove(&(ty, target)).unwrap_or(1) - 1;
                if count > 0 {
                    self.targets.insert((ty, target), count);
                }
            }
        }
        self.observers -= 1;
        if self.observers == 0 {
            self.marks.clear();
        }
    }

    /// Marks the source of a new edge, if an observer names its target.
    #[inline]
    pub fn linked(&mut self, link: Link) {
        if self.targets.contains_key(&(link.ty, link.target)) {
            self.mark(link.source);
        }
    }
}

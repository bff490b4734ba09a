//! The observers of one event and type, filed so that those about other things are never seen.

use super::{All, ObserverId, ObserverIds};
use crate::storage::{End, Entity, Object, Storage, TableId, TypeId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The narrowest thing that an observer is about.
#[derive(Clone, Copy)]
pub enum Focus {
    Entity(Entity),
    Target(TypeId, Entity),
    Tables,
}

type ByEntity = FxHashMap<Entity, BTreeSet<ObserverId>>;

#[derive(Default)]
pub struct Route {
    by_entity: ByEntity,
    by_target: Vec<(TypeId, ByEntity)>,
    /// Those whose focus is [`Focus::Tables`].
    general: BTreeSet<ObserverId>,
    /// Those of `general` whose filter a table passes, found when first needed.
    by_table: Vec<Option<Box<[ObserverId]>>>,
}

fn remove_from(filed: &mut ByEntity, entity: Entity, id: ObserverId) {
    if filed.get_mut(&entity).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
        filed.remove(&entity);
    }
}

impl Route {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.general.is_empty() && self.by_entity.is_empty() && self.by_target.is_empty()
    }

    /// Whether the table has been found to pass no general observer's filter.
    #[inline]
    pub fn is_known_to_skip(&self, table: TableId) -> bool {
        matches!(self.by_table.get(table.index()), Some(Some(ids)) if ids.is_empty())
    }

    pub fn forget_tables(&mut self) {
        self.by_table.clear();
    }

    fn targets(&mut self, ty: TypeId) -> &mut ByEntity {
        let at =
            self.by_target.iter().position(|(relation, _)| *relation == ty).unwrap_or_else(|| {
                self.by_target.push((ty, ByEntity::default()));
                self.by_target.len() - 1
            });
        &mut self.by_target[at].1
    }

    pub fn insert(&mut self, focus: Focus, id: ObserverId) {
        match focus {
            Focus::Entity(entity) => self.by_entity.entry(entity).or_default().insert(id),
            Focus::Target(ty, target) => self.targets(ty).entry(target).or_default().insert(id),
            Focus::Tables => {
                self.by_table.clear();
                self.general.insert(id)
            }
        };
    }

    pub fn remove(&mut self, focus: Focus, id: ObserverId) {
        match focus {
            Focus::Entity(entity) => remove_from(&mut self.by_entity, entity, id),
            Focus::Target(ty, target) => {
                remove_from(self.targets(ty), target, id);
                self.by_target.retain(|(_, filed)| !filed.is_empty());
            }
            Focus::Tables => {
                self.by_table.clear();
                self.general.remove(&id);
            }
        }
    }

    #[inline(always)]
    fn of_table<O: Object>(
        &mut self,
        all: &All<O>,
        storage: &Storage<O>,
        table: TableId,
    ) -> &[ObserverId] {
        if !matches!(self.by_table.get(table.index()), Some(Some(_))) {
            self.file_table(all, storage, table);
        }
        self.by_table[table.index()].as_deref().unwrap_or_default()
    }

    #[cold]
    fn file_table<O: Object>(&mut self, all: &All<O>, storage: &Storage<O>, table: TableId) {
        self.by_table.resize(self.by_table.len().max(table.index() + 1), None);
        let passes = |id: &ObserverId| all[id].query.filter.matches(storage.table(table));
        self.by_table[table.index()] = Some(self.general.iter().copied().filter(passes).collect());
    }

    /// Calls `visit` with those filed under the entity or under one of its targets.
    #[inline(always)]
    fn focused<O: Object>(
        &self,
        storage: &Storage<O>,
        entity: Entity,
        table: TableId,
        mut visit: impl FnMut(&BTreeSet<ObserverId>),
    ) {
        if let Some(ids) = self.by_entity.get(&entity) {
            visit(ids);
        }
        for (ty, filed) in self.by_target.iter().filter(|(ty, _)| storage.table(table).has(*ty)) {
            // Go through the entity's targets or the observed ones, whichever are fewer.
            let relation = storage.edges.of(*ty);
            if relation.others(End::Source, entity).nth(filed.len()).is_none() {
                for target in relation.others(End::Source, entity) {
                    if let Some(ids) = filed.get(&target) {
                        visit(ids);
                    }
                }
            } else {
                for (target, ids) in filed {
                    if relation.has(entity, *target) {
                        visit(ids);
                    }
                }
            }
        }
    }

    /// Whether any may be about `entity`.
    #[inline]
    pub fn has_any<O: Object>(
        &mut self,
        all: &All<O>,
        storage: &Storage<O>,
        entity: Entity,
    ) -> bool {
        let Some(at) = storage.entities.locate(entity) else { return false };
        let mut any = !self.of_table(all, storage, at.table).is_empty();
        if !any {
            self.focused(storage, entity, at.table, |_| any = true);
        }
        any
    }

    /// Fills the empty `ids` with those that may be about `entity`, in ascending order.
    #[inline]
    pub fn collect<O: Object>(
        &mut self,
        all: &All<O>,
        storage: &Storage<O>,
        entity: Entity,
        ids: &mut ObserverIds,
    ) {
        let Some(at) = storage.entities.locate(entity).filter(|_| !self.is_empty()) else { return };
        for id in self.of_table(all, storage, at.table) {
            ids.push(*id);
        }
        let general = ids.len();
        self.focused(storage, entity, at.table, |focused| ids.extend(focused.iter().copied()));
        if ids.len() > general {
            ids.sort_unstable();
        }
    }
}

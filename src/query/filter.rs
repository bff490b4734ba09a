//! The part of a query that a table's set of types decides.

use crate::storage::{Table, TableId, TypeId, Types};
use rustc_hash::FxHashMap;

/// The tag that hides a disabled entity. Every world registers it and the next two types first.
pub const DISABLED: TypeId = TypeId::from_index(0);
/// The tag that hides a template.
pub const ABSTRACT: TypeId = TypeId::from_index(1);
/// The relation of a child to its parent.
pub const CHILD_OF: TypeId = TypeId::from_index(2);

/// The types that a table must have, and must not have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Filter {
    all: Types,
    none: Types,
    /// A table needs one type of each group.
    any: Vec<Types>,
    /// Whether `DISABLED` and `ABSTRACT` were named, and so no longer hide an entity.
    shown: [bool; 2],
}

impl Filter {
    /// Passes only tables that have `ty`.
    pub fn require(&mut self, ty: TypeId) {
        self.show(ty);
        if !self.all.contains(&ty) {
            self.all.push(ty);
        }
    }

    /// Passes only tables that lack `ty`.
    pub fn exclude(&mut self, ty: TypeId) {
        if !self.none.contains(&ty) {
            self.none.push(ty);
        }
    }

    /// Passes only tables that have at least one of `types`.
    pub fn require_any(&mut self, types: Types) {
        for ty in &types {
            self.show(*ty);
        }
        self.any.push(types);
    }

    /// Stops `ty` from hiding entities, if it is a tag that would.
    pub fn show(&mut self, ty: TypeId) {
        if let Some(shown) = self.shown.get_mut(ty.index()) {
            *shown = true;
        }
    }

    /// Whether an entity with no types at all would pass.
    pub fn requires_nothing(&self) -> bool {
        self.all.is_empty() && self.any.is_empty()
    }

    /// The types given to [`Self::exclude`].
    pub fn excluded(&self) -> &[TypeId] {
        &self.none
    }

    /// The groups given to [`Self::require_any`].
    pub fn groups(&self) -> &[Types] {
        &self.any
    }

    /// The tags that no longer hide an entity, though no other term names them.
    pub fn only_shown(&self) -> Vec<TypeId> {
        let is_only_shown =
            |ty: &TypeId| self.shown[ty.index()] && !self.types().any(|named| named == *ty);
        [DISABLED, ABSTRACT].into_iter().filter(is_only_shown).collect()
    }

    /// The types that it names.
    pub fn types(&self) -> impl Iterator<Item = TypeId> {
        self.all.iter().chain(&self.none).chain(self.any.iter().flatten()).copied()
    }

    /// Whether a table passes.
    #[inline]
    pub fn matches(&self, table: &Table) -> bool {
        self.all.iter().all(|ty| table.has(*ty))
            && !self.none.iter().any(|ty| table.has(*ty))
            && self.any.iter().all(|group| group.iter().any(|ty| table.has(*ty)))
            && [DISABLED, ABSTRACT].into_iter().all(|ty| self.shown[ty.index()] || !table.has(ty))
    }
}

/// The tables of each filter in use. Tables are never dropped, so only new ones are tested.
#[derive(Default)]
pub struct TableCache(FxHashMap<Filter, MatchingTables>);

#[derive(Default)]
struct MatchingTables {
    /// How many of the world's tables have been tested.
    tested: usize,
    tables: Vec<TableId>,
}

impl TableCache {
    /// Bounds the memory of a program that makes up new filters for ever.
    const MOST_FILTERS: usize = 4096;

    /// Those of a world's `tables` that pass `filter`.
    pub fn tables(&mut self, filter: &Filter, tables: &[Table]) -> &[TableId] {
        if !self.0.contains_key(filter) {
            if self.0.len() == Self::MOST_FILTERS {
                self.0.clear();
            }
            self.0.insert(filter.clone(), MatchingTables::default());
        }
        let known = self.0.get_mut(filter).expect("just inserted");
        let new = (known.tested..tables.len()).filter(|table| filter.matches(&tables[*table]));
        known.tables.extend(new.map(TableId::from_index));
        known.tested = tables.len();
        &known.tables
    }
}

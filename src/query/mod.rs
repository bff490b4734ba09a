//! Which entities a query describes.

mod chunks;
mod condition;
mod filter;
mod ordered;

pub use chunks::Chunks;
pub use condition::{Condition, Test};
pub use filter::{ABSTRACT, CHILD_OF, DISABLED, Filter, TableCache};
pub use ordered::Ordered;

use crate::storage::{
    CHUNK, Column, End, Entity, Ids, Location, Object, Selection, Storage, TableId, TypeId, Types,
};
use smallvec::SmallVec;

/// A description of entities by their types, their values and their edges.
#[derive(Clone)]
pub struct Query<O> {
    pub filter: Filter,
    /// The filter requires every type that these read.
    pub conditions: Vec<Condition<O>>,
    /// An entity needs an edge of each relation to that target. The filter requires the relations.
    pub targets: Vec<(TypeId, Entity)>,
}

impl<O> Default for Query<O> {
    fn default() -> Self {
        Self { filter: Filter::default(), conditions: Vec::new(), targets: Vec::new() }
    }
}

impl<O: Object> Query<O> {
    /// Adds a condition, and requires the types that it reads.
    pub fn add_condition(&mut self, condition: Condition<O>) {
        condition.for_each_test(&mut |ty, _| self.filter.require(ty));
        self.conditions.push(condition);
    }

    /// Whether every row of a table that passes the filter matches.
    #[inline]
    pub fn takes_whole_tables(&self) -> bool {
        self.conditions.is_empty() && self.targets.is_empty()
    }

    /// The types whose values decide whether a row matches.
    pub fn tested_types(&self) -> Types {
        let mut types = Types::new();
        for condition in &self.conditions {
            condition.for_each_test(&mut |ty, _| types.push(ty));
        }
        types.sort_unstable();
        types.dedup();
        types
    }

    /// Whether an entity is alive and matches.
    #[inline]
    pub fn matches(&self, storage: &Storage<O>, entity: Entity) -> bool {
        storage.entities.locate(entity).is_some_and(|location| {
            self.filter.matches(storage.table(location.table))
                && self.matches_row(storage, location)
        })
    }

    /// Whether a row of a table that passes the filter matches.
    #[inline]
    pub fn matches_row(&self, storage: &Storage<O>, at: Location) -> bool {
        let row = at.row as usize;
        let has_edge = |(ty, target): &(TypeId, Entity)| {
            storage.edges.of(*ty).has(storage.table(at.table).ids[row], *target)
        };
        self.takes_whole_tables()
            || self.targets.iter().all(has_edge)
                && self.narrow(storage, at.table, row - row % CHUNK, 1 << (row % CHUNK)) != 0
    }

    /// Those rows of `mask`, counted from `start`, that pass every condition.
    fn narrow(&self, storage: &Storage<O>, table: TableId, start: usize, mask: u32) -> u32 {
        self.conditions.iter().fold(mask, |mask, test| test.narrow(storage, table, start, mask))
    }

    /// The constants of the conditions.
    pub fn objects(&self) -> Vec<&O> {
        let mut objects = Vec::new();
        for condition in &self.conditions {
            condition.for_each_test(&mut |_, test| {
                if let Test::Object(constant, _) = test {
                    objects.push(constant);
                }
            });
        }
        objects
    }

    /// The rows of those of `ids` that match, once each.
    pub fn find_among<'a>(
        &self,
        storage: &Storage<O>,
        ids: impl IntoIterator<Item = &'a Entity>,
    ) -> Matches {
        let mut found = Matches::of(storage, ids);
        found.0.retain_mut(|(table, rows)| {
            if !self.filter.matches(storage.table(*table)) {
                return false;
            }
            self.keep_matching(storage, *table, rows);
            !rows.is_empty()
        });
        found
    }

    /// Every row that matches.
    pub fn find(&self, storage: &Storage<O>, cache: &mut TableCache) -> Matches {
        if !self.targets.is_empty()
            && let Some(sources) = self.fewest_sources(storage, cache)
        {
            return self.find_among(storage, &sources);
        }
        let mut found = Vec::new();
        for &table in cache.tables(&self.filter, &storage.tables) {
            let mut rows = Selection::all(storage.table(table).ids.len());
            if !self.takes_whole_tables() {
                self.keep_matching(storage, table, &mut rows);
            }
            if !rows.is_empty() {
                found.push((table, rows));
            }
        }
        Matches(found)
    }

    /// Leaves those `rows`, of a table that passes the filter, that match.
    fn keep_matching(&self, storage: &Storage<O>, table: TableId, rows: &mut Selection) {
        if !self.conditions.is_empty() {
            let mut passing =
                Condition::passing_masks(&self.conditions, storage, table, rows).into_iter();
            *rows = rows.narrow(|_, _| passing.next().expect("each chunk has a mask"));
        }
        let ids = &storage.table(table).ids;
        for (ty, target) in &self.targets {
            let relation = storage.edges.of(*ty);
            *rows = rows.filter(|row| relation.has(ids[row], *target));
        }
    }

    /// The sources of the target that has the fewest, unless the filter passes fewer rows still.
    /// A target's sources are not counted anywhere, so the lists are walked in step.
    fn fewest_sources(&self, storage: &Storage<O>, cache: &mut TableCache) -> Option<Vec<Entity>> {
        /// A list this short is not worth a visit to each table.
        const FEW: usize = 256;
        let walk = |(ty, target): &(TypeId, Entity)| {
            (storage.edges.of(*ty).others(End::Target, *target), Vec::new())
        };
        let mut walks: SmallVec<[_; 2]> = self.targets.iter().map(walk).collect();
        let mut rows = usize::MAX;
        for step in 0.. {
            if step == FEW {
                let tables = cache.tables(&self.filter, &storage.tables).iter();
                rows = tables.map(|table| storage.table(*table).ids.len()).sum();
            }
            if step > rows {
                break;
            }
            for (sources, found) in &mut walks {
                match sources.next() {
                    Some(source) => found.push(source),
                    None => return Some(std::mem::take(found)),
                }
            }
        }
        None
    }
}

/// Rows by position, which hold until the world next changes.
#[derive(Clone, Default)]
pub struct Matches(pub Vec<(TableId, Selection)>);

impl Matches {
    /// The rows of those of `ids` that are alive, once each.
    pub fn of<'a, O>(storage: &Storage<O>, ids: impl IntoIterator<Item = &'a Entity>) -> Self {
        let mut chunks = Chunks::default();
        for at in ids.into_iter().filter_map(|id| storage.entities.locate(*id)) {
            chunks.add_row(at);
        }
        chunks.into_matches()
    }

    /// How many rows there are.
    pub fn count(&self) -> usize {
        self.0.iter().map(|(_, rows)| rows.len()).sum()
    }

    /// How many pieces its selections have.
    pub fn count_pieces(&self) -> usize {
        self.0.iter().map(|(_, rows)| rows.pieces().len()).sum()
    }

    /// The rows that are in either.
    pub fn union(self, other: &Self) -> Self {
        if self.0.is_empty() {
            return other.clone();
        }
        if other.0.is_empty() {
            return self;
        }
        let mut chunks = Chunks::default();
        chunks.add_matches(&self);
        chunks.add_matches(other);
        chunks.into_matches()
    }

    /// The entity in each row.
    pub fn ids<O: Object>(&self, storage: &Storage<O>) -> Ids {
        let mut ids = Ids::with_capacity(self.count());
        for (table, rows) in &self.0 {
            rows.gather(&storage.table(*table).ids, &mut ids);
        }
        ids
    }

    /// A copy of one field, with blanks where a row lacks the type.
    pub fn column<O: Object>(&self, storage: &Storage<O>, ty: TypeId, field: usize) -> Column<O> {
        let mut column = Column::new(storage.kinds(ty)[field]);
        column.reserve(self.count());
        for (table, rows) in &self.0 {
            match storage.place_at(Location { table: *table, row: 0 }, ty) {
                Some(first) => column.gather(&storage.columns(first)[field], rows),
                None => column.push_blanks(rows.len()),
            }
        }
        column
    }
}

//! Where entities and their components live: a table per set of types, a vector per field.

mod buffer;
mod column;
mod copying;
mod cycles;
mod depths;
mod edge_values;
mod edges;
mod entities;
mod entity_state;
mod id;
#[cfg(test)]
mod invariants;
pub mod kind;
mod lag;
mod lazy_copy;
pub mod room;
mod rows;
mod selection;
mod shared;
mod simd;
mod slot_map;
mod spare_ids;
mod sparse;
mod store;
mod table;
#[cfg(test)]
pub(crate) mod tests;
mod value;
mod walks;

pub use buffer::{Buffer, Ids};
pub use column::Column;
pub use cycles::{NewEdges, has_cycle};
pub use edges::{Edges, End, Link, LinkedRow, Relation, Rules};
pub use entities::{Entities, Location, MAX_ENTITIES};
pub use id::{Entity, TableId, TypeId};
pub use kind::Kind;
pub use lag::{Lag, RowMove};
pub use lazy_copy::{LazyCopies, LazyCopy};
pub use selection::{CHUNK, Piece, Selection, bits};
pub use shared::Shared;
pub use simd::{mask_of, prefetch, prefetch_address, vectorised};
pub use slot_map::SlotMap;
pub use spare_ids::{IdPatch, SpareIds};
pub use sparse::SparseSet;
pub use store::{Place, Store, TypeStorage};
pub use table::{Table, Types};
pub use value::{Cell, Object, Row, row_of, same_row};

use rustc_hash::FxHashMap;
use std::rc::Rc;

/// About what one entity's slot, id, stamps and entries in lists take.
const BOOKKEEPING_BYTES: usize = 64;

/// All of a world's entities, components and edges. It tells nobody of a change.
pub struct Storage<O> {
    pub entities: Entities,
    pub edges: Edges,
    /// Indexed by [`TableId`]. A table stays when it becomes empty.
    pub tables: Vec<Table>,
    /// Indexed by [`TypeId`].
    pub types: Vec<TypeStorage<O>>,
    /// The table of each ascending list of types.
    by_types: Rc<FxHashMap<Types, TableId>>,
    /// The types of the last spawn, in the order given, and their table.
    last_spawned: Option<(Vec<TypeId>, TableId)>,
    /// Advances whenever a row moves or goes.
    pub version: u64,
    /// The version at which tables are next looked at for room that they no longer use.
    pub next_sweep: u64,
    /// The most bytes that the values of one row of any table take.
    pub widest_row: usize,
    /// A bound on the bytes that a change to one entity takes, however it is tracked.
    pub most_per_change: usize,
}

impl<O> Default for Storage<O> {
    fn default() -> Self {
        Self {
            entities: Entities::default(),
            edges: Edges::default(),
            tables: Vec::new(),
            types: Vec::new(),
            by_types: Rc::default(),
            last_spawned: None,
            version: 0,
            next_sweep: 0,
            widest_row: 0,
            most_per_change: BOOKKEEPING_BYTES,
        }
    }
}

impl<O: Object> Storage<O> {
    /// A copy, which shares ids and native columns with this until either writes to them. Those
    /// then move, so nothing may be keeping their addresses: call it in an outermost turn only.
    pub fn share(&self) -> Self {
        Self {
            entities: self.entities.share(),
            edges: self.edges.clone(),
            tables: self.tables.iter().map(Table::share).collect(),
            types: self.types.iter().map(TypeStorage::share).collect(),
            by_types: self.by_types.clone(),
            last_spawned: self.last_spawned.clone(),
            ..*self
        }
    }

    /// A copy of this past state, to take the place of `present`. `revived` are not alive there.
    pub fn copy_to_replace(&self, present: &Self, revived: &[Entity]) -> Self {
        let mut next = Self { version: present.version + 1, ..self.share() };
        for (index, newer) in present.types.iter().enumerate().skip(self.types.len()) {
            let ty = TypeId::from_index(index);
            if present.edges.is_relation(ty) {
                let (rules, fields) = (present.edges.of(ty).rules, &newer.edge_fields);
                next.add_relation(rules, fields.kinds.clone(), fields.entity_fields.clone());
            } else {
                next.add_type(newer.kinds.clone(), newer.entity_fields.clone());
            }
        }
        next.entities.take_over_from(&present.entities, revived, next.version);
        next
    }

    /// Every live id, table by table.
    pub fn all_ids(&self) -> Ids {
        let mut ids = Ids::with_capacity(self.entities.alive());
        for table in &self.tables {
            ids.extend_from_slice(&table.ids);
        }
        ids
    }

    /// The ids of the table that has this index. The collector may have emptied the world of tables.
    pub fn ids_in(&self, table: usize) -> &[Entity] {
        self.tables.get(table).map_or(&[], |table| &table.ids[..])
    }

    /// The bytes in use, without spare capacity.
    pub fn memory(&self) -> usize {
        let columns: usize = self.all_columns().map(Column::memory).sum();
        columns
            + self.edges.memory()
            + self.entities.memory()
            + self.entities.alive() * size_of::<Entity>()
    }
}

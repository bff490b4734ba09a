//! Tables, and how the table of a set of types is found or made.

use super::{
    BOOKKEEPING_BYTES, Column, Entity, Ids, Object, Place, Shared, Storage, Store, TableId, TypeId,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;

/// A list of types, which is short as a rule.
pub type Types = SmallVec<[TypeId; 6]>;

/// The entities that have one exact set of types.
pub struct Table {
    /// The types that each of its entities has, in ascending order.
    pub types: Rc<[TypeId]>,
    /// For each of `types`, which of that type's stores holds this table's values.
    stores: Rc<[u32]>,
    /// The entity in each row.
    pub ids: Shared<Ids>,
    /// The most rows that it has had when one left, since [`Storage::trim_table`] last looked.
    pub(super) peak: usize,
    /// The table reached by adding or removing one type.
    neighbours: FxHashMap<TypeId, TableId>,
    /// The entry of `neighbours` that was last asked for.
    last_neighbour: Option<(TypeId, TableId)>,
}

impl Table {
    /// See [`Storage::share`].
    pub(super) fn share(&self) -> Self {
        Self {
            types: self.types.clone(),
            stores: self.stores.clone(),
            ids: self.ids.share(),
            peak: self.peak,
            // They are found again as they are needed.
            neighbours: FxHashMap::default(),
            last_neighbour: self.last_neighbour,
        }
    }

    /// Which of the stores of `ty` belongs to this table, if the table has the type.
    #[inline(always)]
    pub fn store_of(&self, ty: TypeId) -> Option<usize> {
        let at = self.types.iter().position(|present| *present == ty)?;
        Some(self.stores[at] as usize)
    }

    /// Whether its entities have `ty`.
    #[inline]
    pub fn has(&self, ty: TypeId) -> bool {
        // Quicker than `contains`, which is made for long lists.
        self.store_of(ty).is_some()
    }

    /// Where each type of `row` is stored.
    #[inline]
    pub fn places(&self, row: u32) -> impl Iterator<Item = Place> {
        self.types.iter().zip(&self.stores[..]).map(move |(&ty, &store)| Place { ty, store, row })
    }
}

impl<O: Object> Storage<O> {
    #[inline]
    pub fn table(&self, table: TableId) -> &Table {
        &self.tables[table.index()]
    }

    /// The table of a live entity.
    #[inline(always)]
    pub fn table_of(&self, entity: Entity) -> Option<&Table> {
        Some(self.table(self.entities.locate(entity)?.table))
    }

    /// The table of these ascending types, if there is one.
    pub fn find_table(&self, types: &[TypeId]) -> Option<TableId> {
        self.by_types.get(types).copied()
    }

    /// [`Self::table_for`], quick when a program spawns many alike.
    #[inline(always)]
    pub fn table_to_spawn(&mut self, types: impl Iterator<Item = TypeId> + Clone) -> TableId {
        if let Some((last, table)) = &self.last_spawned
            && types.clone().eq(last.iter().copied())
        {
            return *table;
        }
        let table = self.table_for(types.clone().collect());
        self.last_spawned = Some((types.collect(), table));
        table
    }

    /// The table of exactly these types, which may be in any order and repeat.
    #[inline]
    pub fn table_for(&mut self, mut types: Types) -> TableId {
        if !types.is_sorted_by(|a, b| a < b) {
            types.sort_unstable();
            types.dedup();
        }
        match self.by_types.get(&types) {
            Some(table) => *table,
            None => self.add_table(types),
        }
    }

    #[cold]
    fn add_table(&mut self, types: Types) -> TableId {
        let table = TableId::from_index(self.tables.len());
        let mut stores = Vec::new();
        for ty in &types {
            let storage = &mut self.types[ty.index()];
            stores.push(storage.stores.len() as u32);
            let columns = Column::for_kinds(&storage.kinds).into();
            storage.stores.push(Store { table, columns });
        }
        // A change to an entity may be one to an edge, so a row counts one value of each relation.
        let bytes_of = |ty: &TypeId| self.value_bytes(*ty) + self.edge_value_bytes(*ty);
        self.widest_row = self.widest_row.max(types.iter().map(bytes_of).sum());
        // The row, its shadow, and the two values of a logged change.
        self.most_per_change = BOOKKEEPING_BYTES + 4 * self.widest_row;
        Rc::make_mut(&mut self.by_types).insert(types.clone(), table);
        self.tables.push(Table {
            types: types[..].into(),
            stores: stores.into(),
            ids: Shared::new(Ids::default()),
            peak: 0,
            neighbours: FxHashMap::default(),
            last_neighbour: None,
        });
        table
    }

    /// The table like `from`, with each of `flipped` added if absent and removed if present.
    #[inline(always)]
    pub fn table_beside(&mut self, from: TableId, flipped: &[TypeId]) -> TableId {
        match (flipped, self.table(from).last_neighbour) {
            ([ty], Some((last, to))) if *ty == last => to,
            _ => self.find_table_beside(from, flipped),
        }
    }

    #[inline(never)]
    fn find_table_beside(&mut self, from: TableId, flipped: &[TypeId]) -> TableId {
        let table = &mut self.tables[from.index()];
        if let [ty] = flipped
            && let Some(to) = table.neighbours.get(ty)
        {
            table.last_neighbour = Some((*ty, *to));
            return *to;
        }
        let kept = table.types.iter().filter(|ty| !flipped.contains(ty));
        let types = kept.chain(flipped.iter().filter(|ty| !table.has(**ty))).copied().collect();
        let to = self.table_for(types);
        if let [ty] = flipped {
            self.tables[from.index()].neighbours.insert(*ty, to);
        }
        to
    }
}

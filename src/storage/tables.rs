//! Tables, and the moves of rows between them.

use super::{Column, Edges, Entities, Entity, Ids, Kind, Location, Object, Row, TableId, TypeId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub type Types = SmallVec<[TypeId; 6]>;

/// For one entity's slot, id, stamps and entries in lists.
const BOOKKEEPING_BYTES: usize = 64;

/// The entities that have one exact set of types.
#[derive(Clone)]
pub struct Table {
    /// Ascending.
    pub types: Box<[TypeId]>,
    /// For each of `types`, which of that type's stores holds this table's values.
    stores: Box<[u32]>,
    pub ids: Ids,
    /// The table reached by adding or removing one type.
    neighbours: FxHashMap<TypeId, TableId>,
    /// The one of them last asked for.
    last_neighbour: Option<(TypeId, TableId)>,
}

impl Table {
    #[inline(always)]
    pub fn store_of(&self, ty: TypeId) -> Option<usize> {
        let at = self.types.iter().position(|own| *own == ty)?;
        Some(self.stores[at] as usize)
    }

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

/// One type's columns in one table. A tag's store has none.
#[derive(Clone)]
pub struct Store<O> {
    pub table: TableId,
    pub columns: Vec<Column<O>>,
}

#[derive(Clone)]
pub struct TypeStorage<O> {
    pub kinds: Box<[Kind]>,
    /// The fields that hold ids.
    pub entity_fields: Vec<usize>,
    pub stores: Vec<Store<O>>,
    /// The size of one value.
    bytes: usize,
}

/// Where one component of one entity is. It holds while [`Storage::version`] stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub ty: TypeId,
    pub store: u32,
    pub row: u32,
}

#[derive(Clone)]
pub struct Storage<O> {
    pub entities: Entities,
    pub edges: Edges,
    pub tables: Vec<Table>,
    pub types: Vec<TypeStorage<O>>,
    by_types: FxHashMap<Types, TableId>,
    last_spawned: Option<(Vec<TypeId>, TableId)>,
    /// Advances whenever a row moves or goes.
    pub version: u64,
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
            by_types: FxHashMap::default(),
            last_spawned: None,
            version: 0,
            widest_row: 0,
            most_per_change: BOOKKEEPING_BYTES,
        }
    }
}

impl<O: Object> Storage<O> {
    pub fn add_type(&mut self, kinds: Box<[Kind]>, entity_fields: Vec<usize>) -> TypeId {
        let bytes = kinds.iter().map(|kind| kind.width().unwrap_or(size_of::<O>())).sum();
        self.types.push(TypeStorage { kinds, entity_fields, stores: Vec::new(), bytes });
        TypeId::from_index(self.types.len() - 1)
    }

    #[inline(always)]
    pub fn table(&self, table: TableId) -> &Table {
        &self.tables[table.index()]
    }

    #[inline(always)]
    pub fn table_of(&self, entity: Entity) -> Option<&Table> {
        Some(self.table(self.entities.locate(entity)?.table))
    }

    #[inline]
    pub fn kinds(&self, ty: TypeId) -> &[Kind] {
        &self.types[ty.index()].kinds
    }

    #[inline]
    pub fn value_bytes(&self, ty: TypeId) -> usize {
        self.types[ty.index()].bytes
    }

    /// How many entities have `ty`.
    pub fn count_of(&self, ty: TypeId) -> usize {
        self.stores(ty).iter().map(|store| self.table(store.table).ids.len()).sum()
    }

    /// About how many entities of these types fit where despawned ones were.
    pub fn vacated_rows(&self, mut types: Types) -> usize {
        types.sort_unstable();
        let ids = self.find_table(&types).map(|table| &self.table(table).ids);
        ids.map_or(0, |ids| ids.capacity() - ids.len()).min(self.entities.reusable())
    }

    #[inline]
    pub fn stores(&self, ty: TypeId) -> &[Store<O>] {
        &self.types[ty.index()].stores
    }

    #[inline(always)]
    pub fn place_at(&self, location: Location, ty: TypeId) -> Option<Place> {
        let store = self.table(location.table).store_of(ty)? as u32;
        Some(Place { ty, store, row: location.row })
    }

    #[inline(always)]
    pub fn place(&self, entity: Entity, ty: TypeId) -> Option<Place> {
        self.place_at(self.entities.locate(entity)?, ty)
    }

    /// Where the first row of a type that `table` is known to have is.
    #[inline]
    pub fn first_place(&self, table: TableId, ty: TypeId) -> Place {
        self.place_at(Location { table, row: 0 }, ty).expect("the table has the type")
    }

    #[inline(always)]
    pub fn columns(&self, place: Place) -> &[Column<O>] {
        &self.types[place.ty.index()].stores[place.store as usize].columns
    }

    #[inline(always)]
    pub fn columns_mut(&mut self, place: Place) -> &mut [Column<O>] {
        &mut self.types[place.ty.index()].stores[place.store as usize].columns
    }

    /// A cell of a 64-bit field.
    #[inline(always)]
    pub fn word_mut(&mut self, place: Place, field: usize) -> Option<&mut u64> {
        let store = self.types.get_mut(place.ty.index())?.stores.get_mut(place.store as usize)?;
        match store.columns.get_mut(field)? {
            Column::W8(words) => words.get_mut(place.row as usize),
            _ => None,
        }
    }

    #[inline]
    pub fn read(&self, place: Place) -> Row<O> {
        Column::row(self.columns(place), place.row as usize)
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
            storage.stores.push(Store { table, columns: Column::for_each_of(&storage.kinds) });
        }
        self.widest_row = self.widest_row.max(types.iter().map(|ty| self.value_bytes(*ty)).sum());
        // The row, its shadow, and the two values of a logged change.
        self.most_per_change = BOOKKEEPING_BYTES + 4 * self.widest_row;
        self.by_types.insert(types.clone(), table);
        let (ids, neighbours) = Default::default();
        self.tables.push(Table {
            types: types[..].into(),
            stores: stores.into(),
            ids,
            neighbours,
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

    /// Gives reserved ids their rows, and returns the first. The caller fills the columns.
    #[inline]
    pub fn add_rows(&mut self, table: TableId, ids: &[Entity]) -> Location {
        let own = &mut self.tables[table.index()].ids;
        let first = Location { table, row: own.len() as u32 };
        match ids {
            [entity] => own.push(*entity),
            _ => own.extend_from_slice(ids),
        }
        self.entities.place(ids, first);
        first
    }

    /// Moves a row to the end of `to`, or drops it. The last row of its table takes its place.
    ///
    /// The caller fills the columns of types that the row gains. `each` is told of every type that
    /// it had, and of the store that this went to.
    #[inline]
    pub fn move_row(
        &mut self,
        from: Location,
        to: Option<TableId>,
        mut each: impl FnMut(Place, Option<usize>),
    ) {
        self.version += 1;
        let row = from.row as usize;
        for place in self.tables[from.table.index()].places(from.row) {
            let stores = &mut self.types[place.ty.index()].stores;
            let target = to.and_then(|to| self.tables[to.index()].store_of(place.ty));
            if let Some(target) = target {
                let [source, target] = stores
                    .get_disjoint_mut([place.store as usize, target])
                    .expect("the row changes table");
                for (source, target) in source.columns.iter_mut().zip(&mut target.columns) {
                    source.move_to(row, target);
                }
            } else {
                let columns = &mut stores[place.store as usize].columns;
                columns.iter_mut().for_each(|column| column.swap_remove(row));
            }
            each(place, target);
        }
        let ids = &mut self.tables[from.table.index()].ids;
        let entity = ids.swap_remove(row);
        if let Some(filler) = ids.get(row) {
            self.entities.relocate(*filler, from);
        }
        match to {
            Some(table) => {
                let ids = &mut self.tables[table.index()].ids;
                self.entities.relocate(entity, Location { table, row: ids.len() as u32 });
                ids.push(entity);
            }
            None => self.entities.release(entity),
        }
    }

    /// The table of these ascending types, if there is one.
    pub fn find_table(&self, types: &[TypeId]) -> Option<TableId> {
        self.by_types.get(types).copied()
    }

    /// A copy of this past state, to take the place of `present`. `revived` are not alive there.
    pub fn copy_to_replace(&self, present: &Self, revived: &[Entity]) -> Self {
        let mut next = Self { version: present.version + 1, ..self.clone() };
        for TypeStorage { kinds, entity_fields, .. } in &present.types[self.types.len()..] {
            let ty = next.add_type(kinds.clone(), entity_fields.clone());
            if present.edges.is_relation(ty) {
                next.edges.add_relation(ty, present.edges.of(ty).rules);
            }
        }
        next.entities.take_over_from(&present.entities, revived, next.version);
        next
    }

    /// A copy of each field of `ty`, over all its stores.
    pub fn whole_columns(&self, ty: TypeId) -> Vec<Column<O>> {
        let mut whole = Column::for_each_of(self.kinds(ty));
        whole.iter_mut().for_each(|column| column.reserve(self.count_of(ty)));
        for store in self.stores(ty) {
            whole.iter_mut().zip(&store.columns).for_each(|(to, from)| to.push_tail(from, 0));
        }
        whole
    }

    /// Every live id, table by table.
    pub fn all_ids(&self) -> Ids {
        let mut ids = Ids::with_capacity(self.entities.alive());
        self.tables.iter().for_each(|table| ids.extend_from_slice(&table.ids));
        ids
    }

    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        self.types.iter().flat_map(|ty| &ty.stores).flat_map(|store| &store.columns)
    }

    pub fn memory(&self) -> usize {
        let columns: usize = self.all_columns().map(Column::memory).sum();
        columns
            + self.edges.memory()
            + self.entities.memory()
            + self.entities.alive() * size_of::<Entity>()
    }
}

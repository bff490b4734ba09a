//! Stores, which hold one type's values in one table, and how a component is found in them.

use super::edge_values::EdgeFields;
use super::{Column, Entity, Kind, Location, Object, Row, Shared, Storage, TableId, TypeId};

/// One type's columns in one table. A tag's store has none.
pub struct Store<O> {
    pub table: TableId,
    pub columns: Shared<[Column<O>]>,
}

/// One type's layout, and its values in every table that has it.
pub struct TypeStorage<O> {
    /// How each field is stored.
    pub kinds: Box<[Kind]>,
    /// The fields that hold ids.
    pub entity_fields: Vec<usize>,
    /// A store for each table that has the type, in the order in which the tables were made.
    pub stores: Vec<Store<O>>,
    /// What a relation keeps on its edges.
    pub(super) edge_fields: EdgeFields<O>,
    /// The size of one value.
    bytes: usize,
}

impl<O: Object> TypeStorage<O> {
    /// See [`Storage::share`].
    pub(super) fn share(&self) -> Self {
        let share = |store: &Store<O>| Store { table: store.table, columns: store.columns.share() };
        Self {
            kinds: self.kinds.clone(),
            entity_fields: self.entity_fields.clone(),
            stores: self.stores.iter().map(share).collect(),
            edge_fields: self.edge_fields.clone(),
            bytes: self.bytes,
        }
    }
}

/// Where one component of one entity is. It holds while [`Storage::version`] stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub ty: TypeId,
    /// A position among the stores of `ty`.
    pub store: u32,
    pub row: u32,
}

impl<O: Object> Storage<O> {
    /// Registers a type whose fields have these kinds. `entity_fields` are those that hold ids.
    pub fn add_type(&mut self, kinds: Box<[Kind]>, entity_fields: Vec<usize>) -> TypeId {
        let bytes = kinds.iter().map(|kind| kind.width().unwrap_or(size_of::<O>())).sum();
        let edge_fields = EdgeFields::new(Box::default(), Box::default());
        self.types.push(TypeStorage {
            kinds,
            entity_fields,
            stores: Vec::new(),
            edge_fields,
            bytes,
        });
        TypeId::from_index(self.types.len() - 1)
    }

    /// How each field of `ty` is stored.
    #[inline]
    pub fn kinds(&self, ty: TypeId) -> &[Kind] {
        &self.types[ty.index()].kinds
    }

    /// The size of one value of `ty`.
    #[inline]
    pub fn value_bytes(&self, ty: TypeId) -> usize {
        self.types[ty.index()].bytes
    }

    /// How many entities have `ty`.
    pub fn count_of(&self, ty: TypeId) -> usize {
        self.stores(ty).iter().map(|store| self.table(store.table).ids.len()).sum()
    }

    /// The stores of `ty`, one for each table that has it.
    #[inline]
    pub fn stores(&self, ty: TypeId) -> &[Store<O>] {
        &self.types[ty.index()].stores
    }

    /// Where a row's component of type `ty` is, if it has one.
    #[inline(always)]
    pub fn place_at(&self, location: Location, ty: TypeId) -> Option<Place> {
        let store = self.table(location.table).store_of(ty)? as u32;
        Some(Place { ty, store, row: location.row })
    }

    /// Where an entity's component of type `ty` is, if it is alive and has one.
    #[inline(always)]
    pub fn place(&self, entity: Entity, ty: TypeId) -> Option<Place> {
        self.place_at(self.entities.locate(entity)?, ty)
    }

    /// Where the first row of a type that `table` is known to have is.
    #[inline]
    pub fn first_place(&self, table: TableId, ty: TypeId) -> Place {
        self.place_at(Location { table, row: 0 }, ty).expect("the table has the type")
    }

    /// The columns of the store that `place` is in.
    #[inline]
    pub fn columns(&self, place: Place) -> &[Column<O>] {
        &self.types[place.ty.index()].stores[place.store as usize].columns
    }

    /// The columns of the store that `place` is in, for writing. They move if they were shared.
    #[inline]
    pub fn columns_mut(&mut self, place: Place) -> &mut [Column<O>] {
        &mut self.types[place.ty.index()].stores[place.store as usize].columns
    }

    /// A cell of a 64-bit field.
    #[inline(always)]
    pub fn word(&self, place: Place, field: usize) -> Option<u64> {
        let store = self.types.get(place.ty.index())?.stores.get(place.store as usize)?;
        match store.columns.get(field)? {
            Column::W8(words) => words.get(place.row as usize).copied(),
            _ => None,
        }
    }

    /// A cell of a 64-bit field for writing, unless it is shared with a checkpoint.
    #[inline(always)]
    pub fn word_mut(&mut self, place: Place, field: usize) -> Option<&mut u64> {
        let store = self.types.get_mut(place.ty.index())?.stores.get_mut(place.store as usize)?;
        match store.columns.if_private()?.get_mut(field)? {
            Column::W8(words) => words.get_mut(place.row as usize),
            _ => None,
        }
    }

    /// A copy of the component at `place`.
    #[inline]
    pub fn read(&self, place: Place) -> Row<O> {
        Column::row(self.columns(place), place.row as usize)
    }

    /// A copy of each field of `ty`, over all its stores.
    pub fn whole_columns(&self, ty: TypeId) -> Vec<Column<O>> {
        let mut whole = Column::for_kinds(self.kinds(ty));
        for column in &mut whole {
            column.reserve(self.count_of(ty));
        }
        for store in self.stores(ty) {
            for (to, from) in whole.iter_mut().zip(store.columns.iter()) {
                to.push_tail(from, 0);
            }
        }
        whole
    }

    /// The entities that have `ty`, in the order of [`Self::whole_columns`].
    pub fn ids_having(&self, ty: TypeId) -> Vec<Entity> {
        self.stores(ty)
            .iter()
            .flat_map(|store| self.table(store.table).ids.iter().copied())
            .collect()
    }

    /// Every column of every store and of every relation.
    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        let stores = self.types.iter().flat_map(|ty| &ty.stores);
        let of_edges = self.types.iter().flat_map(|ty| &ty.edge_fields.columns);
        stores.flat_map(|store| store.columns.iter()).chain(of_edges)
    }
}

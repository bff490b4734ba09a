//! Adding rows to tables, moving them between tables and dropping them.

use super::{Entity, Location, Object, Place, Storage, TableId, TypeStorage, Types};

impl<O: Object> TypeStorage<O> {
    /// Moves the values at `from` to the end of the store `to`, or drops them.
    #[inline(always)]
    fn move_values(&mut self, from: Place, to: Option<usize>) {
        let (store, row) = (from.store as usize, from.row as usize);
        let Some(to) = to else {
            for column in self.stores[store].columns.iter_mut() {
                column.swap_remove(row);
            }
            return;
        };
        let [source, target] =
            self.stores.get_disjoint_mut([store, to]).expect("the row changes table");
        let (sources, targets) = (&mut *source.columns, &mut *target.columns);
        for (source, target) in sources.iter_mut().zip(targets) {
            source.move_to(row, target);
        }
    }
}

impl<O: Object> Storage<O> {
    /// Gives reserved ids their rows, and returns the first. The caller fills the columns.
    #[inline]
    pub fn add_rows(&mut self, table: TableId, ids: &[Entity]) -> Location {
        debug_assert!(self.has_even_columns(table), "a table's columns and ids have one length");
        let table_ids = &mut *self.tables[table.index()].ids;
        let first = Location { table, row: table_ids.len() as u32 };
        match ids {
            [entity] => table_ids.push(*entity),
            _ => table_ids.extend_from_slice(ids),
        }
        self.entities.place(ids, first);
        first
    }

    /// Moves a row to the end of `to`, or drops it. The last row of its table takes its place.
    ///
    /// The caller fills the columns of types that the row gains. `on_moved` is told of every type
    /// that it had, and of the store that this went to.
    #[inline]
    pub fn move_row(
        &mut self,
        from: Location,
        to: Option<TableId>,
        mut on_moved: impl FnMut(Place, Option<usize>),
    ) {
        debug_assert!(
            self.has_even_columns(from.table),
            "a table's columns and ids have one length"
        );
        debug_assert_eq!(
            self.entities.locate(self.table(from.table).ids[from.row as usize]),
            Some(from),
            "a row and its slot point at each other"
        );
        self.version += 1;
        let row = from.row as usize;
        let places = self.tables[from.table.index()].places(from.row);
        match to.map(|to| &self.tables[to.index()]) {
            Some(target_table) => {
                for place in places {
                    let target = target_table.store_of(place.ty);
                    self.types[place.ty.index()].move_values(place, target);
                    on_moved(place, target);
                }
            }
            None => {
                for place in places {
                    self.types[place.ty.index()].move_values(place, None);
                    on_moved(place, None);
                }
            }
        }
        let table = &mut self.tables[from.table.index()];
        let ids = &mut *table.ids;
        table.peak = table.peak.max(ids.len());
        let entity = ids.swap_remove(row);
        if let Some(filler) = ids.get(row) {
            self.entities.relocate(*filler, from);
        }
        match to {
            Some(table) => {
                let ids = &mut *self.tables[table.index()].ids;
                self.entities.relocate(entity, Location { table, row: ids.len() as u32 });
                ids.push(entity);
            }
            None => self.entities.release(entity),
        }
    }

    /// Frees most of a table's room, if it has not used a quarter of it since the last call. Gives
    /// the number of rows that it then still has room for.
    pub fn trim_table(&mut self, table: TableId) -> Option<usize> {
        /// The room of so few rows is not worth freeing.
        const FEW_ROWS: usize = 64;
        let table = &mut self.tables[table.index()];
        let needed = std::mem::take(&mut table.peak).max(table.ids.len());
        let ids = table.ids.if_private()?;
        if ids.capacity() <= FEW_ROWS.max(4 * needed) {
            return None;
        }
        ids.shrink_to(needed);
        for place in table.places(0) {
            let store = &mut self.types[place.ty.index()].stores[place.store as usize];
            for column in store.columns.if_private().into_iter().flatten() {
                column.shrink_to(needed);
            }
        }
        Some(needed)
    }

    /// About how many entities of these types fit where despawned ones were.
    pub fn vacated_rows(&self, mut types: Types) -> usize {
        types.sort_unstable();
        let ids = self.find_table(&types).map(|table| &self.table(table).ids);
        // A copy of what is shared has room only for the rows in use.
        let spare_rows =
            ids.filter(|ids| !ids.is_shared()).map_or(0, |ids| ids.capacity() - ids.len());
        spare_rows.min(self.entities.reusable())
    }

    /// Whether a table's columns are as long as its list of ids. No entity is visited.
    fn has_even_columns(&self, table: TableId) -> bool {
        let table = self.table(table);
        let mut columns = table.places(0).flat_map(|place| self.columns(place));
        columns.all(|column| column.len() == table.ids.len())
    }
}

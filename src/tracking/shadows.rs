//! Copies of one type's values as they were last logged, from which changes get their old values.

use crate::shortcuts;
use crate::storage::{Column, Kind, Object, Place, Selection, Store};

/// Where the rows of one store were before a restore rearranged them.
pub struct StoreOrigin {
    /// The store that held them.
    pub store: usize,
    /// The new and the old row of each that moved.
    pub moves: Vec<(usize, usize)>,
}

/// A shadow for each store of a type. Its rows follow those of the store.
///
/// One shadow may be omitted while it equals its store. A simulation that rewrites whole columns
/// at each tick then never copies one: the columns that it replaces become the shadow.
pub struct Shadows<O> {
    kinds: Box<[Kind]>,
    /// By store. The list ends early if the last stores have never had a row.
    columns: Vec<Vec<Column<O>>>,
    /// The store whose shadow is omitted.
    omitted: Option<usize>,
    /// A store in which every row is known to differ from its shadow.
    wholly_changed: Option<usize>,
}

impl<O: Object> Shadows<O> {
    /// Copies `stores`, whose fields have these kinds.
    pub fn new(kinds: &[Kind], stores: &[Store<O>]) -> Self {
        let columns = stores.iter().map(|store| store.columns.to_vec()).collect();
        Self { kinds: kinds.into(), columns, omitted: None, wholly_changed: None }
    }

    /// The shadow of one store.
    #[inline]
    pub fn of(&self, store: usize) -> &[Column<O>] {
        debug_assert!(self.omitted != Some(store), "a shadow is rebuilt before it is used");
        &self.columns[store]
    }

    /// The shadow of one store, which is made empty if the store is new.
    #[inline]
    pub fn of_mut(&mut self, store: usize) -> &mut [Column<O>] {
        debug_assert!(self.omitted != Some(store), "a shadow is rebuilt before it is used");
        self.extend_to(store);
        &mut self.columns[store]
    }

    #[inline]
    fn extend_to(&mut self, store: usize) {
        if self.columns.len() <= store {
            self.columns.resize_with(store + 1, || Column::for_kinds(&self.kinds));
        }
    }

    /// Every column of every shadow.
    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        self.columns.iter().flatten()
    }

    /// The store whose shadow is omitted, if there is one.
    #[inline]
    pub fn omitted(&self) -> Option<usize> {
        self.omitted
    }

    /// Whether [`Self::omit`] may be called.
    pub fn can_omit(&self) -> bool {
        shortcuts::ENABLED && self.omitted.is_none()
    }

    /// Gives a shadow away, and from now on counts it as equal to its store.
    pub fn omit(&mut self, store: usize) -> Vec<Column<O>> {
        self.omitted = Some(store);
        std::mem::take(&mut self.columns[store])
    }

    /// Copies the omitted shadow from its store. Called before the storage changes in any way but
    /// [`Self::exchanged`].
    pub fn rebuild(&mut self, stores: &[Store<O>]) {
        self.wholly_changed = None;
        if let Some(store) = self.omitted.take() {
            self.columns[store] = stores[store].columns.to_vec();
        }
    }

    /// The store in which every row is known to differ from its shadow. Only one scan is told.
    pub fn take_wholly_changed(&mut self) -> Option<usize> {
        self.wholly_changed.take()
    }

    /// Called when whole columns of a store have been replaced. `columns` are those that it has
    /// now, and `displaced` the replaced ones, each with its field.
    pub fn exchanged(
        &mut self,
        store: usize,
        columns: &[Column<O>],
        mut displaced: Vec<(usize, Column<O>)>,
        all_changed: bool,
    ) {
        if self.wholly_changed == Some(store) {
            self.wholly_changed = None;
        }
        if self.omitted != Some(store) {
            return;
        }
        let mut shadow = Vec::with_capacity(columns.len());
        for (field, column) in columns.iter().enumerate() {
            match displaced.iter().position(|(replaced, _)| *replaced == field) {
                Some(at) => shadow.push(displaced.swap_remove(at).1),
                None => shadow.push(column.clone()),
            }
        }
        self.columns[store] = shadow;
        self.omitted = None;
        self.wholly_changed = all_changed.then_some(store);
    }

    /// Copies the rows that a store has gained: those of its `columns` from `first` on.
    #[inline]
    pub fn added(&mut self, first: Place, columns: &[Column<O>]) {
        let row = first.row as usize;
        for (shadow, column) in self.of_mut(first.store as usize).iter_mut().zip(columns) {
            debug_assert_eq!(shadow.len(), row, "a shadow has the rows of its store");
            shadow.push_tail(column, row);
        }
    }

    /// Stores the logged `values`, starting at `offset`, in some rows of a shadow.
    pub fn update(&mut self, store: usize, rows: &Selection, values: &[Column<O>], offset: usize) {
        for (shadow, values) in self.of_mut(store).iter_mut().zip(values) {
            shadow.scatter(rows, values, offset);
        }
    }

    /// Moves a row to the end of the shadow `to`, or drops it, as the storage has done.
    pub fn moved(&mut self, from: Place, to: Option<usize>) {
        debug_assert!(self.omitted.is_none(), "shadows are rebuilt before a row moves");
        let store = from.store as usize;
        let row = from.row as usize;
        if let Some(to) = to {
            self.extend_to(to);
            let [source, target] = self.columns.get_disjoint_mut([store, to]).expect("two stores");
            for (source, target) in source.iter_mut().zip(target) {
                source.move_to(row, target);
            }
        } else {
            for column in &mut self.columns[store] {
                column.swap_remove(row);
            }
        }
    }

    /// Follows the rows into new stores. `origins` has `None` for a store that is empty.
    pub fn rearrange(&mut self, origins: &[Option<StoreOrigin>]) {
        debug_assert!(self.omitted.is_none(), "shadows are rebuilt before a restore");
        let mut old = std::mem::take(&mut self.columns);
        for origin in origins {
            let Some(StoreOrigin { store, moves }) = origin else {
                self.columns.push(Column::for_kinds(&self.kinds));
                continue;
            };
            let mut shadow = std::mem::take(&mut old[*store]);
            for column in &mut shadow {
                let cells: Vec<_> = moves.iter().map(|(_, from)| column.get(*from)).collect();
                for ((to, _), cell) in moves.iter().zip(&cells) {
                    column.replace(*to, cell);
                }
            }
            self.columns.push(shadow);
        }
    }

    /// Panics unless a store's shadow has its rows, with its values in all but the `written` ones.
    #[cfg(test)]
    pub fn check_invariants(
        &self,
        store: usize,
        columns: &[Column<O>],
        written: impl Fn(usize) -> bool,
    ) {
        if self.omitted == Some(store) {
            return;
        }
        let Some(shadow) = self.columns.get(store) else {
            return assert!(columns.iter().all(Column::is_empty), "a store with rows has a shadow");
        };
        assert_eq!(shadow.len(), columns.len(), "a shadow has the fields of its store");
        for (shadow, column) in shadow.iter().zip(columns) {
            assert_eq!(shadow.len(), column.len(), "a shadow has the rows of its store");
            for row in (0..column.len()).filter(|row| !written(*row)) {
                assert!(!column.differs_at(row, shadow, row), "a row that changed is stamped");
            }
        }
    }
}

//! Turns one type's stamps and structural changes into changes with old and new values.

use super::tracker::Touches;
use super::{Category, ChangeKind, Channel};
use crate::storage::room;
use crate::storage::{CHUNK, Column, Entity, Kind, Object, Place, Selection, Storage, TypeId};

type Moves = Vec<(usize, usize)>;

pub struct Feed<O> {
    pub channel: Channel<O>,
    kinds: Box<[Kind]>,
    /// By store: each row's value as last logged.
    shadows: Vec<Vec<Column<O>>>,
    /// A store whose shadow is left out, as it equals the store. A simulation that rewrites whole
    /// columns at each tick then never copies one: the columns that it replaces become the shadow.
    unshadowed: Option<usize>,
    /// A store in which every row is known to differ from its shadow.
    all_differ: Option<usize>,
    /// The count of touches at the last scan.
    touches_seen: u64,
}

impl<O: Object> Feed<O> {
    pub fn new(storage: &Storage<O>, ty: TypeId, category: Category, touches_seen: u64) -> Self {
        let kinds = storage.kinds(ty);
        let shadows = storage.stores(ty).iter().map(|store| store.columns.clone()).collect();
        Self {
            channel: Channel::new(category, kinds),
            kinds: kinds.into(),
            shadows,
            unshadowed: None,
            all_differ: None,
            touches_seen,
        }
    }

    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        self.shadows.iter().flatten().chain(self.channel.log.all_columns())
    }

    pub fn has_shortcuts(&self) -> bool {
        self.unshadowed.is_some()
    }

    /// What [`Self::end_shortcuts`] copies.
    pub fn shortcut_bytes(&self, storage: &Storage<O>, ty: TypeId) -> usize {
        let columns = self.unshadowed.map_or(&[][..], |store| &storage.stores(ty)[store].columns);
        columns.iter().map(Column::memory).sum()
    }

    /// Called before the storage changes in any way but [`Self::exchanged`].
    pub fn end_shortcuts(&mut self, storage: &Storage<O>, ty: TypeId) {
        self.all_differ = None;
        if let Some(store) = self.unshadowed.take() {
            self.shadows[store].clone_from(&storage.stores(ty)[store].columns);
        }
    }

    pub fn exchanged(
        &mut self,
        store: usize,
        columns: &[Column<O>],
        mut displaced: Vec<(usize, Column<O>)>,
        all_changed: bool,
    ) {
        self.all_differ.take_if(|own| *own == store);
        if self.unshadowed.take_if(|own| *own == store).is_some() {
            let shadow = |(field, column): (usize, &Column<O>)| match displaced
                .iter()
                .position(|(own, _)| *own == field)
            {
                Some(at) => displaced.swap_remove(at).1,
                None => column.clone(),
            };
            self.shadows[store] = columns.iter().enumerate().map(shadow).collect();
            self.all_differ = all_changed.then_some(store);
        }
    }

    #[inline]
    fn cover(&mut self, store: usize) {
        if self.shadows.len() <= store {
            self.shadows.resize_with(store + 1, || Column::for_each_of(&self.kinds));
        }
    }

    pub fn added(&mut self, storage: &Storage<O>, first: Place, ids: &[Entity]) {
        self.cover(first.store as usize);
        let (columns, row) = (storage.columns(first), first.row as usize);
        for (shadow, column) in self.shadows[first.store as usize].iter_mut().zip(columns) {
            shadow.push_tail(column, row);
        }
        if self.channel.log.category != Category::Relation {
            self.channel.log.push_added(ids, columns, row);
        }
    }

    /// Logs a removal. `written` is given if the row may hold a change that no scan has seen.
    pub fn removing(
        &mut self,
        storage: &Storage<O>,
        place: Place,
        entity: Entity,
        written: Option<&Touches>,
    ) {
        let (columns, row) = (storage.columns(place), place.row as usize);
        let (shadow, log) = (&self.shadows[place.store as usize], &mut self.channel.log);
        if let Some(touches) = written {
            let touched = touches.after(self.touches_seen, entity);
            if touched || columns.iter().zip(shadow).any(|(a, b)| a.differs_at(row, b, row)) {
                log.push(
                    ChangeKind::ValueChanged,
                    entity,
                    Some((columns, row)),
                    Some((shadow, row)),
                );
                log.set_touched(log.len() - 1, touched);
            }
        }
        if log.category != Category::Relation {
            log.push(log.category.removal(), entity, None, Some((columns, row)));
        }
    }

    pub fn moved(&mut self, from: Place, to: Option<usize>) {
        let (store, row) = (from.store as usize, from.row as usize);
        let Some(to) = to else {
            return self.shadows[store].iter_mut().for_each(|column| column.swap_remove(row));
        };
        self.cover(to);
        let [from, to] = self.shadows.get_disjoint_mut([store, to]).expect("two stores");
        from.iter_mut().zip(to).for_each(|(from, to)| from.move_to(row, to));
    }

    /// `sources` gives each new store its old one, and the new and old row of all that moved in it.
    pub fn rearrange(&mut self, sources: &[Option<(usize, Moves)>]) {
        let mut old = std::mem::take(&mut self.shadows);
        for source in sources {
            let Some((store, moves)) = source else {
                self.shadows.push(Column::for_each_of(&self.kinds));
                continue;
            };
            let mut shadow = std::mem::take(&mut old[*store]);
            for column in &mut shadow {
                let cells: Vec<_> = moves.iter().map(|(_, from)| column.get(*from)).collect();
                moves.iter().zip(&cells).for_each(|((to, _), cell)| _ = column.replace(*to, cell));
            }
            self.shadows.push(shadow);
        }
    }

    /// Logs those of the `written` rows that did change, and publishes the log.
    #[inline]
    pub fn publish(
        &mut self,
        storage: &Storage<O>,
        ty: TypeId,
        tick: u64,
        written: &[(usize, Selection)],
        touches: &Touches,
    ) -> bool {
        if !written.is_empty() {
            self.scan(storage, ty, written, touches);
        }
        self.touches_seen = touches.count;
        self.channel.publish(tick, |batch| batch.push_whole_state(storage, ty))
    }

    fn scan(
        &mut self,
        storage: &Storage<O>,
        ty: TypeId,
        written: &[(usize, Selection)],
        touches: &Touches,
    ) {
        let (log, seen) = (&mut self.channel.log, self.touches_seen);
        let (all_differ, is_alone) = (self.all_differ.take(), written.len() == 1);
        let most: usize = written.iter().map(|(_, rows)| rows.len()).sum();
        if !is_alone && room::can_spare(most * log.bytes_each()) {
            // Growing table by table would copy the log again and again, into fresh memory.
            log.reserve(most);
        }
        for (at, rows) in written {
            let (shadow, store) = (&mut self.shadows[*at], &storage.stores(ty)[*at]);
            let ids = &storage.table(store.table).ids;
            let mut changed = if all_differ == Some(*at) {
                rows.clone()
            } else {
                Column::differing(&store.columns, shadow, rows)
            };
            if touches.count > seen {
                let differing = changed.masks(ids.len());
                changed = rows.filter(|row| {
                    differing[row / CHUNK] >> (row % CHUNK) & 1 != 0
                        || touches.after(seen, ids[row])
                });
            }
            let first = log.len();
            if is_alone
                && first == 0
                && !changed.is_empty()
                && changed.len() == ids.len()
                && self.unshadowed.is_none()
            {
                // The shadow as a whole is the old values, and need not be copied.
                log.push_ids(ChangeKind::ValueChanged, ids);
                log.values.clone_from(&store.columns);
                log.old = std::mem::take(shadow);
                self.unshadowed = Some(*at);
            } else {
                log.push_changed(&changed, ids, &store.columns, shadow);
                for (shadow, new) in shadow.iter_mut().zip(&log.values) {
                    shadow.scatter(&changed, new, first);
                }
            }
            if touches.count > seen {
                for at in first..log.len() {
                    log.set_touched(at, touches.after(seen, log.entities[at]));
                }
            }
        }
    }
}

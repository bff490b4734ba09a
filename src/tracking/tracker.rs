//! All that is kept about one type while someone watches it.

#[cfg(test)]
mod invariants;
mod recorders;

use super::shadows::StoreOrigin;
use super::stamps::{Stamp, Stamps};
use super::{Counters, Recorder, Touches};
use crate::query::Matches;
use crate::storage::{
    Column, Entity, Ids, Link, Object, Place, RowMove, Selection, Storage, Table, TypeId,
};

/// Names a reader of stamps: a follower, or a type's recorder.
pub type WatcherId = u64;

/// Some rows of each of some stores of one type, in the order of the stores.
pub type Written = Vec<(usize, Selection)>;

/// How far one watcher has read.
struct Watermark {
    watcher: WatcherId,
    /// It has seen every write that has this stamp or an earlier one.
    stamp: Stamp,
    /// The value of [`Tracker::writes`] when it last asked.
    writes: usize,
    /// The entities whose writes it had yet to see at the checkpoint that it was rewound to.
    /// Stamping their rows again would show them to every watcher.
    owed: Vec<Entity>,
}

impl Watermark {
    /// Whether it is sure to have seen the last write to any row that has this stamp.
    #[inline]
    fn has_seen(&self, stamp: Stamp) -> bool {
        stamp <= self.stamp && self.owed.is_empty()
    }
}

/// The stamps of one type's rows, and how far each of its watchers has read them.
pub struct Tracker<O> {
    pub(super) ty: TypeId,
    /// The stamp that a write gets. It is above every watermark.
    now: Stamp,
    /// No row has a later stamp.
    newest: Stamp,
    /// Like `newest`, for each store.
    newest_in: Vec<Stamp>,
    /// By store. The list ends early if the last stores have never had a row.
    stamps: Vec<Stamps>,
    watermarks: Vec<Watermark>,
    /// How many times a row has been stamped.
    writes: usize,
    pub touches: Touches,
    /// There is one while the type has a subscription. Subscriptions that were rewound have
    /// another until the next tick.
    pub(super) recorders: Vec<Recorder<O>>,
}

impl<O: Object> Tracker<O> {
    /// Starts to track `ty`. The rows that it has count as never written.
    pub fn new(storage: &Storage<O>, ty: TypeId) -> Self {
        let mut tracker = Self {
            ty,
            now: 1,
            newest: 0,
            newest_in: Vec::new(),
            stamps: Vec::new(),
            watermarks: Vec::new(),
            writes: 0,
            touches: Touches::default(),
            recorders: Vec::new(),
        };
        for (at, store) in storage.stores(ty).iter().enumerate() {
            tracker.push(at, 0, storage.table(store.table).ids.len());
        }
        tracker
    }

    /// What the stamps take.
    pub fn memory(&self) -> usize {
        let of_edges = self.recorders.iter().map(|recorder| recorder.edge_writes.memory());
        of_edges.chain(self.stamps.iter().map(Stamps::memory)).sum()
    }

    /// Starts a watermark at the present.
    pub fn watch(&mut self, watcher: WatcherId) {
        let mark = Watermark { watcher, stamp: self.now, writes: self.writes, owed: Vec::new() };
        self.watermarks.push(mark);
        self.advance();
    }

    /// Drops a watermark.
    pub fn unwatch(&mut self, watcher: WatcherId) {
        if let Some(at) = self.position(watcher) {
            self.watermarks.remove(at);
            self.touches.owe(watcher, &[]);
        }
    }

    #[inline]
    fn position(&self, watcher: WatcherId) -> Option<usize> {
        self.watermarks.iter().position(|mark| mark.watcher == watcher)
    }

    /// How many times a row was stamped since `watcher` last asked.
    #[inline]
    fn unseen_writes(&self, watcher: WatcherId) -> usize {
        self.position(watcher).map_or(0, |at| self.writes.wrapping_sub(self.watermarks[at].writes))
    }

    /// A bound on how many rows were stamped since `watcher` last asked.
    #[inline]
    pub fn unseen(&self, storage: &Storage<O>, watcher: WatcherId) -> usize {
        match self.unseen_writes(watcher) {
            // Counting the rows visits every table of the type.
            few @ 0..4096 => few,
            many => many.min(storage.count_of(self.ty)),
        }
    }

    #[inline]
    fn watermark(&self, watcher: WatcherId) -> &Watermark {
        &self.watermarks[self.position(watcher).expect("a watcher of this type")]
    }

    /// Makes later writes get a higher stamp than all so far.
    fn advance(&mut self) {
        if self.now == Stamp::MAX {
            self.renumber();
        }
        self.now += 1;
    }

    /// Makes the stamps small again. Only how they compare with the watermarks matters, so each
    /// becomes the number of watermarks below it.
    #[cold]
    fn renumber(&mut self) {
        let mut marks: Vec<Stamp> = self.watermarks.iter().map(|mark| mark.stamp).collect();
        marks.sort_unstable();
        let stamps = (self.stamps.iter_mut().flat_map(Stamps::iter_mut))
            .chain(&mut self.newest_in)
            .chain(self.watermarks.iter_mut().map(|mark| &mut mark.stamp))
            .chain([&mut self.newest, &mut self.now]);
        for stamp in stamps {
            *stamp = marks.partition_point(|mark| mark < stamp) as Stamp;
        }
    }

    /// Jumps ahead, so that a test can reach the end of the stamps.
    #[cfg(test)]
    pub fn skip_to(&mut self, now: Stamp) {
        self.now = now;
    }

    /// Whether nothing was stamped since `watcher` last asked.
    #[inline]
    pub fn is_quiet(&self, watcher: WatcherId) -> bool {
        self.watermarks.iter().any(|mark| mark.watcher == watcher && mark.has_seen(self.newest))
    }

    /// The rows that were stamped since `watcher` last asked.
    #[inline]
    pub fn take_written(
        &mut self,
        storage: &Storage<O>,
        watcher: WatcherId,
        counters: &mut Counters,
    ) -> Written {
        let at = self.position(watcher).expect("a watcher of this type");
        self.watermarks[at].writes = self.writes;
        if self.watermarks[at].has_seen(self.newest) {
            return Vec::new();
        }
        let written = self.unseen_rows(storage, &self.watermarks[at], &mut counters.rows_scanned);
        self.watermarks[at].stamp = self.now;
        self.watermarks[at].owed = Vec::new();
        self.advance();
        written
    }

    /// What [`Self::take_written`] would give, without the stores that have no such row.
    pub(super) fn peek_written(&self, storage: &Storage<O>, watcher: WatcherId) -> Written {
        let mut written = self.unseen_rows(storage, self.watermark(watcher), &mut 0);
        written.retain(|(_, rows)| !rows.is_empty());
        written
    }

    /// Adds the number of stamps that it reads to `scanned`.
    #[inline]
    fn unseen_rows(&self, storage: &Storage<O>, mark: &Watermark, scanned: &mut u64) -> Written {
        let stores = self.newest_in.iter().enumerate().filter(|(_, newest)| **newest > mark.stamp);
        let stamped =
            stores.map(|(store, _)| (store, self.stamps[store].after(mark.stamp, scanned)));
        let stamped = stamped.collect();
        if mark.owed.is_empty() { stamped } else { self.with_owed(storage, stamped, &mark.owed) }
    }

    /// Adds to `stamped` the rows of those of `owed` that still have the type.
    #[cold]
    fn with_owed(&self, storage: &Storage<O>, stamped: Written, owed: &[Entity]) -> Written {
        let owed = Matches::of(storage, owed);
        let by_table = owed.union(&self.by_table(storage, stamped.into_iter())).0.into_iter();
        let in_store = |(table, rows)| Some((storage.table(table).store_of(self.ty)?, rows));
        by_table.filter_map(in_store).collect()
    }

    fn by_table(
        &self,
        storage: &Storage<O>,
        written: impl Iterator<Item = (usize, Selection)>,
    ) -> Matches {
        let stores = storage.stores(self.ty);
        Matches(written.map(|(store, rows)| (stores[store].table, rows)).collect())
    }

    /// The entity in each of these rows.
    pub(super) fn ids_in(&self, storage: &Storage<O>, written: &Written) -> Ids {
        self.by_table(storage, written.iter().cloned()).ids(storage)
    }

    /// Has `watcher` find that these rows were written, and no others. No other watcher does.
    pub(super) fn rewind(&mut self, storage: &Storage<O>, watcher: WatcherId, written: &Written) {
        let owed = self.ids_in(storage, written).to_vec();
        let writes = self.writes.wrapping_sub(owed.len());
        let at = self.position(watcher).expect("a watcher of this type");
        self.watermarks[at] = Watermark { watcher, stamp: self.now, writes, owed };
        self.advance();
    }

    /// Stamps a row whose value has been changed.
    #[inline(always)]
    pub fn written(&mut self, place: Place) {
        self.stamps[place.store as usize].mark(place.row as usize, self.now);
        self.writes = self.writes.wrapping_add(1);
        self.newest_in[place.store as usize] = self.now;
        self.newest = self.now;
    }

    /// Like [`Self::written`], for a mask per chunk of a store.
    pub fn written_masks(&mut self, store: usize, masks: &[u32]) {
        let marked = self.stamps[store].mark_masks(masks, self.now);
        if marked > 0 {
            self.writes = self.writes.wrapping_add(marked);
            self.newest_in[store] = self.now;
            self.newest = self.now;
        }
    }

    /// Called when whole columns of a store have been replaced, which `changed` these rows.
    /// `columns` are those that it has now, and `displaced` the replaced ones, each with its field.
    pub fn exchanged(
        &mut self,
        store: usize,
        columns: &[Column<O>],
        displaced: Vec<(usize, Column<O>)>,
        changed: &Selection,
    ) {
        let len = columns.first().map_or(0, Column::len);
        self.written_masks(store, &changed.masks(len));
        // Any other recorder has not been through a tick, and so omits no shadow.
        if let Some(recorder) = self.recorders.first_mut() {
            recorder.shadows.exchanged(store, columns, displaced, changed.len() == len);
        }
    }

    /// Stamps a row, and notes that it counts as changed whatever its value is.
    pub fn touched(&mut self, entity: Entity, place: Place) {
        self.touches.note(entity);
        self.written(place);
    }

    /// Appends `count` rows that have this stamp to those of a store.
    #[inline]
    fn push(&mut self, store: usize, stamp: Stamp, count: usize) {
        if self.stamps.len() <= store {
            self.stamps.resize_with(store + 1, Stamps::default);
            self.newest_in.resize(store + 1, 0);
        }
        self.stamps[store].push(stamp, count);
        self.newest_in[store] = stamp.max(self.newest_in[store]);
        self.newest = stamp.max(self.newest);
    }

    /// Called when `ids` have gained the type, in the last rows of its store, from `first` on.
    pub fn added(&mut self, storage: &Storage<O>, first: Place, ids: &[Entity]) {
        self.push(first.store as usize, self.now, ids.len());
        debug_assert_eq!(
            self.stamps[first.store as usize].len(),
            first.row as usize + ids.len(),
            "each row of a store has a stamp"
        );
        self.writes = self.writes.wrapping_add(ids.len());
        for recorder in &mut self.recorders {
            recorder.added(storage, first, ids);
        }
    }

    /// Whether a row's stamp is all that is kept of it.
    pub fn only_stamps(&self) -> bool {
        self.recorders.is_empty() && self.touches.is_empty()
    }

    /// Stands for [`Self::added`] and [`Self::moved`] where it [keeps only stamps](Self::only_stamps):
    /// a store has gained `born` rows, made these moves, and dropped the rows from `len` on.
    pub fn turned_over(&mut self, store: usize, born: usize, moves: &[RowMove], len: usize) {
        if born > 0 {
            self.push(store, self.now, born);
            self.writes = self.writes.wrapping_add(born);
        }
        self.stamps[store].close_gaps(moves, len);
    }

    /// Any change to an edge counts as a write to the relation in its source.
    fn stamp_source(&mut self, storage: &Storage<O>, link: Link) {
        self.written(storage.place(link.source, link.ty).expect("a source has its relation"));
    }

    /// Called after an edge of this relation was linked and given its value.
    pub fn edge_linked(&mut self, storage: &Storage<O>, link: Link) {
        self.stamp_source(storage, link);
        for recorder in &mut self.recorders {
            recorder.linked(storage, link);
        }
    }

    /// Called before an edge that is there is unlinked.
    pub fn edge_unlinking(&mut self, storage: &Storage<O>, link: Link) {
        self.stamp_source(storage, link);
        for recorder in &mut self.recorders {
            recorder.unlinking(storage, link);
        }
    }

    /// Called before the edge at `slot` is given a value that differs.
    pub fn edge_writing(&mut self, storage: &Storage<O>, link: Link, slot: usize) {
        self.stamp_source(storage, link);
        for recorder in &mut self.recorders {
            recorder.edge_writes.writing(link, slot, storage.edge_columns(link.ty));
        }
    }

    /// Mirrors [`Storage::move_row`].
    pub fn moved(&mut self, from: Place, to: Option<usize>) {
        let stamp = self.stamps[from.store as usize].swap_remove(from.row as usize);
        if let Some(to) = to {
            self.push(to, stamp, 1);
        }
        for recorder in &mut self.recorders {
            recorder.shadows.moved(from, to);
        }
    }

    /// Mirrors [`Storage::trim_table`].
    pub fn trim(&mut self, store: usize, rows: usize) {
        if let Some(stamps) = self.stamps.get_mut(store) {
            stamps.shrink_to(rows);
        }
        for Recorder { shadows, .. } in &mut self.recorders {
            if shadows.omitted() != Some(store) {
                shadows.of_mut(store).iter_mut().for_each(|column| column.shrink_to(rows));
            }
        }
    }

    /// See [`super::Tracking::rearrange`].
    pub(super) fn rearrange(&mut self, old: &Storage<O>, new: &Storage<O>) {
        let mut old_stamps = std::mem::take(&mut self.stamps);
        let old_newest_in = std::mem::take(&mut self.newest_in);
        let origin = |table| origin_of(self.ty, new.table(table), old);
        let origins: Vec<_> = new.stores(self.ty).iter().map(|store| origin(store.table)).collect();
        for origin in &origins {
            let Some(StoreOrigin { store, moves }) = origin else {
                self.stamps.push(Stamps::default());
                self.newest_in.push(0);
                continue;
            };
            let mut stamps = std::mem::take(&mut old_stamps[*store]);
            let moved: Vec<_> = moves.iter().map(|(_, from)| stamps.get(*from)).collect();
            for ((to, _), stamp) in moves.iter().zip(moved) {
                stamps.set(*to, stamp);
            }
            self.stamps.push(stamps);
            self.newest_in.push(old_newest_in[*store]);
        }
        for recorder in &mut self.recorders {
            recorder.shadows.rearrange(&origins);
            if recorder.edge_writes.len() > 0 {
                recorder.edge_writes.rearrange(new.edges.of(self.ty));
            }
        }
    }
}

/// Where in `old` the rows of the store of `ty` in `table` were. `None` if it has no rows.
fn origin_of<O: Object>(ty: TypeId, table: &Table, old: &Storage<O>) -> Option<StoreOrigin> {
    if table.ids.is_empty() {
        return None;
    }
    let old_table = old.table(old.find_table(&table.types)?);
    let mut moves = Vec::new();
    for (row, (entity, old_entity)) in table.ids.iter().zip(old_table.ids.iter()).enumerate() {
        if entity != old_entity {
            let old_row = old.entities.locate(*entity).expect("it is alive").row;
            moves.push((row, old_row as usize));
        }
    }
    Some(StoreOrigin { store: old_table.store_of(ty)?, moves })
}

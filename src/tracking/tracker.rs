//! All that is kept about one type while someone watches it.

#[cfg(test)]
mod invariants;

use super::batch::Subject;
use super::shadows::StoreOrigin;
use super::stamps::{Stamp, Stamps};
use super::{Category, Counters, Recorder, Touches};
use crate::storage::{
    Column, Entity, Link, Object, Place, RowMove, Selection, Storage, Table, TypeId,
};

/// Names a reader of stamps: a follower, or a type's recorder.
pub type WatcherId = u64;

/// All of a type's subscriptions share one scan, and so one watermark.
const RECORDER: WatcherId = 0;

/// How far one watcher has read.
struct Watermark {
    watcher: WatcherId,
    /// It has seen every write that has this stamp or an earlier one.
    stamp: Stamp,
    /// The value of [`Tracker::writes`] when it last asked.
    writes: usize,
}

/// The stamps of one type's rows, and how far each of its watchers has read them.
pub struct Tracker<O> {
    ty: TypeId,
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
    /// How many of the stamps since the last scan were those of additions.
    added: usize,
    pub touches: Touches,
    /// It is there while the type has a subscription.
    pub(super) recorder: Option<Recorder<O>>,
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
            added: 0,
            touches: Touches::default(),
            recorder: None,
        };
        for (at, store) in storage.stores(ty).iter().enumerate() {
            tracker.push(at, 0, storage.table(store.table).ids.len());
        }
        tracker
    }

    /// What the stamps take.
    pub fn memory(&self) -> usize {
        let of_edges = self.recorder.as_ref().map_or(0, |recorder| recorder.edge_writes.memory());
        of_edges + self.stamps.iter().map(Stamps::memory).sum::<usize>()
    }

    /// Starts a watermark at the present.
    pub fn watch(&mut self, watcher: WatcherId) {
        self.watermarks.push(Watermark { watcher, stamp: self.now, writes: self.writes });
        self.advance();
    }

    /// Drops a watermark.
    pub fn unwatch(&mut self, watcher: WatcherId) {
        if let Some(at) = self.position(watcher) {
            self.watermarks.remove(at);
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

    /// A bound on how many changes the next scan logs.
    #[inline]
    pub(super) fn unscanned(&self, storage: &Storage<O>) -> usize {
        let written = self.unseen_writes(RECORDER).saturating_sub(self.added);
        if written == 0 { 0 } else { written.min(self.unseen(storage, RECORDER)) }
    }

    #[inline]
    fn watermark(&self, watcher: WatcherId) -> Stamp {
        self.watermarks[self.position(watcher).expect("a watcher of this type")].stamp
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
        self.watermarks.iter().any(|mark| mark.watcher == watcher && self.newest <= mark.stamp)
    }

    /// The rows of each store that were stamped since `watcher` last asked.
    #[inline]
    pub fn take_written(
        &mut self,
        watcher: WatcherId,
        counters: &mut Counters,
    ) -> Vec<(usize, Selection)> {
        let at = self.position(watcher).expect("a watcher of this type");
        let since = self.watermarks[at].stamp;
        self.watermarks[at].writes = self.writes;
        if self.newest <= since {
            return Vec::new();
        }
        let stores = self.newest_in.iter().enumerate().filter(|(_, newest)| **newest > since);
        let written = stores
            .map(|(store, _)| (store, self.stamps[store].after(since, &mut counters.rows_scanned)))
            .collect();
        self.watermarks[at].stamp = self.now;
        self.advance();
        written
    }

    /// What has changed since the last tick, or may have. Some may be repeated.
    pub(super) fn unpublished(&self, storage: &Storage<O>) -> Vec<Subject> {
        let Some(recorder) = &self.recorder else { return Vec::new() };
        let log = &recorder.channel.log;
        let logged = (0..log.len()).map(|at| log.subject(at));
        let mut subjects: Vec<_> = logged.chain(recorder.edge_writes.edges()).collect();
        if log.category == Category::Component {
            let since = self.watermark(RECORDER);
            for (store, _) in self.newest_in.iter().enumerate().filter(|(_, at)| **at > since) {
                let ids = &storage.table(storage.stores(self.ty)[store].table).ids;
                let written = self.stamps[store].after(since, &mut 0);
                written.for_each(|row| subjects.push([ids[row], Entity::NONE]));
            }
        }
        subjects
    }

    /// About how long [`Self::unpublished`] is.
    pub(super) fn count_unpublished(&self, storage: &Storage<O>) -> usize {
        let Some(recorder) = &self.recorder else { return 0 };
        let log = &recorder.channel.log;
        let written =
            if log.category == Category::Component { self.unseen(storage, RECORDER) } else { 0 };
        log.len() + recorder.edge_writes.len() + written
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
        if let Some(recorder) = &mut self.recorder {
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
        self.added = self.added.wrapping_add(ids.len());
        if let Some(recorder) = &mut self.recorder {
            recorder.added(storage, first, ids);
        }
    }

    /// Whether a row's stamp is all that is kept of it.
    pub fn only_stamps(&self) -> bool {
        self.recorder.is_none() && self.touches.is_empty()
    }

    /// Stands for [`Self::added`] and [`Self::moved`] where it [keeps only stamps](Self::only_stamps):
    /// a store has gained `born` rows, made these moves, and dropped the rows from `len` on.
    pub fn turned_over(&mut self, store: usize, born: usize, moves: &[RowMove], len: usize) {
        if born > 0 {
            self.push(store, self.now, born);
            self.writes = self.writes.wrapping_add(born);
            self.added = self.added.wrapping_add(born);
        }
        self.stamps[store].close_gaps(moves, len);
    }

    /// Called before `entity` loses the type.
    pub fn removing(&mut self, storage: &Storage<O>, place: Place, entity: Entity) {
        let stamp = || self.stamps[place.store as usize].get(place.row as usize);
        let written = self.recorder.is_some() && stamp() > self.watermark(RECORDER);
        if let Some(recorder) = &mut self.recorder {
            recorder.removing(storage, place, entity, written.then_some(&self.touches));
        }
        self.touches.forget(entity);
    }

    /// Any change to an edge counts as a write to the relation in its source.
    fn stamp_source(&mut self, storage: &Storage<O>, link: Link) {
        self.written(storage.place(link.source, link.ty).expect("a source has its relation"));
    }

    /// Called after an edge of this relation was linked and given its value.
    pub fn edge_linked(&mut self, storage: &Storage<O>, link: Link) {
        self.stamp_source(storage, link);
        if let Some(recorder) = &mut self.recorder {
            recorder.linked(storage, link);
        }
    }

    /// Called before an edge that is there is unlinked.
    pub fn edge_unlinking(&mut self, storage: &Storage<O>, link: Link) {
        self.stamp_source(storage, link);
        if let Some(recorder) = &mut self.recorder {
            recorder.unlinking(storage, link);
        }
    }

    /// Called before the edge at `slot` is given a value that differs.
    pub fn edge_writing(&mut self, storage: &Storage<O>, link: Link, slot: usize) {
        self.stamp_source(storage, link);
        if let Some(recorder) = &mut self.recorder {
            recorder.edge_writes.writing(link, slot, storage.edge_columns(link.ty));
        }
    }

    /// Mirrors [`Storage::move_row`].
    pub fn moved(&mut self, from: Place, to: Option<usize>) {
        let stamp = self.stamps[from.store as usize].swap_remove(from.row as usize);
        if let Some(to) = to {
            self.push(to, stamp, 1);
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.shadows.moved(from, to);
        }
    }

    /// Mirrors [`Storage::trim_table`].
    pub fn trim(&mut self, store: usize, rows: usize) {
        if let Some(stamps) = self.stamps.get_mut(store) {
            stamps.shrink_to(rows);
        }
        if let Some(Recorder { shadows, .. }) = &mut self.recorder
            && shadows.omitted() != Some(store)
        {
            shadows.of_mut(store).iter_mut().for_each(|column| column.shrink_to(rows));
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
        if let Some(recorder) = &mut self.recorder {
            recorder.shadows.rearrange(&origins);
            if recorder.edge_writes.len() > 0 {
                recorder.edge_writes.rearrange(new.edges.of(self.ty));
            }
        }
    }

    /// The type's recorder, started if there was none.
    pub(super) fn recorder(
        &mut self,
        storage: &Storage<O>,
        category: Category,
    ) -> &mut Recorder<O> {
        if self.recorder.is_none() {
            self.watch(RECORDER);
            self.added = 0;
        }
        self.recorder
            .get_or_insert_with(|| Recorder::new(storage, self.ty, category, self.touches.count))
    }

    /// Scans and publishes. Says whether every subscription is still open.
    #[inline]
    pub(super) fn publish(
        &mut self,
        storage: &Storage<O>,
        tick: u64,
        counters: &mut Counters,
    ) -> bool {
        let Some(recorder) = &self.recorder else { return true };
        let mut written = Vec::new();
        if recorder.channel.log.category == Category::Component {
            counters.scans_run += 1;
            written = self.take_written(RECORDER, counters);
            self.added = 0;
        }
        let recorder = self.recorder.as_mut().expect("just seen");
        recorder.publish(storage, self.ty, tick, &written, &self.touches)
    }

    /// Forgets closed subscriptions, and says whether anyone still watches.
    pub(super) fn prune(&mut self) -> bool {
        if self.recorder.take_if(|recorder| !recorder.channel.prune()).is_some() {
            self.unwatch(RECORDER);
        }
        !self.watermarks.is_empty()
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

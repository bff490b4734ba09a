//! All that is kept about one type while someone watches it.

use super::stamps::{Stamp, Stamps};
use super::{Category, ChangeKind, Counters, Feed};
use crate::storage::room::rehash_bytes;
use crate::storage::{Column, Entity, Link, Object, Place, Selection, Storage, TypeId};
use rustc_hash::FxHashMap;

pub type WatcherId = u64;

/// All of a type's subscriptions share one scan, and so one watermark.
const SCANNER: WatcherId = 0;

/// Which entities were touched, and in what order. A touch is a change that no value shows.
#[derive(Default)]
pub struct Touches {
    pub count: u64,
    last: FxHashMap<Entity, u64>,
}

impl Touches {
    /// What noting one more allocates.
    pub fn growth_bytes(&self) -> usize {
        rehash_bytes::<(Entity, u64)>(self.last.len(), self.last.capacity(), 1)
    }

    /// Whether `entity` was touched after `count` had this value.
    #[inline]
    pub fn after(&self, count: u64, entity: Entity) -> bool {
        self.count > count && self.last.get(&entity).is_some_and(|last| *last > count)
    }
}

pub struct Tracker<O> {
    ty: TypeId,
    /// The stamp that a write gets. It is above every watermark.
    now: Stamp,
    newest: Stamp,
    /// By store, like `stamps`.
    newest_in: Vec<Stamp>,
    stamps: Vec<Stamps>,
    watermarks: Vec<(WatcherId, Stamp)>,
    /// How many times a row has been stamped, and like `watermarks` how many each watcher has seen.
    writes: usize,
    writes_seen: Vec<usize>,
    /// How many of the stamps since the last scan were those of additions.
    added: usize,
    pub touches: Touches,
    pub(super) feed: Option<Feed<O>>,
}

impl<O: Object> Tracker<O> {
    pub fn new(storage: &Storage<O>, ty: TypeId) -> Self {
        let (newest_in, stamps, watermarks, touches) = Default::default();
        let mut tracker = Self {
            ty,
            now: 1,
            newest: 0,
            newest_in,
            stamps,
            watermarks,
            writes: 0,
            added: 0,
            writes_seen: Vec::new(),
            touches,
            feed: None,
        };
        for (store, own) in storage.stores(ty).iter().enumerate() {
            tracker.push(store, 0, storage.table(own.table).ids.len());
        }
        tracker
    }

    pub fn memory(&self) -> usize {
        self.stamps.iter().map(Stamps::memory).sum()
    }

    /// Starts a watermark at the present.
    pub fn watch(&mut self, watcher: WatcherId) {
        self.watermarks.push((watcher, self.now));
        self.writes_seen.push(self.writes);
        self.advance();
    }

    pub fn unwatch(&mut self, watcher: WatcherId) {
        if let Some(at) = self.position(watcher) {
            self.watermarks.remove(at);
            self.writes_seen.remove(at);
        }
    }

    #[inline]
    fn position(&self, watcher: WatcherId) -> Option<usize> {
        self.watermarks.iter().position(|(own, _)| *own == watcher)
    }

    /// A bound on how many rows were stamped since `watcher` last asked.
    #[inline]
    pub fn unseen(&self, storage: &Storage<O>, watcher: WatcherId) -> usize {
        let seen = self.position(watcher).map_or(self.writes, |at| self.writes_seen[at]);
        match self.writes.wrapping_sub(seen) {
            // Counting the rows visits every table of the type.
            few @ 0..4096 => few,
            many => many.min(storage.count_of(self.ty)),
        }
    }

    /// A bound on how many changes the next scan logs.
    #[inline]
    pub(super) fn unscanned(&self, storage: &Storage<O>) -> usize {
        let seen = self.position(SCANNER).map_or(self.writes, |at| self.writes_seen[at]);
        self.writes.wrapping_sub(seen).saturating_sub(self.added).min(self.unseen(storage, SCANNER))
    }

    #[inline]
    fn watermark(&mut self, watcher: WatcherId) -> &mut Stamp {
        let found = self.watermarks.iter_mut().find(|(own, _)| *own == watcher);
        &mut found.expect("a watcher of this type").1
    }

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
        let mut marks: Vec<Stamp> = self.watermarks.iter().map(|(_, mark)| *mark).collect();
        marks.sort_unstable();
        let stamps = (self.stamps.iter_mut().flat_map(Stamps::iter_mut))
            .chain(&mut self.newest_in)
            .chain(self.watermarks.iter_mut().map(|(_, mark)| mark))
            .chain([&mut self.newest, &mut self.now]);
        stamps.for_each(|stamp| *stamp = marks.partition_point(|mark| mark < stamp) as Stamp);
    }

    #[cfg(test)]
    pub fn skip_to(&mut self, now: Stamp) {
        self.now = now;
    }

    /// Whether nothing was stamped since `watcher` last asked.
    #[inline]
    pub fn is_quiet(&self, watcher: WatcherId) -> bool {
        self.watermarks.iter().any(|(own, mark)| *own == watcher && self.newest <= *mark)
    }

    /// The rows of each store that were stamped since `watcher` last asked.
    #[inline]
    pub fn take_written(
        &mut self,
        watcher: WatcherId,
        counters: &mut Counters,
    ) -> Vec<(usize, Selection)> {
        let at = self.position(watcher).expect("a watcher of this type");
        let since = self.watermarks[at].1;
        self.writes_seen[at] = self.writes;
        if self.newest <= since {
            return Vec::new();
        }
        let stores = self.newest_in.iter().enumerate().filter(|(_, newest)| **newest > since);
        let written = stores
            .map(|(store, _)| (store, self.stamps[store].after(since, &mut counters.rows_scanned)))
            .collect();
        self.watermarks[at].1 = self.now;
        self.advance();
        written
    }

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
    pub fn exchanged(
        &mut self,
        store: usize,
        columns: &[Column<O>],
        displaced: Vec<(usize, Column<O>)>,
        changed: &Selection,
    ) {
        let len = columns.first().map_or(0, Column::len);
        self.written_masks(store, &changed.masks(len));
        if let Some(feed) = &mut self.feed {
            feed.exchanged(store, columns, displaced, changed.len() == len);
        }
    }

    pub fn touched(&mut self, entity: Entity, place: Place) {
        self.touches.count += 1;
        self.touches.last.insert(entity, self.touches.count);
        self.written(place);
    }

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
        self.writes = self.writes.wrapping_add(ids.len());
        self.added = self.added.wrapping_add(ids.len());
        if let Some(feed) = &mut self.feed {
            feed.added(storage, first, ids);
        }
    }

    /// Called before `entity` loses the type.
    pub fn removing(&mut self, storage: &Storage<O>, place: Place, entity: Entity) {
        if self.feed.is_some() {
            let stamp = self.stamps[place.store as usize].get(place.row as usize);
            let written = stamp > *self.watermark(SCANNER);
            let feed = self.feed.as_mut().expect("just seen");
            feed.removing(storage, place, entity, written.then_some(&self.touches));
        }
        if !self.touches.last.is_empty() {
            self.touches.last.remove(&entity);
        }
    }

    /// Called after an edge of this relation was linked or unlinked. It counts as a write.
    pub fn edge_changed(&mut self, storage: &Storage<O>, kind: ChangeKind, link: Link) {
        self.written(storage.place(link.source, link.ty).expect("a source has its relation"));
        if let Some(feed) = &mut self.feed {
            feed.channel.log.push_edge(kind, link);
        }
    }

    /// Mirrors [`Storage::move_row`].
    pub fn moved(&mut self, from: Place, to: Option<usize>) {
        let stamp = self.stamps[from.store as usize].swap_remove(from.row as usize);
        if let Some(to) = to {
            self.push(to, stamp, 1);
        }
        if let Some(feed) = &mut self.feed {
            feed.moved(from, to);
        }
    }

    /// See [`super::Tracking::rearrange`].
    pub(super) fn rearrange(&mut self, old: &Storage<O>, new: &Storage<O>) {
        let (mut stamps, newest_in) =
            (std::mem::take(&mut self.stamps), std::mem::take(&mut self.newest_in));
        let mut sources = Vec::new();
        for table in new.stores(self.ty).iter().map(|store| new.table(store.table)) {
            let was = old
                .find_table(&table.types)
                .map(|own| old.table(own))
                .filter(|_| !table.ids.is_empty());
            let store = was.and_then(|was| was.store_of(self.ty));
            let ids = table.ids.iter().zip(was.iter().flat_map(|was| was.ids.iter())).enumerate();
            let old_row =
                |entity: &Entity| old.entities.locate(*entity).expect("it is alive").row as usize;
            let moves: Vec<_> = ids
                .filter(|(_, (is, was))| is != was)
                .map(|(row, (is, _))| (row, old_row(is)))
                .collect();
            let mut own = store.map(|store| std::mem::take(&mut stamps[store])).unwrap_or_default();
            let moved: Vec<_> = moves.iter().map(|(_, from)| own.get(*from)).collect();
            moves.iter().zip(moved).for_each(|((to, _), stamp)| own.set(*to, stamp));
            self.stamps.push(own);
            self.newest_in.push(store.map_or(0, |store| newest_in[store]));
            sources.push(store.map(|store| (store, moves)));
        }
        if let Some(feed) = &mut self.feed {
            feed.rearrange(&sources);
        }
    }

    /// The state that subscriptions need, started if there was none.
    pub(super) fn feed(&mut self, storage: &Storage<O>, category: Category) -> &mut Feed<O> {
        if self.feed.is_none() {
            self.watch(SCANNER);
            self.added = 0;
        }
        self.feed.get_or_insert_with(|| Feed::new(storage, self.ty, category, self.touches.count))
    }

    /// Scans and publishes. Says whether every subscription is still open.
    #[inline]
    pub(super) fn publish(
        &mut self,
        storage: &Storage<O>,
        tick: u64,
        stats: &mut Counters,
    ) -> bool {
        let Some(feed) = &self.feed else { return true };
        let mut written = Vec::new();
        if feed.channel.log.category == Category::Component {
            stats.scans_run += 1;
            written = self.take_written(SCANNER, stats);
            self.added = 0;
        }
        let feed = self.feed.as_mut().expect("just seen");
        feed.publish(storage, self.ty, tick, &written, &self.touches)
    }

    /// Forgets closed subscriptions, and says whether anyone still watches.
    pub(super) fn prune(&mut self) -> bool {
        if self.feed.take_if(|feed| !feed.channel.prune()).is_some() {
            self.unwatch(SCANNER);
        }
        !self.watermarks.is_empty()
    }
}

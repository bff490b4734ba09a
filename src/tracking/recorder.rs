//! Turns one type's stamps and structural changes into changes with old and new values.

use super::edge_writes::EdgeWrites;
use super::shadows::Shadows;
use super::{Category, ChangeKind, Channel, Touches, WatcherId};
use crate::storage::room;
use crate::storage::{CHUNK, Column, Entity, Link, Object, Place, Selection, Storage, TypeId};

/// Logs the changes of one type, once for all its subscriptions.
pub struct Recorder<O> {
    /// It names the watermark that its subscriptions share.
    pub id: WatcherId,
    pub channel: Channel<O>,
    pub shadows: Shadows<O>,
    /// It stays empty unless the type is a relation with fields.
    pub edge_writes: EdgeWrites<O>,
    /// The count of touches at the last scan.
    pub touches_seen: u64,
    /// How many of the stamps since the last scan were those of additions.
    pub additions: usize,
}

impl<O: Object> Recorder<O> {
    /// Starts to record from the present values of `ty`, and the present count of its touches.
    pub fn new(
        storage: &Storage<O>,
        ty: TypeId,
        category: Category,
        id: WatcherId,
        touches: &Touches,
    ) -> Self {
        let mut edge_writes = EdgeWrites::new(storage.edge_kinds(ty));
        edge_writes.cover(storage.edge_columns(ty).first().map_or(0, Column::len));
        Self {
            id,
            channel: Channel::new(category, storage.value_kinds(ty)),
            shadows: Shadows::new(storage.kinds(ty), storage.stores(ty)),
            edge_writes,
            touches_seen: touches.count,
            additions: 0,
        }
    }

    /// Whether it reads stamps. Tags and edges have no values in rows.
    #[inline]
    pub fn is_scanning(&self) -> bool {
        self.channel.log.category == Category::Component
    }

    /// Whether it has nothing to publish but what a scan may find.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.channel.log.is_empty()
            && self.channel.newcomers.is_empty()
            && self.edge_writes.len() == 0
    }

    /// The columns of the shadows and of the log.
    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        let shadows = self.shadows.all_columns().chain(&self.edge_writes.shadows);
        shadows.chain(self.channel.log.all_columns())
    }

    /// Logs that `ids` have gained the type, in the last rows of a store, from `first` on. A
    /// relation logs its edges instead.
    pub fn added(&mut self, storage: &Storage<O>, first: Place, ids: &[Entity]) {
        let columns = storage.columns(first);
        self.additions = self.additions.wrapping_add(ids.len());
        self.shadows.added(first, columns);
        if self.channel.log.category != Category::Relation {
            self.channel.log.push_added(ids, columns, first.row as usize);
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
        let columns = storage.columns(place);
        let row = place.row as usize;
        let shadow = self.shadows.of(place.store as usize);
        let log = &mut self.channel.log;
        if let Some(touches) = written {
            let touched = touches.after(self.id, self.touches_seen, entity);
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

    /// Logs an edge that has just been linked.
    #[inline]
    pub fn linked(&mut self, storage: &Storage<O>, Link { ty, source, target }: Link) {
        let value = storage.edge_value(ty, [source, target]);
        if let Some((_, slot)) = value {
            self.edge_writes.cover(slot + 1);
        }
        self.channel.log.push_edge(ChangeKind::RelationLinked, [source, target], value, None);
    }

    /// Logs an edge that is about to be unlinked, after any change of its value that is pending.
    #[inline]
    pub fn unlinking(&mut self, storage: &Storage<O>, Link { ty, source, target }: Link) {
        let log = &mut self.channel.log;
        let old = storage.edge_value(ty, [source, target]);
        if let Some((columns, slot)) = old {
            self.edge_writes.log_one(slot, columns, log);
        }
        log.push_edge(ChangeKind::RelationUnlinked, [source, target], None, old);
    }

    /// Logs those of the `written` rows that did change, and publishes the log. Says whether every
    /// subscription is still open.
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
        if self.edge_writes.len() > 0 {
            self.edge_writes.log_all(storage.edge_columns(ty), &mut self.channel.log);
        }
        self.touches_seen = touches.count;
        self.additions = 0;
        self.channel.publish(tick, |batch| batch.push_whole_state(storage, ty))
    }

    /// Logs the `written` rows of each store that differ from their shadows or were touched, and
    /// brings the shadows up to date.
    fn scan(
        &mut self,
        storage: &Storage<O>,
        ty: TypeId,
        written: &[(usize, Selection)],
        touches: &Touches,
    ) {
        let log = &mut self.channel.log;
        let seen = self.touches_seen;
        let wholly_changed = self.shadows.take_wholly_changed();
        let is_one_store = written.len() == 1;
        let most: usize = written.iter().map(|(_, rows)| rows.len()).sum();
        if !is_one_store && room::can_spare(most * log.bytes_each()) {
            // Growing table by table would copy the log again and again, into fresh memory.
            log.reserve(most);
        }
        for (at, rows) in written {
            let shadow = self.shadows.of(*at);
            let store = &storage.stores(ty)[*at];
            let ids = &storage.table(store.table).ids;
            let mut changed = if wholly_changed == Some(*at) {
                rows.clone()
            } else {
                Column::differing(&store.columns, shadow, rows)
            };
            if touches.count > seen {
                let differing = changed.masks(ids.len());
                changed = rows.filter(|row| {
                    differing[row / CHUNK] >> (row % CHUNK) & 1 != 0
                        || touches.after(self.id, seen, ids[row])
                });
            }
            let first = log.len();
            let is_whole_store = !changed.is_empty() && changed.len() == ids.len();
            if is_one_store && first == 0 && is_whole_store && self.shadows.can_omit() {
                // The shadow as a whole is the old values, and need not be copied.
                log.push_ids(ChangeKind::ValueChanged, ids);
                log.values = store.columns.to_vec();
                log.old = self.shadows.omit(*at);
            } else {
                log.push_changed(&changed, ids, &store.columns, shadow);
                self.shadows.update(*at, &changed, &log.values, first);
            }
            if touches.count > seen {
                for at in first..log.len() {
                    log.set_touched(at, touches.after(self.id, seen, log.entities[at]));
                }
            }
        }
    }
}

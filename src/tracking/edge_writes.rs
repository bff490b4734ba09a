//! The edges of one relation that were written since the last tick, with the values that they had.
//!
//! Edges are stamped one by one, and only a written edge has a shadow. So both a tick's work and
//! the shadows follow the changes, and not the size of the relation.

use super::{Batch, ChangeKind};
use crate::storage::room::Grow;
use crate::storage::{Column, Entity, Kind, Link, Object, Relation};

/// The stamp of an edge that has not been written.
const UNWRITTEN: u32 = 0;

/// An edge that has been written, and where it is among its relation's.
#[derive(Clone, Copy)]
struct Written {
    ends: [Entity; 2],
    slot: usize,
}

/// The writes to one relation's edges that are yet to be logged.
pub struct EdgeWrites<O> {
    /// By an edge's slot: one more than its place in `written`. It may end early.
    stamps: Vec<u32>,
    /// In the order of their first writes. An edge that has since been unlinked leaves `None`.
    written: Vec<Option<Written>>,
    /// The value that each of `written` had before its first write.
    pub shadows: Vec<Column<O>>,
}

impl<O: Object> EdgeWrites<O> {
    /// For a relation whose fields have these kinds.
    pub fn new(kinds: &[Kind]) -> Self {
        Self { stamps: Vec::new(), written: Vec::new(), shadows: Column::for_kinds(kinds) }
    }

    /// Gives each slot below `count` a stamp, so that no single write has to make many.
    #[inline]
    pub fn cover(&mut self, count: usize) {
        if self.stamps.len() < count {
            self.stamps.lengthen(count, UNWRITTEN);
        }
    }

    /// A bound on how many changes [`Self::log_all`] logs.
    pub fn len(&self) -> usize {
        self.written.len()
    }

    /// The source and the target of each edge that is written.
    pub fn edges(&self) -> impl Iterator<Item = [Entity; 2]> {
        self.written.iter().flatten().map(|written| written.ends)
    }

    /// What the stamps and the list take, without the shadows.
    pub fn memory(&self) -> usize {
        size_of_val(&self.stamps[..]) + size_of_val(&self.written[..])
    }

    /// Called before the edge at `slot` of `columns` is written.
    #[inline]
    pub fn writing(&mut self, link: Link, slot: usize, columns: &[Column<O>]) {
        if self.stamps.get(slot).is_some_and(|stamp| *stamp != UNWRITTEN) {
            return;
        }
        self.written.put(Some(Written { ends: [link.source, link.target], slot }));
        self.stamp(slot, self.written.len());
        for (shadow, column) in self.shadows.iter_mut().zip(columns) {
            shadow.push_from(column, slot);
        }
    }

    #[inline]
    fn stamp(&mut self, slot: usize, stamp: usize) {
        self.cover(slot + 1);
        self.stamps[slot] = stamp as u32;
    }

    /// Logs the change, if any, of the edge at `slot`, which then counts as unwritten.
    #[inline]
    pub fn log_one(&mut self, slot: usize, columns: &[Column<O>], log: &mut Batch<O>) {
        let stamp = self.stamps.get_mut(slot).map_or(UNWRITTEN, std::mem::take);
        if stamp == UNWRITTEN {
            return;
        }
        let at = stamp as usize - 1;
        let Written { ends, .. } = self.written[at].take().expect("a stamped edge is listed");
        if columns.iter().zip(&self.shadows).any(|(new, old)| new.differs_at(slot, old, at)) {
            let (value, old) = ((columns, slot), (&self.shadows[..], at));
            log.push_edge(ChangeKind::ValueChanged, ends, Some(value), Some(old));
        }
    }

    /// Logs the written edges that differ from their shadows, and forgets them all.
    pub fn log_all(&mut self, columns: &[Column<O>], log: &mut Batch<O>) {
        for at in 0..self.written.len() {
            if let Some(Written { slot, .. }) = self.written[at] {
                self.log_one(slot, columns, log);
            }
        }
        self.written = Vec::new();
        for shadow in &mut self.shadows {
            *shadow = shadow.empty_like();
        }
    }

    /// A copy for [`Self::rewind`], which needs no stamps.
    pub fn unstamped_copy(&self) -> Self {
        Self { stamps: Vec::new(), written: self.written.clone(), shadows: self.shadows.clone() }
    }

    /// What [`Self::unstamped_copy`] takes.
    pub fn copy_bytes(&self) -> usize {
        size_of_val(&self.written[..]) + self.shadows.iter().map(Column::memory).sum::<usize>()
    }

    /// Takes over the writes of a copy, which was made when the edges were as in `relation`.
    pub fn rewind(&mut self, copy: &Self, relation: &Relation) {
        self.written.clone_from(&copy.written);
        self.shadows.clone_from(&copy.shadows);
        self.rearrange(relation);
    }

    /// Follows the edges to where they are in `relation`, which has the same ones.
    pub fn rearrange(&mut self, relation: &Relation) {
        self.stamps.fill(UNWRITTEN);
        for at in 0..self.written.len() {
            let Some(written) = &mut self.written[at] else { continue };
            let [source, target] = written.ends;
            let slot = relation.slot(source, target).expect("the same edges");
            written.slot = slot;
            self.stamp(slot, at + 1);
        }
    }
}

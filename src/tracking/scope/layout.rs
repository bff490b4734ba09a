//! Which rows hold other ids than before, for a journal to write the order of a world's entities.

use crate::storage::room::Grow;
use crate::storage::{Entity, IdPatch, Ids, Location, Object, SpareIds, Storage, TableId};

/// The rows of one table that may hold other ids than at the last report.
#[derive(Default)]
struct ChangedRows {
    /// All rows from this one on.
    tail: usize,
    /// Earlier rows, in any order and perhaps repeated.
    refilled: Vec<u32>,
}

/// How the spare ids and the tables differ from those last reported.
pub struct LayoutPatch {
    pub spare: Option<IdPatch>,
    /// In ascending order. Every new table is here, even an empty one.
    pub tables: Vec<(TableId, IdPatch)>,
}

/// Notes where rows are added and removed.
#[derive(Default)]
pub struct LayoutLog {
    /// What [`rearrangements`] gave at the start.
    rearrangements: [u64; 2],
    spare: SpareIds,
    /// The slots of the entities despawned.
    vacated: Vec<u32>,
    /// By table, for those that there were at the last report. `None` if it has not changed.
    by_table: Vec<Option<ChangedRows>>,
    /// The tables that have changed, of those in `by_table`.
    changed: Vec<TableId>,
}

/// Numbers that change when rows, ids or edges are put in another order with no change to show for
/// it: by a restore, or by a replica's ranks.
fn rearrangements<O>(storage: &Storage<O>) -> [u64; 2] {
    [storage.entities.epoch(), storage.edges.reorders]
}

impl LayoutLog {
    /// What noting one move or despawn takes.
    pub const BYTES_EACH: usize = 2 * size_of::<u32>();

    /// Starts from the present.
    pub fn new<O>(storage: &Storage<O>) -> Self {
        let by_table = storage.tables.iter().map(|_| None).collect();
        let spare = SpareIds::of(&storage.entities);
        Self { rearrangements: rearrangements(storage), spare, by_table, ..Self::default() }
    }

    /// Whether a patch would tell all. If not, the log must be started again.
    pub fn can_patch<O>(&self, storage: &Storage<O>) -> bool {
        self.rearrangements == rearrangements(storage)
    }

    /// The spare ids that the next patch applies to.
    pub fn spare_ids(&self) -> &Ids {
        &self.spare.ids
    }

    /// Called before a table gains or loses rows. A new table needs no notes.
    pub fn resizing<O: Object>(&mut self, storage: &Storage<O>, table: TableId) {
        if let Some(rows @ None) = self.by_table.get_mut(table.index()) {
            let tail = storage.table(table).ids.len();
            *rows = Some(ChangedRows { tail, refilled: Vec::new() });
            self.changed.push(table);
        }
    }

    /// Called when an entity goes to another table, or with `None` is despawned.
    #[cold]
    pub fn moving<O: Object>(&mut self, storage: &Storage<O>, from: Location, to: Option<TableId>) {
        let ids = &storage.table(from.table).ids;
        match to {
            Some(to) => self.resizing(storage, to),
            None => self.vacated.put(ids[from.row as usize].slot() as u32),
        }
        self.resizing(storage, from.table);
        let Some(Some(rows)) = self.by_table.get_mut(from.table.index()) else { return };
        rows.tail = rows.tail.min(ids.len() - 1);
        if rows.refilled.len() > rows.tail {
            // Reporting the whole table now costs no more than the moves did.
            *rows = ChangedRows::default();
        } else if (from.row as usize) < rows.tail {
            rows.refilled.put(from.row);
        }
    }

    /// What [`Self::take_patch`] takes.
    pub fn patch_bytes<O: Object>(&self, storage: &Storage<O>) -> usize {
        let in_changed = self.changed.iter().map(|table| {
            let rows = self.by_table[table.index()].as_ref().expect("it has changed");
            rows.refilled.len() + storage.table(*table).ids.len() - rows.tail
        });
        let in_new = storage.tables[self.by_table.len()..].iter().map(|table| table.ids.len());
        let ids = in_changed.chain(in_new).sum::<usize>()
            + 2 * self.spare.most_changed(&storage.entities);
        ids * (size_of::<u64>() + size_of::<Entity>())
    }

    /// Reports what has changed since the start, or since the last report.
    pub fn take_patch<O: Object>(&mut self, storage: &Storage<O>) -> LayoutPatch {
        let new = (self.by_table.len()..storage.tables.len()).map(TableId::from_index);
        self.by_table.resize_with(storage.tables.len(), || None);
        self.changed.sort_unstable();
        let mut tables = Vec::new();
        for table in self.changed.drain(..).chain(new) {
            let rows = self.by_table[table.index()].take().unwrap_or_default();
            tables.push((table, rows.into_patch(&storage.table(table).ids)));
        }
        let vacated = std::mem::take(&mut self.vacated);
        LayoutPatch { spare: self.spare.advance(&storage.entities, &vacated), tables }
    }
}

impl ChangedRows {
    fn into_patch(mut self, ids: &[Entity]) -> IdPatch {
        self.refilled.sort_unstable();
        self.refilled.dedup();
        let refilled = self.refilled.iter().map(|row| *row as usize).filter(|row| *row < self.tail);
        let mut patch = IdPatch { len: ids.len(), ..IdPatch::default() };
        for row in refilled.chain(self.tail..ids.len()) {
            patch.push(row, ids[row]);
        }
        patch
    }
}

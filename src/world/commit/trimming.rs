//! Gives back the memory of tables whose entities have left.
//!
//! A program that fills and empties a table again and again should not pay for fresh memory each
//! time. So a table keeps its room until it has gone unused for the whole time between two sweeps.

use crate::storage::{Object, TableId};
use crate::world::Data;

/// How many ticks there are at most between two sweeps.
const TICKS_PER_SWEEP: u64 = 256;
/// Besides two for each entity and one for each table, this many rows move between two sweeps.
const FEWEST_MOVES: usize = 4096;

impl<O: Object> Data<O> {
    /// Called before a row moves or goes.
    #[inline(always)]
    pub(super) fn sweep_if_rows_have_moved(&mut self) {
        if self.storage.version >= self.storage.next_sweep {
            self.sweep();
        }
    }

    /// Called after a tick.
    #[inline(always)]
    pub(super) fn sweep_if_ticks_have_passed(&mut self) {
        if self.tracking.tick.is_multiple_of(TICKS_PER_SWEEP) {
            self.sweep();
        }
    }

    #[cold]
    #[inline(never)]
    fn sweep(&mut self) {
        let Self { storage, tracking, .. } = self;
        for table in (0..storage.tables.len()).map(TableId::from_index) {
            let Some(rows) = storage.trim_table(table) else { continue };
            for place in storage.table(table).places(0) {
                if let Some(tracker) = tracking.tracker(place.ty) {
                    tracker.trim(place.store as usize, rows);
                }
            }
        }
        let moves = 2 * storage.entities.alive() + storage.tables.len() + FEWEST_MOVES;
        storage.next_sweep = storage.version + moves as u64;
    }
}

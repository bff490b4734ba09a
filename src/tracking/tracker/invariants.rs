//! What must hold of tracking between operations, for tests to check.

use super::Tracker;
use crate::storage::{Object, Storage};
use crate::tracking::Tracking;

impl<O: Object> Tracking<O> {
    /// Panics unless the stamps and shadows of every tracked type follow its stores.
    pub fn check_invariants(&self, storage: &Storage<O>) {
        let trackers = self.trackers.iter().flatten().count();
        assert_eq!(trackers, self.tracked.len(), "each tracked type is listed once");
        for tracker in self.all_trackers() {
            tracker.check_invariants(storage);
        }
        let any_omitted = self.recorders().any(|recorder| recorder.shadows.omitted().is_some());
        assert!(self.has_omitted_shadows || !any_omitted, "an omitted shadow will be rebuilt");
    }
}

impl<O: Object> Tracker<O> {
    fn check_invariants(&self, storage: &Storage<O>) {
        assert!(self.newest <= self.now, "no stamp is later than the present");
        for mark in &self.watermarks {
            assert!(mark.stamp < self.now, "a write is above every watermark");
        }
        for (at, store) in storage.stores(self.ty).iter().enumerate() {
            let rows = storage.table(store.table).ids.len();
            let Some(stamps) = self.stamps.get(at) else {
                assert_eq!(rows, 0, "a store with rows has stamps");
                continue;
            };
            assert_eq!(stamps.len(), rows, "each row of a store has a stamp");
            stamps.check_invariants();
            let newest = (0..rows).map(|row| stamps.get(row)).max().unwrap_or(0);
            assert!(newest <= self.newest_in[at], "a store's maximum is never too low");
            assert!(newest <= self.newest, "a type's maximum is never too low");
            for recorder in &self.recorders {
                let is_written = |row| !self.watermark(recorder.id).has_seen(stamps.get(row));
                recorder.shadows.check_invariants(at, &store.columns, is_written);
            }
        }
    }
}

//! How a tracker serves the recorders of its type, from their start to each tick.

use super::{Tracker, WatcherId};
use crate::storage::{Entity, Object, Place, Storage};
use crate::tracking::batch::Subject;
use crate::tracking::{Category, Counters, Recorder};

/// The id of a recorder that starts when its type has no other.
const FIRST_RECORDER: WatcherId = 0;

impl<O: Object> Tracker<O> {
    /// The recorder that a new subscription joins, started if there was none.
    pub(in crate::tracking) fn recorder(
        &mut self,
        storage: &Storage<O>,
        category: Category,
    ) -> &mut Recorder<O> {
        if self.recorders.is_empty() {
            self.watch(FIRST_RECORDER);
            let recorder = Recorder::new(storage, self.ty, category, FIRST_RECORDER, &self.touches);
            self.recorders.push(recorder);
        }
        &mut self.recorders[0]
    }

    /// A bound on how many changes a recorder's next tick adds to its log.
    #[inline]
    pub(in crate::tracking) fn unscanned(
        &self,
        storage: &Storage<O>,
        recorder: &Recorder<O>,
    ) -> usize {
        if !recorder.is_scanning() {
            return recorder.edge_writes.len();
        }
        let written = self.unseen_writes(recorder.id).saturating_sub(recorder.additions);
        if written == 0 { 0 } else { written.min(self.unseen(storage, recorder.id)) }
    }

    /// What the first tick of a new subscription may report from before its start. Some may be
    /// repeated.
    pub(in crate::tracking) fn unpublished(&self, storage: &Storage<O>) -> Vec<Subject> {
        let Some(recorder) = self.recorders.first() else { return Vec::new() };
        let log = &recorder.channel.log;
        let logged = (0..log.len()).map(|at| log.subject(at));
        let mut subjects: Vec<_> = logged.chain(recorder.edge_writes.edges()).collect();
        if recorder.is_scanning() {
            let written = self.ids_in(storage, &self.peek_written(storage, recorder.id));
            subjects.extend(written.iter().map(|entity| [*entity, Entity::NONE]));
        }
        subjects
    }

    /// About how long [`Self::unpublished`] is.
    pub(in crate::tracking) fn count_unpublished(&self, storage: &Storage<O>) -> usize {
        let Some(recorder) = self.recorders.first() else { return 0 };
        let written = if recorder.is_scanning() { self.unseen(storage, recorder.id) } else { 0 };
        recorder.channel.log.len() + recorder.edge_writes.len() + written
    }

    /// Called before `entity` loses the type.
    pub fn removing(&mut self, storage: &Storage<O>, place: Place, entity: Entity) {
        for at in 0..self.recorders.len() {
            let stamp = self.stamps[place.store as usize].get(place.row as usize);
            let is_written = !self.watermark(self.recorders[at].id).has_seen(stamp);
            let written = is_written.then_some(&self.touches);
            self.recorders[at].removing(storage, place, entity, written);
        }
        self.touches.forget(entity);
    }

    /// Scans and publishes. Says whether every subscription is still open.
    #[inline]
    pub(in crate::tracking) fn publish(
        &mut self,
        storage: &Storage<O>,
        tick: u64,
        counters: &mut Counters,
    ) -> bool {
        let mut all_open = true;
        for at in 0..self.recorders.len() {
            let recorder = &self.recorders[at];
            let (id, is_scanning) = (recorder.id, recorder.is_scanning());
            counters.scans_run += u64::from(is_scanning);
            let has_writes = is_scanning && !self.is_quiet(id);
            if !has_writes && recorder.is_idle() {
                continue;
            }
            let written =
                if has_writes { self.take_written(storage, id, counters) } else { Vec::new() };
            all_open &= self.recorders[at].publish(storage, self.ty, tick, &written, &self.touches);
        }
        if self.recorders.len() > 1 {
            self.merge_recorders();
        }
        all_open
    }

    /// After a tick the recorders are all alike, so the first serves every subscription.
    #[cold]
    fn merge_recorders(&mut self) {
        for other in self.recorders.split_off(1) {
            self.unwatch(other.id);
            self.recorders[0].channel.absorb(other.channel);
        }
    }

    /// Forgets closed subscriptions, and says whether anyone still watches.
    pub(in crate::tracking) fn prune(&mut self) -> bool {
        while let Some(at) = self.recorders.iter_mut().position(|it| !it.channel.prune()) {
            let unused = self.recorders.remove(at);
            self.unwatch(unused.id);
        }
        !self.watermarks.is_empty()
    }
}

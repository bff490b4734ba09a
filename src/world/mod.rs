//! The operations on a world, and their order.

pub mod bulk;
mod commit;
mod op;
mod react;
#[cfg(test)]
mod tests;

pub use bulk::blocks::{BlockId, Working, write_back};
pub use bulk::commands::apply_commands;
pub use bulk::kernels::run_kernel;
pub use bulk::restore::restore;
pub use bulk::transfer::{SavedTable, Update, apply_update};
pub use commit::memory::{WALK_BYTES, can_hold};
pub use op::{BatchPart, FieldValues, Incoming, Op, Part, Parts, Patch, Refusal, Values};
pub use react::call_state::Failures;
pub use react::dispatch::{Detail, Notice, observe};
pub use react::gate::{Gate, note_fork};
pub use react::run::exclusively;

use crate::observers::{Observer, ObserverId, Observers};
use crate::query::{Matches, Query, TableCache};
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Entity, Location, Object, Place, Row, Storage, TypeId};
use crate::tracking::{Inbox, Tracking, WatcherId};
use bulk::blocks::Blocks;
use react::call_state::CallState;
use std::ops::DerefMut;
use std::sync::Arc;

/// What the core needs from the language that it is embedded in.
///
/// No user code may run while a guard exists, and so in `refuse`. The methods after that one are
/// called with no guard.
pub trait Host {
    type Object: Object;
    type Error;
    type Guard<'a>: DerefMut<Target = Data<Self::Object>>
    where
        Self: 'a;

    /// Locks the world, once its gate admits this thread.
    fn lock(&self) -> Result<Self::Guard<'_>, Self::Error>;
    /// Locks the world whatever its gate says.
    fn lock_past_gate(&self) -> Self::Guard<'_>;
    /// Puts a refusal into words.
    fn refuse(&self, data: &Data<Self::Object>, refusal: Refusal) -> Self::Error;
    /// Calls an observer, and says whether it stopped the event.
    fn call(
        &self,
        callback: &Self::Object,
        notice: &Notice<'_, Self::Object>,
    ) -> Result<bool, Self::Error>;
    /// A shallow copy, for `clone`.
    fn copy(&self, object: &Self::Object) -> Result<Self::Object, Self::Error>;
    /// Where in the program the current call was made.
    fn origin(&self) -> Result<Self::Object, Self::Error>;
    /// The error as an object, and whether it interrupts the whole call.
    fn keep(&self, error: Self::Error) -> (Self::Object, bool);
    /// The reverse of `keep`.
    fn raise_again(&self, error: &Self::Object) -> Self::Error;
    fn raise(&self, failures: Failures<Self::Object>) -> Self::Error;
    /// Lets the threads that waited at the gate run, before this one can claim it again.
    fn give_way(&self);
}

/// Runs one operation: all of it, or none. A spawn's ids are left in `op`.
#[inline(never)]
pub fn perform<H: Host>(host: &H, op: &mut Op<H::Object>) -> Result<(), H::Error> {
    let mut data = host.lock()?;
    if data.gate.is_claimed() {
        return react::run::perform_observed(host, data, op);
    }
    if let Err(refusal) = data.check(op) {
        return Err(host.refuse(&data, refusal));
    }
    if matches!(op, Op::Clone { .. }) || !data.observers.is_empty() && data.is_observed(op) {
        return react::run::perform_observed(host, data, op);
    }
    data.issue_ids(op);
    data.commit(op);
    Ok(())
}

/// Everything behind a world's mutex.
pub struct Data<O> {
    pub storage: Storage<O>,
    pub tracking: Tracking<O>,
    pub observers: Observers<O>,
    pub gate: Gate,
    pub call_state: CallState<O>,
    tables_of: TableCache,
    blocks: Blocks<O>,
}

impl<O> Default for Data<O> {
    fn default() -> Self {
        let (storage, tracking, observers, gate, call_state, tables_of, blocks) =
            Default::default();
        Self { storage, tracking, observers, gate, call_state, tables_of, blocks }
    }
}

impl<O: Object> Data<O> {
    #[inline(always)]
    pub fn locate(&self, entity: Entity) -> Result<Location, Refusal> {
        self.storage.entities.locate(entity).ok_or_else(|| self.not_alive(entity))
    }

    /// Carries out `op`, which is no clone, if it is valid and nothing is observed at all.
    /// Otherwise it is for [`perform`].
    #[inline(always)]
    pub fn perform_unobserved(&mut self, op: &mut Op<O>) -> bool {
        let is_plain = self.observers.is_empty() && self.check(op).is_ok();
        if is_plain {
            self.issue_ids(op);
            self.commit(op);
        }
        is_plain
    }

    #[cold]
    fn not_alive(&self, entity: Entity) -> Refusal {
        if self.storage.entities.is_reserved(entity) {
            Refusal::Queued(entity)
        } else {
            Refusal::Dead(entity)
        }
    }

    /// A component as a handle shows it: with the newest values that are queued for it.
    #[inline]
    pub fn read_newest(&mut self, entity: Entity, place: Place) -> Row<O> {
        let mut cells = self.storage.read(place);
        self.call_state.queue.overlay(entity, place.ty, &mut cells);
        cells
    }

    #[inline(always)]
    pub fn place(&self, entity: Entity, ty: TypeId) -> Result<Place, Refusal> {
        self.storage.place_at(self.locate(entity)?, ty).ok_or(Refusal::Missing(entity, ty))
    }

    pub fn subscribe(&mut self, ty: Option<TypeId>, inbox: Arc<Inbox<O>>) {
        self.tracking.subscribe(&self.storage, ty, inbox);
    }

    pub fn register(&mut self, observer: Observer<O>, members: &[Entity]) -> ObserverId {
        self.observers.register(&self.storage, observer, members)
    }

    pub fn follow(&mut self, query: &Query<O>, changed: &[TypeId]) -> WatcherId {
        let matching = self.find(query).ids(&self.storage);
        self.tracking.follow(&self.storage, query.clone(), changed, &matching)
    }

    /// Asks for what [`Self::follow`] takes.
    pub fn ask_to_follow(&mut self, query: &Query<O>, changed: &[TypeId]) -> Result<(), Shortage> {
        let (rows, mut types) = (self.find(query).count(), query.tested_types());
        types.extend_from_slice(changed);
        room::ask(self.tracking.follow_bytes(&self.storage, rows, &types))
    }

    /// Asks for what [`Self::subscribe`] takes.
    pub fn ask_to_subscribe(&self, ty: Option<TypeId>) -> Result<(), Shortage> {
        room::ask(ty.map_or(0, |ty| self.tracking.subscribe_bytes(&self.storage, ty)))
    }

    /// Asks for what registering an observer of `rows` entities takes, and with `existing` for
    /// telling it of them.
    pub fn ask_to_observe(&self, rows: usize, existing: bool) -> Result<(), Shortage> {
        let told = if existing { 2 * self.storage.most_per_change } else { 0 };
        room::ask(rows * (2 * commit::memory::WALK_BYTES + told))
    }

    pub fn find(&mut self, query: &Query<O>) -> Matches {
        query.find(&self.storage, &mut self.tables_of)
    }

    /// Every field of `ty`, in the order of `ids`.
    pub fn read_batch(&self, ids: &[Entity], ty: TypeId) -> Result<Vec<Column<O>>, Refusal> {
        room::ask(ids.len() * self.storage.value_bytes(ty))?;
        let mut columns = Column::for_each_of(self.storage.kinds(ty));
        columns.iter_mut().for_each(|column| column.reserve(ids.len()));
        for entity in ids {
            let place = self.place(*entity, ty)?;
            for (to, from) in columns.iter_mut().zip(self.storage.columns(place)) {
                to.push_from(from, place.row as usize);
            }
        }
        Ok(columns)
    }

    /// Each reference to an object that the world owns, once.
    pub fn objects(&self) -> impl Iterator<Item = &O> {
        (self.storage.all_columns())
            .chain(self.tracking.all_columns())
            .chain(self.blocks.all_columns())
            .flat_map(Column::objects)
            .chain(self.tracking.constants())
            .chain(self.observers.objects())
    }
}

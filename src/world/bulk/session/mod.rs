//! The run of a kernel that sees the world.
//!
//! It holds the world's turn, so every other call is queued and no row moves until it ends.
//! Assignments are stored in place, and a despawn only marks its entities as dead.

mod calls;
mod context;
mod edges;
mod marks;
mod native_spawns;
mod queued;
mod reading;
mod sets;
mod writes;

pub use marks::Marks;
pub use reading::run_reading;

use super::pace::{Pace, Step};
use crate::query::Query;
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{Entity, Ids, Location, Object, Place, TypeId, Types};
use crate::world::react::turn::Turn;
use crate::world::{Data, Host, Pick, Refusal};
use calls::Calls;
use context::{Context, Directory};
use edges::EdgeWrites;
use queued::Covered;
use sets::NewObjects;
use std::time::Duration;
use writes::Writes;

/// Enough for the quickest rows to hide the cost of starting a batch.
const MOST_ROWS: usize = 128;
/// The loop keeps the GIL, so it pauses as often as the interpreter switches threads.
const SLICE: Duration = Duration::from_millis(5);
/// How many ids the lookups of one row can give before their results are allocated.
const ARENA_IDS: usize = 4096;

/// The state of one run. Compiled code knows a type as a *class*: its position among `types`.
#[repr(C)]
pub struct Session<O> {
    /// This comes first, so that a session's address is also that of its context.
    pub context: Context,
    /// A list for any lookup to fill. Compiled code copies it before it makes another.
    pub found: Vec<Entity>,
    types: Types,
    /// The entity of each turn.
    turns: Ids,
    turns_taken: usize,
    pace: Pace,
    marks: Marks,
    /// The entities that are marked as dead, in the order of their deaths.
    dead: Vec<Entity>,
    writes: Writes,
    edge_writes: EdgeWrites<O>,
    new_objects: NewObjects<O>,
    calls: Calls<O>,
    covered: Vec<Covered>,
    /// The context points into these.
    _memory: (Directory, Vec<Entity>),
}

impl<O: Object> Session<O> {
    /// A session that has no turns, and in which nothing has happened.
    fn new(context: Context, types: &[TypeId], memory: (Directory, Vec<Entity>)) -> Self {
        Self {
            context,
            found: Vec::new(),
            types: types.into(),
            turns: Ids::default(),
            turns_taken: 0,
            pace: Pace::new(MOST_ROWS, SLICE),
            marks: Marks::default(),
            dead: Vec::new(),
            writes: Writes::default(),
            edge_writes: EdgeWrites::default(),
            new_objects: NewObjects::default(),
            calls: Calls::default(),
            covered: Vec::new(),
            _memory: memory,
        }
    }

    fn begin(
        data: &mut Data<O>,
        turns: Ids,
        types: &[TypeId],
        is_in_callback: bool,
    ) -> Result<Self, Shortage> {
        room::ask(Directory::bytes(&data.storage, types) + data.deferred_bytes())?;
        let mut marks = std::mem::take(&mut data.spare_marks);
        marks.lay_out(data.storage.entities.slot_count(), types.len())?;
        data.before_change();
        let writes = Writes::new(data, types, is_in_callback);
        let directory = Directory::new(&mut data.storage, types, |ty| writes.needs_notes(ty));
        let mut arena = Vec::with_capacity(ARENA_IDS);
        let context = Context::new(&mut data.storage, &directory, &mut marks, &mut arena);
        Ok(Self { turns, marks, writes, ..Self::new(context, types, (directory, arena)) })
    }

    /// Whether the loop is back from the interpreter, where code may have used the world.
    pub fn is_resuming(&self) -> bool {
        self.pace.is_paused() && self.turns_taken > 0
    }

    /// Sets out the next batch of turns in the context.
    pub fn advance(&mut self) -> Step {
        let waiting = &self.turns[self.turns_taken..];
        if waiting.is_empty() {
            return Step::Done;
        }
        let Some(rows) = self.pace.next_batch() else { return Step::Pause };
        let count = rows.min(waiting.len());
        self.context.batch = waiting.as_ptr();
        self.turns_taken += count;
        Step::Batch(count)
    }

    #[inline]
    pub fn type_of(&self, class: usize) -> TypeId {
        self.types[class]
    }

    /// The class of a type, if the kernel names it.
    #[inline]
    pub fn class_of(&self, ty: TypeId) -> Option<usize> {
        self.types.iter().position(|named| *named == ty)
    }

    /// Whether an entity that is alive in the storage has been despawned in this run.
    #[inline]
    pub fn is_dead(&self, entity: Entity) -> bool {
        self.has_dead() && self.marks.is_dead(entity)
    }

    #[inline]
    pub fn has_dead(&self) -> bool {
        !self.dead.is_empty()
    }

    /// The entities that have been despawned in this run, in that order.
    #[inline]
    pub fn dead(&self) -> &[Entity] {
        &self.dead
    }

    /// Hides an entity that is alive in the storage from the rest of the run.
    pub fn mark_dead(&mut self, entity: Entity) -> Result<(), Shortage> {
        if !self.is_dead(entity) {
            room::ask(size_of::<Entity>())?;
            self.dead.put(entity);
            self.marks.set_dead(entity, true);
        }
        Ok(())
    }

    /// The table and row of an entity that is alive to the kernel.
    #[inline]
    pub fn locate(&self, data: &Data<O>, entity: Entity) -> Result<Location, Refusal> {
        let location = data.locate(entity)?;
        if self.is_dead(entity) { Err(Refusal::Dead(entity)) } else { Ok(location) }
    }

    /// Where the component of an entity that is alive to the kernel is stored.
    #[inline]
    pub fn place(&self, data: &Data<O>, entity: Entity, ty: TypeId) -> Result<Place, Refusal> {
        data.storage.place_at(self.locate(data, entity)?, ty).ok_or(Refusal::Missing(entity, ty))
    }

    /// Makes the assignments known: to watchers by their stamps, and to observers as operations.
    fn commit<H: Host<Object = O>>(&mut self, turn: &mut Turn<'_, H>) -> Result<(), H::Error> {
        turn.storage.entities.unpin_slots();
        turn.before_change();
        let patch = self.settle_writes(turn);
        let edge_assignments = self.edge_writes.take_back(&mut turn.storage);
        self.uncover(&mut turn.storage);
        for entity in &self.dead {
            self.marks.set_dead(*entity, false);
        }
        turn.spare_marks = std::mem::take(&mut self.marks);
        for mut op in patch.into_iter().chain(edge_assignments) {
            turn.perform(&mut op)?;
        }
        if turn.is_outermost() {
            turn.flush();
        }
        Ok(())
    }
}

/// Lends `work` a session over the rows that `pick` takes, and then commits what was done in it.
/// The lock is free during `work`, whose other calls on the world are queued.
pub fn run_session<H: Host>(
    host: &H,
    query: &Query<H::Object>,
    pick: Pick<'_>,
    types: &[TypeId],
    work: impl FnOnce(Session<H::Object>) -> Session<H::Object>,
) -> Result<(), H::Error> {
    let mut turn = Turn::begin(host, host.lock()?);
    let is_in_callback = !turn.is_outermost();
    let begun = turn.pick(query, pick).and_then(|rows| {
        room::ask(rows.count() * size_of::<Entity>() + rows.arranging_bytes())?;
        let turns = rows.ids(&turn.storage);
        Session::begin(&mut turn, turns, types, is_in_callback)
    });
    let session = match begun {
        Ok(session) => session,
        Err(shortage) => {
            let error = host.refuse(&turn, shortage.into());
            return turn.finish().and(Err(error));
        }
    };
    let mut session = turn.frozen(|| work(session));
    session.commit(&mut turn)?;
    std::mem::take(&mut session.calls).apply(&mut turn)?;
    turn.finish()
}

//! What the code of a kernel that sees the world holds a pointer to, and how its calls fail.

use super::Function;
use super::spaces::Spaces;
use crate::bindings::convert::ids::{LAST_OVERSIZED, OVERSIZED_ID};
use crate::bindings::model::world::World;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::EcsRuntimeError;
use crate::bindings::runtime::lock::Guard;
use crate::bindings::runtime::object::Obj;
use crate::storage::room::Shortage;
use crate::storage::{Entity, Link, Place};
use crate::world::{Data, Host, Refusal, Session};
use pyo3::prelude::*;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What a function gives compiled code when it has failed.
const FAILED: i64 = -1;

#[repr(C)]
pub struct Run<'a, 'py> {
    /// This comes first, so that a run's address is also that of its session's context.
    pub session: Session<Obj>,
    pub data: Access<'a, 'py>,
    pub spaces: Spaces<'a>,
    /// Why the last function that failed did so.
    failure: Option<Failure>,
}

/// The world's data, for the functions that compiled code calls. Reading it takes no lock.
pub struct Access<'a, 'py> {
    pub world: &'a World<'py>,
}

impl Access<'_, '_> {
    /// The data, for changing it.
    pub fn lock(&mut self) -> Guard<'_, Data<Obj>> {
        self.world.lock_past_gate()
    }
}

impl Deref for Access<'_, '_> {
    type Target = Data<Obj>;

    #[inline(always)]
    fn deref(&self) -> &Data<Obj> {
        // SAFETY: compiled code runs with the lock free, and `run`'s thread keeps the GIL. A function
        // that it calls runs no Python code while it reads, and `lock` ends this borrow.
        unsafe { &*self.world.get().data.as_ptr() }
    }
}

pub enum Failure {
    Refused(Refusal),
    Raised(PyErr),
    /// An error that takes Python code to word. The function raises it once the loop has stopped.
    Unworded(Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>),
}

/// All that a run needs to word its last failure.
pub struct Kept {
    failure: Option<Failure>,
    unsigned_id: Entity,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Shortage> for Failure {
    fn from(shortage: Shortage) -> Self {
        Self::Refused(shortage.into())
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}

fn internal_fault() -> PyErr {
    EcsRuntimeError::new_err("ecsreact hit an internal fault; please report it")
}

impl<'a, 'py> Run<'a, 'py> {
    pub fn new(session: Session<Obj>, world: &'a World<'py>) -> Self {
        Self { session, data: Access { world }, spaces: Spaces::default(), failure: None }
    }

    /// A run for another thread, through which compiled code may only read.
    pub fn reader(&self) -> Self {
        Self { spaces: self.spaces.reader(), ..Self::new(self.session.reader(), self.data.world) }
    }

    /// Has `work` run the loop to its end, and say whether a function's failure stopped it.
    pub fn drive(
        &mut self,
        spaces: &'a [Any<'_>],
        work: impl FnOnce(&mut Self) -> PyResult<bool>,
    ) -> PyResult<()> {
        self.begin_spaces(spaces)?;
        self.session.show_queued(&mut self.data.lock())?;
        self.file_queued();
        let has_failed = work(self);
        self.end_spaces()?;
        if has_failed? { Err(self.take_error()) } else { Ok(()) }
    }

    /// Runs the body of a function that compiled code has called. A result is never negative. An
    /// error or a panic is kept, and gives [`FAILED`].
    #[inline(always)]
    pub fn answer(&mut self, body: impl FnOnce(&mut Self) -> Result<i64, Failure>) -> i64 {
        let failure = match catch_unwind(AssertUnwindSafe(|| body(self))) {
            Ok(Ok(result)) => return result,
            Ok(Err(failure)) => failure,
            Err(_) => internal_fault().into(),
        };
        self.keep(failure)
    }

    #[cold]
    fn keep(&mut self, failure: Failure) -> i64 {
        self.failure = Some(failure);
        FAILED
    }

    /// Takes the last failure out, so that later rows leave it as it is.
    pub fn take_kept(&mut self) -> Kept {
        Kept { failure: self.failure.take(), unsigned_id: self.session.context.last_unsigned_id }
    }

    /// Makes a failure of any thread's run the last of this one.
    pub fn put_back(&mut self, kept: Kept) {
        self.failure = kept.failure;
        self.session.context.last_unsigned_id = kept.unsigned_id;
    }

    /// The last failure, in the words that Python's own call would have used.
    pub fn take_error(&mut self) -> PyErr {
        let mut refusal = match self.failure.take() {
            Some(Failure::Refused(refusal)) => refusal,
            Some(Failure::Raised(error)) => return error,
            Some(Failure::Unworded(raise)) => {
                return raise(self.data.world.py()).err().unwrap_or_else(internal_fault);
            }
            None => return internal_fault(),
        };
        if let Refusal::Dead(entity) = refusal {
            let is_unsigned = entity == self.session.context.last_unsigned_id;
            let text = if is_unsigned { entity.to_bits().to_string() } else { entity.to_string() };
            LAST_OVERSIZED.set(text);
            refusal = Refusal::Dead(OVERSIZED_ID);
        }
        let world = self.data.world;
        world.refuse(&self.data.lock(), refusal)
    }
}

pub fn functions() -> Vec<Function> {
    functions![next_turns, note_write, note_edge_write]
}

/// Sets out the next batch of turns.
extern "C" fn next_turns(run: &mut Run<'_, '_>) -> i64 {
    if run.session.is_resuming() {
        // A signal's handler may have opened a block, which counts on the columns as they are.
        run.data.lock().before_change();
    }
    run.session.advance().code()
}

extern "C" fn note_write(
    run: &mut Run<'_, '_>,
    class: usize,
    entity: Entity,
    store: usize,
    row: usize,
) -> i64 {
    run.answer(|run| {
        let place = Place { ty: run.session.type_of(class), store: store as u32, row: row as u32 };
        run.session.note_write(&run.data, class, entity, place)?;
        Ok(0)
    })
}

extern "C" fn note_edge_write(
    run: &mut Run<'_, '_>,
    class: usize,
    source: Entity,
    target: Entity,
    slot: usize,
) -> i64 {
    run.answer(|run| {
        let link = Link { ty: run.session.type_of(class), source, target };
        run.session.note_edge_write(&run.data, link, slot)?;
        Ok(0)
    })
}

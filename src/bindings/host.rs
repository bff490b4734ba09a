//! Python as the host of the core.

use super::errors::*;
use super::exit;
use super::lock::{Guard, Lock};
use super::object::Obj;
use super::python_half;
use super::world::WorldBase;
use crate::stack;
use crate::storage::room::Shortage;
use crate::storage::{Entity, MAX_ENTITIES, TypeId};
use crate::world::{Data, Failures, Gate, Host, Notice, Refusal};
use pyo3::exceptions::{PyKeyboardInterrupt, PySystemExit};
use pyo3::prelude::*;
use std::time::Duration;

/// Stands for every id that does not fit 64 bits.
const ABSURD_ID: Entity = Entity::from_bits(i64::MIN as u64);

thread_local! {
    /// The last such id that this thread gave, for the message.
    static LAST_ABSURD: std::cell::RefCell<String> = Default::default();
}

/// The entity that an int of any size stands for.
pub fn entity_numbered(integer: &Bound<'_, PyAny>) -> Entity {
    let entity =
        super::field::small_integer(integer).map_or(ABSURD_ID, |id| Entity::from_bits(id as u64));
    if entity == ABSURD_ID {
        LAST_ABSURD.set(shown(integer));
    }
    entity
}

/// How long a wait goes without looking for Ctrl-C.
pub const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

#[pyfunction]
pub fn note_fork() {
    crate::world::note_fork();
}

/// State whose callbacks keep other threads out.
pub trait Gated {
    fn gate(&mut self) -> &mut Gate;
}

impl Gated for Data<Obj> {
    #[inline(always)]
    fn gate(&mut self) -> &mut Gate {
        &mut self.gate
    }
}

/// Locks, once no other thread's callbacks are running.
#[inline(always)]
pub fn lock_at_gate<'a, T: Gated>(py: Python<'_>, lock: &'a Lock<T>) -> PyResult<Guard<'a, T>> {
    if let Some(mut state) = lock.try_lock()
        && state.gate().admits_this_thread()
    {
        return Ok(state);
    }
    wait_at_gate(py, lock)
}

#[cold]
fn wait_at_gate<'a, T: Gated>(py: Python<'_>, lock: &'a Lock<T>) -> PyResult<Guard<'a, T>> {
    loop {
        let mut state = lock.lock(py)?;
        if state.gate().admits_this_thread() {
            return Ok(state);
        }
        if state.gate().is_abandoned() {
            bail!(
                EcsRuntimeError,
                "this process was forked while another thread was in a callback, a step or another \
                 long call, so that call can never end; fork when no such call is running"
            );
        }
        if exit::has_stopped_other_threads() {
            bail!(
                EcsRuntimeError,
                "Python is exiting and has stopped a daemon thread in the middle of a call, so \
                 that call can never end; stop and join the thread before the program ends"
            );
        }
        let Some(wait) = state.gate().await_release() else {
            bail!(
                EcsRuntimeError,
                "this call would deadlock: it must wait for another thread's call to end, and that \
                 thread is waiting for this one; note what to do, and do it after the callback or \
                 the step"
            );
        };
        drop(state);
        py.detach(|| std::thread::park_timeout(SIGNAL_INTERVAL));
        // A signal's handler may make calls that wait too.
        drop(wait);
        py.check_signals()?;
    }
}

/// See [`Host::give_way`].
#[cold]
pub fn give_way(py: Python<'_>) {
    // Long enough for a thread that was just unparked to ask for the GIL.
    py.detach(|| std::thread::sleep(Duration::from_micros(200)));
}

/// See [`Host::keep`].
#[cold]
pub fn keep(py: Python<'_>, error: PyErr) -> (Obj, bool) {
    exit::attached(py, |py| {
        // PyO3's own way to make the exception object attaches anew, which panics during exit.
        error.restore(py);
        let error = PyErr::fetch(py);
        let interrupts = error.is_instance_of::<PyKeyboardInterrupt>(py)
            || error.is_instance_of::<PySystemExit>(py);
        (Obj::held(error.into_value(py).bind(py)), interrupts)
    })
}

#[cold]
pub fn raise(py: Python<'_>, Failures { errors, omitted, interrupt }: Failures<Obj>) -> PyErr {
    let errors: Vec<_> = errors.iter().map(|error| error.bind(py)).collect();
    let interrupt = interrupt.as_ref().map(|interrupt| interrupt.bind(py));
    let combined = python_half!(py, "_errors", "combined");
    combined
        .and_then(|combined| combined.call1((errors, omitted, interrupt)))
        .map_or_else(|error| error, PyErr::from_value)
}

impl Host for Bound<'_, WorldBase> {
    type Object = Obj;
    type Error = PyErr;
    type Guard<'a>
        = Guard<'a, Data<Obj>>
    where
        Self: 'a;

    #[inline(always)]
    fn lock(&self) -> PyResult<Self::Guard<'_>> {
        lock_at_gate(self.py(), &self.get().data)
    }

    #[inline(always)]
    fn relock(&self) -> Self::Guard<'_> {
        self.get().data.try_lock().expect("no lock is held while Python code runs")
    }

    #[inline]
    fn call(&self, callback: &Obj, notice: &Notice<'_, Obj>) -> PyResult<bool> {
        super::listener::call(self, callback, notice)
    }

    fn copy(&self, object: &Obj) -> PyResult<Obj> {
        static COPY: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        let copy = COPY.import(self.py(), "copy", "copy")?;
        Ok(Obj::assigned(&stack::with_room(|| copy.call1((object.bind(self.py()),)))?))
    }

    fn origin(&self) -> PyResult<Obj> {
        Ok(Obj::held(&python_half!(self.py(), "_tracing", "origin")?.call0()?))
    }

    fn keep(&self, error: PyErr) -> (Obj, bool) {
        keep(self.py(), error)
    }

    fn raise_again(&self, error: &Obj) -> PyErr {
        PyErr::from_value(error.bind(self.py()).clone())
    }

    fn raise(&self, failures: Failures<Obj>) -> PyErr {
        raise(self.py(), failures)
    }

    fn give_way(&self) {
        give_way(self.py());
    }

    #[cold]
    fn refuse(&self, data: &Data<Obj>, refusal: Refusal) -> PyErr {
        let schema = |ty: TypeId| self.get().schema(self.py(), ty);
        let name = |ty: TypeId| schema(ty).get().name.clone();
        match refusal {
            Refusal::Dead(entity) => DeadEntityError::new_err(format!(
                "entity {} is not alive: it was despawned, or this world never issued it; \
                 test `entity in world` first",
                match entity {
                    ABSURD_ID => LAST_ABSURD.with_borrow(String::clone),
                    _ => entity.to_string(),
                }
            )),
            Refusal::Queued(entity) => DeadEntityError::new_err(format!(
                "entity {entity} is queued and does not exist yet; use it once the outermost call \
                 has returned, or its commands are applied"
            )),
            Refusal::Cycle(link) => RelationError::new_err(format!(
                "{} is acyclic, and an edge from entity {} to entity {} would close a cycle; \
                 unrelate the way back first",
                name(link.ty),
                link.source,
                link.target
            )),
            Refusal::BadIds => {
                FormatError::new_err("the entity ids are repeated, missing or out of range")
            }
            Refusal::BadEdges(ty) => FormatError::new_err(format!(
                "the edges of {} do not fit their entities, or are not exclusive or acyclic as it is declared",
                name(ty)
            )),
            Refusal::ReactionLimit => ReactionLimitError::new_err(format!(
                "callbacks kept making calls past the limit of {}, so the rest were dropped; make \
                 them stop at a value that is already right, or raise World(reaction_limit=)",
                data.reaction.limit
            )),
            Refusal::Missing(entity, ty) => {
                let types = data.storage.table_of(entity).map_or(&[][..], |table| &table.types);
                let has: Vec<String> = types.iter().map(|ty| name(*ty)).collect();
                MissingComponentError::new_err(format!(
                    "entity {entity} has no {} (it has {}); use try_get() if it may be absent",
                    name(ty),
                    if has.is_empty() { "nothing".into() } else { has.join(", ") }
                ))
            }
            Refusal::Exists(entity, ty) => ComponentExistsError::new_err(format!(
                "entity {entity} already has {}; use set() to replace it",
                name(ty)
            )),
            Refusal::NoValue(ty, field) => EcsTypeError::new_err(format!(
                "{} has no default; name it in arrays() where the component is new",
                schema(ty).get().fields[field].label
            )),
            Refusal::TooManyEntities(count) => EcsMemoryError::new_err(format!(
                "{count} more entities would pass a world's limit of {MAX_ENTITIES}; spawn fewer"
            )),
            Refusal::OutOfMemory { bytes, .. } => Shortage(bytes).into(),
        }
    }
}

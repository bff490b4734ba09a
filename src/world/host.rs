//! What the core needs from the language that it is embedded in, and what it hands to it.

use crate::observers::Event;
use crate::storage::{Cell, Entity, Object, TypeId};
use crate::tracking::ChangeKind;
use crate::world::{Data, FieldAt, Part, Refusal};
use rustc_hash::FxHashMap;
use std::ops::DerefMut;

/// A world as its language holds it: the lock around its data, and the ways into user code.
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
        is_restoring: bool,
    ) -> Result<bool, Self::Error>;
    /// A shallow copy, for `clone`, of the object that is stored `at` a field.
    fn copy(&self, object: &Self::Object, at: FieldAt) -> Result<Self::Object, Self::Error>;
    /// Compares an object of a deep type with what it was at the last look.
    fn inspect(
        &self,
        _object: &Self::Object,
        _at: FieldAt,
    ) -> Result<Finding<Self::Object>, Self::Error> {
        Ok(Finding::default())
    }
    /// Gives the ids inside the objects of a clone's deep components their new values.
    fn map_ids(
        &self,
        _parts: Vec<&mut Part<Self::Object>>,
        _new_ids: &FxHashMap<Entity, Entity>,
    ) -> Result<(), Self::Error> {
        Ok(())
    }
    /// Gives an event to the readers of its class.
    fn emit(&self, _event: &Self::Object) -> Result<(), Self::Error> {
        Ok(())
    }
    /// Where in the program the current call was made.
    fn origin(&self) -> Result<Self::Object, Self::Error>;
    /// Turns an error into an object that can wait, and says whether it interrupts the whole call.
    fn keep(&self, error: Self::Error) -> (Self::Object, bool);
    /// The reverse of `keep`.
    fn raise_again(&self, error: &Self::Object) -> Self::Error;
    /// Makes the one error that a call raises for all that went wrong in it.
    fn raise(&self, failures: Failures<Self::Object>) -> Self::Error;
    /// Lets the threads that waited at the gate run, before this one can claim it again.
    fn give_way(&self);
}

/// What a look learns of one object.
pub struct Finding<O> {
    /// Whether the program can reach a mutable part of it without asking the world.
    pub is_held: bool,
    /// What to store in its place, if it has been edited.
    pub edited: Option<O>,
}

impl<O> Default for Finding<O> {
    fn default() -> Self {
        Self { is_held: false, edited: None }
    }
}

/// What a callback is told.
pub struct Notice<'a, O> {
    pub event: Event,
    pub entity: Entity,
    pub ty: TypeId,
    pub detail: Detail<'a, O>,
}

/// The part of a notice that depends on its event.
pub enum Detail<'a, O> {
    Nothing,
    Values {
        value: Option<&'a [Cell<O>]>,
        old: Option<&'a [Cell<O>]>,
    },
    Targets {
        old: Option<Entity>,
        new: Option<Entity>,
    },
    /// An edge's new value, and its old one unless the edge is new.
    EdgeValues {
        target: Entity,
        value: &'a [Cell<O>],
        old: Option<&'a [Cell<O>]>,
    },
    Payload {
        payload: &'a O,
        origin: Entity,
    },
    /// The addition and removal of a tag are given as those of a component.
    Structure {
        kind: ChangeKind,
        target: Option<Entity>,
    },
}

/// How many errors are kept. Each holds a traceback, and an endless reaction could raise a million.
const MOST_FAILURES: usize = 10_000;

/// What went wrong in the callbacks and queued calls of one outermost call.
pub struct Failures<O> {
    pub errors: Vec<O>,
    /// How many more there were than were kept.
    pub omitted: usize,
    /// The first error that ends the whole call, such as that of Ctrl-C.
    pub interrupt: Option<O>,
}

impl<O> Default for Failures<O> {
    fn default() -> Self {
        Self { errors: Vec::new(), omitted: 0, interrupt: None }
    }
}

impl<O> Failures<O> {
    pub fn is_empty(&self) -> bool {
        self.errors.is_empty() && self.interrupt.is_none()
    }

    pub fn add(&mut self, error: O, interrupts: bool) {
        if interrupts {
            self.interrupt.get_or_insert(error);
        } else if self.errors.len() < MOST_FAILURES {
            self.errors.push(error);
        } else {
            self.omitted += 1;
        }
    }
}

//! The core under a fake host, whose objects are letters and whose callbacks are closures.

mod counters;
mod order;

use crate::observers::{Event, Observer};
use crate::query::Query;
use crate::storage::{Cell, Entity, Kind, Object, Rules, TypeId};
use crate::tracking::{Category, Drained, Inbox, Options};
use crate::world::*;
use std::cell::{RefCell, RefMut};
use std::sync::Arc;

impl Object for char {
    fn none() -> Self {
        ' '
    }

    fn same(&self, other: &Self) -> bool {
        self == other
    }

    fn order(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Debug, PartialEq)]
enum Failed {
    Refused(Refusal),
    /// The letters that callbacks raised. `!` interrupts, and `?` stands for any refusal.
    Raised(String),
}

type Callback = Box<dyn Fn(&Fake, &Notice<'_, char>) -> Result<(), Failed>>;

struct Fake {
    data: RefCell<Data<char>>,
    callbacks: RefCell<Vec<Callback>>,
    heard: RefCell<Vec<(Event, Entity)>>,
}

impl Host for Fake {
    type Object = char;
    type Error = Failed;
    type Guard<'a> = RefMut<'a, Data<char>>;

    fn lock(&self) -> Result<Self::Guard<'_>, Failed> {
        Ok(self.lock_past_gate())
    }

    fn lock_past_gate(&self) -> Self::Guard<'_> {
        self.data.borrow_mut()
    }

    fn refuse(&self, _: &Data<char>, refusal: Refusal) -> Failed {
        Failed::Refused(refusal)
    }

    fn call(&self, callback: &char, notice: &Notice<'_, char>, _: bool) -> Result<bool, Failed> {
        self.heard.borrow_mut().push((notice.event, notice.entity));
        self.callbacks.borrow()[*callback as usize](self, notice).map(|()| false)
    }

    fn copy(&self, object: &char, _at: FieldAt) -> Result<char, Failed> {
        Ok(*object)
    }

    fn origin(&self) -> Result<char, Failed> {
        Ok('@')
    }

    fn keep(&self, error: Failed) -> (char, bool) {
        match error {
            Failed::Raised(letters) => (letters.chars().next().unwrap(), letters == "!"),
            Failed::Refused(_) => ('?', false),
        }
    }

    fn raise_again(&self, error: &char) -> Failed {
        Failed::Raised(error.to_string())
    }

    fn raise(&self, failures: Failures<char>) -> Failed {
        Failed::Raised(failures.errors.into_iter().chain(failures.interrupt).collect())
    }

    fn give_way(&self) {}
}

const NUMBER: TypeId = TypeId::from_index(3);

fn number(value: u64) -> Parts<char> {
    smallvec::smallvec![Part {
        ty: NUMBER,
        is_tag: false,
        cells: smallvec::smallvec![Cell::Bits(value)]
    }]
}

impl Fake {
    fn new() -> Self {
        let mut data = Data::default();
        for kinds in [&[][..], &[], &[], &[Kind::U64]] {
            data.storage.add_type(kinds.into(), Vec::new());
        }
        let rules = Rules { exclusive: true, acyclic: true, cascades: true, symmetric: false };
        data.storage.edges.add_relation(crate::query::CHILD_OF, rules);
        Self { data: data.into(), callbacks: RefCell::default(), heard: RefCell::default() }
    }

    fn run(&self, mut op: Op<char>) -> Entity {
        perform(self, &mut op).unwrap();
        let data = self.lock_past_gate();
        data.storage.check_invariants();
        data.tracking.check_invariants(&data.storage);
        op.spawned().first().copied().unwrap_or(Entity::NONE)
    }

    /// Observes the query of `ty` alone.
    fn on(
        &self,
        event: Event,
        ty: TypeId,
        callback: impl Fn(&Fake, &Notice<'_, char>) -> Result<(), Failed> + 'static,
    ) {
        let mut query = Query::default();
        query.filter.require(ty);
        let letter = char::from(self.callbacks.borrow().len() as u8);
        self.callbacks.borrow_mut().push(Box::new(callback));
        let triggers = smallvec::smallvec![ty];
        observe(
            self,
            Observer { event, query, triggers, entity: None, is_enabled: true, callback: letter },
            false,
        )
        .unwrap();
    }

    fn subscribe(&self) -> Arc<Inbox<char>> {
        let inbox = Arc::new(Inbox::new(Category::Component, Options::default()));
        self.lock_past_gate().subscribe(Some(NUMBER), inbox.clone());
        inbox
    }

    /// The entity, new value and tick of each change.
    fn published(&self, inbox: &Inbox<char>) -> Vec<(Entity, Cell<char>, u64)> {
        self.run(Op::Tick);
        let Drained::Changes(batch) = inbox.drain(false) else { return Vec::new() };
        (0..batch.len())
            .map(|at| (batch.entities[at], batch.values[0].get(at), batch.tick(at)))
            .collect()
    }
}

//! The core under a fake host.

use super::*;
use crate::storage::{Cell, Kind};
use crate::tracking::{Drained, Options, Sort};
use std::cell::RefCell;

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

struct Fake(RefCell<Data<char>>);

impl Host for Fake {
    type Object = char;
    type Error = Refusal;

    fn lock(&self) -> Result<impl DerefMut<Target = Data<char>>, Refusal> {
        Ok(self.0.borrow_mut())
    }

    fn refuse(&self, _: &Data<char>, refusal: Refusal) -> Refusal {
        refusal
    }
}

const NUMBER: TypeId = 2;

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
        for kinds in [&[][..], &[], &[Kind::U64]] {
            data.storage.add_type(kinds.into());
        }
        Self(RefCell::new(data))
    }

    fn run(&self, mut op: Op<char>) -> Entity {
        perform(self, &mut op).unwrap();
        op.spawned().first().copied().unwrap_or(0)
    }

    fn subscribe(&self) -> Arc<Inbox<char>> {
        let inbox = Arc::new(Inbox::new(Sort::Component, Options::default()));
        self.0.borrow_mut().subscribe(Some(NUMBER), inbox.clone());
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

#[test]
fn counters_that_reach_their_limits_miss_and_invent_no_change() {
    let world = Fake::new();
    let ids: Vec<_> =
        (0..100).map(|_| world.run(Op::Spawn { entity: 0, parts: number(0) })).collect();
    let inbox = world.subscribe();
    let first_tick = u64::MAX - 3;
    world.0.borrow_mut().tracking.tick = first_tick;
    world.0.borrow_mut().tracking.tracker(NUMBER).unwrap().skip_to(u32::MAX - 4);
    for (step, entity) in (1..).zip(ids.iter().step_by(9)) {
        world.run(Op::Insert { entity: *entity, parts: number(step), replace: true });
        let tick = first_tick.wrapping_add(2 * (step - 1));
        assert_eq!(world.published(&inbox), [(*entity, Cell::Bits(step), tick)]);
        let scanned = world.0.borrow().tracking.counters.rows_scanned;
        assert_eq!(world.published(&inbox), []);
        assert_eq!(world.0.borrow().tracking.counters.rows_scanned, scanned);
    }
}

#[test]
fn a_watcher_left_behind_still_sees_writes_from_before_the_stamps_wrapped() {
    let world = Fake::new();
    let ids: Vec<_> =
        (0..3).map(|_| world.run(Op::Spawn { entity: 0, parts: number(0) })).collect();
    let inbox = world.subscribe();
    world.0.borrow_mut().tracking.tracker(NUMBER).unwrap().watch(7);
    world.0.borrow_mut().tracking.tracker(NUMBER).unwrap().skip_to(u32::MAX - 1);
    for (value, row) in (1..).zip([0, 2, 2, 2]) {
        world.run(Op::Insert { entity: ids[row], parts: number(value), replace: true });
        assert_eq!(world.published(&inbox).len(), 1);
    }
    let mut data = world.0.borrow_mut();
    let written = data.tracking.tracker(NUMBER).unwrap().take_written(7, &mut Default::default());
    let mut rows = Vec::new();
    written[0].1.for_each(|row| rows.push(row));
    assert_eq!(rows, [0, 2]);
}

#[test]
fn a_refused_addition_changes_nothing() {
    let world = Fake::new();
    let entity = world.run(Op::Spawn { entity: 0, parts: number(1) });
    let inbox = world.subscribe();
    let mut op = Op::Insert { entity, parts: number(2), replace: false };
    assert_eq!(perform(&world, &mut op), Err(Refusal::Exists(entity, NUMBER)));
    assert_eq!(world.published(&inbox), []);
}

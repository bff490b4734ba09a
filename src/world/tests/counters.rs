//! Stamps and ticks near the limits of their counters.

use crate::world::tests::*;

#[test]
fn counters_that_reach_their_limits_miss_and_invent_no_change() {
    let world = Fake::new();
    let ids: Vec<_> =
        (0..100).map(|_| world.run(Op::Spawn { entity: Entity::NONE, parts: number(0) })).collect();
    let inbox = world.subscribe();
    let first_tick = u64::MAX - 3;
    world.data.borrow_mut().tracking.tick = first_tick;
    world.data.borrow_mut().tracking.tracker(NUMBER).unwrap().skip_to(u32::MAX - 4);
    for (step, entity) in (1..).zip(ids.iter().step_by(9)) {
        world.run(Op::Insert { entity: *entity, parts: number(step), replace: true });
        let tick = first_tick.wrapping_add(2 * (step - 1));
        assert_eq!(world.published(&inbox), [(*entity, Cell::Bits(step), tick)]);
        let scanned = world.data.borrow().tracking.counters.rows_scanned;
        assert_eq!(world.published(&inbox), []);
        assert_eq!(world.data.borrow().tracking.counters.rows_scanned, scanned);
    }
}

#[test]
fn a_watcher_left_behind_still_sees_writes_from_before_the_stamps_wrapped() {
    let world = Fake::new();
    let ids: Vec<_> =
        (0..3).map(|_| world.run(Op::Spawn { entity: Entity::NONE, parts: number(0) })).collect();
    let inbox = world.subscribe();
    world.data.borrow_mut().tracking.tracker(NUMBER).unwrap().watch(7);
    world.data.borrow_mut().tracking.tracker(NUMBER).unwrap().skip_to(u32::MAX - 1);
    for (value, row) in (1..).zip([0, 2, 2, 2]) {
        world.run(Op::Insert { entity: ids[row], parts: number(value), replace: true });
        assert_eq!(world.published(&inbox).len(), 1);
    }
    let mut data = world.data.borrow_mut();
    let data = &mut *data;
    let tracker = data.tracking.tracker(NUMBER).unwrap();
    let written = tracker.take_written(&data.storage, 7, &mut Default::default());
    let mut rows = Vec::new();
    written[0].1.for_each(|row| rows.push(row));
    assert_eq!(rows, [0, 2]);
}

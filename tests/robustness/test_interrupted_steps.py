"""Wherever Ctrl-C lands in a step, a restore or a drain, nothing is lost."""

import pytest

from components import Damaged, Frozen, Health, Position
from ecsreact import ReactiveSystem, World, col
from interrupts import at_each_point, at_random_times
from isolated import isolated


class Mirror(ReactiveSystem):
    """Keeps the health of each entity from what it is told alone."""

    changed = Health

    def setup(self, world):
        self.known = {}

    def define_query(self, world):
        return world.query(Health)

    def execute(self, found, time):
        for entity in found.exited.tolist():
            self.known.pop(entity, None)
        with found.columns() as (ids, health):
            self.known.update(zip(ids.tolist(), health.current.tolist(), strict=True))


def stir(world, turn):
    ids = world.query(Health).entities()
    world.set_batch(ids[::2], Health(turn))
    world.despawn(ids[1])
    world.spawn(Health(-turn))


def healths(world):
    with world.query(Health).columns() as (ids, health):
        return dict(zip(ids.tolist(), health.current.tolist(), strict=True))


def check_steps(interrupts, size):
    world, runs = World(), []
    world.spawn_batch(size, Health())
    mirror, changes = world.add_system(Mirror()), world.subscribe(Health, coalesce=True)
    world.add_system(lambda _, time: runs.append(time.elapsed), interval=1)
    world.step(1)
    for turn, interrupt in enumerate(interrupts, 1):
        stir(world, turn)
        interrupt(world.step, 1)
        world.step(1)
        assert mirror.known == healths(world)
        assert len(changes.drain()) == size // 2 + 2
    assert sorted(set(runs)) == list(range(int(runs[-1]) + 1))


def test_a_step_can_be_interrupted_at_each_point():
    check_steps(at_each_point(), 6)


@isolated
def test_a_step_can_be_interrupted_by_real_signals():
    check_steps(at_random_times(count=100, within=3e-4), 2000)


def test_a_collector_keeps_what_an_interrupted_drain_found(world):
    world.spawn_batch(4, Health())
    collector = world.collector(Health, changed=Health)
    collector.drain()
    for turn, interrupt in enumerate(at_each_point(), 1):
        stir(world, turn)
        found = []
        # No Python code runs between the drain and the keeping of its result.
        interrupt(found.extend, map(type(collector).drain, [collector]))
        found.append(collector.drain())
        sizes = [(len(each.entered), len(each.changed), len(each.exited)) for each in found]
        assert [sum(column) for column in zip(*sizes, strict=True)] == [1, 2, 1]


def test_an_event_reader_keeps_what_an_interrupted_drain_found(world):
    reader = world.events(Damaged)
    for interrupt in at_each_point():
        for amount in range(3):
            world.emit(Damaged(amount))
        found = []
        interrupt(lambda found=found: found.extend(reader.drain()))
        world.emit(Damaged(3))
        assert [event.amount for event in found + reader.drain()] == [0, 1, 2, 3]


def test_an_index_is_right_after_an_interrupted_lookup(world):
    world.spawn_batch(4, Health())
    indexes = world.index(col(Health).current), world.index(Health, key=lambda h: h.current)
    for turn, interrupt in enumerate(at_each_point(), 1):
        stir(world, turn)
        interrupt(lambda: [len(index) for index in indexes])
        for index in indexes:
            assert {e: key for key in index for e in index[key]} == healths(world)


def test_an_interrupted_restore_can_be_repeated(world):
    entity = world.spawn(Position(1))
    world.resources[list] = [1]
    checkpoint = world.checkpoint(resources=list)
    for interrupt in at_each_point():
        world.set(entity, Position(2), Frozen)
        world.resources[list].append(2)
        interrupt(world.restore, checkpoint)
        world.restore(checkpoint)
        assert (world.types_of(entity), world.get(entity, Position).x) == ((Position,), 1)
        assert world.resources[list] == [1]


def test_a_failed_run_delivers_an_id_that_a_restore_brought_back_again(world):
    entity, seen = world.spawn(Health()), []

    class Failing(Mirror):
        def execute(self, found, time):
            seen.append((found.entered.tolist(), found.exited.tolist()))
            if len(seen) == 2:
                raise KeyboardInterrupt

    world.add_system(Failing())
    world.step(1)
    checkpoint = world.checkpoint()
    world.despawn(entity)
    world.restore(checkpoint)
    with pytest.raises(KeyboardInterrupt):
        world.step(1)
    world.step(1)
    assert seen[1:] == [([entity], [entity])] * 2


def test_a_history_keeps_what_an_interrupted_balance_found(world):
    world.spawn_batch(4, Health())
    history = world.history(Health)
    history.balance_all()
    for turn, interrupt in enumerate(at_each_point(), 1):
        stir(world, turn)
        expected, found = history.diff_all(), []
        interrupt(found.extend, map(type(history).balance_all, [history]))
        found.append(history.balance_all())
        assert [diff for diffs in found for diff in diffs] == expected

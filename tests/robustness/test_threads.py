"""Writers, a ticker and drainers at once lose nothing and repeat nothing."""

import threading
from collections import Counter

import numpy as np
import pytest

from ecsreact import ChangeKind, ClosedError, Component, Tag, World, arrays
from isolated import isolated
from probes import run_together

ROUNDS = 3000
FOR_EVER = 3600


class Pair(Component):
    first: int = 0
    second: int = 0


class Note(Component):
    text: object = None


class Marked(Tag): ...


class Mirror:
    """A dict kept from a subscription to `Pair`, which checks that the changes form a chain."""

    def __init__(self, subscription):
        self.subscription, self.values, self.kinds = subscription, {}, Counter()

    def update(self):
        for change in self.subscription.drain(timeout=0.001):
            assert self.values.pop(change.entity, None) == change.old
            if change.value is not None:
                self.values[change.entity] = change.value
            self.kinds[change.kind] += 1


@isolated
def test_mirrors_follow_every_write_path_while_another_thread_ticks():
    world = World()
    plain, net = Mirror(world.subscribe(Pair)), Mirror(world.subscribe(Pair, coalesce=True))

    def by_row():
        for turn in range(ROUNDS):
            entity = world.spawn(Pair(turn, 0), Note([turn]))
            world.get(entity, Pair).second = 1
            world.set(entity, Pair(turn, 2), Note(str(turn)))
            if turn % 10:
                world.despawn(entity)

    def by_batch():
        for turn in range(ROUNDS // 10):
            ids = world.spawn_batch(10, arrays(Pair, first=np.arange(10)), Marked)
            world.set_batch(ids, arrays(Pair, second=turn))
            with world.query(Pair).having(Marked).columns() as (_, pair):
                pair.first += 1
            world.despawn_batch(ids[1:])

    writers = [by_row, by_row, by_batch, by_batch]
    run_together(writers, [world.tick, plain.update, net.update])
    world.tick()
    for mirror in (plain, net):
        mirror.update()
        assert mirror.values == dict(iter(world.query(Pair)))
    assert plain.kinds[ChangeKind.COMPONENT_ADDED] == len(writers) * ROUNDS
    assert plain.kinds[ChangeKind.COMPONENT_REMOVED] == len(writers) * ROUNDS - len(world)


@isolated
def test_drainers_that_share_a_subscription_get_each_change_once():
    world, drained = World(), []
    lifecycle = world.subscribe_entity_lifecycle()

    def spawn():
        return [world.spawn() for _ in range(ROUNDS)]

    def drain(timeout=None):
        drained.extend(lifecycle.drain(timeout).entities.tolist())

    spawned = run_together([spawn] * 3, [world.tick, world.tick, drain, lambda: drain(0.001)])
    world.tick()
    drain()
    assert sorted(drained) == sorted(entity for ids in spawned for entity in ids)
    assert len(set(drained)) == 3 * ROUNDS


@isolated
def test_a_tick_reaches_a_drainer_whole_and_in_order():
    world, ticks = World(), []
    ids = world.spawn_batch(100, Pair())
    subscription = world.subscribe(Pair)

    def write():
        for turn in range(ROUNDS):
            world.set_batch(ids, Pair(turn + 1, 0))
            world.tick()

    def drain():
        while len(ticks) < ROUNDS:
            rows = subscription.drain(timeout=FOR_EVER).ticks.reshape(-1, len(ids))
            assert (rows == rows[:, :1]).all()
            ticks.extend(rows[:, 0].tolist())

    run_together([write, drain])
    assert ticks == list(range(ROUNDS))


@isolated
def test_no_reader_sees_half_of_a_call():
    world = World()
    ids = world.spawn_batch(500, Pair())
    subscription = world.subscribe(Pair)

    def write():
        for turn in range(ROUNDS):
            world.set_batch(ids, Pair(turn, turn))

    def read_a_batch():
        pair = world.get_batch(ids, Pair)
        assert len({*pair.first.tolist(), *pair.second.tolist()}) == 1

    def read_a_block():
        with world.query(Pair).columns() as (_, pair):
            assert len({*pair.first.tolist(), *pair.second.tolist()}) == 1

    def read_a_tick():
        world.tick()
        changes = subscription.drain()
        assert len(changes) in (0, len(ids))
        assert (changes.values.first == changes.values.second).all()

    run_together([write, write], [read_a_batch, read_a_block, read_a_tick])


@isolated
def test_blocks_in_two_threads_keep_each_others_fields():
    world = World()
    ids = world.spawn_batch(100, Pair())

    def count_in(name):
        for _ in range(ROUNDS):
            with world.query(Pair).columns() as (_, pair):
                setattr(pair, name, getattr(pair, name) + 1)

    def move_rows():
        world.set_batch(ids[::3], Marked)
        world.remove_batch(ids, Marked)

    run_together([lambda: count_in("first"), lambda: count_in("second")], [move_rows])
    assert [pair for _, pair in world.query(Pair)] == [Pair(ROUNDS, ROUNDS)] * len(ids)


@isolated
def test_subscriptions_that_come_and_go_each_get_a_true_mirror():
    world = World()
    ids = world.spawn_batch(20, Pair()).tolist()

    def write():
        for entity in ids:
            world.get(entity, Pair).first += 1
        world.tick()

    def follow():
        for _ in range(50):
            with world.subscribe(Pair, existing=True) as subscription:
                mirror = Mirror(subscription)
                while not mirror.kinds[ChangeKind.VALUE_CHANGED]:
                    mirror.update()
            assert sorted(mirror.values) == sorted(ids)

    run_together([follow, follow], [write])
    assert world.stats()["tracked_types"] == ()


@isolated
def test_closing_ends_a_waiting_drain():
    subscription = World().subscribe(Pair)
    threading.Timer(0.1, subscription.close).start()
    with pytest.raises(ClosedError):
        subscription.drain(timeout=FOR_EVER)


@isolated
def test_a_waiting_drain_sleeps_through_ticks_that_bring_it_nothing():
    world = World()
    subscription = world.subscribe(Pair)

    def write():
        for _ in range(ROUNDS):
            world.spawn(Note())
            world.tick()
        entity = world.spawn(Pair())
        world.tick()
        return entity

    changes, entity = run_together([lambda: subscription.drain(timeout=FOR_EVER), write])
    assert changes.entities.tolist() == [entity]

"""What collectors, histories, indexes and sets cost and keep alive, and their use from threads."""

import contextlib
import gc
import sys

import numpy as np
import pytest

from components import Box as Holder
from components import Damaged, Frozen, Health, Position
from ecsreact import ClosedError, EcsError, ReactiveEntitySet, World, arrays, col
from isolated import isolated
from probes import SLACK, Box, count_alive, growth, run_together, stats_growth
from scenes import spawn_many

ROUNDS = 1000

# How to make each watcher of `Health`, and how to bring it up to date.
WATCHERS = {
    "collector": (lambda w: w.collector(Health, changed=Health), lambda each: each.drain()),
    "condition": (
        lambda w: w.collector(w.query(Health).where(col(Health).current < 5)),
        lambda each: each.drain(),
    ),
    "history": (lambda w: w.history(Health), lambda each: each.balance_all()),
    "index": (lambda w: w.index(col(Health).current), lambda each: each[1]),
    "key": (lambda w: w.index(Health, key=lambda h: h.current), lambda each: each[1]),
}
every_watcher = pytest.mark.parametrize("name", WATCHERS)


@every_watcher
def test_cost_follows_changes_and_not_the_world(world, name):
    make, read = WATCHERS[name]
    ids, watcher = spawn_many(world, 100_000, Health()), make(world)
    read(watcher)

    def scanned(action):
        return stats_growth(world, action)["rows_scanned"]

    assert scanned(lambda: read(watcher)) == 0
    assert scanned(lambda: world.set(ids[50_000], Health(1))) == 0
    assert 1 <= scanned(lambda: read(watcher)) <= 1000
    assert scanned(lambda: read(watcher)) == 0
    with world.query(Health).columns() as (_, health):
        health.current[7] = 2
    world.despawn(ids[0])
    world.add(ids[9], Frozen)
    world.spawn(Health())
    assert scanned(lambda: read(watcher)) <= 4000


@every_watcher
def test_a_closed_watcher_refuses_use_and_leaves_the_others(world, name):
    make, read = WATCHERS[name]
    with make(world) as watcher:
        other = make(world)
    watcher.close()
    with pytest.raises(ClosedError):
        read(watcher)
    world.spawn(Health(1))
    assert len(read(other)) == 1


@every_watcher
@pytest.mark.parametrize("end", [lambda held: held[0].close(), list.clear], ids=["close", "drop"])
def test_tracking_ends_with_the_watcher(world, name, end):
    make, read = WATCHERS[name]
    world.spawn_batch(10_000, Health())
    untracked, held = world.stats()["memory"], [make(world)]
    read(held[0])
    assert world.stats()["tracked_types"] == (Health,)
    end(held)
    gc.collect()
    assert (world.stats()["tracked_types"], world.stats()["memory"]) == ((), untracked)


def after(action, watcher):
    action(watcher)
    return watcher


def set_holding(box):
    items = ReactiveEntitySet(Holder)
    items[1] = Holder(box)
    return items


CYCLES = {
    "collector": lambda w, box: w.collector(Holder, changed=Holder),
    "collected": lambda w, box: w.collector(Holder).drain(),
    "history": lambda w, box: after(lambda h: h.balance_all(), w.history(Holder)),
    "diff": lambda w, box: w.history(Holder).balance_all(),
    "index": lambda w, box: after(len, w.index(col(Holder).content)),
    "key": lambda w, box: after(len, w.index(Holder, key=lambda _: box)),
    "system": lambda w, box: (w, w.add_system(lambda *_: box)),
    "resource": lambda w, box: (w, w.resources.update({Box: box})),
    "set": lambda w, box: set_holding(box),
    "set handle": lambda w, box: set_holding(box)[1],
    "signal": lambda w, box: set_holding(None).on_item_added.connect(lambda _: box),
    "watch": lambda w, box: set_holding(None).watch(1, lambda *_: box),
}


@pytest.mark.parametrize("through", CYCLES)
def test_a_cycle_is_collected(through):
    def make_cycle():
        world, box = World(), Box()
        world.spawn(Holder(box))
        box.content = CYCLES[through](world, box)

    before = count_alive(Box)
    make_cycle()
    assert count_alive(Box) == before


def test_references_are_given_back(world):
    box = Box()
    before = sys.getrefcount(box)
    history, index, items = (
        world.history(Holder),
        world.index(col(Holder).content),
        set_holding(box),
    )
    entity = world.spawn(Holder(box))
    assert history.balance(entity).is_added
    assert index[box] == [entity]
    world.despawn(entity)
    assert (len(history.balance_all()), len(index)) == (1, 0)
    del items[1]
    assert sys.getrefcount(box) == before


@every_watcher
@pytest.mark.parametrize("is_read", [False, True])
@isolated
def test_memory_is_flat_as_entities_come_and_go(name, is_read):
    world, (make, read) = World(), WATCHERS[name]
    watcher = make(world)

    def churn():
        ids = world.spawn_batch(1000, arrays(Health, current=np.arange(1000)))
        if is_read:
            read(watcher)
        world.despawn_batch(ids)

    assert growth(churn, 300 if is_read else 1000) < SLACK


@isolated
def test_widely_spread_ids_cost_a_set_no_memory():
    items, keys = ReactiveEntitySet(Health), iter(range(-(2**63), 2**63, 2**50))
    assert growth(lambda: items.register(next(keys), Health()), 10_000) < SLACK


@isolated
def test_watchers_read_from_threads_lose_and_repeat_nothing():
    world, members, mirror = World(), set(), {}
    collector, history = world.collector(Health, changed=Health), world.history(Health)
    index = world.index(Health, key=lambda health: health.current % 3)

    def write():
        for n in range(ROUNDS):
            entity = world.spawn(Health(n))
            world.get(entity, Health).current += 1
            if n % 2:
                world.despawn(entity)

    def collect():
        found = collector.drain()
        assert members.isdisjoint(found.entered.tolist())
        assert members.issuperset([*found.changed.tolist(), *found.exited.tolist()])
        members.symmetric_difference_update([*found.entered.tolist(), *found.exited.tolist()])

    def balance():
        for diff in history.balance_all():
            assert mirror.pop(diff.entity, None) == diff.old
            if not diff.is_removed:
                mirror[diff.entity] = diff.value

    run_together([write] * 3, [collect, balance, lambda: index[0], lambda: index[1], world.tick])
    collect()
    balance()
    assert (members, mirror) == (set(world), dict(world.query(Health)))
    assert set(index[0]) == {entity for entity, h in mirror.items() if h.current % 3 == 0}


@isolated
def test_steps_and_events_from_threads_take_turns():
    world, got = World(), []
    reader = world.events(Damaged)
    world.add_system(lambda world, time: world.emit(Damaged(time.step)))
    run_together([lambda: world.run(ROUNDS, 1)] * 3, [lambda: got.extend(reader.drain())])
    assert [event.amount for event in got + reader.drain()] == list(range(3 * ROUNDS))


@isolated
def test_a_set_changed_from_threads_reports_each_change_once():
    items, added, removed = ReactiveEntitySet(Position), [], []
    items.on_item_added.connect(added.append)
    items.on_item_removed.connect(removed.append)

    def churn(start):
        for key in range(start, 3 * ROUNDS, 3):
            items[key] = Position()
            items[key].x = key
            assert items.pop(key) == Position(key)

    run_together([lambda n=n: churn(n) for n in range(3)], [lambda: items.data])
    assert sorted(added) == sorted(removed) == list(range(3 * ROUNDS))


@every_watcher
@isolated
def test_a_watcher_may_be_closed_by_a_key_function(name):
    world, (make, read) = World(), WATCHERS[name]
    world.spawn_batch(3, Health(1))
    watcher = make(world)
    assert len(world.index(Health, key=lambda _: watcher.close())[None]) == 3
    with pytest.raises(ClosedError):
        read(watcher)


@isolated
def test_a_finalizer_may_use_the_history_or_set_that_let_go_of_it():
    world, seen = World(), []
    history = world.history(Holder)

    class Nosy:
        def __del__(self):
            seen.append((len(history.diff_all()), 1 in items))

    items = set_holding(Nosy())
    entity = world.spawn(Holder(Nosy()))
    history.balance(entity)
    world.despawn(entity)
    del items[1]
    history.balance_all()
    assert seen == [(1, False), (0, False)]


@isolated
def test_a_key_function_that_uses_its_own_index_does_not_hang():
    world = World()
    ids = spawn_many(world, 3, Health(1))

    def key(health):
        with contextlib.suppress(EcsError):
            index[1]
        return health.current

    index = world.index(Health, key=key)
    assert sorted(index[1]) == ids

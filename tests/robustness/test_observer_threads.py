"""A call with its callbacks is atomic, and no thread, signal or fork is left waiting on one."""

import threading
import time
from contextlib import contextmanager

import pytest

from components import Frozen, Health, Position
from ecsreact import EcsError, OnAdd, OnChanged, OnEnter, OnExit, World
from forks import needs_fork, passes_in_a_fork
from isolated import isolated
from probes import run_together
from scenes import press_ctrl_c_soon, spawn_many

ROUNDS = 500


@contextmanager
def held_in_a_callback(world):
    """Keep another thread in the middle of a spawn for the length of the block."""
    entered, leave = threading.Event(), threading.Event()

    @world.on(OnAdd, Frozen)
    def hold(_):
        entered.set()
        leave.wait()

    thread = threading.Thread(target=world.spawn, args=[Frozen])
    thread.start()
    entered.wait()
    try:
        yield
    finally:
        leave.set()
        thread.join()


@isolated
def test_no_other_thread_sees_a_call_without_its_reactions():
    world = World()
    entity = world.spawn(Health(0), Position())
    changes = world.subscribe(Health)

    @world.on(OnChanged, Health)
    def follow(event):
        time.sleep(0)
        event.row[0].maximum = 100 + event.value.current

    def write():
        for turn in range(ROUNDS):
            world.get(entity, Health).current = turn

    def read():
        health = world.get_batch([entity], Health)
        assert health.maximum[0] == 100 + health.current[0]

    def publish():
        world.tick()
        assert all(each.value.maximum == 100 + each.value.current for each in changes.drain())

    run_together([write, write], [read, publish])


@isolated
def test_callbacks_run_one_call_at_a_time_on_the_calling_thread():
    world = World()
    counter = world.spawn(Position())

    @world.on(OnAdd, Health)
    def count(event):
        assert event.value.current == threading.get_native_id()
        before = world.get(counter, Position).x
        time.sleep(0)
        world.set(counter, Position(before + 1))

    def spawn():
        for _ in range(ROUNDS):
            assert world.spawn(Health(threading.get_native_id())) in world

    run_together([spawn] * 3)
    assert world.get(counter, Position).x == 3 * ROUNDS


@isolated
def test_observers_that_come_and_go_in_threads_each_hear_a_true_story():
    world = World()
    ids = spawn_many(world, 5, Health(0))

    def write():
        for entity in ids:
            world.get(entity, Health).current += 1

    def follow():
        for _ in range(ROUNDS // 5):
            heard = []
            with world.observe(OnChanged, Health, heard.append, existing=True):
                time.sleep(0)
            count, values = len(heard), {}
            for event in heard:
                assert values.get(event.entity) == event.old
                values[event.entity] = event.value
            assert (sorted(values), len(heard)) == (sorted(ids), count)

    run_together([follow, follow], [write])


@isolated
def test_a_buffer_filled_and_applied_from_many_threads_loses_nothing():
    world, entered, exited = World(), [], []
    world.observe(OnEnter, Health, lambda event: entered.append(event.entity))
    world.observe(OnExit, Health, exited.append)
    commands = world.commands()

    def fill():
        return [commands.spawn(Health(turn)) for turn in range(ROUNDS)]

    filled = run_together([fill] * 3, [commands.apply])
    commands.apply()
    assert (sorted(entered), exited) == (sorted(e for ids in filled for e in ids), [])
    for ids in filled:
        assert world.get_batch(ids, Health).current.tolist() == list(range(ROUNDS))


@isolated
def test_a_drain_does_not_wait_for_a_callback():
    world = World()
    changes = world.subscribe(Health)
    entity = world.spawn(Health())
    world.tick()
    with held_in_a_callback(world):
        assert [change.entity for change in changes.drain()] == [entity]


@isolated
def test_ctrl_c_ends_the_wait_for_another_threads_callback():
    world = World()
    with held_in_a_callback(world), pytest.raises(KeyboardInterrupt):
        press_ctrl_c_soon()
        world.spawn(Health())
    assert (len(world), len(world.query(Health))) == (1, 0)


@needs_fork
@isolated
def test_after_a_fork_a_world_caught_in_another_threads_callback_raises():
    world, idle = World(), World()

    def check():
        for use in (world.spawn, world.tick, lambda: len(world)):
            with pytest.raises(EcsError, match="fork"):
                use()
        assert idle.spawn() in idle

    with held_in_a_callback(world):
        assert passes_in_a_fork(check)
    assert world.spawn() in world


@needs_fork
@isolated
def test_a_fork_made_by_a_callback_may_use_the_world():
    world, results = World(), []

    @world.on(OnAdd, Health)
    def fork(event):
        results.append(passes_in_a_fork(lambda: world.get(event.entity, Health).current))

    world.spawn(Health())
    assert results == [True]

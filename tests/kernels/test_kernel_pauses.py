"""What other code can do while a compiled loop runs: Ctrl-C, signal handlers and other threads."""

import contextlib
import io
import math
import signal
import threading

import numpy as np
import pytest

from ecsreact import Component, Entity, OnChanged, This, World, kernel

needs_timers = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="no interval timers")

# With this much work for each row, a loop would take minutes.
COUNT, SLOW = 20_000, 1_000_000


class Job(Component):
    started: int = 0
    finished: int = 0
    result: float = 0.0


@kernel
def toil(job: Job, effort: np.ndarray) -> None:
    job.started += 1
    for _ in range(effort[0]):
        job.result = math.cos(job.result)
    job.finished += 1


@kernel
def toil_in_world(me: This, world: World, effort: np.ndarray) -> None:
    toil(world.get(me, Job), effort)


def run_jobs(world, rows, effort, sees_world):
    if sees_world:
        rows.run(toil_in_world, world, effort)
    else:
        rows.run(toil, effort)


@contextlib.contextmanager
def soon(handler):
    """Call a signal handler once this process has worked for a moment."""
    earlier = signal.signal(signal.SIGVTALRM, lambda *_: handler())
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.03)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


def press_ctrl_c():
    raise KeyboardInterrupt


def jobs(world, sees_world):
    """The ids of many jobs, with the kernel compiled."""
    run_jobs(world, world.query(Job), np.array([0]), sees_world)
    return world.spawn_batch(COUNT, Job())


@needs_timers
@pytest.mark.parametrize("sees_world", [False, True])
@pytest.mark.parametrize("is_observed", [False, True])
@pytest.mark.parametrize("order", ["all", "some", "shuffled"])
def test_ctrl_c_stops_a_loop_between_rows(world, sees_world, is_observed, order):
    ids = jobs(world, sees_world)
    query = world.query(Job)
    rows = {"all": query, "some": query.among(ids[::2]), "shuffled": query.among(ids[::-1])}[order]
    changes = world.subscribe(Job)
    heard = []
    if is_observed:
        world.observe(OnChanged, Job, lambda event: heard.append(event.entity))
    with pytest.raises(KeyboardInterrupt), soon(press_ctrl_c):
        run_jobs(world, rows, np.array([SLOW]), sees_world)
    world.tick()
    done = sorted(change.entity for change in changes.drain())
    assert 0 < len(done) < len(rows)
    assert done == sorted(rows.entities()[: len(done)])
    assert heard == (done if is_observed else [])
    columns = query.to_dict()
    assert columns["Job.started"].sum() == columns["Job.finished"].sum() == len(done)


@needs_timers
@pytest.mark.parametrize("sees_world", [False, True])
def test_a_signal_handler_uses_the_world_as_a_callback_does(world, sees_world):
    ids = jobs(world, sees_world)
    effort = np.array([SLOW])
    spawned = []

    def meddle():
        effort[0] = 0
        spawned.extend(world.spawn_batch(4 * COUNT, Job()))
        world.despawn_batch(ids[::2])
        assert ids[0] in world

    with soon(meddle):
        run_jobs(world, world.query(Job), effort, sees_world)
    columns = world.query(Job).to_dict()
    finished = dict(zip(columns["entity"].tolist(), columns["Job.finished"].tolist(), strict=True))
    assert finished == dict.fromkeys(ids[1::2].tolist(), 1) | dict.fromkeys(spawned, 0)


@needs_timers
@pytest.mark.parametrize("sees_world", [False, True])
def test_a_watcher_that_a_signal_handler_opens_sees_the_rest_of_the_loop(world, sees_world):
    jobs(world, sees_world)
    effort = np.array([SLOW])
    opened = []

    def subscribe():
        effort[0] = 0
        opened.append((world.subscribe(Job), world.query(Job).to_dict()["Job.finished"].sum()))

    with soon(subscribe):
        run_jobs(world, world.query(Job), effort, sees_world)
    world.tick()
    [(changes, done_before)] = opened
    assert len(changes.drain()) == COUNT - done_before > 0


@needs_timers
def test_ctrl_c_stops_a_loop_though_a_sleeping_thread_receives_it(world):
    jobs(world, sees_world=True)
    is_over = threading.Event()
    sleeper = threading.Thread(target=is_over.wait)
    sleeper.start()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGVTALRM])
    try:
        with pytest.raises(KeyboardInterrupt), soon(press_ctrl_c):
            world.query(Job).run(toil_in_world, world, np.array([SLOW]))
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGVTALRM])
        is_over.set()
        sleeper.join()
    assert world.query(Job).to_dict()["Job.finished"].sum() < COUNT


def test_code_that_runs_in_the_middle_of_a_row_may_issue_ids(world):
    @kernel
    def announce(me: This, job: Job, world: World, other: Entity) -> None:
        print(me)
        job.finished += 1
        world.get(other, Job).started += 1

    class Spawner(io.StringIO):
        def write(self, text):
            world.spawn_batch(1000)
            return len(text)

    ids = world.spawn_batch(5, Job()).tolist()
    with contextlib.redirect_stdout(Spawner()):
        world.query(Job).run(announce, world, ids[0])
    assert [world.get(entity, Job) for entity in ids] == [Job(5, 1)] + [Job(0, 1)] * 4
    assert len(world) > 5000


@pytest.mark.parametrize("sees_world", [False, True])
def test_another_thread_runs_during_a_loop_and_its_calls_wait_for_the_end(world, sees_world):
    jobs(world, sees_world)
    effort = np.array([SLOW])
    has_begun, seen = threading.Event(), []

    class Announcing(np.random.Generator):
        def random(self):
            has_begun.set()
            return 0.5

    def onlooker():
        has_begun.wait()
        while not seen or seen[-1] == 0:
            effort[0] = 0
            seen.append(world.query(Job).to_dict()["Job.finished"].sum())

    thread = threading.Thread(target=onlooker)
    thread.start()
    run_jobs(world, world.query(Job).shuffled(Announcing(np.random.PCG64())), effort, sees_world)
    thread.join()
    assert seen[-1] == COUNT

"""A parallel kernel gives one result on any number of threads, and may change only its own row."""

import copy
import math
import os
import signal
import sys
import threading
import time

import numba
import numpy as np
import pytest

from components import Frozen, Label, Targeting
from ecsreact import (
    Component,
    DeadEntityError,
    OnChanged,
    Space,
    This,
    Vec2,
    World,
    arrays,
    col,
    kernel,
    u64,
)
from forks import needs_fork, passes_in_a_fork
from isolated import isolated

pytestmark = pytest.mark.filterwarnings("ignore:kernel .* runs row by row")

needs_posix = pytest.mark.skipif(os.name != "posix", reason="it uses pthread_self or a timer")

COUNT = 3000


class Bird(Component):
    pos: Vec2 = Vec2(0, 0)
    seen: int = 0
    name: str = "bird"


class Wind(Component):
    push: float = 0.0


@pytest.fixture(params=["1", "2", "5"])
def threads(request, monkeypatch):
    monkeypatch.setenv("ECSREACT_THREADS", request.param)


def flock_in(world):
    """Birds in several tables, some with a wind, and some that aim at another."""
    rng = np.random.default_rng(0)
    ids = world.spawn_batch(COUNT, arrays(Bird, pos=rng.uniform(0, 40, (COUNT, 2))))
    world.set_batch(ids[::3], Wind(0.5))
    world.set_batch(ids[::5], Frozen)
    world.relate_batch(ids[::7], Targeting, ids[1])
    return ids, world.space(col(Bird).pos, cell=1, wrap=(40, 40))


@kernel(parallel=True)
def fly(me: This, bird: Bird, wind: Wind | None, world: World, space: Space, weights):
    for other in space.near(me, 1.0):
        bird.pos += space.offset(me, other) * weights[0]
        bird.seen += world.get(other, Bird).seen + 1
    for target in world.targets(me, Targeting):
        bird.pos += (world.get(target, Bird).pos - world.get(me, Bird).pos) * weights[1]
    if wind is not None and bird.seen > 6:
        wind.push += 1


CHOICES = {
    "all": lambda query, ids: query,
    "where": lambda query, ids: query.where(col(Bird).pos.x > 25),
    "shuffled": lambda query, ids: query.shuffled(np.random.default_rng(1)),
    "one": lambda query, ids: query.among(ids[:1]),
    "none": lambda query, ids: query.among([]),
}


def after_flying(function, choose, watch):
    """What two runs leave in a new world, and what its watchers hear."""
    world = World()
    ids, space = flock_in(world)
    changes, heard = world.subscribe(Bird), []
    rows = choose(world.query(Bird).optional(Wind), ids)

    def step():
        rows.run(function, world, space, np.array([0.1, 0.01]))

    if watch == "observed":
        world.observe(OnChanged, Wind, lambda event: heard.append(event.entity))
    if watch == "in a callback":
        host = world.spawn()
        world.observe(OnChanged, Label, lambda event: (step(), step()))
        world.set(host, Label())
    else:
        step()
        step()
    world.tick()
    state = [copy.copy(world.get(entity, Bird)) for entity in ids]
    winds = world.get_batch(ids[::3], Wind).push.tolist()
    changed = sorted(change.entity for change in changes.drain())
    return state, winds, changed, sorted(heard), space.near((20, 20), 3)


@pytest.mark.parametrize(
    ("choice", "watch"), [*((choice, "quiet") for choice in CHOICES), ("where", "observed")]
)
def test_any_number_of_threads_gives_what_plain_python_gives(monkeypatch, choice, watch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "numba", None)
        expected = after_flying(kernel(fly.__wrapped__, parallel=True), CHOICES[choice], watch)
    assert bool(expected[2]) == (choice != "none")
    for count in ("1", "2", "5"):
        monkeypatch.setenv("ECSREACT_THREADS", count)
        assert after_flying(fly, CHOICES[choice], watch) == expected


def test_in_a_callback_each_run_builds_on_the_last(threads):
    results = (after_flying(fly, CHOICES["all"], watch) for watch in ("quiet", "in a callback"))
    assert next(results) == next(results)


@kernel(parallel=True)
def count_neighbours(me: This, bird: Bird, world: World, space: Space, table, faults):
    bird.seen = len(space.near(me, 1.0)) + 1
    fault = faults[me % len(faults)]
    if fault == 1:
        world.get(me + 10**6, Bird)
    if fault == 2:
        raise ValueError("bird", me)
    if fault == 3:
        space.near(me, -me)
    bird.pos *= table[fault]


@pytest.mark.parametrize(
    ("first", "error", "text"),
    [
        (1, DeadEntityError, lambda me: str(me + 10**6)),
        (2, ValueError, lambda me: f"'bird', {me}"),
        (3, ValueError, lambda me: str(-me)),
        (4, IndexError, lambda me: "out of bounds"),
    ],
)
def test_every_row_runs_and_the_first_error_in_their_order_is_raised(
    world, threads, first, error, text
):
    ids, space = flock_in(world)
    order = np.random.default_rng(first).permutation(ids)
    faults = np.zeros(2 * COUNT, np.int64)
    faults[order[1500:]] = np.arange(COUNT - 1500) % 5
    faults[order[1499]] = first
    with pytest.raises(error, match=text(order[1499])):
        world.query(Bird).among(order).run(count_neighbours, world, space, np.zeros(1), faults)
    birds = world.get_batch(ids, Bird)
    assert birds.seen.all()
    assert birds.pos.any(axis=1).tolist() == (faults[ids] != 0).tolist()


class Job(Component):
    thread: u64 = 0
    runs: int = 0
    result: float = 0.0


this_thread = numba.types.ExternalFunction("pthread_self", numba.uint64())


@kernel(parallel=True)
def toil(job: Job, efforts):
    job.thread = this_thread()
    job.runs += 1
    for _ in range(efforts[0][0]):
        job.result = math.cos(job.result)


def toil_in(world, effort):
    """Run all the jobs, and give the threads that did."""
    world.query(Job).run(toil, (np.array([effort]),))
    return set(world.query(Job).to_dict()["Job.thread"].tolist())


@needs_posix
def test_the_environment_says_how_many_threads_share_the_rows(world, monkeypatch, published):
    ids = world.spawn_batch(200, Job())
    monkeypatch.setenv("ECSREACT_THREADS", "1")
    assert toil_in(world, 10_000) == {threading.get_ident()}
    monkeypatch.setenv("ECSREACT_THREADS", "3")
    changes = world.subscribe(Job)
    assert len(toil_in(world, 100_000)) > 1
    assert world.get_batch(ids, Job).runs.tolist() == [2] * 200
    assert len(published(changes)) == 200


@needs_posix
@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5", "1025", "²"])
def test_a_bad_number_of_threads_is_refused(world, monkeypatch, refused, text):
    world.spawn(Job())
    monkeypatch.setenv("ECSREACT_THREADS", text)
    with refused(ValueError, "ECSREACT_THREADS"):
        toil_in(world, 1)


@needs_posix
def test_ctrl_c_stops_all_threads_between_rows(world, monkeypatch, published):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setenv("ECSREACT_THREADS", "3")
    toil_in(world, 0)
    ids = world.spawn_batch(1000, Job())
    changes = world.subscribe(Job)
    earlier = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            toil_in(world, 1_000_000)
    finally:
        signal.signal(signal.SIGVTALRM, earlier)
    done = [entity for _, entity, *_ in published(changes)]
    jobs = world.get_batch(ids, Job)
    assert 0 < len(done) < len(ids)
    assert sorted(done) == ids[: len(done)].tolist() == ids[jobs.result != 0].tolist()


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_child_of_a_fork_has_threads_of_its_own(world, monkeypatch):
    def check():
        assert len(toil_in(world, 100_000)) > 1

    monkeypatch.setenv("ECSREACT_THREADS", "2")
    world.spawn_batch(100, Job())
    check()
    assert passes_in_a_fork(check)


def report(job: Job):
    for _ in range(10_000):
        job.result = math.cos(job.result)
    print(job.result)


@needs_posix
@isolated
def test_neither_printing_nor_exiting_during_a_run_hangs():
    os.environ["ECSREACT_THREADS"] = "3"
    world = World()
    world.spawn_batch(200, Job())
    world.query(Job).run(kernel(report, parallel=True))
    toil_in(world, 0)
    threading.Thread(target=toil_in, args=(world, 10**7), daemon=True).start()
    time.sleep(0.1)


def test_other_threads_may_issue_ids_meanwhile(world, monkeypatch):
    def meddle():
        while not is_done.is_set():
            commands = world.commands()
            for _ in range(500):
                commands.spawn()
            commands.apply()
            time.sleep(0.001)

    monkeypatch.setenv("ECSREACT_THREADS", "3")
    expected, is_done = after_flying(fly, CHOICES["all"], "quiet")[0], threading.Event()
    ids, space = flock_in(world)
    other = threading.Thread(target=meddle)
    other.start()
    try:
        for _ in range(2):
            world.query(Bird).optional(Wind).run(fly, world, space, np.array([0.1, 0.01]))
    finally:
        is_done.set()
        other.join()
    assert [world.get(entity, Bird) for entity in ids] == expected


def despawning(me: This, bird: Bird, world: World, table):
    bird.seen = 1
    world.despawn(me)


def setting(me: This, world: World, table):
    world.set(me, Wind())


@kernel
def stir(bird):
    bird.seen += 1


def assigning(me: This, world: World, table):
    stir(world.try_get(me, Bird))


def storing(me: This, world: World, table):
    table[0][1:][0] = me


def storing_flat(me: This, world: World, table):
    table[0].flat[0] = me


def filling(me: This, world: World, table):
    np.fill_diagonal(table[0].reshape(3, 1), me)


def adding(me: This, world: World, table):
    (numbers,) = table
    numbers += 1


def drawing(bird: Bird, world: World, table):
    bird.seen = np.random.randint(5)  # noqa: NPY002


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (despawning, r"despawn\(\)"),
        (setting, r"set\(\)"),
        (assigning, r"Bird\.seen through the world"),
        (storing, "read-only"),
        (storing_flat, "read-only"),
        (filling, "read-only"),
        (adding, "read-only"),
        (drawing, "random"),
    ],
)
def test_any_other_write_is_refused_before_any_row(world, refused, function, cause):
    world.spawn(Bird())
    table = np.zeros(3)
    with refused(TypeError, f"(?s){cause}.*parallel=True"):
        world.query(Bird).run(kernel(function, parallel=True), world, (table,))
    assert not table.any()


@pytest.mark.parametrize(
    "argument",
    [np.random.default_rng(), (1, np.random.default_rng()), bytearray(2), np.zeros(2, "i8,f8")],
)
def test_an_argument_that_threads_could_change_is_refused(world, refused, argument):
    world.spawn(Job())
    with refused(TypeError, "parallel kernel"):
        world.query(Job).run(toil, argument)

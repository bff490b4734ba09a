"""Finding out what changed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pytest

from benches.contenders import python_tracker
from benches.contenders.ours import Ours, Position, by_spawn_order, change_columns
from benches.contenders.python_tracker import PythonTracker
from benches.contenders.with_numpy import NumpyTracker
from benches.race import Race
from benches.scene import DT, picks, sorted_columns, sorted_rows, start_columns, starts
from benches.sides import Side
from ecsreact import arrays

# One quiet tick is too short for the clock, so a run is this many.
QUIET_TICKS = 100


class Tracked(Ours):
    """A full world with a subscription to `Position`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.entities = self.spawn_batch(start_columns(size))
        self.subscription = self.world.subscribe(Position)

    def drain(self) -> Any:
        self.world.tick()
        return self.subscription.drain()


def frames(frame: Callable[[], Any], describe: Callable[[Any], object]) -> Side:
    """A side that keeps each frame's changes until it has the next, as a loop's variable does."""
    latest = None

    def run() -> None:
        nonlocal latest
        latest = frame()

    return Side(run, lambda: describe(latest))


def our_row_frames(size: int) -> Side:
    ours = Tracked(size)

    def frame() -> Any:
        ours.move(DT)
        return ours.drain()

    return frames(frame, lambda changes: by_spawn_order(change_columns(changes), ours.entities))


def python_row_frames(size: int) -> Side:
    tracker = PythonTracker(starts(size))

    def frame() -> Any:
        tracker.move(DT)
        return tracker.drain()

    return frames(frame, sorted_rows)


@pytest.mark.row("8", "6a with a subscriber, tick, drain", first=2, goal=5)
def test_tracked_row_loop(race: Race, size: int) -> None:
    rivals = {"Python tracker": partial(python_row_frames, size)}
    race(partial(our_row_frames, size), rivals, per=size, runs=3)


def scattered(entities: list[Any], frame: Callable[[list[Any]], float]) -> Side:
    """A side that gives each frame a new random 1% of the entities."""
    choices = picks(len(entities), len(entities) // 100)
    chosen: list[Any] = []
    totals: list[float] = []

    def prepare() -> None:
        chosen[:] = [entities[index] for index in next(choices)]

    return Side(lambda: totals.append(frame(chosen)), lambda: totals, prepare)


def our_scattered_writes(size: int) -> Side:
    ours = Tracked(size)

    def frame(chosen: list[Any]) -> float:
        world, total = ours.world, 0.0
        for entity in chosen:
            world.get(entity, Position).x += 1.0
        for change in ours.drain():
            total += change.old.x + change.value.x
        return total

    return scattered(ours.entities.tolist(), frame)


def python_scattered_writes(size: int) -> Side:
    tracker = PythonTracker(starts(size))

    def frame(chosen: list[Any]) -> float:
        world, position, total = tracker, python_tracker.Position, 0.0
        for entity in chosen:
            world.get(entity, position).x += 1.0
        for _, old_x, _, x, _ in tracker.drain():
            total += old_x + x
        return total

    return scattered(list(range(size)), frame)


@pytest.mark.row("9", "write 1% by `get`, tick, read each `Change`", first=1, goal=3)
def test_scattered_writes(race: Race, size: int) -> None:
    rivals = {"Python tracker": partial(python_scattered_writes, size)}
    race(partial(our_scattered_writes, size), rivals, per=size // 100, unit="ns/change", runs=20)


def our_column_frames(size: int, library: type[Tracked] = Tracked) -> Side:
    ours = library(size)

    def frame() -> Any:
        ours.move_columns(DT)
        return change_columns(ours.drain())

    return frames(frame, lambda columns: by_spawn_order(columns, ours.entities))


def numpy_column_frames(size: int) -> Side:
    tracker = NumpyTracker(start_columns(size))

    def frame() -> Any:
        tracker.move_columns(DT)
        return tracker.drain()

    return frames(frame, sorted_columns)


@pytest.mark.row("10b", "10a with a subscriber, tick, drain arrays", first=1.3, goal=3)
def test_tracked_column_block(race: Race, size: int) -> None:
    rivals = {"NumPy tracker": partial(numpy_column_frames, size)}
    race(partial(our_column_frames, size), rivals, per=size, turns=15, runs=20)


def our_quiet_ticks(size: int) -> Side:
    ours = Tracked(size)
    world, subscription = ours.world, ours.subscription
    # A world that has been busy must go quiet again.
    ours.move_columns(DT)
    counts = [len(ours.drain())]

    def run() -> None:
        found = 0
        for _ in range(QUIET_TICKS):
            world.tick()
            found += len(subscription.drain())
        counts.append(found)

    return Side(run, lambda: counts)


def numpy_quiet_ticks(size: int) -> Side:
    tracker = NumpyTracker(start_columns(size))
    tracker.move_columns(DT)
    counts = [len(tracker.drain()[0])]

    def run() -> None:
        found = 0
        for _ in range(QUIET_TICKS):
            found += len(tracker.drain()[0])
        counts.append(found)

    return Side(run, lambda: counts)


@pytest.mark.row("11a", "tick and drain, nothing changed", first=50, goal=300)
def test_quiet_tick(race: Race, size: int) -> None:
    rivals = {"NumPy tracker": partial(numpy_quiet_ticks, size)}
    race(partial(our_quiet_ticks, size), rivals, per=QUIET_TICKS, unit="ns/tick", runs=10)


def publishing(size: int, changed: int, subscribers: int) -> Side:
    """Tick and drain, after untimed writes to the same randomly placed entities."""
    ours = Tracked(size)
    world = ours.world
    chosen = ours.entities[next(picks(size, changed))]
    x = np.arange(changed) + 0.5
    world.set_batch(chosen, arrays(Position, x=x, y=0.0))
    ours.drain()
    subscriptions = [ours.subscription]
    subscriptions += [world.subscribe(Position) for _ in range(subscribers - 1)]
    drained: list[Any] = []

    def prepare() -> None:
        nonlocal x
        x = x + 1.0
        world.set_batch(chosen, arrays(Position, x=x))

    def run() -> None:
        nonlocal drained
        world.tick()
        drained = [subscription.drain() for subscription in subscriptions]

    def result() -> object:
        first, *others = (by_spawn_order(change_columns(changes), chosen) for changes in drained)
        assert len(first) == changed
        assert all(np.array_equal(first, other) for other in others)
        return first

    return Side(run, result, prepare)


@pytest.mark.row("11b", "tick and drain 100 changes, world 10 times larger", first=0.3, goal=0.7)
def test_tick_in_a_large_world(race: Race, size: int) -> None:
    rivals = {f"ours in {size // 10:,}": partial(publishing, size // 10, 100, 1)}
    ours = partial(publishing, size * 10, 100, 1)
    race(ours, rivals, per=1, unit="ns/tick", turns=15, runs=100, changes=100)


@pytest.mark.row("11c", "tick and drain 1%, 50 subscribers", first=0.5, goal=0.8)
def test_tick_with_many_subscribers(race: Race, size: int) -> None:
    work = partial(publishing, size, size // 100)
    rivals = {"ours with one": partial(work, 1)}
    race(partial(work, 50), rivals, per=1, unit="ns/tick", turns=15, runs=100, changes=size // 100)

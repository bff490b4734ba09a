"""Collectors, histories, indexes and `ReactiveEntitySet`."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pytest

from benches.contenders.library import PlainPosition
from benches.contenders.ours import Ours, Position, by_spawn_order
from benches.contenders.with_numpy import NumpyTracker
from benches.race import Race
from benches.scene import picks, sorted_columns, start_columns, starts
from benches.sides import Side
from ecsreact import Component, ReactiveEntitySet, World, arrays, col

LOOKUPS = 1000
TEAM_SIZE = 10


class Team(Component):
    id: int


@dataclass(slots=True)
class PlainTeam:
    id: int


class Nudged(Ours):
    """A full world whose entities are written by their index."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.entities = self.spawn_batch(start_columns(size))

    def nudge(self, indexes: list[int]) -> None:
        ids = self.entities[indexes]
        self.world.set_batch(ids, arrays(Position, x=self.world.get_batch(ids, Position).x + 1.0))


def after_writes(
    size: int,
    nudge: Callable[[list[int]], None],
    find: Callable[[], Any],
    describe: Callable[[Any], object] = float,
) -> Side:
    """A side that times `find`, after untimed writes to a new random 1% of the entities."""
    choices, latest = picks(size, size // 100), find()

    def run() -> None:
        nonlocal latest
        latest = find()

    return Side(run, lambda: describe(latest), lambda: nudge(next(choices)))


def our_changed_ids(size: int) -> Side:
    ours = Nudged(size)
    moved = ours.world.collector(ours.moving, changed=Position)
    return after_writes(
        size,
        ours.nudge,
        lambda: moved.drain().changed,
        lambda ids: by_spawn_order([ids], ours.entities),
    )


def numpy_changed_ids(size: int) -> Side:
    tracker = NumpyTracker(start_columns(size))

    def nudge(indexes: list[int]) -> None:
        tracker.x[indexes] += 1.0

    return after_writes(size, nudge, tracker.drain_ids, lambda ids: sorted_columns([ids]))


@pytest.mark.row("18", "drain a collector's ids, 1% changed", first=2, goal=5)
def test_collector(race: Race, size: int) -> None:
    rivals = {"NumPy tracker": partial(numpy_changed_ids, size)}
    ours = partial(our_changed_ids, size)
    race(ours, rivals, per=1, unit="ns/drain", turns=15, runs=40, changes=size // 100)


def our_balancing(size: int) -> Side:
    ours = Nudged(size)
    seen: Any = ours.world.history(Position)
    seen.balance_all()

    def balance() -> float:
        total = 0.0
        for diff in seen.balance_all():
            total += diff.old.x + diff.value.x
        return total

    return after_writes(size, ours.nudge, balance)


def python_balancing(size: int) -> Side:
    positions = {index: PlainPosition(x, y) for index, (x, y, _, _) in enumerate(starts(size))}
    seen = {entity: PlainPosition(now.x, now.y) for entity, now in positions.items()}

    def nudge(indexes: list[int]) -> None:
        for index in indexes:
            positions[index].x += 1.0

    def balance() -> float:
        total = 0.0
        for entity, now in positions.items():
            old = seen[entity]
            if old.x != now.x or old.y != now.y:
                total += old.x + now.x
                old.x, old.y = now.x, now.y
        return total

    return after_writes(size, nudge, balance)


@pytest.mark.row("19", "`balance_all`, 1% changed, read each `Diff`", first=15, goal=40)
def test_history(race: Race, size: int) -> None:
    rivals = {"Python comparison": partial(python_balancing, size)}
    race(partial(our_balancing, size), rivals, per=size, runs=10)


Transfers = list[tuple[Any, int]]
"""Entities, each with its new key."""


def rekeying(entities: list[Any], frame: Callable[[Transfers, list[int]], int]) -> Side:
    """A side that gives each frame new keys for a random 1% of the entities, and keys to find."""
    size, random = len(entities), np.random.default_rng(1)
    choices = picks(size, size // 100)
    transfers: Transfers = []
    wanted: list[int] = []
    totals: list[int] = []

    def prepare() -> None:
        keys = random.integers(size // TEAM_SIZE, size=size // 100).tolist()
        transfers[:] = zip([entities[index] for index in next(choices)], keys, strict=True)
        wanted[:] = random.integers(size // TEAM_SIZE, size=LOOKUPS).tolist()

    return Side(lambda: totals.append(frame(transfers, wanted)), lambda: totals, prepare)


def our_index(size: int) -> Side:
    world = World()
    entities = world.spawn_batch(size, arrays(Team, id=np.arange(size) // TEAM_SIZE))
    by_team = world.index(col(Team).id)
    assert len(by_team[0]) == TEAM_SIZE

    def frame(transfers: Transfers, wanted: list[int]) -> int:
        for entity, key in transfers:
            world.get(entity, Team).id = key
        found = 0
        for key in wanted:
            found += len(by_team[key])
        return found

    return rekeying(entities.tolist(), frame)


def python_index(size: int) -> Side:
    teams = {entity: PlainTeam(entity // TEAM_SIZE) for entity in range(size)}
    by_team: defaultdict[int, set[int]] = defaultdict(set)
    for entity, team in teams.items():
        by_team[team.id].add(entity)

    def frame(transfers: Transfers, wanted: list[int]) -> int:
        for entity, key in transfers:
            team = teams[entity]
            by_team[team.id].remove(entity)
            team.id = key
            by_team[key].add(entity)
        found = 0
        for key in wanted:
            found += len(by_team[key])
        return found

    return rekeying(list(teams), frame)


@pytest.mark.row("20", "change 1% of the keys, 1,000 index lookups", first=1, goal=2)
def test_index(race: Race, size: int) -> None:
    rivals = {"dict of sets": partial(python_index, size)}
    changes = size // 100 + LOOKUPS
    race(partial(our_index, size), rivals, per=1, unit="ns/frame", runs=20, changes=changes)


class Listener:
    """The callback of row 21, and the x that the next run writes."""

    def __init__(self) -> None:
        self.total = self.x = 0.0

    def heard(self, id: int, value: Position | PlainPosition) -> None:
        self.total += value.x

    def next_x(self) -> float:
        self.x -= 1.0
        return self.x


def our_set(size: int) -> Side:
    positions, listener, ids = ReactiveEntitySet(Position), Listener(), list(range(size))
    positions.update((id, Position(0.0, 0.0)) for id in ids)
    positions.on_data_changed.connect(listener.heard)

    def run() -> None:
        x = listener.next_x()
        for id in ids:
            positions[id] = Position(x, 0.0)

    return Side(run, lambda: (listener.total, positions.data.x))


def python_set(size: int) -> Side:
    listener, ids = Listener(), list(range(size))
    positions, callback = {id: PlainPosition(0.0, 0.0) for id in ids}, listener.heard

    def run() -> None:
        x = listener.next_x()
        for id in ids:
            value = PlainPosition(x, 0.0)
            if positions[id] != value:
                positions[id] = value
                callback(id, value)

    return Side(run, lambda: (listener.total, np.array([p.x for p in positions.values()])))


@pytest.mark.row("21", "`ReactiveEntitySet`: set with one callback", first=1, goal=2)
def test_reactive_set(race: Race, size: int) -> None:
    race(partial(our_set, size), {"dict": partial(python_set, size)}, per=size, runs=2)

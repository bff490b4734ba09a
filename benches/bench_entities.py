"""Making, finding, tagging and destroying entities."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pytest

from benches.contenders.library import Library
from benches.contenders.ours import Ours
from benches.contenders.peers import BATCH_PEERS, PEERS, on_each
from benches.race import Race
from benches.scene import SMALL, picks, start_columns, starts
from benches.sides import Side
from benches.small import race_small

# Despawning leaves these, so that the sides have something to agree on.
SURVIVORS = 10


def filling(library: type[Any], fill: Callable[[Any], object]) -> Side:
    world: Any = None

    def prepare() -> None:
        nonlocal world
        world = library()

    return Side(lambda: fill(world), lambda: world.state(), prepare)


def spawning(library: type[Library], size: int) -> Side:
    values = list(starts(size))
    return filling(library, lambda world: world.spawn(values))


def spawning_a_batch(library: type[Any], size: int) -> Side:
    columns = start_columns(size)
    return filling(library, lambda world: world.spawn_batch(columns))


def despawning(library: type[Library], size: int) -> Side:
    world: Any = None
    doomed: list[Any] = []

    def prepare() -> None:
        nonlocal world, doomed
        world = library()
        doomed = world.spawn(starts(size + SURVIVORS))[:size]

    return Side(lambda: world.despawn(doomed), lambda: world.state(), prepare)


def reading(library: type[Library], size: int) -> Side:
    world = library()
    entities = world.spawn(starts(size))
    shuffled = [entities[index] for index in next(picks(size, size))]
    totals: list[float] = []
    return Side(lambda: totals.append(world.sum_x(shuffled)), lambda: totals)


def tagging(library: type[Library], size: int) -> Side:
    world = library()
    entities = world.spawn(starts(size))

    def run() -> None:
        world.tag(entities)
        world.untag(entities)

    def result() -> object:
        left = world.count_tagged()
        world.tag(entities[::3])
        tagged = world.count_tagged()
        world.untag(entities[::3])
        return left, tagged, world.state()

    return Side(run, result)


@pytest.mark.row("1", "`spawn` one by one", first=3, goal=12)
def test_spawn(race: Race, size: int) -> None:
    race(partial(spawning, Ours, size), on_each(PEERS, spawning, size), per=size)


@pytest.mark.row("1s", f"1 with {SMALL} entities", first=3, goal=12, grows=False)
def test_spawn_in_a_small_world(race: Race) -> None:
    race(partial(spawning, Ours, SMALL), on_each(PEERS, spawning, SMALL), per=SMALL, runs=20)


@pytest.mark.row("2", "`spawn_batch`", first=30, goal=300)
def test_spawn_batch(race: Race, size: int) -> None:
    rivals = on_each(PEERS, spawning, size) | on_each(BATCH_PEERS, spawning_a_batch, size)
    race(partial(spawning_a_batch, Ours, size), rivals, per=size, asides=BATCH_PEERS)


@pytest.mark.row("3", "`despawn` one by one", first=2.5, goal=12)
def test_despawn(race: Race, size: int) -> None:
    race(partial(despawning, Ours, size), on_each(PEERS, despawning, size), per=size)


@pytest.mark.row("4", "`get` a field, in random order", first=2, goal=5)
def test_get(race: Race, size: int) -> None:
    race(partial(reading, Ours, size), on_each(PEERS, reading, size), per=size, runs=2)


@pytest.mark.row("4s", f"4 with {SMALL} entities", first=2, goal=5, grows=False)
def test_get_in_a_small_world(race: Race) -> None:
    race_small(race, partial(reading, Ours, SMALL), on_each(PEERS, reading, SMALL))


@pytest.mark.row("5", "add a tag, then remove it", first=1.5, goal=3)
def test_tag(race: Race, size: int) -> None:
    race(partial(tagging, Ours, size), on_each(PEERS, tagging, size), per=size)

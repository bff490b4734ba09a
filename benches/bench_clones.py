"""Many clones of a prefab, beside spawning the same entities."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pytest

from benches.race import Race
from benches.sides import Side
from ecsreact import Abstract, Component, Entity, Tag, World, arrays


class Lane(Component):
    x: float = 0.0
    y: float = 0.0


class Health(Component):
    points: int


class Enemy(Tag): ...


def by_clone_batch(world: World, prefab: Entity, xs: list[float]) -> Callable[[], object]:
    return partial(world.clone_batch, prefab, len(xs), arrays(Lane, x=np.array(xs)))


def by_spawn_batch(world: World, prefab: Entity, xs: list[float]) -> Callable[[], object]:
    return partial(world.spawn_batch, len(xs), arrays(Lane, x=np.array(xs)), Health(6), Enemy)


def by_clone(world: World, prefab: Entity, xs: list[float]) -> Callable[[], object]:
    return lambda: [world.clone(prefab, Lane(x)) for x in xs]


def making(way: Callable[[World, Entity, list[float]], Callable[[], object]], size: int) -> Side:
    xs = [float(x) for x in range(size)]
    world = World()
    make: Callable[[], object]

    def prepare() -> None:
        nonlocal world, make
        world = World()
        make = way(world, world.spawn(Lane(), Health(6), Enemy, Abstract), xs)

    return Side(lambda: make(), lambda: world.query(Lane, Health).having(Enemy).to_dict(), prepare)


@pytest.mark.row("2c", "`clone_batch` of a flat prefab", first=0.5, goal=0.9)
def test_clone_batch(race: Race, size: int) -> None:
    one_by_one = "ours by `clone`"
    rivals = {
        "ours by `spawn_batch`": partial(making, by_spawn_batch, size),
        one_by_one: partial(making, by_clone, size),
    }
    race(partial(making, by_clone_batch, size), rivals, per=size, runs=3, asides=[one_by_one])

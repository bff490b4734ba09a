"""A kernel that looks at its neighbours, on two threads and on one."""

import os
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pytest

from benches.bench_space import RADIUS, Body, scattered
from benches.race import Race
from benches.sides import Side
from ecsreact import Component, Space, This, Vec2, World, arrays, col, kernel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


class Mass(Component):
    value: float


class Force(Component):
    value: Vec2 = Vec2(0, 0)


def repel(me: This, force: Force, world: World, space: Space) -> None:
    """It writes nothing that it reads of others, so it gives the same in parallel as without."""
    total = Vec2(0, 0)
    for other in space.near(me, RADIUS):
        offset = space.offset(other, me)
        total += offset.normalized() * (RADIUS - offset.length()) * world.get(other, Mass).value
    force.value = total


def repelling(size: int, is_parallel: bool) -> Side:
    world = World()
    masses = arrays(Mass, value=np.random.default_rng(1).uniform(1, 2, size))
    ids = world.spawn_batch(size, arrays(Body, pos=scattered(size, size, 0)), masses, Force())
    space = world.space(col(Body).pos, cell=RADIUS)
    query = world.query(Force)
    run = partial(query.run, kernel(repel, parallel=is_parallel), world, space)
    run()  # This compiles it.

    def forces() -> Any:
        return world.get_batch(ids, Force).value

    # With the forces cleared, every run has changes to record.
    return Side(run, forces, lambda: world.set_batch(ids, Force()))


@pytest.mark.row("32", "a neighbour kernel in parallel, on two cores", first=1.5, goal=1.85)
def test_parallel_kernel(race: Race, size: int) -> None:
    rivals = {"ours without it": partial(repelling, size, False)}
    with mock.patch.dict(os.environ, ECSREACT_THREADS="2"):
        race(partial(repelling, size, True), rivals, per=size, turns=9, runs=3)

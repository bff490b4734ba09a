"""Looking up neighbours by position, after a few entities have moved."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pytest
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from benches.race import Race
from benches.sides import Side
from ecsreact import Component, Vec2, World, arrays, col

RADIUS = 1.0
NEIGHBOURS = 5
"""How many entities lie within `RADIUS` of a point, on average."""

Points = NDArray[np.float64]


class Body(Component):
    pos: Vec2


def scattered(size: int, count: int, seed: int) -> Points:
    """`count` random points in the square that a world of `size` entities fills."""
    side = RADIUS * math.sqrt(size * math.pi / NEIGHBOURS)
    return np.random.default_rng(seed).uniform(0, side, (count, 2))


def moves(size: int) -> Iterator[tuple[NDArray[np.int64], Points]]:
    """For each run, a random 1% of the entities and their new positions."""
    random = np.random.default_rng(1)
    while True:
        rows = random.choice(size, size // 100, replace=False)
        yield rows, scattered(size, len(rows), int(random.integers(2**32)))


def looking_ours(size: int) -> Side:
    world = World()
    ids = world.spawn_batch(size, arrays(Body, pos=scattered(size, size, 0)))
    space = world.space(col(Body).pos, cell=RADIUS)
    centres = [Vec2(x, y) for x, y in scattered(size, size // 100, 2).tolist()]
    pending = moves(size)
    found: list[list[int]] = []

    def move() -> None:
        rows, positions = next(pending)
        world.set_batch(ids[rows], arrays(Body, pos=positions))

    def look() -> None:
        found[:] = [space.near(centre, RADIUS) for centre in centres]

    return Side(look, lambda: [np.searchsorted(ids, each).tolist() for each in found], move)


def looking_scipy(size: int) -> Side:
    points = scattered(size, size, 0)
    centres = scattered(size, size // 100, 2)
    pending = moves(size)
    found: list[list[int]] = []

    def move() -> None:
        rows, positions = next(pending)
        points[rows] = positions

    def look() -> None:
        tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
        found[:] = tree.query_ball_point(centres, RADIUS, return_sorted=True)

    return Side(look, lambda: found, move)


@pytest.mark.row("28b", "1% move, then a `near` for each 100 entities", first=10, goal=30)
def test_near_after_a_few_moves(race: Race, size: int) -> None:
    rivals = {"cKDTree, built again": partial(looking_scipy, size)}
    race(partial(looking_ours, size), rivals, per=size, runs=4)

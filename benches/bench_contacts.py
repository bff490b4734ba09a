"""Finding all the pairs within a distance, and those that began or ended."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np
import pytest
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from benches.bench_space import RADIUS, Body, Points, moves, scattered
from benches.race import Race
from benches.sides import Side
from ecsreact import World, arrays, col

Integers = NDArray[np.int64]


def scatterings(size: int) -> Iterator[Points]:
    """For each run, new positions for all the entities."""
    return (scattered(size, size, seed) for seed in count(1))


def tree_pairs(points: Points) -> Integers:
    tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
    pairs: Integers = tree.query_pairs(RADIUS, output_type="ndarray")
    return pairs


def packed(pairs: Integers) -> Integers:
    """One integer for each pair of rows, in the same order."""
    return pairs[:, 0] << 32 | pairs[:, 1]


def pairing_ours(size: int) -> Side:
    world = World()
    ids = world.spawn_batch(size, arrays(Body, pos=scattered(size, size, 0)))
    space = world.space(col(Body).pos, cell=RADIUS)
    pending = scatterings(size)
    pairs = space.pairs(RADIUS)

    def move() -> None:
        world.set_batch(ids, arrays(Body, pos=next(pending)))

    def run() -> None:
        nonlocal pairs
        pairs = space.pairs(RADIUS)

    return Side(run, lambda: packed(np.searchsorted(ids, pairs)), move)


def pairing_scipy(size: int) -> Side:
    points = scattered(size, size, 0)
    pending = scatterings(size)
    pairs = tree_pairs(points)

    def move() -> None:
        points[:] = next(pending)

    def run() -> None:
        nonlocal pairs
        pairs = tree_pairs(points)

    return Side(run, lambda: np.sort(packed(pairs)), move)


@pytest.mark.row("28a", "all move, then `pairs`", first=3, goal=7)
def test_pairs_after_all_move(race: Race, size: int) -> None:
    rivals = {"cKDTree": partial(pairing_scipy, size)}
    race(partial(pairing_ours, size), rivals, per=size, runs=2)


def following_ours(size: int) -> Side:
    world = World()
    ids = world.spawn_batch(size, arrays(Body, pos=scattered(size, size, 0)))
    contacts = world.space(col(Body).pos, cell=RADIUS).contacts(RADIUS)
    pending = moves(size)
    changes = contacts.drain()

    def move() -> None:
        rows, positions = next(pending)
        world.set_batch(ids[rows], arrays(Body, pos=positions))

    def run() -> None:
        nonlocal changes
        changes = contacts.drain()

    def result() -> object:
        return [packed(np.searchsorted(ids, pairs)) for pairs in (changes.began, changes.ended)]

    # A drain also files the moves of the one before it, so no timed one may be the first with any.
    move()
    run()
    return Side(run, result, move)


def following_scipy(size: int) -> Side:
    points = scattered(size, size, 0)
    pending = moves(size)
    before = np.sort(packed(tree_pairs(points)))
    changes: list[Integers] = []

    def move() -> None:
        rows, positions = next(pending)
        points[rows] = positions

    def run() -> None:
        nonlocal before
        now = np.sort(packed(tree_pairs(points)))
        began = np.setdiff1d(now, before, assume_unique=True)
        changes[:] = began, np.setdiff1d(before, now, assume_unique=True)
        before = now

    move()
    run()
    return Side(run, lambda: changes, move)


@pytest.mark.row("28c", "1% move, then drain `contacts`", first=20, goal=80)
def test_contacts_after_a_few_moves(race: Race, size: int) -> None:
    rivals = {"cKDTree and a set difference": partial(following_scipy, size)}
    race(partial(following_ours, size), rivals, per=size, runs=3)

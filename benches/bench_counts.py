"""Counts from an index, beside counting again."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pytest
from numpy.typing import NDArray

from benches.race import Race
from benches.sides import Side
from ecsreact import Component, World, arrays, col

GROUPS = 200
# This row's world is so many times as large as the others'.
SCALE = 10
CHANGING_ONE_IN = 1000

Integers = NDArray[np.int64]


class Member(Component):
    group: int


def first_groups(size: int) -> Integers:
    return np.random.default_rng(0).integers(GROUPS, size=size)


def counting(
    size: int, regroup: Callable[[Integers, Integers], None], count: Callable[[], list[int]]
) -> Side:
    """A side that times `count`, after untimed writes of new groups to random rows."""
    random, changes = np.random.default_rng(1), size // CHANGING_ONE_IN
    history = [count()]

    def prepare() -> None:
        regroup(random.choice(size, changes, replace=False), random.integers(GROUPS, size=changes))

    return Side(lambda: history.append(count()), lambda: history, prepare)


def our_counts(size: int) -> Side:
    world = World()
    ids = world.spawn_batch(size, arrays(Member, group=first_groups(size)))
    by_group = world.index(col(Member).group)

    def regroup(rows: Integers, groups: Integers) -> None:
        world.set_batch(ids[rows], arrays(Member, group=groups))

    return counting(size, regroup, lambda: [by_group.count(group) for group in range(GROUPS)])


def numpy_counts(size: int) -> Side:
    groups = first_groups(size)
    return counting(size, groups.put, lambda: np.bincount(groups, minlength=GROUPS).tolist())


@pytest.mark.row("30", "0.1% of ten times the entities change, read 200 counts", first=5, goal=20)
def test_counts(race: Race, size: int) -> None:
    size *= SCALE
    rivals = {"`np.bincount`": partial(numpy_counts, size)}
    changes = size // CHANGING_ONE_IN + GROUPS
    race(partial(our_counts, size), rivals, per=1, unit="ns/frame", runs=20, changes=changes)

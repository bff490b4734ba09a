"""Moving every entity while nothing is tracked."""

from collections import deque
from functools import partial
from typing import Any

import pytest

from benches.contenders.library import Library
from benches.contenders.ours import Ours, OursWithDataclasses
from benches.contenders.peers import COLUMN_PEERS, PEERS, on_each
from benches.contenders.with_numpy import BareNumpy
from benches.race import Race
from benches.scene import DT, start_columns, starts
from benches.sides import Side


def moving(library: type[Library], size: int) -> Side:
    world = library()
    world.spawn(starts(size))
    return Side(lambda: world.move(DT), world.state)


def moving_with_churn(library: type[Library], size: int) -> Side:
    world = library()
    entities = deque(world.spawn(starts(size)))

    def run() -> None:
        world.despawn([entities.popleft()])
        entities.extend(world.spawn(starts(1)))
        world.move(DT)

    return Side(run, world.state)


def moving_columns(library: type[Any], size: int) -> Side:
    world = library()
    world.spawn_batch(start_columns(size))
    return Side(lambda: world.move_columns(DT), world.state)


@pytest.mark.row("6a", "move in a row loop", first=0.25, goal=0.6)
def test_row_loop(race: Race, size: int) -> None:
    race(partial(moving, Ours, size), on_each(PEERS, moving, size), per=size, runs=4)


@pytest.mark.row("6b", "6a with plain dataclasses", first=0.6, goal=1.1)
def test_row_loop_over_dataclasses(race: Race, size: int) -> None:
    race(partial(moving, OursWithDataclasses, size), on_each(PEERS, moving, size), per=size, runs=4)


@pytest.mark.row("7", "6a with a spawn and a despawn a frame", first=1.3, goal=3)
def test_row_loop_with_churn(race: Race, size: int) -> None:
    rivals = on_each(PEERS, moving_with_churn, size)
    race(partial(moving_with_churn, Ours, size), rivals, per=size, runs=2)


@pytest.mark.row("10a", "move in a column block", first=0.33, goal=0.6)
def test_column_block(race: Race, size: int) -> None:
    rivals = on_each({"NumPy": BareNumpy, **COLUMN_PEERS}, moving_columns, size)
    race(partial(moving_columns, Ours, size), rivals, per=size, turns=15, runs=20)

"""Moving every entity while nothing is tracked."""

from collections import deque
from functools import partial
from typing import Any

import pytest

from benches.contenders.library import Library
from benches.contenders.ours import Ours, Ours32, OursWithDataclasses
from benches.contenders.peers import COLUMN_PEERS, PEERS, on_each
from benches.contenders.with_numpy import BareNumpy, BareNumpy32
from benches.race import Race
from benches.scene import DT, SMALL, start_columns, starts
from benches.sides import Side, SideFactory
from benches.small import race_small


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


def column_rivals(size: int, numpy: type[BareNumpy] = BareNumpy) -> dict[str, SideFactory]:
    return on_each({"NumPy": numpy, **COLUMN_PEERS}, moving_columns, size)


@pytest.mark.row("6a", "move in a row loop", first=0.25, goal=0.6)
def test_row_loop(race: Race, size: int) -> None:
    race(partial(moving, Ours, size), on_each(PEERS, moving, size), per=size, runs=4)


@pytest.mark.row("6b", "6a with plain dataclasses", first=0.6, goal=1.1)
def test_row_loop_over_dataclasses(race: Race, size: int) -> None:
    race(partial(moving, OursWithDataclasses, size), on_each(PEERS, moving, size), per=size, runs=4)


@pytest.mark.row("6s", f"6a with {SMALL} entities", first=0.25, goal=0.6, grows=False)
def test_row_loop_in_a_small_world(race: Race) -> None:
    race_small(race, partial(moving, Ours, SMALL), on_each(PEERS, moving, SMALL))


@pytest.mark.row("7", "6a with a spawn and a despawn a frame", first=1.3, goal=3)
def test_row_loop_with_churn(race: Race, size: int) -> None:
    rivals = on_each(PEERS, moving_with_churn, size)
    race(partial(moving_with_churn, Ours, size), rivals, per=size, runs=2)


@pytest.mark.row("10a", "move in a column block", first=0.33, goal=0.6)
def test_column_block(race: Race, size: int) -> None:
    ours = partial(moving_columns, Ours, size)
    race(ours, column_rivals(size), per=size, turns=15, runs=20, asides=COLUMN_PEERS)


@pytest.mark.row("10c", "10a on `f32`", first=0.33, goal=0.6)
def test_column_block_of_f32(race: Race, size: int) -> None:
    ours = partial(moving_columns, Ours32, size)
    race(ours, column_rivals(size, BareNumpy32), per=size, turns=15, runs=20, asides=COLUMN_PEERS)


@pytest.mark.row("10s", f"10a with {SMALL} entities", first=0.33, goal=0.6, grows=False)
def test_column_block_in_a_small_world(race: Race) -> None:
    race_small(race, partial(moving_columns, Ours, SMALL), column_rivals(SMALL), COLUMN_PEERS)

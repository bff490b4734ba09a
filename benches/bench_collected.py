"""A block and a kernel on a collector's result, beside the same on the whole query."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pytest

from benches.bench_kernels import move
from benches.contenders.ours import Ours, Position, Velocity
from benches.race import Race
from benches.scene import start_columns
from benches.sides import Side
from ecsreact import arrays

# Without Numba a kernel warns and runs row by row, which is not what these rows measure.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

STEERED = 0.8
DT = 0.5


def move_in_a_block(rows: Any) -> None:
    with rows.columns(write=Position) as (_, position, velocity):
        position.x += velocity.x * DT
        position.y += velocity.y * DT


def move_by_a_kernel(rows: Any) -> None:
    rows.run(move, DT)


def moving_the_steered(work: Callable[[Any], None], is_collected: bool, size: int) -> Side:
    """A side in which a random 80% get a new velocity before each run. The others stand still."""
    ours = Ours()
    world, entities = ours.world, ours.spawn_batch(start_columns(size))
    world.set_batch(entities, Velocity())
    steered = np.random.default_rng(1).choice(entities, int(size * STEERED), replace=False)
    steered.sort()
    collector = world.collector(ours.moving, changed=Velocity)
    found, speed = collector.drain(), 0.0
    work(ours.moving)  # This compiles the kernel, and moves nothing.

    def steer() -> None:
        nonlocal found, speed
        speed += 1.0
        world.set_batch(steered, arrays(Velocity, x=speed, y=-speed))
        found = collector.drain()

    return Side(
        run=lambda: work(found if is_collected else ours.moving),
        result=lambda: world.get_batch(entities, Position).x,
        prepare=steer,
    )


def race_the_whole_query(race: Race, size: int, work: Callable[[Any], None]) -> None:
    rivals = {"ours on the whole query": partial(moving_the_steered, work, False, size)}
    race(partial(moving_the_steered, work, True, size), rivals, per=size, turns=10, runs=10)


@pytest.mark.row("31a", "a block on a collector's result, 80% changed", first=0.33, goal=0.7)
def test_block_on_a_result(race: Race, size: int) -> None:
    race_the_whole_query(race, size, move_in_a_block)


@pytest.mark.row("31b", "a kernel on a collector's result, 80% changed", first=0.33, goal=0.7)
def test_kernel_on_a_result(race: Race, size: int) -> None:
    race_the_whole_query(race, size, move_by_a_kernel)

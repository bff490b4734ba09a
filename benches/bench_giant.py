"""A very large world, from its spawning to a drain of every entity."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from numpy.testing import assert_array_equal

from benches.bench_memory import resident_bytes
from benches.contenders.ours import Ours, Position, change_columns
from benches.growth import GIANT, Growth
from benches.scene import DT, start_columns
from benches.sides import fresh_process

FRAMES = 3


def live(size: int) -> list[tuple[str, float, int]]:
    """Each step's name, its seconds, and the bytes that the process has gained since the start."""
    x, y, vx, vy = columns = start_columns(size)
    steps, before = [], resident_bytes()

    @contextmanager
    def step(name: str) -> Iterator[None]:
        start = perf_counter()
        yield
        steps.append((name, perf_counter() - start, resident_bytes() - before))

    ours = Ours()
    with step("`spawn_batch`"):
        ours.spawn_batch(columns)
    with step("subscribe to `Position`"):
        subscription = ours.world.subscribe(Position)
        ours.world.tick()
    for frame in range(1, FRAMES + 1):
        with step(f"frame {frame}: move in a column block, tick, drain arrays"):
            ours.move_columns(DT)
            ours.world.tick()
            drained = change_columns(subscription.drain())

    _, old_x, _, new_x, new_y = drained
    assert_array_equal(old_x, x + vx * DT * (FRAMES - 1))
    assert_array_equal(new_x, x + vx * DT * FRAMES)
    assert_array_equal(new_y, y + vy * DT * FRAMES)
    return steps


def test_a_giant_world_reports_every_move(measured_growth: Growth, alone: bool, size: int) -> None:
    # Only `--growth` spends the memory; other runs check the steps in their usual world.
    with fresh_process({}) as process:
        measured_growth.giant = process.submit(live, GIANT if alone else size).result()

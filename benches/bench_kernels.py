"""Moving every entity with a compiled kernel."""

from functools import partial

import pytest

from benches.bench_movement import moving_columns
from benches.bench_tracking import Tracked, numpy_column_frames, our_column_frames
from benches.contenders.ours import Ours, Position, Velocity
from benches.contenders.with_numpy import BareNumpy
from benches.race import Race
from benches.sides import Side
from ecsreact import kernel

# Without Numba a kernel warns and runs row by row, which is not what these rows measure.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@kernel
def move(position: Position, velocity: Velocity, dt: float) -> None:
    position.x += velocity.x * dt
    position.y += velocity.y * dt


class WithKernel(Ours):
    def move_columns(self, dt: float) -> None:
        self.moving.run(move, dt)


class TrackedWithKernel(WithKernel, Tracked): ...


def moving_with_numba(size: int) -> Side:
    # Imported here, so that no other side's process loads Numba.
    from benches.contenders.with_numba import BareNumba

    return moving_columns(BareNumba, size)


@pytest.fixture(autouse=True)
def compiled() -> None:
    """Compile the kernel before any timing."""
    moving_columns(WithKernel, 1).run()


@pytest.mark.row("22a", "move as a kernel", first=1.3, goal=2)
def test_kernel(race: Race, size: int) -> None:
    rivals = {
        "NumPy": partial(moving_columns, BareNumpy, size),
        "Numba": partial(moving_with_numba, size),
    }
    ours = partial(moving_columns, WithKernel, size)
    race(ours, rivals, per=size, turns=15, runs=20, asides=["Numba"])


@pytest.mark.row("22b", "22a with a subscriber, tick, drain arrays", first=2, goal=4)
def test_tracked_kernel(race: Race, size: int) -> None:
    rivals = {"NumPy tracker": partial(numpy_column_frames, size)}
    race(partial(our_column_frames, size, TrackedWithKernel), rivals, per=size, turns=15, runs=20)

"""Moving every entity with a compiled kernel."""

from functools import partial

import pytest

from benches.bench_movement import column_rivals, moving_columns
from benches.bench_tracking import Tracked, numpy_column_frames, our_column_frames
from benches.contenders.ours import Ours, Ours32, Position, Position32, Velocity, Velocity32
from benches.contenders.peers import COLUMN_PEERS
from benches.contenders.with_numpy import BareNumpy32
from benches.race import Race
from benches.scene import SMALL
from benches.sides import Side
from benches.small import race_small
from ecsreact import kernel

# Without Numba a kernel warns and runs row by row, which is not what these rows measure.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

_ASIDES = ["Numba", *COLUMN_PEERS]


@kernel
def move(position: Position, velocity: Velocity, dt: float) -> None:
    position.x += velocity.x * dt
    position.y += velocity.y * dt


@kernel
def move_32(position: Position32, velocity: Velocity32, dt: float) -> None:
    position.x += velocity.x * dt
    position.y += velocity.y * dt


class WithKernel32(Ours32):
    def move_columns(self, dt: float) -> None:
        self.moving.run(move_32, dt)


class WithKernel(Ours):
    def move_columns(self, dt: float) -> None:
        self.moving.run(move, dt)


class TrackedWithKernel(WithKernel, Tracked): ...


def moving_with_numba(size: int, *, is_32: bool = False) -> Side:
    # Imported here, so that no other side's process loads Numba.
    from benches.contenders.with_numba import BareNumba, BareNumba32

    return moving_columns(BareNumba32 if is_32 else BareNumba, size)


@pytest.fixture(autouse=True)
def compiled() -> None:
    """Compile the kernels before any timing."""
    for library in (WithKernel, WithKernel32):
        moving_columns(library, 1).run()


@pytest.mark.row("22a", "move as a kernel", first=1.3, goal=2)
def test_kernel(race: Race, size: int) -> None:
    rivals = column_rivals(size) | {"Numba": partial(moving_with_numba, size)}
    ours = partial(moving_columns, WithKernel, size)
    race(ours, rivals, per=size, turns=15, runs=20, asides=_ASIDES)


@pytest.mark.row("22b", "22a with a subscriber, tick, drain arrays", first=2, goal=4)
def test_tracked_kernel(race: Race, size: int) -> None:
    rivals = {"NumPy tracker": partial(numpy_column_frames, size)}
    race(partial(our_column_frames, size, TrackedWithKernel), rivals, per=size, turns=15, runs=20)


@pytest.mark.row("22c", "22a on `f32`", first=1.3, goal=2)
def test_kernel_of_f32(race: Race, size: int) -> None:
    rivals = column_rivals(size, BareNumpy32)
    rivals["Numba"] = partial(moving_with_numba, size, is_32=True)
    ours = partial(moving_columns, WithKernel32, size)
    race(ours, rivals, per=size, turns=15, runs=20, asides=_ASIDES)


@pytest.mark.row("22s", f"22a with {SMALL} entities", first=1.3, goal=2, grows=False)
def test_kernel_in_a_small_world(race: Race) -> None:
    rivals = column_rivals(SMALL) | {"Numba": partial(moving_with_numba, SMALL)}
    race_small(race, partial(moving_columns, WithKernel, SMALL), rivals, _ASIDES)

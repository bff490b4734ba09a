"""A Numba loop over bare arrays: the least that a kernel could cost."""

from numba import njit

from benches.contenders.with_numpy import BareNumpy, BareNumpy32
from benches.scene import Floats


@njit([f"void({f}[::1], {f}[::1], {f}[::1], {f}[::1], {f})" for f in ("f8", "f4")])
def _move(x: Floats, y: Floats, vx: Floats, vy: Floats, dt: float) -> None:
    for row in range(len(x)):
        x[row] += vx[row] * dt
        y[row] += vy[row] * dt


class BareNumba(BareNumpy):
    def move_columns(self, dt: float) -> None:
        _move(self.x, self.y, self.vx, self.vy, dt)


class BareNumba32(BareNumba, BareNumpy32): ...

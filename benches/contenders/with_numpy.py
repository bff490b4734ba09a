"""Bare NumPy arrays, and change tracking by comparing them with a shadow copy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from benches.scene import Floats, sorted_columns


class BareNumpy:
    def spawn_batch(self, columns: Floats) -> None:
        self.x, self.y, self.vx, self.vy = (column.copy() for column in columns)

    def move_columns(self, dt: float) -> None:
        self.x += self.vx * dt
        self.y += self.vy * dt

    def state(self) -> Floats:
        return sorted_columns([self.x, self.y, self.vx, self.vy])


class BareNumpy32(BareNumpy):
    def spawn_batch(self, columns: Floats) -> None:
        self.x, self.y, self.vx, self.vy = (column.astype(np.float32) for column in columns)


class NumpyTracker(BareNumpy):
    def __init__(self, columns: Floats) -> None:
        self.spawn_batch(columns)
        self._ids = np.arange(len(self.x))
        self._old_x, self._old_y = self.x.copy(), self.y.copy()
        self._differs, self._y_differs = np.empty((2, len(self.x)), np.bool_)

    def _changed_rows(self) -> NDArray[np.intp]:
        np.not_equal(self.x, self._old_x, out=self._differs)
        np.not_equal(self.y, self._old_y, out=self._y_differs)
        self._differs |= self._y_differs
        return np.flatnonzero(self._differs)

    def drain_ids(self) -> NDArray[Any]:
        """The ids of the rows that changed, when these are few."""
        rows = self._changed_rows()
        self._old_x[rows], self._old_y[rows] = self.x.take(rows), self.y.take(rows)
        return self._ids.take(rows)

    def drain(self) -> tuple[NDArray[Any], ...]:
        """The id, old x, old y, x and y of every row that changed."""
        rows = self._changed_rows()
        ids, old_x, old_y = self._ids.take(rows), self._old_x.take(rows), self._old_y.take(rows)
        x, y = self.x.take(rows), self.y.take(rows)
        # Past about an eighth of the rows, copying everything is quicker than scattering.
        if len(rows) * 8 > len(self.x):
            self._old_x[:], self._old_y[:] = self.x, self.y
        else:
            self._old_x[rows], self._old_y[rows] = x, y
        return ids, old_x, old_y, x, y

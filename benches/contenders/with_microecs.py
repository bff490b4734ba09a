"""microecs: NumPy arrays in pools, which a query's result shows in place."""

from dataclasses import field
from typing import Any

import microecs
import numpy as np

from benches.scene import Floats, sorted_rows


def _pair(dtype: str) -> Any:
    return field(metadata={"shape": (2,), "dtype": dtype, "default": None})


class Microecs:
    dtype = "float64"

    def __init__(self) -> None:
        class HasPosition(microecs.Component):
            position: np.ndarray = _pair(self.dtype)

        class HasVelocity(microecs.Component):
            velocity: np.ndarray = _pair(self.dtype)

        self.types = [HasPosition, HasVelocity]
        self.world = microecs.World(components=self.types)

    def spawn_batch(self, columns: Floats) -> None:
        for row in columns.T.astype(self.dtype):
            self.world.add_entity(components=self.types, position=row[:2], velocity=row[2:])
        self.world.update()
        self.moving = self.world.query(*self.types)

    def move_columns(self, dt: float) -> None:
        moving = self.moving
        moving.position += moving.velocity * dt

    def state(self) -> Floats:
        return sorted_rows(np.hstack([self.moving.position.numpy(), self.moving.velocity.numpy()]))


class Microecs32(Microecs):
    dtype = "float32"

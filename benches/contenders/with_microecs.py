"""microecs: 32-bit NumPy arrays in pools, which a query's result shows in place."""

import microecs
import numpy as np

from benches.scene import Floats, sorted_rows


class HasPosition(microecs.Component):
    position: np.ndarray = microecs.f32(shape=(2,))


class HasVelocity(microecs.Component):
    velocity: np.ndarray = microecs.f32(shape=(2,))


_TYPES = [HasPosition, HasVelocity]


class Microecs:
    def __init__(self) -> None:
        self.world = microecs.World(components=_TYPES)

    def spawn_batch(self, columns: Floats) -> None:
        for row in columns.T.astype(np.float32):
            self.world.add_entity(components=_TYPES, position=row[:2], velocity=row[2:])
        self.world.update()
        self.moving = self.world.query(*_TYPES)

    def move_columns(self, dt: float) -> None:
        moving = self.moving
        moving.position += moving.velocity * dt

    def state(self) -> Floats:
        return sorted_rows(np.hstack([self.moving.position.numpy(), self.moving.velocity.numpy()]))

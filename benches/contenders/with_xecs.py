"""xecs: 32-bit columns in pools of a fixed capacity, changed through views of them."""

import numpy as np
import xecs

from benches.scene import Floats, sorted_columns


class Position(xecs.Component):
    x: xecs.Float32
    y: xecs.Float32


class Velocity(xecs.Component):
    x: xecs.Float32
    y: xecs.Float32


class Xecs:
    def __init__(self) -> None:
        self.app = xecs.SimulationApp()

    def spawn_batch(self, columns: Floats) -> None:
        """Fill the world; pools cannot grow, so this works once."""
        x, y, vx, vy = columns.astype(np.float32)

        def spawn(world: xecs.World, commands: xecs.Commands) -> None:
            positions, velocities = commands.spawn((Position, Velocity), len(x))
            position = world.get_view(Position, positions)
            velocity = world.get_view(Velocity, velocities)
            position.x.fill(x)
            position.y.fill(y)
            velocity.x.fill(vx)
            velocity.y.fill(vy)

        self.app.add_pool(Position.create_pool(len(x)))
        self.app.add_pool(Velocity.create_pool(len(x)))
        self.app.add_startup_system(spawn)
        self.app.update(xecs.Duration.from_millis(1))
        self.position = self.app.world.get_view(Position)
        self.velocity = self.app.world.get_view(Velocity)

    def move_columns(self, dt: float) -> None:
        position, velocity = self.position, self.velocity
        position.x += velocity.x * dt
        position.y += velocity.y * dt

    def state(self) -> Floats:
        fields = self.position.x, self.position.y, self.velocity.x, self.velocity.y
        return sorted_columns(field.numpy() for field in fields)

"""xecs: 32-bit columns in pools of a fixed capacity, changed by systems."""

import numpy as np
import xecs

from benches.scene import Floats, sorted_columns


class Position(xecs.Component):
    x: xecs.Float32
    y: xecs.Float32


class Velocity(xecs.Component):
    x: xecs.Float32
    y: xecs.Float32


class Step(xecs.Resource):
    dt: float


def _move(step: Step, query: xecs.Query[tuple[Position, Velocity]]) -> None:
    position, velocity = query.result()
    position.x += velocity.x * step.dt
    position.y += velocity.y * step.dt


class Xecs:
    def __init__(self) -> None:
        self.app = xecs.SimulationApp()
        self.step = Step(0.0)
        self.app.add_resource(self.step)
        self.moves = False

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

    def move_columns(self, dt: float) -> None:
        if not self.moves:
            self.app.add_system(_move)
            self.moves = True
        self.step.dt = dt
        self.app.update(xecs.Duration.from_millis(1))

    def state(self) -> Floats:
        position, velocity = self.app.world.get_view(Position), self.app.world.get_view(Velocity)
        fields = position.x, position.y, velocity.x, velocity.y
        return sorted_columns(field.numpy() for field in fields)

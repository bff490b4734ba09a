"""snecs, with slotted components and a compiled query."""

from collections.abc import Iterable, Sequence

import snecs
from snecs.typedefs import EntityID

from benches.contenders.library import PlainPosition, PlainVelocity
from benches.scene import Floats, Start, sorted_rows


@snecs.register_component
class Position(PlainPosition, snecs.Component):
    __slots__ = ()


@snecs.register_component
class Velocity(PlainVelocity, snecs.Component):
    __slots__ = ()


@snecs.register_component
class Frozen(snecs.Component):
    __slots__ = ()


class Snecs:
    def __init__(self) -> None:
        self.world = snecs.World()
        self.moving = snecs.Query((Position, Velocity), self.world).compile()

    def spawn(self, starts: Iterable[Start]) -> list[EntityID]:
        create, world, position, velocity = snecs.new_entity, self.world, Position, Velocity
        return [create((position(x, y), velocity(vx, vy)), world) for x, y, vx, vy in starts]

    def despawn(self, entities: Sequence[EntityID]) -> None:
        world = self.world
        for entity in entities:
            snecs.delete_entity_immediately(entity, world)

    def sum_x(self, entities: Sequence[EntityID]) -> float:
        world, total = self.world, 0.0
        for entity in entities:
            total += snecs.entity_component(entity, Position, world).x
        return total

    def tag(self, entities: Sequence[EntityID]) -> None:
        world, frozen = self.world, Frozen()
        for entity in entities:
            snecs.add_component(entity, frozen, world)

    def untag(self, entities: Sequence[EntityID]) -> None:
        world = self.world
        for entity in entities:
            snecs.remove_component(entity, Frozen, world)

    def count_tagged(self) -> int:
        return sum(1 for _ in snecs.Query((Frozen,), self.world))

    def move(self, dt: float) -> None:
        for _, (position, velocity) in self.moving:
            position.x += velocity.x * dt
            position.y += velocity.y * dt

    def state(self) -> Floats:
        return sorted_rows([(p.x, p.y, v.x, v.y) for _, (p, v) in self.moving])

"""ecsreact."""

from collections.abc import Callable, Iterable, Sequence
from types import new_class
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benches.contenders.library import PlainPosition, PlainVelocity
from benches.scene import Floats, Start, sorted_columns, sorted_rows
from ecsreact import (
    ChildOf,
    Component,
    Entity,
    Event,
    ObserverEvent,
    OnChanged,
    Relation,
    Tag,
    World,
    arrays,
    f32,
)


class Position(Component):
    x: float = 0.0
    y: float = 0.0


class Velocity(Component):
    x: float = 0.0
    y: float = 0.0


class Position32(Component):
    x: f32 = 0.0
    y: f32 = 0.0


class Velocity32(Component):
    x: f32 = 0.0
    y: f32 = 0.0


class Frozen(Tag): ...


class GroupOf(Relation, exclusive=True): ...


class Damaged(Event):
    amount: int


class Ours:
    position_type: type[Any] = Position
    velocity_type: type[Any] = Velocity

    def __init__(self) -> None:
        self.world = World()
        self.moving = self.world.query(self.position_type, self.velocity_type)

    def spawn(self, starts: Iterable[Start]) -> list[Entity]:
        world, position, velocity = self.world, self.position_type, self.velocity_type
        return [world.spawn(position(x, y), velocity(vx, vy)) for x, y, vx, vy in starts]

    def spawn_batch(self, columns: Floats) -> NDArray[np.int64]:
        x, y, vx, vy = columns
        return self.world.spawn_batch(
            len(x), arrays(self.position_type, x=x, y=y), arrays(self.velocity_type, x=vx, y=vy)
        )

    def despawn(self, entities: Sequence[Entity]) -> None:
        world = self.world
        for entity in entities:
            world.despawn(entity)

    def sum_x(self, entities: Sequence[Entity]) -> float:
        world, total = self.world, 0.0
        for entity in entities:
            total += world.get(entity, Position).x
        return total

    def tag(self, entities: Sequence[Entity]) -> None:
        world = self.world
        for entity in entities:
            world.add(entity, Frozen)

    def untag(self, entities: Sequence[Entity]) -> None:
        world = self.world
        for entity in entities:
            world.remove(entity, Frozen)

    def count_tagged(self) -> int:
        return len(self.world.query().having(Frozen))

    def move(self, dt: float) -> None:
        for _, position, velocity in self.moving:
            position.x += velocity.x * dt
            position.y += velocity.y * dt

    def move_columns(self, dt: float) -> None:
        with self.moving.columns(write=self.position_type) as (_, position, velocity):
            position.x += velocity.x * dt
            position.y += velocity.y * dt

    def set_positions(self, entities: Sequence[Entity], x: float) -> None:
        world = self.world
        for entity in entities:
            world.set(entity, Position(x, 0.0))

    def sum_each_set_x(self) -> Callable[[], float]:
        total = 0.0

        def heard(event: ObserverEvent[OnChanged, Position]) -> None:
            nonlocal total
            total += event.value.x

        self.world.observe(OnChanged, Position, heard)
        return lambda: total

    def announce_damage(self, entities: Sequence[Entity], amount: int) -> None:
        world, damaged = self.world, Damaged(amount)
        for entity in entities:
            world.trigger(entity, damaged)

    def sum_each_damage(self) -> Callable[[], float]:
        total = 0.0

        def heard(event: ObserverEvent[Damaged]) -> None:
            nonlocal total
            total += event.payload.amount

        self.world.observe(Damaged, None, heard)
        return lambda: total

    def relate(self, edges: Sequence[tuple[Entity, Entity]]) -> None:
        world = self.world
        for source, target in edges:
            world.relate(source, GroupOf, target)

    def unrelate(self, edges: Sequence[tuple[Entity, Entity]]) -> None:
        world = self.world
        for source, target in edges:
            world.unrelate(source, GroupOf, target)

    def count_sources(self, targets: Sequence[Entity]) -> list[int]:
        return [len(self.world.sources(GroupOf, target)) for target in targets]

    def adopt(self, edges: Sequence[tuple[Entity, Entity]]) -> None:
        for child, parent in edges:
            self.world.relate(child, ChildOf, parent)

    def despawn_tree(self, root: Entity) -> None:
        self.world.despawn(root)

    def state(self) -> Floats:
        return sorted_rows([(p.x, p.y, v.x, v.y) for _, p, v in self.moving])


class OursWithDataclasses(Ours):
    position_type = PlainPosition
    velocity_type = PlainVelocity


class Ours32(Ours):
    position_type = Position32
    velocity_type = Velocity32


def spreading(spawn: Callable[[Ours, Any], Any], tables: int) -> Callable[[Ours, Any], Any]:
    """Wrap a method that spawns, so that tags then deal its entities out over this many tables."""
    tags = [new_class(f"Bit{bit}", (Tag,)) for bit in range((tables - 1).bit_length())]

    def spawn_and_spread(ours: Ours, values: Any) -> Any:
        entities = spawn(ours, values)
        if len(entities) >= tables:
            ids, table = np.asarray(entities), np.arange(len(entities)) % tables
            for bit, tag in enumerate(tags):
                ours.world.set_batch(ids[table >> bit & 1 == 1], tag)
            assert ours.world.stats()["tables"] >= tables
        return entities

    return spawn_and_spread


def change_columns(changes: Any) -> tuple[NDArray[Any], ...]:
    """The id, old x, old y, x and y of drained `Position` changes."""
    old, values = changes.old, changes.values
    return changes.entities, old.x, old.y, values.x, values.y


def by_spawn_order(columns: Sequence[NDArray[Any]], entities: NDArray[np.int64]) -> Floats:
    """`change_columns` as `sorted_rows`, each id replaced by its index, as the trackers have it."""
    order = np.argsort(entities)
    indexes = order[np.searchsorted(entities, columns[0], sorter=order)]
    assert np.array_equal(entities[indexes], columns[0])
    return sorted_columns([indexes, *columns[1:]])

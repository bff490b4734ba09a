"""Mistakes that mypy and pyright must report, on the marked lines only. Checked, never run."""

from ecsreact import ChangeKind, Component, Entity, World


class Position(Component):
    x: float = 0.0


class Health(Component):
    current: int = 0


class Cell(Component, frozen=True):
    row: int


def wrong_constructor_arguments() -> None:
    Position(z=1.0)  # rejected
    Health(1.5)  # rejected
    Cell()  # rejected


def wrong_fields(world: World, entity: Entity) -> None:
    Position().z = 1.0  # rejected
    print(Position().z)  # rejected
    world.get(entity, Position).z = 1.0  # rejected
    world.get(entity, Health).current = 1.5  # rejected
    world.get(entity, Cell).row = 1  # rejected
    for _, position, health in world.query(Position, Health):
        print(position.x, health.current)
        print(position.current)  # rejected
    for change in world.subscribe(Health).drain():
        if change.kind is ChangeKind.VALUE_CHANGED:
            print(change.value.current)
            print(change.value.x)  # rejected


def values_that_may_be_absent(world: World, entity: Entity) -> None:
    print(world.try_get(entity, Position).x)  # rejected
    for _, health in world.query().optional(Health):
        print(health.current)  # rejected
    for change in world.subscribe(Health).drain():
        print(change.value.current)  # rejected


def wrong_arguments(world: World) -> None:
    world.query(Health).where(True)  # rejected
    world.subscribe_tag(Health)  # rejected
    world.get("player", Health)  # rejected
    world.despawn(entity=1)  # rejected

"""A scene graph: a fleet of ships cloned from prefabs, whose parts follow their parents.

The program only ever writes `Local` transforms and `ChildOf` edges. Observers keep each `Global`
transform up to date, and visit only the subtrees that moved.
"""

import argparse
import math
from dataclasses import replace

from ecsreact import (
    Abstract,
    ChildOf,
    Component,
    Disabled,
    Entity,
    Event,
    ObserverEvent,
    OnChanged,
    OnRelationRemove,
    OnRelationSet,
    Tag,
    World,
)


class Transform(Component):
    x: float = 0.0
    y: float = 0.0
    angle: float = 0.0
    scale: float = 1.0


class Local(Transform):
    """Relative to the parent, or to the world where there is none."""


class Global(Transform):
    """Relative to the world. Only `place` writes it."""


class Turret(Tag): ...


class Muzzle(Tag): ...


class Detached(Event): ...


def compose(parent: Global, local: Local) -> Global:
    cos, sin = parent.scale * math.cos(parent.angle), parent.scale * math.sin(parent.angle)
    return Global(
        parent.x + cos * local.x - sin * local.y,
        parent.y + sin * local.x + cos * local.y,
        parent.angle + local.angle,
        parent.scale * local.scale,
    )


def place(world: World, entity: Entity) -> None:
    parent = world.target(entity, ChildOf)
    origin = Global() if parent is None else world.get(parent, Global)
    # In a callback `set` is queued, so a change spreads level by level, with no recursion.
    world.set(entity, compose(origin, world.get(entity, Local)))


def keep_transforms(world: World) -> None:
    """From now on, every node's `Global` is right by the time the call that moved it returns."""
    # A disabled node must keep up, since its children may be visible.
    nodes = world.query().having(Local, Global).including(Disabled)

    def moved(event: ObserverEvent) -> None:
        place(world, event.entity)

    world.observe(OnRelationSet, nodes.related(ChildOf), moved)
    world.observe(Detached, nodes, moved)

    @world.on(OnRelationRemove, nodes.related(ChildOf))
    def detaching(event: ObserverEvent[OnRelationRemove]) -> None:
        # The edge is still there. The queued trigger arrives once it is gone, unless the node died.
        world.trigger(event.entity, Detached())

    @world.on(OnChanged, world.query(Global).including(Disabled))
    def carry_children(event: ObserverEvent[OnChanged, Global]) -> None:
        for child in world.sources(ChildOf, event.entity):
            place(world, child)

    # This comes last, so that placing the nodes that exist already carries their children.
    world.observe(OnChanged, world.query(Local).including(Disabled), moved, existing=True)


def node(world: World, local: Local, *tags: type[Tag], parent: Entity | None = None) -> Entity:
    entity = world.spawn(local, Global(), *tags)
    if parent is not None:
        world.relate(entity, ChildOf, parent)
    return entity


def ship_prefab(world: World) -> Entity:
    """A hull with two turrets, each with a muzzle. `Abstract` hides it from queries."""
    hull = node(world, Local(), Abstract)
    for x in (-2.0, 2.0):
        turret = node(world, Local(x, 0, scale=0.5), Abstract, Turret, parent=hull)
        node(world, Local(3, 0), Abstract, Muzzle, parent=turret)
    return hull


def build_fleet(world: World, ships: int) -> Entity:
    """Put a line of ships under one node, and return that node."""
    prefab, fleet = ship_prefab(world), node(world, Local())
    for index in range(ships):
        world.relate(world.clone(prefab, Local(0, 10 * index)), ChildOf, fleet)
    return fleet


def main() -> None:
    parser = argparse.ArgumentParser(description="Move a fleet, and follow one of its muzzles.")
    parser.add_argument("--ships", type=int, default=100, help="default: %(default)s")
    ships = parser.parse_args().ships
    if ships < 1:
        parser.error("--ships must be 1 or more")
    world = World()
    keep_transforms(world)
    fleet = build_fleet(world, ships)
    ship = world.sources(ChildOf, fleet)[0]
    turret, _, muzzle, _ = world.descendants(ship, ChildOf)
    changes = world.subscribe(Global)

    def report(what: str) -> None:
        world.tick()
        at = world.try_get(muzzle, Global)
        where = "gone" if at is None else f"at ({at.x:.1f}, {at.y:.1f})"
        print(f"{what}: {len(changes.drain()):,} transforms changed; the muzzle is {where}")

    world.get(fleet, Local).x += 100
    report("the fleet sails")
    world.set(turret, replace(world.get(turret, Local), angle=math.pi / 2))
    report("a turret turns")
    world.unrelate(ship, ChildOf)
    report("its ship leaves the fleet")
    world.despawn(ship)
    report("the ship sinks")


if __name__ == "__main__":
    main()

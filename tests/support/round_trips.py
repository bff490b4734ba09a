"""A varied world, ways to copy one, and a view of all that a copy must keep."""

import copy
import io
import pickle
from dataclasses import dataclass

import components as c
from ecsreact import Abstract, ChildOf, CodecRegistry, Disabled, Tag, World

RELATIONS = (ChildOf, c.Targeting, c.GroupOf, c.BoundTo)
VALUES = (c.Position, c.Velocity, c.Health, c.Label, c.Natives, c.Inventory, c.Cell, c.Sprite)


@dataclass
class Dice:
    rolls: list[int]


def registry():
    return CodecRegistry(*VALUES, *RELATIONS, c.Fieldless, c.Frozen, c.Burning, Dice)


def saved(world, codecs, **options):
    file = io.BytesIO()
    world.save(file, codecs, **options)
    return io.BytesIO(file.getvalue())


def reloaded(world, codecs=None, into=None, **options):
    """Save with `codecs` and load again, with the registry `into` if one is given."""
    codecs = registry() if codecs is None else codecs
    return World.load(saved(world, codecs, **options), codecs if into is None else into)


def unpickled(world):
    return pickle.loads(pickle.dumps(world))


COPIES = (reloaded, unpickled, copy.deepcopy)


def populate(world):
    """Leave rows, edges and free ids out of their natural order. Return the live ids."""
    world.despawn(world.spawn(c.Label(), c.Velocity()))
    ids = [world.spawn(c.Position(n, -n), c.Health(n)) for n in range(12)]
    for entity, (_, value) in zip(ids[4:], c.SORTS.values(), strict=False):
        world.set(entity, value)
    world.add(ids[10], c.Velocity(1, 1), c.Label("both"), c.Frozen, c.Fieldless())
    for source, target in (9, 0), (3, 0), (6, 0), (11, 9):
        world.relate(ids[source], ChildOf, ids[target])
    for source, target in (7, 8), (7, 1), (5, 8), (7, 4), (4, 8), (7, 7):
        world.relate(ids[source], c.Targeting, ids[target])
    world.relate(ids[8], c.GroupOf, ids[4])
    world.unrelate(ids[7], c.Targeting, ids[8])
    world.relate(ids[7], c.Targeting, ids[8])
    for extra in Disabled, Abstract:
        world.spawn(c.Position(), extra)
    world.spawn()
    world.despawn_batch([ids.pop(2), ids.pop(1)])
    return ids


def view(world):
    """Every entity, value and edge, in each order that a program can see."""

    def row(entity):
        kinds = world.types_of(entity)
        values = [
            kind if issubclass(kind, Tag) else copy.copy(world.get(entity, kind)) for kind in kinds
        ]
        edges = [
            (world.targets(entity, relation), world.sources(relation, entity))
            for relation in RELATIONS
        ]
        return entity, values, edges

    query_orders = [[entity for entity, _ in world.query(kind)] for kind in VALUES]
    return [row(entity) for entity in world], query_orders


def play(world):
    """The same inputs each time. They use up free ids, move rows and make tables."""
    made = [world.spawn(c.Position(n, n), c.Velocity(n, n)) for n in range(3)]
    made += world.spawn_batch(3, c.Position(), c.Burning).tolist()
    for entity, health in list(world.query(c.Health))[::3]:
        health.current += 1
        world.add(entity, c.Burning)
        world.relate(made[1], c.Targeting, entity)
    world.despawn(made[0])
    made.append(world.spawn(c.Label("late"), c.Position()))
    return made, view(world)

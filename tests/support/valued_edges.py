"""Relations with values, and a story told with them, for the tests of files and deltas.

The pickle in fixtures/ names this module's classes, so they keep their names.
"""

import copy
from dataclasses import field

from ecsreact import CodecRegistry, Entity, Relation, Tag, Vec2, f32


class Road(Relation):
    length: float = 1.0
    via: Entity | None = None
    bend: Vec2 = Vec2(0, 0)


class Treaty(Relation, symmetric=True):
    weight: f32 = 1.0
    terms: list[str] = field(default_factory=list)


class Capital(Relation, exclusive=True):
    since: int = 0


class Borders(Relation, symmetric=True): ...


class Known(Tag): ...


RELATIONS = (Road, Treaty, Capital, Borders)
CODECS = CodecRegistry(*RELATIONS, Known)


def story(world):
    """Links four entities, and then changes values and order. It yields after each tick."""
    a, b, c, d = world.spawn_batch(4).tolist()
    world.relate(a, Road(2.5, d, Vec2(1, 2)), b)
    world.relate(a, Road, c)
    world.relate(b, Treaty(0.5, ["peace"]), a)
    world.relate(c, Treaty, c)
    world.relate(d, Capital(1815), a)
    world.relate(c, Borders, d)
    world.tick()
    yield
    world.edge(a, Road, b).length = 3.5
    world.edge(a, Treaty, b).weight = 0.25
    world.relate(d, Capital(1871), b)
    world.tick()
    yield


def edges_of(world, rename=lambda entity: entity):
    """For each entity and relation, its targets with their values, and its sources, in order."""

    def value(source, relation, target):
        if relation is Borders:
            return None
        found = copy.copy(world.edge(source, relation, target))
        if relation is Road and found.via is not None:
            found.via = rename(found.via) if found.via in world else None
        return found

    return {
        (rename(entity), relation.__name__): (
            [(rename(to), value(entity, relation, to)) for to in world.targets(entity, relation)],
            [rename(source) for source in world.sources(relation, entity)],
        )
        for entity in world
        for relation in RELATIONS
        if world.targets(entity, relation) or world.sources(relation, entity)
    }

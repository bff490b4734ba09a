"""Vector fields in files, deltas, journals and pickles, and as their declarations change."""

import copy
import io
import math
import pickle
import sys
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest

from ecsreact import (
    CodecRegistry,
    Component,
    DeltaStream,
    Entity,
    FormatError,
    IVec2,
    IVec3,
    Journal,
    Replica,
    Vec2,
    Vec3,
    World,
)


class Body(Component):
    name: str = ""
    pos: Vec2 = Vec2(0, 0)
    target: Entity | None = None
    chunk: IVec3 = IVec3(0, 0, 0)


class Ghosts(Component):
    bodies: list[Body]


class Point(NamedTuple):
    y: float
    x: float


@dataclass
class Spot:
    x: float
    y: float


CODECS = CodecRegistry(Body, Ghosts)
BODY = Body("odd", Vec2(-0.0, math.nan), None, IVec3(-(2**63), 2**53 + 1, 3))


def reloaded(world, codecs=CODECS, later_codecs=None):
    file = io.BytesIO()
    world.save(file, codecs)
    return World.load(io.BytesIO(file.getvalue()), later_codecs or codecs)


@pytest.mark.parametrize(
    "carry", [reloaded, copy.deepcopy, lambda world: pickle.loads(pickle.dumps(world))]
)
def test_vectors_come_back_exactly(world, carry):
    # Two rows of two axes would hide a transposition if they were alike.
    bodies = [BODY, Body(pos=Vec2(1, 2)), Body(pos=Vec2(3, 4))]
    ids = [world.spawn(BODY, Ghosts([BODY])), *map(world.spawn, bodies[1:])]
    world.resources[Body] = BODY
    loaded = carry(world)
    assert repr([loaded.get(entity, Body) for entity in ids]) == repr(bodies)
    assert repr(loaded.get(ids[0], Ghosts)) == repr(Ghosts([BODY]))
    assert repr(loaded.resources[Body]) == repr(BODY)


def test_encode_is_given_whole_vectors(world):
    codecs = CodecRegistry()
    codecs.register(Body, encode=lambda body: body.pos * 2, decode=lambda pos: Body(pos=pos / 2))
    entity = world.spawn(Body(pos=Vec2(1, 2)))
    assert reloaded(world, codecs).get(entity, Body).pos == (1, 2)


def test_a_replica_follows_one_axis_and_keeps_it_when_a_target_arrives(world):
    client = World()
    stream = DeltaStream(world, CODECS, query=world.query(Body))
    replica = Replica(client, CODECS)
    prey = world.spawn()
    fox = world.spawn(Body(pos=Vec2(1, 2), target=prey))

    def synced():
        world.tick()
        replica.apply(stream.drain())
        return client.get(replica.local(fox), Body)

    assert synced().pos == (1, 2)
    world.get(fox, Body).pos += (0, 5)
    assert synced().pos == (1, 7)
    world.add(prey, Body())
    assert synced() == Body(pos=Vec2(1, 7), target=replica.local(prey))


def test_a_journal_has_each_ticks_vector(world, tmp_path):
    with Journal(world, path := tmp_path / "run.db", CODECS):
        entity = world.spawn(Body())
        for _ in range(3):
            world.get(entity, Body).pos += (1, -2)
            world.tick()
    found = [Journal.load(path, CODECS, tick=tick).get(entity, Body).pos for tick in range(3)]
    assert found == [(1, -2), (2, -4), (3, -6)]


def declared(annotation, **default):
    """A class named Mover with the field `pos`, or with no such field."""
    annotations = {"hp": int} if annotation is None else {"hp": int, "pos": annotation}
    return type(Component)("Mover", (Component,), {"__annotations__": annotations, **default})


def changed(values, old, new, **options):
    """What the field `pos` loads as, once `old` is declared as `new`. The last is a resource."""
    world, codecs = World(), CodecRegistry()
    ids = [world.spawn(old(1, *value)) for value in values]
    world.resources[old] = old(1, *values[0])
    codecs.register(new, **options)
    loaded = reloaded(world, CodecRegistry(old), codecs)
    assert repr(loaded.resources[new]) == repr(loaded.get(ids[0], new))
    return [loaded.get(entity, new).pos for entity in ids]


@pytest.mark.parametrize(
    ("annotation", "make"),
    [
        (tuple[float, float], lambda x, y: (x, y)),
        (tuple[float, float], lambda x, y: [x, y]),
        (list[float], lambda x, y: [x, y]),
        (list[int] | tuple[int, int], lambda x, y: (x, y)),
        (np.ndarray, lambda x, y: np.array([x, y], np.float32)),
        (Point, lambda x, y: Point(x=x, y=y)),
        (Spot, Spot),
        (Vec2 | None, Vec2),
        (IVec2, IVec2),
    ],
)
@pytest.mark.parametrize("options", [{}, {"version": 2, "migrate": lambda data: data}])
def test_a_field_that_is_now_a_vector_loads(annotation, make, options):
    found = changed([[make(1, 2)], [make(3, 4)]], declared(annotation), declared(Vec2), **options)
    assert repr(found) == "[Vec2(1.0, 2.0), Vec2(3.0, 4.0)]"


def test_a_pickle_whose_field_is_now_a_vector_loads(world, monkeypatch):
    def published(annotation):
        cls = declared(annotation)
        cls.__module__ = __name__
        monkeypatch.setattr(sys.modules[__name__], "Mover", cls, raising=False)
        return cls

    old = published(tuple[float, float])
    ids = [world.spawn(old(1, (1.0, 2.0))), world.spawn(old(1, (3.0, 4.0)))]
    data = pickle.dumps(world)
    new = published(Vec2)
    loaded = pickle.loads(data)
    assert [loaded.get(entity, new).pos for entity in ids] == [(1, 2), (3, 4)]


@pytest.mark.parametrize(
    ("annotation", "value", "now"),
    [
        (list[float], [1.0, 2.0, 3.0], Vec2),
        (tuple[float, float], (1.5, 2.0), IVec2),
        (tuple[int, int], (2**53 + 1, 0), Vec2),
        (tuple[int, int], (2**63, 0), IVec2),
        (str, "12", Vec2),
        (Vec2 | None, None, Vec2),
        (float, 1.0, Vec2),
        (Vec2, (1, 2), float),
        (Vec2, (1, 2), IVec2),
        (Vec2, (1, 2), Vec3),
        (Vec3, (1, 2, 3), Vec2),
        (Vec2, (1, 2), Vec2 | None),
    ],
)
def test_a_field_that_does_not_fit_is_refused(annotation, value, now):
    default = {"pos": Vec3(0, 0, 9)} if now is Vec3 else {}
    with pytest.raises(FormatError, match=r"Mover\.pos.* was saved as .* does not fit .*migrate="):
        changed([[value]], declared(annotation), declared(now, **default))


@pytest.mark.parametrize("options", [{}, {"version": 2, "migrate": lambda data: data}])
def test_a_new_vector_field_takes_its_default(options):
    old = declared(None)
    for default in Vec2(1, 2), field(default_factory=lambda: Vec2(1, 2)):
        assert changed([[]], old, declared(Vec2, pos=default), **options) == [(1, 2)]
    with pytest.raises(FormatError, match=r"Mover\.pos has no saved value and no default"):
        changed([[]], old, declared(Vec2), **options)


def test_a_migration_is_given_whole_vectors():
    def raised(data):
        assert repr(data) == "{'hp': 1, 'pos': Vec2(1.0, 2.0)}"
        return data | {"pos": (*data["pos"] * 2, 5)}

    found = changed([[(1, 2)]], declared(Vec2), declared(Vec3), version=2, migrate=raised)
    assert found == [(2, 4, 5)]


def test_a_migration_that_returns_no_vector_is_refused():
    with pytest.raises(FormatError, match=r"the migrate= of Mover failed.*Mover\.pos"):
        changed([[(1, 2)]], declared(Vec2), declared(Vec3), version=2, migrate=lambda data: data)

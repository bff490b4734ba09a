"""What a loaded, replicated or restored world must share with the one that it came from."""

import dataclasses
import io

import pytest

from ecsreact import (
    ChildOf,
    CodecRegistry,
    DeadEntityError,
    DeltaStream,
    Journal,
    Replica,
    World,
)

from .readback import assert_world_equals, read_back
from .schema import (
    HIDING,
    RELATIONS,
    TYPES,
    Bag,
    Blue,
    Mind,
    Position,
    Red,
    Sprite,
    Square,
    arguments,
)
from .world import Listener, keys

REPLAYED = ({Position: {}, Red: {}}, {}, {Square: {}, Blue: {}}, {Position: {}})
"""Bundles that are spawned in a world and in its copy, which must then still be alike."""


def make_codecs():
    """Objects go as tokens and come back as themselves, since the model compares by identity."""
    objects = {}

    def token(value):
        objects[id(value)] = value
        return id(value)

    codecs = CodecRegistry(
        *(c for c in TYPES + RELATIONS if c not in (Bag, Sprite, ChildOf, *HIDING))
    )
    codecs.register(Sprite, encode=token, decode=objects.get)
    codecs.register(
        Bag,
        encode=lambda bag: [bag.count, bag.label, token(bag.content)],
        decode=lambda data: Bag(data[0], data[1], objects[data[2]]),
    )
    return codecs


def reloaded(world, codecs):
    file = io.BytesIO()
    world.save(file, codecs)
    return World.load(io.BytesIO(file.getvalue()), codecs)


def row_order(world):
    everything = world.query().including(*HIDING)
    queries = [everything.having(cls) for cls in TYPES] + [everything.related(r) for r in RELATIONS]
    return [list(world), *(query.entities().tolist() for query in queries)]


@dataclasses.dataclass(frozen=True)
class Future:
    """The ids and the row order that spawning `REPLAYED` gives, and the ids after those."""

    ids: list
    rows: list
    later_ids: list

    @classmethod
    def of(cls, spare):
        """Find it out by changing `spare`."""
        ids = [spare.spawn(*arguments(bundle)) for bundle in REPLAYED]
        return cls(ids, row_order(spare), spare.spawn_batch(100, Red).tolist())


class Moment:
    """A world at one time: its model, and what the model leaves open."""

    def __init__(self, world, model, codecs):
        self.model, self.rows = model.copy(), row_order(world)
        self.future = Future.of(reloaded(world, codecs))

    def check(self, world, spare):
        """Compare with `world`. `spare` is that world or a copy of it, and is changed."""
        assert_world_equals(world, self.model)
        assert row_order(world) == self.rows
        assert Future.of(spare) == self.future


class CheckedJournal(Listener):
    def __init__(self, world, model, codecs, path, frame_every):
        self.world, self.model, self.codecs, self.path = world, model, codecs, path
        self.journal = Journal(world, path, codecs, frame_every=frame_every)
        self.moments = {}

    def ticked(self, tick):
        self.moments[tick] = Moment(self.world, self.model, self.codecs)

    def check(self, tick):
        loaded = Journal.load(self.path, self.codecs, tick=tick)
        tick = max(self.moments) if tick is None else tick
        assert loaded.current_tick == tick + 1
        self.moments[tick].check(loaded, loaded)


class CheckedReplica(Listener):
    """A stream and its replica, whose world has an entity of its own so that ids differ."""

    def __init__(self, world, model, codecs, spec):
        self.model, self.spec, self.published = model, spec, model.copy()
        self.stream = DeltaStream(world, codecs, query=spec and spec.build(world))
        self.world = World()
        self.native = self.world.spawn()
        self.replica = Replica(self.world, codecs)
        self.sent = set()

    def ticked(self, tick):
        self.published = self.model.copy()

    def check(self):
        self.replica.apply(self.stream.drain())
        assert self.stream.drain() == b""
        model, held = self.published, read_back(self.world)
        members = set(model.entities) if self.spec is None else self.spec.matching(model)
        local = {entity: self.replica.local(entity) for entity in members}
        assert sorted(held.entities) == sorted([self.native, *local.values()])
        for entity, twin in local.items():
            assert self.replica.source(twin) == entity
            self._check_values(model.entities[entity], held.entities[twin], local)
        for relation, edges in model.edges.items():
            inside = [(local[s], local[t]) for s, t in edges if s in local and t in local]
            assert sorted(held.edges[relation]) == sorted(inside)
        for entity in self.sent - members:
            with pytest.raises(DeadEntityError):
                self.replica.local(entity)
        self.sent = members

    def _check_values(self, own, held, local):
        assert held.keys() == own.keys()
        for cls, value in own.items():
            if cls is Mind and (target := value[-1].value) is not None:
                assert keys(held[cls][:-1]) == keys(value[:-1])
                pointer = held[cls][-1].value
                if target in local:
                    assert pointer == local[target]
                else:
                    assert pointer is not None
                    assert pointer not in self.world
            else:
                assert keys(held[cls]) == keys(value)

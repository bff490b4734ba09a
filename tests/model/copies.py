"""What a loaded, replicated or restored world must share with the one that it came from."""

import dataclasses
import io

import pytest

from ecsreact import (
    ChildOf,
    CodecRegistry,
    DeadEntityError,
    DeltaStream,
    FormatError,
    Journal,
    Replica,
    World,
)

from .readback import assert_world_equals, read_back
from .reconnecting import hearing_only_differences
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
    key,
)
from .world import Listener, keys

REPLAYED = ({Position: {}, Red: {}}, {}, {Square: {}, Blue: {}}, {Position: {}})
"""Bundles that are spawned in a world and in its copy, which must then still be alike."""


_SENT = {}
"""Each object that was encoded, by its `id`."""


def edit_in_place(sprite):
    sprite.edits = _edits(sprite) + 1


def _edits(value):
    return getattr(value, "edits", 0)


def _token(value):
    """A replica's copy of a sprite has the token that it was made from."""
    original = getattr(value, "original", value)
    _SENT[id(original)] = original
    return [id(original), _edits(value)]


def _itself(token):
    return _SENT[token[0]]


def _copy_as_sent(token):
    """For a sprite, a copy that no later edit reaches, and that knows its original."""
    if not isinstance(original := _itself(token), Sprite):
        return original
    copy = Sprite()
    copy.original, copy.edits = original, token[1]
    return copy


def make_codecs(revive=_itself):
    """Objects go as tokens and come back as themselves, since the model compares by identity."""
    codecs = CodecRegistry(
        *(c for c in TYPES + RELATIONS if c not in (Bag, Sprite, ChildOf, *HIDING))
    )
    codecs.register(Sprite, encode=_token, decode=revive)
    codecs.register(
        Bag,
        encode=lambda bag: [bag.count, bag.label, _token(bag.content)],
        decode=lambda data: Bag(data[0], data[1], revive(data[2])),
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
        self.source, self.codecs = world, codecs
        self.stream = DeltaStream(world, codecs, query=spec and spec.build(world))
        self.knows_its_stream = self.has_reconnected = False
        self.world = World()
        self.native = self.world.spawn()
        self.replica = Replica(self.world, make_codecs(_copy_as_sent))
        self.sent = {}
        """The local id of each entity that it had at the last check."""
        self.edits, self.published_edits = {}, {}
        """How many edits each sprite had at its last touch, by `(entity, type, sprite)`."""

    def edited(self, entity, cls, sprite):
        self.edits[entity, cls, sprite] = sprite.edits

    def ticked(self, tick):
        self.published, self.published_edits = self.model.copy(), dict(self.edits)

    def reconnect(self, model, spec):
        """Go over to a new stream, which starts from the world as it is now."""
        lost = self.stream.drain()
        self.close()
        self.replica.reconnect()
        if lost and self.knows_its_stream:
            with pytest.raises(FormatError, match="left with reconnect"):
                self.replica.apply(lost)
        self.spec, self.published = spec, model.copy()
        query = spec and spec.build(self.source)
        self.stream = DeltaStream(self.source, self.codecs, query=query)
        self.knows_its_stream, self.has_reconnected = False, True

    def close(self):
        self.stream.close()

    def _apply_next(self):
        delta = self.stream.drain()
        if self.has_reconnected and not self.knows_its_stream:
            with hearing_only_differences(self.world, TYPES + RELATIONS, self._state):
                self.replica.apply(delta)
        else:
            self.replica.apply(delta)
        self.knows_its_stream |= bool(delta)

    def _state(self):
        held = read_back(self.world)
        state = {(cls, edge): () for cls, edges in held.edges.items() for edge in edges}
        for entity, own in held.entities.items():
            for cls in own.keys() & TYPES:
                state[cls, entity] = [
                    _token(cell.value) if isinstance(cell.value, Sprite) else cell.key
                    for cell in own[cls]
                ]
        return state

    def check(self):
        self._apply_next()
        assert self.stream.drain() == b""
        model, held = self.published, read_back(self.world)
        members = set(model.entities) if self.spec is None else self.spec.matching(model)
        local = {entity: self.replica.local(entity) for entity in members}
        assert all(local[entity] == self.sent[entity] for entity in members & self.sent.keys())
        assert sorted(held.entities) == sorted([self.native, *local.values()])
        for entity, twin in local.items():
            assert self.replica.source(twin) == entity
            self._check_values(model.entities[entity], held.entities[twin], local)
        for relation, edges in model.edges.items():
            assert held.edges[relation].outgoing == _inside(edges.outgoing, local)
            assert held.edges[relation].incoming == _inside(edges.incoming, local)
        for (entity, cls, sprite), edits in self.published_edits.items():
            if entity in local and sprite in sprites_of(model.entities[entity].get(cls, ())):
                assert held.entities[local[entity]][cls][-1].value.edits >= edits
        for entity in self.sent.keys() - members:
            with pytest.raises(DeadEntityError):
                self.replica.local(entity)
        self.sent = local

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
                originals = [getattr(cell.value, "original", cell.value) for cell in held[cls]]
                assert tuple(map(key, originals)) == keys(value)


def sprites_of(cells):
    return [cell.value for cell in cells if isinstance(cell.value, Sprite)]


def _inside(neighbours, local):
    """One direction of some edges, in order, as far as a replica has both their ends."""
    lists = {
        local[end]: [local[other] for other in others if other in local]
        for end, others in neighbours.items()
        if end in local
    }
    return {end: others for end, others in lists.items() if others}

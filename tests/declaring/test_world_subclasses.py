"""A subclass of `World` may be a dataclass, have slots, and use any name of its own."""

import copy
import inspect
import io
import pickle
from dataclasses import dataclass, field

import pytest

from components import Damaged, Health
from ecsreact import (
    CodecRegistry,
    DeltaStream,
    EcsError,
    Replica,
    World,
)


@dataclass
class Data(World):
    score: int = 0
    log: list = field(default_factory=list)


@dataclass(slots=True)
class SlottedData(World):
    score: int = 0
    log: list = field(default_factory=list)


@dataclass(frozen=True)
class FrozenData(World):
    score: int = 0
    log: list = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class FrozenSlottedData(World):
    score: int = 0


class Slotted(World):
    __slots__ = ("__secret", "log", "score", "unset")

    def __init__(self, score=0):
        super().__init__()
        self.score, self.log, self.__secret = score, [], 3


class Logging:
    def __init__(self):
        self.log = []


class Mixed(World, Logging):
    def __init__(self, score=0):
        super().__init__()
        self.score = score


CODECS = CodecRegistry(Health)
subclasses = pytest.mark.parametrize("cls", [Data, SlottedData, FrozenData, Slotted, Mixed])


@subclasses
def test_a_subclass_steps_emits_rewinds_and_replicates(cls):
    world, client = cls(7), cls(7)
    entity, reader = world.spawn(Health(1)), world.events(Damaged)
    world.resources[str] = "calm"
    world.add_system(lambda world, time: world.emit(Damaged(time.step)))
    checkpoint = world.checkpoint()
    world.step(1)
    world.restore(checkpoint)
    world.step(1)
    assert reader.drain() == [Damaged(0), Damaged(0)]
    replica = Replica(client, CODECS)
    with DeltaStream(world, CODECS) as stream:
        replica.apply(stream.drain(timeout=1))
    assert client.get(replica.local(entity), Health) == Health(1)
    assert (world.score, world.resources[str], len(client.resources)) == (7, "calm", 0)


@subclasses
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w))])
def test_a_copy_has_the_entities_and_the_attributes(cls, duplicate):
    world = cls(7)
    entity = world.spawn(Health(1))
    world.log.append("begun")
    twin = duplicate(world)
    assert (type(twin), twin.score, twin.log) == (cls, 7, ["begun"])
    assert twin.get(entity, Health) == Health(1)
    assert not hasattr(twin, "unset")
    assert getattr(twin, "_Slotted__secret", None) == (3 if cls is Slotted else None)


@pytest.mark.parametrize("cls", [Data, SlottedData, FrozenData])
def test_a_loaded_dataclass_has_its_defaults(cls):
    world, file = cls(7), io.BytesIO()
    world.spawn(Health(1))
    world.save(file, CODECS)
    loaded = cls.load(io.BytesIO(file.getvalue()), CODECS)
    assert (len(loaded), loaded.score, loaded.log) == (1, 0, [])


def test_a_dataclass_that_would_pickle_without_its_entities_is_refused():
    with pytest.raises(EcsError, match="drop frozen=True or slots=True"):
        pickle.dumps(FrozenSlottedData())


def test_world_has_no_private_python_method_for_a_subclass_to_collide_with():
    methods = [name for name, _ in inspect.getmembers(World, inspect.isfunction)]
    assert "subscribe" in methods
    # Names that also end in an underscore belong to Python's and Jupyter's protocols.
    assert [name for name in methods if name.startswith("_") and not name.endswith("_")] == []

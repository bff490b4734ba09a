"""`skip=` leaves types out of what is loaded or replicated."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

import specimens
from components import BoundTo, Frozen, Health, Position, declare
from ecsreact import (
    ChildOf,
    CodecRegistry,
    DeltaStream,
    Disabled,
    EcsError,
    FormatError,
    Journal,
    Replica,
    World,
)
from round_trips import saved
from valued_edges import Treaty

V1 = Path(__file__).parents[1] / "fixtures" / "v1"


@dataclass
class Wind:
    speed: float


TYPES = Position, Health, Frozen, Disabled, ChildOf, BoundTo, Treaty, Wind


def registry(*without):
    codecs = CodecRegistry(*(cls for cls in TYPES if cls not in (Health, *without)))
    if Health not in without:
        codecs.register(Health, name="hp")
    return codecs


def story(world):
    a, b, c = world.spawn_batch(3, Position(1, 2), Health(3)).tolist()
    world.add(a, Frozen)
    world.relate(b, BoundTo, a)
    world.relate(b, Treaty(0.5), c)
    world.resources[Wind] = Wind(1)
    world.tick()
    yield
    world.set(a, Health(4))
    world.remove(b, Position)
    world.add(c, Disabled)
    world.relate(c, ChildOf, b)
    world.relate(a, Treaty(2), c)
    world.despawn(world.spawn(Health(5)))
    world.tick()
    yield


def contents(world, without=()):
    def held(entity, cls):
        if cls in (ChildOf, BoundTo, Treaty):
            return world.targets(entity, cls)
        return repr(world.try_get(entity, cls)) if cls in TYPES[:2] else world.has(entity, cls)

    found = {(cls, entity): held(entity, cls) for cls in TYPES[:-1] for entity in world}
    return sorted(world), {
        key: value
        for key, value in found.items()
        if key[0] not in without and value
        if value != "None"
    }


@pytest.fixture(params=["file", "journal", "replica"])
def read(request, world, tmp_path):
    """Reads the story back in one of the three ways."""
    path = tmp_path / "run.db"
    with Journal(world, path, registry()), DeltaStream(world, registry()) as stream:
        deltas = [stream.drain() for _ in story(world)]

    def replicate(codecs, **options):
        mirror = World()
        replica = Replica(mirror, codecs, **options)
        for delta in deltas:
            replica.apply(delta)
        return mirror

    return {
        "file": lambda codecs, **options: World.load(saved(world, registry()), codecs, **options),
        "journal": lambda codecs, **options: Journal.load(path, codecs, **options),
        "replica": replicate,
    }[request.param]


@pytest.mark.parametrize("cls", TYPES)
def test_a_class_is_skipped_by_its_codecs_name(world, read, cls):
    loaded = read(registry(), skip=cls)
    assert contents(loaded) == contents(world, [cls])
    assert cls not in loaded.resources


def test_deleted_types_are_skipped_by_name_or_by_a_class_of_that_name(world, read):
    gone = Position, Health, Frozen, Treaty, Wind
    skip = iter([declare("Position", {}), "hp", Frozen, "Treaty", "Wind", "never saved"])
    assert contents(read(registry(*gone), skip=skip)) == contents(world, gone)


def test_one_name_is_not_taken_for_its_letters(world, read):
    assert contents(read(registry(Health), skip="hp")) == contents(world, [Health])


def test_the_error_for_an_unknown_type_names_skip(read):
    with pytest.raises(FormatError, match="skip='hp'"):
        read(registry(Health), skip=Health)


@pytest.mark.parametrize("skip", [None, 3, b"hp", [Health()], [["hp"]]], ids=repr)
def test_anything_else_is_refused(read, skip):
    with pytest.raises(TypeError, match="skip= takes") as caught:
        read(registry(), skip=skip)
    assert isinstance(caught.value, EcsError)


def test_a_skipped_type_is_not_read_and_other_resources_stay(world):
    list(story(world))
    codecs = registry(Health)
    codecs.register(declare("Other", {"text": str}), name="hp", version=2, migrate=pytest.fail)
    assert World.load(saved(world, registry()), codecs, skip="hp").resources[Wind] == Wind(1)


def test_a_journal_resumes_without_a_deleted_type(world, tmp_path):
    path, codecs = tmp_path / "run.db", registry(Health)
    with Journal(world, path, registry()):
        list(story(world))
    resumed = Journal.load(path, codecs, skip="hp")
    with Journal(resumed, path, codecs):
        resumed.tick()
    assert contents(Journal.load(path, codecs)) == contents(world, [Health])


@pytest.mark.parametrize("name", ["world.ecs", "journal.db", "0.delta"])
def test_files_of_version_1_take_skip(tmp_path, name):
    def load(**options):
        if name == "0.delta":
            world = World()
            Replica(world, specimens.CODECS, **options).apply((V1 / name).read_bytes())
            return world
        loader = World if name == "world.ecs" else Journal
        return loader.load(shutil.copy(V1 / name, tmp_path), specimens.CODECS, **options)

    gone = "Share", "Frozen", "Targeting to", "Targeting from"
    whole = dict(specimens.rows(load()))
    assert set(gone) <= {key for row in whole.values() for key in row}
    loaded = load(skip=["share", Frozen, "Targeting", "Wind"])
    assert not loaded.resources
    assert dict(specimens.rows(loaded)) == {
        entity: {key: row[key] for key in row if key not in gone} for entity, row in whole.items()
    }

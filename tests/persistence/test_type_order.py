"""A copy goes on as its original does, in whatever order that met its types."""

import copy
import io
import pickle
import random

import pytest

from components import BoundTo, Burning, Frozen, GroupOf, Health, Needs, Position, Targeting
from ecsreact import ChildOf, CodecRegistry, Component, FormatError, Journal, Tag, World
from mutations import edited
from round_trips import reloaded, saved, unpickled

PARTS = Position(), Health(), Frozen, Burning
RELATIONS = ChildOf, Targeting, GroupOf, Needs, BoundTo
TYPES = Position, Health, Frozen, Burning, *RELATIONS
CODECS = CodecRegistry(*TYPES)


def shuffled_world(seed):
    """It has met its types in a random order, and uses few of them, each in a table of its own."""
    dice, world = random.Random(seed), World()
    for cls in dice.sample(TYPES, len(TYPES)):
        world.query().having(cls) if cls not in RELATIONS else world.query().related(cls)
    for part in dice.sample(PARTS, 2):
        world.relate(world.spawn(), dice.choice(RELATIONS), world.spawn(part))
    return world


def future(world):
    """All that is heard and seen when a hub that has every type and relation goes."""
    heard = []

    class Listener:
        def on_component_removed(self, entity, type_index, *target):
            heard.append((entity, world.type_of(type_index), *target))

        on_tag_removed = on_relation_unlinked = on_component_removed

    hub = world.spawn(*PARTS)
    for relation in RELATIONS:
        world.relate(world.spawn(Position()), relation, hub)
    spoke = world.spawn(Health())
    for relation in Targeting, GroupOf, Needs:
        world.relate(spoke, relation, hub)
    types = world.types_of(hub)
    with world.observe_structural_changes(Listener()):
        world.despawn(hub)
    return types, heard, list(world), world.spawn_batch(4).tolist()


def test_the_order_of_meeting_shows():
    assert len({repr(future(shuffled_world(seed))[0]) for seed in range(8)}) > 1


@pytest.mark.parametrize(
    "duplicate",
    [lambda world: reloaded(world, CODECS), unpickled, copy.deepcopy, copy.copy],
    ids=["file", "pickle", "deepcopy", "copy"],
)
@pytest.mark.parametrize("seed", range(8))
def test_a_copy_goes_on_as_the_original_does(seed, duplicate):
    world = shuffled_world(seed)
    assert future(duplicate(duplicate(world))) == future(world)


@pytest.mark.parametrize("seed", range(4))
def test_each_tick_of_a_resumed_journal_goes_on_as_the_original_does(tmp_path, seed):
    path, world = tmp_path / "run.db", shuffled_world(seed)
    expected = []
    for _ in range(2):
        with Journal(world, path, CodecRegistry(*random.Random(seed).sample(TYPES, 9))):
            for part in PARTS[:3]:
                world.spawn(part)
                world.tick()
                expected.append(future(copy.deepcopy(world)))
        world = Journal.load(path, CODECS)
    assert [future(Journal.load(path, CODECS, tick=tick)) for tick in range(6)] == expected


def test_types_that_a_journal_is_first_to_meet_keep_their_order(world, tmp_path):
    with Journal(world, tmp_path / "run.db", CodecRegistry(*reversed(TYPES))):
        world.tick()
        world.spawn(Frozen, Health())
        world.tick()
    assert future(Journal.load(tmp_path / "run.db", CODECS)) == future(world)


def test_an_unused_type_may_have_no_codec_at_either_end(world):
    for cls in Burning, Health, Frozen, Position:
        world.type_index(cls)
    loaded = reloaded(
        world, CodecRegistry(Position, Frozen, Health), CodecRegistry(Position, Frozen)
    )
    assert loaded.types_of(loaded.spawn(Position(), Frozen)) == (Frozen, Position)


def test_an_unused_local_class_is_copied_and_does_not_stop_a_pickle(world):
    class Local(Tag): ...

    class Used(Component): ...

    for cls in Local, Frozen, Used:
        world.type_index(cls)
    assert len(unpickled(world)) == 0
    world.spawn(Used())
    twin = copy.deepcopy(world)
    assert twin.types_of(twin.spawn(Used(), Frozen, Local)) == (Local, Frozen, Used)
    with pytest.raises((pickle.PicklingError, AttributeError), match="Used"):
        pickle.dumps(world)


class OnlyQueried(Tag): ...


def test_a_pickle_loads_after_an_unused_class_was_deleted(world, monkeypatch):
    world.query().having(OnlyQueried, Burning)
    entity = world.spawn(Frozen)
    data = pickle.dumps(world)
    monkeypatch.delitem(globals(), "OnlyQueried")
    twin = pickle.loads(data)
    twin.add(entity, Burning)
    assert twin.types_of(entity) == (Burning, Frozen)


@pytest.mark.parametrize("order", [[0, 0], [99]])
def test_a_damaged_order_is_refused(world, order):
    data = edited(saved(world, CODECS).getvalue(), lambda tree: tree.update(order=order))
    with pytest.raises(FormatError, match="damaged"):
        World.load(io.BytesIO(data), CODECS)

"""Files, deltas and journals see the edits made inside a deep type's objects."""

import io
import pickle
from dataclasses import dataclass, field

import pytest

from ecsreact import CodecRegistry, Component, DeltaStream, Entity, Journal, Replica, World, deep


@deep
class Bag(Component):
    items: list[Entity] = field(default_factory=list)


@deep
@dataclass
class Diary:
    pages: dict[str, list[int]]


CODECS = CodecRegistry(Bag, Diary)


@pytest.fixture
def items():
    return []


@pytest.fixture
def player(world, items):
    return world.spawn(Bag(items), Diary({"day": []}))


def test_saving_and_pickling_need_no_look(world, player, items):
    with world.subscribe(Bag):
        world.tick()
        items.append(player)
        world.save(file := io.BytesIO(), CODECS)
        copies = World.load(io.BytesIO(file.getvalue()), CODECS), pickle.loads(pickle.dumps(world))
    assert [each.get(player, Bag).items for each in copies] == [[player], [player]]


def test_a_stream_sends_each_edit_as_it_was_at_the_tick(world, player, items):
    client = World()
    client.spawn_batch(5)
    stream, replica = DeltaStream(world, CODECS), Replica(client, CODECS)
    world.tick()
    items.append(player)
    replica.apply(stream.drain())
    local = replica.local(player)
    assert client.get(local, Bag).items == []

    world.get(player, Diary).pages["day"].append(1)
    world.tick()
    items.append(player)
    replica.apply(stream.drain())
    assert client.get(local, Bag).items == [local]
    assert client.get(local, Diary).pages == {"day": [1]}


def test_a_stream_sends_nothing_for_an_edit_that_was_undone(world, player, items):
    stream = DeltaStream(world, CODECS)
    world.tick()
    stream.drain()
    items.append(player)
    items.pop()
    world.tick()
    assert stream.drain() == b""


def test_a_replicas_watchers_hear_that_an_id_now_points_somewhere(world, player, items):
    client = World()
    stream = DeltaStream(world, CODECS, query=world.query(Bag))
    replica = Replica(client, CODECS)
    items.append(sword := world.spawn())
    world.tick()
    replica.apply(stream.drain())
    client.tick()
    subscription = client.subscribe(Bag)
    world.add(sword, Bag())
    world.tick()
    replica.apply(stream.drain())
    client.tick()
    (change,) = (each for each in subscription.drain() if each.entity == replica.local(player))
    assert change.old.items[0] not in client
    assert change.value.items == [replica.local(sword)]


def test_a_journal_has_the_edits_of_each_tick(world, player, items, tmp_path):
    with Journal(world, path := tmp_path / "run.db", CODECS):
        for tick in range(4):
            items.append(player)
            world.get(player, Diary).pages["day"].append(tick)
            world.tick()
    for tick in range(4):
        loaded = Journal.load(path, CODECS, tick=tick)
        assert loaded.get(player, Bag).items == [player] * (tick + 1)
        assert loaded.get(player, Diary).pages == {"day": [*range(tick + 1)]}

"""Ids and payloads are made by writing over old ones, but never over one that is kept."""

import gc
import weakref

import pytest

from components import Position
from ecsreact import ChildOf, Event, OnChanged, World, arrays

# More than the ints that CPython has one object for.
COUNT = 3000


class Hit(Event, bubble=ChildOf):
    amount: int


class Missed(Event):
    amount: float


@pytest.fixture
def world():
    """Its rows mix ids of one digit and of two, as a slot that is used again has a large id."""
    world = World()
    ids = world.spawn_batch(COUNT, arrays(Position, x=range(COUNT)))
    world.despawn_batch(ids[::7])
    for number in range(COUNT // 5):
        world.spawn(Position(-number))
    return world


@pytest.mark.parametrize("every", [1, 2, 3, 50])
def test_ids_that_a_loop_keeps_do_not_change(world, every):
    flat = world.query(Position).to_dict()
    expected = list(zip(flat["entity"].tolist(), flat["Position.x"].tolist(), strict=True))
    kept, texts = [], []
    for entity, position in world.query(Position):
        if len(texts) % every == 0:
            kept.append((entity, position.x))
        texts.append(f"{entity} {position.x} {hash(entity)}")
    assert kept == expected[::every]
    assert texts == [f"{entity} {x} {hash(entity)}" for entity, x in expected]


@pytest.mark.parametrize("every", [1, 2, 3, 50])
@pytest.mark.parametrize("part", ["entity", "origin", "payload"])
def test_the_parts_of_an_event_that_a_callback_keeps_do_not_change(world, part, every):
    *children, root = world
    for child in children[::5]:
        world.relate(child, ChildOf, root)
    kept, texts, expected = [], [], []

    def hear(event):
        if len(texts) % every == 0:
            kept.append(getattr(event, part))
        texts.append(f"{event.entity} {event.origin} {event.payload}")

    _observer = world.observe(Hit, None, hear)
    for number, child in enumerate(children):
        world.trigger(child, Hit(number))
        for entity in [child] if number % 5 else [child, root]:
            expected.append({"entity": entity, "origin": child, "payload": Hit(number)})
    assert kept == [event[part] for event in expected[::every]]
    assert texts == ["{entity} {origin} {payload}".format(**event) for event in expected]


def test_a_kept_id_of_a_changed_entity_does_not_change(world):
    kept = []
    _observer = world.observe(OnChanged, Position, lambda event: kept.append(event.entity))
    ids = list(world)
    for entity in ids:
        world.get(entity, Position).y = 1.0
    assert kept == ids


def test_a_queued_event_keeps_its_payload_whatever_is_triggered_next():
    world, heard = World(), []
    entity = world.spawn()
    _observers = [
        world.observe(cls, None, lambda event: heard.append(repr(event.payload)))
        for cls in (Hit, Missed)
    ]
    events = [Hit(1), Hit(2), Missed(2.5), Hit(3)]
    with world.commands() as commands:
        for event in events:
            commands.trigger(entity, event)
    for event in events:
        world.trigger(entity, event)
    assert heard == [repr(event) for event in events] * 2


def test_a_world_is_freed_though_the_class_of_its_last_payload_refers_to_it():
    class Ping(Event):
        count: int

    Ping.world = world = World()
    world.trigger(world.spawn(), Ping(1))
    alive = weakref.ref(world)
    del world, Ping
    gc.collect()
    assert alive() is None

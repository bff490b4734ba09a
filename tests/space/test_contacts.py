"""`Contacts`: the pairs that began and ended."""

import _thread
import gc
import math
import operator
import pickle
import signal
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest

from brute_space import assert_drains
from ecsreact import (
    ClosedError,
    Component,
    Disabled,
    OnChanged,
    Tag,
    Vec2,
    Vec3,
    World,
    arrays,
    col,
)
from interrupts import at_each_point
from isolated import isolated


class Dot(Component):
    pos: Vec2


class Ball(Component):
    pos: Vec3


class Red(Tag): ...


def all_pairs(world, cls, r, wrap, red_first):
    """Measure every two entities. With `red_first`, a pair is a red one and any other."""
    rows = sorted((entity, tuple(each.pos)) for entity, each in world.query(cls))
    ids, points = (np.array(column) for column in zip(*rows, strict=True))
    gaps = abs(points[:, None] - points)
    if wrap:
        gaps = np.minimum(gaps % wrap, wrap - gaps % wrap)
    pairs = ids[np.argwhere((gaps**2).sum(axis=2) <= r * r)].tolist()
    return [[a, b] for a, b in pairs if (a != b and world.has(a, Red) if red_first else a < b)]


@pytest.mark.parametrize("between", [False, True])
@pytest.mark.parametrize(
    ("cls", "wrap", "r"),
    [(Dot, None, 2), (Dot, (20, 3), 2), (Dot, None, 0), (Ball, None, 4), (Ball, (9, 20, 20), 5)],
)
def test_drains_add_up_to_a_full_search_through_random_changes(world, cls, wrap, r, between):
    dice = Random(r)

    def somewhere():
        # Quarters are exact, so that many pairs lie at exactly the distance.
        point = [dice.randrange(-40, 40) / 4 for _ in range(2 if cls is Dot else 3)]
        return cls([math.nan, *point[1:]] if dice.random() < 0.02 else point)

    for number in range(300):
        world.spawn(somewhere(), *[Red] * (number % 12 == 0))
    space = world.space(col(cls).pos, cell=2, wrap=wrap)
    reds = world.space(col(cls).pos, cell=3, wrap=wrap, query=world.query().having(Red))
    first, other = (reds, space) if between else (space, None)
    followers = {first.contacts(r, other): [] for _ in range(2)}
    changes = [
        lambda entity: world.set(entity, somewhere()),
        lambda entity: world.set(entity, somewhere()),
        lambda entity: (world.despawn(entity), world.spawn(somewhere())),
        lambda entity: world.add(entity, Disabled),
        lambda entity: world.remove(entity, Disabled, Red),
        lambda entity: world.add(entity, Red),
    ]
    checkpoint = world.checkpoint()
    for step in range(40):
        everyone = world.query(cls).including(Disabled).entities().tolist()
        for entity in dice.sample(everyone, dice.choice([0, 1, 3, 10, 20, 20, 200])):
            dice.choice(changes)(entity)
        if step % 7 == 5:
            checkpoint = world.checkpoint()
        if step % 7 == 0:
            world.restore(checkpoint)
        pairs = all_pairs(world, cls, r, wrap, between)
        assert first.pairs(r, other).tolist() == pairs
        for contacts in list(followers)[: dice.randint(1, 2)]:
            assert_drains(contacts, followers[contacts], pairs)
            followers[contacts] = pairs


@pytest.fixture
def couple(world):
    return [world.spawn(Dot(Vec2(0, 0))), world.spawn(Dot(Vec2(1, 0)))]


@pytest.fixture
def space(world):
    return world.space(col(Dot).pos, cell=1)


def test_a_pair_that_parts_and_meets_between_drains_is_not_reported(world, space, couple):
    contacts = space.contacts(1)
    assert_drains(contacts, [], [couple])
    for x in 9, -1:
        world.get(couple[1], Dot).pos = Vec2(x, 0)
        assert len(space.pairs(1)) == (x == -1)
    assert not contacts.drain()


def test_an_entity_that_takes_a_slot_and_a_place_is_a_new_partner(world, space, couple):
    contacts = space.contacts(1)
    contacts.drain()
    world.despawn(couple[0])
    heir = world.spawn(Dot(Vec2(0, 0)))
    assert_drains(contacts, [couple], [[couple[1], heir]])


def test_clearing_ends_every_pair_and_a_restore_brings_them_back(world, space, couple):
    contacts, checkpoint = space.contacts(1), world.checkpoint()
    contacts.drain()
    world.clear()
    assert_drains(contacts, [couple], [])
    world.restore(checkpoint)
    assert_drains(contacts, [], [couple])


def test_a_loaded_world_has_the_same_pairs(world, couple):
    loaded = pickle.loads(pickle.dumps(world))
    assert_drains(loaded.space(col(Dot).pos, cell=1).contacts(1), [], [couple])


def test_a_callback_drains_the_move_that_it_hears_of(world, space, couple):
    contacts, ended = space.contacts(1), []
    contacts.drain()
    world.observe(OnChanged, Dot, lambda _: ended.extend(contacts.drain().ended.tolist()))
    world.set(couple[1], Dot(Vec2(9, 0)))
    assert ended == [couple]


def test_a_move_in_a_block_is_reported_when_the_block_ends(world, space, couple):
    contacts = space.contacts(1)
    with world.query(Dot).columns() as (_, dots):
        dots.pos *= 5
        assert_drains(contacts, [], [couple])
    assert_drains(contacts, [couple], [])


def test_threads_that_share_contacts_hear_of_each_pair_once(world, space):
    contacts = space.contacts(1)

    def meet(x):
        pair = [world.spawn(Dot(Vec2(10 * x, 0))) for _ in range(2)]
        return pair, contacts.drain().began.tolist()

    with ThreadPoolExecutor(4) as pool:
        made, heard = zip(*pool.map(meet, range(400)), strict=True)
    assert sorted(pair for each in heard for pair in each) == sorted(made)


def test_a_drain_has_read_only_arrays_of_two_columns(space, couple):
    changes = space.contacts(1).drain()
    assert repr(changes) == "<ContactChanges: 1 began, 0 ended>"
    for array, rows in (changes.began, 1), (changes.ended, 0):
        assert (array.shape, array.dtype, array.flags.writeable) == ((rows, 2), np.int64, False)


def test_closing_contacts_leaves_their_space_open(space, couple):
    with space.contacts(1) as contacts:
        assert repr(contacts) == "<Contacts within 1.0>"
    contacts.close()
    with pytest.raises(ClosedError, match="contacts are closed"):
        contacts.drain()
    assert space.pairs(1).tolist() == [couple]


def test_contacts_of_a_closed_space_refuse_to_drain(world, space):
    with world.space(col(Dot).pos, cell=1) as other:
        contacts = space.contacts(1, other)
    with pytest.raises(ClosedError, match="space is closed"):
        contacts.drain()


def test_contacts_keep_their_space_until_they_are_closed(world, couple):
    space = world.space(col(Dot).pos, cell=1)
    contacts, reference = space.contacts(1), weakref.ref(space)
    del space
    assert_drains(contacts, [], [couple])
    contacts.close()
    assert reference() is None


def test_a_world_that_holds_its_own_contacts_is_collected():
    class Holder: ...

    world, holder = World(), Holder()
    space = world.space(col(Dot).pos, cell=1)
    holder.contacts = space.contacts(1, space)
    world.resources[Holder] = holder
    del world, holder, space
    gc.collect()
    assert not any(type(each) is Holder for each in gc.get_objects())


@pytest.mark.parametrize("movers", [1, 200])
def test_an_interrupted_drain_loses_nothing(movers):
    for interrupt in at_each_point():
        world = World()
        ids = world.spawn_batch(200, arrays(Dot, pos=[(x, 0) for x in range(200)]))
        contacts = world.space(col(Dot).pos, cell=1).contacts(1)
        contacts.drain()
        world.set_batch(ids[:movers], Dot(Vec2(math.nan, 0)))
        found = []
        # No Python code runs between the drain and the keeping of its result.
        interrupt(found.extend, map(type(contacts).drain, [contacts]))
        found.append(contacts.drain())
        assert sum(len(each.ended) for each in found) == min(movers, 199)


def test_a_drain_inside_a_drain_reports_each_pair_once():
    world, found = World(), []
    world.spawn_batch(2, Dot(Vec2(0, 0)))
    contacts = world.space(col(Dot).pos, cell=1).contacts(1)
    handler = signal.signal(signal.SIGINT, lambda *_: found.append(contacts.drain()))
    try:
        # No Python code runs between these two, so the handler runs inside the drain.
        _, outer = map(operator.call, [_thread.interrupt_main, contacts.drain])
    finally:
        signal.signal(signal.SIGINT, handler)
    assert [len(each.began) for each in (*found, outer)] == [1, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how much memory is free")
@isolated
def test_a_drain_that_is_refused_for_memory_loses_nothing():
    world, count = World(), 1_000_000
    points = np.stack(np.divmod(np.arange(count), 1000), axis=1) * 10.0
    ids = world.spawn_batch(count, arrays(Dot, pos=points))
    contacts = world.space(col(Dot).pos, cell=1).contacts(1)
    assert not contacts.drain()
    world.get(ids[1], Dot).pos = Vec2(0, 1)
    for crowd in slice(-120_000, None), slice(2, None):
        world.set_batch(ids[crowd], Dot(Vec2(-50, -50)))
        with pytest.raises(MemoryError):
            contacts.drain()
    world.set_batch(ids[2:], arrays(Dot, pos=points[2:]))
    assert_drains(contacts, [], [ids[:2].tolist()])

"""What a replica could miss with no change to show for it: the order of edges, and touches."""

import copy
import random

import pytest

from components import Frozen, Inventory, Position, Targeting
from ecsreact import (
    ChildOf,
    DeadEntityError,
    FormatError,
    Journal,
    OnAdd,
    OnEnter,
    OnExit,
    World,
)
from ecsreact._persistence.formats import envelope, records
from replication import CODECS, Link, contents
from scenes import chain, spawn_many


def family(world, count):
    parent, *children = spawn_many(world, count + 1)
    for child in children:
        world.relate(child, ChildOf, parent)
    return parent, children


def relink(world, source, relation, target):
    world.unrelate(source, relation, target)
    world.relate(source, relation, target)


def thawed(world):
    return world.query().without(Frozen)


def everything(world):
    return contents(world, set(world))


def children_in(link, parent):
    return [link.replica.source(own) for own in link.world.sources(ChildOf, link.local(parent))]


@pytest.mark.parametrize("ticks_between", [False, True])
def test_an_edge_that_is_linked_again_goes_last_unheard(world, ticks_between):
    parent, (a, b, c) = family(world, 3)
    link = Link(world).sync()
    link.world.tick()
    edges = link.world.subscribe(ChildOf)
    world.unrelate(a, ChildOf)
    if ticks_between:
        world.tick()
    world.relate(a, ChildOf, parent)
    assert children_in(link.sync(), parent) == [b, c, a]
    link.world.tick()
    assert not edges.drain()


@pytest.mark.parametrize("place", range(4))
def test_a_child_that_returns_to_the_query_has_its_place(world, place):
    parent, children = family(world, 4)
    link = Link(world, query=thawed(world)).sync()
    world.add(children[place], Frozen)
    link.sync().world.tick()
    edges, seen = link.world.subscribe(ChildOf), []
    link.world.observe(
        OnEnter, link.world.query(Position), lambda _: seen.append(children_in(link, parent))
    )
    world.remove(children[place], Frozen)
    world.add(children[place], Position())
    link.sync().world.tick()
    assert seen == [children]
    assert edges.drain().entities.tolist() == [link.local(children[place])]


def test_a_restore_that_only_reorders_is_sent(world):
    parent, children = family(world, 3)
    checkpoint = world.checkpoint()
    relink(world, children[0], ChildOf, parent)
    link = Link(world).sync()
    world.restore(checkpoint)
    assert children_in(link.sync(), parent) == children


def test_a_restore_and_the_same_links_again_send_nothing(world):
    parent, children = family(world, 3)
    link, checkpoint = Link(world), world.checkpoint()
    relink(world, children[0], ChildOf, parent)
    link.sync()
    world.restore(checkpoint)
    relink(world, children[0], ChildOf, parent)
    assert link.delta() == b""


def test_a_delta_does_not_grow_with_the_siblings():
    def size(count):
        world = World()
        parent, children = family(world, count)
        world.add(children[1], Frozen)
        link, checkpoint = Link(world, query=thawed(world)), world.checkpoint()
        relink(world, children[0], ChildOf, parent)
        link.sync()
        world.restore(checkpoint)
        world.remove(children[1], Frozen)
        return len(link.delta())

    assert size(1000) == size(3)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_holds_at_both_ends_and_in_all_that_follows_a_replica(world, tmp_path, seed):
    dice, ids = random.Random(seed), spawn_many(world, 8)
    link, checkpoints = Link(world, query=thawed(world)), [world.checkpoint()]
    onward, own = Link(link.world), link.world.spawn()
    with Journal(link.world, tmp_path / "run.db", CODECS):
        for _ in range(30):
            for _ in range(3):
                relink(world, dice.choice(ids), Targeting, dice.choice(ids))
            dice.choice([world.add, world.remove, world.remove])(dice.choice(ids), Frozen)
            checkpoints.append(world.checkpoint())
            if dice.random() < 0.2:
                world.restore(dice.choice(checkpoints[-4:]))
            link.sync()
            sent = set(link.world) - {own}
            assert contents(link.world, sent, link.replica.source) == contents(
                world, set(thawed(world).entities().tolist())
            )
            link.world.relate(own, Targeting, dice.choice(sorted(link.world)))
            onward.sync().assert_mirrored()
            for twin in copy.deepcopy(link.world), Journal.load(tmp_path / "run.db", CODECS):
                assert everything(twin) == everything(link.world)


@pytest.mark.parametrize("ranks", [[0], [-1], [2**62 + 1], [1, 2]])
def test_a_delta_with_bad_ranks_is_refused(world, ranks):
    chain(world, 2)
    link = Link(world)
    delta = envelope.unpack(link.delta(), records.Delta)
    packed = b"".join(rank.to_bytes(8, "little", signed=True) for rank in ranks)
    delta.net.changes[0].stored_ranks = memoryview(packed)
    with pytest.raises(FormatError, match="damaged"):
        link.replica.apply(b"".join(envelope.pack(delta)))
    assert len(link.world) == 0


def test_a_child_loses_its_old_parent_if_the_replica_has_despawned_the_new(world):
    (_, child), new = chain(world, 2), world.spawn()
    link = Link(world).sync()
    link.world.despawn(link.local(new))
    world.relate(child, ChildOf, new)
    assert link.sync().world.targets(link.local(child), ChildOf) == []


def pack(world, bag):
    world.get(bag, Inventory).items.append("map")
    world.touch(bag, Inventory)


@pytest.mark.parametrize("query", [lambda _: None, thawed], ids=["whole", "query"])
def test_a_touch_in_the_first_tick_is_sent(world, query):
    bag = world.spawn(Inventory())
    link = Link(world, query=query(world))
    link.replica.apply(link.stream.drain())
    pack(world, bag)
    assert link.sync().get(bag, Inventory).items == ["map"]


@pytest.mark.parametrize("when", range(4))
def test_a_touch_is_sent_whenever_in_an_absence_it_comes(world, when):
    bag = world.spawn(Inventory())
    link = Link(world, query=thawed(world)).sync()
    for turn, move in enumerate([None, world.add, None, world.remove]):
        if move:
            move(bag, Frozen)
        if turn == when:
            pack(world, bag)
        world.tick()
        world.stats()  # This coalesces what is undrained, as a long backlog would.
    assert link.sync().get(bag, Inventory).items == ["map"]


def test_a_touch_outside_the_query_sends_nothing(world):
    bag = world.spawn(Inventory(), Frozen)
    link = Link(world, query=thawed(world)).sync()
    pack(world, bag)
    assert link.delta() == b""


def test_a_touch_outlasts_a_despawn_that_a_restore_undoes(world):
    bag = world.spawn(Inventory())
    link, checkpoint = Link(world).sync(), world.checkpoint()
    bags = world.subscribe(Inventory, coalesce=True)
    pack(world, bag)
    world.despawn(bag)
    world.tick()
    world.stats()
    world.restore(checkpoint)
    assert link.sync().get(bag, Inventory).items == ["map"]
    assert bags.drain().entities.tolist() == [bag]


def test_a_journal_keeps_the_touch_of_each_tick(world, tmp_path):
    bag = world.spawn(Inventory())
    with Journal(world, tmp_path / "run.db", CODECS):
        for count in range(1, 4):
            pack(world, bag)
            world.tick()
            loaded = Journal.load(tmp_path / "run.db", CODECS)
            assert loaded.get(bag, Inventory).items == ["map"] * count


@pytest.mark.parametrize("cause", ["despawn", "own cascade", "delta's cascade"])
def test_an_entity_that_died_in_the_replica_has_no_id(world, cause):
    parent, child = spawn_many(world, 2)
    link = Link(world).sync()
    local = link.local(child)
    link.world.relate(local, ChildOf, link.local(parent))
    if cause == "delta's cascade":
        world.despawn(parent)
        link.sync()
    else:
        link.world.despawn(local if cause == "despawn" else link.local(parent))
    for lookup, dead in (link.local, child), (link.replica.source, local):
        with pytest.raises(DeadEntityError, match="despawned"):
            lookup(dead)


def test_an_observer_can_map_the_ids_of_an_entity_that_comes_or_goes(world):
    link, seen = Link(world), []

    def note(event):
        source = link.replica.source(event.entity)
        seen.append((source, link.local(source) == event.entity))

    for event in OnAdd, OnExit:
        link.world.observe(event, link.world.query(Position), note)
    entity = world.spawn(Position())
    link.sync()
    world.despawn(entity)
    link.sync()
    assert seen == [(entity, True)] * 2

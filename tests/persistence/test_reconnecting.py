"""`Replica.reconnect`: what a new stream's first delta keeps, removes and reports."""

import asyncio
import copy
from contextlib import suppress

import pytest

from components import (
    BoundTo,
    Burning,
    Frozen,
    GroupOf,
    Health,
    Inventory,
    Label,
    Needs,
    Position,
    Targeting,
    Velocity,
)
from ecsreact import (
    ChildOf,
    CodecRegistry,
    DeadEntityError,
    DeltaStream,
    FormatError,
    OnAdd,
    OnRelationSet,
    Replica,
    World,
)
from ecsreact._persistence.formats import envelope, records
from interrupts import at_each_point
from replication import CODECS, Link, Listener, contents
from scenes import chain, spawn_many


def thawed(world):
    return world.query().without(Frozen)


def held_by(link):
    return contents(link.world, set(link.world)), link.replica.tick


def edited(delta, edit):
    record = envelope.unpack(delta, records.Delta)
    edit(record)
    return b"".join(envelope.pack(record))


def test_what_remains_keeps_its_id_and_its_local_parts(world):
    stays, friend, goes = (world.spawn(Position(x)) for x in range(3))
    link = Link(world).sync()
    local, gone, own = link.local(stays), link.local(goes), link.world.spawn(Position(9))
    # All but Velocity have a codec, and the source sends Label and Targeting for another entity.
    link.world.add(local, Velocity(1, 2), Label("mine"), Burning)
    for source, target in (local, own), (own, local), (local, link.local(friend)):
        link.world.relate(source, Targeting, target)
    world.despawn(goes)
    world.relate(world.spawn(Label("new")), Targeting, stays)
    link.reconnect().sync()
    assert link.local(stays) == local
    assert set(link.world.types_of(local)) >= {Position, Velocity, Label, Burning}
    assert link.world.targets(local, Targeting) == [own, link.local(friend)]
    assert link.world.targets(own, Targeting) == [local]
    assert gone not in link.world
    assert len(link.world) == 4
    with pytest.raises(DeadEntityError):
        link.local(goes)


def test_nothing_is_reported_if_nothing_differs(world):
    parent, _ = chain(world, 2, Position(float("nan"), -0.0), Inventory(None, ["key"]), Burning)
    world.set(parent, Inventory(world.spawn(Frozen)))
    link = Link(world, query=thawed(world)).sync()
    listener = Listener(link, Position, Inventory, Burning, ChildOf)
    link.reconnect().sync()
    assert listener.heard() == []


def test_just_what_differs_is_reported(world):
    a, b, c = (world.spawn(Position(), Health(), Burning) for _ in range(3))
    world.relate(a, Targeting, b)
    world.relate(b, Targeting, a)
    link = Link(world).sync()
    listener = Listener(link, Position, Health, Burning, Targeting)
    world.set(a, Position(1))
    world.remove(a, Burning)
    world.remove(b, Health)
    world.unrelate(a, Targeting, b)
    world.relate(b, Targeting, b)
    world.despawn(c)
    d = world.spawn(Health())
    link.reconnect().sync().assert_mirrored()
    assert listener.heard() == sorted(
        [
            ("changed", a, "Position"),
            ("removed", a, "Burning"),
            ("removed", b, "Health"),
            ("removed", a, "Targeting"),
            ("added", b, "Targeting"),
            *(("removed", c, name) for name in ("Position", "Health", "Burning")),
            ("added", d, "Health"),
        ]
    )


def test_a_type_that_the_source_gave_up_earlier_may_since_be_a_local_one(world):
    a, b = world.spawn(Health()), world.spawn()
    world.relate(a, Targeting, b)
    link = Link(world).sync()
    world.remove(a, Health)
    world.unrelate(a, Targeting, b)
    link.sync().world.add(link.local(a), Health(5))
    link.world.relate(link.local(a), Targeting, link.local(b))
    assert link.reconnect().sync().get(a, Health) == Health(5)
    assert link.world.targets(link.local(a), Targeting) == [link.local(b)]


def test_local_edits_to_what_the_source_sends_are_undone(world):
    a, b, c = (world.spawn(Health(1), Burning) for _ in range(3))
    world.relate(a, Targeting, b)
    world.set(a, Inventory(c))
    link = Link(world).sync()
    link.get(a, Health).current = 2
    link.world.remove(link.local(b), Health, Burning)
    link.world.unrelate(link.local(a), Targeting)
    link.world.despawn(link.local(c))
    link.reconnect().sync().assert_mirrored()


@pytest.mark.parametrize("relation", [ChildOf, BoundTo])
def test_an_entity_outlives_the_target_that_it_was_taken_from(world, relation):
    old, new, moved, freed, doomed = spawn_many(world, 5)
    for source in moved, freed, doomed:
        world.relate(source, relation, old)
    link = Link(world).sync()
    ids, own = [link.local(moved), link.local(freed)], link.world.spawn()
    link.world.relate(own, relation, link.local(old))
    for source in moved, freed:
        world.unrelate(source, relation)
    world.relate(moved, relation, new)
    world.despawn(old)
    link.reconnect().sync().assert_mirrored()
    assert [link.local(moved), link.local(freed)] == ids
    assert own not in link.world


def test_a_child_that_was_given_a_local_parent_returns_before_that_is_despawned(world):
    (_, child), other = chain(world, 2), world.spawn()
    link = Link(world).sync()
    link.world.relate(link.local(child), ChildOf, link.local(other))
    world.despawn(other)
    link.reconnect().sync().assert_mirrored()


@pytest.mark.parametrize("relation", [ChildOf, Needs, GroupOf])
def test_a_chain_may_have_been_turned_round(world, relation):
    ids = spawn_many(world, 4)
    world.relate_batch(ids[1:], relation, ids[:-1])
    link = Link(world).sync()
    world.unrelate_batch(ids[1:], relation, ids[:-1])
    world.relate_batch(ids[:-1], relation, ids[1:])
    link.reconnect().sync().assert_mirrored()


def test_a_new_target_is_one_retargeting(world):
    (old, child), new = chain(world, 2), world.spawn()
    link, seen = Link(world).sync(), []
    link.world.observe(OnRelationSet, ChildOf, lambda e: seen.append((e.old_target, e.new_target)))
    world.relate(child, ChildOf, new)
    link.reconnect().sync()
    assert seen == [(link.local(old), link.local(new))]


def without_ranks(delta):
    for changes in delta.net.changes:
        changes.stored_ranks = records.NOTHING


@pytest.mark.parametrize("edit", [lambda _: None, without_ranks], ids=["version 2", "version 1"])
def test_edges_take_the_sources_order_unheard(world, edit):
    parent, *children = spawn_many(world, 4)
    world.relate_batch(children, ChildOf, parent)
    link = Link(world)
    link.replica.apply(edited(link.delta(), edit))
    listener = Listener(link, ChildOf)
    world.unrelate(children[0], ChildOf)
    world.relate(children[0], ChildOf, parent)
    link.replica.apply(edited(link.reconnect().delta(), edit))
    link.assert_mirrored()
    assert listener.heard() == []
    world.relate(world.spawn(), ChildOf, parent)
    link.replica.apply(edited(link.delta(), edit))
    link.assert_mirrored()


def test_the_source_may_have_been_loaded_again(world):
    _, child = chain(world, 2, Position())
    link = Link(world).sync()
    local, listener = link.local(child), Listener(link, Position, ChildOf)
    link.source = copy.deepcopy(world)
    link.reconnect().sync().assert_mirrored()
    assert (link.local(child), listener.heard()) == (local, [])


def test_an_entity_in_the_slot_of_a_dead_one_is_another(world):
    first = world.spawn(Position())
    link = Link(world).sync()
    local = link.local(first)
    link.world.add(local, Velocity())
    world.despawn(first)
    second = world.spawn(Position())
    assert second % 2**32 == first % 2**32
    link.reconnect().sync().assert_mirrored()
    assert local not in link.world
    assert not link.world.has(link.local(second), Velocity)


def test_what_a_locally_despawned_entity_was_sent_says_nothing_of_the_next_in_its_slot(world):
    first = world.spawn(Health(), Label(), Burning)
    link = Link(world).sync()
    dead = link.local(first)
    link.world.despawn(dead)
    second = world.spawn(Burning)
    assert link.sync().local(second) % 2**32 == dead % 2**32
    link.world.add(link.local(second), Health(), Label(), Position())
    world.set(first, Label("new"), Position())
    world.remove(first, Burning)
    link.sync()
    world.remove(second, Burning)
    link.reconnect().sync()
    assert set(link.world.types_of(link.local(second))) == {Health, Label, Position}


def test_references_follow_their_targets_in_and_out_of_the_stream(world):
    leaves, enters, stays_out = world.spawn(), world.spawn(Frozen), world.spawn(Frozen)
    bags = [world.spawn(Inventory(target)) for target in (leaves, enters, stays_out)]
    link = Link(world, query=thawed(world)).sync()
    listener = Listener(link, Inventory)
    world.add(leaves, Frozen)
    world.remove(enters, Frozen)
    link.reconnect().sync().assert_mirrored()
    assert listener.heard() == [("changed", bags[1], "Inventory")]
    assert [link.get(bag, Inventory).owner in link.world for bag in bags] == [False, True, False]
    world.remove_batch([leaves, stays_out], Frozen)
    link.sync().assert_mirrored()
    assert all(link.get(bag, Inventory).owner in link.world for bag in bags)


def test_a_new_stream_may_have_other_types_and_another_query(world):
    both, first, second = (world.spawn(Position(), Health(), Label()) for _ in range(3))
    world.add(first, Burning)
    world.add(second, Frozen)
    world.relate(both, Targeting, both)
    client = World()
    replica = Replica(client, CODECS)
    old_codecs = CodecRegistry(Position, Health, Targeting)
    replica.apply(DeltaStream(world, old_codecs, query=thawed(world)).drain())
    local = replica.local(both)
    replica.reconnect()
    new_codecs = CodecRegistry(Position, Label)
    replica.apply(DeltaStream(world, new_codecs, query=world.query().without(Burning)).drain())
    assert set(client) == {local, replica.local(second)}
    assert set(client.types_of(local)) == {Position, Label}
    assert client.targets(local, Targeting) == []


@pytest.mark.parametrize("how", ["despawn", "query", "restore"])
def test_a_stream_with_nothing_in_it_says_so_once(world, how):
    empty = world.checkpoint()
    entity = world.spawn(Position())
    link = Link(world, query=thawed(world)).sync()
    if how == "restore":
        world.restore(empty)
    else:
        world.despawn(entity) if how == "despawn" else world.add(entity, Frozen)
    link.reconnect().sync()
    assert len(link.world) == 0
    assert link.replica.tick == world.current_tick - 1
    assert link.delta() == b""
    world.spawn(Position())
    link.sync().assert_mirrored()


def test_async_for_gives_the_delta_that_says_that_nothing_is_left(world):
    entity = world.spawn()
    link = Link(world)
    link.replica.apply(link.stream.drain())
    world.despawn(entity)
    link.replica.apply(asyncio.run(asyncio.wait_for(anext(aiter(link.reconnect().stream)), 20)))
    assert len(link.world) == 0


def test_other_replicas_of_the_world_are_left_alone():
    sources = World(), World()
    ids = [chain(source, 2, Position()) for source in sources]
    first = Link(sources[0]).sync()
    second = Link(sources[1], first.world).sync()
    theirs = {second.local(entity) for entity in ids[1]}
    before = contents(first.world, theirs)
    sources[0].despawn(ids[0][1])
    sources[0].remove(ids[0][0], Position)
    first.reconnect().sync()
    assert contents(first.world, theirs) == before
    assert set(first.world) == {first.local(ids[0][0]), *theirs}
    sources[1].set(ids[1][0], Position(3))
    assert second.sync().get(ids[1][0], Position).x == 3


def test_a_skipped_type_stays_out_and_a_local_one_of_its_class_stays(world):
    parent, _ = chain(world, 2, Position(), Health(1), Label())
    client = World()
    replica = Replica(client, CodecRegistry(Position, Health), skip=[Health, "Label", ChildOf])
    replica.apply(DeltaStream(world, CODECS).drain())
    assert [client.types_of(entity) for entity in client] == [(Position,)] * 2
    client.add(replica.local(parent), Health(2))
    replica.reconnect()
    replica.apply(DeltaStream(world, CODECS).drain())
    assert client.get(replica.local(parent), Health) == Health(2)
    assert client.sources(ChildOf, replica.local(parent)) == []


def test_nothing_changes_until_the_first_delta(world):
    entity = world.spawn(Position())
    link = Link(world).sync()
    before, local = held_by(link), link.local(entity)
    link.reconnect().replica.apply(b"")
    assert (held_by(link), link.local(entity)) == (before, local)


def test_every_earlier_stream_is_refused_before_the_new_one_and_after(world):
    entity = world.spawn(Position())
    link, stale = Link(world), []
    for x in 1, 2:
        stale.append(link.delta())
        link.replica.apply(stale[-1])
        world.set(entity, Position(x))
        stale.append(link.delta())
        link.reconnect()
    for _ in range(2):
        for delta in stale:
            with pytest.raises(FormatError, match=r"left with reconnect\(\).*new DeltaStream"):
                link.replica.apply(delta)
        link.sync().assert_mirrored()


def test_a_new_stream_is_refused_until_reconnect_is_called(world):
    world.spawn(Position())
    link, delta = Link(world).sync(), DeltaStream(world, CODECS).drain()
    with pytest.raises(FormatError, match=r"another stream; call reconnect\(\)"):
        link.replica.apply(delta)
    link.replica.reconnect()
    link.replica.apply(delta)
    link.assert_mirrored()


def test_reconnecting_twice_or_before_any_delta_is_harmless(world):
    entity = world.spawn(Position())
    link = Link(world).reconnect().sync()
    local = link.local(entity)
    link.reconnect().reconnect().sync().assert_mirrored()
    assert link.local(entity) == local


def test_reconnecting_mends_a_gap_in_the_old_stream_or_the_new(world):
    link = Link(world)
    world.spawn(Position())
    link.sync()
    for _ in range(2):
        world.spawn(Health())
        link.delta()
        world.spawn(Label())
        with pytest.raises(FormatError, match=r"out of order.*reconnect\(\)"):
            link.sync()
        link.reconnect()
    link.sync().assert_mirrored()


@pytest.mark.parametrize("deltas_kept", [0, 1])
def test_a_world_that_was_restored_reconnects_from_where_it_is(world, deltas_kept):
    stays, goes = world.spawn(Position(), Health()), world.spawn()
    world.relate(stays, Targeting, stays)
    link = Link(world)
    checkpoints = [link.world.checkpoint(), link.sync().world.checkpoint()]
    local = link.local(stays)
    world.remove(stays, Health)
    world.unrelate(stays, Targeting)
    world.despawn(goes)
    world.spawn(Inventory(world.spawn(Label())))
    link.sync().world.restore(checkpoints[deltas_kept])
    # These get the ids that the undone deltas had issued.
    own = link.world.spawn_batch(4, Velocity()).tolist()
    world.set(stays, Position(1))
    with pytest.raises(RuntimeError, match=r"restored.*reconnect\(\)"):
        link.sync()
    link.reconnect().sync()
    assert (link.local(stays) == local) == bool(deltas_kept)
    assert [link.world.types_of(entity) for entity in own] == [(Velocity,)] * 4
    link.world.despawn_batch(own)
    link.assert_mirrored()
    world.set(stays, Position(2))
    link.sync().assert_mirrored()


def test_a_checkpoint_of_an_abandoned_future_is_no_state_of_the_new_stream(world):
    entity = world.spawn(Position())
    link = Link(world).sync()
    past = link.world.checkpoint()
    world.despawn(entity)
    world.spawn(Health())
    future = link.sync().world.checkpoint()
    link.world.restore(past)
    world.spawn(Label())
    link.reconnect().sync().world.restore(future)
    world.spawn(Position())
    with pytest.raises(RuntimeError, match="restored"):
        link.sync()
    link.reconnect().sync().assert_mirrored()


def test_a_callback_may_reconnect_and_its_delta_is_still_applied_whole(world):
    chain(world, 2, Position())
    link = Link(world)
    with link.world.observe(OnAdd, Position, lambda _: link.replica.reconnect()):
        link.sync().assert_mirrored()
    world.spawn(Health())
    with pytest.raises(FormatError, match="left with reconnect"):
        link.sync()
    link.reconnect().sync().assert_mirrored()


def eventful_link():
    """A link that has reconnected, and a first delta with one of everything."""
    source = World()
    owner, hidden, dead = source.spawn(), source.spawn(Frozen), source.spawn()
    bags = [source.spawn(Inventory(target, ["key"]), Health()) for target in (owner, hidden)]
    source.relate(bags[0], Needs, owner)
    link = Link(source, query=thawed(source)).sync()
    link.world.despawn(link.local(dead))
    source.add(owner, Frozen)
    source.remove(hidden, Frozen)
    source.remove(bags[0], Health)
    source.relate(bags[0], Needs, bags[1])
    return link.reconnect(), link.delta(), bags


def test_a_refused_first_delta_changes_nothing_and_can_come_again():
    link, delta, bags = eventful_link()
    link.world.relate(link.local(bags[1]), Needs, link.local(bags[0]))
    before, listener = held_by(link), Listener(link, Inventory, Health, Needs)

    def despawn_one(record):
        record.net.despawned = record.net.spawned[:8]

    for bad in delta, delta[:-1], edited(delta, despawn_one):
        with pytest.raises(FormatError):
            link.replica.apply(bad)
    assert (held_by(link), listener.heard()) == (before, [])
    link.world.unrelate(link.local(bags[1]), Needs)
    link.replica.apply(delta)
    link.assert_mirrored()


def test_an_interrupted_first_delta_is_whole_or_not_at_all_and_can_be_repeated():
    outcomes = set()
    for interrupt in at_each_point(every=3):
        link, delta, _ = eventful_link()
        before = held_by(link)
        if interrupt(link.replica.apply, delta) and held_by(link) == before:
            outcomes.add("not at all")
            link.replica.apply(delta)
        else:
            outcomes.add("whole")
            with suppress(FormatError):
                link.replica.apply(delta)
        link.assert_mirrored()
        link.source.remove_batch(list(link.source), Frozen)
        link.sync().assert_mirrored()
    assert outcomes == {"whole", "not at all"}


def test_an_interrupted_reconnect_can_be_repeated(world):
    world.spawn(Position())
    for interrupt in at_each_point():
        link = Link(world).sync()
        interrupt(link.replica.reconnect)
        link.reconnect().sync().assert_mirrored()

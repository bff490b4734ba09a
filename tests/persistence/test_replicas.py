"""How a `Replica` applies deltas: ids, order, failures, watchers and rewinding."""

import random
from contextlib import suppress

import pytest

from components import (
    OTHER_NATIVES,
    Burning,
    Frozen,
    Health,
    Inventory,
    Label,
    Natives,
    Position,
    Sprite,
    Targeting,
    declare,
)
from ecsreact import (
    ChildOf,
    CodecRegistry,
    Component,
    DeadEntityError,
    DeltaStream,
    Entity,
    FormatError,
    OnAdd,
    OnChanged,
    OnEnter,
    OnRemove,
    RelationError,
    Replica,
    World,
    col,
)
from replication import RELATIONS, Link
from scenes import VALUE_EVENTS, chain, raising, replacement, spawn_many


@pytest.fixture
def source():
    return World()


@pytest.fixture
def link(source, world):
    """The `world` fixture is the replica here, so `refused` and `hear` watch it."""
    world.despawn_batch(world.spawn_batch(50))
    return Link(source, world)


def three_deltas(link):
    deltas = []
    for x in range(3):
        link.source.spawn(Position(x, 0))
        deltas.append(link.delta())
    return deltas


def test_local_and_source_undo_each_other(source, world, link):
    own, entity = world.spawn(Label("own")), source.spawn()
    local = link.sync().local(entity)
    assert link.replica.source(local) == entity != local
    assert set(world) == {own, local}
    source.despawn(entity)
    link.sync()
    for lookup, unknown in (link.local, entity), (link.local, -1), (link.replica.source, own):
        with pytest.raises(DeadEntityError):
            lookup(unknown)


def test_tick_is_the_sources_tick_that_the_last_delta_led_up_to(source, world, link):
    link.replica.apply(b"")
    assert link.replica.tick is None
    source.run(5, 1)
    source.spawn()
    assert link.sync().replica.tick == 5
    assert world.current_tick == 0


@pytest.mark.parametrize("buffer", [bytearray, memoryview])
def test_any_buffer_is_taken(source, link, buffer):
    source.spawn(Position(1, 2))
    link.replica.apply(buffer(link.delta()))
    link.assert_mirrored()


def test_every_native_type_arrives(source, link):
    target = source.spawn()
    entity = source.spawn(Natives(**OTHER_NATIVES | {"target": target, "owner": None}))
    expected = OTHER_NATIVES | {"target": link.sync().local(target), "owner": None}
    assert link.get(entity, Natives) == Natives(**expected)


def test_objects_are_copied(source, link):
    entity = source.spawn(Inventory(None, ["key"]))
    link.sync()
    source.get(entity, Inventory).items.append("map")
    assert link.get(entity, Inventory).items == ["key"]
    source.touch(entity, Inventory)
    assert link.sync().get(entity, Inventory).items == ["key", "map"]


def test_an_entity_field_that_points_to_the_dead_points_to_no_live_entity(source, world, link):
    dead = source.spawn()
    source.despawn(dead)
    bag = source.spawn(Inventory(dead))
    link.sync()
    spawn_many(world, 100)
    owner = link.get(bag, Inventory).owner
    assert owner is not None
    assert owner not in world


def test_an_entity_field_follows_its_target_in_and_out_of_the_query(source):
    owner = source.spawn()
    bag = source.spawn(Inventory(owner, ["key"]), Frozen)
    link = Link(source, query=source.query().having(Frozen))
    for _ in range(3):
        assert link.sync().get(bag, Inventory).owner not in link.world
        source.add(owner, Frozen)
        assert link.sync().get(bag, Inventory) == Inventory(link.local(owner), ["key"])
        source.remove(owner, Frozen)


def test_a_frozen_component_with_no_defaults_is_repointed_too(source, world):
    class Letter(Component, frozen=True):
        to: Entity
        lines: list[str]

    codecs, reader = CodecRegistry(Letter), source.spawn()
    letter = source.spawn(Letter(reader, ["hello"]), Frozen)
    stream = DeltaStream(source, codecs, query=source.query().having(Frozen))
    replica = Replica(world, codecs)
    replica.apply(stream.drain())
    source.add(reader, Frozen)
    source.tick()
    replica.apply(stream.drain())
    assert world.get(replica.local(letter), Letter) == Letter(replica.local(reader), ["hello"])


def test_sources_with_the_same_ids_feed_one_world(world):
    links = [Link(World(), world) for _ in range(3)]
    for link in links:
        parent, child = chain(link.source, 2)
        link.source.add(child, Inventory(parent))
        link.sync()
    links.pop().source.clear()
    link.sync()
    assert len(world) == 4
    for link in links:
        owner = link.get(child, Inventory).owner
        assert owner == world.target(link.local(child), ChildOf) == link.local(parent)


def test_a_replica_can_be_streamed_on(source, world, link):
    onward = Link(world)
    parent, child = chain(source, 2, Position(1, 2))
    source.add(child, Inventory(parent))
    link.sync()
    onward.sync().assert_mirrored()
    assert len(onward.world) == 2


@pytest.mark.parametrize(("wrong", "word"), [(0, "repeated"), (2, "missing")])
def test_a_delta_out_of_turn_is_refused_and_the_right_one_still_applies(link, refused, wrong, word):
    deltas = three_deltas(link)
    link.replica.apply(deltas[0])
    with refused(FormatError, match=word):
        link.replica.apply(deltas[wrong])
    for delta in deltas[1:]:
        link.replica.apply(delta)
    link.assert_mirrored()


def test_a_replica_cannot_join_a_stream_midway(link, refused):
    with refused(FormatError, match="missing"):
        link.replica.apply(three_deltas(link)[1])


def test_a_delta_of_another_stream_is_refused(source, link, refused):
    link.replica.apply(three_deltas(link)[0])
    with refused(FormatError, match="another stream"):
        link.replica.apply(three_deltas(Link(source))[1])


def test_a_cut_delta_changes_nothing_and_can_be_sent_again(source, link, refused):
    chain(source, 3, Position())
    delta = link.delta()
    with refused(FormatError):
        link.replica.apply(delta[:-1])
    link.replica.apply(delta)
    link.assert_mirrored()


def test_a_delta_with_an_unknown_type_applies_once_the_type_is_registered(
    source, world, link, refused
):
    entity, codecs = source.spawn(Position(), Health(3)), CodecRegistry(Position)
    replica, delta = Replica(world, codecs), link.delta()
    with refused(FormatError, match="Health"):
        replica.apply(delta)
    codecs.register(Health)
    replica.apply(delta)
    assert world.get(replica.local(entity), Health) == Health(3)


def test_a_replica_may_have_a_newer_class(source, world, link):
    newer = declare("Position", {"y": float, "x": float, "z": float}, z=9.0)
    replica, entity = Replica(world, CodecRegistry(newer)), source.spawn(Position(1, 2))
    replica.apply(link.delta())
    assert world.get(replica.local(entity), newer) == newer(2, 1, 9)


def test_a_delta_that_would_close_a_cycle_changes_nothing(source, world, link, refused):
    first, second, doomed = spawn_many(source, 3, Position())
    link.sync()
    world.relate(link.local(first), ChildOf, link.local(second))
    source.relate(second, ChildOf, first)
    source.despawn(doomed)
    source.set(first, Position(1, 1))
    source.spawn(Position())
    delta = link.delta()
    with refused(FormatError):
        link.replica.apply(delta)
    world.unrelate(link.local(first), ChildOf)
    link.replica.apply(delta)
    link.assert_mirrored()


def test_what_the_replicas_program_adds_is_kept(source, world, link):
    entity = source.spawn(Position())
    world.add(link.sync().local(entity), Sprite("ship.png"))
    source.set(entity, Position(1, 1))
    assert link.sync().get(entity, Sprite) == Sprite("ship.png")


def test_changes_to_an_entity_that_was_despawned_locally_are_ignored(source, world, link):
    hidden, shown = spawn_many(source, 2, Position(), Frozen)
    world.despawn(link.sync().local(hidden))
    source.set_batch([hidden, shown], Position(1, 1))
    source.remove(hidden, Frozen)
    source.relate(shown, Targeting, hidden)
    assert link.sync().get(shown, Position) == Position(1, 1)
    source.despawn(hidden)
    link.sync().assert_mirrored()


def test_observers_hear_only_what_differs(source, link, hear):
    moved, _ = spawn_many(source, 2, Position())
    link.sync()
    heard = hear(Position, *VALUE_EVENTS)
    source.set(moved, Position(1, 1))
    link.sync()
    assert heard == replacement(link.local(moved), Position(), Position(1, 1))


@pytest.mark.parametrize("event", [OnAdd, OnEnter])
def test_an_observer_finds_entity_fields_mapped_and_the_whole_delta_there(
    source, world, link, event
):
    bag, owner = source.spawn(), source.spawn(Label("owner"))
    source.add(bag, Inventory(owner))
    source.relate(bag, ChildOf, owner)
    seen = []

    def look(each):
        local = world.get(each.entity, Inventory).owner
        parent = world.target(each.entity, ChildOf)
        seen.append((link.replica.source(local), world.get(local, Label).text, parent == local))

    world.observe(event, world.query(Inventory), look)
    link.sync()
    assert seen == [(owner, "owner", True)]


def test_an_observer_can_name_the_source_of_an_entity_that_goes(source, world, link):
    entity, seen = source.spawn(Position()), []
    world.observe(OnRemove, Position, lambda each: seen.append(link.replica.source(each.entity)))
    link.sync()
    source.despawn(entity)
    link.sync()
    assert seen == [entity]


def test_what_an_observer_does_is_applied(source, world, link):
    world.observe(OnAdd, Position, lambda each: world.add(each.entity, Burning))
    entity = source.spawn(Position())
    assert world.has(link.sync().local(entity), Burning)


@pytest.mark.parametrize("event", [OnChanged, OnRemove])
def test_an_observers_error_is_raised_with_the_delta_applied(source, world, link, event):
    moved, gone = spawn_many(source, 2, Position())
    link.sync()
    source.set(moved, Position(1, 1))
    source.despawn(gone)
    with world.observe(event, Position, raising(RelationError("own"))):
        with pytest.raises(RelationError, match="own"):
            link.sync()
        link.assert_mirrored()
    source.spawn(Position())
    link.sync().assert_mirrored()


def test_a_callback_may_not_apply(link, inside):
    delta = three_deltas(link)[0]
    with pytest.raises(RuntimeError, match="apply"):
        inside(lambda: link.replica.apply(delta))


def test_a_replica_rewound_past_its_last_delta_refuses_the_next(world, link, refused):
    deltas = three_deltas(link)
    link.replica.apply(deltas[0])
    checkpoint = world.checkpoint()
    link.replica.apply(deltas[1])
    world.restore(checkpoint)
    with refused(RuntimeError, match="restored"):
        link.replica.apply(deltas[2])


def test_a_prediction_made_since_the_last_delta_can_be_rewound(source, world, link):
    entity = source.spawn(Position())
    for x in range(3):
        link.sync().assert_mirrored()
        checkpoint = world.checkpoint()
        world.despawn(link.local(entity))
        world.spawn(Label("predicted"))
        world.restore(checkpoint)
        source.set(entity, Position(x, 1))
        source.spawn()


def edit_at_random(world, chance, checkpoints):
    entity, other = chance.choices(list(world) or [world.spawn()], k=2)
    kind, relation = chance.choice([Position, Inventory]), chance.choice([*RELATIONS, ChildOf])
    match chance.randrange(14):
        case 0 | 1 | 2:
            world.spawn(Position(chance.randrange(15), 0))
        case 3 | 4:
            world.set(entity, Position(chance.randrange(15), 0))
        case 5:
            world.set(entity, Inventory(other, [str(other)]), Frozen)
        case 6 if world.has(entity, kind):
            world.remove(entity, kind)
        case 7 | 8:
            with suppress(RelationError):
                world.relate(entity, relation, other)
        case 9:
            world.unrelate(entity, relation)
        case 10:
            world.despawn(entity)
        case 11:
            world.tick()
        case 12:
            checkpoints.append(world.checkpoint())
        case 13 if checkpoints and chance.random() < 0.4:
            world.restore(chance.choice(checkpoints[-3:]))


@pytest.mark.parametrize("seed", range(20))
def test_replicas_equal_their_source_through_random_edits(source, seed):
    chance, checkpoints, links = random.Random(seed), [], []
    for step in range(600):
        edit_at_random(source, chance, checkpoints)
        if step % 200 == 10:
            links += Link(source), Link(source, query=source.query().where(col(Position).x < 10))
        if links and chance.random() < 0.2:
            chance.choice(links).sync().assert_mirrored()

"""What a `DeltaStream` sends, and when."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from components import (
    Burning,
    Fieldless,
    Frozen,
    GroupOf,
    Health,
    Label,
    Needs,
    Position,
    Targeting,
    Velocity,
)
from ecsreact import (
    ChangeKind,
    ChildOf,
    ClosedError,
    CodecRegistry,
    DeadEntityError,
    DeltaStream,
    Disabled,
    FormatError,
    OnAdd,
    Replica,
    World,
    col,
)
from isolated import isolated
from probes import count_alive, run_together
from replication import CODECS, Link
from scenes import chain, press_ctrl_c_soon, spawn_many


def near(world):
    return world.query().where(col(Position).x < 10)


def test_the_first_delta_holds_everything_without_a_tick(world):
    chain(world, 3, Position(1, 2), Label("a"), Frozen)
    world.spawn()
    link = Link(world)
    link.replica.apply(link.stream.drain())
    link.assert_mirrored()
    link.sync().assert_mirrored()


def test_changes_around_the_making_of_a_stream_are_sent_once(world):
    kept, gone = spawn_many(world, 2, Position())
    link = Link(world)
    link.replica.apply(link.stream.drain())
    first = link.local(kept)
    world.despawn(gone)
    world.set(kept, Position(5, 5))
    link.sync().assert_mirrored()
    assert link.local(kept) == first


def test_a_quiet_stream_gives_empty_bytes(world):
    world.spawn(Position())
    link = Link(world).sync()
    assert [link.delta(), link.delta()] == [b"", b""]


def test_a_change_is_sent_only_after_its_tick(world):
    entity = world.spawn(Position())
    link = Link(world).sync()
    world.set(entity, Position(1, 1))
    assert link.stream.drain() == b""
    world.tick()
    world.set(entity, Position(2, 2))
    link.replica.apply(link.stream.drain())
    assert link.get(entity, Position) == Position(1, 1)


def test_changes_that_cancel_out_are_not_sent(world):
    entity = world.spawn(Position())
    link = Link(world).sync()
    passing = world.spawn(Position(), Frozen)
    world.relate(entity, Targeting, passing)
    world.set(entity, Position(1, 1))
    world.tick()
    world.despawn(passing)
    world.set(entity, Position())
    assert link.delta() == b""


def test_a_delta_grows_with_the_change_and_not_with_the_world_or_the_ticks():
    def size(entities, ticks):
        world = World()
        entity = spawn_many(world, entities, Position())[0]
        link = Link(world).sync()
        for tick in range(ticks):
            world.tick()
            world.set(entity, Position(tick + 1, 0))
        return len(link.delta())

    assert size(10_000, 50) == size(1, 1)


def test_every_write_path_is_sent(world, write):
    entity = world.spawn(Position())
    link = Link(world).sync()
    write(world, entity, Position(3, 4))
    assert link.sync().get(entity, Position) == Position(3, 4)


def test_every_removal_is_sent(world, take_away):
    entity = world.spawn(Position(), Health())
    link = Link(world).sync()
    take_away(world, entity, Position)
    link.sync().assert_mirrored()


def test_only_types_with_a_codec_are_sent(world):
    entity = world.spawn(Fieldless(), Velocity(), Disabled)
    link = Link(world).sync()
    assert set(link.world.types_of(link.local(entity))) == {Fieldless, Disabled}
    world.set(entity, Velocity(1, 1))
    assert link.delta() == b""


def test_streams_of_one_world_are_independent(world):
    entity = world.spawn(Position())
    eager, lazy = Link(world), Link(world)
    for x in range(3):
        world.set(entity, Position(x, 0))
        eager.sync()
    for link in eager, lazy, Link(world):
        link.sync().assert_mirrored()


def test_entering_the_query_sends_all_of_an_entity_and_leaving_it_despawns(world):
    entity = world.spawn(Position(50, 0), Label("far"), Frozen)
    link = Link(world, query=near(world)).sync()
    world.set(entity, Label("still far"))
    assert link.delta() == b""
    for _ in range(2):
        world.get(entity, Position).x = 1
        link.sync().assert_mirrored()
        local = link.local(entity)
        world.get(entity, Position).x = 50
        assert local not in link.sync().world
        with pytest.raises(DeadEntityError, match="left the query"):
            link.local(entity)


def test_leaving_and_returning_between_drains_keeps_the_local_entity(world):
    entity = world.spawn(Position(), Frozen, Burning)
    link = Link(world, query=world.query().having(Frozen)).sync()
    local = link.local(entity)
    world.remove(entity, Frozen)
    world.tick()
    world.remove(entity, Burning)
    world.set(entity, Position(7, 7), Frozen)
    link.sync().assert_mirrored()
    assert link.local(entity) == local


@pytest.mark.parametrize("end", range(2))
@pytest.mark.parametrize("relation", [Targeting, ChildOf])
def test_an_edge_is_sent_while_both_ends_are_in_the_query(world, relation, end):
    ends = chain(world, 2, Position(), relation=relation)
    link = Link(world, query=near(world)).sync()
    for x, count in (50, 1), (0, 2):
        world.get(ends[end], Position).x = x
        link.sync().assert_mirrored()
        assert len(link.world) == count


@pytest.mark.parametrize("relation", [Needs, GroupOf, ChildOf])
def test_a_chain_can_be_reversed_in_one_delta(world, relation):
    first, second, third = chain(world, 3, relation=relation)
    link = Link(world).sync()
    for entity in second, third:
        world.unrelate(entity, relation)
    world.relate(first, relation, second)
    world.relate(second, relation, third)
    link.sync().assert_mirrored()


def test_a_child_that_moved_away_survives_its_old_parents_cascade(world):
    parent, _, grandchild = chain(world, 3)
    link = Link(world).sync()
    world.relate(grandchild, ChildOf, world.spawn())
    world.despawn(parent)
    link.sync().assert_mirrored()


def test_edges_arrive_in_the_order_linked(world):
    hunter, *prey = spawn_many(world, 5)
    for target in prey[3], prey[1]:
        world.relate(hunter, Targeting, target)
    link = Link(world).sync()
    for target in prey[2], prey[0]:
        world.relate(hunter, Targeting, target)
    targets = link.sync().world.targets(link.local(hunter), Targeting)
    assert [link.replica.source(own) for own in targets] == world.targets(hunter, Targeting)


def test_a_restored_source_sends_only_what_differs(world):
    moved, gone, *_ = spawn_many(world, 100, Position())
    link, checkpoint = Link(world).sync(), world.checkpoint()
    world.set(moved, Position(1, 1))
    world.despawn(gone)
    world.spawn(Position())
    positions = link.sync().world.subscribe(Position)
    world.restore(checkpoint)
    link.sync().assert_mirrored()
    link.world.tick()
    assert sorted(change.kind.name for change in positions.drain()) == [
        kind.name
        for kind in (
            ChangeKind.COMPONENT_ADDED,
            ChangeKind.COMPONENT_REMOVED,
            ChangeKind.VALUE_CHANGED,
        )
    ]


@pytest.mark.parametrize("query", [lambda _: None, near], ids=["whole", "query"])
def test_an_id_that_is_issued_again_after_a_restore_is_mirrored(world, query):
    anchor = world.spawn(Position())
    link, checkpoint = Link(world, query=query(world)), world.checkpoint()
    first = world.spawn(Position(1, 1), Label("first"))
    world.relate(first, ChildOf, anchor)
    link.sync()
    world.restore(checkpoint)
    assert world.spawn(Position(2, 2), Frozen) == first
    link.sync().assert_mirrored()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda world: DeltaStream(CODECS, world), TypeError),
        (lambda world: DeltaStream(world, [Position]), TypeError),
        (lambda world: DeltaStream(world, CODECS, query="near"), TypeError),
        (lambda world: DeltaStream(world, CODECS, query=near(World())), ValueError),
        (lambda world: DeltaStream(world, CODECS).drain(timeout="1"), TypeError),
        (lambda world: DeltaStream(world, CODECS).drain(timeout=-1), ValueError),
        (lambda world: Replica(None, CODECS), TypeError),
        (lambda world: Replica(world, None), TypeError),
        (lambda world: Replica(world, CODECS).apply("text"), TypeError),
        (lambda world: Replica(world, CODECS).local("1"), TypeError),
        (lambda world: Replica(world, CODECS).source(True), TypeError),
    ],
)
def test_bad_arguments_are_refused(world, refused, call, error):
    with refused(error):
        call(world)


def test_a_closed_stream_refuses_to_drain_and_stops_tracking(world):
    entity = world.spawn(Position())
    with DeltaStream(world, CODECS, query=near(world)) as stream:
        assert Position in world.stats()["tracked_types"]
    stream.close()
    world.set(entity, Position(1, 1))
    world.tick()
    assert (world.stats()["tracked_types"], world.stats()["undrained_changes"]) == ((), 0)
    with pytest.raises(ClosedError):
        stream.drain()


def test_a_dropped_stream_stops_tracking(world):
    world.spawn(Position())
    stream = weakref.ref(DeltaStream(world, CODECS, query=near(world)))
    gc.collect()
    world.tick()
    assert stream() is None
    assert world.stats()["tracked_types"] == ()


def test_worlds_that_hold_their_stream_and_replica_are_collected():
    before = count_alive(World)
    link = Link(World())
    link.source.spawn(Position())
    link.source.resources[Link] = link.world.resources[Link] = link.sync()
    del link
    assert count_alive(World) == before


def test_a_value_that_cannot_be_encoded_closes_the_stream(world):
    codecs = CodecRegistry()
    codecs.register(Position, encode=lambda value: 1 / value.x, decode=Position)
    world.spawn(Position())
    stream = DeltaStream(world, codecs)
    with pytest.raises(Exception, match="division by zero"):
        stream.drain()
    with pytest.raises(ClosedError):
        stream.drain()


def test_a_waiting_drain_gives_empty_bytes_when_its_time_is_up(world):
    assert Link(world).stream.drain(timeout=0.01) == b""


def test_a_callback_may_drain_but_not_wait(world, inside):
    stream = DeltaStream(world, CODECS)
    assert inside(lambda: stream.drain(timeout=0)) == b""
    with pytest.raises(RuntimeError, match="timeout"):
        inside(lambda: stream.drain(timeout=1))


@isolated
def test_a_waiting_drain_outlasts_quiet_ticks_and_wakes_for_a_change():
    link = Link(World())
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(link.stream.drain, timeout=float("inf"))
        for _ in range(20):
            link.source.tick()
        link.source.spawn(Position(1, 2))
        link.source.tick()
        link.replica.apply(waiting.result())
    link.assert_mirrored()


@isolated
def test_closing_or_ctrl_c_ends_a_waiting_drain():
    stream = DeltaStream(World(), CODECS)
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        stream.drain(timeout=600)
    threading.Timer(0.05, stream.close).start()
    with pytest.raises(ClosedError):
        stream.drain(timeout=600)


@isolated
def test_a_thread_that_drains_sees_only_whole_ticks():
    link = Link(World())
    entity = link.source.spawn(Position(), Health(0))
    link.sync()

    def write():
        for step in range(2000):
            link.source.set(entity, Position(step, 0))
            link.source.set(entity, Health(step))
            link.source.tick()

    def follow():
        link.replica.apply(link.stream.drain(timeout=0.001))
        assert link.get(entity, Position).x == link.get(entity, Health).current

    run_together([write], [follow])
    link.sync().assert_mirrored()


@isolated
def test_threads_feed_one_world_from_several_sources():
    merged = World()

    def feed():
        link = Link(World(), merged)
        for step in range(200):
            parent, _ = chain(link.source, 2, Health(step))
            link.sync()
            if step % 2:
                link.source.despawn(parent)
        link.sync()

    run_together([feed] * 3, [merged.tick])
    healths = sorted(health.current for _, health in merged.query(Health))
    assert healths == sorted([*range(0, 200, 2)] * 6)


@isolated
def test_a_callback_and_another_thread_can_drain_one_stream():
    world = World()
    stream, deltas = DeltaStream(world, CODECS), []
    world.observe(OnAdd, Position, lambda _: deltas.append(stream.drain()))

    def write():
        for _ in range(2000):
            world.spawn(Position())
            world.tick()

    run_together([write], [lambda: deltas.append(stream.drain())])
    waiting, mirror = [delta for delta in [*deltas, stream.drain()] if delta], World()
    replica = Replica(mirror, CODECS)
    # The two threads may have noted neighbouring deltas in the wrong order.
    for _ in range(len(waiting)):
        for delta in waiting:
            with suppress(FormatError):
                replica.apply(delta)
                waiting.remove(delta)
                break
    assert len(mirror) == 2000

"""Nothing outlives its use: cycles are collected, objects are let go, and memory stays flat."""

import contextlib
import gc
import sys
import weakref

import pytest

from ecsreact import Component, EcsError, Tag, World, arrays
from isolated import isolated
from probes import SLACK, Box, count_alive, growth


class Position(Component):
    x: float = 0.0
    y: float = 0.0


class Holder(Component):
    item: object = None


class Marked(Tag): ...


def published(world):
    subscription = world.subscribe(Holder, existing=True)
    world.tick()
    return subscription


CYCLES = {
    "world": lambda world, entity: world,
    "handle": lambda world, entity: world.get(entity, Holder),
    "query": lambda world, entity: world.query(Holder),
    "row iterator": lambda world, entity: iter(world.query(Holder)),
    "row": lambda world, entity: world.query(Holder).single(),
    "subscription": lambda world, entity: (world, published(world)),
    "two subscriptions": lambda world, entity: (world, published(world), published(world)),
    "changes": lambda world, entity: published(world).drain(),
    "change": lambda world, entity: published(world).drain()[0],
    "value in a change": lambda world, entity: published(world).drain()[0].value,
    "unused block": lambda world, entity: world.query(Holder).columns(),
}


@pytest.mark.parametrize("through", CYCLES)
def test_a_cycle_through_a_stored_object_is_collected(through):
    world, box = World(), Box()
    box.content = CYCLES[through](world, world.spawn(Holder(box)))
    del world, box
    assert count_alive(Box) == 0


def test_a_cycle_through_a_plain_component_is_collected():
    box = Box()
    box.content = World()
    box.content.spawn(box)
    del box
    assert count_alive(Box) == 0


def test_a_cycle_through_a_component_class_is_collected():
    class Local(Component):
        x: float = 0.0

    Local.box = Box()
    Local.box.content = world = World()
    world.spawn(Local())
    del Local, world
    assert count_alive(Box) == 0


def test_a_world_in_no_cycle_lets_go_without_a_collection():
    world, box = World(), Box()
    world.get(world.spawn(Holder(box)), Holder).item
    watched = weakref.ref(box)
    del world, box
    assert watched() is None


@pytest.mark.parametrize("coalesce", [False, True])
@pytest.mark.filterwarnings("ignore:Holder.item was assigned")
def test_every_path_gives_back_its_references(coalesce):
    world, box = World(), Box()
    before = sys.getrefcount(box)

    def use():
        with world.subscribe(Holder, coalesce=coalesce) as drained, world.subscribe(Holder):
            entity = world.spawn(Holder(box), box)
            ids = world.spawn_batch(3, arrays(Holder, item=[box, (box,), None]))
            world.get(entity, Holder).item = box
            world.set_batch(ids, Holder(box), Marked)
            for _, holder in world.query(Holder):
                holder.item = [box]
            with world.query(Holder).columns() as (_, holders):
                world.touch(entity, Holder)
                holders.item = box
            with contextlib.suppress(EcsError):
                world.set_batch([entity, 0], Holder(box))
            world.tick()
            changes = drained.drain()
            assert changes[-1].value.item is changes.values.item[-1] is box
            assert world.get_batch(ids, Holder).item[0] is box
            world.clear()
            world.tick()

    use()
    gc.collect()
    assert sys.getrefcount(box) == before


@pytest.mark.parametrize("watched", ["not", "drained", "coalesced and never drained"])
@pytest.mark.parametrize("batched", [False, True])
@isolated
def test_memory_is_flat_over_a_million_spawns_and_despawns(batched, watched):
    world, coalesce = World(), watched.startswith("coalesced")
    subscriptions = []
    if watched != "not":
        subscriptions = [world.subscribe(cls, coalesce=coalesce) for cls in (Position, Holder)]
        subscriptions.append(world.subscribe_entity_lifecycle(coalesce=coalesce))

    def churn():
        if batched:
            world.despawn_batch(world.spawn_batch(1000, Position(), Holder([]), Marked))
        else:
            position = Position()
            for entity in [world.spawn(position, Holder([]), Marked) for _ in range(1000)]:
                world.despawn(entity)
        world.tick()
        if not coalesce:
            assert all(len(subscription.drain()) == 2000 for subscription in subscriptions)

    assert growth(churn, 1000) < SLACK
    assert world.stats()["memory"] < SLACK


@pytest.mark.parametrize("ending", ["closed", "dropped"])
@isolated
def test_memory_is_flat_as_subscriptions_come_and_go(ending):
    world = World()
    world.spawn_batch(1000, Position(), Holder("text"))

    def follow():
        subscriptions = [world.subscribe(cls, existing=True) for cls in (Position, Holder)]
        world.tick()
        if ending == "closed":
            for subscription in subscriptions:
                subscription.close()

    assert growth(follow, 2000) < SLACK


@isolated
def test_memory_is_flat_over_reads_blocks_and_refusals():
    world = World()
    ids = world.spawn_batch(10, Position(), Holder("text"))
    subscription = world.subscribe(Position)

    def frame():
        for _, position, holder in world.query(Position, Holder).without(Marked):
            position.x += len(holder.item)
        with world.query(Position).columns() as (_, positions):
            positions.y += world.get_batch(ids, Position).x
        with contextlib.suppress(EcsError), world.query(Position).columns():
            world.get(0, Position)
        world.tick()
        changes = subscription.drain()
        assert changes[0].value.y == changes.values.y[0]

    assert growth(frame, 30_000) < SLACK


def test_closing_the_last_subscription_frees_what_tracking_took():
    world = World()
    ids = world.spawn_batch(100_000, Position())
    untracked = world.stats()["memory"]
    with world.subscribe(Position), world.subscribe(Position):
        world.set_batch(ids, Position(1, 1))
        world.tick()
        assert world.stats()["memory"] > untracked
    stats = world.stats()
    assert (stats["tracked_types"], stats["undrained_changes"]) == ((), 0)
    assert stats["memory"] <= untracked

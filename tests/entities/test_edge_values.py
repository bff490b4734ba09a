"""Values on edges: single calls and handles."""

import copy
import gc
import random
import weakref
from dataclasses import FrozenInstanceError, field

import pytest

from ecsreact import (
    Component,
    DeadEntityError,
    EcsError,
    EcsWarning,
    Event,
    MissingComponentError,
    Relation,
    RelationError,
    Vec2,
    World,
    f32,
    u8,
)


class Weighted(Relation):
    weight: float = 1.0


class Docked(Relation, exclusive=True, acyclic=True):
    weight: float = 1.0


class Mutual(Relation, symmetric=True):
    weight: float = 1.0


class Road(Relation):
    lanes: u8
    toll: f32 = 0.0
    bend: Vec2 = Vec2(0, 0)
    signs: list[object] = field(default_factory=list)


class Noted(Relation):
    notes: list[object] = field(default_factory=list)


class Bare(Relation): ...


class Ping(Event): ...


class Thing: ...


each_relation = pytest.mark.parametrize("relation", [Weighted, Docked, Mutual])


@pytest.fixture
def trio(world):
    return world.spawn(), world.spawn(), world.spawn()


def in_callback(world, entity, work):
    with world.observe(Ping, world.query(), lambda event: work()):
        world.trigger(entity, Ping())


@each_relation
def test_an_instance_adds_an_edge_or_replaces_its_value(world, trio, relation):
    a, b, _ = trio
    world.relate(a, relation(0.5), b)
    assert world.edge(a, relation, b) == relation(0.5)
    world.relate(a, relation(2.0), b)
    assert world.edge(a, relation, b) == relation(2.0)
    assert world.targets(a, relation) == [b]


@each_relation
def test_the_class_gives_a_new_edge_the_defaults_and_leaves_an_old_one(world, trio, relation):
    a, b, _ = trio
    world.relate(a, relation, b)
    assert world.edge(a, relation, b).weight == 1.0
    world.edge(a, relation, b).weight += 1
    world.relate(a, relation, b)
    assert world.edge(a, relation, b).weight == 2.0


def test_a_new_value_keeps_the_order_of_links(world, trio):
    a, b, c = trio
    for target in (b, c, b):
        world.relate(a, Weighted(target), target)
    assert world.targets(a, Weighted) == [b, c]


def test_each_new_edge_calls_the_default_factory(world, trio):
    a, b, c = trio
    world.relate(a, Noted, b)
    world.relate(a, Noted, c)
    world.edge(a, Noted, b).notes.append(1)
    assert (world.edge(a, Noted, b).notes, world.edge(a, Noted, c).notes) == ([1], [])


def test_a_field_without_a_default_needs_a_value_only_for_a_new_edge(world, trio):
    a, b, c = trio
    world.relate(a, Road(2), b)
    world.relate(a, Road, b)
    with pytest.raises(TypeError, match=r"Road\(\.\.\.\)") as caught:
        world.relate(a, Road, c)
    assert isinstance(caught.value, EcsError)
    assert world.targets(a, Road) == [b]
    assert world.edge(a, Road, b).lanes == 2


def test_a_handle_writes_each_kind_of_field_with_its_checks(world, trio):
    a, b, _ = trio
    world.relate(a, Road(2), b)
    road = world.edge(a, Road, b)
    road.lanes, road.toll, road.signs = 3, 0.5, ["stop"]
    road.bend += (1, 2)
    with pytest.raises(EcsError, match=r"Road.lanes"):
        road.lanes = 256
    with pytest.raises(AttributeError):
        road.lane = 1
    assert world.edge(a, Road, b) == Road(3, 0.5, Vec2(1, 2), ["stop"])


def test_a_value_is_copied_in_and_out(world, trio):
    a, b, c = trio
    given = Weighted(2.0)
    world.relate(a, given, b)
    world.relate(a, world.edge(a, Weighted, b), c)
    kept = copy.copy(world.edge(a, Weighted, b))
    given.weight = 3.0
    world.edge(a, Weighted, b).weight = 4.0
    assert (kept.weight, world.edge(a, Weighted, c).weight, given.weight) == (2.0, 2.0, 3.0)


def test_retargeting_starts_from_the_defaults(world, trio):
    a, b, c = trio
    world.relate(a, Docked(5.0), b)
    world.relate(a, Docked, c)
    assert (world.try_edge(a, Docked, b), world.try_edge(a, Docked, c)) == (None, Docked(1.0))


def test_a_refused_cycle_changes_no_value(world, trio):
    a, b, c = trio
    world.relate(a, Docked(5.0), b)
    world.relate(b, Docked(6.0), c)
    with pytest.raises(RelationError):
        world.relate(b, Docked(7.0), a)
    assert world.edge(b, Docked, c).weight == 6.0


@each_relation
def test_an_absent_edge_raises_or_is_none(world, trio, relation):
    a, b, c = trio
    world.despawn(c)
    with pytest.raises(MissingComponentError, match="try_edge"):
        world.edge(a, relation, b)
    with pytest.raises(DeadEntityError):
        world.edge(a, relation, c)
    assert [world.try_edge(x, relation, y) for x, y in [(a, b), (a, c), (c, a)]] == [None] * 3


@each_relation
def test_a_handle_follows_its_edge_and_not_its_slot(world, trio, relation):
    a, b, c = trio
    world.relate(a, relation(2.0), b)
    handle = world.edge(a, relation, b)
    world.unrelate(a, relation, b)
    world.relate(c, relation(3.0), b)
    with pytest.raises(MissingComponentError):
        _ = handle.weight
    with pytest.raises(MissingComponentError):
        handle.weight = 9.0
    assert "no longer" in repr(handle)
    world.relate(a, relation(4.0), b)
    assert (handle.weight, world.edge(c, relation, b).weight) == (4.0, 3.0)
    world.despawn(b)
    with pytest.raises(DeadEntityError):
        handle.weight = 9.0


@each_relation
def test_a_handle_shows_the_restored_value(world, trio, relation):
    a, b, _ = trio
    world.relate(a, relation(2.0), b)
    handle = world.edge(a, relation, b)
    checkpoint = world.checkpoint()
    handle.weight = 3.0
    world.restore(checkpoint)
    assert handle.weight == 2.0


def test_a_handle_does_not_reach_another_entity_that_a_restore_gives_the_id(world):
    a = world.spawn()
    checkpoint = world.checkpoint()
    b = world.spawn()
    world.relate(a, Weighted(2.0), b)
    handle = world.edge(a, Weighted, b)
    world.restore(checkpoint)
    assert world.spawn() == b
    world.relate(a, Weighted(3.0), b)
    with pytest.raises(DeadEntityError):
        handle.weight = 9.0
    with pytest.raises(DeadEntityError):
        _ = handle.weight
    assert world.edge(a, Weighted, b).weight == 3.0


def test_a_frozen_value_is_replaced_whole(world, trio):
    class Rank(Relation, frozen=True, order=True):
        level: int = 0

    a, b, _ = trio
    world.relate(a, Rank(1), b)
    rank = world.edge(a, Rank, b)
    with pytest.raises(FrozenInstanceError, match=r"world.relate"):
        rank.level = 2
    world.relate(a, Rank(2), b)
    assert rank < world.edge(a, Rank, b)
    assert {rank} == {Rank(1)}


@pytest.mark.parametrize("relation", [Weighted, Mutual])
def test_a_callback_sees_its_own_writes_behind_a_queued_call(world, trio, relation):
    a, b, _ = trio
    world.relate(a, relation(1.0), b)
    ends = (b, a) if relation is Mutual else (a, b)

    def work():
        world.relate(a, relation(10.0), b)
        world.edge(ends[0], relation, ends[1]).weight += 1
        world.edge(a, relation, b).weight *= 2

    in_callback(world, a, work)
    assert world.edge(a, relation, b).weight == 22.0


@each_relation
@pytest.mark.parametrize("seed", range(6))
def test_a_callbacks_calls_give_the_values_that_they_give_outside_one(relation, seed):
    def values_after_calls(is_in_callback):
        world, dice = World(), random.Random(seed)
        a, b, c = world.spawn_batch(3).tolist()
        world.relate(a, relation(5.0), b)
        source, target = (b, a) if relation is Mutual and seed % 2 else (a, b)
        calls = [
            lambda: world.relate(source, relation(dice.randrange(9)), target),
            lambda: world.relate_batch([source], relation(dice.randrange(9)), target),
            lambda: world.relate(a, relation, c),
            lambda: world.unrelate(source, relation, target),
            lambda: world.unrelate(source, relation),
            lambda: world.unrelate_batch([source], relation),
            lambda: None,
        ]
        relinks = [
            lambda: world.relate(a, relation, b),
            lambda: world.relate_batch(a, relation, [b]),
        ]
        seen = []

        def work():
            for _ in range(12):
                dice.choice(calls)()
                dice.choice(relinks)()
                world.edge(a, relation, b).weight += 10
                seen.append(world.edge(source, relation, target).weight)

        if is_in_callback:
            in_callback(world, a, work)
        else:
            work()
        return [*seen, world.edge(a, relation, b).weight]

    assert values_after_calls(True) == values_after_calls(False)


def test_a_callbacks_write_is_dropped_with_the_edge(world, trio):
    a, b, _ = trio
    world.relate(a, Weighted, b)

    def work():
        world.unrelate(a, Weighted, b)
        world.edge(a, Weighted, b).weight = 5.0

    in_callback(world, a, work)
    assert world.try_edge(a, Weighted, b) is None


@pytest.mark.parametrize("end", ["unrelate", "source", "target", "replace", "clear"])
def test_an_edge_that_goes_releases_its_objects(world, trio, end):
    a, b, _ = trio
    thing = Thing()
    alive = weakref.ref(thing)
    world.relate(a, Noted([thing]), b)
    del thing
    assert alive()
    {
        "unrelate": lambda: world.unrelate(a, Noted),
        "source": lambda: world.despawn(a),
        "target": lambda: world.despawn(b),
        "replace": lambda: world.relate(a, Noted(), b),
        "clear": world.clear,
    }[end]()
    assert alive() is None


def test_a_cycle_through_an_edge_and_its_handle_is_collected():
    world, thing = World(), Thing()
    a = world.spawn()
    world.relate(a, Noted([thing]), a)
    thing.held = world.edge(a, Noted, a), world.checkpoint()
    alive = weakref.ref(thing)
    del world, thing
    gc.collect()
    assert alive() is None


def test_each_of_many_sources_keeps_its_value_as_others_go(world):
    hub, *sources = world.spawn_batch(3001).tolist()
    for number, source in enumerate(sources):
        world.relate(source, Weighted(number), hub)
    world.despawn_batch(sources[::2])
    for number, source in enumerate(sources[1::2]):
        world.relate(hub, Weighted(-number), source)
    weights = [world.edge(source, Weighted, hub).weight for source in world.sources(Weighted, hub)]
    assert weights == list(range(1, 3000, 2))


def test_a_relation_with_fields_serves_in_queries_as_any_other(world, trio):
    a, b, _ = trio
    world.relate(a, Weighted(2.0), b)
    assert world.has(a, Weighted)
    assert world.types_of(a) == ()
    assert list(world.query().related(Weighted, b)) == [(a,)]


def test_get_names_the_call_that_reads_an_edge(world):
    with pytest.raises(TypeError, match=r"use edge\(\)"):
        world.get(world.spawn(), Weighted)


def test_a_pair_given_as_a_component_is_warned_of(world):
    class Paired(Relation):
        weight: float = 1.0

    with pytest.warns(EcsWarning, match="stored as one component"):
        world.spawn((Paired(), world.spawn()))


class Plain(Component):
    x: float = 0.0


MISUSES = {
    "spawn": lambda world, a: world.spawn(Weighted()),
    "set": lambda world, a: world.set(a, Weighted()),
    "spawn_batch": lambda world, a: world.spawn_batch(2, Weighted()),
    "set_batch": lambda world, a: world.set_batch([a], Weighted()),
    "clone": lambda world, a: world.clone(a, Weighted()),
    "get": lambda world, a: world.get(a, Weighted),
    "get_batch": lambda world, a: world.get_batch([a], Weighted),
    "touch": lambda world, a: world.touch(a, Weighted),
    "remove": lambda world, a: world.remove(a, Weighted),
    "emit": lambda world, a: world.emit(Weighted()),
    "trigger": lambda world, a: world.trigger(a, Weighted()),
    "unrelate an instance": lambda world, a: world.unrelate(a, Weighted(), a),
    "edge of an instance": lambda world, a: world.edge(a, Weighted(), a),
    "edge without fields": lambda world, a: world.edge(a, Bare, a),
    "edge of a component": lambda world, a: world.try_edge(a, Plain, a),
    "relate a component": lambda world, a: world.relate(a, Plain(), a),
}


@pytest.mark.parametrize("misuse", MISUSES)
def test_a_misused_relation_is_refused(world, misuse):
    a = world.spawn()
    world.relate(a, Weighted(2.0), a)
    with pytest.raises(TypeError, match=r"Weighted|Bare|Plain") as caught:
        MISUSES[misuse](world, a)
    assert isinstance(caught.value, EcsError)
    assert (len(world), world.edge(a, Weighted, a).weight) == (1, 2.0)

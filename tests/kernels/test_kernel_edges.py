"""Kernels that follow relations, and read and assign the values on edges."""

import numpy as np
import pytest

from ecsreact import (
    ChildOf,
    Component,
    DeadEntityError,
    Entity,
    MissingComponentError,
    OnChanged,
    Relation,
    This,
    Vec2,
    World,
    kernel,
)


class Town(Component):
    size: int = 0


class Road(Relation):
    load: float = 0.0
    name: str = ""
    bend: Vec2 = Vec2(0, 0)


class Treaty(Relation, symmetric=True):
    trust: int = 0


class Toll(Relation, frozen=True):
    price: int = 0


@kernel
def survey(me: This, world: World, entity: Entity, found: np.ndarray) -> None:
    found[0] = world.has(entity, Road)
    first = world.target(entity, Road)
    found[1] = 0 if first is None else first
    targets, sources = world.targets(entity, Road), world.sources(Road, target=entity)
    for at, target in enumerate(targets):
        found[2 + at] = target
    for at, source in enumerate(sources):
        found[6 + at] = source


@kernel
def travel(me: This, world: World, load: float) -> None:
    for target in world.targets(me, Road):
        road = world.edge(me, Road, target)
        road.load += load
        road.bend += Vec2(0, load)


@kernel
def negotiate(me: This, town: Town, world: World) -> None:
    for other in world.targets(me, Treaty):
        mine, theirs = world.edge(me, Treaty, other), world.edge(other, Treaty, me)
        mine.trust += town.size
        town.size = theirs.trust


@kernel
def ask_price(town: Town, world: World, source: Entity, target: Entity) -> None:
    toll = world.try_edge(source, Toll, target)
    town.size = -1 if toll is None else toll.price
    town.size += world.edge(source, Toll, target).price


def towns(world, *sizes):
    return [world.spawn(Town(size)) for size in sizes]


def test_it_finds_the_ends_of_edges_in_link_order(world):
    a, b, c, d = ids = towns(world, 0, 0, 0, 0)
    for source, target in [(a, d), (a, b), (c, b), (b, b), (a, c), (d, a)]:
        world.relate(source, Road, target)
    world.unrelate(d, Road)
    for entity in ids:
        compiled, plain = np.zeros(10, np.int64), np.zeros(10, np.int64)
        world.query(Town).among([a]).run(survey, world, entity, compiled)
        survey(a, world, entity, plain)
        assert compiled.tolist() == plain.tolist()
    with pytest.raises(DeadEntityError, match="entity -5 is not alive"):
        world.query(Town).run(survey, world, -5, compiled)


def test_results_outlast_later_lookups_however_long_they_are(world):
    @kernel
    def count_family(me: This, town: Town, world: World) -> None:
        for child in world.sources(ChildOf, me):
            town.size += child + len(world.sources(ChildOf, child))

    root, *children = world.spawn_batch(5000, Town()).tolist()
    for child in children[:-10]:
        world.relate(child, ChildOf, root)
    for grandchild in children[-10:]:
        world.relate(grandchild, ChildOf, children[0])
    world.query(Town).among([children[0], root]).run(count_family, world)
    assert world.get(root, Town).size == sum(children[:-10]) + 10
    assert world.get(children[0], Town).size == sum(children[-10:])


def test_an_assignment_to_an_edge_is_one_tracked_change(world, published):
    a, b = towns(world, 0, 0)
    world.relate(a, Road(1.0, "high"), b)
    changes = world.subscribe_relation(Road)
    heard = []

    def note(event):
        heard.append((event.old.load, event.value.load, world.edge(a, Road, b).load))

    with world.observe(OnChanged, Road, note):
        world.query(Town).run(travel, world, 0.0)
        assert not published(changes)
        world.query(Town).run(travel, world, 2.0)
    assert heard == [(1, 3, 3)]
    assert [change[1:] for change in published(changes)] == [
        (a, Road(1.0, "high"), Road(3.0, "high", Vec2(0, 2)))
    ]


def test_both_directions_of_a_symmetric_edge_change_at_once():
    def negotiated(run):
        world = World()
        a, b, c = ids = towns(world, 1, 10, 100)
        for source, target in [(b, a), (b, c), (c, c)]:
            world.relate(source, Treaty, target)
        changes = world.subscribe_relation(Treaty)
        run(world, world.query(Town).among(ids))
        world.tick()
        edges = [(one, other) for one in ids for other in world.targets(one, Treaty)]
        return (
            [world.edge(one, Treaty, other).trust for one, other in edges],
            [world.get(entity, Town).size for entity in ids],
            sorted((change.entity, change.value.trust) for change in changes.drain()),
        )

    compiled = negotiated(lambda world, rows: rows.run(negotiate, world))
    assert compiled == negotiated(lambda world, rows: [negotiate(*row, world) for row in rows])
    assert compiled[0] == [11, 11, 111, 111, 111]


def test_inside_a_callback_it_starts_from_an_edges_queued_value(world, inside):
    a, b = towns(world, 1, 0)
    world.relate(a, Treaty(5), b)
    heard = []

    def act():
        world.relate(b, Treaty(50), a)
        world.query(Town).among([a]).run(negotiate, world)
        return world.edge(a, Treaty, b).trust

    with world.observe(OnChanged, Treaty, lambda e: heard.append((e.old.trust, e.value.trust))):
        assert inside(act) == 51
    assert heard == [(5, 50), (5, 50), (50, 51), (50, 51)]


def test_an_absent_edge_is_none_or_an_error(world):
    a, b = towns(world, 0, 0)
    world.relate(a, Toll(3), b)
    rows = world.query(Town).among([a])
    rows.run(ask_price, world, a, b)
    assert world.get(a, Town).size == 6
    for source, target, error in [(b, a, MissingComponentError), (a, 2**40, DeadEntityError)]:
        world.get(a, Town).size = 0
        with pytest.raises(error) as compiled:
            rows.run(ask_price, world, source, target)
        with pytest.raises(error) as plain:
            world.edge(source, Toll, target)
        assert str(compiled.value) == str(plain.value)
        assert world.get(a, Town).size == -1


def follows_a_component(me: This, world: World) -> None:
    world.targets(me, Town)


def reads_an_edge_with_no_fields(me: This, world: World) -> None:
    world.edge(me, ChildOf, me)


def assigns_to_a_frozen_edge(me: This, world: World) -> None:
    world.edge(me, Toll, me).price = 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (follows_a_component, "edges need a subclass of Relation"),
        (reads_an_edge_with_no_fields, "ChildOf has no fields"),
        (assigns_to_a_frozen_edge, "it is frozen"),
    ],
)
def test_a_wrong_use_of_a_relation_does_not_compile(world, function, message):
    with pytest.raises(TypeError, match=message):
        world.query().run(kernel(function), world)

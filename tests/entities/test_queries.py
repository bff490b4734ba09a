"""Which entities a query matches, and loops over a changing world."""

from itertools import combinations

import numpy as np
import pytest

from components import Burning, Frozen, Health, Position, Velocity
from ecsreact import Abstract, Disabled, col

PARTS = {
    "P": Position(),
    "V": Velocity(),
    "F": Frozen,
    "B": Burning,
    "D": Disabled,
    "A": Abstract,
}


def visible(has):
    return "D" not in has and "A" not in has


# Each query, with the rule that it stands for over the letters of PARTS.
RULES = {
    "nothing": (lambda w: w.query(), visible),
    "two": (lambda w: w.query(Position, Velocity), lambda s: visible(s) and {"P", "V"} <= s),
    "having": (
        lambda w: w.query().having(Frozen, Position),
        lambda s: visible(s) and {"F", "P"} <= s,
    ),
    "without": (
        lambda w: w.query(Position).without(Frozen, Velocity),
        lambda s: visible(s) and s & {"P", "F", "V"} == {"P"},
    ),
    "any_of": (
        lambda w: w.query().any_of(Frozen, Velocity),
        lambda s: visible(s) and s & {"F", "V"},
    ),
    "any_of-twice": (
        lambda w: w.query().any_of(Frozen, Burning).any_of(Position, Velocity),
        lambda s: visible(s) and s & {"F", "B"} and s & {"P", "V"},
    ),
    "optional": (lambda w: w.query(Position).optional(Velocity), lambda s: visible(s) and "P" in s),
    "contradiction": (lambda w: w.query(Position).without(Position), lambda s: False),
    "unused-type": (lambda w: w.query(Health), lambda s: False),
    "including-one": (lambda w: w.query().including(Disabled), lambda s: "A" not in s),
    "including-both": (
        lambda w: w.query(Position).including(Disabled, Abstract),
        lambda s: "P" in s,
    ),
    "having-hidden": (lambda w: w.query().having(Abstract), lambda s: s & {"A", "D"} == {"A"}),
    "any_of-hidden": (
        lambda w: w.query().any_of(Disabled, Frozen),
        lambda s: "A" not in s and s & {"D", "F"},
    ),
    "where": (
        lambda w: w.query().where(col(Position).x == 0),
        lambda s: visible(s) and "P" in s,
    ),
}


@pytest.mark.parametrize(("build", "rule"), RULES.values(), ids=RULES)
def test_a_query_built_before_its_tables_matches_by_its_rule(world, build, rule):
    query = build(world)
    assert len(query) == 0
    letters = {
        world.spawn(*(PARTS[letter] for letter in chosen)): set(chosen)
        for count in range(len(PARTS) + 1)
        for chosen in combinations(PARTS, count)
    }
    expected = {entity for entity, has in letters.items() if rule(has)}
    visited = [row[0] for row in query]
    assert sorted(visited) == sorted(expected)
    assert query.entities().tolist() == visited == build(world).entities().tolist()
    assert query.entities().dtype == np.int64
    assert len(query) == len(expected)
    assert {entity for entity in letters if entity in query} == expected


def test_a_query_drops_an_entity_that_loses_a_component(world, take_away):
    entity = world.spawn(Position())
    query = world.query(Position)
    assert entity in query
    take_away(world, entity, Position)
    assert (entity in query, len(query), list(query)) == (False, 0, [])


def test_builders_leave_the_query_as_it_was(world):
    entity = world.spawn(Position(1))
    query = world.query(Position)
    query.having(Frozen), query.without(Position), query.any_of(Frozen), query.optional(Health)
    query.where(col(Position).x > 5), query.including(Disabled)
    world.spawn(Position(), Disabled)
    assert list(query) == [(entity, Position(1))]


def test_a_row_is_the_entity_then_the_types_in_the_order_asked(world, sort):
    entity = world.spawn(sort[0], Health(1), Velocity(2))
    query = world.query(Velocity, type(sort[0]), Health)
    assert list(query) == [query.single()] == [(entity, Velocity(2), sort[0], Health(1))]
    assert list(world.query()) == [(entity,)]


def test_optional_items_are_live_or_none(world):
    bare, hurt = world.spawn(Position()), world.spawn(Position(), Health(5))
    query = world.query(Position).optional(Health).optional(Velocity)
    rows = {entity: rest for entity, _, *rest in query}
    assert rows == {bare: [None, None], hurt: [Health(5), None]}
    rows[hurt][0].current = 6
    assert world.get(hurt, Health).current == 6


@pytest.mark.parametrize("keep", [lambda row: row, lambda row: (row[0], row[1])])
def test_rows_and_handles_kept_from_a_loop_stay_with_their_entities(world, keep):
    expected = [(world.spawn(Health(n)), Health(n)) for n in range(9)]
    kept = [keep(row) for row in world.query(Health) if row[1].current % 3 == 0]
    assert sum(health.current for _, health in world.query(Health)) == sum(range(9))
    assert kept == expected[::3]


def test_loops_over_one_query_nest(world):
    ids = world.spawn_batch(3, Position()).tolist()
    query = world.query(Position)
    assert [(a, b) for a, _ in query for b, _ in query] == [(a, b) for a in ids for b in ids]


def test_hidden_entities_are_still_there_for_calls_by_id(world):
    entity = world.spawn(Position(1), Disabled, Abstract)
    assert (list(world), len(world), world.get(entity, Position).x) == ([entity], 1, 1)
    world.remove(entity, Disabled, Abstract)
    assert entity in world.query(Position)


def test_selecting_a_tag_points_to_having(world, refused):
    with refused(TypeError, match=r"Frozen.*having"):
        world.query(Position, Frozen)


@pytest.mark.parametrize("count", [0, 2])
def test_single_needs_exactly_one_row(world, refused, count):
    world.spawn_batch(count, Position())
    with refused(LookupError):
        world.query(Position).single()


@pytest.fixture
def crowd(world):
    """Ten entities in two tables, in row order, each with its own id as its health."""
    for extras in ([], [Velocity()]):
        for entity in world.spawn_batch(5, *extras):
            world.add(entity, Health(entity))
    return world.query(Health).entities().tolist()


EXITS = {
    "despawn": lambda world, entity: world.despawn(entity),
    "despawn_batch": lambda world, entity: world.despawn_batch([entity]),
    "remove": lambda world, entity: world.remove(entity, Health),
    "excluded-tag": lambda world, entity: world.add(entity, Frozen),
    "hide": lambda world, entity: world.add(entity, Disabled),
    "condition": lambda world, entity: world.set(entity, Health(-1)),
}


@pytest.mark.parametrize("leave", EXITS.values(), ids=EXITS)
@pytest.mark.parametrize("victims", [[2], [0], [3], [4], [7], [0, 2, 3, 9]], ids=str)
def test_no_survivor_is_skipped_or_repeated_when_others_leave(world, crowd, leave, victims):
    query = world.query(Health).without(Frozen)
    if leave is EXITS["condition"]:
        query = query.where(col(Health).current > 0)
    visited = []
    for entity, health in query:
        visited.append(health.current)
        if entity == crowd[2]:
            for victim in victims:
                leave(world, crowd[victim])
    assert visited == [e for turn, e in enumerate(crowd) if turn <= 2 or turn not in victims]


def test_a_loop_visits_once_the_entities_that_move_between_matching_tables(world, crowd):
    visited = []
    for entity, health in world.query(Health):
        world.set(entity, Velocity())
        world.add(crowd[-1], Burning)
        visited.append(health.current)
    assert visited == crowd


def test_a_loop_does_not_visit_entities_that_begin_to_match(world, crowd):
    outsider, weak = world.spawn(), world.spawn(Health(-1))
    visited = []
    for entity, _ in world.query(Health).where(col(Health).current > 0):
        visited.append(entity)
        world.despawn(entity)
        world.spawn(Health())
        world.set_batch([outsider, weak], Health())
    assert visited == crowd


def test_a_loop_visits_an_entity_that_left_and_returned_before_its_turn(world, crowd):
    visited = []
    for entity, health in world.query(Health):
        visited.append(health.current)
        if entity == crowd[0]:
            world.remove(crowd[3], Health)
            world.add(crowd[3], Health(crowd[3]))
    assert visited == crowd


def test_a_loop_sees_an_optional_component_added_before_its_turn(world, crowd):
    rows = iter(world.query(Health).optional(Position))
    next(rows)
    world.add(crowd[1], Position(4))
    assert next(rows) == (crowd[1], Health(crowd[1]), Position(4))


def test_clear_ends_a_loop(world, crowd):
    rows = iter(world.query(Health))
    next(rows)
    world.clear()
    world.spawn_batch(len(crowd), Health())
    assert list(rows) == []

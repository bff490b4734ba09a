"""`where` and `col`."""

import math
import operator

import numpy as np
import pytest

from components import Box, Frozen, Health, Label, Mood, Natives, Position, Team, declare
from ecsreact import col

COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt]
Temper = declare("Temper", {"mood": Mood})


def matching(world, *conditions):
    query = world.query().where(*conditions)
    found = query.entities().tolist()
    assert found == [entity for (entity,) in query]
    assert len(query) == len(found)
    assert {entity for entity in world if entity in query} == set(found)
    return set(found)


@pytest.mark.parametrize("compare", COMPARISONS)
@pytest.mark.parametrize(
    ("kind", "name", "values", "constants"),
    [
        (Natives, "double", [-math.inf, -0.0, 1.5, math.nan], [0, 1.5, math.nan, np.float32(1)]),
        (Natives, "single", [-1.0, 0.5, 2.0], [0.5, 1]),
        (Natives, "whole", [-(2**63), 0, 2**53, 2**53 + 1], [0, 2**53 + 1, np.int8(0)]),
        (Natives, "whole", [0, 1, 2], [0.5, 1.0, math.inf, 2**70]),
        (Natives, "int8", [-128, 0, 127], [-128, 127, 1000]),
        (Natives, "uint8", [0, 200, 255], [-1, 200, 256]),
        (Natives, "uint64", [0, 2**63, 2**64 - 1], [2**63, 2**64 - 2]),
        (Natives, "flag", [False, True], [False, True]),
        (Natives, "team", list(Team), list(Team)),
        (Natives, "target", [1, 2, 3], [2]),
        (Label, "text", ["", "a", "b", "é", "🦀"], ["", "b", "é"]),
    ],
)
def test_a_condition_compares_as_python_does(world, compare, kind, name, values, constants):
    held = {world.spawn(kind(**{name: value})): value for value in values}
    world.spawn(Health())
    for constant in constants:
        expected = {entity for entity, value in held.items() if compare(value, constant)}
        assert matching(world, compare(getattr(col(kind), name), constant)) == expected


@pytest.mark.parametrize(
    ("kind", "name", "constant", "other"),
    [(Natives, "owner", None, 7), (Temper, "mood", Mood.CALM, Mood.ANGRY)],
)
def test_none_and_enum_members_are_constants(world, kind, name, constant, other):
    equal, unequal = (world.spawn(kind(**{name: value})) for value in (constant, other))
    assert matching(world, getattr(col(kind), name) == constant) == {equal}
    assert matching(world, getattr(col(kind), name) != constant) == {unequal}


def test_conditions_combine(world):
    e = [world.spawn(Health(n), Position(-n)) for n in range(5)]
    current, x = col(Health).current, col(Position).x
    assert matching(world, (current > 0) & (x > -3)) == {e[1], e[2]}
    assert matching(world, current > 0, x > -3) == {e[1], e[2]}
    assert matching(world, (current == 0) | (x == -4)) == {e[0], e[4]}
    assert matching(world, ~((current < 2) | (current > 2))) == {e[2]}
    assert matching(world, operator.lt(3, current)) == {e[4]}
    assert world.query().where(current > 0).where(x > -2).single() == (e[1],)


def test_a_condition_requires_its_components_under_not_and_or(world):
    both = world.spawn(Health(1), Position())
    world.spawn(Position())
    assert matching(world, ~(col(Health).current == 0)) == {both}
    assert matching(world, (col(Health).current == 0) | (col(Position).x == 0)) == {both}


def test_a_condition_sees_every_write_at_once(world, write):
    entity = world.spawn(Health(10))
    dying = world.query(Health).where(col(Health).current <= 0)
    assert len(dying) == 0
    write(world, entity, Health(0))
    assert dying.single() == (entity, Health(0))


def test_a_condition_narrows_columns(world):
    ids = [world.spawn(Health(n), *[Frozen][: n % 2]) for n in range(6)]
    query = world.query(Health).where(col(Health).current >= 3)
    assert sorted(query.to_dict()["Health.current"]) == [3, 4, 5]
    with query.columns() as (_, health):
        health.current *= -1
    assert world.get_batch(ids, Health).current.tolist() == [0, 1, 2, -3, -4, -5]


def test_a_str_field_that_holds_something_else_matches_no_text(world):
    named = world.spawn(Label("a"))
    world.spawn(Label(None))
    assert matching(world, col(Label).text == "a") == {named}


@pytest.mark.parametrize(
    "build",
    [
        lambda x: (x > 0) and (x < 5),
        lambda x: (x > 0) or (x < 5),
        lambda x: not (x > 0),
        lambda x: 0 < x < 5,
        lambda x: True,
        lambda x: np.True_,
        lambda x: "x > 0",
        lambda x: x,
        lambda x: x > "five",
        lambda x: x > col(Position).y,
        lambda x: col(Label).text == 5,
        lambda x: col(Box).content == [1],
        lambda x: col(Frozen).x > 0,
    ],
)
def test_what_is_not_a_condition_is_refused(world, refused, build):
    with refused(TypeError):
        world.query(Position).where(build(col(Position).x))


def test_a_misspelt_field_is_named(refused):
    with refused(AttributeError, match=r"Health.*curent|curent.*Health"):
        col(Health).curent

"""`Index.to_dict` and `Index.to_arrow`: a row for each key, in ascending order."""

import enum
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ecsreact import Component, EcsError, Entity, IVec2, Vec2, col, f32, u8, u64


class Stage(enum.IntEnum):
    WELL = 0
    ILL = 1


class Suit(enum.Enum):
    CLUBS = "c"
    HEARTS = "h"


class Person(Component):
    district: u8 = 0
    stage: Stage = Stage.WELL
    age: f32 = 0.0
    name: str | None = None
    boss: Entity | None = None
    home: IVec2 = IVec2(0, 0)
    savings: int = 0
    steps: u64 = 0
    badge: object = None


def lists(index):
    return {name: column.tolist() for name, column in index.to_dict().items()}


def spawn_each(world, field, values):
    return [world.spawn(Person(**{field: value})) for value in values]


def test_a_table_has_the_key_fields_then_count_then_sum(world):
    index = world.index(col(Person).district, col(Person).stage, sum=col(Person).age)
    for district, stage, age in [(2, 0, 1.5), (1, 1, 2), (2, 0, 3), (1, 0, 4), (0, 1, 5)]:
        last = world.spawn(Person(district, Stage(stage), age))
    assert index.count((0, Stage.ILL)) == 1
    world.despawn(last)
    assert list(lists(index).items()) == [
        ("Person.district", [1, 1, 2]),
        ("Person.stage", [0, 1, 0]),
        ("count", [1, 1, 2]),
        ("sum", [4.0, 2.0, 4.5]),
    ]
    assert pd.DataFrame(index.to_dict()).dtypes.tolist() == ["uint8", "int64", "int64", "float64"]
    assert index.to_arrow().to_pydict() == lists(index) | {"Person.stage": ["WELL", "ILL", "WELL"]}


def test_key_columns_are_named_and_typed_as_a_querys_even_with_no_rows(world):
    person = col(Person)
    index = world.index(person.stage, person.name, person.boss, person.home, sum=person.savings)
    empty, empty_arrow = index.to_dict(), index.to_arrow()
    world.spawn(Person(name="Ada"))
    of_query = world.query(Person).to_dict()
    for name in list(empty)[:-2]:
        assert empty[name].dtype == of_query[name].dtype
        assert index.to_dict()[name].tolist() == of_query[name].tolist()
    assert pa.concat_tables([empty_arrow, index.to_arrow()]).to_pylist() == [
        {
            "Person.stage": "WELL",
            "Person.name": "Ada",
            "Person.boss": None,
            "Person.home.x": 0,
            "Person.home.y": 0,
            "count": 1,
            "sum": 0,
        }
    ]


def test_vectors_are_ordered_as_tuples(world):
    spawn_each(world, "home", [(1, -1), (0, 5), (1, -2), (0, 5)])
    expected = {"Person.home.x": [0, 1, 1], "Person.home.y": [5, -2, -1], "count": [2, 1, 1]}
    assert lists(world.index(col(Person).home)) == expected
    beside_text = world.index(col(Person).name, col(Person).home)
    assert lists(beside_text) == {"Person.name": [None] * 3} | expected
    by_function = world.index(Person, key=lambda person: Vec2(*person.home))
    assert lists(by_function)["key"] == [(0, 5), (1, -2), (1, -1)]


def test_none_comes_first(world):
    spawn_each(world, "name", ["b", None, "a", "b"])
    assert lists(world.index(col(Person).name)) == {
        "Person.name": [None, "a", "b"],
        "count": [1, 1, 2],
    }


def test_each_nan_is_a_last_row_in_the_order_of_the_ids(world):
    index = world.index(col(Person).age, sum=col(Person).savings)
    ids = [
        world.spawn(Person(age=age, savings=at)) for at, age in enumerate([9, math.nan, 2, -0.0])
    ]
    assert len(index) == 4
    world.get(ids[0], Person).age = math.nan
    assert repr(lists(index)["Person.age"]) == "[0.0, 2.0, nan, nan]"
    assert lists(index)["sum"] == [3, 2, 0, 1]


@pytest.mark.parametrize(
    "badges",
    [["a", 1, 2.5], [Suit.HEARTS, Suit.CLUBS], [frozenset("b"), frozenset("a")]],
    ids=["mixed", "enum", "sets"],
)
def test_keys_with_no_order_come_by_their_lowest_ids_however_they_got_there(world, badges):
    index = world.index(col(Person).badge)
    ids = spawn_each(world, "badge", reversed(badges))
    assert len(index) == len(badges)
    for entity, badge in zip(ids, badges, strict=True):
        world.get(entity, Person).badge = badge
    assert lists(index)["Person.badge"] == badges


@pytest.mark.parametrize(
    ("key", "dtype", "keys", "in_arrow"),
    [
        (lambda person: -person.district, np.int64, [-2, -1], [-2, -1]),
        (lambda person: person.district > 1, np.bool_, [False, True], [False, True]),
        (lambda person: "xba"[person.district], object, ["a", "b"], ["a", "b"]),
        (lambda person: (0, person.district), object, [(0, 1), (0, 2)], [[0, 1], [0, 2]]),
        (lambda person: Stage(2 - person.district), object, list(Stage), ["WELL", "ILL"]),
    ],
    ids=["int", "bool", "text", "tuple", "enum"],
)
def test_a_key_function_has_one_column(world, key, dtype, keys, in_arrow):
    spawn_each(world, "district", [2, 1])
    index = world.index(Person, key=key)
    assert lists(index) == {"key": keys, "count": [1, 1]}
    assert index.to_dict()["key"].dtype == dtype
    assert index.to_arrow().to_pydict() == {"key": in_arrow, "count": [1, 1]}


def test_keys_that_arrow_cannot_hold_are_refused(world):
    spawn_each(world, "badge", ["a", 1])
    for index in world.index(col(Person).badge), world.index(Person, key=lambda p: p.badge):
        with pytest.raises(EcsError, match=r"use to_dict\(\)"):
            index.to_arrow()


@pytest.mark.parametrize(("field", "largest"), [("savings", 2**63 - 1), ("steps", 2**64 - 1)])
def test_a_sum_beyond_64_bits_is_exact_in_a_dict_and_refused_in_arrow(world, field, largest):
    index = world.index(col(Person).district, sum=getattr(col(Person), field))
    spawn_each(world, field, [largest])
    assert index.to_arrow()["sum"].to_pylist() == [largest]
    spawn_each(world, field, [1])
    assert lists(index)["sum"] == [largest + 1]
    with pytest.raises(OverflowError, match=rf"Person.{field}.*use to_dict\(\)"):
        index.to_arrow()


def test_a_field_named_twice_has_one_column(world):
    spawn_each(world, "home", [(1, 2)])
    index = world.index(col(Person).home, col(Person).home.x)
    assert lists(index) == {"Person.home.x": [1], "Person.home.y": [2], "count": [1]}


@pytest.mark.filterwarnings("ignore::ecsreact.EcsWarning")
def test_two_types_that_give_one_name_are_refused(world):
    namesake = type("Person", (Component,), {"__annotations__": {"district": int}})
    with pytest.raises(EcsError, match=r"give the name Person\.district"):
        world.index(col(Person).district, col(namesake).district).to_dict()

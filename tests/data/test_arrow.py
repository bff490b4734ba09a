"""`to_arrow()` gives typed tables, with nulls, that other libraries take as they are."""

import enum
import math
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ecsreact import (
    ChildOf,
    Component,
    EcsError,
    Entity,
    IVec3,
    Tag,
    Vec2,
    World,
    arrays,
    f32,
    u8,
    u64,
)

NAMES = pa.dictionary(pa.int32(), pa.string())


class Stage(enum.IntEnum):
    WELL = 7
    ILL = -2


class Colour(enum.Enum):
    RED = "r"
    BLUE = "b"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Mode(enum.IntFlag):
    FAST = 1
    SAFE = 2


@dataclass
class Item:
    name: str
    colour: Colour | None = None


@dataclass
class HeavyItem(Item):
    weight: float = 1.0


@dataclass
class Tree:
    branches: list["Tree"]


class Span(NamedTuple):
    start: int
    end: float


class Person(Component):
    name: str | None = None
    age: u8 = 0
    stage: Stage = Stage.WELL
    friend: Entity | None = None


class Job(Component):
    pay: float = 0.0
    colour: Colour = Colour.RED


def holding(annotation):
    class Box(Component):
        held: annotation

    return Box


def table_of(cls, *values):
    world = World()
    for value in values:
        world.spawn(cls(value))
    return world.query(cls).to_arrow()


MOMENT = datetime(2024, 2, 29, 12, 30, 1, 5)
ITEM = pa.struct({"name": pa.string(), "colour": NAMES})
CASES = [
    (float, 1.5, pa.float64(), 1.5),
    (f32, 0.5, pa.float32(), 0.5),
    (u64, 2**64 - 1, pa.uint64(), 2**64 - 1),
    (bool, False, pa.bool_(), False),
    (Entity, 5, pa.int64(), 5),
    (Entity | None, None, pa.int64(), None),
    (Stage, Stage.ILL, NAMES, "ILL"),
    (Stage | None, Stage.ILL, NAMES, "ILL"),
    (Colour, Colour.BLUE, NAMES, "BLUE"),
    (Access, Access.READ | Access.WRITE, NAMES, "READ|WRITE"),
    (Access, Access(0), NAMES, ""),
    (int | None, 2**62 + 1, pa.int64(), 2**62 + 1),
    (u8 | None, np.int64(3), pa.uint8(), 3),
    (f32 | None, 2, pa.float32(), 2.0),
    (bool | None, np.True_, pa.bool_(), True),
    (int | float, 3, pa.float64(), 3.0),
    (str, "é", pa.string(), "é"),
    (str | None, None, pa.string(), None),
    (bytes, b"\0", pa.binary(), b"\0"),
    (Literal["a", "b", None], "b", pa.string(), "b"),
    (datetime, MOMENT, pa.timestamp("us"), MOMENT),
    (date, MOMENT.date(), pa.date32(), MOMENT.date()),
    (time, MOMENT.time(), pa.time64("us"), MOMENT.time()),
    (timedelta, timedelta(1, 2, 3), pa.duration("us"), timedelta(1, 2, 3)),
    (list[Entity], [3, 4], pa.list_(pa.int64()), [3, 4]),
    (list[Colour], [Colour.BLUE], pa.list_(NAMES), ["BLUE"]),
    (tuple[float, float], (1, 2.5), pa.list_(pa.float64()), [1.0, 2.5]),
    (frozenset[int], frozenset({8, 1}), pa.list_(pa.int64()), [1, 8]),
    (dict[str, int], {"b": 1, "a": 2}, pa.map_(pa.string(), pa.int64()), [("b", 1), ("a", 2)]),
    (tuple[str, int], ("a", 1), pa.struct({"0": pa.string(), "1": pa.int64()}), {"0": "a", "1": 1}),
    (
        Span,
        Span(1, 2),
        pa.struct({"start": pa.int64(), "end": pa.float64()}),
        {"start": 1, "end": 2},
    ),
    (Item | None, Item("axe", Colour.RED), ITEM, {"name": "axe", "colour": "RED"}),
    (list[Item], [Item("axe")], pa.list_(ITEM), [{"name": "axe", "colour": None}]),
]


@pytest.mark.parametrize(("annotation", "value", "arrow_type", "cell"), CASES, ids=str)
def test_a_column_has_the_type_of_its_annotation(annotation, value, arrow_type, cell, tmp_path):
    cls = holding(annotation)
    table = pa.concat_tables([table_of(cls), table_of(cls, value)])
    table.validate(full=True)
    assert table["Box.held"].type == arrow_type
    assert table["Box.held"].to_pylist() == [cell]
    pq.write_table(table, tmp_path / "table.parquet")
    read = pq.read_table(tmp_path / "table.parquet")
    assert read.to_pylist() == table.to_pylist()
    assert pl.DataFrame(table)["Box.held"].dtype != pl.Object
    assert table.to_pandas().shape == (1, 2)


def test_an_absent_optional_component_is_null(world):
    ada = world.spawn(Person("Ada", 36))
    bob = world.spawn(Person(None, 0, Stage.ILL, ada), Job(0.0, Colour.BLUE))
    table = world.query(Person).optional(Job).to_arrow().sort_by("entity")
    assert table.column_names == list(world.query(Person, Job).to_dict())
    expected = {
        "entity": [ada, bob],
        "Person.name": ["Ada", None],
        "Person.age": [36, 0],
        "Person.stage": ["WELL", "ILL"],
        "Person.friend": [None, ada],
        "Job.pay": [None, 0.0],
        "Job.colour": [None, "BLUE"],
    }
    assert table.to_pydict() == expected
    assert pl.DataFrame(table).to_dict(as_series=False) == expected
    frame = table.to_pandas()
    assert list(frame["Job.colour"].cat.categories) == ["RED", "BLUE"]
    assert frame["Job.pay"].isna().tolist() == [True, False]


def test_the_changes_of_all_ticks_concatenate_with_nulls_for_blank_cells(world, tmp_path):
    subscription = world.subscribe(Person)
    tables = []

    def drain():
        world.tick()
        changes = subscription.drain()
        tables.append(changes.to_arrow())
        assert tables[-1].column_names == list(changes.to_dict())

    drain()
    ada = world.spawn(Person())
    drain()
    world.set(ada, Person("Ada", 1, Stage.ILL))
    drain()
    world.despawn(ada)
    drain()
    table = pa.concat_tables(tables)
    found = table.to_pydict()
    assert found["kind"] == ["COMPONENT_ADDED", "VALUE_CHANGED", "COMPONENT_REMOVED"]
    assert found["related"] == [None] * 3
    assert (found["old.age"], found["value.age"]) == ([None, 0, 1], [0, 1, None])
    assert found["old.stage"] == [None, "WELL", "ILL"]
    assert found["value.name"] == [None, "Ada", None]
    pq.write_table(table, tmp_path / "log.parquet")
    read = pq.read_table(tmp_path / "log.parquet")
    assert (read.schema, read.to_pydict()) == (table.schema, found)
    assert pl.concat(map(pl.DataFrame, tables)).to_dict(as_series=False) == found


def test_the_columns_of_changes_know_their_blank_cells(world):
    gone = world.spawn(Person(age=3))
    subscription = world.subscribe(Person, existing=False)
    world.despawn(gone)
    world.spawn(Person(age=0))
    world.tick()
    changes = subscription.drain()
    assert changes.values.to_arrow()["age"].to_pylist() == [None, 0]
    assert changes.old.to_arrow()["stage"].to_pylist() == ["WELL", None]
    assert changes[1:].old.to_arrow()["age"].to_pylist() == [None]


def test_changes_without_values_have_the_four_common_columns(world):
    class Frozen(Tag): ...

    subscriptions = [
        world.subscribe_relation(ChildOf),
        world.subscribe_tag(Frozen),
        world.subscribe_entity_lifecycle(),
    ]
    parent, child = world.spawn(), world.spawn(Frozen)
    world.relate(child, ChildOf, parent)
    world.tick()
    table = pa.concat_tables(each.drain().to_arrow() for each in subscriptions)
    assert table.column_names == ["entity", "kind", "tick", "related"]
    assert table["related"].to_pylist() == [parent, None, None, None]
    assert table["kind"].to_pylist()[:3] == ["RELATION_LINKED", "TAG_ADDED", "ENTITY_CREATED"]


def test_later_writes_do_not_alter_a_table(world):
    ids = world.spawn_batch(2, Job(1.0))
    tables = [world.get_batch(ids, Job).to_arrow()]
    with world.query(Job).columns(write=Job) as (_, job):
        tables.append(job.to_arrow())
        job.pay += 1
    assert pa.concat_tables(tables)["pay"].to_pylist() == [1.0] * 4


def test_a_table_can_be_spawned_again(world):
    people = [Person("Ada", 36, Stage.ILL, 9), Person()]
    table = world.get_batch([world.spawn(each) for each in people], Person).to_arrow()
    ids = world.spawn_batch(
        2, arrays(Person, **dict(zip(table.column_names, table.columns, strict=True)))
    )
    assert [world.get(each, Person) for each in ids] == people


@pytest.mark.parametrize("flags", [Access(0), Access(3), Mode(0), Mode(8), Mode(9)], ids=repr)
def test_any_combination_of_flags_is_read_back(world, flags):
    cls = holding(type(flags) | None)
    ids = world.spawn_batch(2, arrays(cls, held=table_of(cls, flags, None)["Box.held"]))
    assert world.get(ids[0], cls).held is flags
    assert world.get(ids[1], cls).held is None


@pytest.mark.parametrize("text", ["3", "8", "READ|", "READ|2", "RUN"])
def test_text_that_names_no_flags_is_refused(world, text):
    with pytest.raises(EcsError, match="is no Access"):
        world.spawn_batch(1, arrays(holding(Access), held=[text]))


@pytest.mark.parametrize("annotation", [datetime, date, timedelta, int])
def test_the_missing_values_of_pandas_are_nulls(annotation):
    assert table_of(holding(annotation | None), pd.NaT, pd.NA)["Box.held"].null_count == 2


def test_a_plain_component_is_one_column(world):
    world.spawn(Item("axe"))
    cells = world.query(Item).to_arrow()["Item.object"].to_pylist()
    assert cells == [{"name": "axe", "colour": None}]


@pytest.mark.parametrize("annotation", [float, float | None])
def test_nan_is_not_a_null(annotation):
    assert math.isnan(table_of(holding(annotation), math.nan)["Box.held"][0].as_py())


def test_a_moment_with_a_zone_is_given_in_utc():
    moment = MOMENT.replace(tzinfo=timezone(timedelta(hours=2)))
    cell = table_of(holding(datetime), moment)["Box.held"][0].as_py()
    assert cell.replace(tzinfo=UTC) == moment


@pytest.mark.parametrize(
    "annotation", [object, Any, list, list[Any], int | str, Decimal, np.ndarray, Tree], ids=str
)
def test_an_annotation_with_no_arrow_type_is_refused_even_with_no_rows(annotation):
    with pytest.raises(TypeError, match=r"Box\.held cannot be an Arrow column.*to_dict") as caught:
        table_of(holding(annotation))
    assert isinstance(caught.value, EcsError)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (str, b"bytes"),
        (str, "\ud800"),
        (int | None, 1.5),
        (int | None, 2**63),
        (u8 | None, 256),
        (f32 | None, 1e300),
        (float | None, 2**53 + 1),
        (datetime, 5),
        (datetime, pd.Timestamp(1)),
        (date, MOMENT),
        (time, time(1, tzinfo=UTC)),
        (Colour, "RED"),
        (list[str], "text"),
        (list[int], [1, "2"]),
        (dict[str, int], {None: 1}),
        (tuple[str, int], ("a",)),
        (Item, HeavyItem("axe")),
    ],
    ids=ascii,
)
def test_a_value_that_does_not_fit_is_refused_with_its_row(annotation, value):
    with pytest.raises(EcsError, match=r"Box\.held in row 2 does not fit"):
        table_of(holding(annotation), None, None, value, None, value)


def test_a_number_that_is_no_member_is_refused(world):
    world.spawn(Person())
    with world.query(Person).columns(write=Person) as (_, person):
        person.stage[0] = 99
        with pytest.raises(ValueError, match="row 0 is 99, which is no member of Stage"):
            person.to_arrow()
        person.stage[0] = Stage.ILL


def test_two_types_of_one_name_are_refused(world):
    with pytest.raises(ValueError, match=r"give the name Box\.held"):
        world.query(holding(int), holding(float)).to_arrow()


def test_without_pyarrow_the_error_names_the_extra(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for source in world.query(Job), world.get_batch([], Job), world.subscribe(Job).drain():
        with pytest.raises(ImportError, match=r"ecsreact\[arrow\]") as caught:
            source.to_arrow()
        assert isinstance(caught.value, EcsError)


class Body(Component):
    pos: Vec2 = Vec2(0, 0)
    cell: IVec3 = IVec3(0, 0, 0)


def test_a_vector_field_has_a_column_for_each_axis(world):
    subscription = world.subscribe(Body)
    world.spawn(Body(Vec2(1, 2), IVec3(3, 4, 5)))
    world.tick()
    query = world.query(Body)
    table = query.to_arrow()
    assert table.to_pydict() == {name: list(array) for name, array in query.to_dict().items()}
    assert (table["Body.pos.y"].type, table["Body.cell.z"].type) == (pa.float64(), pa.int64())
    with query.columns(write=Body) as (_, body):
        in_block = body.to_arrow()
        body.pos += 1
    assert in_block["pos.y"].to_pylist() == [2.0]
    world.tick()
    changes = subscription.drain().to_arrow().to_pydict()
    assert (changes["old.pos.y"], changes["value.pos.y"]) == ([None, 2.0], [2.0, 3.0])


@pytest.mark.parametrize(
    ("annotation", "value", "cell"),
    [
        (Vec2 | None, Vec2(1, 2), {"x": 1.0, "y": 2.0}),
        (list[IVec3], [(1, 2, 3)], [{"x": 1, "y": 2, "z": 3}]),
        (Body, Body(), {"pos": {"x": 0.0, "y": 0.0}, "cell": {"x": 0, "y": 0, "z": 0}}),
    ],
    ids=str,
)
def test_a_vector_inside_an_object_is_a_struct(annotation, value, cell):
    assert table_of(holding(annotation), value, None)["Box.held"].to_pylist() == [cell, None]

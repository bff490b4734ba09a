"""Columns that are read and written in bulk give just what the general way gives."""

import enum
from collections import namedtuple
from typing import NamedTuple

import msgspec
import pytest

from ecsreact import FormatError
from ecsreact._persistence.formats import value_forms
from ecsreact._persistence.saving.equality import same
from ecsreact._persistence.saving.object_columns import ObjectColumn
from ecsreact._persistence.saving.shapes import Shapes


class Point(NamedTuple):
    x: float
    y: float = 0.0


class Route(NamedTuple):
    name: str | None
    stops: list[tuple[int, float]]


class Empty(NamedTuple): ...


class Colour(enum.Enum):
    RED = "r"
    BLUE = "b"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


def named(*contents):
    """A column of named tuples' tags with these contents, which are encoded unless bytes."""
    encode = msgspec.msgpack.encode
    parts = [each if isinstance(each, bytes) else encode(each) for each in contents]
    return encode([msgspec.msgpack.Ext(value_forms.NAMED, part) for part in parts])


@pytest.mark.parametrize(
    "values",
    [
        [Point(1.5, -0.0), Point(float("nan"), 2.0)],
        [Route(None, []), Route("north", [(1, 2.5)] * 40)],
        [Empty(), Empty()],
        [Colour.BLUE, Colour.RED, Colour.BLUE],
        [Access.READ | Access.WRITE, Access(0)],
    ],
)
def test_a_common_column_is_written_and_read_in_bulk_as_it_is_one_by_one(values):
    shape = Shapes().of(type(values[0]))
    data = ObjectColumn("field", type(values[0])).encode(values)
    assert data == value_forms.encode(shape.write(values))
    assert same(shape.read_column(data), values)


@pytest.mark.parametrize(
    ("fields", "point"),
    [
        ({"y": 2.0, "x": 1.0}, Point(1.0, 2.0)),
        ({"x": 1.0}, Point(1.0, 0.0)),
        ({"x": 2**53 + 1, "y": 3}, Point(2**53 + 1, 3.0)),
        ({"x": True, "y": 0.5}, Point(True, 0.5)),
    ],
)
def test_an_unusual_named_tuple_among_common_ones_keeps_its_values(fields, point):
    data = named({"x": 5.0, "y": 6.0}, fields)
    assert same(ObjectColumn("field", Point).decode(data), [Point(5.0, 6.0), point])


def test_a_named_tuple_with_renamed_fields_loads():
    renamed = namedtuple("Renamed", ["class", "b"], rename=True)
    renamed.__annotations__ = {"_0": int, "b": int}
    column = ObjectColumn("field", renamed)
    assert same(column.decode(column.encode([renamed(1, 2)])), [renamed(1, 2)])


def test_a_field_that_a_named_tuple_has_lost_is_refused():
    with pytest.raises(FormatError, match=r"Point\.z"):
        ObjectColumn("field", Point).decode(named({"x": 1.0, "y": 2.0, "z": 3.0}))


def test_tags_that_are_whole_only_when_joined_are_refused():
    whole = msgspec.msgpack.encode({"x": 1.0, "y": 2.0})
    with pytest.raises(FormatError):
        ObjectColumn("field", Point).decode(named(whole + whole[:4], whole[4:]))

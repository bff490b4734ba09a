"""Series, Arrow arrays and masked arrays as input, with their gaps, names and times."""

import enum
import io
import math
import pickle
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import field
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from components import Frozen, Health, Label, Sprite
from ecsreact import (
    Component,
    EcsError,
    Entity,
    ReactiveEntitySet,
    World,
    arrays,
    f32,
    u8,
    u64,
)

NAN = math.nan
PARIS = ZoneInfo("Europe/Paris")
NOON = datetime(2024, 3, 1, 12, 30, 15)


class Rank(enum.IntEnum):
    LOW = 1
    HIGH = 5


class Job(enum.Enum):
    BAKER = 1
    SMITH = "anvil"


class Colour(enum.StrEnum):
    RED = "red"
    BLUE = "blue"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


def holder_of(annotation, **options):
    """A component class with the one field `Row.value`."""
    members = {"value": field(**options)} if options else {}
    return type("Row", (Component,), {"__annotations__": {"value": annotation}, **members})


PLACEHOLDERS = {float: 9.0, f32: 9.0, int: 9, u8: 9, u64: 9, bool: 0, Rank: 1, Entity: 9}


def by_spawn_batch(cls, count, given, start):
    world = World()
    return [world.get(e, cls).value for e in world.spawn_batch(count, arrays(cls, value=given))]


def by_set_batch(cls, count, given, start):
    world = World()
    ids = world.spawn_batch(count, cls(start))
    world.set_batch(ids, arrays(cls, value=given))
    return [world.get(e, cls).value for e in ids]


def by_block(cls, count, given, start):
    world = World()
    world.spawn_batch(count, cls(start))
    with world.query(cls).columns() as (ids, rows):
        rows.value = given
    return [world.get(e, cls).value for e in ids]


def by_entity_set(cls, count, given, start):
    items = ReactiveEntitySet(cls)
    items.update({id: cls(start) for id in range(count)})
    with items.columns() as (ids, rows):
        rows.value = given
    return [items[id].value for id in ids]


@pytest.fixture(params=[by_spawn_batch, by_set_batch, by_block, by_entity_set])
def store(request):
    """Give a column to a field of this annotation, and return what each row then holds."""

    def run(annotation, given, count=None):
        count = len(given) if count is None else count
        return request.param(holder_of(annotation), count, given, PLACEHOLDERS.get(annotation))

    return run


def same(found, expected):
    """Equal in class, value and zone, with NaN equal to itself."""
    return [(type(v), repr(v)) for v in found] == [(type(v), repr(v)) for v in expected]


def shuffled_index(series):
    return series.set_axis(range(len(series), 0, -1))


def chunked(items):
    kind = pa.array(items).type
    return pa.chunked_array([items[:1], [], items[1:]], kind)


def dictionaries(items):
    kind = pa.array(items).type
    parts = items[:1], items[1:]
    return pa.chunked_array([pa.array(part, kind).dictionary_encode() for part in parts])


def masked(items):
    filler = next(item for item in items if item is not None)
    return np.ma.array(
        [filler if item is None else item for item in items], mask=[item is None for item in items]
    )


# Each makes a column of a list in which `None` is a gap.
COLUMNS = {
    "list": list,
    "list-of-NA": lambda items: [pd.NA if item is None else item for item in items],
    "list-of-NaT": lambda items: [pd.NaT if item is None else item for item in items],
    "list-of-masked": lambda items: [np.ma.masked if item is None else item for item in items],
    "objects": lambda items: np.array(items, object),
    "masked": masked,
    "pandas-nullable": lambda items: shuffled_index(pd.Series(pd.array(items))),
    "pandas-objects": lambda items: shuffled_index(pd.Series(items, dtype=object)),
    "pandas-arrow": lambda items: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(items))),
    "pandas-categorical": lambda items: pd.Series(pd.array(items)).astype("category"),
    "pandas-index": lambda items: pd.Index(pd.array(items)),
    "pandas-array": pd.array,
    "polars": pl.Series,
    "polars-chunked": lambda items: pl.Series(items)[:1].append(pl.Series(items)[1:]),
    "arrow": pa.array,
    "arrow-sliced": lambda items: pa.array([None, *items, None])[1:-1],
    "arrow-chunked": chunked,
    "arrow-dictionaries": dictionaries,
}


@pytest.fixture(params=COLUMNS.values(), ids=COLUMNS)
def column(request):
    return request.param


def test_a_column_gives_a_value_for_each_row_in_position_order(store, column):
    for annotation, given, stored in [
        (str, ["b", "a", "b"], None),
        (Literal["a", "b"], ["b", "a", "b"], None),
        (int, [3, 2**62 + 1, -1], None),
        (u8, [3, 255, 0], None),
        (bool, [True, False, True], None),
        (float, [3, 1, 2], [3.0, 1.0, 2.0]),
        (f32, [0.5, 1.5, -2.0], None),
        (Entity, [3, 1, 2], None),
        (Rank, [5, 1, 5], [Rank.HIGH, Rank.LOW, Rank.HIGH]),
    ]:
        assert same(store(annotation, column(given)), stored or given), annotation


def test_a_gap_is_none_where_that_is_allowed_and_nan_in_a_float_field(store, column):
    for annotation, given, stored in [
        (str | None, [None, "a", ""], None),
        (int | None, [2**53 + 1, None, -(2**63) + 1], None),
        (u8 | None, [0, None, 7], None),
        (bool | None, [True, None, False], None),
        (float | None, [0.5, None, 1.0], None),
        (Entity | None, [2**53 - 1, None, 4], None),
        (float, [0.5, None, 1.0], [0.5, NAN, 1.0]),
        (f32, [2, None, 1], [2.0, NAN, 1.0]),
        (Rank | None, [5, None, 1], [Rank.HIGH, None, Rank.LOW]),
        (Job | None, ["SMITH", None, "BAKER"], [Job.SMITH, None, Job.BAKER]),
    ]:
        assert same(store(annotation, column(given)), stored or given), annotation


def test_any_other_gap_is_refused_with_its_field_and_row(store, column):
    cases = {int: 1, u8: 1, bool: True, Entity: 1, Rank: 1, str: "a", Job: "BAKER", datetime: NOON}
    for annotation, value in cases.items():
        given = column([value, value, None, value])
        if isinstance(given, list):
            given[2] = pd.NA  # A list's `None` is a value to an object field.
        with pytest.raises(EcsError, match=r"Row\.value in row 2 has no value; fill"):
            store(annotation, given)


def test_text_for_an_enum_is_a_name_or_the_value_of_a_str_enum(store, column):
    for annotation, given, stored in [
        (Rank, ["HIGH", "LOW", "HIGH"], [Rank.HIGH, Rank.LOW, Rank.HIGH]),
        (Job, ["SMITH", "BAKER"], [Job.SMITH, Job.BAKER]),
        (Colour, ["RED", "blue"], [Colour.RED, Colour.BLUE]),
        (Access, ["READ|WRITE", "READ"], [Access.READ | Access.WRITE, Access.READ]),
        (Job | str, ["SMITH", "x"], ["SMITH", "x"]),
    ]:
        assert same(store(annotation, column(given)), stored), annotation


def test_a_bad_value_is_refused_with_its_field_and_row(store, column):
    for annotation, given, builtin in [
        (Rank, ["LOW", "LOW", "low"], ValueError),
        (Rank, [1, 1, 2], ValueError),
        (Job, ["BAKER", "BAKER", "anvil"], ValueError),
        (Job | None, ["BAKER", None, ""], ValueError),
        (u8, [1, 1, 256], OverflowError),
        (f32, [1.0, None, 1e39], OverflowError),
        (Entity | None, [1, None, -1], OverflowError),
        (Entity | None, [1.0, None, 1.5], TypeError),
        (int | None, [1.0, None, 1.5], TypeError),
        (int | None, [1.0, None, math.inf], TypeError),
    ]:
        with pytest.raises(EcsError, match=r"Row\.value in row 2") as caught:
            store(annotation, column(given))
        assert isinstance(caught.value, builtin)
        assert "astype" not in str(caught.value)


def test_a_column_of_the_wrong_length_is_refused(store, column):
    for annotation, given in (str, ["a", "b"]), (int, [1, 2]):
        with pytest.raises(ValueError, match=r"Row\.value.*give 3"):
            store(annotation, column(given), count=3)


@pytest.mark.parametrize(
    "given",
    [
        pd.Series([2**64 - 1, None], dtype="UInt64"),
        pd.Series([2**64 - 1, None], dtype="uint64[pyarrow]"),
        pl.Series([2**64 - 1, None], dtype=pl.UInt64),
        pl.Series([2**64 - 1, None], dtype=pl.Int128),
        pa.array([2**64 - 1, None], pa.uint64()),
        np.ma.array([2**64 - 1, 0], np.uint64, mask=[0, 1]),
    ],
    ids=lambda given: type(given).__name__,
)
def test_nullable_integers_never_pass_through_floats(store, given):
    assert store(u64 | None, given) == [2**64 - 1, None]
    assert store(u64, given[:1]) == [2**64 - 1]


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, pa.array])
def test_nan_is_a_gap_only_where_the_field_holds_no_floats(store, make):
    assert same(store(int | None, make([3.0, NAN, -0.0])), [3, None, 0])
    assert same(store(Entity | None, make([3.0, NAN])), [3, None])
    assert same(store(Rank | None, make([5.0, NAN])), [Rank.HIGH, None])
    assert same(store(str | None, make([NAN, NAN])), [None, None])
    assert same(store(float | None, make([3.0, NAN])), [3.0, NAN])
    assert same(store(int | float | None, make([3.0, NAN])), [3.0, NAN])
    with pytest.raises(TypeError, match=r"Row\.value in row 1 has no value"):
        store(int, make([3.0, NAN]))


def test_a_float_that_may_have_lost_digits_is_no_integer(store):
    for given in pd.Series([None, 2**53 + 1]), np.array([NAN, 2**24 + 1], np.float32):
        with pytest.raises(ValueError, match=r"row 1.*Int64"):
            store(int | None, given)


@pytest.mark.parametrize(
    "given",
    [
        pd.Series(pd.Categorical(["HIGH", None, "LOW"], categories=["unused", "LOW", "HIGH"])),
        pd.CategoricalIndex(["HIGH", None, "LOW"]),
        pd.Series(["HIGH", None, "LOW"], dtype="str"),
        pd.Series(["HIGH", None, "LOW"], dtype="string[python]"),
        pl.Series(["unused", "HIGH", None, "LOW"], dtype=pl.Categorical)[1:],
        pl.Series(["HIGH", None, "LOW"], dtype=pl.Enum(["unused", "LOW", "HIGH"])),
        pl.Series(["HIGH", None, "LOW"], dtype=pl.Categorical).to_arrow(),
        pa.DictionaryArray.from_arrays([2, 1, 3], ["unused", None, "HIGH", "LOW"]),
        pa.array(["HIGH", None, "LOW"], pa.string_view()),
        pa.array(["HIGH", None, "LOW"], pa.string_view()).dictionary_encode(),
    ],
    ids=lambda given: type(given).__name__,
)
def test_a_categorical_gives_the_categories_that_its_rows_use(store, given):
    assert same(store(Rank | None, given), [Rank.HIGH, None, Rank.LOW])
    assert same(store(str | None, given), ["HIGH", None, "LOW"])
    assert same(store(Rank, given[:1]), [Rank.HIGH])
    assert store(Rank | None, given[1:2]) == [None]
    assert store(Rank, given[:0]) == []


def test_a_column_of_nothing_but_gaps_needs_no_type(store):
    for given in pl.Series([None, None]), pa.nulls(2), pd.Series([None, None]):
        assert store(Entity | None, given) == store(str | None, given) == [None, None]
        assert same(store(float, given), [NAN, NAN])


def times_in(unit, items, kind):
    plain = np.array(items, f"{kind}8[{unit}]")
    arrow = pa.array(plain)
    yield from (plain, list(plain), pd.Series(plain), pd.Index(plain), arrow, pl.Series(arrow))
    yield from (pd.Series(plain).astype("category"), pd.arrays.ArrowExtensionArray(arrow))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_times_suit_their_field_whatever_their_unit(store, unit):
    for given in times_in(unit, [NOON, None], "M"):
        assert same(store(datetime | None, given), [NOON, None])
        assert same(store(pd.Timestamp | None, given), [pd.Timestamp(NOON), None])
        with pytest.raises(TypeError, match="row 1 has no value"):
            store(datetime, given)
        with pytest.raises(TypeError, match=r"Row\.value in row 0"):
            store(float, given)
    for given in times_in(unit, [timedelta(seconds=-90), None], "m"):
        assert same(store(timedelta | None, given), [timedelta(seconds=-90), None])
        with pytest.raises(EcsError, match=r"Row\.value in row 0"):
            store(int, given[:1])


@pytest.mark.parametrize("unit", ["Y", "M", "D", "h", "m"])
def test_a_day_suits_a_date_and_a_datetime(store, unit):
    day = date(2024, 1, 1)
    plain = np.array([day], f"M8[{unit}]")
    for given in plain, [day], pd.Series(plain), pl.Series([day]), pa.array([day]):
        assert same(store(date, given), [day])
        assert same(store(datetime, given), [datetime(2024, 1, 1)])


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_a_time_keeps_its_zone(store, unit):
    repeated_hour = [datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=fold) for fold in (0, 1)]
    instants = [moment.astimezone(UTC) for moment in repeated_hour]
    arrow = pa.array([*instants, None], pa.timestamp(unit, "Europe/Paris"))
    series = arrow.to_pandas()
    for given in arrow, series, series.astype("category"), pd.Index(series), pl.Series(arrow):
        assert same(store(datetime | None, given), [*repeated_hour, None])
    east = NOON.replace(tzinfo=timezone(timedelta(hours=5, minutes=30)))
    for given in pa.array([east]), pd.Series([east]):
        assert same(store(datetime, given), [east])


def test_a_datetime_drops_nanoseconds_and_the_types_that_have_them_do_not(store):
    given = np.array(["2024-03-01T12:30:15.000001999"], "M8[ns]")
    assert store(datetime, given) == [NOON.replace(microsecond=1)]
    assert same(store(np.datetime64, given), list(given))
    assert store(pd.Timestamp, given)[0].nanosecond == 999


def test_a_time_that_python_cannot_hold_is_refused(store):
    with pytest.raises(OverflowError, match=r"Row\.value in row 1"):
        store(datetime, np.array([0, 2**62], "M8[s]"))
    with pytest.raises(OverflowError, match=r"Row\.value in row 0"):
        store(timedelta, np.array([1], "m8[M]"))


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array])
def test_a_column_of_lists_or_decimals_gives_each_row_its_own(store, make):
    lists = [[2**53 + 1, None], None, [3, 4]]
    assert same(store(list[int | None] | None, make(lists)), lists)
    assert same(store(Decimal | None, make([Decimal("1.5"), None])), [Decimal("1.5"), None])


def test_a_scalar_is_converted_for_every_row(store):
    for annotation, given, stored in [
        (Rank, "HIGH", Rank.HIGH),
        (Colour, "red", Colour.RED),
        (str | None, NAN, None),
        (Entity | None, NAN, None),
        (Entity | None, pd.NA, None),
        (datetime | None, pd.NaT, None),
        (float, np.ma.masked, NAN),
        (datetime, np.datetime64(NOON, "ns"), NOON),
        (str, None, None),
    ]:
        assert same(store(annotation, given, count=2), [stored] * 2), annotation


@pytest.mark.parametrize(("annotation", "given"), [(float, None), (Entity | None, 1.0)])
def test_a_scalar_none_or_number_is_checked_as_in_an_assignment(store, annotation, given):
    with pytest.raises(TypeError, match=r"Row\.value"):
        store(annotation, given, count=2)


def test_a_marker_that_the_annotation_names_is_kept(store):
    assert same(store(int | type(pd.NA), [1.0, pd.NA]), [1, pd.NA])


@pytest.mark.parametrize("annotation", [object, Any, Any | None, "NotDefined"], ids=repr)
def test_a_field_that_admits_anything_takes_it_as_it_is(store, annotation):
    items = [NAN, pd.NA, pd.NaT, None, "HIGH", 1.0, np.datetime64(NOON)]
    assert all(a is b for a, b in zip(store(annotation, items), items, strict=True))
    for series in pd.Series([1, 2]), pl.Series([1, 2]), pa.array([1, 2]):
        assert all(value is series for value in store(annotation, series))


def test_a_series_field_takes_the_whole_series(store):
    for annotation, series in [
        (pd.Series, pd.Series([1, 2])),
        (pl.Series | None, pl.Series([1, 2])),
        (pa.Array, pa.array([1, 2])),
        (Iterable[int], pd.Series([1, 2])),
    ]:
        assert all(value is series for value in store(annotation, series, count=3))


def test_a_default_of_none_allows_none():
    cls = holder_of(str, default=None)
    assert by_spawn_batch(cls, 3, ["a", None, NAN], None) == ["a", None, None]


def test_a_whole_table_is_no_column(store):
    for table in pd.DataFrame({"a": ["x"]}), pl.DataFrame({"a": ["x"]}), pa.table({"a": ["x"]}):
        with pytest.raises(TypeError, match="one of its columns"):
            store(str, table)


def test_plain_objects_come_from_a_series(world, refused):
    sprites = [Sprite("a"), Sprite("b")]
    ids = world.spawn_batch(2, arrays(Sprite, object=pd.Series(sprites)))
    assert world.get(ids[1], Sprite) is sprites[1]
    with refused(TypeError, match=r"Sprite\.object in row 1"):
        world.set_batch(ids, arrays(Sprite, object=pd.Series([sprites[1], None])))


def test_ids_come_in_any_column(world, column):
    spared, *ids = world.spawn_batch(3, Frozen).tolist()
    world.set_batch(column(ids[::-1]), arrays(Health, current=[2, 1]))
    assert world.get_batch(column(ids), Health).current.tolist() == [1, 2]
    world.remove_batch(column(ids), Frozen)
    assert world.query().having(Frozen).single() == (spared,)
    world.despawn_batch(column(ids)[:0])
    world.despawn_batch(column(ids))
    assert list(world) == [spared]


@pytest.mark.parametrize("make", [*COLUMNS.values(), pd.Series])
def test_a_gap_among_ids_is_refused_with_its_row(world, refused, make):
    ids = make([world.spawn(Health()), None])
    for call, *rest in [
        (world.despawn_batch,),
        (world.get_batch, Health),
        (world.remove_batch, Health),
        (world.set_batch, Frozen),
    ]:
        with refused(TypeError, match=r"ids.*row 1"):
            call(ids, *rest)


class Person(Component):
    name: str
    nickname: str | None
    age: int | None
    height: float
    boss: Entity | None
    rank: Rank
    colour: Colour | None
    insured: bool | None
    born: date | None
    seen: datetime | None


CSV = """name,nickname,age,height,boss,rank,colour,insured,born,seen
Ada,,36,1.7,,HIGH,red,true,1815-12-10,
Bob,Bobby,,,1,LOW,,,,2024-03-01 12:30:15
"""
DATES = {"parse_dates": ["born", "seen"]}


@pytest.mark.parametrize(
    "read",
    [
        lambda text: pd.read_csv(text, **DATES),
        lambda text: pd.read_csv(text, **DATES, dtype_backend="numpy_nullable"),
        lambda text: pd.read_csv(text, **DATES, dtype_backend="pyarrow"),
        lambda text: pl.read_csv(text, try_parse_dates=True).to_dict(),
    ],
)
def test_a_csv_file_with_gaps_becomes_entities(world, read):
    ids = world.spawn_batch(2, arrays(Person, **read(io.StringIO(CSV))))
    born = date(1815, 12, 10)
    assert [repr(world.get(entity, Person)) for entity in ids] == [
        repr(Person("Ada", None, 36, 1.7, None, Rank.HIGH, Colour.RED, True, born, None)),
        repr(Person("Bob", "Bobby", None, NAN, 1, Rank.LOW, None, None, None, NOON)),
    ]


class Loose(Component):
    text: str | None
    count: int | None
    job: Job
    name: str


def test_loading_converts_nothing(world):
    entity = world.spawn(Loose(NAN, 2.0, "BAKER", None))
    loaded = pickle.loads(pickle.dumps(world))
    assert repr(loaded.get(entity, Loose)) == repr(Loose(NAN, 2.0, "BAKER", None))


WITHOUT_ARROW = """
import sys
from datetime import UTC, datetime
from ecsreact import Component, World, arrays

class Row(Component):
    name: str | None
    count: int | None
    seen: datetime | None

world, now = World(), datetime(2024, 1, 1, tzinfo=UTC)
given = {"name": ["a", None], "count": [1, None], "seen": [now, None]}
world.spawn_batch(2, arrays(Row, **given))
assert not {"pandas", "polars", "pyarrow"} & set(sys.modules)
sys.modules["pyarrow"] = None
import pandas as pd, polars as pl
for frame in (
    pd.DataFrame(given),
    pd.DataFrame(given).convert_dtypes().astype({"name": "category"}),
    pl.DataFrame(given).to_dict(),
    pl.DataFrame(given).cast({"name": pl.Categorical}).to_dict(),
):
    ids = world.spawn_batch(2, arrays(Row, **frame))
    assert [world.get(e, Row) for e in ids] == [Row("a", 1, now), Row(None, None, None)]
"""


def test_no_library_is_imported_and_a_series_needs_no_pyarrow():
    command = [sys.executable, "-W", "error", "-c", WITHOUT_ARROW]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stderr


def test_none_in_a_list_is_stored_in_an_object_field_as_an_assignment_would_store_it(world):
    ids = world.spawn_batch(2, arrays(Label, text=["a", None]))
    assert world.get_batch(ids, Label).text.tolist() == ["a", None]

"""Values that could load as others: classes with code of their own, and types that have changed."""

import datetime as dt
import enum
import io
import pickle
from dataclasses import InitVar, dataclass, field, make_dataclass
from decimal import Decimal
from typing import Generic, Literal, NamedTuple, TypedDict, TypeVar
from zoneinfo import ZoneInfo

import attrs
import msgspec
import numpy as np
import pytest

import components
from components import Mood, Team, declare
from ecsreact import CodecRegistry, Entity, FormatError, World, u8
from ecsreact._persistence.saving.equality import same
from generated_values import picture
from mutations import edited, with_header
from round_trips import reloaded, saved

T = TypeVar("T")
NIGHT = dt.datetime(2020, 11, 1, 1, 30, fold=1, tzinfo=ZoneInfo("America/New_York"))


def moved(before, value, after, **options):
    """The value of a field, saved under one annotation and loaded under another."""
    old, new = (declare("Holder", {"value": each}) for each in (before, after))
    world, into = World(), CodecRegistry()
    entity = world.spawn(old(value))
    into.register(new, version=2, **options)
    return reloaded(world, CodecRegistry(old), into).get(entity, new).value


def held(annotation, value):
    return moved(annotation, value, annotation)


def plainly(value, **options):
    """A value as a whole component, and as a resource."""
    world, codecs = World(), CodecRegistry()
    codecs.register(type(value), **options)
    entity, world.resources[type(value)] = world.spawn(value), value
    loaded = reloaded(world, codecs)
    return [loaded.get(entity, type(value)), loaded.resources[type(value)]]


@dataclass(frozen=True)
class Item:
    a: int
    b: int = 0


@dataclass(frozen=True)
class Sword(Item): ...


@dataclass
class Pair(Generic[T]):
    a: T
    b: "Pair[T] | None" = None


class Options(TypedDict):
    size: int


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (list[float], [1, 2**53 + 1, np.float32(0.5), True], [1.0, 2**53 + 1, 0.5, True]),
        (list[int], [np.int8(1), Team.BLUE], [1, 5]),
        (list[Team], [5], [Team.BLUE]),
        (list[np.float32], [0.5, 0.1], [np.float32(0.5), 0.1]),
        (list[Decimal], [2, 0.5], [Decimal(2), Decimal("0.5")]),
        (list[float | int], [np.int64(1)], [1]),
    ],
)
def test_a_number_takes_its_annotations_class_only_if_it_stays_equal(annotation, value, expected):
    assert picture(held(annotation, value)) == picture(expected)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (dt.datetime, NIGHT),
        (dt.date, NIGHT),
        (bytes, bytearray(b"a")),
        (bytearray, b"a"),
        (list[int], (1, 2)),
        (tuple[int, ...], {1, 2}),
        (Options, {"extra": 2, "size": 1}),
        (list[Item | Sword], [Sword(1), Item(1)]),
        (Pair[Mood], Pair(Mood.CALM, Pair(Mood.ANGRY))),
        (list[Literal[Mood.CALM, "calm", 1]], ["calm", Mood.CALM, 1]),
        (object, [np.float32(0.1), Decimal("1.0"), NIGHT]),
    ],
    ids=repr,
)
def test_a_value_keeps_its_class_and_its_parts(annotation, value):
    assert picture(held(annotation, value)) == picture(value)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (frozenset[Item], frozenset({Sword(1)})),
        (dict[Item, int], {Sword(1): 1}),
        (tuple[int, int], NamedTuple("Point", [("x", int), ("y", int)])(1, 2)),
        (Mood, "calm"),
        (dt.date, "2020-01-02"),
        (str, Decimal(1)),
        (set[Decimal], {Decimal("NaN"), Decimal("-NaN"), "NaN"}),
    ],
)
def test_a_value_whose_class_would_be_lost_is_refused(annotation, value):
    with pytest.raises(ValueError, match=r"Holder\.value holds a value that cannot be saved"):
        held(annotation, value)


def test_a_chain_is_saved_up_to_the_limit_of_nesting():
    chain = None
    for _ in range(199):
        chain = Pair(1, chain)
    assert same(held(Pair[int], chain), chain)
    chain.b = chain
    with pytest.raises(ValueError, match="contains itself"):
        held(Pair[int], chain)


@dataclass
class Health:
    most: int
    log: list[str]
    hp: int = field(init=False)

    def __post_init__(self):
        self.hp, self.half = self.most, self.most / 2
        self.log.append("born")


@attrs.define
class Purse:
    _coins: int = attrs.field(converter=lambda coins: coins * 100)


class Counted(msgspec.Struct, frozen=True):
    count: int

    def __post_init__(self):
        msgspec.structs.force_setattr(self, "count", self.count + 1)


@dataclass(slots=True)
class Scaled:
    size: float
    scale: InitVar[float]

    def __post_init__(self, scale):
        self.size *= scale


def test_saved_fields_win_over_post_init_which_makes_the_other_attributes():
    health = Health(10, [])
    health.hp = 3
    for loaded in [*plainly(health), held(Health, health)]:
        assert vars(loaded) == {"most": 10, "log": ["born"], "hp": 3, "half": 5}


@pytest.mark.parametrize("value", [Purse(2), Counted(1), Scaled(2.0, 3.0)], ids=repr)
def test_what_a_constructor_did_is_not_done_twice(value):
    assert plainly(value) == [value, value]


def test_an_attribute_that_needs_an_init_variable_is_refused():
    hook = {"__post_init__": lambda self, seed: setattr(self, "kept", seed)}
    with pytest.raises(ValueError, match=r"Seeded\.kept"):
        plainly(make_dataclass("Seeded", [("seed", InitVar[int])], namespace=hook)(1))


WRAPS = {
    "alone": (lambda cls: cls, lambda value: value),
    "optional": (lambda cls: cls | None, lambda value: value),
    "in a list": (lambda cls: list[cls], lambda value: [value]),
    "as a key": (lambda cls: dict[cls, int], lambda value: {value: 1}),
    "in a class": (lambda cls: Pair[cls], Pair),
}
ROUTES = {"as it is": {}, "through migrate": {"migrate": lambda data: data}}
wraps = pytest.mark.parametrize(("annotate", "wrap"), WRAPS.values(), ids=WRAPS)
routes = pytest.mark.parametrize("options", ROUTES.values(), ids=ROUTES)


@wraps
@routes
@pytest.mark.parametrize("base", [enum.Enum, enum.IntEnum, enum.Flag, enum.IntFlag])
def test_a_member_is_matched_by_name(base, annotate, wrap, options):
    old, new, other = (base("State", names) for names in ("IDLE RUN", "DEAD IDLE RUN", "IDLE FLY"))
    loaded = moved(annotate(old), wrap(old.RUN), annotate(new), **options)
    assert picture(loaded) == picture(wrap(new.RUN))
    with pytest.raises(FormatError, match=r"Holder\.value.*RUN"):
        moved(annotate(old), wrap(old.RUN), annotate(other), **options)


@routes
def test_flags_are_matched_by_name_and_a_bit_without_one_gains_none(options):
    old, new = enum.IntFlag("Layer", "A B"), enum.IntFlag("Layer", "C B A")
    assert moved(old, old.A | old.B | 64, new, **options) == new.A | new.B | 64
    with pytest.raises(FormatError, match="no name"):
        moved(old, old(4), new, **options)


@pytest.mark.parametrize("base", [enum.Enum, enum.IntEnum])
def test_a_renamed_member_loads_by_an_alias_or_by_a_number_from_migrate(base):
    old, new = base("State", "IDLE RUN"), base("State", {"DASH": 7, "RUN": 7})
    assert moved(old, old.RUN, new) is new.DASH
    assert moved(old, old.IDLE, new, migrate=lambda data: {"value": data["value"] + 6}) is new.DASH


@routes
@pytest.mark.parametrize("name", ["alone", "in a list", "in a class"])
def test_a_named_tuples_fields_are_matched_by_name(name, options):
    class New(NamedTuple):
        y: int
        x: int
        z: int = 9

    (annotate, wrap), old = WRAPS[name], NamedTuple("Old", [("x", int), ("y", int)])
    assert moved(annotate(old), wrap(old(1, 2)), annotate(New), **options) == wrap(New(2, 1, 9))
    with pytest.raises(FormatError, match=r"Old\.z"):
        moved(annotate(New), wrap(New(1, 2)), annotate(old), **options)


@routes
def test_a_union_keeps_its_choice_when_it_is_reordered(options):
    value = [Sword(1), Item(1), "1", Decimal(1), NIGHT]
    old, new = (
        Item | Sword | str | Decimal | dt.datetime,
        dt.datetime | Decimal | str | Sword | Item,
    )
    assert picture(moved(list[old], value, list[new], **options)) == picture(value)
    with pytest.raises(FormatError, match="Sword"):
        moved(Item | Sword, Sword(1), Item, **options)


def test_migrate_is_given_plain_data():
    point, given = NamedTuple("Point", [("x", int)]), []
    annotation = tuple[Mood, point, Item, Decimal]
    value = Mood.CALM, point(1), Item(1), Decimal(2)
    assert moved(annotation, value, annotation, migrate=lambda d: given.append(d) or d) == value
    assert picture(given) == picture([{"value": ["calm", [1], {"a": 1, "b": 0}, "2"]}])


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        (object, 200, u8),
        (object, None, Entity | None),
        (object, 5, Team),
        (Team | None, Team.RED, Team),
    ],
)
def test_objects_load_into_a_field_that_has_become_native(before, value, after):
    assert moved(before, value, after) == value


@pytest.mark.parametrize(("value", "after"), [(300, u8), (None, int), (2**53 + 1, float)])
def test_objects_that_a_native_field_cannot_hold_are_named(value, after):
    with pytest.raises(FormatError, match=r"Holder\.value"):
        moved(object, value, after)


class Opaque:
    def __init__(self, content):
        self.content = content


@pytest.mark.parametrize("content", [(1, [2]), {(1, 2)}, NIGHT, np.float32(0.1), bytearray(b"a")])
def test_decode_is_given_what_encode_gave(content):
    for loaded in plainly(Opaque(content), encode=lambda value: value.content, decode=Opaque):
        assert picture(loaded.content) == picture(content)


@pytest.mark.parametrize("content", [Mood.CALM, Decimal(1)])
def test_a_class_in_encoded_data_is_refused_unless_decode_rebuilds_it(content):
    def encode(value):
        return value.content

    loaded, _ = plainly(Opaque(content), encode=encode, decode=lambda d: Opaque(type(content)(d)))
    assert picture(loaded.content) == picture(content)
    with pytest.raises(ValueError, match="decode= does not rebuild"):
        plainly(Opaque(content), encode=encode, decode=Opaque)


def from_version_1(annotation, value):
    """Loads a column as version 1 wrote it, which was with msgspec alone."""
    world, cls = World(), declare("Holder", {"value": annotation})
    entity = world.spawn(declare("Holder", {"value": object})(None))
    file = saved(world, CodecRegistry(*world.types_of(entity)))
    column = msgspec.msgpack.encode([value])
    record = edited(file.getvalue(), lambda tree: tree["values"][0].update(columns=[column]))
    loaded = World.load(io.BytesIO(with_header(record, version=1)), CodecRegistry(cls))
    return loaded.get(entity, cls).value


Walk = msgspec.defstruct("Walk", [("a", int), ("b", int)], tag=True, array_like=True)
Ride = msgspec.defstruct("Ride", [("a", int), ("b", int)], tag=True, array_like=True)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (dict[Mood, Team | None], {Mood.CALM: Team.BLUE}),
        (dict[tuple[Item, int], bytearray], {(Item(1), 2): bytearray(b"a")}),
        (point := NamedTuple("Point", [("x", int), ("y", Mood)]), point(1, Mood.CALM)),
        (list[Walk | Ride], [Ride(1, 2), Walk(1, 2)]),
        (list[dt.datetime | int], [dt.datetime(2020, 1, 2), 1]),
        (set, {(1, (2,))}),
    ],
    ids=repr,
)
def test_version_1_is_read_by_value_and_by_position(annotation, value):
    assert picture(from_version_1(annotation, value)) == picture(value)


@pytest.mark.parametrize(
    ("annotation", "data"),
    [(Mood, "gone"), (point, [1, "calm", 3]), (set[Item], [{"a": 1, "c": 2}])],
)
def test_what_version_1_shows_not_to_fit_is_refused(annotation, data):
    with pytest.raises(FormatError, match=r"Holder\.value"):
        from_version_1(annotation, data)


def test_the_exact_comparison_tells_apart_what_equality_does_not():
    def values():
        numbers = [0, False, 0.0, -0.0, np.float32(0), Decimal(0), Decimal("0.0"), float("nan")]
        times = [NIGHT, NIGHT.replace(fold=0), NIGHT.astimezone(dt.UTC)]
        others = [{1: 1, 2: 2}, {2: 2, 1: 1}, np.zeros(2), np.zeros((1, 2)), Item(1), Item(True)]
        return [*numbers, *({number} for number in numbers), *times, *others]

    for at, one in enumerate(values()):
        assert [place for place, other in enumerate(values()) if same(one, other)] == [at]


@pytest.mark.parametrize("members", ["DEAD IDLE RUN", "IDLE FLY"])
def test_a_pickled_enum_column_is_matched_by_name(monkeypatch, members):
    def redeclare(names):
        state = enum.IntEnum("State", names)
        holder = declare("Holder", {"value": state})
        monkeypatch.setattr(components, "Holder", holder, raising=False)
        return state, holder

    state, holder = redeclare("IDLE RUN")
    world = World()
    entity = world.spawn(holder(state.RUN))
    data = pickle.dumps(world)
    state, holder = redeclare(members)
    if "RUN" in members:
        assert pickle.loads(data).get(entity, holder).value is state.RUN
    else:
        with pytest.raises(FormatError, match="holds RUN"):
            pickle.loads(data)

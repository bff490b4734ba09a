"""A registry names the types that can be saved, and values of every supported sort come back."""

import math
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass
from enum import Enum, Flag, IntEnum
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

import components as c
from components import Box, Cell, Health, Label, Mood, Natives, Position, Sprite, Team, declare
from ecsreact import ChildOf, CodecRegistry, Disabled, EcsError, Entity, FormatError, World
from round_trips import reloaded, saved


class Layer(Flag):
    GROUND = 1
    AIR = 2


class Heading(Enum):
    NORTH = (0, 1)
    EAST = (1, 0)


class Speed(Enum):
    SLOW = 0.5
    FAST = 2.0


class Pair(NamedTuple):
    left: int
    right: str


@dataclass
class Tree:
    mood: Mood
    branches: "list[Tree]"


class Opaque:
    def __init__(self, secret):
        self.secret = secret


def coded(cls, **options):
    codecs = CodecRegistry()
    codecs.register(cls, **options)
    return codecs


def carried(value, codecs=None, into=None):
    world = World()
    entity = world.spawn(value)
    codecs = codecs or CodecRegistry(type(value))
    loaded = reloaded(world, codecs, into)
    return loaded.get(entity, *loaded.types_of(entity))


def held(annotation, value):
    return carried(declare("Holder", {"value": annotation})(value)).value


def test_a_registry_iterates_and_looks_up_its_codecs():
    codecs = CodecRegistry(Position, c.Frozen)
    codec = codecs.register(Health, name="hp", version=2)
    assert [(each.type, each.name, each.version) for each in codecs] == [
        (Position, "Position", 1),
        (c.Frozen, "Frozen", 1),
        (Health, "hp", 2),
    ]
    assert codecs[Health] is codec
    assert (Label in codecs, ChildOf in codecs, Disabled in codecs) == (False, True, True)
    with pytest.raises(KeyError, match="Label"):
        codecs[Label]


@pytest.mark.parametrize(
    ("cls", "options", "error", "match"),
    [
        (Position, {"name": "again"}, ValueError, "Position"),
        (Health, {"name": "Position"}, ValueError, "name="),
        (Health, {"name": ""}, TypeError, "name="),
        (Health, {"name": 3}, TypeError, "name="),
        (Health, {"version": -1}, ValueError, "version="),
        (Health, {"version": 2**70}, ValueError, "version="),
        (Health, {"version": "2"}, TypeError, "version="),
        (Health, {"migrate": 3}, TypeError, "migrate="),
        (Health, {"encode": str}, TypeError, "decode="),
        (Health, {"decode": str}, TypeError, "encode="),
        (c.Frozen, {"encode": str, "decode": str}, TypeError, "Frozen"),
        (c.Damaged, {}, TypeError, "Damaged"),
        (Health(), {}, TypeError, "Health"),
        ([Health], {}, TypeError, "Health"),
    ],
)
def test_a_bad_registration_is_refused_whole(cls, options, error, match):
    codecs = CodecRegistry(Position)
    with pytest.raises(error, match=match) as caught:
        codecs.register(cls, **options)
    assert isinstance(caught.value, EcsError)
    assert len(codecs) == 1


def test_a_codec_subscribes_to_its_type(world, published):
    codecs = CodecRegistry(Health, c.Frozen)
    entity = world.spawn(Health(), c.Frozen)
    for codec in codecs:
        by_codec, by_type = (world.subscribe(what, existing=True) for what in (codec, codec.type))
        heard = published(by_codec)
        assert heard == published(by_type)
        assert [change[1] for change in heard] == [entity]


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (str, "🚀\0'\"\\\n"),
        (bytes, b"\0\xff"),
        (str | None, None),
        (int | str, 3),
        (Literal["a", "b"], "b"),
        (Mood, Mood.ANGRY),
        (Layer, Layer.GROUND | Layer.AIR),
        (Heading, Heading.EAST),
        (Speed, Speed.FAST),
        (list[Heading], [Heading.NORTH]),
        (Team | None, Team.BLUE),
        (list[Entity], [2**53 - 1]),
        (list[float], [math.inf, -0.0]),
        (list, [1, "a", [None]]),
        (tuple[int, str], (1, "a")),
        (tuple, (1, 2)),
        (set[int], {1, 2}),
        (frozenset[tuple[int, int]], frozenset({(1, 2)})),
        (dict[tuple[int, int], Mood], {(1, 2): Mood.CALM}),
        (dict[Mood, list[Team]], {Mood.CALM: [Team.RED]}),
        (dict[str, Any], {"z": [1.5], "a": {1: b""}}),
        (deque[Mood], deque([Mood.CALM], maxlen=3)),
        (OrderedDict[str, int], OrderedDict(z=1, a=2)),
        (Counter[Mood], Counter([Mood.CALM])),
        (deque, deque([1])),
        (Heading | None, Heading.EAST),
        (dict[Heading, Speed], {Heading.EAST: Speed.SLOW}),
        (deque[Heading], deque([Heading.EAST])),
        (dict[Cell, int], {Cell(1, 2): 3}),
        (Pair, Pair(1, "a")),
        (Tree, Tree(Mood.CALM, [Tree(Mood.ANGRY, [])])),
        (Position, Position(1, 2)),
        (Natives | None, Natives(**c.OTHER_NATIVES)),
        (list[Cell], [Cell(1, 2)]),
        (dict[str, c.Inventory], {"a": c.Inventory(7, ["key"])}),
        (object, {"a": [1, True]}),
    ],
    ids=repr,
)
def test_an_object_field_needs_no_encoder(annotation, value):
    loaded = held(annotation, value)
    assert (loaded, repr(loaded)) == (value, repr(value))


@pytest.mark.parametrize("annotation", [np.ndarray, NDArray[Any], np.ndarray | None, object])
@pytest.mark.parametrize(
    "array",
    [
        np.arange(12, dtype="f4").reshape(3, 4).T,
        np.arange(6, dtype=">i2")[::2],
        np.zeros((0, 3)),
        np.array(True),
        np.array(["é", "ab"]),
    ],
    ids=["transposed", "big-endian", "empty", "no-axes", "text"],
)
def test_an_array_keeps_its_shape_type_and_values(annotation, array):
    loaded = held(annotation, array)
    np.testing.assert_array_equal(loaded, array.astype(array.dtype.newbyteorder("=")), strict=True)
    assert loaded.flags.writeable


@pytest.mark.parametrize(
    "value", [Mood.ANGRY, Speed.FAST, Pair(1, "a"), Tree(Mood.CALM, []), "text"], ids=repr
)
def test_a_plain_object_needs_no_encoder(value):
    assert repr(carried(value)) == repr(value)


@pytest.mark.parametrize("number", [math.nan, math.inf, -math.inf, -0.0, 5e-324])
def test_every_float_comes_back(number):
    assert repr(carried(Position(number)).x) == repr(number)


@pytest.mark.parametrize("end", ["min", "max"])
def test_the_ends_of_each_integer_type_come_back(end):
    names = [name for name in c.OTHER_NATIVES if "int" in name]
    ends = {name: getattr(np.iinfo(name), end) for name in names}
    value = Natives(whole=getattr(np.iinfo("int64"), end), **ends)
    assert carried(value) == value


def endless():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (str, 3),
        (str, Team.RED),
        (str, Mood.CALM),
        (list[int], ["a"]),
        (dict[str, list[int]], defaultdict(list)),
        (Heading, Speed.FAST),
        (object, (1, 2)),
        (object, Mood.CALM),
        (object, Sprite("a")),
        (object, print),
        (Opaque, Opaque(1)),
        (object, deque()),
        (object, PurePosixPath("a")),
        (object, endless()),
        (np.ndarray, np.array([None])),
    ],
)
def test_a_value_that_would_not_load_as_it_is_is_refused(world, annotation, value):
    cls = declare("Holder", {"value": annotation})
    world.spawn(cls(value))
    with pytest.raises(ValueError, match=r"Holder\.value.*encode="):
        saved(world, CodecRegistry(cls))


def test_encode_and_decode_carry_any_class():
    codecs = coded(Opaque, encode=lambda o: {"s": o.secret}, decode=lambda d: Opaque(d["s"]))
    assert carried(Opaque([1, b"2"]), codecs).secret == [1, b"2"]
    codecs = coded(Box, encode=lambda b: str(b.content), decode=lambda d: Box(PurePosixPath(d)))
    assert carried(Box(PurePosixPath("a/b")), codecs) == Box(PurePosixPath("a/b"))


@pytest.mark.parametrize("decode", [lambda data: 1 / 0, lambda data: Position()])
def test_a_failing_decoder_is_named(decode):
    with pytest.raises(FormatError, match="decode= of Health"):
        carried(Health(), coded(Health, encode=repr, decode=decode))


def test_a_renamed_class_loads_under_its_old_name():
    assert carried(Position(1, 2), into=coded(c.Velocity, name="Position")) == c.Velocity(1, 2)


def test_an_ordered_dict_keeps_an_order_that_was_changed():
    recent = OrderedDict(a=1, b=2)
    recent.move_to_end("a")
    assert list(held(OrderedDict[str, int], recent)) == ["b", "a"]


def test_a_nested_class_may_gain_a_field():
    old = declare("Part", {"x": float})
    unit = declare("Unit", {"parts": dict[str, old]})({"a": old(3)})
    into = CodecRegistry(declare("Unit", {"parts": dict[str, Position]}))
    assert carried(unit, into=into).parts == {"a": Position(3, 0)}


def test_added_reordered_and_wider_fields_need_no_migration(world):
    old = declare("Unit", {"a": c.i8, "b": c.f32, "c": c.u32, "d": str, "e": c.i32})
    fields = {"e": float, "d": str, "c": int, "b": float, "a": c.i16, "new": int, "more": list[str]}
    new = declare("Unit", fields, new=9, more=c.field(default_factory=list))
    ids = [world.spawn(old(-128, 0.5, 2**32 - 1, "x", 7)) for _ in range(2)]
    loaded = reloaded(world, CodecRegistry(old), CodecRegistry(new))
    first, second = (loaded.get(entity, new) for entity in ids)
    assert first == second == new(7, "x", 2**32 - 1, 0.5, -128, 9, [])
    assert first.more is not second.more


@pytest.mark.parametrize(
    ("before", "value", "after", "field"),
    [
        (int, 1, {"a": c.i32}, "a"),
        (float, 1, {"a": c.f32}, "a"),
        (float, 1, {"a": int}, "a"),
        (int, 2**53 + 1, {"a": float}, "a"),
        (c.i8, -1, {"a": c.u64}, "a"),
        (int, 1, {"a": str}, "a"),
        (str, "x", {"a": list[int]}, "a"),
        (Entity | None, None, {"a": Entity}, "a"),
        (Team, Team.BLUE, {"a": IntEnum("Team", {"RED": 1})}, "a"),
        (Team, Team.BLUE, {"a": IntEnum("Team", {"RED": 1, "GREEN": 5})}, "a"),
        (Heading, Heading.EAST, {"a": Speed}, "a"),
        (Sprite, Sprite("x"), {"a": Position}, "a"),
        (int, 1, {}, "a"),
        (int, 1, {"a": int, "b": int}, "b"),
        (int, 1, {"a": int, "b": str}, "b"),
    ],
)
def test_any_other_change_names_the_type_and_field(before, value, after, field):
    with pytest.raises(FormatError, match=rf"Unit\.{field}"):
        carried(declare("Unit", {"a": before})(value), into=CodecRegistry(declare("Unit", after)))


@pytest.mark.parametrize(
    "into",
    [
        CodecRegistry(Position),
        coded(Health, version=0),
        coded(c.Frozen, name="Health"),
        coded(Health, encode=repr, decode=repr),
    ],
    ids=["unknown", "older", "tag", "encoded"],
)
def test_a_codec_that_does_not_fit_names_the_type(into):
    with pytest.raises(FormatError, match="Health"):
        carried(Health(), into=into)


@pytest.mark.parametrize(
    "migrate",
    [
        lambda data, version: {"x": data["current"], "y": version - 1},
        lambda data: {"x": data["current"]},
        lambda data: Position(data["current"]),
    ],
)
def test_migrate_turns_older_data_into_data_or_an_instance(migrate):
    into = coded(Position, name="Health", version=2, migrate=migrate)
    assert carried(Health(7), into=into) == Position(7, 0)


def test_migrate_is_not_called_on_the_current_version():
    assert carried(Health(7), coded(Health, version=2, migrate=lambda d: 1 / 0)) == Health(7)


def test_migrate_is_given_what_encode_gave_or_a_dataclass_as_a_dict():
    old = coded(Sprite, encode=lambda s: [s.path], decode=lambda d: Sprite(*d))
    new = coded(Sprite, version=2, migrate=lambda d: d[0], encode=str, decode=Sprite)
    assert carried(Sprite("a"), old, new) == Sprite("a")
    new = coded(Sprite, version=2, migrate=lambda d: {"path": d["path"] + ".png"})
    assert carried(Sprite("a"), into=new) == Sprite("a.png")


@pytest.mark.parametrize(
    "result",
    [None, 3, {"lost": 1}, {"whole": 1.5}, {"whole": "1"}, {"int8": 300}, {"team": 2}, {"flag": 2}],
    ids=repr,
)
def test_a_migration_that_does_not_fit_names_the_type(result):
    with pytest.raises(FormatError, match="Natives"):
        carried(Natives(), into=coded(Natives, version=2, migrate=lambda data: result))

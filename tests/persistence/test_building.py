"""`codecs.build` makes components from the plain data of a content file."""

import datetime as dt
import json
import math
import numbers
import random
import tomllib
from collections import Counter, OrderedDict, deque
from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field, make_dataclass
from decimal import Decimal
from enum import Enum, Flag, IntEnum, StrEnum, auto
from pathlib import PurePath, PurePosixPath
from typing import Any, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar
from uuid import UUID

import attrs
import msgspec
import numpy as np
import pytest
from numpy.typing import NDArray

from ecsreact import (
    Abstract,
    CodecRegistry,
    Component,
    Disabled,
    Entity,
    FormatError,
    IVec2,
    Relation,
    Tag,
    Vec2,
    Vec3,
    World,
    deep,
    f32,
    u8,
    u64,
)

T = TypeVar("T")


class Rank(IntEnum):
    GRUNT = 1
    CHIEF = 2


class Color(Enum):
    RED = (1, 0, 0)
    GREEN = (0, 1, 0)


class Element(StrEnum):
    FIRE = auto()
    ICE = auto()


class Moves(Flag):
    WALK = auto()
    SWIM = auto()


@dataclass
class Sword:
    damage: int = 1


@dataclass
class Axe:
    damage: int = 1
    weight: float = 2.0


@dataclass
class Box(Generic[T]):
    content: T


@dataclass
class Node:
    children: "list[Node]" = field(default_factory=list)


class Span(NamedTuple):
    low: int
    high: int = 9


class Loot(TypedDict):
    name: str
    chance: NotRequired[float]


@attrs.define
class Armour:
    _plates: u8 = 1


class Heal(msgspec.Struct, tag=True):
    amount: int = 0


class Harm(msgspec.Struct, tag=True):
    amount: int = 0


class Health(Component):
    hp: int
    regeneration: f32 = 0.5


class Body(Component, frozen=True):
    pos: Vec2 = Vec2(0, 0)


@deep
class Bag(Component):
    swords: list[Sword] = field(default_factory=list)
    notes: Any = None


class Enemy(Tag): ...


class Likes(Relation): ...


class Sprite:
    def __init__(self, path: str) -> None:
        self.path = path


def registry():
    codecs = CodecRegistry(Health, Body, Bag, Enemy, Likes, Sword)
    codecs.register(Sprite, name="Image", encode=lambda sprite: sprite.path, decode=Sprite)
    return codecs


def built(annotation, value):
    """What a component's field with this annotation is given."""
    holder = type(Component)("Holder", (Component,), {"__annotations__": {"it": annotation}})
    codecs = registry()
    codecs.register(holder)
    (component,) = codecs.build({"Holder": {"it": value}})
    return component.it


def error_of(data):
    with pytest.raises(FormatError) as caught:
        registry().build(data)
    return str(caught.value)


ORC = """
[orc]
Health = { hp = 6 }
Body.pos = [1, 2.5]
Enemy = true
Disabled = false
Image = "orc.png"
Sword = {}

[[orc.Bag.swords]]
damage = 3
"""


@pytest.mark.parametrize("through", [lambda data: data, lambda data: json.loads(json.dumps(data))])
def test_a_content_file_gives_an_entity(through):
    components = registry().build(through(tomllib.loads(ORC))["orc"])
    assert components[:3] == [Health(6, 0.5), Body(Vec2(1, 2.5)), Enemy]
    assert components[4:] == [Sword(1), Bag([Sword(3)])]
    world = World()
    orc = world.spawn(*components)
    assert world.get(orc, Sprite).path == "orc.png"
    assert not world.has(orc, Disabled)


def test_tags_are_given_by_true_or_an_empty_table_and_built_in_ones_by_either_name():
    data = {"Enemy": {}, "Abstract": True, "ecsreact.Disabled": True}
    assert registry().build(data) == [Enemy, Abstract, Disabled]
    assert registry().build({}) == []


def test_a_programs_own_name_wins_over_a_built_in_one():
    codecs = CodecRegistry()
    codecs.register(Enemy, name="Disabled")
    assert codecs.build({"Disabled": True}) == [Enemy]


UTC_NOON = dt.datetime(2024, 5, 31, 12, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (int, 1e3, 1000),
        (u64, 2**64 - 1, 2**64 - 1),
        (float, 2, 2.0),
        (float, Decimal("0.1"), 0.1),
        (f32, -math.inf, -math.inf),
        (bool, False, False),
        (Entity, 7, 7),
        (Entity | None, None, None),
        (complex, [1, 2], 1 + 2j),
        (Decimal, 0.1, Decimal("0.1")),
        (Decimal, "1.50", Decimal("1.50")),
        (bytearray, b"a", bytearray(b"a")),
        (UUID, str(UUID(int=5)), UUID(int=5)),
        (dt.date, dt.date(2024, 5, 31), dt.date(2024, 5, 31)),
        (dt.date, "2024-05-31", dt.date(2024, 5, 31)),
        (dt.datetime, UTC_NOON, UTC_NOON),
        (dt.datetime, "2024-05-31T12:00:00Z", UTC_NOON),
        (dt.time, "18:30:00", dt.time(18, 30)),
        (dt.timedelta, "PT90S", dt.timedelta(seconds=90)),
        (Rank, "CHIEF", Rank.CHIEF),
        (Color, "GREEN", Color.GREEN),
        (Element, "ICE", Element.ICE),
        (Element, "ice", Element.ICE),
        (Moves, "SWIM", Moves.SWIM),
        (Moves, ["WALK", "SWIM"], Moves.WALK | Moves.SWIM),
        (Moves, [], Moves(0)),
        (Literal["a", 1, Color.RED], "RED", Color.RED),
        (IVec2, [1, 2], IVec2(1, 2)),
        (Vec3 | None, [1, 2, 3], Vec3(1, 2, 3)),
        (list[float], [1, 2.5], [1.0, 2.5]),
        (list[int], [2**70], [2**70]),
        (list[np.float32], [0.5], [np.float32(0.5)]),
        (Sequence[Vec2], [[1, 2]], [Vec2(1, 2)]),
        (tuple[int, ...], [1, 2], (1, 2)),
        (tuple[str, Rank], ["a", "GRUNT"], ("a", Rank.GRUNT)),
        (frozenset[Rank], ["GRUNT"], frozenset({Rank.GRUNT})),
        (deque[int], [1], deque([1])),
        (deque[int], {"items": [1], "maxlen": 3}, deque([1], 3)),
        (dict[int, str], {"-7": "a", 8: "b"}, {-7: "a", 8: "b"}),
        (dict[str, int], {"7": 1}, {"7": 1}),
        (dict[float, int], {"0.5": 1}, {0.5: 1}),
        (dict[bool, int], {"true": 1}, {True: 1}),
        (dict[IVec2, str], {"[1, 2]": "door"}, {IVec2(1, 2): "door"}),
        (dict[dt.date, int], {"2024-05-31": 1}, {dt.date(2024, 5, 31): 1}),
        (Mapping[Element, float], {"fire": 2}, {Element.FIRE: 2.0}),
        (OrderedDict[str, int], {"b": 1, "a": 2}, OrderedDict(b=1, a=2)),
        (Counter[Rank], {"GRUNT": 2}, Counter({Rank.GRUNT: 2})),
        (dict, {"7": [1]}, {"7": [1]}),
        (Any, {"a": [1, None]}, {"a": [1, None]}),
        (numbers.Real, 2, 2),
        (Loot, {"chance": 1, "name": "gem"}, {"chance": 1.0, "name": "gem"}),
        (Span, [1], Span(1, 9)),
        (Span, {"high": 2, "low": 1}, Span(1, 2)),
        (Armour, {"plates": 4}, Armour(4)),
        (Health, {"hp": 2}, Health(2)),
        (Box[Vec2], {"content": [1, 2]}, Box(Vec2(1, 2))),
        (Node, {"children": [{}]}, Node([Node()])),
        (float | int, 1, 1),
        (int | float, 1.0, 1.0),
        (int | bool, True, True),
        (float | str, 1, 1.0),
        (Literal["auto"] | int, "auto", "auto"),
        (list[int] | list[str], [], []),
        (list[float] | list[int], [1], [1]),
        (Vec2 | IVec2, {"IVec2": [1, 2]}, IVec2(1, 2)),
        (Sword | Axe, {"weight": 1}, Axe(1, 1.0)),
        (Sword | Axe, {"Sword": {"damage": 3}}, Sword(3)),
        (Color | str, {"str": "RED"}, "RED"),
        (Heal | Harm, {"type": "Harm", "amount": 2}, Harm(2)),
        (np.ndarray, [[1, 2], [3, 4]], np.array([[1, 2], [3, 4]])),
        (np.ndarray, [1, 2.5], np.array([1, 2.5])),
        (NDArray[Any], ["a", "bc"], np.array(["a", "bc"])),
        (NDArray[np.uint8], [[1], [255]], np.array([[1], [255]], np.uint8)),
        (NDArray[np.floating], [1], np.array([1.0])),
        (NDArray[np.bool_] | None, [], np.array([], bool)),
    ],
)
def test_a_field_is_read_by_its_annotation(annotation, value, expected):
    found = built(annotation, value)
    assert (type(found), repr(found)) == (type(expected), repr(expected))


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        (int, True, ": expected an integer, not True"),
        (int, "6", ": expected an integer, not the text '6'"),
        (int, 1.5, ": expected an integer, not 1.5"),
        (int, math.nan, ": expected an integer, not nan"),
        (int, None, ": expected an integer, not None"),
        (list[int], [1e23], "[0]: expected an integer, not 1e+23"),
        (int, 2**63, ": 9223372036854775808 is out of range"),
        (u8, 256, ": 256 is out of range; give 0 to 255"),
        (list[u8], [1, -1], "[1]: -1 is out of range"),
        (Entity, -1, ": -1 is out of range"),
        (float, False, ": expected a number, not False"),
        (float, math.nan, ": expected a number, not nan"),
        (Vec2, [0, math.nan], "[1]: expected a number, not nan"),
        (np.ndarray, [0, math.nan], "[1]: expected a number, not nan"),
        (Decimal, "NaN", ": expected a decimal number"),
        (int, math.inf, ": expected an integer, not inf"),
        (float, "1.5", ": expected a number"),
        (float, 10**400, ": 1000"),
        (f32, 1e39, ": 1e+39 is too large for a float32"),
        (bool, 1, ": expected true or false, not 1"),
        (bool, "false", ": expected true or false"),
        (str, 5, ": expected text, not 5"),
        (str, dt.date(2024, 5, 31), ": expected text"),
        (bytes, "abc", ": expected bytes"),
        (Decimal, True, ": expected a decimal number"),
        (Decimal, "1,5", ": expected a decimal number"),
        (dt.date, UTC_NOON, ": expected a date, such as"),
        (dt.date, "01/02/2024", ": expected a date, such as"),
        (dt.datetime, dt.date(2024, 5, 31), ": expected a date and time"),
        (dt.timedelta, 90, ": expected a duration"),
        (Rank, 1, ": expected the name of a member of Rank, not 1"),
        (Rank, "chef", ": Rank has no member 'chef'; the nearest is 'CHIEF'"),
        (Moves, ["WALK", "SWAM"], "[1]: Moves has no member 'SWAM'; the nearest is 'SWIM'"),
        (Moves, 3, ": expected the name of a member of Moves, or a list"),
        (Literal[1, "a"], True, ": expected 1 or 'a', not True"),
        (Vec2, [1, 2, 3], ": expected a list of 2, not [1, 2, 3]"),
        (Vec2, "12", ": expected a list of 2"),
        (Vec2, [1, True], "[1]: expected a number"),
        (IVec2, [1, 2.5], "[1]: expected an integer"),
        (list[str], "rope", ": expected a list, not the text 'rope'"),
        (set[str], {"a": 1}, ": expected a list"),
        (set, [[1]], ": building it raises TypeError"),
        (tuple[int, int], [1], ": expected a list of 2"),
        (deque[int], {"items": [1, 2], "maxlen": 1}, ": it has 2 items"),
        (dict[str, int], [["a", 1]], ": expected a table"),
        (dict[str, int], {1: 1}, "[1]: expected text"),
        (dict[int, int], {"1.5": 1}, "['1.5']: expected an integer"),
        (dict[int, int], {"true": 1}, ".true: expected an integer"),
        (dict[u8, int], {"300": 1}, "['300']: 300 is out of range"),
        (dict[int, int], {"1": 1, "1.0": 2}, "['1.0']: an earlier key also means 1"),
        (dict[float, int], {"NaN": 1}, ".NaN: expected a number"),
        (dict[int | str, int], {"1": 1}, "['1']: the key may mean '1' or 1"),
        (Counter[str], {"a": "b"}, ".a: expected an integer"),
        (Loot, {}, ".name: it has no default"),
        (Loot, {"name": "a", "chanse": 1}, ".chanse: Loot has no field 'chanse'; the nearest is"),
        (Span, [1, 2, 3], ": expected a list of 2"),
        (Sword, [1], ": expected a table of the fields of Sword (damage)"),
        (Armour, {"plates": 300}, ".plates: 300 is out of range"),
        (Box[int], {"content": "a"}, ".content: expected an integer"),
        (int | str, 1.5, ": expected an integer or text, not 1.5"),
        (Sword | int, {"damage": "a"}, ".damage: expected an integer"),
        (Sword | Axe, {"wait": 1}, ": it fits no member of the union (Holder.it.wait: Sword has"),
        (Sword | Axe, {"damage": 3}, ": {'damage': 3} fits both Sword and Axe; say which"),
        (list[Sword] | list[Axe], [{}], ": [{}] fits two sorts of list; annotate one list"),
        (Span | IVec2, [1, 2], ": [1, 2] fits both Span and IVec2"),
        (Rank, "\uff23\uff28", ": Rank has no member '\uff23\uff28'; the nearest is 'CHIEF'"),
        (Color | str, "RED", ": 'RED' fits both Color and str"),
        (Heal, {"type": "Harm"}, ".type: expected 'Heal'"),
        (np.ndarray, 5, ": expected a list"),
        (np.ndarray, [[1, 2], [3]], "[1]: expected a list of 2"),
        (np.ndarray, [1, [2]], "[1]: expected a number"),
        (np.ndarray, [1, True], "[1]: expected an integer"),
        (np.ndarray, ["a", 1], "[1]: expected text"),
        (NDArray[np.int8], [[1, 1.5]], "[0][1]: expected an integer"),
        (NDArray[np.uint8], [256], "[0]: 256 is out of range"),
        (np.ndarray[tuple[int, int], np.dtype[np.int8]], [1], ": expected an array of 2 dim"),
        (PurePosixPath, "a/b", ": expected a PurePosixPath, which only a codec with encode="),
        (list["Undefined"], [1], "[0]: its annotation names no class"),  # noqa: F821
        (Any, [{1}], "[0]: {1} is not plain data"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_path(annotation, value, message):
    with pytest.raises(FormatError) as caught:
        built(annotation, value)
    assert str(caught.value).startswith(f"Holder.it{message}")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([{"Enemy": True}], "build() takes a table of types by name"),
        ({"Helth": {}}, "Helth: no type is registered as 'Helth'; the nearest is 'Health'"),
        ({"ENEMY": False}, "ENEMY: no type is registered as 'ENEMY'; the nearest is 'Enemy'"),
        ({"Sprite": "a"}, "Sprite: no type is registered as 'Sprite'; the nearest is 'Image'"),
        ({5: {}}, "[5]: no type is registered as 5"),
        ({"Likes": True}, "Likes: it is a relation, which needs a target; use relate()"),
        ({"ChildOf": 3}, "ChildOf: it is a relation"),
        ({"Enemy": "false"}, "Enemy: expected true or false for a tag"),
        ({"Enemy": 0}, "Enemy: expected true or false for a tag"),
        ({"Enemy": None}, "Enemy: expected true or false for a tag"),
        ({"Health": True}, "Health: expected a table of the fields of Health (hp, regeneration)"),
        ({"Health": {}}, "Health.hp: it has no default; give it a value"),
        ({"Health": {"HP": 1}}, "Health.HP: Health has no field 'HP'; the nearest is 'hp'"),
        ({"Body": {"pos.x": 1}}, "Body['pos.x']: Body has no field 'pos.x'; the nearest is 'pos'"),
        ({"Bag": {"swords": [{}, {"damage": "x"}]}}, "Bag.swords[1].damage: expected an integer"),
        ({"Image": False}, "Image: expected text, not False"),
    ],
)
def test_a_wrong_name_or_shape_is_refused_with_its_path(data, message):
    assert error_of(data).startswith(message)


def test_results_share_nothing_with_the_data_or_each_other():
    row = [1]
    data = {"Bag": {"notes": {"a": row, "b": row}}}
    (first,), (second,) = registry().build(data), registry().build(data)
    first.notes["a"].append(2)
    first.swords.append(Sword())
    assert (row, first.notes["b"], second) == ([1], [1], Bag([], {"a": [1], "b": [1]}))


def test_decode_builds_a_class_inside_fields_too_from_data_of_its_own():
    assert [sprite.path for sprite in built(list[Sprite], ["a", "b"])] == ["a", "b"]
    codecs = CodecRegistry()
    codecs.register(Box, encode=lambda box: box.content, decode=lambda data: Box(data))
    data = {"Box": [[1]]}
    (box,) = codecs.build(data)
    box.content[0].append(2)
    assert data == {"Box": [[1]]}


def test_the_codec_of_a_built_in_class_builds_no_field():
    codecs = CodecRegistry(make_dataclass("Sign", [("text", str)]))
    codecs.register(str, encode=str.lower, decode=str.upper)
    sign, text = codecs.build({"Sign": {"text": "a"}, "str": "b"})
    assert (sign.text, text) == ("a", "B")


@pytest.mark.parametrize("data", [{"Random": 1}, {"Luck": {"dice": {"seed": 1}}}])
def test_a_generator_is_refused_with_a_remedy(data):
    codecs = CodecRegistry(make_dataclass("Luck", [("dice", random.Random)]), random.Random)
    with pytest.raises(FormatError, match=r"no plain data makes a random generator.*a seed"):
        codecs.build(data)


def test_a_whole_file_is_told_from_one_kind():
    with pytest.raises(FormatError, match=r"orc: it is no type.*build\(data\['orc'\]\)"):
        registry().build({"orc": {"Health": {}, "Enemy": True}})


def test_decode_may_give_a_subclass_to_a_field_but_not_to_a_world():
    codecs = CodecRegistry(make_dataclass("Sound", [("file", PurePath)]))
    codecs.register(PurePath, encode=str, decode=PurePosixPath)
    (sound,) = codecs.build({"Sound": {"file": "a/b"}})
    assert sound.file == PurePosixPath("a/b")
    with pytest.raises(FormatError, match="PurePath: it gives a PurePosixPath; register exactly"):
        codecs.build({"PurePath": "a/b"})


def test_an_error_of_decode_has_the_path_and_keeps_its_cause():
    codecs = CodecRegistry()
    codecs.register(Sword, encode=str, decode=lambda data: Sword(data["damage"]))
    codecs.register(Axe, encode=str, decode=str)
    with pytest.raises(FormatError, match="Sword: building it raises KeyError") as caught:
        codecs.build({"Sword": {}})
    assert isinstance(caught.value.__cause__, KeyError)
    with pytest.raises(FormatError, match="Axe: decode= gave '1'; make it return the Axe"):
        codecs.build({"Axe": 1})


def test_a_class_is_called_as_a_program_would_call_it():
    class Shield(Component, kw_only=True):
        most: int
        now: int = field(init=False)
        bonus: InitVar[int] = 0

        def __post_init__(self, bonus):
            if self.most < 0:
                raise ValueError("most must not be negative")
            self.now = self.most + bonus

    class Heading(Component):
        angle: float

        def __init__(self, angle: Literal["north", "east"]):
            self.angle = {"north": 90, "east": 0}[angle]

    codecs = CodecRegistry(Shield, Heading)
    shield, heading = codecs.build(
        {"Shield": {"most": 3, "bonus": 1}, "Heading": {"angle": "north"}}
    )
    assert (shield.now, heading.angle) == (4, 90)
    with pytest.raises(FormatError, match=r"Shield: .* most must not be negative"):
        codecs.build({"Shield": {"most": -1}})
    with pytest.raises(FormatError, match=r"Shield\.bonus: expected an integer"):
        codecs.build({"Shield": {"most": 1, "bonus": True}})
    with pytest.raises(FormatError, match=r"Shield\.now: the constructor of Shield does not take"):
        codecs.build({"Shield": {"most": 1, "now": 1}})


def test_postponed_annotations_and_a_default_of_none_are_understood():
    fields = [("rank", "Rank"), ("weapon", "Sword", None)]
    unit = make_dataclass("Unit", fields)
    unit.__module__ = __name__
    data = {"Unit": {"rank": "CHIEF", "weapon": None}}
    assert CodecRegistry(unit).build(data) == [unit(Rank.CHIEF, None)]


def test_a_parsers_subclasses_become_the_built_in_classes():
    class Quoted(str): ...

    class Hexadecimal(int): ...

    found = built(Any, OrderedDict({Quoted("a"): (Hexadecimal(1), Quoted("b"))}))
    assert found == {"a": [1, "b"]}
    assert [type(each) for each in (found, *found, *found["a"])] == [dict, str, int, str]


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


def test_data_may_nest_64_levels():
    assert registry().build({"Bag": {"notes": nested(62)}}) == [Bag([], nested(62))]
    assert "nests more than 64 levels" in error_of({"Bag": {"notes": nested(63)}})
    assert "nests more than 64 levels" in error_of({"Bag": {"notes": nested(100_000)}})
    shared = nested(61)
    assert "nests more than 64 levels" in error_of({"Bag": {"notes": [shared, [shared]]}})


def test_aliases_can_make_neither_a_cycle_nor_an_explosion():
    cycle = []
    cycle += [cycle, cycle]
    assert "or holds itself" in error_of({"Bag": {"notes": cycle}})
    doubled = [0]
    for _ in range(50):
        doubled = [doubled, doubled]
    assert "repeats more than 1000000 values" in error_of({"Bag": {"notes": doubled}})

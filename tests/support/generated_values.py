"""Random annotations, values for them, and a picture that tells any two values apart.

Some values stray from their annotation, as a program's do. Nothing here uses the library's own
comparison.
"""

import dataclasses
import datetime as dt
import enum
import math
import struct
import typing
import warnings
from collections import Counter, OrderedDict, deque, namedtuple
from collections.abc import Callable
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import msgspec
import numpy as np

from components import declare

ZONES = [
    None,
    dt.UTC,
    ZoneInfo("UTC"),
    ZoneInfo("America/New_York"),
    dt.timezone(dt.timedelta(hours=-5)),
    dt.timezone(dt.timedelta(seconds=3723, microseconds=4), "odd"),
]
MOMENTS = [
    dt.datetime(*parts, tzinfo=zone, fold=fold)
    for parts in [(2020, 11, 1, 1, 30), (9, 1, 2, 3, 4, 5, 6), (9000, 1, 2, 3, 4, 5, 999_999)]
    for zone in ZONES
    for fold in (0, 1)
]
LEAVES = {
    int: [0, 1, -1, 2**53 + 1, 2**64 - 1, 2**64, -(2**200)],
    float: [0.0, -0.0, 0.1, 1.0, math.nan, math.inf, 5e-324],
    bool: [True, False],
    complex: [1j, complex(-0.0, math.inf)],
    str: ["", "1", "A", "é\0", "2020-01-02"],
    bytes: [b"", b"A", b"\0\xff"],
    type(None): [None],
    Decimal: [Decimal(text) for text in ("1", "1.00", "-0", "1e-30", "Infinity")],
    UUID: [UUID(int=1), UUID(int=2**127)],
    dt.date: [dt.date.min, dt.date(2020, 1, 2)],
    dt.timedelta: [dt.timedelta.min, dt.timedelta.max, dt.timedelta(microseconds=-1)],
    dt.datetime: MOMENTS,
    dt.time: [moment.timetz() for moment in MOMENTS],
    np.float32: [np.float32(0.1), np.float32(-0.0)],
    np.uint64: [np.uint64(2**64 - 1), np.uint64(1)],
    np.str_: [np.str_("A")],
    np.datetime64: [np.datetime64("2020-01-02"), np.datetime64(5, "ns")],
}
UNHASHABLE_LEAVES = {
    bytearray: [bytearray(), bytearray(b"A")],
    np.ndarray: [np.zeros((0, 2)), np.array([[1, 2]], "u1"), np.array(["é"]), np.array(-0.0)],
}


class Name(str): ...


class Stack(list): ...


class Local(dt.tzinfo):
    def utcoffset(self, moment):
        return dt.timedelta(hours=1)


STRAYS = [
    *(values[-1] for values in LEAVES.values()),
    *[0.1, 2**53 + 1, "1", (1, 2), frozenset({1}), Name("A"), np.float64(0.1)],
    enum.StrEnum("Stray", "A").A,
    namedtuple("Stray", "a b")(1, 2),
    dt.datetime(2020, 1, 2, tzinfo=Local()),
]
UNHASHABLE_STRAYS = [[1, 2], {1}, {"a": 1}, Stack([1]), OrderedDict(a=1), bytearray(b"A")]


class Sort(typing.NamedTuple):
    """An annotation, and a function that makes a random value for it."""

    annotation: object
    make: Callable[[], object]


def meddle(self):
    """A `__post_init__` that would spoil the loaded fields."""
    if isinstance(self.a, list):
        self.a.extend(self.a[:1])
    if not meddle.is_off:
        object.__setattr__(self, "b", None)


class Generator:
    """Makes random `Sort`s. With `strays`, a few of their values do not fit the annotation."""

    def __init__(self, dice, *, strays):
        self.dice = dice
        self.strays = strays
        self.count = 0

    def name(self):
        self.count += 1
        return f"Class{self.count}"

    def sort(self, depth, hashable=False):
        makers = [self.leaf, self.leaf, self.enum]
        if depth:
            makers += [self.sequence, self.positions, self.union, self.record, self.record]
            if not hashable:
                makers += [self.mapping, self.typed_dict, self.anything]
        annotation, make = self.dice.choice(makers)(depth - 1, hashable)
        strays = STRAYS if hashable else STRAYS + UNHASHABLE_STRAYS

        def make_or_stray():
            is_stray = self.strays and self.dice.random() < 0.05
            return self.dice.choice(strays) if is_stray else make()

        return Sort(annotation, make_or_stray)

    def several(self, sort):
        return [sort.make() for _ in range(self.dice.randrange(4))]

    def leaf(self, depth, hashable):
        leaves = LEAVES if hashable else LEAVES | UNHASHABLE_LEAVES
        cls = self.dice.choice(list(leaves))
        return cls, lambda: self.dice.choice(leaves[cls])

    def enum(self, depth, hashable):
        base, values = self.dice.choice(
            [
                (enum.Enum, [1, 2, 1]),
                (enum.Enum, [(0, 1), "A", None]),
                (enum.IntEnum, [0, 1, 5]),
                (enum.StrEnum, ["B", "A", "1"]),
                (enum.Flag, [1, 2, 12]),
                (enum.IntFlag, [1, 2, 3]),
            ]
        )
        cls = base(self.name(), dict(zip("ABC", values, strict=True)))
        members = list(cls.__members__.values())
        if issubclass(cls, enum.Flag):
            members += [cls(0), cls.A | cls.C]
        if base is enum.IntFlag:
            members.append(cls(65))
        return cls, lambda: self.dice.choice(members)

    def sequence(self, depth, hashable):
        cls = self.dice.choice([tuple, frozenset] + ([] if hashable else [list, set, deque]))
        item = self.sort(depth, hashable or cls in (set, frozenset))
        annotation = tuple[item.annotation, ...] if cls is tuple else cls[item.annotation]
        if cls is deque:
            return annotation, lambda: deque(self.several(item), self.dice.choice([None, 5]))
        if cls is list and self.strays:
            return annotation, lambda: self.dice.choice([list, tuple])(self.several(item))
        return annotation, lambda: cls(self.several(item))

    def positions(self, depth, hashable):
        one, other = self.sort(depth, hashable), self.sort(depth, hashable)
        return tuple[one.annotation, other.annotation], lambda: (one.make(), other.make())

    def union(self, depth, hashable):
        sorts = [self.sort(depth, hashable) for _ in range(self.dice.randint(2, 3))]
        annotation = typing.Union[tuple(sort.annotation for sort in sorts)]  # noqa: UP007
        return annotation, lambda: self.dice.choice(sorts).make()

    def mapping(self, depth, hashable):
        cls = self.dice.choice([dict, dict, OrderedDict, Counter])
        key, value = self.sort(depth, True), self.sort(depth)
        if cls is Counter:
            return Counter[key.annotation], lambda: Counter(self.several(key))
        annotation = cls[key.annotation, value.annotation]
        return annotation, lambda: cls((each, value.make()) for each in self.several(key))

    def typed_dict(self, depth, hashable):
        sort = self.sort(depth)
        keys = {"a": sort.annotation, "b": typing.NotRequired[str]}
        cls = typing.TypedDict(self.name(), keys)
        others = [{}, {"b": "A"}, {"extra": [1.0, 1], "b": ""}]
        return cls, lambda: self.dice.choice(others) | {"a": sort.make()}

    def anything(self, depth, hashable):
        def make():
            leaf = self.leaf(0, False)[1]()
            return self.dice.choice([leaf, [leaf], {(1, (2,)): leaf, "a": [leaf]}])

        return self.dice.choice([object, typing.Any]), make

    def record(self, depth, hashable):
        sorts = {name: self.sort(depth, hashable) for name in "ab"}
        fields = {key: sort.annotation for key, sort in sorts.items()}
        name = self.name()

        def flip():
            return self.dice.random() < 0.5

        frozen = hashable or flip()
        hook = meddle if flip() else lambda self: None
        match self.dice.randrange(5):
            case 0:
                cls = typing.NamedTuple(name, list(fields.items()))
            case 1:
                declared = {key: attrs.field(type=each) for key, each in fields.items()}
                body = {"__attrs_post_init__": hook}
                cls = attrs.make_class(name, declared, class_body=body, frozen=frozen, slots=flip())
            case 2:
                options = {"array_like": flip(), "tag": flip(), "rename": "upper"}
                cls = msgspec.defstruct(name, list(fields.items()), frozen=frozen, **options)
            case 3 if not (hashable or self.strays or {int, float, bool} & {*fields.values()}):
                with warnings.catch_warnings():
                    # NumPy's scalars are among the values that must load exactly.
                    warnings.filterwarnings("ignore", ".* is annotated with numpy")
                    cls = declare(name, fields)
            case _:
                options = {"frozen": frozen, "slots": flip(), "namespace": {"__post_init__": hook}}
                cls = dataclasses.make_dataclass(name, list(fields.items()), **options)

        def make():
            values = [sort.make() for sort in sorts.values()]
            # Strays are shared, so the hook must not be given one to edit.
            values = [list(value) if type(value) is list else value for value in values]
            meddle.is_off = True
            try:
                return cls(*values)
            finally:
                meddle.is_off = False

        return cls, make


meddle.is_off = False


def picture(value, *, numbers_may_change=False):
    """Nested lists and text. `numbers_may_change` makes equal numbers of any class alike."""

    def draw(value):
        cls = type(value)
        if numbers_may_change and isinstance(value, int | float | complex | Decimal | np.number):
            number = value.item() if isinstance(value, np.generic) else value
            if number != number:
                return "NaN"
            parts = number.real, number.imag
            return repr(
                [str(float(n)) if abs(n) == math.inf else n.as_integer_ratio() for n in parts]
            )
        if isinstance(value, enum.Enum):
            parts = [value.name, repr(value.value)]
        elif isinstance(value, np.ndarray | np.generic):
            parts = [value.dtype.str, value.shape, value.tobytes()]
        elif isinstance(value, float):
            parts = [struct.pack("d", value)]
        elif isinstance(value, set | frozenset):
            parts = sorted(map(draw, value), key=repr)
        elif isinstance(value, dict):
            parts = [[draw(key), draw(item)] for key, item in value.items()]
        elif isinstance(value, list | tuple | deque):
            parts = [getattr(value, "maxlen", None), *map(draw, value)]
        elif hasattr(value, "a"):
            parts = [draw(value.a), draw(value.b)]
        else:
            parts = [repr(value)]
        return [cls.__name__, id(cls), *parts]

    return draw(value)

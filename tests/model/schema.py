"""The types that the machine uses, and the contract's rule for when two values differ."""

import dataclasses
import enum
import math
import struct

import numpy as np

from ecsreact import (
    Abstract,
    ChildOf,
    Component,
    Disabled,
    Entity,
    Event,
    IVec3,
    Relation,
    Tag,
    Vec2,
    f32,
    i8,
    i16,
    i32,
    u8,
    u64,
)


class Mood(enum.IntEnum):
    CALM = 0
    ANGRY = 3
    ASLEEP = -2


class Position(Component):
    x: float = 0.0
    y: float = 1.0


class Widths(Component):
    single: f32 = 0.0
    tiny: i8 = 0
    byte: u8 = 1
    short: i16 = 0
    huge: u64 = 0


class Mind(Component):
    awake: bool = True
    mood: Mood = Mood.CALM
    target: Entity | None = None


class Bag(Component):
    count: int = 0
    label: str = ""
    content: object = None


class Body(Component):
    """A number lies between the vectors, so that fields and columns are numbered differently."""

    pos: Vec2 = Vec2(0, 1)
    mass: float = 1.0
    cell: IVec3 = IVec3(0, 0, 0)


class Square(Component, frozen=True):
    row: i32 = 0
    column: i32 = 0


class Sprite:
    """A plain object used as a component."""


class Red(Tag): ...


class Blue(Tag): ...


class Likes(Relation): ...


class GroupOf(Relation, exclusive=True): ...


class Inside(Relation, acyclic=True, on_target_despawn="despawn"): ...


class Needs(Relation, on_target_despawn="despawn"): ...


class Poked(Event, bubble=ChildOf): ...


class Alive:
    """Stands for the entity itself, so that its lifecycle is modelled like a tag."""


@dataclasses.dataclass(frozen=True, eq=False)
class Field:
    """One column. Its pool is small, so that writes of an equal value are common."""

    name: str
    dtype: type
    pool: tuple
    refused: tuple = ()
    """Pairs of a value that the field does not take and the error that it gets."""

    def stored(self, value):
        return float(np.float32(value)) if self.dtype is np.float32 else value

    def to_array(self, values):
        if self.dtype is object:
            return np.fromiter(values, object, len(values))
        return np.array([0 if value is None else value for value in values], self.dtype)

    def from_array(self, array):
        assert array.dtype == self.dtype, f"{self.name} came as {array.dtype}"
        if self.name == "mood":
            return [Mood(value) for value in array.tolist()]
        if self.name == "target":
            return [value or None for value in array.tolist()]
        return array.tolist()


@dataclasses.dataclass(frozen=True, eq=False)
class VectorField(Field):
    """A field whose arrays have a row for each entity."""

    @property
    def vector(self):
        return type(self.pool[0])

    def to_array(self, values):
        return np.array(values, self.dtype).reshape(len(values), len(self.pool[0]))

    def from_array(self, array):
        assert array.dtype == self.dtype, f"{self.name} came as {array.dtype}"
        assert array.shape == (len(array), len(self.pool[0]))
        return [self.vector(*row) for row in array.tolist()]


def _integer(name, dtype):
    limits = np.iinfo(dtype)
    refused = (limits.max + 1, OverflowError), (limits.min - 1, OverflowError), (1.5, TypeError)
    return Field(name, dtype, (0, 1, 2, limits.min, limits.max), refused)


def _real(name, dtype):
    return Field(name, dtype, (0.0, 1.0, -0.0, 0.1, math.nan, -math.inf), (("1", TypeError),))


_CONTENTS = (None, "a", b"a", 1, 1.0, math.nan, Mood.ANGRY, (1, ("a", None)), [], Sprite(), ([],))

# Some neighbours differ in one axis alone.
_PLACES = (Vec2(0, 1), Vec2(0, 0), Vec2(-0.0, 0), Vec2(0.1, math.nan), Vec2(-math.inf, 1))
_CELLS = (IVec3(0, 0, 0), IVec3(0, 0, 1), IVec3(0, 2, 1), IVec3(-(2**63), 2**63 - 1, 1))

FIELDS = {
    Position: (_real("x", np.float64), _real("y", np.float64)),
    Widths: (
        _real("single", np.float32),
        _integer("tiny", np.int8),
        _integer("byte", np.uint8),
        _integer("short", np.int16),
        _integer("huge", np.uint64),
    ),
    Mind: (
        Field("awake", np.bool_, (False, True)),
        Field("mood", np.int64, tuple(Mood), ((1, ValueError),)),
        Field("target", np.int64, (None, 1, 2**53 - 1), ((2**53, OverflowError),)),
    ),
    Bag: (
        _integer("count", np.int64),
        Field("label", object, ("", "a", "ab", "é")),
        Field("content", object, _CONTENTS),
    ),
    Body: (
        VectorField("pos", np.float64, _PLACES, (((5.0, "1"), TypeError),)),
        _real("mass", np.float64),
        VectorField(
            "cell", np.int64, _CELLS, (((5, 5, 1.5), TypeError), ((5, 5, 2**63), OverflowError))
        ),
    ),
    Square: (_integer("row", np.int32), _integer("column", np.int32)),
    Sprite: (Field("object", object, (Sprite(), Sprite())),),
}
COMPONENTS = tuple(FIELDS)
IN_KERNELS = (Position, Widths, Mind, Bag)
WITH_HANDLES = (*IN_KERNELS, Body)
HIDING = (Disabled, Abstract)
TAGS = (Red, Blue, *HIDING)
TYPES = COMPONENTS + TAGS
RELATIONS = (ChildOf, Likes, GroupOf, Inside, Needs)
EXCLUSIVE = (ChildOf, GroupOf)
ACYCLIC = (ChildOf, Inside)
CASCADING = (ChildOf, Inside, Needs)
FOLLOWED = (*TYPES, *RELATIONS, Alive)


def fields_of(cls):
    return FIELDS.get(cls, ())


def build(cls, values):
    """Return what a user passes to `spawn` for these field values."""
    if cls in TAGS:
        return cls
    if cls is Sprite:
        return values["object"]
    return cls(**values)


def arguments(bundle):
    return [build(cls, values) for cls, values in bundle.items()]


def defaults(cls):
    if cls is Sprite or cls not in FIELDS:
        return {}
    return {field.name: field.default for field in dataclasses.fields(cls)}


def compares_by_value(value):
    if type(value) in (tuple, Vec2, IVec3):
        return all(map(compares_by_value, value))
    return value is None or isinstance(value, int | float | str | bytes)


def key(value):
    """Return something that is equal for two values exactly when they look the same."""
    if type(value) is float:
        return struct.pack("d", value)
    if type(value) in (Vec2, IVec3):
        return type(value), *map(key, value)
    return (type(value), value) if compares_by_value(value) else id(value)


def read(cls, component):
    """Return the keys of a real component's fields, or `None` for no component."""
    if component is None:
        return None
    assert isinstance(component, cls), f"{component!r} is no {cls.__name__}"
    if cls is Sprite:
        return (key(component),)
    return tuple(key(getattr(component, field.name)) for field in FIELDS[cls])


def rows_of(cls, columns):
    """Return the field values of each row of a real `Columns`."""
    arrays = [field.from_array(getattr(columns, field.name)) for field in FIELDS[cls]]
    return zip(*arrays, strict=True)


def read_columns(cls, columns):
    """Like `read`, for each row of a real `Columns`."""
    return [tuple(map(key, row)) for row in rows_of(cls, columns)]

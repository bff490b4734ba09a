"""Component classes, and sample values of them, that the tests share."""

from dataclasses import dataclass, field, fields
from enum import Enum, IntEnum

from ecsreact import (
    ChildOf,
    Component,
    Entity,
    Event,
    Relation,
    Tag,
    f32,
    i8,
    i16,
    i32,
    u8,
    u16,
    u32,
    u64,
)


class Position(Component):
    x: float = 0.0
    y: float = 0.0


class Velocity(Component):
    x: float = 0.0
    y: float = 0.0


class Health(Component):
    current: int = 100
    maximum: int = 100


class Label(Component):
    text: str = ""


class Box(Component):
    content: object = None


class Inventory(Component):
    owner: Entity | None = None
    items: list[str] = field(default_factory=list)


class Cell(Component, frozen=True):
    row: int
    column: int


class Fieldless(Component): ...


@dataclass
class Sprite:
    path: str


class Frozen(Tag): ...


class Burning(Tag): ...


class Damaged(Event):
    amount: int


class Clicked(Event, bubble=ChildOf): ...


class Targeting(Relation): ...


class GroupOf(Relation, exclusive=True): ...


class Needs(Relation, acyclic=True): ...


class BoundTo(Relation, on_target_despawn="despawn"): ...


class Team(IntEnum):
    RED = 1
    BLUE = 5


class Mood(Enum):
    CALM = "calm"
    ANGRY = "angry"


class Natives(Component):
    """One field of each native type."""

    double: float = 0.0
    single: f32 = 0.0
    whole: int = 0
    int8: i8 = 0
    int16: i16 = 0
    int32: i32 = 0
    uint8: u8 = 0
    uint16: u16 = 0
    uint32: u32 = 0
    uint64: u64 = 0
    flag: bool = False
    team: Team = Team.RED
    target: Entity = 1
    owner: Entity | None = None


# For each native field, a value other than its default.
OTHER_NATIVES = {
    "double": 0.1,
    "single": 0.5,
    "whole": -(2**63),
    "int8": -128,
    "int16": -(2**15),
    "int32": -(2**31),
    "uint8": 255,
    "uint16": 2**16 - 1,
    "uint32": 2**32 - 1,
    "uint64": 2**64 - 1,
    "flag": True,
    "team": Team.BLUE,
    "target": 2**53 - 1,
    "owner": 7,
}

# Two different values of each sort of component. The first group compares by value.
VALUE_SORTS = {
    "floats": (Position(1, 2), Position(3, 4)),
    "natives": (Natives(), Natives(**OTHER_NATIVES)),
    "text": (Label("first"), Label("second")),
    "frozen": (Cell(1, 2), Cell(1, 3)),
}
OBJECT_SORTS = {
    "list-field": (Inventory(None, ["key"]), Inventory(7, ["map", "rope"])),
    "plain": (Sprite("first.png"), Sprite("second.png")),
}
SORTS = VALUE_SORTS | OBJECT_SORTS


def cells_of(component):
    """Return a component's values under the names of its columns."""
    if not isinstance(component, Component):
        return {"object": component}
    return {each.name: getattr(component, each.name) for each in fields(component)}


def declare(name, annotations, **namespace):
    """Return a new component class, as a class statement would."""
    body = {"__annotations__": annotations, "__module__": __name__, **namespace}
    return type(Component)(name, (Component,), body)

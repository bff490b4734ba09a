"""The types of the twin worlds."""

import enum
from dataclasses import field

from ecsreact import ChildOf, Component, Entity, Event, IVec2, Relation, Tag, Vec2, f32, i32


class Mood(enum.IntEnum):
    CALM = 0
    ANGRY = 3


class Body(Component):
    pos: Vec2 = Vec2(0, 0)
    heat: f32 = 0.0


class Tile(Component):
    at: IVec2 = IVec2(0, 0)


class Health(Component):
    current: i32 = 3
    friend: Entity | None = None
    mood: Mood = Mood.CALM


class Badge(Component, frozen=True):
    rank: int = 0


class Bag(Component):
    count: int = 0
    items: list[int] = field(default_factory=list)


class Red(Tag): ...


class Likes(Relation): ...


class GroupOf(Relation, exclusive=True): ...


class Needs(Relation, on_target_despawn="despawn"): ...


class Twin(Relation, symmetric=True, on_target_despawn="despawn"): ...


class Owes(Relation):
    coins: int = 1


class Contact(Relation, symmetric=True):
    weight: float = 1.0


class Poked(Event, bubble=ChildOf):
    force: int


class Scored(Event):
    by: Entity | None
    points: float


COMPONENTS = (Body, Tile, Health, Badge, Bag)
WITH_VALUES = (Owes, Contact)
RELATIONS = (ChildOf, Likes, GroupOf, Needs, Twin, *WITH_VALUES)

"""The base classes that programs declare their types with, and the built-in types."""

import dataclasses
import enum
from typing import Any, dataclass_transform

from ._declaring import Record, own_annotations
from ._errors import EcsTypeError


@dataclass_transform(field_specifiers=(dataclasses.field, dataclasses.Field))
class Component(Record):
    """The base of a component: a dataclass whose fields a world stores as columns.

    `class Cell(Component, frozen=True)` is hashable, and is replaced whole with `World.set`.
    """

    __ecs_base__ = True
    __ecs_role__ = "component"


@dataclass_transform(field_specifiers=(dataclasses.field, dataclasses.Field))
class Event(Record):
    """The base of an event: a dataclass that is announced, and not stored."""

    __ecs_base__ = True
    __ecs_role__ = "event"


def _refuse_fields(cls: type, noun: str) -> None:
    fields = [name for name, kind in own_annotations(cls).items() if "ClassVar" not in repr(kind)]
    if fields:
        raise EcsTypeError(
            f"{cls.__name__} is {noun}, so it cannot have the field {fields[0]}; "
            "keep values in a Component"
        )


class Tag:
    """The base of a mark that has no fields. Pass the class itself: `world.add(e, Frozen)`."""

    __slots__ = ()
    __ecs_base__ = True
    __ecs_role__ = "tag"

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        _refuse_fields(cls, "a tag")


class Relation:
    """The base of a kind of edge between two entities."""

    __slots__ = ()
    __ecs_base__ = True
    __ecs_role__ = "relation"


class Disabled(Tag):
    """Hides an entity from every query that does not name this tag."""


class Abstract(Tag):
    """Marks a prefab, and hides it from every query that does not name this tag."""


BUILT_IN = (Disabled, Abstract)
"""Every world registers these first, in the order that the core expects."""


class ChangeKind(enum.IntEnum):
    """What a `Change` reports."""

    COMPONENT_ADDED = 1
    VALUE_CHANGED = 2
    COMPONENT_REMOVED = 3
    TAG_ADDED = 4
    TAG_REMOVED = 5
    RELATION_LINKED = 6
    RELATION_UNLINKED = 7
    ENTITY_CREATED = 8
    ENTITY_DESTROYED = 9

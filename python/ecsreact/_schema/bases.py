"""The base classes that programs declare their types with, and the built-in types."""

import dataclasses
import enum
from typing import Any, Literal, dataclass_transform

from .._errors import EcsTypeError, EcsValueError, shown
from .adopting import adopt
from .declaring import Record, is_class_variable, own_annotations


@dataclass_transform(field_specifiers=(dataclasses.field, dataclasses.Field))
class Component(Record):
    """The base of a component: a dataclass whose fields a world stores as columns.

    `class Cell(Component, frozen=True)` is hashable, and is replaced whole with `World.set`.

    Examples:
        >>> from ecsreact import Component, World
        >>> class Position(Component):
        ...     x: float = 0.0
        ...     y: float = 0.0
        >>> world = World()
        >>> ship = world.spawn(Position(x=1.0))
        >>> world.get(ship, Position).y += 2.0
        >>> world.get(ship, Position)
        Position(x=1.0, y=2.0)
    """

    __ecs_base__ = True
    __ecs_role__ = "component"


@dataclass_transform(field_specifiers=(dataclasses.field, dataclasses.Field))
class Event(Record):
    """The base of an event: a dataclass that is announced, and not stored.

    `class Clicked(Event, bubble=ChildOf)` goes on to each ancestor until `event.stop()`.

    Examples:
        >>> from ecsreact import Event, World
        >>> class Scored(Event):
        ...     points: int
        >>> world = World()
        >>> with world.events(Scored) as reader:
        ...     world.emit(Scored(3))
        ...     [event.points for event in reader.drain()]
        [3]
    """

    __ecs_base__ = True
    __ecs_role__ = "event"
    __ecs_bubble__ = None

    def __init_subclass__(cls, *, bubble: "type[Relation] | None" = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if bubble is not None:
            if not isinstance(bubble, type) or Relation not in bubble.__mro__[1:]:
                raise EcsTypeError(f"bubble= takes a Relation class, not {shown(bubble)}")
            cls.__ecs_bubble__ = bubble  # type: ignore[assignment]


def _own_fields(cls: type) -> list[str]:
    annotations = own_annotations(cls)
    return [name for name, annotation in annotations.items() if not is_class_variable(annotation)]


class Tag:
    """The base of a mark that has no fields. Pass the class itself: `world.add(e, Frozen)`.

    Examples:
        >>> from ecsreact import Tag, World
        >>> class Frozen(Tag): ...
        >>> world = World()
        >>> lake = world.spawn(Frozen)
        >>> world.has(lake, Frozen)
        True
    """

    __slots__ = ()
    __ecs_base__ = True
    __ecs_role__ = "tag"

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if names := _own_fields(cls):
            raise EcsTypeError(
                f"{cls.__name__} is a tag, so it cannot have the field {names[0]}; "
                "keep values in a Component"
            )


@dataclass_transform(field_specifiers=(dataclasses.field, dataclasses.Field))
class Relation:
    """The base of a kind of edge between two entities. A subclass inherits its parent's options.

    One that declares fields is a dataclass, as a component is, and each edge has a value.

    Args:
        exclusive: A source has one target at most, and `relate` retargets it.
        acyclic: An edge that would close a cycle raises `RelationError`.
        on_target_despawn: Whether a target's sources are unlinked, or despawned with it.
        symmetric: An edge and its reverse are linked, changed and unlinked together.

    Examples:
        >>> from ecsreact import Relation, World
        >>> class Follows(Relation, exclusive=True): ...
        >>> world = World()
        >>> dog, owner = world.spawn(), world.spawn()
        >>> world.relate(dog, Follows, owner)
        >>> world.target(dog, Follows) == owner
        True
        >>> class Contact(Relation, symmetric=True):
        ...     weight: float = 1.0
        >>> world.relate(dog, Contact(0.5), owner)
        >>> world.edge(owner, Contact, dog)
        Contact(weight=0.5)
    """

    __slots__ = ()
    __ecs_base__ = True
    __ecs_role__ = "relation"
    __ecs_rules__ = (False, False, False)
    __ecs_symmetric__ = False

    def __init_subclass__(
        cls,
        *,
        exclusive: bool | None = None,
        acyclic: bool | None = None,
        on_target_despawn: Literal["unlink", "despawn"] | None = None,
        symmetric: bool | None = None,
        **keywords: Any,
    ) -> None:
        if on_target_despawn not in (None, "unlink", "despawn"):
            raise EcsValueError(
                f'on_target_despawn= is "unlink" or "despawn", not {shown(on_target_despawn)}'
            )
        was_exclusive, was_acyclic, cascaded = cls.__ecs_rules__
        cls.__ecs_rules__ = (
            was_exclusive if exclusive is None else bool(exclusive),
            was_acyclic if acyclic is None else bool(acyclic),
            cascaded if on_target_despawn is None else on_target_despawn == "despawn",
        )
        if symmetric is not None:
            cls.__ecs_symmetric__ = bool(symmetric)
        if cls.__ecs_symmetric__ and any(cls.__ecs_rules__[:2]):
            raise EcsValueError(
                f"{cls.__name__} is symmetric, so it cannot be exclusive or acyclic, "
                "which give an edge a direction; leave out one of the options"
            )
        if _own_fields(cls) and not issubclass(cls, Record):
            adopt(cls, keywords)
        super().__init_subclass__(**keywords)


class ChildOf(Relation, exclusive=True, acyclic=True, on_target_despawn="despawn"):
    """Links a child to its one parent. Despawning or cloning a parent takes its subtree along."""


class Disabled(Tag):
    """Hides an entity from every query that does not name this tag."""


class Abstract(Tag):
    """Marks a prefab, and hides it from every query that does not name this tag."""


BUILT_IN = (Disabled, Abstract, ChildOf)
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

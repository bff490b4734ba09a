"""The events that observers hear of. Type checkers read `_events.pyi`."""

from types import GenericAlias
from typing import Any, NoReturn

from .._errors import EcsAttributeError, EcsTypeError


class OnAdd:
    """Fires after a component or tag is added, by a spawn too."""


class OnSet:
    """Fires before a different value is stored; for a new component, after `OnAdd`."""


class OnChanged:
    """Fires after a different value is stored; for a new component, after `OnSet`."""


class OnRemove:
    """Fires before a component or tag is removed, by a despawn too."""


class OnRelationSet:
    """Fires after a link or a retarget."""


class OnRelationRemove:
    """Fires before an unlink, and not on a retarget."""


class OnEnter:
    """Fires after an entity starts to match a query."""


class OnExit:
    """Fires after an entity stops matching a query; on a despawn, before."""


_DETAILS = ("type", "value", "old", "relation", "old_target", "new_target", "payload", "origin")


class ObserverEvent:
    """What an observer's callback is given. It may be kept. Fields that do not apply are `None`."""

    # The core fills these.
    __slots__ = ("_query", "_stopped", "entity", "event", "user_data", "world", *_DETAILS)
    __class_getitem__ = classmethod(GenericAlias)

    def __init__(self) -> None:
        raise EcsTypeError("an ObserverEvent is made by a world, for an observer's callback")

    @property
    def row(self: Any) -> tuple[Any, ...]:
        """The components that the observer's query selects, live."""
        return tuple(self._query._row(self.entity))

    def stop(self) -> None:
        """Keep a bubbling event from going on to further ancestors."""
        object.__setattr__(self, "_stopped", True)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise EcsAttributeError(
            f"cannot change {name}: an event is a read-only record; use world.get() or world.set()"
        )

    __delattr__ = __setattr__

    def __repr__(self: Any) -> str:
        details = ((name, getattr(self, name)) for name in _DETAILS)
        shown = (
            f", {name}={value.__name__ if isinstance(value, type) else repr(value)}"
            for name, value in details
            if value is not None
        )
        return f"<{self.event.__name__} of entity {self.entity}{''.join(shown)}>"


class StructuralObserver:
    """Empty methods to override, for `World.observe_structural_changes`."""

    def on_entity_created(self, entity: int) -> None:
        """Called after a spawn, before the entity's components are reported."""

    def on_entity_destroyed(self, entity: int) -> None:
        """Called after a despawn, once the entity's edges and components are reported."""

    def on_component_added(self, entity: int, type_index: int) -> None:
        """Called after a component is added."""

    def on_component_removed(self, entity: int, type_index: int) -> None:
        """Called after a component is removed."""

    def on_tag_added(self, entity: int, type_index: int) -> None:
        """Called after a tag is added."""

    def on_tag_removed(self, entity: int, type_index: int) -> None:
        """Called after a tag is removed."""

    def on_relation_linked(self, entity: int, type_index: int, target: int) -> None:
        """Called after an edge is added."""

    def on_relation_unlinked(self, entity: int, type_index: int, target: int) -> None:
        """Called after an edge is removed."""

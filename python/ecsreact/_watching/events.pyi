"""The events that observers hear of, as type checkers see them."""

import builtins
from types import GenericAlias
from typing import Any, Final, Generic, Never, TypeAlias, overload, type_check_only

from typing_extensions import TypeVar, disjoint_base

from .._schema.bases import Event, Relation, Tag
from .._schema.kinds import Entity
from .._world import World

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

_OfWrite: TypeAlias = OnSet | OnChanged
_OfType: TypeAlias = OnAdd | _OfWrite | OnRemove
_OfEdge: TypeAlias = OnRelationSet | OnRelationRemove
_OfMatch: TypeAlias = OnEnter | OnExit
_Kind: TypeAlias = _OfType | _OfEdge | _OfMatch | Event

_T = TypeVar("_T")
_Own = TypeVar("_Own", bound=Event)
_Kind_co = TypeVar("_Kind_co", bound=_Kind, covariant=True, default=Any)
_T_co = TypeVar("_T_co", covariant=True, default=object)

# A property cannot be overloaded on `self`, so each field whose type follows the kind is a
# descriptor. Only a kind of `Any` fits `_Untyped`, which keeps a bare `ObserverEvent` permissive.
# A component of `Never` is one that is not known; `Any` there would make every overload ambiguous.
_Of: TypeAlias = ObserverEvent[_Kind_co, object]
_Untyped: TypeAlias = _Of[Never]

@type_check_only
class _Type:
    @overload
    def __get__(self, event: _Untyped, owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[_Kind, Never], owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[_OfType, _T], owner: object, /) -> type[_T]: ...
    @overload
    def __get__(self, event: _Of[_OfEdge | _OfMatch | Event], owner: object, /) -> None: ...
    @overload
    def __get__(self, event: ObserverEvent[_Kind, _T], owner: object, /) -> type[_T] | None: ...

@type_check_only
class _Value:
    @overload
    def __get__(self, event: _Untyped, owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[_Kind, Never], owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[_Kind, Tag], owner: object, /) -> None: ...
    @overload
    def __get__(self, event: ObserverEvent[OnAdd | _OfWrite, _T], owner: object, /) -> _T: ...
    @overload
    def __get__(
        self, event: _Of[OnRemove | _OfEdge | _OfMatch | Event], owner: object, /
    ) -> None: ...
    @overload
    def __get__(self, event: ObserverEvent[_Kind, _T], owner: object, /) -> _T | None: ...

@type_check_only
class _Old:
    @overload
    def __get__(self, event: _Untyped, owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[_Kind, Never], owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[_Kind, Tag], owner: object, /) -> None: ...
    @overload
    def __get__(self, event: ObserverEvent[OnRemove, _T], owner: object, /) -> _T: ...
    @overload
    def __get__(self, event: _Of[OnAdd | _OfEdge | _OfMatch | Event], owner: object, /) -> None: ...
    @overload
    def __get__(self, event: ObserverEvent[_Kind, _T], owner: object, /) -> _T | None: ...

@type_check_only
class _Payload:
    @overload
    def __get__(self, event: _Untyped, owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: _Of[_Own], owner: object, /) -> _Own: ...
    @overload
    def __get__(self, event: _Of[_OfType | _OfEdge | _OfMatch], owner: object, /) -> None: ...
    @overload
    def __get__(self, event: _Of[_Kind], owner: object, /) -> Event | None: ...

_Sure = TypeVar("_Sure", bound=_Kind)

@type_check_only
class _Detail(Generic[_Sure, _T]):
    """A `_T` in events of the kinds `_Sure`, and perhaps `None` in the others."""

    @overload
    def __get__(self, event: _Of[_Sure], owner: object, /) -> _T: ...
    @overload
    def __get__(self, event: _Of[_Kind], owner: object, /) -> _T | None: ...

@disjoint_base
class ObserverEvent(Generic[_Kind_co, _T_co]):
    """What an observer's callback is given. It may be kept. Fields that do not apply are `None`.

    Annotate it with the event and the component, as in `ObserverEvent[OnChanged, Position]`, or
    with an `Event` class alone, as in `ObserverEvent[Damaged]`.
    """

    type: Final[_Type]
    """The class of the component or tag."""
    value: Final[_Value]
    """The new value, detached and read-only."""
    old: Final[_Old]
    """The previous or last value, detached and read-only. A new component has none."""
    relation: Final[_Detail[_OfEdge, builtins.type[Relation]]]
    """The class of the edge."""
    old_target: Final[_Detail[OnRelationRemove, Entity]]
    """The target that is unlinked, or that a retarget replaced."""
    new_target: Final[_Detail[OnRelationSet, Entity]]
    """The target that was linked."""
    payload: Final[_Payload]
    """A read-only copy of the event given to `trigger`."""
    origin: Final[_Detail[Event, Entity]]
    """The entity given to `trigger`. It differs from `entity` while an event bubbles."""

    def __init__(self) -> None: ...
    @property
    def world(self) -> World:
        """The world in which it happened."""

    @property
    def entity(self) -> Entity:
        """The entity that it happened to."""

    @property
    def event(self) -> builtins.type[_Kind_co]:
        """The class that was observed: `OnAdd` or its like, or the `Event` class."""

    @property
    def user_data(self) -> Any:
        """What was given to `observe` as `user_data`."""

    @property
    def row(self) -> tuple[Any, ...]:
        """The components that the observer's query selects, live."""

    def stop(self) -> None:
        """Keep a bubbling event from going on to further ancestors."""

    def __delattr__(self, name: str, value: object = None) -> Never: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

class StructuralObserver:
    """Empty methods to override, for `World.observe_structural_changes`."""

    def on_entity_created(self, entity: Entity) -> None:
        """Called after a spawn, before the entity's components are reported."""

    def on_entity_destroyed(self, entity: Entity) -> None:
        """Called after a despawn, once the entity's edges and components are reported."""

    def on_component_added(self, entity: Entity, type_index: int) -> None:
        """Called after a component is added."""

    def on_component_removed(self, entity: Entity, type_index: int) -> None:
        """Called after a component is removed."""

    def on_tag_added(self, entity: Entity, type_index: int) -> None:
        """Called after a tag is added."""

    def on_tag_removed(self, entity: Entity, type_index: int) -> None:
        """Called after a tag is removed."""

    def on_relation_linked(self, entity: Entity, type_index: int, target: Entity) -> None:
        """Called after an edge is added."""

    def on_relation_unlinked(self, entity: Entity, type_index: int, target: Entity) -> None:
        """Called after an edge is removed."""

"""`ObserverEvent` as type checkers see it. Only what `events.py` cannot document is documented."""

import builtins
from types import GenericAlias
from typing import Any, Final, Generic, Never, TypeAlias, overload, type_check_only

from typing_extensions import TypeVar, disjoint_base

from .._schema.bases import Event, Relation, Tag
from .._schema.kinds import Entity
from .._world import World
from .event_kinds import (
    AnyKind,
    ComponentKind,
    EdgeKind,
    MatchKind,
    OnAdd,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    WriteKind,
)

_T = TypeVar("_T")
_Event = TypeVar("_Event", bound=Event)
_Kind_co = TypeVar("_Kind_co", bound=AnyKind, covariant=True, default=Any)
_T_co = TypeVar("_T_co", covariant=True, default=object)

# A property cannot be overloaded on `self`, so each field whose type follows the kind is a
# descriptor. Only a kind of `Any` fits `_Untyped`, which keeps a bare `ObserverEvent` permissive.
# A component of `Never` is one that is not known; `Any` there would make every overload ambiguous.
_EventOf: TypeAlias = ObserverEvent[_Kind_co, object]
_Untyped: TypeAlias = _EventOf[Never]

@type_check_only
class _Type:
    @overload
    def __get__(self, event: _Untyped, owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[AnyKind, Never], owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[ComponentKind, _T], owner: object, /) -> type[_T]: ...
    @overload
    def __get__(self, event: _EventOf[EdgeKind | MatchKind | Event], owner: object, /) -> None: ...
    @overload
    def __get__(self, event: ObserverEvent[AnyKind, _T], owner: object, /) -> type[_T] | None: ...

@type_check_only
class _Value:
    @overload
    def __get__(self, event: _Untyped, owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[AnyKind, Never], owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[AnyKind, Tag], owner: object, /) -> None: ...
    @overload
    def __get__(self, event: ObserverEvent[OnAdd | WriteKind, _T], owner: object, /) -> _T: ...
    @overload
    def __get__(
        self, event: _EventOf[OnRemove | EdgeKind | MatchKind | Event], owner: object, /
    ) -> None: ...
    @overload
    def __get__(self, event: ObserverEvent[AnyKind, _T], owner: object, /) -> _T | None: ...

@type_check_only
class _Old:
    @overload
    def __get__(self, event: _Untyped, owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[AnyKind, Never], owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: ObserverEvent[AnyKind, Tag], owner: object, /) -> None: ...
    @overload
    def __get__(self, event: ObserverEvent[OnRemove, _T], owner: object, /) -> _T: ...
    @overload
    def __get__(
        self, event: _EventOf[OnAdd | EdgeKind | MatchKind | Event], owner: object, /
    ) -> None: ...
    @overload
    def __get__(self, event: ObserverEvent[AnyKind, _T], owner: object, /) -> _T | None: ...

@type_check_only
class _Payload:
    @overload
    def __get__(self, event: _Untyped, owner: object, /) -> Any: ...
    @overload
    def __get__(self, event: _EventOf[_Event], owner: object, /) -> _Event: ...
    @overload
    def __get__(
        self, event: _EventOf[ComponentKind | EdgeKind | MatchKind], owner: object, /
    ) -> None: ...
    @overload
    def __get__(self, event: _EventOf[AnyKind], owner: object, /) -> Event | None: ...

_KindsWithIt = TypeVar("_KindsWithIt", bound=AnyKind)

@type_check_only
class _Detail(Generic[_KindsWithIt, _T]):
    """A `_T` in events of the kinds `_KindsWithIt`, and perhaps `None` in the others."""

    @overload
    def __get__(self, event: _EventOf[_KindsWithIt], owner: object, /) -> _T: ...
    @overload
    def __get__(self, event: _EventOf[AnyKind], owner: object, /) -> _T | None: ...

@disjoint_base
class ObserverEvent(Generic[_Kind_co, _T_co]):
    type: Final[_Type]
    """The class of the component or tag, or in `OnChanged` of the relation."""
    value: Final[_Value]
    """The new value, detached and read-only."""
    old: Final[_Old]
    """The previous or last value, detached and read-only. A new component or edge has none."""
    relation: Final[_Detail[EdgeKind, builtins.type[Relation]]]
    """The class of the edge."""
    old_target: Final[_Detail[OnRelationRemove, Entity]]
    """The target that is unlinked, or that a retarget replaced."""
    new_target: Final[_Detail[OnRelationSet, Entity]]
    """The target that was linked, or that of the edge whose value changed."""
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
    def restoring(self) -> bool:
        """Whether `World.restore` caused it."""

    @property
    def row(self) -> tuple[Any, ...]: ...
    def stop(self) -> None: ...
    def __delattr__(self, name: str, value: object = None) -> Never: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

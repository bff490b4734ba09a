"""`Change` as type checkers see it."""

import builtins
from typing import (
    Generic,
    Literal,
    TypeAlias,
    TypeVar,
    type_check_only,
)

from .._schema.bases import ChangeKind, Tag
from .._schema.kinds import Entity

_T = TypeVar("_T")
_T_co = TypeVar("_T_co", covariant=True)

# At run time Change is one class. Here it is a union, so that testing `kind` tells a type checker
# which of `value` and `old` are present.

@type_check_only
class _ChangeBase:
    @property
    def entity(self) -> Entity:
        """The entity that changed."""

    @property
    def tick(self) -> int:
        """The world's `current_tick` when the change was made."""

    @property
    def related(self) -> Entity | None:
        """The target of the edge that was linked, changed or unlinked; otherwise `None`."""

@type_check_only
class _ComponentChange(_ChangeBase, Generic[_T_co]):
    @property
    def type(self) -> builtins.type[_T_co]:
        """The component's class."""

    @property
    def type_index(self) -> int:
        """The world's number for `type`, or -1 from `Journal.changes`, which has no world."""

@type_check_only
class _Added(_ComponentChange[_T_co]):
    @property
    def kind(self) -> Literal[ChangeKind.COMPONENT_ADDED]: ...
    @property
    def value(self) -> _T_co:
        """The component as added, detached and read-only."""

    @property
    def old(self) -> None: ...

@type_check_only
class _ValueChanged(_ComponentChange[_T_co]):
    @property
    def kind(self) -> Literal[ChangeKind.VALUE_CHANGED]: ...
    @property
    def value(self) -> _T_co:
        """The new value, detached and read-only."""

    @property
    def old(self) -> _T_co:
        """The value reported before this one, detached and read-only."""

@type_check_only
class _Removed(_ComponentChange[_T_co]):
    @property
    def kind(self) -> Literal[ChangeKind.COMPONENT_REMOVED]: ...
    @property
    def value(self) -> None: ...
    @property
    def old(self) -> _T_co:
        """The last value, detached and read-only."""

@type_check_only
class _Linked(_ComponentChange[_T_co]):
    @property
    def kind(self) -> Literal[ChangeKind.RELATION_LINKED]: ...
    @property
    def value(self) -> _T_co:
        """The edge's value as linked. It is `None` if the relation has no fields."""

    @property
    def old(self) -> None: ...

@type_check_only
class _Unlinked(_ComponentChange[_T_co]):
    @property
    def kind(self) -> Literal[ChangeKind.RELATION_UNLINKED]: ...
    @property
    def value(self) -> None: ...
    @property
    def old(self) -> _T_co:
        """The edge's last value. It is `None` if the relation has no fields."""

@type_check_only
class _Structural(_ChangeBase):
    @property
    def kind(
        self,
    ) -> Literal[
        ChangeKind.TAG_ADDED,
        ChangeKind.TAG_REMOVED,
        ChangeKind.RELATION_LINKED,
        ChangeKind.RELATION_UNLINKED,
        ChangeKind.ENTITY_CREATED,
        ChangeKind.ENTITY_DESTROYED,
    ]: ...
    @property
    def value(self) -> None: ...
    @property
    def old(self) -> None: ...
    @property
    def type(self) -> builtins.type | None:
        """The tag's or relation's class, or `None` for an entity's creation or destruction."""

    @property
    def type_index(self) -> int | None: ...

_Valueless: TypeAlias = Tag | None
_OfComponent: TypeAlias = _Added[_T] | _ValueChanged[_T] | _Removed[_T]
_OfEdge: TypeAlias = _Linked[_T] | _ValueChanged[_T] | _Unlinked[_T]

Change: TypeAlias = _OfComponent[_T] | _Linked[_T] | _Unlinked[_T] | _Structural

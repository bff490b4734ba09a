"""The types of the Rust extension. Import these names from `ecsreact`."""

import builtins
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from types import GenericAlias, TracebackType
from typing import (
    Any,
    Generic,
    Literal,
    Self,
    SupportsIndex,
    TypeAlias,
    TypedDict,
    TypeVar,
    TypeVarTuple,
    final,
    overload,
    type_check_only,
)

import numpy as np
from numpy.typing import NDArray

from ._columns import Columns
from ._conditions import Condition
from ._types import ChangeKind, Entity, Relation, Tag

_T = TypeVar("_T")
_T_co = TypeVar("_T_co", covariant=True)
_Ts = TypeVarTuple("_Ts")

# Python's type system cannot map `type[X]` or `Columns[X]` over a TypeVarTuple, so query(),
# optional() and columns() have one overload for each length.
_A = TypeVar("_A")
_B = TypeVar("_B")
_C = TypeVar("_C")
_D = TypeVar("_D")
_E = TypeVar("_E")
_F = TypeVar("_F")
_G = TypeVar("_G")
_H = TypeVar("_H")

_Id: TypeAlias = int | np.integer[Any]
_Ids: TypeAlias = NDArray[np.int64]
_IdsLike: TypeAlias = NDArray[np.integer[Any]] | Sequence[_Id]
_Types: TypeAlias = type | Iterable[type]

@type_check_only
class _Stats(TypedDict):
    entities: int
    tables: int
    memory: int
    tracked_types: tuple[type, ...]
    scans_run: int
    rows_scanned: int
    undrained_changes: int

class WorldBase:
    """The native part of `World`."""

    def spawn(self, /, *components: object) -> Entity:
        """Create an entity from component instances and tag classes, and return its id.

        The fields of a `Component` are copied in; any other object is stored by reference.
        """

    def despawn(self, entity: _Id) -> None:
        """Destroy an entity. If it is already dead, nothing happens."""

    def add(self, entity: _Id, /, *components: object) -> None:
        """Add components and tags. Raises `ComponentExistsError` if a component is there."""

    def set(self, entity: _Id, /, *components: object) -> None:
        """Add or replace components, all fields at once, and add tags."""

    def remove(self, entity: _Id, /, *types: type) -> None:
        """Remove components and tags by class. Those that are absent are ignored."""

    def get(self, entity: _Id, type: type[_T]) -> _T:
        """Return a live handle to a component: assigning to its fields writes to the world.

        A frozen component comes back detached, and a plain object as itself.
        Raises `DeadEntityError` or `MissingComponentError`.
        """

    def try_get(self, entity: _Id, type: type[_T]) -> _T | None:
        """Like `get`, but return `None` if the component is absent or the entity is dead."""

    def has(self, entity: _Id, /, *types: type) -> bool:
        """Tell whether the entity is alive and has all of these components and tags."""

    def types_of(self, entity: _Id) -> tuple[type, ...]:
        """Return the classes of the entity's components and tags."""

    def touch(self, entity: _Id, type: type) -> None:
        """Report a change that the world cannot see, such as an append to a list field."""

    def clear(self) -> None:
        """Despawn every entity. Subscriptions stay open and hear of it."""

    def __contains__(self, entity: object, /) -> bool: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Entity]: ...
    @overload
    def query(self, /) -> Query[()]:
        """Describe every visible entity, selecting no component. Rows are `(entity,)`."""
    @overload
    def query(self, a: type[_A], /) -> Query[_A]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(self, a: type[_A], b: type[_B], /) -> Query[_A, _B]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(self, a: type[_A], b: type[_B], c: type[_C], /) -> Query[_A, _B, _C]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(self, a: type[_A], b: type[_B], c: type[_C], d: type[_D], /) -> Query[_A, _B, _C, _D]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(
        self, a: type[_A], b: type[_B], c: type[_C], d: type[_D], e: type[_E], /
    ) -> Query[_A, _B, _C, _D, _E]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(
        self, a: type[_A], b: type[_B], c: type[_C], d: type[_D], e: type[_E], f: type[_F], /
    ) -> Query[_A, _B, _C, _D, _E, _F]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(
        self,
        a: type[_A],
        b: type[_B],
        c: type[_C],
        d: type[_D],
        e: type[_E],
        f: type[_F],
        g: type[_G],
        /,
    ) -> Query[_A, _B, _C, _D, _E, _F, _G]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(
        self,
        a: type[_A],
        b: type[_B],
        c: type[_C],
        d: type[_D],
        e: type[_E],
        f: type[_F],
        g: type[_G],
        h: type[_H],
        /,
    ) -> Query[_A, _B, _C, _D, _E, _F, _G, _H]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(
        self,
        a: type,
        b: type,
        c: type,
        d: type,
        e: type,
        f: type,
        g: type,
        h: type,
        i: type,
        /,
        *more: type,
    ) -> Query[*tuple[Any, ...]]:
        """Describe the entities that have these components. Past eight, row items are untyped."""
    def spawn_batch(self, count: SupportsIndex, /, *components: object) -> _Ids:
        """Create `count` entities and return their ids.

        An instance or a tag goes to all of them; `arrays(T, ...)` gives each its own values.
        """

    def despawn_batch(self, ids: _IdsLike) -> None:
        """Destroy many entities. Dead ids are ignored."""

    def get_batch(self, ids: _IdsLike, type: type[_T]) -> Columns[_T]:
        """Return a component's fields as read-only arrays, in the order of `ids`."""

    def set_batch(self, ids: _IdsLike, /, *components: object) -> None:
        """Add or replace components on many entities; `arrays(T, ...)` writes the fields named."""

    def remove_batch(self, ids: _IdsLike, /, *types: type) -> None:
        """Remove components and tags from many entities."""

    def subscribe(
        self,
        type: type[_T],
        *,
        existing: bool = False,
        coalesce: bool = False,
        fields: Iterable[str] | None = None,
        limit: int | None = None,
    ) -> Subscription[_T]:
        """Follow the additions, value changes and removals of a component, or of a tag.

        Args:
            existing: Report the whole state as additions at the first tick.
            coalesce: Keep only each entity's net change since the last drain.
            fields: Drop value changes that touch none of these fields.
            limit: Past this many undrained changes, close and make `drain()` raise
                `SubscriptionOverflowError`.
        """

    def subscribe_tag(
        self,
        type: type[Tag],
        *,
        existing: bool = False,
        coalesce: bool = False,
        limit: int | None = None,
    ) -> Subscription[Tag]:
        """Follow a tag: `TAG_ADDED` and `TAG_REMOVED`. The options are those of `subscribe`."""

    def subscribe_entity_lifecycle(
        self, *, existing: bool = False, coalesce: bool = False, limit: int | None = None
    ) -> Subscription[None]:
        """Follow `ENTITY_CREATED` and `ENTITY_DESTROYED`. The options are those of `subscribe`."""

    def tick(self) -> None:
        """Publish this tick's changes to every subscription, then advance `current_tick`."""

    @property
    def current_tick(self) -> int:
        """The tick that stamps the changes made now. It starts at 0."""

    def type_index(self, type: type) -> int:
        """Return the number that stands for a class in this world, as in `Change.type_index`."""

    def type_of(self, index: int) -> type:
        """Return the class that a type index stands for."""

    def stats(self) -> _Stats:
        """Return counts of entities, tables, memory in bytes, and the work of change tracking."""

@final
class Query(Generic[*_Ts]):
    """An immutable, always current description of some entities, made by `World.query`.

    Iterating gives `(entity, *components)` with live handles. The world may change meanwhile:
    the loop visits, once each, the entities that matched at its start and still do at their turn.
    """

    def having(self, /, *types: type) -> Self:
        """Return a query that also requires all of these components and tags."""

    def without(self, /, *types: type) -> Self:
        """Return a query that leaves out entities with any of these components and tags."""

    def any_of(self, /, *types: type) -> Self:
        """Return a query that also requires at least one of these components and tags."""

    def including(self, /, *types: type[Tag]) -> Self:
        """Return a query that also sees entities hidden by `Disabled` or `Abstract`."""

    def where(self, /, *conditions: Condition) -> Self:
        """Return a query that also requires conditions such as `col(Health).current <= 0`."""
    @overload
    def optional(self, a: type[_A], /) -> Query[*_Ts, _A | None]:
        """Return a query whose rows also hold these components, or `None` where absent."""
    @overload
    def optional(self, a: type[_A], b: type[_B], /) -> Query[*_Ts, _A | None, _B | None]:
        """Return a query whose rows also hold these components, or `None` where absent."""
    @overload
    def optional(
        self, a: type[_A], b: type[_B], c: type[_C], /
    ) -> Query[*_Ts, _A | None, _B | None, _C | None]:
        """Return a query whose rows also hold these components, or `None` where absent."""
    @overload
    def optional(
        self, a: type[_A], b: type[_B], c: type[_C], d: type[_D], /
    ) -> Query[*_Ts, _A | None, _B | None, _C | None, _D | None]:
        """Return a query whose rows also hold these components, or `None` where absent."""
    @overload
    def optional(self, /, *types: type) -> Query[*tuple[Any, ...]]:
        """Return a query whose rows also hold these components. Past four, rows are untyped."""
    @overload
    def columns(
        self: Query[()], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids], None]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A]], None]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A], Columns[_B]], None]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A], Columns[_B], Columns[_C]], None]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C, _D], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D]], None
    ]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C, _D, _E], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D], Columns[_E]], None
    ]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C, _D, _E, _F], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D], Columns[_E], Columns[_F]],
        None,
    ]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C, _D, _E, _F, _G], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[
            _Ids,
            Columns[_A],
            Columns[_B],
            Columns[_C],
            Columns[_D],
            Columns[_E],
            Columns[_F],
            Columns[_G],
        ],
        None,
    ]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C, _D, _E, _F, _G, _H], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[
            _Ids,
            Columns[_A],
            Columns[_B],
            Columns[_C],
            Columns[_D],
            Columns[_E],
            Columns[_F],
            Columns[_G],
            Columns[_H],
        ],
        None,
    ]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self, *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, *tuple[Columns[Any], ...]], None]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    def entities(self) -> _Ids:
        """Return the ids of the matching entities, in row order."""

    def single(self) -> tuple[Entity, *_Ts]:
        """Return the only row. Raises `LookupError` if there are none or several."""

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return arrays for a data frame, under names such as `entity` and `Position.x`."""

    def __iter__(self) -> Iterator[tuple[Entity, *_Ts]]: ...
    def __len__(self) -> int: ...
    def __contains__(self, entity: object, /) -> bool: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

@final
class Subscription(Generic[_T_co]):
    """A buffer of the changes that `World.tick` has published. Close it, or use it in `with`."""

    def drain(self, timeout: float | None = None) -> Changes[_T_co]:
        """Return all that was published since the last call, oldest first, from any thread.

        With `timeout`, wait up to that many seconds for something to arrive.
        Raises `ClosedError` once closed, and `SubscriptionOverflowError` past `limit`.
        """

    def close(self) -> None:
        """Stop following and drop the undrained changes. Closing again does nothing."""

    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

@final
class Changes(Generic[_T_co]):
    """The result of a drain: a sequence of `Change`, and the same data as read-only arrays."""

    @property
    def entities(self) -> _Ids:
        """The entity of each change."""

    @property
    def kinds(self) -> NDArray[np.uint8]:
        """The `ChangeKind` of each change."""

    @property
    def ticks(self) -> NDArray[np.int64]:
        """The tick in which each change was made."""

    @property
    def related(self) -> _Ids:
        """The other entity of each change, or 0 where there is none."""

    @property
    def values(self) -> Columns[_T_co]:
        """The new values, one array for each field, with zero or `None` in blank cells."""

    @property
    def old(self) -> Columns[_T_co]:
        """The previous values, one array for each field, with zero or `None` in blank cells."""

    def of(self, /, *kinds: ChangeKind) -> Self:
        """Return the changes of these kinds, in order."""

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return arrays for a data frame: `entity`, `kind`, `tick`, `related`, `value.x`, `old.x`."""

    def __len__(self) -> int: ...
    # The overlap is meant: the changes of a tag never carry values, though a tag is an object.
    @overload
    def __iter__(self: Changes[_Valueless]) -> Iterator[_Structural]: ...  # type: ignore[overload-overlap]
    @overload
    def __iter__(self) -> Iterator[_OfComponent[_T_co]]: ...
    @overload
    def __getitem__(self, index: slice, /) -> Self: ...
    @overload
    def __getitem__(self: Changes[_Valueless], index: SupportsIndex, /) -> _Structural: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: SupportsIndex, /) -> _OfComponent[_T_co]: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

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
        """The other entity of the change, or `None` where there is none."""

@type_check_only
class _ComponentChange(_ChangeBase, Generic[_T_co]):
    @property
    def type(self) -> builtins.type[_T_co]:
        """The component's class."""

    @property
    def type_index(self) -> int:
        """The world's number for `type`."""

@type_check_only
class _Added(_ComponentChange[_T_co]):
    @property
    def kind(self) -> Literal[ChangeKind.COMPONENT_ADDED]:
        """What happened."""

    @property
    def value(self) -> _T_co:
        """The component as added, detached and read-only."""

    @property
    def old(self) -> None: ...

@type_check_only
class _ValueChanged(_ComponentChange[_T_co]):
    @property
    def kind(self) -> Literal[ChangeKind.VALUE_CHANGED]:
        """What happened."""

    @property
    def value(self) -> _T_co:
        """The new value, detached and read-only."""

    @property
    def old(self) -> _T_co:
        """The value reported before this one, detached and read-only."""

@type_check_only
class _Removed(_ComponentChange[_T_co]):
    @property
    def kind(self) -> Literal[ChangeKind.COMPONENT_REMOVED]:
        """What happened."""

    @property
    def value(self) -> None: ...
    @property
    def old(self) -> _T_co:
        """The last value, detached and read-only."""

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
    ]:
        """What happened."""

    @property
    def value(self) -> None: ...
    @property
    def old(self) -> None: ...
    @property
    def type(self) -> builtins.type | None:
        """The tag's class, or `None` for an entity's creation or destruction."""

    @property
    def type_index(self) -> int | None:
        """The world's number for `type`."""

_Valueless: TypeAlias = Tag | Relation | None
_OfComponent: TypeAlias = _Added[_T] | _ValueChanged[_T] | _Removed[_T]

Change: TypeAlias = _OfComponent[_T] | _Structural
"""One reported change. Test `kind` to learn which of `value` and `old` it has."""

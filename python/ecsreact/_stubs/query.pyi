"""Queries, and the types of their rows and columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from types import GenericAlias
from typing import (
    Any,
    Generic,
    Self,
    TypeAlias,
    TypeVar,
    TypeVarTuple,
    final,
    overload,
)

from numpy.typing import NDArray

from .._data.columns import Columns
from .._data.conditions import Condition
from .._kernels import Kernel
from .._schema.bases import Relation, Tag
from .._schema.kinds import Entity
from .ids import _Id, _Ids
from .index import Index

_Ts = TypeVarTuple("_Ts")

# Python's type system cannot map `type[X]` over a TypeVarTuple, so each length has an overload.
_A = TypeVar("_A")
_B = TypeVar("_B")
_C = TypeVar("_C")
_D = TypeVar("_D")
_E = TypeVar("_E")
_F = TypeVar("_F")
_G = TypeVar("_G")
_H = TypeVar("_H")

_Types: TypeAlias = type | Iterable[type]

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

    def related(self, relation: type[Relation], target: _Id = ..., /) -> Self:
        """Return a query that also requires an edge of this relation, to `target` if given."""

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
    def run(self, kernel: Kernel[...], /, *args: object, **kwargs: object) -> None:
        """Run a `@kernel` on each matching entity. The arguments go to its other parameters."""

    def entities(self) -> _Ids:
        """Return the ids of the matching entities, in row order."""

    def single(self) -> tuple[Entity, *_Ts]:
        """Return the only row. Raises `LookupError` if there are none or several."""

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return arrays for a data frame, under names such as `entity` and `Position.x`."""

    def _index(
        self, fields: Sequence[tuple[type, int]], function: Callable[[Any], object] | None
    ) -> Index[Any]: ...
    def _selected(self) -> list[tuple[type, bool]]: ...
    def _run(self, classes: Sequence[type], work: Callable[[NDArray[Any]], object]) -> None: ...
    def _calls(self) -> list[tuple[str, list[object]]]: ...
    def _repr_html_(self) -> str: ...
    def __iter__(self) -> Iterator[tuple[Entity, *_Ts]]: ...
    def __len__(self) -> int: ...
    def __contains__(self, entity: object, /) -> bool: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

"""Collectors, and what they drain to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from types import GenericAlias
from typing import Any, Generic, TypeVarTuple, final, overload

from numpy.typing import NDArray

from .._data.columns import Columns
from .._kernels import Kernel
from .._schema.kinds import Entity
from .closing import _ClosesOnExit
from .ids import _Ids
from .query import _A, _B, _C, _D, _E, _F, _G, _H, _Types

_Ts = TypeVarTuple("_Ts")

@final
class Collector(_ClosesOnExit, Generic[*_Ts]):
    """Gathers the entities that entered a query, left it or changed. Made by `World.collector`."""

    def drain(self) -> Collected[*_Ts]:
        """Return what has entered, changed and exited since the last call. No tick is needed."""

    def close(self) -> None:
        """Stop gathering. Closing again does nothing."""

    def _lend(self) -> Collected[*_Ts]: ...
    def _recall_loan(self) -> None: ...
    def _forget_loan(self) -> None: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

@final
class Collected(Generic[*_Ts]):
    """One drain of a collector. Iterating gives the rows that entered or changed, and still match.

    Its length counts those that entered or changed. It is true if any exited, too.
    """

    @property
    def entered(self) -> _Ids:
        """The ids that match now and did not at the last drain."""

    @property
    def changed(self) -> _Ids:
        """The ids that matched then and now, and whose `changed` types were written in between."""

    @property
    def exited(self) -> _Ids:
        """The ids that matched at the last drain and no longer do, the despawned too."""

    @overload
    def columns(
        self: Collected[()], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids], None]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A]], None]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A], Columns[_B]], None]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A], Columns[_B], Columns[_C]], None]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C, _D], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D]], None
    ]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C, _D, _E], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D], Columns[_E]], None
    ]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C, _D, _E, _F], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D], Columns[_E], Columns[_F]],
        None,
    ]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C, _D, _E, _F, _G], *, write: _Types | None = None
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
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C, _D, _E, _F, _G, _H], *, write: _Types | None = None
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
        """Like `Query.columns`, over the entities that entered or changed."""
    def run(self, kernel: Kernel[...], /, *args: object, **kwargs: object) -> None:
        """Like `Query.run`, over the entities that entered or changed."""

    def _run(self, classes: Sequence[type], work: Callable[[NDArray[Any]], object]) -> None: ...
    def __iter__(self) -> Iterator[tuple[Entity, *_Ts]]: ...
    def __len__(self) -> int: ...
    def __bool__(self) -> bool: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

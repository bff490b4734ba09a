"""The native part of `ReactiveEntitySet`."""

from collections.abc import Callable, Sequence
from types import GenericAlias
from typing import Any, Generic, Self, TypeVar, final

from numpy.typing import NDArray
from typing_extensions import disjoint_base

from .._data.columns import Columns
from .closing import _ClosesOnExit
from .ids import _Id, _Ids
from .storage import Schema

_T = TypeVar("_T")

@final
class Connection(_ClosesOnExit):
    """A callback of a `ReactiveEntitySet`. It stays until closed, whether or not this is kept."""

    def close(self) -> None:
        """Stop calling the callback. Closing again does nothing."""

@disjoint_base
class SetBase(Generic[_T]):
    """The native part of `ReactiveEntitySet`."""

    def __new__(cls, schema: Schema) -> Self: ...
    def register(self, id: _Id, value: _T) -> None:
        """Add an id with its value. Raises `KeyError` if the id is present."""

    def unregister(self, id: _Id) -> None:
        """Remove an id. If it is absent, nothing happens."""

    def clear(self) -> None:
        """Remove every id, the last in dense order first."""

    @property
    def ids(self) -> _Ids:
        """The ids in dense order, as a read-only array."""

    @property
    def _schema(self) -> Schema: ...
    def _take(self, *key: object) -> tuple[int, _T] | None: ...
    def _connect(
        self, signal: str, id: _Id | None, callback: Callable[..., object]
    ) -> Connection: ...
    def _snapshot(self) -> tuple[_Ids, Columns[_T]]: ...
    def _patch(
        self, ids: _Ids, fields: Sequence[tuple[int, NDArray[Any], NDArray[Any]]]
    ) -> None: ...
    def __getitem__(self, key: _Id, /) -> _T: ...
    def __setitem__(self, key: _Id, value: _T, /) -> None: ...
    def __delitem__(self, key: _Id, /) -> None: ...
    def __contains__(self, key: object, /) -> bool: ...
    def __len__(self) -> int: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

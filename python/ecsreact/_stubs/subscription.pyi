"""Subscriptions, and the changes drained from them."""

from collections.abc import AsyncIterator, Iterator
from types import GenericAlias, TracebackType
from typing import (
    Any,
    Generic,
    Self,
    SupportsIndex,
    TypeVar,
    final,
    overload,
)

import numpy as np
from numpy.typing import NDArray

from .._data.columns import Columns
from .._schema.bases import ChangeKind
from .._watching.change import _OfComponent, _Structural, _Valueless
from .ids import _Ids
from .world import WorldBase

_T_co = TypeVar("_T_co", covariant=True)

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

    def __aiter__(self) -> AsyncIterator[Changes[_T_co]]:
        """Wait for each drain that has changes, until the subscription is closed."""

    @property
    def _world(self) -> WorldBase: ...
    def _is_quiet(self) -> bool: ...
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
class SubscriptionGroup:
    """Subscriptions that start with the whole state, and are drained together."""

    held: tuple[int, list[Changes[Any] | None]] | None
    """What `hold` drained. Set it to `None` once that has been handed on."""

    def drain(self) -> tuple[int, list[Changes[Any] | None]]:
        """Return the tick that the changes lead up to, and each subscription's, or `None`."""

    def hold(self) -> tuple[int, list[Changes[Any] | None]] | None:
        """Return `held`, after draining into it if it was `None` and there is a change."""

    def put_back(self) -> None:
        """Return what is held to the subscriptions, where it coalesces with later changes."""

    @staticmethod
    def ranks(changes: Changes[Any]) -> _Ids:
        """Return the ranks of a relation's changes, if the scope has ranks."""

    def is_quiet(self) -> bool:
        """Say whether a drain is sure to find nothing, and raise nothing."""

    def wait(self, seconds: float) -> None:
        """Wait while it is quiet, for `seconds` at most. It may return sooner."""

    def close(self) -> None:
        """Close every subscription."""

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
        """Return arrays for a data frame, under names such as `entity`, `kind` and `value.x`."""

    def count(self, value: object, /) -> int:
        """Return how many of the changes equal `value`."""

    def index(self, value: object, start: int = 0, stop: int = ..., /) -> int:
        """Return the position of the first equal change. Raises `ValueError` if there is none."""

    def _repr_html_(self) -> str: ...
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

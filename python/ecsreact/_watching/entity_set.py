"""`ReactiveEntitySet`: values on a program's own ids, with callbacks and no world."""

import contextlib
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from .._checks import check_callback
from .._core import Connection, SetBase
from .._data.columns import Columns
from .._errors import EcsKeyError, shown
from .._schema.layout import component_schema
from .set_block import SetBlock

_T = TypeVar("_T")
_D = TypeVar("_D")
_F = TypeVar("_F", bound=Callable[..., object])


class Signal(Generic[_F]):
    """One kind of change to a `ReactiveEntitySet`."""

    __slots__ = ("_name", "_set")

    def __init__(self, entity_set: SetBase[Any], name: str) -> None:
        self._set = entity_set
        self._name = name

    def connect(self, callback: _F) -> Connection:
        """Call `callback` after each such change, until the result is closed."""
        check_callback(callback, f"the callback of {self._name}")
        return self._set._connect(self._name, None, callback)


class ReactiveEntitySet(SetBase[_T], MutableMapping[int, _T]):
    """A mapping from 64-bit ids to values of one component class, which reports its changes.

    Looking up an id gives a live handle, as `World.get` does. Callbacks run after a change and
    may change the set; those notices follow in order.

    Examples:
        >>> from ecsreact import Component, ReactiveEntitySet
        >>> class Stock(Component):
        ...     count: int
        >>> shelves = ReactiveEntitySet(Stock)
        >>> shelves[7] = Stock(5)
        >>> connection = shelves.watch(7, lambda value, old: print(old.count, "->", value.count))
        >>> shelves[7].count -= 1
        5 -> 4
    """

    def __new__(cls, type: type[_T]) -> Self:
        return super().__new__(cls, component_schema(type, "ReactiveEntitySet()"))

    def __init__(self, type: type[_T]) -> None:
        super().__init__()

    @property
    def on_item_added(self) -> Signal[Callable[[int], object]]:
        """Calls `callback(id)` for each id that is added."""
        return Signal(self, "on_item_added")

    @property
    def on_item_removed(self) -> Signal[Callable[[int], object]]:
        """Calls `callback(id)` for each id that is removed."""
        return Signal(self, "on_item_removed")

    @property
    def on_data_changed(self) -> Signal[Callable[[int, _T], object]]:
        """Calls `callback(id, value)` when a different value replaces an id's."""
        return Signal(self, "on_data_changed")

    def watch(self, id: int, callback: Callable[[_T, _T], object]) -> Connection:
        """Call `callback(value, old)` when this id's value changes, until the result is closed."""
        check_callback(callback, "the callback of watch()")
        return self._connect("watch", id, callback)

    @property
    def data(self) -> Columns[_T]:
        """A copy of the values in dense order, one read-only array for each field."""
        _, values = self._snapshot()
        return values

    @contextlib.contextmanager
    def columns(self) -> Iterator[tuple[NDArray[np.int64], Columns[_T]]]:
        """Open `(ids, values)`, a NumPy working copy that is written back when the block ends."""
        block = SetBlock(self)
        try:
            yield block.ids, block.columns()
        finally:
            block.is_open = False
        block.write_back()

    def __iter__(self) -> Iterator[int]:
        # The loop may remove ids as it goes, and those are skipped.
        return filter(self.__contains__, self._present_ids())

    @overload
    def pop(self, key: int, /) -> _T: ...
    @overload
    def pop(self, key: int, default: _T | _D, /) -> _T | _D: ...
    def pop(self, key: int, /, *default: object) -> object:
        """Remove an id and return its value, detached."""
        if taken := self._take(key):
            _, value = taken
            return value
        if default:
            return default[0]
        raise EcsKeyError(
            f"id {shown(key)} is not in this set; give pop() a default if it may not be"
        )

    def popitem(self) -> tuple[int, _T]:
        """Remove the last id in dense order, and return it with its value, detached."""
        if taken := self._take():
            return taken
        raise EcsKeyError("this set is empty, so popitem() has nothing to remove")

    def setdefault(self, key: int, default: _T, /) -> _T:
        """Add an id if it is absent, and return a handle to its value."""
        if key not in self:
            self[key] = default
        return self[key]

    def __repr__(self) -> str:
        return f"<ReactiveEntitySet of {len(self)} {self._schema.layout.cls.__name__}>"

"""Checks that data is plain and finite, before any of it is built."""

import datetime
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from ...._errors import shown
from .misfits import path_to, refusal

MAX_DEPTH = 64
MAX_REPEATED = 1_000_000

_LEAVES = (datetime.date, datetime.time, datetime.timedelta, Decimal, UUID, bool, type(None))
# A parser that keeps a file's comments gives subclasses of these.
_EXACTLY: dict[type, Any] = {str: str.__str__, int: int.__int__, float: float, bytes: bytes}


class _Checked(NamedTuple):
    value: Any
    depth: int = 0
    """How many levels of lists and tables it has."""
    size: int = 1
    """How many values it has, counting those that are repeated each time."""


class _Checker:
    def __init__(self) -> None:
        # Each original is kept, so that no other object takes its id.
        self._seen: dict[int, tuple[Any, _Checked]] = {}
        self._repeated = 0

    def check(self, value: Any, path: str, level: int) -> _Checked:
        if not isinstance(value, Mapping | list | tuple):
            return _Checked(_leaf(value, path))
        _, known = self._seen.get(id(value), (None, None))
        if level + (known.depth if known else 1) > MAX_DEPTH:
            raise refusal(
                path,
                f"the data nests more than {MAX_DEPTH} levels deep, or holds itself; flatten it",
            )
        if known is None:
            known = self._check_items(value, path, level + 1)
            self._seen[id(value)] = value, known
            return known
        self._repeated += known.size
        if self._repeated > MAX_REPEATED:
            raise refusal(
                path,
                f"the data repeats more than {MAX_REPEATED} values by reference; use fewer aliases",
            )
        return known

    def _check_items(self, container: Any, path: str, level: int) -> _Checked:
        is_table = isinstance(container, Mapping)
        pairs = container.items() if is_table else enumerate(container)
        items = {key: self.check(item, path_to(path, key), level) for key, item in pairs}
        depth = 1 + max((item.depth for item in items.values()), default=0)
        size = 1 + sum(item.size for item in items.values())
        if is_table:
            table = {_leaf(key, path): item.value for key, item in items.items()}
            return _Checked(table, depth, size)
        return _Checked([item.value for item in items.values()], depth, size)


def _leaf(value: Any, path: str) -> Any:
    if isinstance(value, _LEAVES):
        return value
    for cls, exactly in _EXACTLY.items():
        if isinstance(value, cls):
            return exactly(value)
    raise refusal(
        path,
        f"{shown(value)} is not plain data; give tables, lists, text, numbers, booleans and dates",
    )


def checked(data: Any, path: str = "") -> Any:
    """The same data in exactly the built-in classes. What it repeats is still one object."""
    return _Checker().check(data, path, 0).value


def copied(value: Any) -> Any:
    """A copy of checked data. Unlike `copy.deepcopy`, it makes two objects of a repeated one."""
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items()}
    return [copied(item) for item in value] if isinstance(value, list) else value

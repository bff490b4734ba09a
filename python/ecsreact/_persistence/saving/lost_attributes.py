"""Warns of an attribute that is no field, if its instance would load without it."""

import contextlib
import functools
from collections import deque
from collections.abc import Container
from enum import Enum
from itertools import chain, compress, repeat
from operator import attrgetter, is_
from typing import Any

import numpy as np

from ..._schema import class_fields
from ..._warnings import has_warned, warn_once
from ..formats import scalars
from ..formats.value_forms import NATIVE
from . import attribute_names, equality

_CAUSE = "unsaved attribute"
_ABSENT = object()


def warn_of_any(
    saved: list[Any], loaded: list[Any], encoded: Container[type], *, may_nest: bool = True
) -> None:
    """Compares values with what a trial load made of them, a column at a time.

    Only the trial shows what is made again, since a parent's `__post_init__` may mend its parts.
    What an `encoded` class keeps is up to its codec. `may_nest` is false if the annotations allow
    no instance inside another.
    """
    waiting = [(saved, loaded)]
    while waiting:
        saved, loaded = waiting.pop()
        if all(map(is_, saved, loaded)):
            continue
        classes = dict.fromkeys(map(type, saved))
        for cls in classes:
            if cls in NATIVE or cls in encoded:
                continue
            is_whole = len(classes) == 1 and set(map(type, loaded)) == {cls}
            alike = (saved, loaded) if is_whole else _of_class(cls, saved, loaded)
            has_fields = class_fields.field_names(cls) is not None
            if has_fields and not has_warned(cls, _CAUSE):
                _check_instances(cls, *alike)
            if may_nest or not has_fields:
                waiting += _parts(cls, *alike)


def _of_class(cls: type, saved: list[Any], loaded: list[Any]) -> tuple[list[Any], list[Any]]:
    """The rows in which both columns hold an instance of exactly this class."""
    is_alike = [type(one) is cls is type(other) for one, other in zip(saved, loaded, strict=True)]
    return list(compress(saved, is_alike)), list(compress(loaded, is_alike))


def _parts(cls: Any, saved: list[Any], loaded: list[Any]) -> list[tuple[list[Any], list[Any]]]:
    """What values of one class hold, as pairs of columns."""

    def flat(read: Any = iter) -> tuple[list[Any], list[Any]]:
        return list(chain(*map(read, saved))), list(chain(*map(read, loaded)))

    if (names := class_fields.field_names(cls)) is not None:
        return [(list(map(get, saved)), list(map(get, loaded))) for get in map(attrgetter, names)]
    if issubclass(cls, dict):
        return [flat(), flat(cls.values)]
    if issubclass(cls, list | tuple | deque):
        return [flat()]
    if issubclass(cls, set | frozenset):
        members: list[Any] = []
        partners: list[Any] = []
        for one, other in zip(saved, loaded, strict=True):
            members += one
            partners += map({member: member for member in other}.get, one)
        return [(members, partners)]
    return []


def _check_instances(cls: type, saved: list[Any], loaded: list[Any]) -> None:
    names = attribute_names.besides_fields(cls, saved).union(class_fields.slot_names(cls))
    for name in sorted(names):
        if _is_state(cls, name) and not _is_made_again(name, saved, loaded):
            warn_once(
                cls,
                _CAUSE,
                f"{cls.__name__}.{name} is no field, so it is not saved, and loading would not "
                "make it again; declare it as a field, or register the type with encode=",
            )


def _is_state(cls: type, name: str) -> bool:
    """Whether an attribute is the program's, and is neither a field nor a cache."""
    return not (
        name in (class_fields.field_names(cls) or ())
        or name.startswith("__")
        or name == "_attrs_cached_hash"
        or isinstance(getattr(cls, name, None), functools.cached_property)
    )


def _is_made_again(name: str, saved: list[Any], loaded: list[Any]) -> bool:
    before = list(map(getattr, saved, repeat(name), repeat(_ABSENT)))
    after = list(map(getattr, loaded, repeat(name), repeat(_ABSENT)))
    if NATIVE.issuperset(map(type, chain(before, after))) and before == after:
        return True
    for old, new in zip(before, after, strict=True):
        if old is _ABSENT:
            continue
        if new is _ABSENT or (new is None) != (old is None):
            return False
        if _is_data(old) and not _are_equal(old, new):
            return False
    return True


def _are_equal(old: Any, new: Any) -> bool:
    # `==` raises on an array inside a list, on a cycle, and on a signalling NaN.
    with contextlib.suppress(ValueError, RecursionError, ArithmeticError):
        if old == new:
            return True
    return equality.same(old, new)


def _is_data(value: Any) -> bool:
    """Whether it is made of leaves and built-in containers. A lock made anew is no loss."""
    waiting = [value]
    seen = set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, list | tuple | set | frozenset | deque | dict):
            if id(value) not in seen:
                seen.add(id(value))
                waiting += chain(value, value.values()) if isinstance(value, dict) else value
        elif not _is_leaf(type(value)):
            return False
    return True


def _is_leaf(cls: type) -> bool:
    return cls in NATIVE or scalars.is_scalar(cls) or issubclass(cls, Enum | np.ndarray)

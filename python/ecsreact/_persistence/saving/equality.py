"""Compares values exactly: leaf by leaf and class by class, whatever `==` tolerates."""

from collections import deque
from collections.abc import Callable, Collection, Mapping
from enum import Enum
from types import MappingProxyType
from typing import Any

from ..._schema.class_fields import field_names
from ..formats.scalars import exact_key

Encoders = Mapping[type, Callable[[Any], Any]]
_NO_ENCODERS: Encoders = MappingProxyType({})


def same(one: Any, other: Any, encoders: Encoders = _NO_ENCODERS) -> bool:
    """Whether nothing but identity tells two values apart.

    `1` differs from `True`, and `0.0` from `-0.0`, and NaN equals itself. A dict's order counts,
    and so does a time's zone. Of a class with named fields, only those fields count, and of
    one in `encoders`, only what its function gives.
    """
    pairs = [(one, other)]
    # The pairs are kept, so that no id is used again while it is a key here.
    seen: dict[tuple[int, int], object] = {}
    while pairs:
        one, other = pair = pairs.pop()
        if one is other or (id(one), id(other)) in seen:
            continue
        if type(one) is not type(other):
            return False
        if encode := encoders.get(type(one)):
            seen[id(one), id(other)] = pair
            pairs.append((encode(one), encode(other)))
        elif isinstance(one, set | frozenset):
            if not _same_members(one, other, encoders):
                return False
        elif (parts := _parts(one)) is None:
            if exact_key(one) != exact_key(other):
                return False
        else:
            other_parts = _parts(other) or []
            if len(parts) != len(other_parts):
                return False
            seen[id(one), id(other)] = pair
            pairs.extend(zip(parts, other_parts, strict=True))
    return True


def is_surely_same(one: Any, other: Any, encoders: Encoders = _NO_ENCODERS) -> bool:
    """As `same`, but false where a class's `==` has no answer, as when it compares arrays."""
    try:
        return same(one, other, encoders)
    except MemoryError:
        raise
    except Exception:
        return False


def _parts(value: Any) -> list[Any] | None:
    """What a value is made of, in order, or `None` for a leaf."""
    if isinstance(value, Enum):
        return None
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, deque):
        return [value.maxlen, *value]
    if isinstance(value, list | tuple):
        return list(value)
    cls: Any = type(value)
    names = field_names(cls)
    return None if names is None else [getattr(value, name, NotImplemented) for name in names]


def _same_members(one: Collection[Any], other: Collection[Any], encoders: Encoders) -> bool:
    if len(one) != len(other):
        return False
    unmatched = {member: member for member in other}
    for member in one:
        # NaN, and a member that is hashed by identity, cannot be looked up.
        candidates = [unmatched[member]] if member in unmatched else unmatched
        for candidate in candidates:
            if same(member, candidate, encoders):
                del unmatched[candidate]
                break
        else:
            return False
    return True

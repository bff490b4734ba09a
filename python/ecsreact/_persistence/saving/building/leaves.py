"""Builds the values that hold no others: numbers, text, times and members of enums."""

import contextlib
import datetime
import functools
import math
import operator
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from enum import Enum, Flag
from types import NoneType
from typing import Any
from uuid import UUID

import msgspec
import numpy as np

from ...._errors import shown
from .misfits import Misfit, WrongSort, nearest, path_to

Leaf = Callable[[Any, str], Any]
"""Builds a value, given the data and its path."""

NUMBERS = (int, float, Decimal)
_LARGEST_EXACT_FLOAT = 2**53

_AS_GIVEN: dict[type, str] = {NoneType: "null", bool: "true or false", str: "text", bytes: "bytes"}
_FROM_TEXT: dict[type, str] = {
    datetime.datetime: "a date and time, such as 2024-05-31T18:30:00",
    datetime.date: "a date, such as 2024-05-31",
    datetime.time: "a time, such as 18:30:00",
    datetime.timedelta: "a duration, such as 'PT90S'",
    UUID: "a UUID",
}


def leaf_for(cls: Any) -> Leaf | None:
    """What builds an instance of this class, unless it has parts."""
    if cls in _AS_GIVEN:
        return functools.partial(_as_given, cls)
    if cls in _FROM_TEXT:
        return functools.partial(_from_text, cls)
    if cls in (bytearray, memoryview):
        return lambda value, path: cls(_as_given(bytes, value, path))
    if issubclass(cls, Enum):
        return functools.partial(_flag if issubclass(cls, Flag) else _member, cls)
    if cls in np.sctypeDict.values() and (item := item_for(np.dtype(cls))):
        return lambda value, path: cls(item(value, path))
    numbers: dict[type, Leaf] = {int: integer, float: _real, complex: _complex, Decimal: _decimal}
    return numbers.get(cls)


def item_for(dtype: np.dtype[Any]) -> Leaf | None:
    """What builds a built-in value that NumPy can store as `dtype`."""
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return functools.partial(integer, limits=(limits.min, limits.max))
    if dtype.kind in "fc":
        return functools.partial(_within_range, dtype)
    classes: dict[str, type] = {"b": bool, "U": str, "S": bytes}
    return leaf_for(classes[dtype.kind]) if dtype.kind in classes else None


def _as_given(cls: type, value: Any, path: str) -> Any:
    if type(value) is not cls:
        raise WrongSort(path, _AS_GIVEN[cls], value)
    return value


def _from_text(cls: type, value: Any, path: str) -> Any:
    # To Python a datetime is a date, but its time would come along unasked.
    has_time = isinstance(value, datetime.datetime)
    if isinstance(value, cls) and has_time == (cls is datetime.datetime):
        return value
    if not isinstance(value, str):
        raise WrongSort(path, _FROM_TEXT[cls], value)
    try:
        return msgspec.convert(value, cls)
    except ValueError:
        raise WrongSort(path, _FROM_TEXT[cls], value) from None


def integer(value: Any, path: str, limits: tuple[int, int] | None = None) -> int:
    """A whole float will do, unless it is so large that its last digits may be lost."""
    if type(value) is not int:
        is_number = type(value) in NUMBERS and value == value
        if not is_number or abs(value) >= _LARGEST_EXACT_FLOAT or value != int(value):
            raise WrongSort(path, "an integer", value)
    if limits and not limits[0] <= value <= limits[1]:
        raise Misfit(path, f"{shown(value)} is out of range; give {limits[0]} to {limits[1]}")
    return int(value)


def _real(value: Any, path: str) -> float:
    # In a content file, NaN is what a tool wrote for an empty cell.
    if type(value) not in NUMBERS or value != value:
        raise WrongSort(path, "a number", value)
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if math.isinf(number) and number != value:
        raise Misfit(path, f"{shown(value)} is too large for a float; give a smaller number")
    return number


def _complex(value: Any, path: str) -> complex:
    if type(value) in NUMBERS:
        return complex(_real(value, path))
    if not isinstance(value, list) or len(value) != 2:
        raise WrongSort(path, "a number, or a list of its real and imaginary parts", value)
    return complex(_real(value[0], f"{path}[0]"), _real(value[1], f"{path}[1]"))


def _within_range(dtype: np.dtype[Any], value: Any, path: str) -> complex:
    number = _real(value, path) if dtype.kind == "f" else _complex(value, path)
    largest = float(np.finfo(dtype).max)
    if largest < abs(number.real) < math.inf or largest < abs(number.imag) < math.inf:
        raise Misfit(path, f"{shown(value)} is too large for a {dtype}; give at most {largest:.3g}")
    return number


def _decimal(value: Any, path: str) -> Decimal:
    if type(value) in (*NUMBERS, str):
        with contextlib.suppress(InvalidOperation):
            # The shortest text of a float is what the file said: 0.1, not 0.1000000000000000055.
            number = Decimal(repr(value) if type(value) is float else value)
            if not number.is_nan():
                return number
    raise WrongSort(path, "a decimal number", value)


def _member(cls: Any, value: Any, path: str) -> Any:
    if not isinstance(value, str):
        raise WrongSort(path, f"the name of a member of {cls.__name__}", value)
    by_value = {member.value: member for member in cls} if issubclass(cls, str) else {}
    members = by_value | dict(cls.__members__)
    if value not in members:
        raise Misfit(
            path, f"{cls.__name__} has no member {shown(value)}; {nearest(value, members)}"
        )
    return members[value]


def _flag(cls: Any, value: Any, path: str) -> Any:
    if isinstance(value, str):
        return _member(cls, value, path)
    if not isinstance(value, list):
        raise WrongSort(path, f"the name of a member of {cls.__name__}, or a list of names", value)
    members = [_member(cls, name, path_to(path, at)) for at, name in enumerate(value)]
    return functools.reduce(operator.or_, members, cls(0))

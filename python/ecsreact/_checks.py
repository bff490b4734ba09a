"""Checks on the callbacks and the numbers that a program gives."""

import functools
import inspect
import math
import operator
import sys
from collections.abc import Callable, Sized
from typing import Any

import numpy as np

from ._errors import EcsOverflowError, EcsTypeError, EcsValueError, shown

_LARGEST_COUNT = 2**62


def check_callback(callback: Any, label: str) -> None:
    """Refuse what cannot be called, and what would return without running its body."""
    if not callable(callback):
        raise EcsTypeError(f"{label} must be callable, and {shown(callback)} is not")
    function: Any = callback
    while isinstance(function, functools.partial):
        function = function.func
    if not inspect.isroutine(function):
        function = type(function).__call__
    is_coroutine = inspect.iscoroutinefunction(callback) or inspect.iscoroutinefunction(function)
    if is_coroutine or inspect.isasyncgenfunction(function):
        raise EcsTypeError(
            f"{label} is async, so its body would never run; use a plain function, "
            "or `async for` over a subscription"
        )
    if inspect.isgeneratorfunction(function):
        raise EcsTypeError(f"{label} yields, so its body would never run; use a plain function")


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """Return a function's signature, even if its annotations name what is not yet defined."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)


def takes(function: Callable[..., object], count: int) -> bool:
    """Whether the function can be called with this many positional arguments."""
    try:
        signature_of(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:
        pass  # A built-in with no signature.
    return True


def _unwrapped(value: Any) -> Any:
    """The scalar in an array of no dimensions. Any other value is returned as it is."""
    return value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value


def index_or_none(value: Any) -> int | None:
    """The int that a value stands for, if it is an integer of any class."""
    value = _unwrapped(value)
    if isinstance(value, np.ndarray | np.timedelta64) or not hasattr(type(value), "__index__"):
        return None
    return operator.index(value)


def as_integer(value: Any, label: str) -> int:
    """Return an integer or a bool of any class as an int. `label` names the value in an error."""
    value = _unwrapped(value)
    integer = int(value) if isinstance(value, np.bool_) else index_or_none(value)
    if integer is None:
        remedy = "; round it with int() first" if isinstance(value, float | np.floating) else ""
        raise EcsTypeError(f"{label} takes an integer, not {shown(value)}{remedy}")
    return integer


def as_float(value: Any, label: str) -> float:
    """Return a real number of any class as a float. A masked value gives NaN."""
    value = _unwrapped(value)
    if isinstance(value, np.ndarray) and value is np.ma.masked:
        return math.nan
    if isinstance(value, np.generic | np.ndarray):
        is_real = value.ndim == 0 and value.dtype.kind in "biuf"
    else:
        is_real = hasattr(type(value), "__float__") or hasattr(type(value), "__index__")
    if not is_real:
        raise EcsTypeError(f"{label} takes a real number, not {shown(value)}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if math.isinf(number) and value != number:
        raise EcsOverflowError(f"{shown(value)} is too large for {label}, a float")
    return number


def length(values: Sized) -> int:
    """Like `len`, but a range that is too long for it counts as 2**63."""
    try:
        return len(values)
    except OverflowError:
        return 2**63


def as_seconds(value: object, label: str) -> float:
    """Return a span of time, which may be infinite."""
    seconds = as_float(value, label)
    if math.isnan(seconds) or seconds < 0:
        raise EcsValueError(f"{label} is {seconds}; give 0 or more seconds")
    return seconds


def as_count(value: object, label: str, least: int = 0) -> int:
    """Return an integer option. One too large for the core is capped, as it sets no real limit."""
    if isinstance(value, bool):
        raise EcsTypeError(f"{label} takes an integer, not {value}")
    count = as_integer(value, label)
    if count < least:
        raise EcsValueError(f"{label} is {shown(count)}; give {least} or more")
    return min(count, _LARGEST_COUNT)

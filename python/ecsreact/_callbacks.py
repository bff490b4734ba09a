"""Checks on the functions that a program gives the library to call."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ._errors import EcsTypeError, shown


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


def takes(function: Callable[..., object], count: int) -> bool:
    """Whether the function can be called with this many positional arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:
        pass  # A built-in with no signature.
    return True

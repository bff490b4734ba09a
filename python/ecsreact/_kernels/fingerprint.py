"""Identifies all that goes into a kernel's machine code, so that its cache is never stale.

Numba freezes the globals and closure values that a function reads, and compiles in the functions
that it calls, but its cache watches only the function's own file.
"""

import enum
import hashlib
import importlib.metadata
import sys
import types
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np

# What these give is fixed by their versions, which Numba's cache or the fingerprint covers.
_LIBRARIES = ("builtins", "cmath", "math", "numba", "numpy", "operator", "_operator", "random")


class _UnknownError(Exception):
    """A value whose bearing on the compiled code cannot be told."""


def fingerprint(function: Any, *more: object) -> bytes | None:
    """Identify a function and `more`, or return `None` if it uses what cannot be identified."""
    try:
        version = importlib.metadata.version("ecsreact")
        parts = [version, np.__version__, repr(more), *_function_parts(function, set())]
    except (_UnknownError, importlib.metadata.PackageNotFoundError, ValueError, RecursionError):
        return None
    return "\0".join(parts).encode(errors="backslashreplace")


def _names_used(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_used(constant)


def _value_parts(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[str]:
    """Texts that identify a value. `names` are what the function may read from a module."""
    if isinstance(value, enum.Enum):
        yield from _value_parts(type(value), names, seen)
        yield value.name
    elif value is None or isinstance(
        value, int | float | complex | str | bytes | np.generic | np.dtype
    ):
        yield repr(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, tuple | frozenset):
        yield f"{type(value).__name__} {len(value)} {getattr(value, '_fields', '')}"
        for item in value if isinstance(value, tuple) else sorted(value, key=repr):
            yield from _value_parts(item, names, seen)
    elif isinstance(value, types.CodeType):
        yield f"{value.co_code.hex()} {value.co_exceptiontable.hex()} {value.co_names}"
        yield from _value_parts(value.co_consts, names, seen)
    elif hasattr(value, "py_func") and hasattr(value, "targetoptions"):
        signatures = None if value._can_compile else value.nopython_signatures
        yield f"{value.targetoptions} {value.locals} {signatures}"
        yield from _function_parts(value.py_func, seen)
    elif isinstance(value, types.ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in _LIBRARIES and (value, names) not in seen:
            seen.add((value, names))
            yield from _variable_parts(vars(value), names, seen)
    elif isinstance(value, numba.types.Type):
        yield repr(value)
    elif _is_from_library(value):
        yield f"{getattr(value, '__module__', 'numpy')}.{value.__name__}"
    elif isinstance(value, enum.EnumType):
        members: Any = value.__members__
        yield repr(dict(members))
    elif isinstance(value, type) and issubclass(value, BaseException) and _is_importable(value):
        yield f"{value.__module__}.{value.__qualname__}"
    else:
        # A plain function is among these: an @overload elsewhere may decide what it compiles to.
        raise _UnknownError


def _is_from_library(value: Any) -> bool:
    if isinstance(value, np.ufunc):
        return getattr(np, value.__name__, None) is value
    is_listed = str(getattr(value, "__module__", "")).partition(".")[0] in _LIBRARIES
    return is_listed and _is_importable(value)


def _is_importable(value: Any) -> bool:
    """Whether another process finds this very object by its name.

    Any other class is cached as a copy, which the next process's `except` would not catch.
    """
    module = sys.modules.get(value.__module__) if value.__module__ != "__main__" else None
    return getattr(module, getattr(value, "__name__", ""), None) is value


def _function_parts(function: Any, seen: set[object]) -> Iterator[str]:
    yield f"{function.__module__}.{function.__qualname__}"
    if function not in seen:
        seen.add(function)
        names = tuple(_names_used(function.__code__))
        cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
        yield from _value_parts((function.__code__, cells, function.__defaults__), names, seen)
        yield from _variable_parts(function.__globals__, names, seen)


def _variable_parts(
    scope: dict[str, Any], names: tuple[str, ...], seen: set[object]
) -> Iterator[str]:
    for name in names:
        if name in scope:
            yield name
            yield from _value_parts(scope[name], names, seen)

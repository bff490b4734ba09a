"""Identifies all that goes into a kernel's machine code, so that its cache is never stale.

Numba freezes the globals and closure values that a function reads, and compiles in the functions
that it calls, but its cache watches only the function's own file.
"""

import enum
import functools
import hashlib
import importlib.metadata
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np

from .. import _core
from .._schema.kinds import Entity
from .._schema.layout import layout_of
from .._schema.vectors import axes_of
from .naming import globals_of, is_declared, names_in
from .running import Kernel

# What these give is fixed by their versions, which Numba's cache or the fingerprint covers.
_LIBRARIES = (
    "builtins",
    "cmath",
    "copy",
    "math",
    "numba",
    "numpy",
    "operator",
    "_operator",
    "random",
)

_Seen = dict[object, int]
"""The functions, modules and classes that were met so far, each with a number."""


class _UnknownError(Exception):
    """A value whose bearing on the compiled code cannot be told."""


def fingerprint(function: Any, classes: tuple[type, ...], *more: object) -> bytes | None:
    """Identify a function, the classes that it works on, and `more`. `None` if that cannot be."""
    seen: _Seen = {}
    try:
        parts = [_own_digest(), np.__version__, repr(more), *_value_parts(classes, (), seen)]
        parts += _function_parts(function, seen)
    except (_UnknownError, ImportError, OSError, ValueError, RecursionError):
        return None
    return "\0".join(parts).encode(errors="backslashreplace")


@functools.cache
def _own_digest() -> str:
    """Identifies the code that emits a loop, and the extension whose memory that loop reads."""
    digest = hashlib.sha256(importlib.metadata.version("ecsreact").encode())
    for path in (*sorted(Path(__file__).parent.rglob("*.py")), Path(_core.__file__)):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _value_parts(value: Any, names: tuple[str, ...], seen: _Seen) -> Iterator[str]:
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
        # A caller's keywords go by these.
        yield f"{value.co_varnames} {value.co_argcount}"
        yield from _value_parts(value.co_consts, names, seen)
    elif isinstance(value, Kernel):
        yield from _function_parts(value._function, seen)
    elif is_declared(value):
        yield from _class_parts(value, seen)
    elif axes_of(value) or value is Entity:
        yield value.__name__
    elif hasattr(value, "py_func") and hasattr(value, "targetoptions"):
        signatures = None if value._can_compile else value.nopython_signatures
        yield f"{value.targetoptions} {value.locals} {signatures}"
        yield from _function_parts(value.py_func, seen)
    elif isinstance(value, types.ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in _LIBRARIES and (value, names) not in seen:
            seen[value, names] = len(seen)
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


def _class_parts(cls: Any, seen: _Seen) -> Iterator[str]:
    """All that compiled code may know of a component, tag, relation or event class."""
    layout = layout_of(cls)
    # Two classes may be alike in all but their number.
    yield f"{seen.setdefault(cls, len(seen))} {cls.__name__} {layout.role} {layout.rules}"
    yield f"{layout.is_symmetric} {layout.is_frozen} {layout.has_defaults} {layout.bubble}"
    yield f"{getattr(cls, '__ecs_plain__', None)}"
    for method in ("__eq__", "__ne__", "__copy__"):
        yield f"{getattr(cls, method, None) is getattr(_core.Instance, method)}"
    for declared in getattr(cls, "__dataclass_fields__", {}).values():
        yield f"{declared.name} {declared.init} {declared.kw_only is True}"
    for field in layout.fields:
        yield f"{field.name} {field.kind.name} {field.has_default} {field.factory is None}"
        enumeration = field.annotation if field.kind.is_enum else None
        # Any other object is fetched as the kernel runs.
        is_compiled_in = not field.kind.is_object or isinstance(field.default, str | None)
        default = (field.default,) if field.has_default and is_compiled_in else ()
        yield from _value_parts((enumeration, default), (), seen)


def _function_parts(function: Any, seen: _Seen) -> Iterator[str]:
    is_new = function not in seen
    yield f"{seen.setdefault(function, len(seen))} {function.__module__}.{function.__qualname__}"
    if is_new:
        names = names_in(function)
        cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
        yield from _value_parts((function.__code__, cells, function.__defaults__), names, seen)
        yield from _variable_parts(globals_of(function), names, seen)


def _variable_parts(scope: dict[str, Any], names: tuple[str, ...], seen: _Seen) -> Iterator[str]:
    for name in names:
        if name in scope:
            yield name
            yield from _value_parts(scope[name], names, seen)

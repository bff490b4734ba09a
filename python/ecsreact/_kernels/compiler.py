"""Compiles a kernel, and a loop around it, with Numba."""

import hashlib
import sys
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from .._errors import EcsTypeError
from .._layout import layout_of
from . import rows
from .fingerprint import fingerprint
from .running import Parameter

_EMPTY_PLAN = np.zeros(0, np.int64)

# The plan holds, for each run of consecutive rows, its length and then each component's addresses.
_LOOP = """
def loop(plan, {others}):
    for start in range(0, len(plan), {width}):
        {firsts}
        for row in range(plan[start]):
            body({arguments})
"""


class Loop:
    """One kernel's loop. It is compiled once for each combination of argument types."""

    def __init__(self, function: Any, components: Sequence[Parameter]) -> None:
        self._function = function
        self._classes = [parameter.cls for parameter in components]
        self._ready: set[tuple[Any, ...]] = set()
        self._body = numba.njit(boundscheck=True, forceinline=True)(function)
        self._row_types = [rows.RowType.of(layout_of(cls)) for cls in self._classes]
        self._loop = self._generate(components)

    def _generate(self, components: Sequence[Parameter]) -> Any:
        code = self._function.__code__
        arguments = [f"argument{at}" for at in range(code.co_argcount - len(components))]
        others, firsts, width = ", ".join(arguments), [], 1
        scope = {"__name__": self._function.__module__, "body": self._body, "advance": rows.advance}
        for at, (parameter, row_type) in enumerate(zip(components, self._row_types, strict=True)):
            scope[f"first_of{at}"] = rows.first_row(row_type)
            firsts.append(f"first{at} = first_of{at}(plan, start + {width})")
            otherwise = f" if plan[start + {width}] else None" if parameter.is_optional else ""
            arguments.insert(parameter.position, f"advance(first{at}, row){otherwise}")
            width += 1 + len(row_type.fields)
        source = _LOOP.format(
            others=others, width=width, firsts="; ".join(firsts), arguments=", ".join(arguments)
        )
        if sys.modules.get(self._function.__module__) is None:
            scope["__name__"] = __name__
        # Numba keeps a function's cache beside its file, and drops it when that file changes.
        exec(compile(source, code.co_filename, "exec"), scope)
        loop = scope["loop"]
        identity = fingerprint(self._function, source, [own.name for own in self._row_types])
        if identity is not None:
            loop.__qualname__ = f"{code.co_name}_{hashlib.sha256(identity).hexdigest()[:20]}"
            try:
                return numba.njit(cache=True, nogil=True)(loop)
            except RuntimeError:
                pass  # The function has no file, or there is nowhere to write.
        return numba.njit(nogil=True)(loop)

    def __call__(self, source: Any, arguments: tuple[Any, ...]) -> None:
        # Compiling takes long, so it is done before the world is held.
        types = tuple(map(self._type_of, arguments))
        if types not in self._ready:
            self._compile(types)
        source._run(self._classes, lambda plan: self._loop(plan, *arguments))

    def _type_of(self, argument: Any) -> Any:
        try:
            return (
                self._loop.typeof_pyval(argument) if type(argument) is not float else numba.float64
            )
        except (ValueError, NumbaError):
            return numba.types.pyobject

    def _compile(self, types: tuple[Any, ...]) -> None:
        code = self._function.__code__
        where = f"kernel {code.co_name} ({code.co_filename}, line {code.co_firstlineno})"
        if numba.types.pyobject in types:
            raise EcsTypeError(
                f"{where} cannot take run()'s argument number {types.index(numba.types.pyobject) + 1}; "
                "give it numbers, bools, NumPy arrays or tuples of these"
            )
        try:
            self._loop.compile((numba.typeof(_EMPTY_PLAN), *types))
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise EcsTypeError(f"{where} cannot be compiled: {_reason(error)}") from None
        self._ready.add(types)


def _reason(error: Exception) -> str:
    """Numba's message, without its lines about the generated loop."""
    lines = str(error).splitlines()
    end = next(
        (
            at
            for at, line in enumerate(lines)
            if "During: resolving callee type: type(CPUDispatcher" in line
        ),
        None,
    )
    kept = [
        line
        for line in lines[:end]
        if "Failed in nopython mode" not in line and "During: Pass" not in line
    ]
    return "\n".join(kept).strip()

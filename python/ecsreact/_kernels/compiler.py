"""Compiles a kernel, and a loop around it, with Numba."""

import hashlib
import sys
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from .._errors import EcsTypeError
from .._schema.layout import layout_of
from . import rows
from .cache import keep_on_disk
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
        self._components = components
        self._row_types = [rows.RowType.of(layout_of(cls)) for cls in self._classes]
        self._loops: dict[tuple[Any, ...], Any] = {}

    def _generate(self, types: tuple[Any, ...]) -> Any:
        """Each compilation has its own fingerprint, as globals may have changed since the last."""
        components = self._components
        names = [own.name for own in (*self._row_types, *types)]
        options = {}
        if any("uint64" in name for name in names):
            from .unsigned import Compiler

            options["pipeline_class"] = Compiler
        body = numba.njit(boundscheck=True, forceinline=True, **options)(self._function)
        code = self._function.__code__
        arguments = [f"argument{at}" for at in range(code.co_argcount - len(components))]
        others, firsts, width = ", ".join(arguments), [], 1
        scope = {"__name__": self._function.__module__, "body": body, "advance": rows.advance}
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
        identity = fingerprint(self._function, source, names, options)
        if identity is None:
            return numba.njit(nogil=True)(loop)
        loop.__qualname__ = f"kernel_{hashlib.sha256(identity).hexdigest()[:20]}"
        dispatcher = numba.njit(nogil=True)(loop)
        keep_on_disk(dispatcher)
        return dispatcher

    def __call__(self, source: Any, arguments: tuple[Any, ...]) -> None:
        # Compiling takes long, so it is done before the world is held.
        types = tuple(map(_type_of, arguments))
        loop = self._loops.get(types) or self._compile(types)
        source._run(self._classes, lambda plan: loop(plan, *arguments))

    def _compile(self, types: tuple[Any, ...]) -> Any:
        code = self._function.__code__
        where = f"kernel {code.co_name} ({code.co_filename}, line {code.co_firstlineno})"
        if numba.types.pyobject in types:
            number = types.index(numba.types.pyobject) + 1
            raise EcsTypeError(
                f"{where} cannot take run()'s argument number {number}; "
                "give it numbers, bools, NumPy arrays, Generators or tuples of these"
            )
        loop = self._generate(types)
        try:
            loop.compile((numba.typeof(_EMPTY_PLAN), *types))
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise EcsTypeError(f"{where} cannot be compiled: {_reason(error)}") from None
        return self._loops.setdefault(types, loop)


def _type_of(argument: Any) -> Any:
    if type(argument) is float:
        return numba.float64
    try:
        return numba.typeof(argument)
    except (ValueError, NumbaError):
        return numba.types.pyobject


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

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
from . import vector_operations  # noqa: F401
from .cache import keep_on_disk
from .callees import compile_kernel
from .fingerprint import fingerprint
from .generators import GENERATOR
from .loops import advance, first_row, lowest_bit
from .parameters import ComponentParameter
from .rows import RowType

_EMPTY_PLAN = np.zeros(0, np.int64)

# `src/world/bulk/plan.rs` describes the plan. Each stretch of rows takes one of the inner loops:
# the first, which can be vectorised, for consecutive rows, and the second for those of a mask.
_LOOP = """
def loop(plan, {others}):
    for start in range(plan[0], len(plan), 4):
        table = plan[start]
        first_row = plan[start + 1]
        first_flag = plan[start + 2]
        extent = plan[start + 3]
        {firsts}
        for step in range(extent):
            row = first_row + step
            flag = first_flag + step
            body({arguments})
        mask = -extent
        flag = first_flag
        while mask > 0:
            row = first_row + lowest_bit(mask)
            body({arguments})
            flag += 1
            mask &= mask - 1
"""


class Loop:
    """One kernel's loop. It is compiled once for each combination of argument types."""

    def __init__(self, function: Any, components: Sequence[ComponentParameter]) -> None:
        self._function = function
        self._classes = [parameter.cls for parameter in components]
        self._components = components
        self._row_types = [RowType.of(layout_of(cls)) for cls in self._classes]
        self._loops: dict[tuple[Any, ...], Any] = {}

    def _generate(self, types: tuple[Any, ...]) -> Any:
        """Make the loop for these argument types, with a cache on disk if that is safe."""
        type_names = [numba_type.name for numba_type in (*self._row_types, *types)]
        options = {}
        if any("uint64" in name for name in type_names):
            from .u64_pipeline import Compiler

            options["pipeline_class"] = Compiler
        body = compile_kernel(self._function, options)
        source = self._source()
        scope = {"__name__": self._function.__module__, "body": body}
        scope |= {"advance": advance, "lowest_bit": lowest_bit}
        for index, row_type in enumerate(self._row_types):
            scope[f"first_of{index}"] = first_row(row_type)
        if sys.modules.get(self._function.__module__) is None:
            scope["__name__"] = __name__
        # Numba keeps a function's cache beside its file, and drops it when that file changes.
        exec(compile(source, self._function.__code__.co_filename, "exec"), scope)
        loop = scope["loop"]
        # Each compilation has its own fingerprint, as globals may have changed since the last.
        identity = fingerprint(self._function, source, type_names, options)
        if identity is None:
            return numba.njit(nogil=True)(loop)
        loop.__qualname__ = f"kernel_{hashlib.sha256(identity).hexdigest()[:20]}"
        dispatcher = numba.njit(nogil=True)(loop)
        keep_on_disk(dispatcher)
        return dispatcher

    def _source(self) -> str:
        """The loop's Python source."""
        other_count = self._function.__code__.co_argcount - len(self._components)
        others = [f"argument{index}" for index in range(other_count)]
        arguments = list(others)
        firsts = []
        offset = 0
        for index, parameter in enumerate(self._components):
            firsts.append(f"first{index} = first_of{index}(plan, table + {offset})")
            argument = f"advance(first{index}, row, flag)"
            if parameter.is_optional:
                argument += f" if plan[table + {offset}] else None"
            arguments.insert(parameter.position, argument)
            offset += 1 + len(self._row_types[index].fields)
        return _LOOP.format(
            others=", ".join(others),
            firsts="; ".join(firsts),
            arguments=", ".join(arguments),
        )

    def __call__(self, rows: Any, arguments: tuple[Any, ...]) -> None:
        # Compiling takes long, so it is done before the world is held.
        types = tuple(map(_type_of, arguments))
        loop = self._loops.get(types) or self._compile(types)
        rows._run(self._classes, lambda plan: loop(plan, *arguments))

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
        return self._loops.setdefault(
            types, loop.overloads[numba.typeof(_EMPTY_PLAN), *types].entry_point
        )


def _type_of(argument: Any) -> Any:
    """Numba's type for an argument, or `pyobject` if it has none."""
    if type(argument) is float:
        return numba.float64
    if type(argument) is np.random.Generator:
        return GENERATOR
    try:
        return numba.typeof(argument)
    except (ValueError, NumbaError):
        return numba.types.pyobject


def _reason(error: Exception) -> str:
    """Numba's message, without its lines about the generated loop."""
    kept = []
    for line in str(error).splitlines():
        if "During: resolving callee type: type(CPUDispatcher" in line:
            break
        if "Failed in nopython mode" not in line and "During: Pass" not in line:
            kept.append(line)
    return "\n".join(kept).strip()

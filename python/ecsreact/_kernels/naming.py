"""Finds the classes and other values that a kernel names. It does not need Numba."""

import contextlib
import dis
import inspect
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from .running import Kernel


def is_declared(value: Any) -> bool:
    """Whether this is a class that a world can use, and that has one of the library's bases."""
    return (
        isinstance(value, type)
        and hasattr(value, "__ecs_role__")
        and "__ecs_base__" not in vars(value)
        and not inspect.isabstract(value)
    )


class Named(NamedTuple):
    """What a function names, together with the kernels and `njit` functions that it reaches."""

    classes: tuple[type, ...]
    """The component, tag, relation and event classes, in an order that the code decides."""
    names: frozenset[str]
    """The names of all globals and attributes."""


def named_by(function: Any) -> Named:
    classes: dict[type, None] = {}
    all_names: set[str] = set()
    seen: set[object] = set()

    def visit(value: Any, names: tuple[str, ...]) -> None:
        if is_declared(value):
            classes[value] = None
        elif isinstance(value, tuple):
            for item in value:
                visit(item, names)
        elif isinstance(value, Kernel):
            visit_function(value._function)
        elif inspect.isfunction(inspect.getattr_static(value, "py_func", None)):  # From `njit`.
            visit_function(value.py_func)
        elif isinstance(value, ModuleType) and (value, names) not in seen:
            seen.add((value, names))
            visit(tuple(map(vars(value).get, names)), names)

    def visit_function(function: Any) -> None:
        if function not in seen:
            seen.add(function)
            names = names_in(function)
            all_names.update(names)
            visit(tuple(globals_of(function).values()), names)
            visit((*_closure_values(function), function.__defaults__), names)

    visit_function(function)
    return Named(tuple(classes), frozenset(all_names))


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def names_in(function: Any) -> tuple[str, ...]:
    """The names of the globals and attributes that a function uses, in inner functions too."""
    return tuple(name for code in _with_inner(function.__code__) for name in code.co_names)


def globals_of(function: Any) -> dict[str, Any]:
    """The variables of its module that a function reads."""
    return {
        instruction.argval: function.__globals__[instruction.argval]
        for code in _with_inner(function.__code__)
        for instruction in dis.get_instructions(code)
        if instruction.opname == "LOAD_GLOBAL" and instruction.argval in function.__globals__
    }


def _closure_values(function: Any) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents

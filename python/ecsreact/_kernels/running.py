"""`@kernel`, and how a call of `run` reaches the compiled loop or the plain one."""

import functools
import inspect
import re
import sys
import typing
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec

from .._core import ReentrantLock
from .._errors import EcsError, EcsTypeError, shown
from .._schema import annotations as _annotations
from .._schema.bases import Component

_P = ParamSpec("_P")

_OLDEST_NUMBA = (0, 61)


class EcsImportError(EcsError, ImportError): ...


@dataclass(frozen=True)
class Parameter:
    """A kernel's parameter that takes one component of the row."""

    position: int
    name: str
    cls: type
    is_optional: bool


class Kernel(Generic[_P]):
    """A function of one entity's components, for `Query.run`. It can still be called directly."""

    def __init__(self, function: Callable[_P, None], scope: _annotations.Scope) -> None:
        functools.update_wrapper(self, function)
        self._function: Callable[..., None] = function
        self._scope = scope
        self._signature = inspect.signature(function)
        self._loop: Callable[..., None] | None = None
        self._has_warned = False
        self._lock = ReentrantLock()

    def __call__(self, *arguments: _P.args, **keywords: _P.kwargs) -> None:
        return self._function(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<kernel {self._function.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name where another process can import it. Otherwise it takes `cloudpickle`."""
        module, name = self._function.__module__, self._function.__qualname__
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is self:
            return name
        return Kernel, (self._function, self._scope), {"_components": self._components}

    @functools.cached_property
    def _components(self) -> tuple[Parameter, ...]:
        found = []
        for position, parameter in enumerate(self._signature.parameters.values()):
            annotation = _annotations.resolve(parameter.annotation, self._scope, lenient=True)
            present = _annotations.optional_part(annotation)
            cls = typing.get_origin(present or annotation) or present or annotation
            if isinstance(cls, type) and issubclass(cls, Component):
                found.append(Parameter(position, parameter.name, cls, present is not None))
        name = self._function.__name__
        if not found:
            raise EcsTypeError(
                f"kernel {name} takes no component; annotate a parameter with a Component class"
            )
        if len({parameter.cls for parameter in found}) < len(found):
            raise EcsTypeError(
                f"kernel {name} takes one component twice; an entity has one of each"
            )
        return tuple(found)

    @functools.cached_property
    def _others(self) -> inspect.Signature:
        """The parameters that `run` is given values for."""
        taken = {parameter.name for parameter in self._components}
        others = (own for own in self._signature.parameters.values() if own.name not in taken)
        return inspect.Signature(list(others))

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        if not keywords and len(arguments) == len(self._others.parameters):
            return arguments
        try:
            bound = self._others.bind(*arguments, **keywords)
        except TypeError as error:
            names = ", ".join(self._others.parameters) or "nothing"
            raise EcsTypeError(
                f"after kernel {self._function.__name__}, run() takes {names}: {error}"
            ) from None
        bound.apply_defaults()
        return bound.args

    def _compiled(self) -> Callable[..., None] | None:
        if self._loop is None and _has_numba():
            from .compiler import Loop

            with self._lock:
                self._loop = self._loop or Loop(self._function, self._components)
        return self._loop

    def _run_plainly(
        self, rows: Any, selected: tuple[type, ...], arguments: tuple[Any, ...]
    ) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"kernel {self._function.__name__} runs row by row, which is far slower, as Numba "
                "is missing or turned off; install ecsreact with its jit extra",
                RuntimeWarning,
                stacklevel=3,
            )
        values = list(arguments)
        for parameter in self._components:
            values.insert(parameter.position, None)
        places = [(own.position, 1 + selected.index(own.cls)) for own in self._components]
        for row in rows:
            for position, item in places:
                values[position] = row[item]
            self._function(*values)


def _has_numba() -> bool:
    try:
        import numba
    except ImportError:
        return False
    if typing.cast(Any, numba.config).DISABLE_JIT:
        return False
    if tuple(map(int, re.findall(r"\d+", numba.__version__)[:2])) < _OLDEST_NUMBA:
        oldest = ".".join(map(str, _OLDEST_NUMBA))
        raise EcsImportError(
            f"kernels need Numba {oldest} or later, and this is {numba.__version__}; "
            "upgrade it, or set NUMBA_DISABLE_JIT=1 to run them as plain Python"
        )
    return True


def kernel(function: Callable[_P, None], /) -> Kernel[_P]:
    """Make a function of one entity into a loop over many, run with `query.run(function, ...)`.

    Parameters annotated with a `Component` class take the row's components, and the others take
    `run`'s arguments. With the `jit` extra, Numba compiles the loop at its first run.
    """
    if not inspect.isfunction(function):
        raise EcsTypeError(f"@kernel takes a plain Python function, not {shown(function)}")
    name = function.__name__
    if function.__code__.co_flags & (
        inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    ):
        raise EcsTypeError(f"kernel {name} yields or is async, so its body would never run")
    parameters = inspect.signature(function).parameters.values()
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            raise EcsTypeError(
                f"kernel {name} cannot have the parameter {parameter}; make each an ordinary one"
            )
    annotations = [own.annotation for own in parameters]
    return Kernel(
        function, _annotations.Scope.of(function.__module__, annotations, sys._getframe(1))
    )


def run(
    rows: Any,
    query: Any,
    function: Any,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any] | None,
) -> None:
    """`run` of a `Query` or a `Collected`, which is `rows`."""
    if not isinstance(function, Kernel):
        raise EcsTypeError(f"run() takes a function decorated with @kernel, not {shown(function)}")
    selected = dict(query._selected())
    for parameter in function._components:
        name, where = parameter.cls.__name__, f"kernel {function._function.__name__}"
        if parameter.cls not in selected:
            raise EcsTypeError(
                f"{where} takes {name}, which the query does not select; add it to query()"
            )
        if selected[parameter.cls] and not parameter.is_optional:
            raise EcsTypeError(
                f"{name} is optional in the query; "
                f"annotate {parameter.name} of {where} as {name} | None"
            )
    arguments = function._bind(arguments, keywords or {})
    loop = function._compiled()
    if loop is None:
        function._run_plainly(rows, tuple(selected), arguments)
    else:
        loop(rows, arguments)

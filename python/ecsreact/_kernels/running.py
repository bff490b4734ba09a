"""`@kernel`, and how a call of `run` reaches the compiled loop or the plain one."""

import functools
import inspect
import re
import sys
import typing
import warnings
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

import numpy as np

from .._checks import signature_of
from .._core import IVec2, IVec3, ReentrantLock, Space, Vec2, Vec3, WorldBase
from .._errors import EcsError, EcsTypeError, EcsValueError, shown
from .._schema.annotations import AnnotationScope
from .parameters import RowParameter, row_parameters

if TYPE_CHECKING:
    from .compiler import Loop, Runner
    from .plain.loop import PlainLoop

_P = ParamSpec("_P")
_R = TypeVar("_R")

_OLDEST_NUMBA = (0, 61)
_NOT_GIVEN: Any = object()
_SETTLED = frozenset(
    {int, float, complex, bool, type(None), Vec2, Vec3, IVec2, IVec3, Space}
    | {np.ndarray, np.random.Generator, *(np.dtype(code).type for code in "?bhilqBHILQfd")}
)


class EcsImportError(EcsError, ImportError): ...


class Kernel(Generic[_P, _R]):
    """A function of one entity's components, for `Query.run`. It can still be called directly."""

    def __init__(
        self, function: Callable[_P, _R], scope: AnnotationScope, is_parallel: bool = False
    ) -> None:
        functools.update_wrapper(self, function)
        self._function: Callable[..., _R] = function
        self._scope = scope
        self._is_parallel = is_parallel
        self._signature = signature_of(function)
        self._loop: Loop | None = None
        self._runners: dict[object, Runner] = {}  # By the key of a call that passed its checks.
        self._has_warned = False
        self._lock = ReentrantLock()

    def __call__(self, *arguments: _P.args, **keywords: _P.kwargs) -> _R:
        return self._function(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<kernel {self._function.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickle by name if another process can import it. Otherwise it needs `cloudpickle`."""
        module = self._function.__module__
        name = self._function.__qualname__
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is self:
            return name
        arguments = self._function, self._scope, self._is_parallel
        return Kernel, arguments, {"_row_parameters": self._row_parameters}

    @functools.cached_property
    def _row_parameters(self) -> tuple[RowParameter, ...]:
        return row_parameters(self._function.__name__, self._signature, self._scope)

    @functools.cached_property
    def _run_signature(self) -> inspect.Signature:
        """The parameters that `run` is given values for."""
        taken = {parameter.name for parameter in self._row_parameters}
        parameters = self._signature.parameters
        return inspect.Signature([parameters[name] for name in parameters if name not in taken])

    @functools.cached_property
    def _argument_count(self) -> int:
        return len(self._run_signature.parameters)

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        """The arguments of `run` by position, with their defaults filled in."""
        try:
            bound = self._run_signature.bind(*arguments, **keywords)
        except TypeError as error:
            names = ", ".join(self._run_signature.parameters) or "nothing"
            raise EcsTypeError(
                f"after kernel {self._function.__name__}, run() takes {names}: {error}"
            ) from None
        bound.apply_defaults()
        return bound.args

    def _compiled_loop(self) -> "Loop | None":
        """The loop that Numba compiles, or `None` without Numba."""
        if self._loop is None and _has_numba():
            from .compiler import Loop  # Numba is optional, and slow to import.

            with self._lock:
                self._loop = self._loop or Loop(
                    self._function, self._row_parameters, self._is_parallel
                )
        return self._loop

    @functools.cached_property
    def _plain_loop(self) -> "PlainLoop":
        from .plain.loop import PlainLoop  # It imports this module.

        return PlainLoop(self._function, self._row_parameters, self._is_parallel)

    def _run_in_python(self, rows: Any, query: Any, arguments: tuple[Any, ...]) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"kernel {self._function.__name__} runs row by row, which is far slower, as Numba "
                "is missing or turned off; install ecsreact with its jit extra",
                RuntimeWarning,
                stacklevel=3,
            )
        self._plain_loop.run(rows, query, arguments)


def _has_numba() -> bool:
    """Whether Numba is installed and turned on. One that is too old is refused."""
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


@overload
def kernel(function: Callable[_P, _R], /, *, parallel: bool = False) -> Kernel[_P, _R]: ...
@overload
def kernel(*, parallel: bool = False) -> Callable[[Callable[_P, _R]], Kernel[_P, _R]]: ...
def kernel(function: Any = _NOT_GIVEN, /, *, parallel: bool = False) -> Any:
    """Make a function of one entity into a loop over many, run with `query.run(function, ...)`.

    Parameters annotated with a `Component` class take the row's components, one annotated `This`
    takes its entity, and the others take `run`'s arguments, such as the world and its spaces.
    With the `jit` extra, Numba compiles the loop at its first run.

    Args:
        function: The body of the loop. Another kernel may call it, and use what it returns.
        parallel: Share the rows among the processor's cores. The kernel then sees the world as it
            was before the loop, and may change only its own row's fields.

    Examples:
        >>> from ecsreact import Component, World, kernel
        >>> class Position(Component):
        ...     x: float = 0.0
        >>> @kernel
        ... def drift(position: Position, speed: float) -> None:
        ...     position.x += speed
        >>> world = World()
        >>> leaf = world.spawn(Position(1.0))
        >>> world.query(Position).run(drift, 0.5)
        >>> world.get(leaf, Position)
        Position(x=1.5)
    """
    if not isinstance(parallel, bool):
        raise EcsTypeError(f"parallel= is True or False, not {shown(parallel)}")
    if function is _NOT_GIVEN:
        return lambda function: _declare(function, parallel, sys._getframe(1))
    return _declare(function, parallel, sys._getframe(1))


def _declare(function: Any, is_parallel: bool, frame: FrameType) -> Kernel[..., Any]:
    """Check a function and make its kernel. `frame` holds the names that its annotations use."""
    if not inspect.isfunction(function):
        raise EcsTypeError(f"@kernel takes a plain Python function, not {shown(function)}")
    name = function.__name__
    if function.__code__.co_flags & (
        inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    ):
        raise EcsTypeError(f"kernel {name} yields or is async, so its body would never run")
    parameters = signature_of(function).parameters.values()
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            raise EcsTypeError(
                f"kernel {name} cannot have the parameter {parameter}; make each an ordinary one"
            )
    annotations = [parameter.annotation for parameter in parameters]
    scope = AnnotationScope.of(function.__module__, annotations, frame)
    return Kernel(function, scope, is_parallel)


def run(
    rows: Any,
    query: Any,
    function: Any,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any] | None,
) -> None:
    """The body of every `run`. `rows` is the query itself, or `Rows` of it."""
    if not isinstance(function, Kernel):
        raise EcsTypeError(f"run() takes a function decorated with @kernel, not {shown(function)}")
    if keywords or len(arguments) != function._argument_count:
        arguments = function._bind(arguments, keywords or {})
    key = query._key_of_run(arguments)
    runner = function._runners.get(key)
    if runner is None:
        _check_call(function, query, arguments)
        loop = function._compiled_loop()
        if loop is None:
            function._run_in_python(rows, query, arguments)
            return
        runner = loop.runner(arguments)
        if key is not None and all(map(_is_settled_by_key, arguments)):
            function._runners[key] = runner
    runner(rows, arguments)


def _is_settled_by_key(argument: Any) -> bool:
    """Whether `Query._key_of_run` tells all that decides this argument's type in a kernel."""
    if type(argument) is tuple:
        return all(map(_is_settled_by_key, argument))
    return type(argument) in _SETTLED or isinstance(argument, WorldBase)


def _check_call(function: Kernel[..., Any], query: Any, arguments: tuple[Any, ...]) -> None:
    selected = query._selected()  # Says of each class whether it is optional.
    for parameter in function._row_parameters:
        is_optional = parameter.cls is not None and selected.get(parameter.cls)
        if is_optional is None or (is_optional and not parameter.is_optional):
            raise _unsuited(function, parameter, is_selected=is_optional is not None)
    for argument in arguments:
        if isinstance(argument, WorldBase) and argument is not query._world():
            raise EcsValueError(
                f"kernel {function._function.__name__} was given another world than its query's; "
                "pass the world that the query was made from"
            )
        if isinstance(argument, Space) and argument._world() is not query._world():
            raise EcsValueError(
                f"kernel {function._function.__name__} was given a space of another world than "
                "its query's; make both from one world"
            )


def _unsuited(function: Kernel[..., Any], parameter: RowParameter, is_selected: bool) -> EcsError:
    """The error for a component that some rows of the query would not give the kernel."""
    name = typing.cast(type, parameter.cls).__name__
    where = f"kernel {function._function.__name__}"
    if not is_selected:
        return EcsTypeError(
            f"{where} takes {name}, which the query does not select; add it to query()"
        )
    return EcsTypeError(
        f"{name} is optional in the query; annotate {parameter.name} of {where} as {name} | None"
    )

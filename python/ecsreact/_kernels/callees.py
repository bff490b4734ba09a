"""Compiles a kernel's own function, and the kernels that it calls."""

from contextvars import ContextVar
from types import FunctionType
from typing import Any

from numba.core import types
from numba.core.errors import ForceLiteralArg
from numba.core.registry import CPUDispatcher
from numba.extending import typeof_impl

from .._errors import EcsError
from .explaining import explained
from .pipeline import Compiler
from .refusals import Refusal
from .running import Kernel

_OPTIONS = {
    "nopython": True,
    "boundscheck": True,
    "forceinline": True,
    # Only compiled code calls it.
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


class _Body(CPUDispatcher):  # type: ignore[misc]
    """A kernel's function, as compiled for one loop.

    No two loops share one, as it freezes the globals that it reads and takes the loop's pipeline.
    """

    def __init__(self, function: Any, pipeline: Any, bodies: dict[Any, "_Body"]) -> None:
        super().__init__(
            _without_annotations(function), targetoptions=dict(_OPTIONS), pipeline_class=pipeline
        )
        self._pipeline = pipeline
        self._bodies = bodies
        bodies[function] = self

    def compile(self, signature: Any) -> Any:
        token = _compiling.set(self)
        try:
            return super().compile(signature)
        except (ForceLiteralArg, EcsError, MemoryError):  # The first is a request to the caller.
            raise
        except Exception as error:  # Where Numba is unprepared for some code, it raises anything.
            raise explained(error, self.py_func) from None
        finally:
            _compiling.reset(token)

    def callee(self, function: Any) -> "_Body":
        """The body of another kernel, for the same loop."""
        body = self._bodies.get(function) or _Body(function, self._pipeline, self._bodies)
        if body.is_compiling:
            # Compiled code has no limit on its depth, and would overflow the stack.
            raise Refusal(
                f"kernel {function.__name__} cannot call itself; "
                "use a loop, with a list of what is left to do"
            )
        return body


_compiling: ContextVar[_Body] = ContextVar("the kernel that is being compiled")


def compile_kernel(function: Any, options: dict[str, Any]) -> Any:
    """A dispatcher for a loop to call. `options` may have a `pipeline_class`."""
    return _Body(function, options.get("pipeline_class", Compiler), {})


@typeof_impl.register(Kernel)  # type: ignore[untyped-decorator]
def _type_of_kernel(kernel: Any, context: Any) -> Any:
    caller = _compiling.get(None)
    return caller and types.Dispatcher(caller.callee(kernel._function))


def _without_annotations(function: FunctionType) -> FunctionType:
    """A copy for Numba, which on Python 3.14 would evaluate names that may not be defined."""
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    copy.__module__ = function.__module__
    copy.__qualname__ = function.__qualname__
    return copy

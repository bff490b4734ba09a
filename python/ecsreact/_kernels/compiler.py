"""Compiles a kernel, and a loop around it, with Numba."""

import ctypes
import hashlib
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numba
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from .._core import Space, run_in_parallel, run_in_world, run_pass
from .._errors import EcsTypeError
from .._schema.layout import layout_of
from . import calls, loops, parallel, reads, spaces, vector_operations, whole_components  # noqa: F401
from .arguments import IN_SESSION, key_of, type_of
from .cache import keep_on_disk
from .callees import compile_kernel
from .explaining import message_for
from .fingerprint import fingerprint
from .lending import lender
from .naming import named_by
from .native import CallFailedError
from .parameters import RowParameter
from .places import classes_of
from .rows import RowType
from .session import Session, SessionArgument

Runner = Callable[[Any, tuple[Any, ...]], None]


class Loop:
    """One kernel's loop. It is compiled once for each combination of argument types."""

    def __init__(
        self, function: Any, parameters: Sequence[RowParameter], is_parallel: bool
    ) -> None:
        self._function = function
        self._parameters = parameters
        self._is_parallel = is_parallel
        self._row_classes = tuple(one.cls for one in parameters if one.cls is not None)
        self._by_key: dict[Hashable, Runner] = {}
        self._by_types: dict[tuple[Any, ...], Runner] = {}
        self._dispatchers: list[Any] = []  # They own what their machine code refers to.

    def runner(self, arguments: tuple[Any, ...]) -> Runner:
        """What runs the loop on arguments like these. It is compiled before any world is held."""
        key = key_of(arguments)
        return self._by_key.get(key) or self._by_key.setdefault(key, self._new_runner(arguments))

    def _new_runner(self, arguments: tuple[Any, ...]) -> Runner:
        named = named_by(self._function)
        positions = [at for at, argument in enumerate(arguments) if isinstance(argument, Space)]
        of_axes = [cls for at in positions for cls in classes_of(arguments[at])]
        classes = tuple(dict.fromkeys((*self._row_classes, *named.classes, *of_axes)))
        session = Session(classes, "despawn" in named.names, self._is_parallel)
        types = tuple(type_of(argument, session) for argument in arguments)
        if types in self._by_types:
            return self._by_types[types]
        if numba.types.pyobject in types:
            raise EcsTypeError(
                f"{self._where} cannot take run()'s argument number "
                f"{types.index(numba.types.pyobject) + 1}; give it numbers, bools, vectors, NumPy "
                "arrays, Generators or tuples of these, the query's world, or its spaces"
            )
        sees_world = any(isinstance(argument, IN_SESSION) for argument in arguments)
        if self._is_parallel:
            read_only = tuple(map(parallel.read_only, types))
            source = parallel.in_parallel(self._parameters, read_only, session)
            entry = self._compile(source, read_only, session, gives_up_gil=False)
            seen = classes if sees_world else None
            runner = _parallel_runner(entry, self._row_classes, seen, positions)
        elif sees_world:
            source = loops.in_session(self._parameters, types, session)
            entry = self._compile(source, types, session, gives_up_gil=False)
            runner = _session_runner(entry, classes, positions)
        else:
            source = loops.over_columns(self._parameters, len(types))
            entry = self._compile(source, types, session, gives_up_gil=True)
            runner = _pass_runner(entry, self._row_classes)
        return self._by_types.setdefault(types, runner)

    @property
    def _where(self) -> str:
        code = self._function.__code__
        return f"kernel {code.co_name} ({code.co_filename}, line {code.co_firstlineno})"

    def _compile(
        self, source: loops.Source, types: tuple[Any, ...], session: Session, *, gives_up_gil: bool
    ) -> Any:
        """The entry to a loop's machine code, which trusts that its arguments have these types."""
        loop = self._generate(source, types, session, gives_up_gil)
        self._dispatchers.append(loop)
        # The loop makes the world and the spaces for itself, and `none` ignores what it is given.
        passed = [numba.none if isinstance(one, SessionArgument) else one for one in types]
        try:
            return loop.compile((numba.int64, *passed))
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise EcsTypeError(message_for(error, self._function)) from None

    def _generate(
        self, source: loops.Source, types: tuple[Any, ...], session: Session, gives_up_gil: bool
    ) -> Any:
        """Make the loop for these argument types, with a cache on disk if that is safe."""
        row_types = [RowType.of(layout_of(cls)) for cls in session.classes]
        type_names = [numba_type.name for numba_type in (*row_types, *types)]
        options = {}
        if any("uint64" in name for name in type_names):
            from .u64_pipeline import Compiler

            options["pipeline_class"] = Compiler
        body = compile_kernel(self._function, options)
        scope = source.scope | {"body": body, "lend": lender(body, types)}
        is_imported = sys.modules.get(self._function.__module__) is not None
        scope["__name__"] = self._function.__module__ if is_imported else __name__
        # Numba keeps a function's cache beside its file, and drops it when that file changes.
        exec(compile(source.text, self._function.__code__.co_filename, "exec"), scope)
        loop = scope["loop"]
        # Each compilation has its own fingerprint, as globals may have changed since the last.
        identity = fingerprint(
            self._function, session.classes, source.text, type_names, session.description, options
        )
        if identity is None:
            return numba.njit(nogil=gives_up_gil, no_cfunc_wrapper=True)(loop)
        loop.__qualname__ = f"kernel_{hashlib.sha256(identity).hexdigest()[:20]}"
        dispatcher = numba.njit(nogil=gives_up_gil, no_cfunc_wrapper=True)(loop)
        keep_on_disk(dispatcher)
        return dispatcher


def _driver(entry: Any) -> Callable[[int, tuple[Any, ...]], bool]:
    """A function that runs a loop to its end, and says whether a call in it failed."""

    def drive(address: int, arguments: tuple[Any, ...]) -> bool:
        try:
            while entry(address, *arguments):
                # Other threads may run here. Unless one does, the interpreter would not notice a
                # signal that the system has given to one of them.
                ctypes.pythonapi.PyErr_CheckSignals()
        except CallFailedError:
            return True
        return False

    return drive


def _pass_runner(entry: Any, classes: tuple[type, ...]) -> Runner:
    drive = _driver(entry)
    return lambda rows, arguments: run_pass(rows, classes, drive, arguments)


def _session_runner(entry: Any, classes: tuple[type, ...], space_positions: list[int]) -> Runner:
    drive = _driver(entry)

    def run(rows: Any, arguments: tuple[Any, ...]) -> None:
        given_spaces = [arguments[position] for position in space_positions]
        run_in_world(rows, classes, given_spaces, drive, arguments)

    return run


def _parallel_runner(
    entry: Any, own: tuple[type, ...], classes: tuple[type, ...] | None, space_positions: list[int]
) -> Runner:
    """`classes` are those of the session, for a kernel that sees the world."""
    drive = _driver(entry)

    def run(rows: Any, arguments: tuple[Any, ...]) -> None:
        given_spaces = [arguments[position] for position in space_positions]
        seen = None if classes is None else (classes, given_spaces)
        run_in_parallel(rows, own, seen, parallel.thread_count(), drive, arguments)

    return run

"""The loop over a kernel's rows."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._core import Space, WorldBase, is_handle
from ..._schema.bases import Event
from ..naming import named_by
from ..parameters import RowParameter
from .despawned import Despawned
from .handles import Assignment, Draft, refused_in_parallel
from .spaces import PlainSpace
from .worlds import ParallelWorld, ReadWorld, SerialWorld

Row = Sequence[Any]
"""An entity, and then the components that its query selects."""


class PlainLoop:
    """Calls a kernel's function for each row, as the compiled loop would."""

    def __init__(
        self, function: Callable[..., object], parameters: Sequence[RowParameter], is_parallel: bool
    ) -> None:
        self._function = function
        self._parameters = parameters
        self._is_parallel = is_parallel

    @functools.cached_property
    def _named_classes(self) -> list[type]:
        return [cls for cls in named_by(self._function).classes if not issubclass(cls, Event)]

    def run(self, rows: Any, query: Any, arguments: Sequence[Any]) -> None:
        """`rows` is the query itself, or `Rows` of it."""
        selected = query._selected()
        if self._is_parallel:
            arguments = [_read_only(argument) for argument in arguments]
        if not any(isinstance(argument, WorldBase | Space) for argument in arguments):
            self._run(iter(rows), list(selected), arguments)
            return
        # A world orders its types as it meets them, and it meets these before a compiled loop.
        for cls in self._named_classes:
            WorldBase.type_index(query._world(), cls)
        if self._is_parallel:
            self._run_in_parallel(query._world(), rows, selected, arguments)
        else:
            self._run_in_series(query._world(), rows, selected, arguments)

    def _run_in_series(
        self, real: WorldBase, rows: Any, selected: dict[type, bool], arguments: Sequence[Any]
    ) -> None:
        world = SerialWorld(real, Despawned())
        try:
            self._run(_fixed(rows, selected, world), list(selected), _stand_ins(arguments, world))
        except BaseException as error:
            try:
                world._commands.apply()
            except BaseException as late_error:
                # Python does not chain a group of errors that the core has made.
                late_error.__context__ = late_error.__context__ or error
                raise
            raise
        world._commands.apply()

    def _run_in_parallel(
        self, real: WorldBase, rows: Any, selected: dict[type, bool], arguments: Sequence[Any]
    ) -> None:
        assignments: list[Assignment] = []
        drafts = (
            [Draft(item, assignments) if is_handle(item) else item for item in row] for row in rows
        )
        try:
            world = ParallelWorld(real, Despawned())
            self._run(drafts, list(selected), _stand_ins(arguments, world))
        finally:
            for handle, name, value in assignments:
                setattr(handle, name, value)

    def _run(self, rows: Iterator[Row], selected: list[type], arguments: Sequence[Any]) -> None:
        items = [None, *selected]  # The class of a parameter that takes the entity is `None`.
        places = [(each.position, items.index(each.cls)) for each in self._parameters]
        values = list(arguments)
        for position, _ in places:
            values.insert(position, None)

        first_error = None
        for row in rows:
            for position, item in places:
                values[position] = row[item]
            try:
                self._function(*values)
            except Exception as error:
                if not self._is_parallel:
                    raise
                if first_error is None:
                    first_error = error
        if isinstance(first_error, ValueError) and "read-only" in str(first_error):
            raise refused_in_parallel("write to an array") from first_error
        if first_error is not None:
            raise first_error


def _fixed(rows: Any, selected: dict[type, bool], world: ReadWorld) -> Iterator[Row]:
    """The rows that matched before the loop, whatever is assigned during it, less the dead."""
    for entity in rows.entities().tolist():
        # An observer of an assignment may have removed a component.
        if world.has(entity, *(cls for cls, is_optional in selected.items() if not is_optional)):
            yield [entity, *(world.try_get(entity, cls) for cls in selected)]


def _stand_ins(arguments: Sequence[Any], world: ReadWorld) -> list[Any]:
    def stand_in(argument: Any) -> Any:
        if isinstance(argument, Space):
            return PlainSpace(argument, world._despawned)
        return world if isinstance(argument, WorldBase) else argument

    return list(map(stand_in, arguments))


def _read_only(argument: Any) -> Any:
    """An argument as a parallel kernel gets it."""
    if isinstance(argument, np.random.Generator):
        raise refused_in_parallel("draw from a Generator")
    if isinstance(argument, np.ndarray):
        view = argument.view()
        view.flags.writeable = False
        return view
    if type(argument) is tuple:
        return tuple(map(_read_only, argument))
    if isinstance(argument, tuple) and hasattr(argument, "_make"):
        return argument._make(map(_read_only, argument))
    return argument

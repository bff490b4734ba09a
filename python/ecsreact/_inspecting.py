"""The methods of `World` for looking inside it."""

import copy
from collections.abc import Sequence
from typing import Any, TypedDict, TypeVar

import numpy as np

from . import _display
from ._schema.bases import Component
from ._schema.layout import layout_of
from ._systems.stepping import Stepping
from ._watching.tracing import Trace

_T = TypeVar("_T")


class Stats(TypedDict):
    """What `World.stats` returns."""

    entities: int
    tables: int
    memory: int
    """The bytes in the world's columns, ids, edges and change tracking; not those of objects."""
    tracked_types: tuple[type, ...]
    scans_run: int
    rows_scanned: int
    undrained_changes: int
    system_seconds: dict[str, float]
    """The time that each system has taken since it was added, by name, in running order."""


class Inspecting(Stepping):
    def stats(self) -> Stats:
        """Return the world's size, the work that tracking has done, and the time per system."""
        stats: Any = self._stats() | {"system_seconds": self._ecs_schedule.seconds_by_name()}
        return stats  # type: ignore[no-any-return]

    def describe(self, entity: int | np.integer[Any]) -> str:
        """Return an entity's components, tags and edges as text, one to a line."""

        def read() -> tuple[list[object], list[str]]:
            edges = [
                f"{_display.text_of(relation)} {arrow} {_listed(ids)}"
                for relation in self._relations()
                for arrow, ids in (
                    ("->", self.targets(entity, relation)),
                    ("<-", self.sources(relation, entity)),
                )
                if ids
            ]
            return [self._detached(entity, cls) for cls in self.types_of(entity)], edges

        # Reprs are the user's code, and may use the world or wait, so they run after the reading.
        parts, edges = self._exclusively(read)
        return "\n  ".join([f"entity {int(entity)}", *map(_display.text_of, parts), *edges])

    def _detached(self, entity: int | np.integer[Any], cls: type) -> object:
        if not layout_of(cls).is_component:
            return cls
        value: object = self.get(entity, cls)
        return copy.copy(value) if issubclass(cls, Component) else value

    def trace(self, entity: int | np.integer[Any], type: type[_T]) -> Trace[_T]:
        """Record each change to an entity's component or tag, with its file and line."""
        return Trace(self, entity, type)

    def __repr__(self) -> str:
        return _display.world_repr(self)

    def _repr_html_(self) -> str:
        return _display.world_html(self)


def _listed(ids: Sequence[int]) -> str:
    shown = ", ".join(map(str, ids[: _display.SHOWN_ROWS]))
    hidden = len(ids) - _display.SHOWN_ROWS
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown

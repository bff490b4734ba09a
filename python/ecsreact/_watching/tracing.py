"""`World.trace`: which line of the program changed a component."""

import contextlib
import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any, Generic, Self, TypeVar, overload

from .._display import counted, plain, text_of
from .._errors import EcsTypeError
from .._schema.bases import Abstract, ChangeKind, Disabled
from .._schema.layout import layout_of
from .event_kinds import OnAdd, OnChanged, OnRemove
from .observing import as_query

_T_co = TypeVar("_T_co", covariant=True)
_PACKAGE_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"


def origin() -> tuple[str, int]:
    """The file and line of the innermost code that is not the library's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if file != contextlib.__file__ and not file.startswith(_PACKAGE_FOLDER):
            return file, frame.f_lineno
        frame = frame.f_back
    return "<unknown>", 0


@dataclass(frozen=True, slots=True)
class TraceEntry(Generic[_T_co]):
    """One change that a `Trace` recorded."""

    kind: ChangeKind
    old: _T_co | None
    value: _T_co | None
    tick: int
    file: str
    """The file of the code that made the change."""
    line: int
    """Its line; for a `columns()` block, that of the `with`."""

    def __str__(self) -> str:
        values = " -> ".join(
            text_of(value) for value in (self.old, self.value) if value is not None
        )
        place = f"{plain(self.file)}:{self.line}"
        return f"{place}: tick {self.tick}: {self.kind.name} {values}".rstrip()


class Trace(Sequence[TraceEntry[_T_co]]):
    """The changes to one component or tag of one entity, oldest first. Printing it lists them.

    It records until it is closed or collected, or the entity dies, and stays readable after that.
    """

    def __init__(self, world: Any, entity: Any, cls: type[_T_co]) -> None:
        role = layout_of(cls).role
        if role in ("relation", "event"):
            raise EcsTypeError(f"trace() takes a component or a tag, and {text_of(cls)} is neither")
        if entity is None:  # To observe(), that would mean every entity.
            raise EcsTypeError("trace() follows one entity; give the int that spawn() returned")
        is_tag = role == "tag"
        entries: list[TraceEntry[_T_co]] = []

        # This must not refer to the trace, or the world would keep the trace from being collected.
        def record(event: Any) -> None:
            file, line = event.world._queued_from() or origin()
            kind = _kind_of(event, is_tag)
            tick = event.world.current_tick
            entries.append(TraceEntry(kind, event.old, event.value, tick, file, line))

        query = as_query(world, cls).including(Disabled, Abstract)
        events = (OnAdd, OnRemove) if is_tag else (OnChanged, OnRemove)
        observer_ids = [world.observe(event, query, record, entity=entity)._id for event in events]
        self._entries = entries
        self._subject = f"{text_of(cls)} of entity {int(entity)}"
        world._count_traces(1)
        self._stop = weakref.finalize(self, _stop, weakref.ref(world), observer_ids)
        self._stop.atexit = False

    @overload
    def __getitem__(self, index: int) -> TraceEntry[_T_co]: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[TraceEntry[_T_co]]: ...
    def __getitem__(self, index: int | slice) -> Any:
        return self._entries[index]

    def __iter__(self) -> Iterator[TraceEntry[_T_co]]:
        return iter(self._entries.copy())

    def __len__(self) -> int:
        return len(self._entries)

    def close(self) -> None:
        """Stop recording. Closing again does nothing."""
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __str__(self) -> str:
        return "\n".join(map(str, self)) or f"{self._subject} has not changed"

    def __repr__(self) -> str:
        return f"<Trace of {self._subject}: {counted(len(self), 'change', 'changes')}>"


def _kind_of(event: Any, is_tag: bool) -> ChangeKind:
    """The kind of change that an observer's event stands for."""
    if event.event is OnRemove:
        return ChangeKind.TAG_REMOVED if is_tag else ChangeKind.COMPONENT_REMOVED
    if is_tag:
        return ChangeKind.TAG_ADDED
    return ChangeKind.COMPONENT_ADDED if event.old is None else ChangeKind.VALUE_CHANGED


def _stop(world_reference: weakref.ref[Any], observer_ids: list[int]) -> None:
    """Close a trace's observers, unless their world is already gone."""
    world = world_reference()
    if world is not None:
        world._count_traces(-1)
        for observer_id in observer_ids:
            world._close_observer(observer_id)

"""Buffered events: `World.emit`, and the readers that `World.events` makes."""

import threading
import weakref
from collections import deque
from typing import Any, Generic, Self, TypeVar

from ._core import WorldBase
from ._errors import ClosedError, EcsTypeError, shown
from ._layout import schema_of
from ._types import Event

_E = TypeVar("_E", bound=Event)


class EventReader(Generic[_E]):
    """A buffer of the events of one class emitted since it was made. Made by `World.events`."""

    __slots__ = ("__weakref__", "_events", "_lock")

    def __init__(self) -> None:
        self._events: deque[_E] | None = deque()
        self._lock = threading.RLock()

    def drain(self) -> list[_E]:
        """Return the events emitted since the last call, oldest first, from any thread."""
        events = self._events
        if events is None:
            raise ClosedError("this reader is closed; make another with world.events()")
        with self._lock:
            return [events.popleft() for _ in range(len(events))]

    def close(self) -> None:
        """Stop reading and drop the undrained events. Closing again does nothing."""
        self._events = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Emitting(WorldBase):
    def __init__(self) -> None:
        super().__init__()
        self._readers: dict[type, tuple[weakref.ref[EventReader[Any]], ...]] = {}
        self._emit_lock = threading.RLock()

    def events(self, type: type[_E]) -> EventReader[_E]:
        """Return a reader of every event of exactly this class that is emitted from now on."""
        if schema_of(type).layout.role != "event":
            raise EcsTypeError(f"{type.__name__} is not an Event; use subscribe({type.__name__})")
        reader: EventReader[_E] = EventReader()
        with self._emit_lock:
            known = self._readers.get(type, ())
            still_open = (own for own in known if getattr(own(), "_events", None) is not None)
            self._readers[type] = (*still_open, weakref.ref(reader))
        return reader

    def emit(self, event: Event) -> None:
        """Give a read-only copy of the event to each reader of its class, at once."""
        if not isinstance(event, Event):
            raise EcsTypeError(f"emit() takes an instance of an Event class, not {shown(event)}")
        if readers := self._readers.get(type(event)):
            sealed = schema_of(type(event)).seal(event)
            with self._emit_lock:
                for reader in readers:
                    events = getattr(reader(), "_events", None)
                    if events is not None:
                        events.append(sealed)

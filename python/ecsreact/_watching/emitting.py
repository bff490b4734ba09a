"""Buffered events: `World.emit`, and the readers that `World.events` makes."""

import weakref
from typing import Any, Generic, Self, TypeVar

from .._core import ReentrantLock
from .._errors import ClosedError, EcsTypeError, shown
from .._schema.bases import Event
from .._schema.layout import schema_of

_E = TypeVar("_E", bound=Event)


class EventReader(Generic[_E]):
    """A buffer of the events of one class emitted since it was made. Made by `World.events`."""

    __slots__ = ("__weakref__", "_events", "_lock")

    def __init__(self, lock: ReentrantLock) -> None:
        # This is `None` once the reader is closed.
        self._events: list[_E] | None = []
        self._lock = lock

    def drain(self) -> list[_E]:
        """Return the events emitted since the last call, oldest first, from any thread."""
        drained: list[_E] = []
        try:
            with self._lock:
                if self._events is None:
                    raise ClosedError("this reader is closed; make another with world.events()")
                drained, self._events = self._events, drained
        except BaseException:
            # Ctrl-C can land as the lock is released.
            if self._events is not None:
                self._events[:0] = drained
            raise
        return drained

    def close(self) -> None:
        """Stop reading and drop the undrained events. Closing again does nothing."""
        with self._lock:
            self._events = None

    def _backlog(self) -> tuple[_E, ...]:
        """The events that wait."""
        with self._lock:
            return tuple(self._events or ())

    def _rewind(self, backlog: tuple[_E, ...]) -> None:
        """Put these events in the place of those that wait, unless the reader is closed."""
        with self._lock:
            if self._events is not None:
                self._events = list(backlog)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class EventBus:
    """The readers of one world, by the class of event. A reader that is dropped stops reading."""

    def __init__(self) -> None:
        self._readers: dict[type, tuple[weakref.ref[EventReader[Any]], ...]] = {}
        self._lock = ReentrantLock()

    def open_reader(self, cls: type[_E]) -> EventReader[_E]:
        if schema_of(cls).layout.role != "event":
            raise EcsTypeError(f"{cls.__name__} is not an Event; use subscribe({cls.__name__})")
        reader: EventReader[_E] = EventReader(self._lock)
        with self._lock:
            known = self._readers.get(cls, ())
            still_open = (reference for reference in known if _is_open(reference()))
            self._readers[cls] = (*still_open, weakref.ref(reader))
        return reader

    def has_opened(self, reader: EventReader[Any]) -> bool:
        return reader._lock is self._lock

    def emit(self, event: Event) -> None:
        if not isinstance(event, Event):
            raise EcsTypeError(f"emit() takes an instance of an Event class, not {shown(event)}")
        references = self._readers.get(type(event))
        if not references:
            return
        sealed = schema_of(type(event)).seal(event)
        with self._lock:
            for reference in references:
                reader = reference()
                if reader is not None and reader._events is not None:
                    reader._events.append(sealed)


def _is_open(reader: EventReader[Any] | None) -> bool:
    return reader is not None and reader._events is not None

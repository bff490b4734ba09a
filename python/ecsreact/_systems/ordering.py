"""The order in which systems run."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .._errors import EcsTypeError, EcsValueError, shown
from .bases import System


def name_of(system: object) -> str:
    return str(getattr(system, "__name__", type(system).__name__))


@dataclass(eq=False)
class Entry:
    """A system in a schedule, with the options that it was added with."""

    system: Any
    before: tuple[object, ...]
    after: tuple[object, ...]
    interval: float | None
    run_if: Callable[[Any, Any], object] | None
    is_removed: bool = False
    seconds: float = 0.0
    """The time that its runs have taken."""

    def is_among(self, named: tuple[object, ...]) -> bool:
        """Whether a `before=` or an `after=` names this system, itself or by its class."""
        return any(
            isinstance(self.system, other) if isinstance(other, type) else self.is_for(other)
            for other in named
        )

    def is_for(self, system: object) -> bool:
        """Whether this is the system's entry. Bound methods are equal without being identical."""
        return self.system is system or (inspect.ismethod(system) and system == self.system)


def named_systems(value: object, option: str) -> tuple[object, ...]:
    """Return the value of `before=` or `after=`, which is a system or several, as a tuple."""
    if value is None:
        return ()
    if isinstance(value, Iterable) and not isinstance(value, str) and not callable(value):
        named = tuple(value)
    else:
        named = (value,)
    for system in named:
        if not callable(system) and not isinstance(system, System):
            raise EcsTypeError(f"{option} takes a system or several, not {shown(system)}")
    return named


Predecessors = dict[Entry, tuple[Entry, ...]]
"""For each entry, those that a `before=` or an `after=` puts ahead of it. All are in the order in
which they were added."""


def with_entry(predecessors: Predecessors, new: Entry) -> Predecessors:
    """A copy that has one more entry. Only that one is compared with the others."""
    extended = {
        entry: (*earlier, new) if _must_precede(new, entry) else earlier
        for entry, earlier in predecessors.items()
    }
    extended[new] = tuple(entry for entry in (*predecessors, new) if _must_precede(entry, new))
    return extended


def without_entry(predecessors: Predecessors, gone: Entry) -> Predecessors:
    """A copy that lacks an entry."""
    return {
        entry: tuple(other for other in earlier if other is not gone)
        for entry, earlier in predecessors.items()
        if entry is not gone
    }


def _must_precede(first: Entry, second: Entry) -> bool:
    return first.is_among(second.after) or second.is_among(first.before)


def in_order(predecessors: Predecessors) -> tuple[Entry, ...]:
    """The order added, except that whatever must run before a system is moved in front of it."""
    placed: dict[Entry, None] = {}  # A set that keeps its order.
    for entry in predecessors:
        # A depth-first search: each entry on the path waits for the one after it, and then for the
        # rest of its predecessors.
        path = {entry: iter(predecessors[entry])}
        while path:
            last = next(reversed(path))
            earliest = next((other for other in path[last] if other not in placed), None)
            if earliest is None:
                path.popitem()
                placed[last] = None
            elif earliest in path:
                raise _cycle_error([*path, earliest])
            else:
                path[earliest] = iter(predecessors[earliest])
    return tuple(placed)


def _cycle_error(path: list[Entry]) -> EcsValueError:
    """The error for a path whose last entry is on it twice."""
    names = " after ".join(name_of(entry.system) for entry in path[path.index(path[-1]) :])
    return EcsValueError(f"the systems would form a cycle, {names}; drop a before= or after=")

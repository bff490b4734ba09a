"""The order in which systems run."""

import inspect
from collections.abc import Callable, Iterable, Sequence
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


def in_order(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    """The order added, except that whatever must run before a system is moved in front of it."""
    predecessors = _predecessors(entries)
    position = {entry: index for index, entry in enumerate(entries)}
    placed: dict[Entry, None] = {}  # A set that keeps its order.
    for entry in entries:
        # A depth-first search: each entry on the path waits for the one after it.
        path = [entry]
        while path:
            unplaced = [other for other in predecessors[path[-1]] if other not in placed]
            if not unplaced:
                placed[path.pop()] = None
                continue
            earliest = min(unplaced, key=position.__getitem__)
            if earliest in path:
                cycle = [*path[path.index(earliest) :], earliest]
                names = " after ".join(name_of(member.system) for member in cycle)
                raise EcsValueError(
                    f"the systems would form a cycle, {names}; drop a before= or after="
                )
            path.append(earliest)
    return tuple(placed)


def _predecessors(entries: Sequence[Entry]) -> dict[Entry, list[Entry]]:
    """For each entry, those that a `before=` or an `after=` puts ahead of it."""
    predecessors: dict[Entry, list[Entry]] = {entry: [] for entry in entries}
    for entry in entries:
        if not entry.before and not entry.after:
            continue
        for other in entries:
            if other.is_among(entry.after):
                predecessors[entry].append(other)
            if other.is_among(entry.before):
                predecessors[other].append(entry)
    return predecessors

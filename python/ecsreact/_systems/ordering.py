"""The order in which systems run."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._errors import ClosedError, EcsValueError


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
    members: "Lineup | None" = None
    """The members, if the system is a group."""
    is_removed: bool = False
    seconds: float = 0.0
    """The time that its runs have taken."""

    @property
    def name(self) -> str:
        """What messages call it. A group has no name, so it goes by its members."""
        return name_of(self.system) if self.members is None else f"group({self.members.names()})"

    def is_among(self, named: tuple[object, ...]) -> bool:
        """Whether a `before=` or an `after=` names this system, itself or by its class."""
        return any(
            isinstance(self.system, other) if isinstance(other, type) else self.is_for(other)
            for other in named
        )

    def is_for(self, system: object) -> bool:
        """Whether this is the system's entry. Bound methods are equal without being identical."""
        return self.system is system or (inspect.ismethod(system) and system == self.system)


Predecessors = dict[Entry, tuple[Entry, ...]]
"""For each entry, those that a `before=` or an `after=` puts ahead of it. All are in the order in
which they were added."""


class Lineup:
    """The systems that are ordered among themselves: a world's own, or the members of a group."""

    def __init__(self) -> None:
        self._added: Predecessors = {}
        self.ordered: tuple[Entry, ...] = ()
        self.is_closed = False

    def find(self, system: object) -> Entry | None:
        return next((entry for entry in self.ordered if entry.is_for(system)), None)

    def names(self) -> str:
        return ", ".join(entry.name for entry in self.ordered)

    def check_is_open(self) -> None:
        if self.is_closed:
            raise ClosedError("this group is closed; make another with world.system_group()")

    def check(self, entry: Entry) -> None:
        """Raise what `insert` would."""
        _in_order(self._added_with(entry))

    def insert(self, entry: Entry) -> None:
        self._replace(self._added_with(entry))

    def remove(self, entry: Entry) -> None:
        self._replace(_without_entry(self._added, entry))
        entry.is_removed = True

    def close(self) -> tuple[Entry, ...]:
        """Remove every entry for good, and return them."""
        self.is_closed = True
        entries = self.ordered
        self._replace({})
        for entry in entries:
            entry.is_removed = True
        return entries

    def _added_with(self, entry: Entry) -> Predecessors:
        self.check_is_open()
        if self.find(entry.system) is not None:
            raise EcsValueError(f"{entry.name} is already a system; remove_system() it first")
        return _with_entry(self._added, entry)

    def _replace(self, added: Predecessors) -> None:
        ordered = _in_order(added)
        # No call comes between these assignments, so Ctrl-C cannot part them.
        self._added = added
        self.ordered = ordered


def check_no_order_crosses(new: Entry, home: Lineup, others: Sequence[Lineup]) -> None:
    """Refuse a `before=` or an `after=` that would name a system only across a group's bounds.

    It could have no effect. Either of the two systems may be the one that is added last.
    """
    for other in others:
        for stranger in other.ordered:
            _check_does_not_name(new, stranger, home)
            _check_does_not_name(stranger, new, other)


def _check_does_not_name(entry: Entry, stranger: Entry, home: Lineup) -> None:
    for option, named in ("before=", entry.before), ("after=", entry.after):
        for system in named:
            if stranger.is_among((system,)) and not any(
                neighbour.is_among((system,)) for neighbour in home.ordered
            ):
                raise EcsValueError(
                    f"the {option} of {entry.name} names {stranger.name}, but members of a group "
                    "are ordered only among themselves; order the group as a whole, "
                    f"or first add {stranger.name} where {entry.name} is"
                )


def _with_entry(predecessors: Predecessors, new: Entry) -> Predecessors:
    """A copy that has one more entry. Only that one is compared with the others."""
    extended = {
        entry: (*earlier, new) if _must_precede(new, entry) else earlier
        for entry, earlier in predecessors.items()
    }
    extended[new] = tuple(entry for entry in (*predecessors, new) if _must_precede(entry, new))
    return extended


def _without_entry(predecessors: Predecessors, gone: Entry) -> Predecessors:
    """A copy that lacks an entry."""
    return {
        entry: tuple(other for other in earlier if other is not gone)
        for entry, earlier in predecessors.items()
        if entry is not gone
    }


def _must_precede(first: Entry, second: Entry) -> bool:
    return first.is_among(second.after) or second.is_among(first.before)


def _in_order(predecessors: Predecessors) -> tuple[Entry, ...]:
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
    names = " after ".join(entry.name for entry in path[path.index(path[-1]) :])
    return EcsValueError(f"the systems would form a cycle, {names}; drop a before= or after=")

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
    system: Any
    before: tuple[object, ...]
    after: tuple[object, ...]
    interval: float | None
    run_if: Callable[[Any, Any], object] | None
    is_removed: bool = False
    seconds: float = 0.0

    def is_among(self, named: tuple[object, ...]) -> bool:
        """A class stands for its instances. Bound methods are equal without being identical."""
        return any(
            isinstance(self.system, other) if isinstance(other, type) else self.is_for(other)
            for other in named
        )

    def is_for(self, system: object) -> bool:
        return self.system is system or (inspect.ismethod(system) and system == self.system)


def named_systems(value: object, option: str) -> tuple[object, ...]:
    """The value of `before=` or `after=`: a system or several."""
    is_several = isinstance(value, Iterable) and not isinstance(value, str) and not callable(value)
    named = () if value is None else tuple(value) if is_several else (value,)  # type: ignore[arg-type]
    for system in named:
        if not callable(system) and not isinstance(system, System):
            raise EcsTypeError(f"{option} takes a system or several, not {shown(system)}")
    return named


def in_order(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    """The order added, except that whatever must run before a system is moved in front of it."""
    earlier: dict[Entry, list[Entry]] = {entry: [] for entry in entries}
    for entry in entries:
        for other in entries if entry.before or entry.after else ():
            if other.is_among(entry.after):
                earlier[entry].append(other)
            if other.is_among(entry.before):
                earlier[other].append(entry)
    position = {entry: at for at, entry in enumerate(entries)}
    placed: dict[Entry, None] = {}
    for entry in entries:
        path = [entry]
        while path:
            waiting = [other for other in earlier[path[-1]] if other not in placed]
            if not waiting:
                placed[path.pop()] = None
            elif (first := min(waiting, key=position.__getitem__)) in path:
                cycle = " after ".join(
                    name_of(e.system) for e in [*path[path.index(first) :], first]
                )
                raise EcsValueError(
                    f"the systems would form a cycle, {cycle}; drop a before= or after="
                )
            else:
                path.append(first)
    return tuple(placed)

"""What every library that works entity by entity is asked to do."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from benches.scene import Floats, Start


@dataclass(slots=True)
class PlainPosition:
    x: float
    y: float


@dataclass(slots=True)
class PlainVelocity:
    x: float
    y: float


class Library(Protocol):
    """An empty world. Each method holds its whole loop, so this interface adds no call to it."""

    def spawn(self, starts: Iterable[Start]) -> list[Any]: ...

    def despawn(self, entities: Sequence[Any]) -> None: ...

    def sum_x(self, entities: Sequence[Any]) -> float: ...

    def tag(self, entities: Sequence[Any]) -> None: ...

    def untag(self, entities: Sequence[Any]) -> None: ...

    def count_tagged(self) -> int: ...

    def move(self, dt: float) -> None: ...

    def state(self) -> Floats:
        """Every entity's x, y, vx and vy, as `sorted_rows`."""
        ...

"""Change tracking in plain Python: setters note the old value. One tracker to a process."""

from collections.abc import Iterable
from typing import Any

from benches.contenders.library import PlainVelocity
from benches.scene import Start

Change = tuple[int, float, float, float, float]
"""The entity, old x, old y, x and y."""

# A global is the quickest place for a setter to reach.
_before: dict["Position", tuple[float, float]] = {}


class Position:
    __slots__ = ("_x", "_y", "entity")

    def __init__(self, entity: int, x: float, y: float) -> None:
        self.entity = entity
        self._x = x
        self._y = y

    @property
    def x(self) -> float:
        return self._x

    @x.setter
    def x(self, value: float) -> None:
        if self not in _before:
            _before[self] = self._x, self._y
        self._x = value

    @property
    def y(self) -> float:
        return self._y

    @y.setter
    def y(self, value: float) -> None:
        if self not in _before:
            _before[self] = self._x, self._y
        self._y = value


class PythonTracker:
    def __init__(self, starts: Iterable[Start]) -> None:
        self._rows = [
            (Position(entity, x, y), PlainVelocity(vx, vy))
            for entity, (x, y, vx, vy) in enumerate(starts)
        ]
        self._stores: dict[type, dict[int, Any]] = {
            Position: {position.entity: position for position, _ in self._rows},
            PlainVelocity: {position.entity: velocity for position, velocity in self._rows},
        }

    def get(self, entity: int, component: type) -> Any:
        return self._stores[component][entity]

    def move(self, dt: float) -> None:
        for position, velocity in self._rows:
            position.x += velocity.x * dt
            position.y += velocity.y * dt

    def drain(self) -> list[Change]:
        changes = [
            (position.entity, x, y, position._x, position._y)
            for position, (x, y) in _before.items()
            if position._x != x or position._y != y
        ]
        _before.clear()
        return changes

    def drain_values(self) -> list[tuple[int, float, float]]:
        """The entity, x and y of each change: all that a replica needs."""
        changes = [
            (position.entity, position._x, position._y)
            for position, (x, y) in _before.items()
            if position._x != x or position._y != y
        ]
        _before.clear()
        return changes

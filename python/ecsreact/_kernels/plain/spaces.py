"""The stand-in for a space."""

import operator
from typing import Any

from ..._core import Space
from ..._errors import EcsTypeError
from .despawned import Despawned


class PlainSpace:
    """Finds the members that a space had before the loop, less the dead, where they are now."""

    def __init__(self, space: Space, despawned: Despawned) -> None:
        self._despawned = despawned
        self._space = space
        # An assignment can take an entity in or out of a space that has conditions. So a wider
        # space is searched instead, and these are the entities in it that do not count.
        self._outsiders: set[int] = set()
        if (wider := space._without_conditions()) is not None:
            self._space = wider
            self._outsiders = {entity for entity in _entities_of(wider) if entity not in space}

    def near(self, place: Any, r: Any) -> tuple[int, ...]:
        self._despawned.refuse(place)
        return self._members_among(self._space.near(place, r))

    def within(self, low: Any, high: Any) -> tuple[int, ...]:
        return self._members_among(self._space.within(low, high))

    def at(self, point: Any) -> tuple[int, ...]:
        return self._members_among(self._space.at(point))

    def nearest(self, place: Any, k: Any = 1) -> tuple[int, ...]:
        self._despawned.refuse(place)
        found = self._space.nearest(place, k)
        wanted = asked = operator.index(k)
        while len(members := self._members_among(found)) < wanted and len(found) == asked:
            asked *= 2
            found = self._space.nearest(place, asked)
        return members[:wanted]

    def offset(self, a: Any, b: Any) -> Any:
        self._despawned.refuse(a)
        if self._despawned.includes(b):
            self._space.offset(a, a)  # What is wrong with the first place is reported first.
            self._despawned.refuse(b)
        return self._space.offset(a, b)

    def __contains__(self, entity: Any) -> bool:
        return entity in self._space and bool(self._members_among([entity]))

    def __len__(self) -> int:
        absent = self._outsiders | self._despawned
        return len(self._space) - sum(entity in self._space for entity in absent)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise EcsTypeError(
            f"a kernel cannot use a space's {name}; "
            "it may call near, within, at, nearest and offset"
        )

    def _members_among(self, ids: list[Any]) -> tuple[int, ...]:
        return self._despawned.survivors([each for each in ids if each not in self._outsiders])


def _entities_of(space: Space) -> list[int]:
    return [entity for entity in space._world() if entity in space]

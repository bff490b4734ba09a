"""The entities that a loop has despawned, which are in the real world until it ends."""

from typing import Any

import numpy as np

from ..._errors import DeadEntityError


class Despawned(set[int]):
    """A set of ids that can be asked about any argument, whether or not it is an id."""

    def includes(self, value: Any) -> bool:
        return isinstance(value, int | np.integer) and value in self

    def refuse(self, *values: Any) -> None:
        """Raise as the world does for the first of these that has been despawned."""
        for value in filter(self.includes, values):
            raise DeadEntityError(
                f"entity {value} is not alive: it was despawned, or this world never issued it; "
                "test `entity in world` first"
            )

    def survivors(self, ids: list[Any]) -> tuple[Any, ...]:
        return tuple(entity for entity in ids if entity not in self)

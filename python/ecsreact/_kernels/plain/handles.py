"""Stand-ins for the handle of a component or of an edge."""

import copy
from typing import Any

from ..._errors import EcsTypeError
from .despawned import Despawned

Assignment = tuple[Any, str, Any]
"""A real handle, the name of one of its fields, and the value to store there."""


class Handle:
    """Passes every use on to a real handle, until one of its entities is despawned."""

    __slots__ = ("_ecs_despawned", "_ecs_entities", "_ecs_real")

    def __init__(self, real: Any, entities: tuple[Any, ...], despawned: Despawned) -> None:
        object.__setattr__(self, "_ecs_real", real)
        object.__setattr__(self, "_ecs_entities", entities)
        object.__setattr__(self, "_ecs_despawned", despawned)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._ecs_real)

    def __getattr__(self, name: str) -> Any:
        return getattr(real_value(self), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(real_value(self), name, value)

    def __eq__(self, other: object) -> bool:
        return bool(real_value(self) == real_value(other))

    def __copy__(self) -> Any:
        return copy.copy(real_value(self))

    def __repr__(self) -> str:
        return repr(self._ecs_real)


class ReadOnlyHandle(Handle):
    """What the world gives a parallel kernel."""

    __slots__ = ()

    def __setattr__(self, name: str, value: Any) -> None:
        raise refused_in_parallel(f"assign {self.__class__.__name__}.{name} through the world")


class Draft(Handle):
    """A row's own component in a parallel kernel. No other row sees what is assigned to it."""

    __slots__ = ("_ecs_assignments", "_ecs_stored")

    def __init__(self, stored: Any, assignments: list[Assignment]) -> None:
        super().__init__(copy.copy(stored), (), Despawned())
        object.__setattr__(self, "_ecs_stored", stored)
        object.__setattr__(self, "_ecs_assignments", assignments)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._ecs_real, name, value)
        self._ecs_assignments.append((self._ecs_stored, name, getattr(self._ecs_real, name)))


def real_value(value: Any) -> Any:
    """The real handle behind a stand-in. Any other value is given back."""
    if not isinstance(value, Handle):
        return value
    if value._ecs_despawned:
        value._ecs_despawned.refuse(*value._ecs_entities)
    return value._ecs_real


def refused_in_parallel(action: str) -> EcsTypeError:
    return EcsTypeError(
        f"a parallel kernel may change only its own row's fields, so it cannot {action}; "
        "do that in another kernel, or leave out parallel=True"
    )

"""One comparison made by a history. The core fills its slots."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from .._schema.kinds import Entity

_T_co = TypeVar("_T_co", covariant=True)


@dataclass(frozen=True, slots=True)
class Diff(Generic[_T_co]):
    """An entity's value against the one that a history last balanced."""

    entity: Entity
    old: _T_co | None
    """The value last balanced, detached and read-only, or `None` if there was none."""
    value: _T_co | None
    """The current value, detached and read-only, or `None` if there is none."""
    is_added: bool
    """Whether there is a value now, and none was balanced."""
    is_updated: bool
    """Whether there is a value now, and it differs from the one balanced."""
    is_removed: bool
    """Whether a value was balanced, and there is none now."""
    is_added_or_updated: bool
    is_changed: bool
    """Whether it is added, updated or removed."""

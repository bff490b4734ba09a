"""Vector fields, which are stored as one field of numbers for each axis."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Final

from .._checks import length
from .._core import IVec2, IVec3, Vec2, Vec3
from .._errors import EcsTypeError, EcsValueError, shown

_AXES: Final[dict[type, tuple[str, type]]] = {
    Vec2: ("xy", float),
    Vec3: ("xyz", float),
    IVec2: ("xy", int),
    IVec3: ("xyz", int),
}


@dataclass(frozen=True)
class VectorLayout:
    """One vector field of a component or an event."""

    index: int
    """The number by which the core knows the whole vector. These follow those of the fields."""
    name: str
    label: str
    """How messages name the field: `Body.pos`."""
    cls: type
    axes: range
    """The indices of the fields that hold its axes."""
    factory: Callable[[], Any] | None = None


def axes_of(annotation: Any) -> dict[str, type]:
    """The name and the type of each axis of a vector class. Any other annotation has none."""
    for cls, (names, number) in _AXES.items():
        if annotation is cls:
            return dict.fromkeys(names, number)
    return {}


def is_vector(value: Any) -> bool:
    """Whether a value is a `Vec2` or one of the other vectors."""
    return type(value) in _AXES


def is_sequence(value: Any) -> bool:
    """Whether a value has items in an order. Text does not count, nor does an array of no axes."""
    return (
        hasattr(type(value), "__len__")
        and hasattr(type(value), "__getitem__")
        and not isinstance(value, str | bytes | bytearray | Mapping)
        and getattr(value, "ndim", 1) != 0
    )


def vector_items(value: Any, count: int, label: str) -> tuple[Any, ...]:
    """The items of a sequence that is given as one vector of `count` axes."""
    if not is_sequence(value) or getattr(value, "ndim", 1) != 1:
        raise EcsTypeError(
            f"{label} takes a vector or a sequence of {count} numbers, not {shown(value)}"
        )
    if length(value) != count or len(items := tuple(value)) != count:
        raise EcsValueError(f"{label} has {count} axes, so it cannot take {shown(value)}")
    return items

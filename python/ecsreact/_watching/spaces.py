"""Checks the arguments of `World.space`, and has the core make the space."""

import math
from typing import Any

from .._checks import as_float
from .._core import Space, WorldBase
from .._data.conditions import Column
from .._errors import EcsTypeError, EcsValueError, shown
from .._schema.layout import FieldLayout
from .._schema.vectors import VectorLayout, vector_items
from .observing import as_query

# Up to here, floats hold every integer.
_LARGEST_INTEGER_WRAP = 2**53


def space(
    world: WorldBase, columns: tuple[Any, ...], cell: object, query: object, wrap: object
) -> Space:
    """Carry out `World.space`."""
    axes = _axes(columns)
    width = _positive(cell, "cell=")
    description = f"{', '.join(column._field.label for column in columns)}, cell={width:g}"
    sizes = None
    if wrap is not None:
        items = vector_items(wrap, len(axes), "wrap=")
        sizes = [_size(item, field) for item, (_, field) in zip(items, axes, strict=True)]
        description += f", wrap=({', '.join(f'{size:g}' for size in sizes)})"
    members = world.query() if query is None else as_query(world, query)
    return members._space([(cls, field.index) for cls, field in axes], width, sizes, description)


def _axes(columns: tuple[Any, ...]) -> list[tuple[type, FieldLayout]]:
    """The class and the field that hold each coordinate."""
    axes = []
    if all(isinstance(column, Column) for column in columns):
        if len(columns) == 1 and isinstance(vector := columns[0]._field, VectorLayout):
            layout = columns[0]._layout
            axes = [(layout.cls, layout.fields[axis]) for axis in vector.axes]
        else:
            axes = [(column._layout.cls, column._field) for column in columns]
    if len(axes) not in (2, 3) or any(isinstance(field, VectorLayout) for _, field in axes):
        raise EcsTypeError(
            "space() takes one vector field, such as col(Body).pos, or two or three number "
            f"fields, such as col(Position).x and col(Position).y; it was given {shown(columns)}"
        )
    for _, field in axes:
        if field.kind.is_object or field.kind.is_entity:
            raise EcsTypeError(
                f"{field.label} holds {'entities' if field.kind.is_entity else 'objects'}, so it "
                "cannot be an axis of a space; use a field of floats or integers, or a vector"
            )
    return axes


def _positive(value: object, label: str) -> float:
    number = as_float(value, label)
    if not 0 < number < math.inf:
        raise EcsValueError(f"{label} must be positive and finite, and {shown(value)} is not")
    return number


def _size(value: Any, field: FieldLayout) -> float:
    """The size at which the axis of `field` wraps."""
    size = _positive(value, "each size in wrap=")
    if not field.kind.is_float and value > _LARGEST_INTEGER_WRAP:
        raise EcsValueError(
            f"{field.label} holds integers, which can wrap at 2**53 at most, not at "
            f"{shown(value)}; give a smaller size"
        )
    return size

"""Checks the arguments of `World.index`, and has the core make the index."""

from typing import Any

from .._checks import check_callback
from .._core import Index, WorldBase
from .._data.conditions import Column
from .._errors import EcsTypeError, shown
from .._schema.layout import component_schema
from .._schema.vectors import VectorLayout
from .observing import as_query


def index(
    world: WorldBase, what: tuple[Any, ...], key: Any, query: object, summed: object
) -> Index[Any]:
    """Carry out `World.index`. `what` is one class if there is a `key`, and otherwise fields."""
    if key is not None and len(what) == 1 and isinstance(what[0], type):
        check_callback(key, "key=")
        # The key function gets the whole component, so the field's number is a placeholder.
        fields = [(component_schema(what[0], "index()").layout.cls, 0)]
    elif key is None and what and all(isinstance(field, Column) for field in what):
        fields = [(field._layout.cls, field._field.index) for field in what]
    else:
        raise EcsTypeError(
            "index() takes fields such as col(Team).id, or one component class with key=; "
            f"it was given {shown(what)}"
        )
    indexed = world.query() if query is None else as_query(world, query)
    summed_field = None if summed is None else _number_field(summed)
    return indexed._index(fields, key, summed_field, key is None and all(map(_is_integral, what)))


def _is_integral(column: Column) -> bool:
    """Whether a field's values are equal exactly when the integers that are stored for them are."""
    field = column._field
    if isinstance(field, VectorLayout):
        field = column._layout.fields[field.axes[0]]
    if field.kind.is_enum:
        cls = field.annotation
        return cls.__eq__ is int.__eq__ and cls.__hash__ is int.__hash__
    return field.kind.limits is not None


def _number_field(column: object) -> tuple[type, int]:
    """The class and the number of the field that `sum=` names."""
    if not isinstance(column, Column):
        raise EcsTypeError(f"sum= takes one field, such as col(Item).weight, not {shown(column)}")
    field = column._field
    if isinstance(field, VectorLayout):
        raise EcsTypeError(f"{field.label} is a vector; sum one axis, as in sum={column!r}.x")
    if field.kind.is_object or field.kind.is_enum or field.kind.is_entity:
        raise EcsTypeError(
            f"{field.label} is no number field, so it has no sum; give sum= a field that is "
            "annotated int, float, bool or a sized number such as f32"
        )
    return column._layout.cls, field.index

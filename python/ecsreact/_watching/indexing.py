"""Checks the arguments of `World.index`, and has the core make the index."""

from typing import Any

from .._checks import check_callback
from .._core import Index, WorldBase
from .._data.conditions import Column
from .._errors import EcsTypeError, shown
from .._schema.layout import component_schema
from .observing import as_query


def index(world: WorldBase, what: tuple[Any, ...], key: Any, query: object) -> Index[Any]:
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
    return indexed._index(fields, key)

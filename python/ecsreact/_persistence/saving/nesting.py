"""The limit on how deeply a saved object nests."""

from collections import deque
from collections.abc import Container
from itertools import chain, compress
from operator import attrgetter
from typing import Any

from ..._schema import class_fields
from ..formats import value_forms

MAX_DEPTH = 200


def check_depth(values: list[Any], encoded: Container[type] = ()) -> None:
    """An instance of an `encoded` class counts as a leaf, since its fields are not saved."""
    level = values
    for _ in range(MAX_DEPTH + 1):
        if not (level := _children(level, encoded)):
            return
    raise ValueError(f"it is nested over {MAX_DEPTH} deep, or contains itself")


def _children(values: list[Any], encoded: Container[type]) -> list[Any]:
    """What the values hold. A value that is repeated counts once, or a cycle would multiply."""
    children: list[Any] = []
    found: list[Any] = list(map(type, values))
    for cls in set(found):
        is_container = issubclass(cls, (*value_forms.SEQUENCES, dict, deque))
        names = () if is_container else class_fields.field_names(cls)
        if cls in encoded or not (is_container or names):
            continue
        alike = list(compress(values, [other is cls for other in found]))
        alike = list(dict(zip(map(id, alike), alike, strict=True)).values())
        if is_container:
            children += chain.from_iterable(alike)
        if issubclass(cls, dict):
            children += chain.from_iterable(map(dict.values, alike))
        for name in names or ():
            children += map(attrgetter(name), alike)
    return children

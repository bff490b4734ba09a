"""Reads which classes of value a field's annotation admits."""

import enum
import types
import typing
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NewType, Union

import numpy as np

from .._schema import annotations as _annotations
from .._schema.hidden_names import Unknown
from .._schema.layout import FieldLayout

FLOATS = (float, np.floating)


class Admitted:
    """What one field may hold."""

    def __init__(self, field: FieldLayout) -> None:
        # These are the classes that the annotation names, with `object` for what cannot be told.
        self.classes = frozenset(_classes(field.annotation))
        if field.has_default and field.default is None:
            self.classes |= {types.NoneType}
        self.enums = [cls for cls in _classes(field.annotation) if issubclass(cls, enum.Enum)]
        others = self.classes.difference(self.enums)
        self.floats = self.includes(float) or any(issubclass(c, (*FLOATS, complex)) for c in others)
        self.integers_but_no_floats = int in self.classes and not self.floats

    def includes(self, kind: type) -> bool:
        return kind in self.classes or any(_is_subclass(kind, cls) for cls in self.classes)


def admitted_by(field: FieldLayout) -> Admitted:
    # It is kept on the field, since a table of fields would keep their classes alive.
    admitted: Admitted | None = vars(field).get("admitted")
    if admitted is None:
        admitted = vars(field)["admitted"] = Admitted(field)
    return admitted


def _is_subclass(kind: type, cls: type) -> bool:
    try:
        return issubclass(kind, cls)
    except TypeError:  # A `TypedDict` and most protocols cannot be asked.
        return False


def _classes(annotation: Any) -> Iterator[type]:
    annotation = _annotations.unwrap(annotation)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (Union, types.UnionType):
        for part in arguments:
            yield from _classes(part)
    elif origin is Literal:
        yield from map(type, arguments)
    elif origin is Annotated:
        yield from _classes(arguments[0])
    elif origin is not None:
        yield from _classes(origin)
    elif isinstance(annotation, NewType):
        yield from _classes(annotation.__supertype__)
    elif annotation is typing.LiteralString:
        yield str
    elif isinstance(annotation, type) and annotation not in (Any, Unknown):
        yield annotation
    else:
        yield object

"""Reads which classes of value a field's annotation accepts."""

import enum
import types
import typing
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NewType, Union

import numpy as np

from .annotations import unwrap
from .type_checking_names import Unknown

FLOATS = (float, np.floating)


class AcceptedTypes:
    """What one field may hold. It decides how the values of a column are converted."""

    def __init__(self, annotation: Any, *, defaults_to_none: bool) -> None:
        named = list(_named_classes(annotation))
        if defaults_to_none:
            named.append(types.NoneType)
        self.classes = frozenset(named)
        """The classes that the annotation names, with `object` for what cannot be told."""
        self.enums = [cls for cls in named if issubclass(cls, enum.Enum)]
        others = self.classes.difference(self.enums)
        self.has_floats = self.includes(float) or any(
            issubclass(cls, (*FLOATS, complex)) for cls in others
        )
        self.has_integers_but_no_floats = int in self.classes and not self.has_floats

    def includes(self, cls: type) -> bool:
        """Whether the annotation names this class or one of its bases."""
        return cls in self.classes or any(_is_subclass(cls, base) for base in self.classes)


def _is_subclass(cls: type, base: type) -> bool:
    try:
        return issubclass(cls, base)
    except TypeError:  # A `TypedDict` and most protocols cannot be asked.
        return False


def _named_classes(annotation: Any) -> Iterator[type]:
    annotation = unwrap(annotation)
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin in (Union, types.UnionType):
        for member in arguments:
            yield from _named_classes(member)
    elif origin is Literal:
        yield from map(type, arguments)
    elif origin is Annotated:
        yield from _named_classes(arguments[0])
    elif origin is not None:
        yield from _named_classes(origin)
    elif isinstance(annotation, NewType):
        yield from _named_classes(annotation.__supertype__)
    elif annotation is typing.LiteralString:
        yield str
    elif isinstance(annotation, type) and annotation not in (Any, Unknown):
        yield annotation
    else:
        yield object

"""Reads an annotation into a shape."""

import collections
import sys
import types
import typing
from collections import abc
from enum import Enum
from typing import Annotated, Any, Final, Literal, NewType, NotRequired, Required, TypeVar

from ...._core import Instance
from ...._schema import class_fields, generics
from ...._schema.layout import layout_of
from ...formats.scalars import VECTORS
from ...formats.value_forms import ERRORS
from .base import Shape
from .containers import DequeShape, DictShape, PlainShape, SequenceShape, TupleShape, TypedDictShape
from .encoded import NO_ENCODINGS, Encodings
from .instances import InstanceShape, instance_shape_for
from .leaves import EnumShape, LiteralShape, leaf_for
from .unions import UnionShape
from .vectors import VectorShape

_SEQUENCES: dict[Any, type] = {
    **{cls: cls for cls in (list, tuple, set, frozenset)},
    **dict.fromkeys((abc.Collection, abc.Sequence, abc.MutableSequence), list),
    **dict.fromkeys((abc.Set, abc.MutableSet), set),
}
_MAPPINGS: dict[Any, type] = {
    **{cls: cls for cls in (dict, collections.OrderedDict, collections.Counter)},
    **dict.fromkeys((abc.Mapping, abc.MutableMapping), dict),
}


class _Reference:
    """Stands for a shape that is still being made, where an annotation refers to itself."""

    direct = None

    def __init__(self, annotation: Any) -> None:
        self.label = getattr(annotation, "__name__", "...")
        self.target: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target, name)


class Shapes:
    """Makes shapes, and notes what it meets on the way."""

    def __init__(self, encodings: Encodings = NO_ENCODINGS) -> None:
        self._encodings = encodings
        self.is_bounded = True
        """Whether the annotations limit how deeply a value nests."""
        self.classes: list[type] = []
        """The enums and the classes with named fields."""
        self.instance_shapes: list[InstanceShape] = []
        self._references: list[tuple[Any, bool, _Reference]] = []

    def of(self, annotation: Any, *, is_key: bool = False) -> Shape:
        """With `is_key`, the values are a dict's keys or a set's members, or parts of those."""
        shape = self._declared(annotation, is_key)
        return self._encodings.around(shape, _bases(annotation))

    def _declared(self, annotation: Any, is_key: bool) -> Shape:
        """The shape that the annotation alone gives, for the values that have no `encode=`."""
        for known, was_key, reference in self._references:
            if was_key == is_key and known == annotation:
                self.is_bounded &= reference.target is not None
                return typing.cast(Shape, reference.target or reference)
        reference = _Reference(annotation)
        self._references.append((annotation, is_key, reference))
        shapes = []
        literals = collections.defaultdict(list)
        for alternative in _alternatives(annotation):
            if typing.get_origin(alternative) is Literal:
                for value in typing.get_args(alternative):
                    literals[type(value)].append(value)
            elif alternative is annotation:
                shapes.append(self._single(alternative, is_key))
            else:
                shapes.append(self._declared(alternative, is_key))
        shapes += [
            LiteralShape(self._declared(cls, False), values) for cls, values in literals.items()
        ]
        reference.target = shape = shapes[0] if len(shapes) == 1 else UnionShape(shapes)
        return shape

    def _single(self, annotation: Any, is_key: bool) -> Shape:
        cls = typing.get_origin(annotation) or annotation
        parts = typing.get_args(annotation)
        # A type argument that is not given is `Any`.
        first, second, *_ = *parts, Any, Any
        if isinstance(cls, str | typing.ForwardRef):
            raise NameError(f"{cls!r} is not defined")
        if cls is Any or not isinstance(cls, type):
            cls = object
        if cls is tuple and ... not in parts and (parts or annotation == tuple[()]):
            return TupleShape([self.of(part, is_key=is_key) for part in parts])
        if cls in _SEQUENCES:
            cls = _SEQUENCES[cls]
            return SequenceShape(cls, self.of(first, is_key=is_key or cls in (set, frozenset)))
        if cls in _MAPPINGS:
            return DictShape(_MAPPINGS[cls], self.of(first, is_key=True), self.of(second))
        if cls is collections.deque:
            return DequeShape(self.of(first))
        if cls in VECTORS:
            return VectorShape(cls)
        if (leaf := leaf_for(cls)) is not None:
            return leaf
        if issubclass(cls, Enum):
            self.classes.append(cls)
            return EnumShape(cls)
        if issubclass(cls, dict) and hasattr(cls, "__required_keys__"):
            return self._typed_dict(cls, parts)
        if (names := class_fields.field_names(cls)) is not None:
            known = len(self._references)
            try:
                return self._instance(cls, names, parts)
            except (*ERRORS, NameError, SyntaxError):
                # An encoded class needs this shape only for older files, which could not hold it.
                if cls not in self._encodings.encoded:
                    raise
                del self._references[known:]
        self.is_bounded = False
        return PlainShape(cls, around=self._encodings.around, is_key=is_key)

    def _instance(self, cls: type, names: tuple[str, ...], parts: tuple[Any, ...]) -> Shape:
        self.classes.append(cls)
        hints = _hints(cls, parts)
        shape = instance_shape_for(cls, {name: self.of(hints.get(name, Any)) for name in names})
        self.instance_shapes.append(shape)
        return shape

    def _typed_dict(self, cls: Any, parts: tuple[Any, ...]) -> Shape:
        self.is_bounded = False
        hints = _hints(cls, parts)
        # `__required_keys__` misses a `NotRequired` in a postponed annotation.
        optional = {key for key, hint in hints.items() if typing.get_origin(hint) is NotRequired}
        shapes = {key: self.of(hint) for key, hint in hints.items()}
        required = set(cls.__required_keys__) - optional
        return TypedDictShape(cls, shapes, required, self._encodings.plain())


def _bases(annotation: Any) -> list[type]:
    """The classes whose instances an annotation admits, leaving aside their items."""
    origins = [typing.get_origin(each) or each for each in _alternatives(annotation)]
    return [
        cls if isinstance(cls, type) and cls is not Any else object
        for cls in origins
        if cls is not Literal
    ]


def _alternatives(annotation: Any) -> list[Any]:
    """The members of a union, or else the annotation alone, without their wrappers."""
    origin = typing.get_origin(annotation)
    parts = typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        found: list[Any] = []
        for part in parts:
            found += [each for each in _alternatives(part) if each not in found]
        return found
    if origin in (Annotated, Final, Required, NotRequired) or repr(origin).endswith(".ReadOnly"):
        return _alternatives(parts[0])
    if isinstance(annotation, NewType):
        return _alternatives(annotation.__supertype__)
    if isinstance(annotation, TypeVar):
        return _alternatives(annotation.__bound__ or Any)
    if type(alias := origin or annotation).__name__ == "TypeAliasType":
        arguments = dict(zip(alias.__type_params__, parts, strict=False))
        return _alternatives(generics.substituted(alias.__value__, arguments))
    return [types.NoneType if annotation is None else annotation]


def _hints(cls: Any, parts: tuple[Any, ...]) -> dict[str, Any]:
    """The annotations of a class's fields, given its type arguments."""
    if issubclass(cls, Instance):
        layout = layout_of(cls)
        hints = {field.name: field.annotation for field in layout.fields}
        hints |= {vector.name: vector.cls for vector in layout.vectors}
    else:
        hints = {field.name: field.type or Any for field in getattr(cls, "__attrs_attrs__", ())}
        hints |= _resolved(cls)
    return generics.specialised(hints, cls, parts)


def _resolved(cls: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(cls, include_extras=True)
    except NameError:
        # A class that is declared in a function may still name itself.
        names = {**vars(sys.modules[cls.__module__]), cls.__name__: cls}
        return typing.get_type_hints(cls, localns=names, include_extras=True)

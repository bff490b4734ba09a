"""Reads from annotations where inside an object the ids of entities are."""

import collections
import datetime
import decimal
import enum
import functools
import types
import typing
import uuid
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, NotRequired, Required, TypeVar, Union

import numpy as np

from .._core import IVec2, IVec3, Vec2, Vec3
from . import class_fields, generics
from .annotations import AnnotationScope, is_postponed, resolve, unwrap
from .declaring import own_annotations
from .kinds import Entity

LEAVES = (
    *(types.NoneType, int, float, complex, str, bytes, bytearray, np.generic, np.ndarray),
    *(enum.Enum, type, datetime.date, datetime.time, datetime.timedelta),
    *(decimal.Decimal, uuid.UUID, Vec2, Vec3, IVec2, IVec3),
)
"""The classes whose instances have no parts that are annotated."""
COLLECTIONS = (list, tuple, set, frozenset, collections.deque, collections.UserList)
DICTS = (dict, collections.UserDict)


class Place:
    """A field, an attribute or a container's items, as its annotation describes it.

    The places inside it are made when a value first needs them, so an annotation may be recursive.
    """

    def __init__(self, places: "Places", alternatives: list[Any]) -> None:
        self._places = places
        self._alternatives = alternatives
        self.is_id = Entity in alternatives
        """Whether an integer here is an id."""
        self.may_hold_ids = any(map(places.may_hold_ids, alternatives))
        self.items = functools.cache(self._items)
        self.attributes = functools.cache(self._attributes)
        self._tuples = [
            typing.get_args(each) for each in alternatives if _is_tuple_of_fixed_length(each)
        ]
        self._typed_dicts = [each for each in alternatives if _is_typed_dict(_origin(each))]

    @functools.cached_property
    def names_ids(self) -> bool:
        return self._places.names_ids(self._alternatives)

    def merged_with(self, other: "Place") -> "Place":
        """The place of an object that is both here and there. It has the ids of either."""
        added = [each for each in other._alternatives if each not in self._alternatives]
        return self._places.of(*self._alternatives, *added) if added else self

    def _arguments(self, cls: type, family: type) -> list[tuple[Any, ...]]:
        """The type arguments of the alternatives that a container of this class is meant for."""
        named = [(_origin(each), typing.get_args(each)) for each in self._alternatives]
        for base in cls.__mro__:
            for each in vars(base).get("__orig_bases__", ()):
                named.append((_origin(each), typing.get_args(each)))
        alike = [
            (origin, parts)
            for origin, parts in named
            if _is_subclass(origin, family) and _is_subclass(origin, Mapping) == (family is Mapping)
        ]
        # A program may give a tuple for a list, and that holds ids all the same.
        fitting = [parts for origin, parts in alike if _is_subclass(cls, origin)]
        return fitting or [parts for _, parts in alike]

    def _items(self, cls: type) -> tuple["Place", "Place"]:
        """The places of a dict's keys and of its values. For other containers, both are one."""
        if issubclass(cls, DICTS):
            arguments = self._arguments(cls, Mapping)
            keys = self._places.of(*(part for parts in arguments for part in parts[:1]))
            return keys, self._places.of(*(part for parts in arguments for part in parts[1:]))
        arguments = self._arguments(cls, Iterable)
        items = self._places.of(
            *(parts[0] for parts in arguments if len(parts) == 1 or parts[-1:] == (...,))
        )
        return items, items

    def positions(self, value: list[Any] | tuple[Any, ...]) -> list["Place"] | None:
        """A place for each item, if the value is annotated as a tuple of its length."""
        alike = [parts for parts in self._tuples if len(parts) == len(value)]
        if len(self._alternatives) > 1:
            fitting = [parts for parts in alike if all(map(self._places.admits, parts, value))]
            has_other_items = self.items(type(value))[0].is_id
            alike = fitting if has_other_items else fitting or alike
        return [self._places.of(*column) for column in zip(*alike, strict=True)] or None

    def entries(self, value: Mapping[Any, Any]) -> dict[str, "Place"]:
        """The places of the values of a `TypedDict`, by key."""
        alike = [self._places.hints(each) for each in self._typed_dicts]
        fitting = [
            hints
            for hints in alike
            if all(key in hints and self._places.admits(hints[key], value[key]) for key in value)
        ]
        alike = fitting or alike
        return {
            key: self._places.of(*(hints[key] for hints in alike if key in hints))
            for key in (value if alike else ())
            if any(key in hints for hints in alike)
        }

    def _attributes(self, cls: type) -> dict[str, "Place"]:
        """The places of a class's annotated attributes. It need not be the class named here."""
        annotations = [each for each in self._alternatives if _origin(each) is cls] or [cls]
        alike = [self._places.hints(each) for each in annotations]
        names = *(class_fields.field_names(cls) or ()), *alike[0]
        return {name: self._places.of(*(hints.get(name, Any) for hints in alike)) for name in names}


class Places:
    """The places in the values of one component class. Equal annotations share one."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self._scope = AnnotationScope(cls.__module__)
        self._known: list[tuple[tuple[Any, ...], Place]] = []
        self._hints = functools.cache(_declared_hints)
        self.unannotated = self.of()

    def of(self, *annotations: Any) -> Place:
        """The place that may hold any of these. With none, it may hold anything."""
        for known, place in self._known:
            if known == annotations:
                return place
        alternatives = [each for given in annotations for each in self._alternatives(given)]
        place = Place(self, alternatives or [Any])
        self._known.append((annotations, place))
        return place

    def hints(self, annotation: Any) -> dict[str, Any]:
        """The annotations in a class, which may be given with type arguments."""
        cls = _origin(annotation)
        return generics.specialised(self._hints(cls), cls, typing.get_args(annotation))

    def _alternatives(self, annotation: Any) -> Iterator[Any]:
        """The members of a union, or else the annotation alone, without their wrappers."""
        if isinstance(annotation, str | typing.ForwardRef):
            annotation = resolve(annotation, self._scope, lenient=True)
        annotation = unwrap(annotation)
        origin = typing.get_origin(annotation)
        parts = typing.get_args(annotation)
        if origin in (Union, types.UnionType):
            for part in parts:
                yield from self._alternatives(part)
        elif origin in (Annotated, Required, NotRequired) or repr(origin).endswith(".ReadOnly"):
            yield from self._alternatives(parts[0])
        elif isinstance(annotation, TypeVar):
            yield from self._alternatives(annotation.__bound__ or Any)
        else:
            yield types.NoneType if annotation is None else annotation

    def may_hold_ids(self, alternative: Any) -> bool:
        """This is false only for leaves, and for built-in containers of nothing but leaves."""
        if _is_leaf(alternative):
            return False
        parts = [part for part in typing.get_args(alternative) if part is not ...]
        if not parts or _origin(alternative) not in (*COLLECTIONS, *DICTS):
            return True
        return not all(_is_leaf(each) for part in parts for each in self._alternatives(part))

    def names_ids(self, annotations: list[Any]) -> bool:
        """Whether these say `Entity` anywhere, or the annotations in a class that they lead to."""
        waiting = list(annotations)
        seen: list[Any] = []
        while waiting:
            for each in self._alternatives(waiting.pop()):
                if each is Entity:
                    return True
                if each in seen or _is_leaf(each):
                    continue
                seen.append(each)
                waiting += typing.get_args(each)
                if isinstance(origin := _origin(each), type):
                    waiting += self._hints(origin).values()
        return False

    def admits(self, annotation: Any, value: Any) -> bool:
        """Whether a value may be meant for an annotation, to judge by its class or a `Literal`."""
        for alternative in self._alternatives(annotation):
            origin = _origin(alternative)
            if origin is Literal:
                if isinstance(value, Hashable) and value in typing.get_args(alternative):
                    return True
            elif origin is Entity or origin is int:
                if isinstance(value, int | np.integer):
                    return True
            elif not _is_leaf(alternative) or isinstance(value, origin):
                return True
        return False


def _declared_hints(cls: type) -> dict[str, Any]:
    """The annotations of a class's instances, as a type checker would read them."""
    hints = {field.name: field.type or Any for field in getattr(cls, "__attrs_attrs__", ())}
    for base in reversed(cls.__mro__):
        scope = vars(base).get("__ecs_scope__") or AnnotationScope(base.__module__)
        for name, annotation in own_annotations(base).items():
            within = scope.within(base) if is_postponed(annotation) else scope
            hints[name] = resolve(annotation, within, lenient=True)
    return {
        name: hint
        for name, hint in hints.items()
        if _origin(hint) is not ClassVar and not name.startswith("__")
    }


def _origin(annotation: Any) -> Any:
    return typing.get_origin(annotation) or annotation


def _is_leaf(alternative: Any) -> bool:
    origin = _origin(alternative)
    return origin is Literal or _is_subclass(origin, LEAVES)


def _is_typed_dict(cls: Any) -> bool:
    return _is_subclass(cls, dict) and hasattr(cls, "__required_keys__")


def _is_tuple_of_fixed_length(annotation: Any) -> bool:
    return typing.get_origin(annotation) is tuple and ... not in typing.get_args(annotation)


def _is_subclass(cls: Any, base: Any) -> bool:
    try:
        return issubclass(cls, base)
    except TypeError:  # It is no class, or the base is a `TypedDict` or a protocol.
        return False

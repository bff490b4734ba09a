"""Replaces the ids inside a deep type's objects, for a clone or a replica."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from .._core import is_handle
from .._errors import EcsValueError
from . import class_fields
from .id_places import COLLECTIONS, LEAVES, Place, Places
from .kinds import MAX_ID
from .layout import layout_of

IdFunction = Callable[[int], int]
Mapper = Callable[[Any], Any]


def id_mappers(cls: type, map_id: IdFunction) -> list[Mapper | None]:
    """For each field of a component class, a function from a value to one with its ids mapped.

    It is `None` for a native field, and where the annotation rules ids out. A mapper never changes
    the value that it is given. It copies what may hold ids, and shares the rest with that value.
    """
    places, fields = _places_in(cls)
    return [
        None if field is None else functools.partial(_map_field, places, *field, map_id)
        for field in fields
    ]


@functools.lru_cache(maxsize=256)
def _places_in(cls: type) -> tuple[Places, list[tuple[str, Place] | None]]:
    """The label and the place of each field that may hold ids."""
    layout = layout_of(cls)
    places = Places(cls)
    hints = {"object": cls} if layout.role == "plain" else places.hints(cls)
    fields: list[tuple[str, Place] | None] = []
    for field in layout.fields:
        place = places.of(hints.get(field.name, field.annotation))
        fields.append((field.label, place) if field.kind.is_object and place.may_hold_ids else None)
    return places, fields


def _map_field(places: Places, label: str, place: Place, map_id: IdFunction, value: Any) -> Any:
    try:
        return _Copier(places, map_id).copy_whole(value, place)
    except RecursionError:
        raise EcsValueError(
            f"{label} nests immutable values too deeply for its ids to be mapped; use a list"
        ) from None


class _Copier:
    """Copies one value. What the value holds twice is copied once, so cycles are kept.

    A mutable part is copied first and filled later, so a long chain of them needs no recursion.
    """

    def __init__(self, places: Places, map_id: IdFunction) -> None:
        self._places = places
        self._map_id = map_id
        # Each original is kept beside its copy, so that its id is not used again.
        self._copies: dict[tuple[int, object], tuple[Any, Any]] = {}
        self._unfilled: list[Callable[[], None]] = []
        self._has_changed_an_id = False
        self._component: Any = None
        """The value, if it is a plain component. That is looked into whatever its class."""
        self._is_in_key = False

    def copy_whole(self, value: Any, place: Place) -> Any:
        if type(value) is self._places.cls and layout_of(type(value)).role == "plain":
            self._component = value
        result = self._mapped(value, place)
        while self._unfilled:
            self._unfilled.pop()()
        # The copy has a container once for each of its annotations, which can lengthen a cycle.
        return result if self._has_changed_an_id else value

    def _mapped(self, value: Any, place: Place) -> Any:
        if not place.may_hold_ids:
            return value
        cls: Any = type(value)
        if isinstance(value, LEAVES):
            return self._leaf(value, place)
        if self._is_in_key and cls.__hash__ is object.__hash__:
            return value
        is_instance = class_fields.field_names(cls) is not None or not isinstance(
            value, (*COLLECTIONS, dict)
        )
        # An instance's own class says where its ids are, however it is reached.
        key = id(value), None if is_instance else (place, self._is_in_key and cls is tuple)
        if key in self._copies:
            return self._copies[key][1]
        if isinstance(value, tuple | frozenset):
            result = self._immutable(value, place)
            return self._copies.setdefault(key, (value, result))[1]
        may_be_reference = is_instance and value is not self._component
        if may_be_reference and (is_handle(value) or not _is_looked_into(cls, place)):
            return value
        if (result := copy.copy(value)) is value:
            return value  # It declines to be copied, and so is a reference.
        self._copies[key] = value, result
        if not is_instance:
            self._unfilled.append(lambda: self._fill_container(result, value, place))
        elif _is_hashed_by_value(cls):
            self._fill_instance(result, value, place)  # It may be about to be a key.
        else:
            self._unfilled.append(lambda: self._fill_instance(result, value, place))
        return result

    def _leaf(self, value: Any, place: Place) -> Any:
        if isinstance(value, np.ndarray):
            items = place.items(list)[0]
            if value.dtype.kind not in "iu" or not items.is_id:
                return value
            ids = [self._leaf(number, items) for number in value.ravel().tolist()]
            return np.array(ids, np.int64).reshape(value.shape)
        is_integer = type(value) is int or isinstance(value, np.integer)
        if not (place.is_id and is_integer and 0 < value <= MAX_ID):
            return value
        entity = self._map_id(int(value))
        self._has_changed_an_id |= entity != int(value)
        return value if entity == value else entity

    def _key(self, key: Any, place: Place) -> Any:
        """A key or a set's member. Whatever in it is hashed by identity is a reference."""
        was_in_key, self._is_in_key = self._is_in_key, True
        mapped = self._mapped(key, place)
        self._is_in_key = was_in_key
        return mapped

    def _items(self, value: Any, place: Place) -> list[Any]:
        cls: Any = type(value)
        if class_fields.is_named_tuple(cls):
            attributes = place.attributes(cls)
            return list(map(self._mapped, value, map(attributes.__getitem__, cls._fields)))
        if isinstance(value, list | tuple) and (positions := place.positions(value)):
            return list(map(self._mapped, value, positions))
        items = place.items(cls)[0]
        mapped = self._key if isinstance(value, set | frozenset) else self._mapped
        return [mapped(item, items) for item in value]

    def _immutable(self, value: Any, place: Place) -> Any:
        items = self._items(value, place)
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        base: Any = tuple if isinstance(value, tuple) else frozenset
        return base.__new__(type(value), items)

    def _fill_container(self, result: Any, value: Any, place: Place) -> None:
        result.clear()
        if isinstance(value, dict):
            keys, values = place.items(type(value))
            entries = place.entries(value)
            for key, item in value.items():
                result[self._key(key, keys)] = self._mapped(item, entries.get(key, values))
        elif isinstance(value, set):
            result.update(self._items(value, place))
        else:
            result.extend(self._items(value, place))

    def _fill_instance(self, result: Any, value: Any, place: Place) -> None:
        cls: Any = type(value)
        store: Any = (
            msgspec.structs.force_setattr
            if isinstance(value, msgspec.Struct)
            else object.__setattr__
        )
        annotated = place.attributes(cls)
        for name, old in _attributes_of(value).items():
            new = self._mapped(old, annotated.get(name, self._places.unannotated))
            if new is not old:
                store(result, name, new)
        if hasattr(result, "_attrs_cached_hash"):
            store(result, "_attrs_cached_hash", None)


def _is_hashed_by_value(cls: Any) -> bool:
    return cls.__hash__ not in (None, object.__hash__)


def _is_looked_into(cls: Any, place: Place) -> bool:
    """Whether an instance is a value that may hold ids, and not a reference."""
    if class_fields.field_names(cls) is not None:
        return True
    has_equality = cls.__eq__ is not object.__eq__
    return has_equality and any(each.may_hold_ids for each in place.attributes(cls).values())


def _attributes_of(value: Any) -> dict[str, Any]:
    """An instance's fields, and all else that is in its dictionary or its slots."""
    cls: Any = type(value)
    names = [*(class_fields.field_names(cls) or ()), *getattr(value, "__dict__", ())]
    names += class_fields.slot_names(cls)
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def clone_mappers(cls: type, new_ids: dict[int, int]) -> list[Callable[[Any], Any] | None]:
    """`id_mappers` for a clone, in which an id that is not in `new_ids` stays as it is."""
    return id_mappers(cls, lambda entity: new_ids.get(entity, entity))

"""Replaces the ids inside a deep type's objects, for a clone or a replica."""

import copy
import functools
from collections import UserDict, UserList
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from .._core import is_handle
from .._errors import EcsValueError
from . import class_fields
from .id_places import COLLECTIONS, DICTS, LEAVES, Place, Places
from .kinds import MAX_ID
from .layout import layout_of

IdFunction = Callable[[int], int]
Mapper = Callable[[Any], Any]


def id_mappers(cls: type, map_id: IdFunction, *, are_decoded: bool = False) -> list[Mapper | None]:
    """For each field of a component class, a function from a value to one with its ids mapped.

    It is `None` for a native field, and where the annotation rules ids out. A mapper never changes
    the value that it is given. It copies what may hold ids, and shares the rest with that value.

    Values that `are_decoded` were made from bytes, so no part is a mere reference: an instance
    with ids among its annotations is looked into even if it has no `__eq__`.
    """
    places, fields = _places_in(cls)
    return [
        None
        if field is None
        else functools.partial(_map_field, places, *field, map_id, are_decoded)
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


def _map_field(
    places: Places, label: str, place: Place, map_id: IdFunction, are_decoded: bool, value: Any
) -> Any:
    try:
        return _Copier(places, map_id, are_decoded).copy_whole(value, place)
    except RecursionError:
        raise EcsValueError(
            f"{label} nests immutable values too deeply for its ids to be mapped; use a list"
        ) from None


class _Copier:
    """Copies one value. What the value holds twice is copied once, so cycles are kept.

    A mutable part is copied first and filled later, so a long chain of them needs no recursion.
    A pass copies a part once for each annotation under which it is reached. If any part has
    several, a second pass copies it once, with the ids that any of them names.
    """

    def __init__(self, places: Places, map_id: IdFunction, are_decoded: bool) -> None:
        self._places = places
        self._map_id = map_id
        self._are_decoded = are_decoded
        # Each original is kept in these two, so that its id is not used again.
        self._copies: dict[tuple[int, Place, bool], tuple[Any, Any]] = {}
        self._merged_places: dict[int, tuple[Any, Place]] = {}
        self._needs_second_pass = False
        self._is_second_pass = False
        self._unfilled: list[Callable[[], None]] = []
        self._has_changed_an_id = False
        self._component: Any = None
        """The value, if it is a plain component. That is looked into whatever its class."""
        self._is_in_key = False

    def copy_whole(self, value: Any, place: Place) -> Any:
        if type(value) is self._places.cls and layout_of(type(value)).role == "plain":
            self._component = value
        result = self._one_pass(value, place)
        if not self._has_changed_an_id:
            return value
        if self._needs_second_pass:
            self._is_second_pass = True
            self._copies.clear()
            result = self._one_pass(value, place)
        return result

    def _one_pass(self, value: Any, place: Place) -> Any:
        result = self._mapped(value, place)
        while self._unfilled:
            self._unfilled.pop()()
        return result

    def _place_to_use(self, part: Any, place: Place) -> Place:
        """Note where a part is reached. The second pass uses all its places, merged into one."""
        _, earlier = self._merged_places.setdefault(id(part), (part, place))
        if self._is_second_pass:
            return earlier
        if earlier is not place:
            self._merged_places[id(part)] = part, earlier.merged_with(place)
            self._needs_second_pass = True
        return place

    def _mapped(self, value: Any, place: Place) -> Any:
        cls: Any = type(value)
        if isinstance(value, LEAVES) and not isinstance(value, np.ndarray):
            return self._id(value) if place.is_id else value
        if (
            self._is_in_key
            and cls.__hash__ is object.__hash__
            and not self._has_decoded_ids(cls, place)
        ):
            return value
        is_immutable = isinstance(value, tuple | frozenset)
        if not is_immutable:
            place = self._place_to_use(value, place)
        if not place.may_hold_ids:
            return value
        key = id(value), place, self._is_in_key and is_immutable
        if key in self._copies:
            return self._copies[key][1]
        if is_immutable or isinstance(value, np.ndarray):
            result = self._immutable(value, place) if is_immutable else self._array(value, place)
            return self._copies.setdefault(key, (value, result))[1]
        is_instance = class_fields.field_names(cls) is not None or not isinstance(
            value, (*COLLECTIONS, *DICTS)
        )
        may_be_reference = is_instance and value is not self._component
        if may_be_reference and (
            is_handle(value)
            or not (_is_looked_into(cls, place) or self._has_decoded_ids(cls, place))
        ):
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

    def _has_decoded_ids(self, cls: type, place: Place) -> bool:
        return self._are_decoded and any(each.names_ids for each in place.attributes(cls).values())

    def _id(self, value: Any) -> Any:
        """What a value that is annotated as an id becomes."""
        is_integer = type(value) is int or isinstance(value, np.integer)
        if not (is_integer and 0 < value <= MAX_ID):
            return value
        entity = self._map_id(int(value))
        self._has_changed_an_id |= entity != int(value)
        return value if entity == value else entity

    def _array(self, value: Any, place: Place) -> Any:
        if value.dtype.kind not in "iu" or not place.items(list)[0].is_id:
            return value
        ids = [self._id(number) for number in value.ravel().tolist()]
        return np.array(ids, np.int64).reshape(value.shape)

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
        # A subclass may have attributes too, but a wrapper's include the items themselves.
        is_subclass = type(value) not in (*COLLECTIONS, *DICTS)
        if is_subclass and not isinstance(value, UserList | UserDict):
            self._fill_instance(result, value, place)
        result.clear()
        if isinstance(value, DICTS):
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


def clone_mappers(cls: type, new_ids: dict[int, int]) -> list[Mapper | None]:
    """`id_mappers` for a clone, in which an id that is not in `new_ids` stays as it is."""
    return id_mappers(cls, lambda entity: new_ids.get(entity, entity))

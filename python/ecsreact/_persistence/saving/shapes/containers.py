"""The shapes of lists, tuples, sets, dicts and deques, and of what has no annotation."""

import datetime
import functools
from collections import deque
from collections.abc import Callable
from itertools import chain
from operator import itemgetter
from types import GenericAlias
from typing import Any

import numpy as np

from ...._errors import shown
from ...formats import scalars, value_forms
from ...formats.value_forms import NATIVE, Classed, Named
from .base import Groups, Shape, regrouped, rows_of
from .leaves import self_describing


def _check_lengths(made: list[Any], sources: list[Any]) -> list[Any]:
    if sum(map(len, made)) != sum(map(len, sources)):
        raise ValueError("two members of a set, or keys of a dict, would load as one")
    return made


class SequenceShape(Shape):
    """A list, a set, or a tuple of any length. It keeps any of those classes that it is given."""

    def __init__(self, cls: type, item: Shape) -> None:
        self.cls = cls
        self._item = item
        if cls in (list, tuple) and item.direct:
            self.direct = GenericAlias(cls, item.direct if cls is list else (item.direct, ...))

    @property
    def label(self) -> str:
        return f"{self.cls.__name__}[{self._item.label}]"

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if cls in scalars.VECTORS:
            return self_describing(cls, self._fitting_vectors(values))
        return self._forms(cls, values)

    def _fitting_vectors(self, vectors: list[Any]) -> list[Any]:
        """A vector keeps its class wherever a tuple of its items may be."""
        self._forms(tuple, list(map(tuple, vectors)))
        return vectors

    def _forms(self, cls: Any, values: list[Any]) -> list[Any]:
        if cls not in value_forms.SEQUENCES:
            raise self.misfit(cls)
        flat = list(chain.from_iterable(values))
        items = self._item.write(flat)
        forms = values if items is flat else regrouped(items, values)
        return forms if cls is self.cls else [Classed(cls, form) for form in forms]

    def reads(self, kind: type) -> bool:
        return kind in (list, tuple, Classed, Named) or kind in scalars.VECTORS

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        if kind is Classed:
            values = Groups(forms, (form.cls for form in forms))
            for cls, alike in values:
                values.put(cls, self._built(cls, list, [form.content for form in alike]))
            return values.result()
        if kind in scalars.VECTORS:
            return self._fitting_vectors(forms)
        if kind is Named:
            return self.read([list(form.fields.values()) for form in forms])
        if not self.reads(kind):
            raise self.misfit(kind)
        return self._built(self.cls, kind, forms)

    def _built(self, cls: type, kind: type, forms: list[Any]) -> list[Any]:
        if cls is bytes:
            raise self.misfit(cls)
        flat = list(chain.from_iterable(forms))
        items = self._item.read(flat)
        if items is flat and cls is kind:
            return forms
        values = list(map(cls, forms)) if items is flat else regrouped(items, forms, cls)
        return _check_lengths(values, forms)


class TupleShape(SequenceShape):
    """A tuple with an annotation for each position."""

    def __init__(self, shapes: list[Shape]) -> None:
        self.cls = tuple
        self._shapes = shapes
        if all(shape.direct for shape in shapes):
            self.direct = GenericAlias(tuple, tuple(shape.direct for shape in shapes))

    @property
    def label(self) -> str:
        return f"tuple[{', '.join(shape.label for shape in self._shapes)}]"

    def _columns(self, rows: list[Any]) -> list[tuple[Shape, list[Any]]]:
        if wrong := set(map(len, rows)) - {len(self._shapes)}:
            raise ValueError(f"expected {len(self._shapes)} items, got {wrong.pop()}")
        return [(shape, list(map(itemgetter(at), rows))) for at, shape in enumerate(self._shapes)]

    def _forms(self, cls: Any, values: list[Any]) -> list[Any]:
        if cls not in (tuple, list):
            raise self.misfit(cls)
        columns = [shape.write(column) for shape, column in self._columns(values)]
        forms = list(rows_of(columns, len(values)))
        return forms if cls is tuple else [Classed(cls, form) for form in forms]

    def _built(self, cls: type, kind: type, forms: list[Any]) -> list[Any]:
        if cls not in (tuple, list):
            raise self.misfit(cls)
        columns = [shape.read(column) for shape, column in self._columns(forms)]
        return list(map(cls, rows_of(columns, len(forms))))


class DictShape(Shape):
    """A `dict`, an `OrderedDict` or a `Counter`."""

    def __init__(self, cls: type, key: Shape, value: Shape) -> None:
        self.cls = cls
        self._key = key
        self._value = value
        if cls is dict and key.direct and value.direct:
            self.direct = GenericAlias(dict, (key.direct, value.direct))

    @property
    def label(self) -> str:
        return f"{self.cls.__name__}[{self._key.label}, {self._value.label}]"

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if cls is not self.cls:
            raise self.misfit(cls)
        keys, items = self._flat(cls, values)
        key_forms = self._key.write(keys)
        item_forms = self._value.write(items)
        if key_forms is keys and item_forms is items and cls is dict:
            return values
        if key_forms is not keys:
            key_forms = list(map(value_forms.as_key, key_forms))
        return self._joined(dict, key_forms, item_forms, values)

    def reads(self, kind: type) -> bool:
        return kind is dict

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        if kind is not dict:
            raise self.misfit(kind)
        key_forms, item_forms = self._flat(dict, forms)
        keys = self._key.read(key_forms)
        items = self._value.read(item_forms)
        if keys is not key_forms or items is not item_forms:
            forms = self._joined(dict, keys, items, forms)
        return forms if self.cls is dict else list(map(self.cls, forms))

    @staticmethod
    def _flat(cls: Any, maps: list[Any]) -> tuple[list[Any], list[Any]]:
        return list(chain.from_iterable(maps)), list(chain.from_iterable(map(cls.values, maps)))

    @staticmethod
    def _joined(cls: Any, keys: list[Any], items: list[Any], sources: list[Any]) -> list[Any]:
        return _check_lengths(regrouped(list(zip(keys, items, strict=True)), sources, cls), sources)


class TypedDictShape(Shape):
    """A `TypedDict`. Keys that it does not declare are kept, as values with no annotation."""

    cls = dict

    def __init__(
        self, declared: Any, shapes: dict[str, Shape], required: set[str], other: Shape
    ) -> None:
        self._name = declared.__name__
        self._shapes = shapes
        self._required = required
        self._other = other

    @property
    def label(self) -> str:
        return str(self._name)

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        return self._converted(cls, values, is_writing=True)

    def reads(self, kind: type) -> bool:
        return kind is dict

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        return self._converted(kind, forms, is_writing=False)

    def _converted(self, cls: type, maps: list[Any], *, is_writing: bool) -> list[Any]:
        if cls is not dict:
            raise self.misfit(cls)
        if others := set(map(type, chain.from_iterable(maps))) - {str}:
            raise TypeError(f"a key of {self.label} is a {others.pop().__name__}, and no str")
        converted = Groups(maps, map(tuple, maps))
        for keys, alike in converted:
            if missing := self._required.difference(keys):
                raise ValueError(f"{self.label} lacks the key {shown(min(missing))}")
            columns = []
            for key in keys:
                shape = self._shapes.get(key, self._other)
                column = list(map(itemgetter(key), alike))
                columns.append(shape.write(column) if is_writing else shape.read(column))
            rows = rows_of(columns, len(alike))
            converted.put(keys, [dict(zip(keys, row, strict=True)) for row in rows])
        return converted.result()


class DequeShape(Shape):
    """A `deque`, which is stored as a map of its items and its `maxlen`."""

    cls = deque

    def __init__(self, item: Shape) -> None:
        self._items = SequenceShape(list, item)

    @property
    def label(self) -> str:
        return f"deque{self._items.label.removeprefix('list')}"

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if cls is not deque:
            raise self.misfit(cls)
        lists = self._items.write_alike(list, list(map(list, values)))
        return [
            {"items": items, "maxlen": value.maxlen}
            for items, value in zip(lists, values, strict=True)
        ]

    def reads(self, kind: type) -> bool:
        return kind is dict

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        if kind is not dict:
            raise self.misfit(kind)
        lists = self._items.read([form.get("items") for form in forms])
        return [deque(items, form.get("maxlen")) for items, form in zip(lists, forms, strict=True)]


class PlainShape(Shape):
    """Plain data, which needs no annotation: leaves, NumPy arrays, lists and dicts.

    Args:
        cls: A class that the values must be instances of, such as `numbers.Real`.
        is_key: The values are hashable, so an array stands for a tuple.
        is_encoded: The values are what an `encode=` gave. They may hold tuples and sets, but not
            what `decode=` is given as text, such as a date.
        around: Extends the shape of its items to the classes that have an `encode=`.
    """

    def __init__(
        self,
        cls: Any = object,
        *,
        around: Callable[[Shape], Shape],
        is_key: bool = False,
        is_encoded: bool = False,
    ) -> None:
        self._around = around
        self.cls = cls
        self._is_key = is_key
        self._is_encoded = is_encoded

    @functools.cached_property
    def _items(self) -> SequenceShape:
        item = PlainShape(around=self._around, is_key=self._is_key, is_encoded=self._is_encoded)
        cls = tuple if self._is_key else list
        return SequenceShape(cls, self._around(self if self.cls is object else item))

    @functools.cached_property
    def _entries(self) -> DictShape:
        key = PlainShape(around=self._around, is_key=True, is_encoded=self._is_encoded)
        value = self if self.cls is object else PlainShape(around=self._around)
        return DictShape(dict, self._around(key), self._around(value))

    def _check_class(self, values: list[Any]) -> list[Any]:
        if self.cls is not object:
            for value in values:
                if not isinstance(value, self.cls):
                    raise self.misfit(type(value))
        return values

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        self._check_class(values)
        if cls is np.ndarray:
            return list(values)
        if cls is dict:
            return self._entries.write_alike(cls, values)
        if cls is list or (cls in value_forms.SEQUENCES and (self._is_key or self._is_encoded)):
            return self._items.write_alike(cls, values)
        if self._is_encoded and cls in scalars.TEXTUAL:
            if cls is not datetime.datetime or any(value.tzinfo is None for value in values):
                raise TypeError(f"a {cls.__name__} would load as text")
        elif cls not in NATIVE and not scalars.is_scalar(cls):
            raise TypeError(f"nothing says how to load a {cls.__name__}")
        return self_describing(cls, values)

    def reads(self, kind: type) -> bool:
        return self.cls is not np.ndarray or kind is np.ndarray

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        if kind is dict:
            forms = self._entries.read_alike(kind, forms)
        elif self._items.reads(kind) and kind not in scalars.VECTORS:
            forms = self._items.read_alike(kind, forms)
        elif kind is value_forms.Member:
            return self.read([member.value for member in forms])
        return self._check_class(forms)

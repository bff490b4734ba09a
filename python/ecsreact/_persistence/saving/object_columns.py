"""Encodes a field of objects, so that each loads as it was."""

from collections import deque
from collections.abc import Callable
from itertools import chain, compress
from operator import attrgetter
from typing import Any

from ..._errors import EcsTypeError, EcsValueError, FormatError, shown
from ..._schema import class_fields
from ..formats import plain_data, value_forms
from ..formats.damage import printable
from ..formats.messagepack import Buffer
from . import equality, lost_attributes, migrated_data
from .shapes import PlainShape, Shape, Shapes

MAX_DEPTH = 200
_REMEDY = "annotate it exactly, or register the type with encode= and decode="
_ERRORS = (*value_forms.ERRORS, RecursionError)


def decode_encoded(label: str, column: memoryview) -> list[Any]:
    """What an `encode=` gave, which needs no codec to read."""
    return ObjectColumn(label, Any).decode(column)


class ObjectColumn:
    """The encoding of one field, by its annotation."""

    def __init__(self, label: str, annotation: Any) -> None:
        self._label = label
        shapes = Shapes()
        try:
            self._shape: Shape = shapes.of(annotation)
        except (*_ERRORS, NameError, SyntaxError) as error:
            raise EcsTypeError(
                f"{label} cannot be saved by its annotation ({error}); {_REMEDY}"
            ) from None
        self._is_bounded = shapes.is_bounded
        self._instance_shapes = shapes.instance_shapes
        self.classes = shapes.classes
        """The enums and the classes with named fields that its values may hold."""

    def encode(self, values: list[Any]) -> memoryview:
        """Refuses what would not load again as it is."""
        try:
            if not self._is_bounded:
                _check_depth(values)
            forms = self._write(values)
            data = value_forms.encode_column(forms)
            # Only a trial shows whether the classes' own code lets them be built again.
            loaded = values if forms is values else self._shape.read_column(data)
            if loaded is None:
                loaded = self._shape.read(value_forms.decode(data))
        except _ERRORS as error:
            raise EcsValueError(
                f"{self._label} holds a value that cannot be saved ({error}); {_REMEDY}"
            ) from None
        if any(shape.has_other_attributes for shape in self._instance_shapes):
            may_nest = len(self._instance_shapes) > 1 or not self._is_bounded
            lost_attributes.warn_of_any(values, loaded, may_nest=may_nest)
        return memoryview(data)

    def _write(self, values: list[Any]) -> list[Any]:
        return self._shape.write(values)

    def decode(self, data: Buffer) -> list[Any]:
        try:
            values = self._shape.read_column(data)
        except _ERRORS as error:
            raise self._unreadable(error) from None
        if values is not None:
            return values
        forms = value_forms.forms_in(data, self._label)
        try:
            values = self._shape.read(forms)
            if not self._is_bounded:
                _check_depth(values)
        except _ERRORS as error:
            raise self._unreadable(error) from None
        return values

    def _unreadable(self, error: Exception) -> FormatError:
        return FormatError(
            f"{self._label} cannot be read: {printable(str(error))}; "
            "if its type has changed, raise the codec's version= and give a migrate="
        )

    def convert(self, value: Any) -> Any:
        """A value of the field's type, from one that may be plain data."""
        return self.decode(value_forms.encode([migrated_data.form_of(value)]))[0]


class EncodedColumn(ObjectColumn):
    """The encoding of what an `encode=` gives.

    Args:
        round_trip: Calls `decode=` on data, and `encode=` on the result.
    """

    def __init__(self, label: str, round_trip: Callable[[Any], Any]) -> None:
        super().__init__(label, Any)
        self._shape = PlainShape(is_encoded=True)
        self._round_trip = round_trip

    def _write(self, values: list[Any]) -> list[Any]:
        try:
            return self._shape.write(values)
        except TypeError:
            return list(map(self._write_one, values))

    def _write_one(self, value: Any) -> Any:
        """A class of the program's reaches `decode=` as plain data, which must then rebuild it."""
        try:
            return self._shape.write([value])[0]
        except TypeError:
            data = plain_data.encode(value)
        try:
            again = self._round_trip(plain_data.decode(data))
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(
                f"decode= raises {error!r} on {shown(plain_data.decode(data))}"
            ) from None
        if not equality.same(again, value):
            raise ValueError(
                f"decode= does not rebuild {shown(value)} from {shown(plain_data.decode(data))}"
            )
        return value_forms.decode(data)


def _check_depth(values: list[Any]) -> None:
    level = values
    for _ in range(MAX_DEPTH + 1):
        if not (level := _children(level)):
            return
    raise ValueError(f"it is nested over {MAX_DEPTH} deep, or contains itself")


def _children(values: list[Any]) -> list[Any]:
    """What the values hold. A value that is repeated counts once, or a cycle would multiply."""
    children: list[Any] = []
    found: list[Any] = list(map(type, values))
    for cls in set(found):
        is_container = issubclass(cls, (*value_forms.SEQUENCES, dict, deque))
        names = () if is_container else class_fields.field_names(cls)
        if not is_container and not names:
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

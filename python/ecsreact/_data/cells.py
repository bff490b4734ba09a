"""Turns one value of a column into what its field's annotation admits."""

import enum
import functools
import math
import operator
from datetime import date, tzinfo
from types import NoneType
from typing import Any

import numpy as np

from .._core import Schema
from .._errors import EcsError, EcsTypeError, EcsValueError, shown
from .._schema.layout import FieldLayout
from .admitting import FLOATS, Admitted, admitted_by
from .series import is_missing_marker, marker_classes
from .times import as_day_or_moment, as_time


class Cells:
    """Converts values for one field. Its errors name the field, and `in_row` adds the row."""

    def __init__(self, schema: Schema, field: FieldLayout, zone: tzinfo | None = None) -> None:
        self._schema, self._field, self._zone = schema, field, zone
        self._admitted = admitted_by(field)
        self._members: dict[str, Any] = {}

    def convert(self, value: Any) -> Any:
        if type(value) is str and value in self._members:
            return self._members[value]
        converted = self._schema.coerce(self._field.index, self._exchanged(value))
        if type(value) is str and converted is not value:
            self._members[value] = converted  # A column repeats a few names many times.
        return converted

    def missing(self) -> Any:
        """What a gap is stored as."""
        if self._admitted.includes(NoneType):
            return None
        if self._admitted.floats:
            return math.nan
        raise EcsTypeError(
            f"{self._field.label} has no value; fill the gap or drop the row, "
            "or allow None in the field's annotation"
        )

    def _exchanged(self, value: Any) -> Any:
        admitted = self._admitted
        if type(value) in admitted.classes or isinstance(value, enum.Enum):
            return value
        if value is None or is_missing_marker(value):
            return self.missing()
        if isinstance(value, FLOATS):
            return value if admitted.floats else self._from_float(value)
        if isinstance(value, np.datetime64 | np.timedelta64):
            if self._field.storage != "object":
                raise EcsTypeError(
                    f"{self._field.label} takes a number, not {shown(value)}; "
                    "annotate the field as a datetime or a timedelta"
                )
            return as_time(value, self._zone, admitted.classes, self._field.label)
        if type(value) is date:
            return as_day_or_moment(value, admitted.classes)
        if admitted.enums and not admitted.includes(type(value)):
            return self._member(value)
        return value

    def _from_float(self, value: Any) -> Any:
        field = self._field
        if math.isnan(value):
            return self.missing()
        if field.storage not in ("object", "entity?"):
            return value  # The field's own check refuses it.
        if not self._admitted.integers_but_no_floats:
            return self._member(value) if self._admitted.enums else value
        if not value.is_integer():
            raise EcsTypeError(f"{field.label} takes an integer, not {value}; round it first")
        if abs(value) >= exact_below(type(value)):
            raise EcsValueError(
                f"{field.label} was given the float {value}, which may have lost digits; "
                'read the column as integers from the start, as with pandas\'s dtype="Int64"'
            )
        return int(value)

    def _member(self, value: Any) -> Any:
        is_text = isinstance(value, str)
        is_number = isinstance(value, (int, np.integer, *FLOATS))
        if not is_text and not (is_number and self._field.storage == "object"):
            return value
        for cls in self._admitted.enums:
            if (member := _named(cls, value) if is_text else _valued(cls, value)) is not None:
                return member
        names = [name for cls in self._admitted.enums for name in cls.__members__]
        raise EcsValueError(
            f"{shown(value)} is no {self._admitted.enums[0].__name__}; "
            f"give {self._field.label} one of the names {shown(names)}"
        )


def is_left_alone(admitted: Admitted, kind: type) -> bool:
    """Whether `Cells.convert` exchanges no value of this class, so that none needs a look."""
    if kind in admitted.classes:
        return True
    if kind in marker_classes():
        return False
    if issubclass(kind, FLOATS):
        return admitted.floats
    if kind in (NoneType, date) or admitted.enums:
        return admitted.includes(kind)
    return True


def _named(cls: type[enum.Enum], text: str) -> enum.Enum | None:
    members: Any = cls.__members__
    if text in members:
        return cls[text]
    if issubclass(cls, enum.Flag) and all(name in members for name in text.split("|")):
        return functools.reduce(operator.or_, [cls[name] for name in text.split("|")])
    return _valued(cls, str(text)) if issubclass(cls, str) else None


def _valued(cls: type[enum.Enum], value: Any) -> enum.Enum | None:
    if isinstance(value, np.integer) or (isinstance(value, FLOATS) and value.is_integer()):
        value = int(value)
    try:
        return cls(value)
    except ValueError:
        return None


def exact_below(float_type: Any) -> int:
    """The size from which a float of this type may be what is left of another integer."""
    return 1 << min(np.finfo(float_type).nmant + 1, 53)


def in_row(error: EcsError, field: FieldLayout, row: int) -> EcsError:
    """The same error, with the row after the field's name."""
    return type(error)(str(error).replace(field.label, f"{field.label} in row {row}", 1))

"""Turns one value of a column into what its field's annotation accepts."""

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
from .._schema.accepted_types import FLOATS, AcceptedTypes
from .._schema.layout import FieldLayout
from .series import is_missing_marker, marker_classes
from .times import as_day_or_moment, as_time


class ValueConverter:
    """Converts values for one field. Its errors name the field, and `in_row` adds the row."""

    def __init__(self, schema: Schema, field: FieldLayout, zone: tzinfo | None = None) -> None:
        self._schema = schema
        self._field = field
        self._zone = zone
        self._accepted = field.accepted
        self._by_text: dict[str, Any] = {}

    def convert(self, value: Any) -> Any:
        """The value as the field stores it."""
        if type(value) is str and value in self._by_text:
            return self._by_text[value]
        converted = self._schema.coerce(self._field.index, self._as_accepted(value))
        if type(value) is str and converted is not value:
            self._by_text[value] = converted  # A column repeats a few names many times.
        return converted

    def missing(self) -> Any:
        """What a gap is stored as."""
        if self._accepted.includes(NoneType):
            return None
        if self._accepted.has_floats:
            return math.nan
        raise EcsTypeError(
            f"{self._field.label} has no value; fill the gap or drop the row, "
            "or allow None in the field's annotation"
        )

    def _as_accepted(self, value: Any) -> Any:
        """Replace a gap, a float, a time or a member's name with what the annotation asks for."""
        accepted = self._accepted
        if type(value) in accepted.classes or isinstance(value, enum.Enum):
            return value
        if value is None or is_missing_marker(value):
            return self.missing()
        if isinstance(value, FLOATS):
            return value if accepted.has_floats else self._from_float(value)
        if isinstance(value, np.datetime64 | np.timedelta64):
            if not self._field.kind.is_object:
                raise EcsTypeError(
                    f"{self._field.label} takes a number, not {shown(value)}; "
                    "annotate the field as a datetime or a timedelta"
                )
            return as_time(value, self._zone, accepted.classes, self._field.label)
        if type(value) is date:
            return as_day_or_moment(value, accepted.classes)
        if accepted.enums and not accepted.includes(type(value)):
            return self._as_member(value)
        return value

    def _from_float(self, value: Any) -> Any:
        """Convert a float for a field that takes none. It may stand for a gap or an integer."""
        field = self._field
        if math.isnan(value):
            return self.missing()
        if not (field.kind.is_object or field.kind.is_optional_entity):
            return value  # The field's own check refuses it.
        if not self._accepted.has_integers_but_no_floats:
            return self._as_member(value) if self._accepted.enums else value
        if not value.is_integer():
            raise EcsTypeError(f"{field.label} takes an integer, not {value}; round it first")
        if abs(value) >= exact_below(type(value)):
            raise EcsValueError(
                f"{field.label} was given the float {value}, which may have lost digits; "
                'read the column as integers from the start, as with pandas\'s dtype="Int64"'
            )
        return int(value)

    def _as_member(self, value: Any) -> Any:
        """The enum member that a name or a number stands for. Any other value is left as it is."""
        is_text = isinstance(value, str)
        is_number = isinstance(value, (int, np.integer, *FLOATS))
        if not is_text and not (is_number and self._field.kind.is_object):
            return value
        for cls in self._accepted.enums:
            if (
                member := _member_by_name(cls, value) if is_text else _member_by_value(cls, value)
            ) is not None:
                return member
        names = [name for cls in self._accepted.enums for name in cls.__members__]
        raise EcsValueError(
            f"{shown(value)} is no {self._accepted.enums[0].__name__}; "
            f"give {self._field.label} one of the names {shown(names)}"
        )


def is_left_alone(accepted: AcceptedTypes, cls: type) -> bool:
    """Whether `ValueConverter.convert` returns each value of this class as it is."""
    if cls in accepted.classes:
        return True
    if cls in marker_classes():
        return False
    if issubclass(cls, FLOATS):
        return accepted.has_floats
    if cls in (NoneType, date) or accepted.enums:
        return accepted.includes(cls)
    return True


def name_of(member: enum.Enum) -> str:
    """A member's name. Flags are joined with `|`, and bits that have no name show as a number."""
    return member.name or (str(member.value) if member.value else "")


def _member_by_name(cls: type[enum.Enum], text: str) -> enum.Enum | None:
    if text in cls.__members__:
        return cls[text]
    if issubclass(cls, enum.Flag):
        return _flags_by_name(cls, text)
    return _member_by_value(cls, str(text)) if issubclass(cls, str) else None


def _flags_by_name(cls: type[enum.Flag], text: str) -> enum.Flag | None:
    """The reverse of `name_of`, except that names may come in any order."""
    names = text.split("|") if text else []
    members = cls.__members__
    try:
        bits = [members[name].value if name in members else int(name, 0) for name in names]
        flags = cls(functools.reduce(operator.or_, bits, 0))
    except ValueError:
        return None
    # A number stands only for bits that have no name.
    return flags if members.keys() >= set(names) or name_of(flags) == text else None


def _member_by_value(cls: type[enum.Enum], value: Any) -> enum.Enum | None:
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

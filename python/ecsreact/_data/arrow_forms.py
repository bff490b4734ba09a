"""The Arrow type of each annotation of an object field, and the check of each value against it.

An object field may hold anything, and pyarrow would take much of it in silence: a number for a
time, text for a list. So each value is checked here first.
"""

import dataclasses
import enum
import math
import types
import typing
from collections import abc, deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Literal, Union

import numpy as np
import pyarrow as pa

from .._errors import EcsTypeError, EcsValueError, shown
from .._schema.annotations import kind_of, unwrap
from .._schema.kinds import Entity
from .._schema.layout import layout_of
from .._schema.vectors import axes_of, vector_items
from .series import is_missing_marker
from .values import name_of

NAMES = pa.dictionary(pa.int32(), pa.string())
"""The type of every enum."""

_SEQUENCES = (list, deque, abc.Sequence, abc.MutableSequence)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_NUMPY_NUMBERS = {np.dtype(code).type for code in "?fd" + np.typecodes["AllInteger"]}


@dataclass(frozen=True)
class Form:
    """How the values of one annotation go into Arrow."""

    type: pa.DataType
    classes: tuple[Any, ...]
    """A value is an instance of one of these, or `None`."""
    convert: Callable[[Any], Any] | None = None
    """Makes what pyarrow takes of such an instance."""
    names: tuple[str, ...] = ()
    """For an enum, the names that its dictionary starts with, whether or not they are used."""

    def plain(self, value: Any) -> Any:
        """One value, checked, as pyarrow takes it."""
        if value is None:
            return None
        if not isinstance(value, self.classes):
            if is_missing_marker(value):
                return None
            raise EcsTypeError(f"{shown(value)} is no {self.classes[0].__name__}")
        return value if self.convert is None else self.convert(value)

    def column(self, values: list[Any]) -> pa.Array:
        if self.convert or not {*self.classes, types.NoneType}.issuperset(map(type, values)):
            values = [self.plain(value) for value in values]
        if not self.names:
            return pa.array(values, self.type)
        # Combined flags have names beyond those of the members.
        names = [*self.names, *sorted(set(values).difference(self.names, [None]))]
        positions = {name: position for position, name in enumerate(names)}
        indices = pa.array([positions.get(value) for value in values], NAMES.index_type)
        return pa.DictionaryArray.from_arrays(indices, pa.array(names, NAMES.value_type))


def _whole_microseconds(value: Any) -> Any:
    """Refuse the nanoseconds that pandas's times may have, which pyarrow would drop."""
    if is_missing_marker(value):  # `NaT` is a `datetime`.
        return None
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        raise EcsValueError(f"{shown(value)} has nanoseconds")
    return value


def _day(value: date) -> date | None:
    if isinstance(value, datetime):
        if is_missing_marker(value):
            return None
        raise EcsTypeError(f"{shown(value)} has a time of day")
    return value


def _time_of_day(value: time) -> time:
    if value.tzinfo is not None:
        raise EcsValueError(f"{shown(value)} has a time zone")
    return value


def _number(dtype: np.dtype[Any]) -> Form:
    arrow_type = pa.from_numpy_dtype(dtype)
    if dtype.kind == "b":
        return Form(arrow_type, (bool, np.bool_))
    if dtype.kind != "f":
        return Form(arrow_type, (int, np.integer), int)

    largest = float(np.finfo(dtype).max)

    def as_float(value: Any) -> Any:
        if isinstance(value, int | np.integer) and float(value) != int(value):
            raise EcsValueError(f"{value} would lose digits as a float")
        if largest < abs(float(value)) < math.inf:
            raise EcsValueError(f"{value} is too large")
        return float(value)

    return Form(arrow_type, (float, int, np.floating, np.integer), as_float)


# A subclass has the form of the first of its bases that is listed.
_LEAVES: dict[type, Form] = {
    bool: _number(np.dtype(bool)),
    int: _number(np.dtype(np.int64)),
    float: _number(np.dtype(np.float64)),
    str: Form(pa.string(), (str,)),
    bytes: Form(pa.binary(), (bytes, bytearray)),
    bytearray: Form(pa.binary(), (bytes, bytearray)),
    datetime: Form(pa.timestamp("us"), (datetime,), _whole_microseconds),
    date: Form(pa.date32(), (date,), _day),
    time: Form(pa.time64("us"), (time,), _time_of_day),
    timedelta: Form(pa.duration("us"), (timedelta,), _whole_microseconds),
}


def form_of(annotation: Any, enclosing: tuple[Any, ...] = ()) -> Form:
    """The form of an annotation, which is a part of those in `enclosing`."""
    annotation = unwrap(annotation)
    if annotation in enclosing:
        raise EcsTypeError(f"{_text_of(annotation)} contains itself, as no Arrow type can")

    def part(inner: Any) -> Form:
        return form_of(inner, (*enclosing, annotation))

    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    form = None
    if annotation is Entity or origin is Annotated:
        form = _number(kind_of(annotation).dtype)
    elif origin in (Union, types.UnionType):
        form = _common([part(member) for member in arguments if member is not types.NoneType])
    elif origin is Literal:
        classes = dict.fromkeys(type(value) for value in arguments if value is not None)
        form = _common([part(cls) for cls in classes])
    elif origin is not None:
        form = _container(origin, arguments, part)
    elif annotation is typing.LiteralString:
        form = _LEAVES[str]
    elif isinstance(annotation, type):
        form = _of_class(annotation, part)
    if form is None:
        raise EcsTypeError(f"{_text_of(annotation)} has no Arrow type")
    return form


def _text_of(annotation: Any) -> str:
    return annotation.__name__ if isinstance(annotation, type) else str(annotation)


def _common(forms: list[Form]) -> Form | None:
    """The form that serves all the members of a union, if there is one."""
    types_used = {form.type for form in forms}
    if types_used == {pa.int64(), pa.float64()}:
        return _LEAVES[float]
    is_alike = len(types_used) == 1 and len({form.classes for form in forms}) == 1
    if len(forms) == 1 or (is_alike and not pa.types.is_nested(forms[0].type)):
        return forms[0]
    return None


def _of_class(cls: type, part: Callable[[Any], Form]) -> Form | None:
    if issubclass(cls, enum.Enum):
        return Form(NAMES, (cls,), name_of, tuple(member.name for member in cls))
    if axes := axes_of(cls):
        return _vector(cls, {name: part(number) for name, number in axes.items()})
    if cls in _NUMPY_NUMBERS:
        return _number(np.dtype(cls))
    for base, form in _LEAVES.items():
        if issubclass(cls, base):
            return form
    forms = {name: part(annotation) for name, annotation in _record_fields(cls).items()}
    if not forms:
        return None

    def fields_of(value: Any) -> dict[str, Any]:
        if type(value) is not cls and _record_fields(type(value)).keys() != forms.keys():
            raise EcsTypeError(f"{shown(value)} has fields that {cls.__name__} lacks")
        return {name: form.plain(getattr(value, name)) for name, form in forms.items()}

    return Form(pa.struct({name: form.type for name, form in forms.items()}), (cls,), fields_of)


def _vector(cls: type, axes: dict[str, Form]) -> Form:
    """A vector inside an object field is a struct of its axes."""

    def items_of(value: Any) -> tuple[Any, ...]:
        items = vector_items(value, len(axes), cls.__name__)
        return tuple(form.plain(item) for form, item in zip(axes.values(), items, strict=True))

    return Form(pa.struct({name: form.type for name, form in axes.items()}), (object,), items_of)


def _record_fields(cls: Any) -> dict[str, Any]:
    """The annotation of each field of a dataclass or a named tuple. Other classes have none."""
    if hasattr(cls, "__ecs_role__"):
        return {
            (field.vector or field).name: field.vector.cls if field.vector else field.annotation
            for field in layout_of(cls).fields
        }
    if dataclasses.is_dataclass(cls):
        names = [field.name for field in dataclasses.fields(cls)]
    elif issubclass(cls, tuple) and hasattr(cls, "_fields"):
        names = list(cls._fields)
    else:
        return {}
    try:
        hints = typing.get_type_hints(cls, include_extras=True)
    except (NameError, TypeError) as error:
        raise EcsTypeError(
            f"the annotations of {cls.__name__} cannot be read, as {error}"
        ) from None
    return {name: hints.get(name, Any) for name in names}


def _container(origin: Any, arguments: tuple[Any, ...], part: Callable[[Any], Form]) -> Form | None:
    if not arguments or not isinstance(origin, type):
        return None
    if issubclass(origin, abc.Mapping) and len(arguments) == 2:
        return _map(part(arguments[0]), part(arguments[1]))
    if origin in _SETS:
        return _set(part(arguments[0]))
    if origin in _SEQUENCES or (origin is tuple and arguments[-1] is ...):
        return _list(part(arguments[0]))
    if origin is tuple:
        is_uniform = all(argument == arguments[0] for argument in arguments)
        return _list(part(arguments[0])) if is_uniform else _tuple(list(map(part, arguments)))
    return None


def _list(item: Form) -> Form:
    return Form(
        pa.list_(item.type), (list, tuple, deque, range), lambda items: list(map(item.plain, items))
    )


def _set(item: Form) -> Form:
    """A set is a sorted list, so that equal sets give equal cells."""

    def in_order(items: Any) -> list[Any]:
        plain = list(map(item.plain, items))
        try:
            return sorted(plain)
        except TypeError:
            return sorted(plain, key=repr)

    return Form(pa.list_(item.type), (abc.Set,), in_order)


def _map(key: Form, item: Form) -> Form:
    def pairs(mapping: Any) -> list[tuple[Any, Any]]:
        return [(key.plain(each), item.plain(value)) for each, value in mapping.items()]

    return Form(pa.map_(key.type, item.type), (abc.Mapping,), pairs)


def _tuple(forms: list[Form]) -> Form:
    """A tuple of different types is a struct, with fields named by position."""

    def items_of(items: Any) -> tuple[Any, ...]:
        if len(items) != len(forms):
            raise EcsValueError(f"{shown(items)} does not have {len(forms)} items")
        return tuple(form.plain(item) for form, item in zip(forms, items, strict=True))

    fields = {str(position): form.type for position, form in enumerate(forms)}
    return Form(pa.struct(fields), (tuple, list), items_of)

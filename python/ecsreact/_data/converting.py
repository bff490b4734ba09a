"""Turns what a program gives for a field into one checked value, or one for each row."""

import itertools
from collections.abc import Sequence
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import length
from .._core import Schema
from .._errors import EcsError, EcsTypeError, EcsValueError
from .._schema.accepted_types import FLOATS, AcceptedTypes
from .._schema.layout import FieldLayout
from .._schema.vectors import is_vector
from .series import Series, is_missing_marker, is_table, object_array, reader_of
from .times import as_times
from .values import ValueConverter, exact_below, in_row, is_left_alone


def convert(schema: Schema, field: FieldLayout, value: Any, count: int) -> tuple[bool, Any]:
    """Check a field's new values. Say whether there is one for each row, and return them."""
    if field.kind.is_object:
        return _convert_objects(schema, field, value, count)
    if isinstance(value, (float, int, np.generic, str, bytes)):
        return False, _native_scalar(schema, field, value)
    if type(value) is not np.ndarray and hasattr(value, "__array__"):
        if (read := reader_of(value)) is None:
            value = np.asarray(value)
        else:
            shape = value.shape if isinstance(value, np.ndarray) else (len(value),)
            if shape != ():
                _check_shape(field, shape, count)
                return True, _from_series(schema, field, read(value))
    if isinstance(value, np.ndarray):
        if value.ndim == 0:
            return False, _native_scalar(schema, field, value[()])
        _check_shape(field, value.shape, count)
        if value.dtype.kind != "O":
            cast = _cast(field, value)
            return True, _from_series(schema, field, Series(value)) if cast is None else cast
        value = value.tolist()
    elif not isinstance(value, Sequence) or is_vector(value):
        return False, _native_scalar(schema, field, value)
    _check_shape(field, (length(value),), count)
    try:
        return True, [schema.coerce(field.index, item) for item in value]
    except EcsError:
        pass  # It may be a gap or a name. If not, the error needs its row.
    return True, _from_series(schema, field, Series(object_array(value)))


def as_given(schema: Schema, field: FieldLayout, value: Any, count: int) -> tuple[bool, Any]:
    """Like `convert`, but the objects for an object field are stored as they are."""
    if not field.kind.is_object:
        return convert(schema, field, value, count)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not _has_value_per_row(value):
        return False, schema.coerce(field.index, value)
    _check_shape(field, (len(value),), count)
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = value.tolist()
    return True, [schema.coerce(field.index, item) for item in value]


def _has_value_per_row(value: Any) -> bool:
    """Whether an object field takes this item by item. A vector is a tuple, but is one value."""
    return isinstance(value, (list, tuple, np.ndarray)) and not is_vector(value)


def _check_shape(field: FieldLayout, shape: tuple[int, ...], count: int) -> None:
    if shape != (count,):
        raise EcsValueError(
            f"{field.label} was given values of shape {shape}; "
            f"give {count} in one dimension, or a scalar"
        )


def _native_scalar(schema: Schema, field: FieldLayout, value: Any) -> Any:
    """A value for every row. `None` and numbers are taken as an assignment would take them."""
    try:
        return schema.coerce(field.index, value)
    except EcsTypeError:
        if value is None or (isinstance(value, FLOATS) and not np.isnan(value)):
            raise
    return ValueConverter(schema, field).convert(value)


def _convert_objects(
    schema: Schema, field: FieldLayout, value: Any, count: int
) -> tuple[bool, Any]:
    """Convert for an object field, where the annotation decides what counts as one value."""
    accepted = field.accepted
    classes = accepted.classes
    if not _has_value_per_row(value):
        is_accepted = type(value) in classes or object in classes or value is None
        if is_accepted or (accepted.includes(type(value)) and not is_missing_marker(value)):
            return False, schema.coerce(field.index, value)
        if is_table(value):
            raise EcsTypeError(f"{field.label} was given a whole table; give one of its columns")
        if (read := reader_of(value)) is None:
            return False, ValueConverter(schema, field).convert(value)
        _check_shape(field, (len(value),), count)
        return True, _from_series(schema, field, read(value)).tolist()
    if object in classes:
        return as_given(schema, field, value, count)
    if isinstance(value, np.ndarray):
        if value.ndim == 0:
            return False, ValueConverter(schema, field).convert(value[()])
        if value.ndim > 1:
            return as_given(schema, field, value, count)
    _check_shape(field, (len(value),), count)
    items = _plain_items(value, accepted) if isinstance(value, np.ndarray) else value
    if items is not None and _need_no_conversion(schema, accepted, items):
        return True, items
    if not isinstance(value, np.ndarray):
        # In a list, `None` is no gap but a value, which any object field takes by assignment too.
        if _need_no_conversion(schema, accepted, [item for item in value if item is not None]):
            return as_given(schema, field, value, count)
        value = object_array(value)
    series = (reader_of(value) or Series)(value)
    return True, _from_series(schema, field, series).tolist()


def _plain_items(values: NDArray[Any], accepted: AcceptedTypes) -> list[Any] | None:
    """An array's values as Python objects, or `None` for times that must be taken one by one."""
    if values.dtype.kind in "mM":
        return as_times(values, accepted.classes)
    items: list[Any] = values.tolist()
    return items


def _need_no_conversion(schema: Schema, accepted: AcceptedTypes, values: Sequence[Any]) -> bool:
    if accepted.classes.issuperset(map(type, values)):
        return True
    # A plain component takes nothing but its own class.
    return schema.layout.role != "plain" and all(
        is_left_alone(accepted, cls) for cls in set(map(type, values))
    )


def _from_series(schema: Schema, field: FieldLayout, series: Series) -> NDArray[Any]:
    """An array of the field's own type, with a value for each row."""
    values = _in_bulk(schema, field, series)
    if values is not None and series.codes is None:
        return values
    converter = ValueConverter(schema, field, series.zone)
    gap = series.first_gap()
    if gap is not None:
        try:
            blank = _array_of(field, [converter.missing()])
        except EcsError as error:
            raise in_row(error, field, gap) from None
    if values is None:
        values = _array_of(field, _one_by_one(converter, field, series))
    if series.codes is None:
        return values
    if gap is not None:
        values = np.concatenate([values, blank])  # The code of a gap, -1, picks the last value.
    return values.take(series.codes)


def _in_bulk(schema: Schema, field: FieldLayout, series: Series) -> NDArray[Any] | None:
    """Convert all the values at once, or return `None` if they must be taken one by one."""
    values = series.values
    if not field.kind.is_object:
        return _cast(field, values)
    accepted = field.accepted
    if values.dtype.kind == "f" and accepted.classes == {int, NoneType}:
        integers = _whole_floats(values)
        if integers is None:
            return None
        result: NDArray[Any] = integers.astype(object)
        result[np.isnan(values)] = None
        return result
    items = _plain_items(values, accepted) if series.zone is None else None
    if items is None or not _need_no_conversion(schema, accepted, items):
        return None
    return object_array(items)


def _one_by_one(converter: ValueConverter, field: FieldLayout, series: Series) -> list[Any]:
    """Convert each value in turn. An error names the first row that holds the value."""
    values = series.values
    # `tolist()` would make ints of some times, and hide how few digits a short float has.
    keeps_type = values.dtype.kind in "mM" or (
        values.dtype.kind == "f" and field.accepted.has_integers_but_no_floats
    )
    items = list(values) if keeps_type else values.tolist()
    converted = [None] * len(items)
    position = 0
    # A NaN is why the integers around it are floats, so it is the one to report.
    gaps = [index for index, item in enumerate(items) if isinstance(item, FLOATS) and item != item]
    try:
        for position in itertools.chain(gaps[:1], range(len(items))):
            converted[position] = converter.convert(items[position])
    except EcsError as error:
        raise in_row(error, field, series.first_row(position)) from None
    return converted


def _array_of(field: FieldLayout, values: list[Any]) -> NDArray[Any]:
    if field.kind.is_object:
        return object_array(values)
    return np.array([0 if value is None else value for value in values], field.dtype)


def _cast(field: FieldLayout, values: NDArray[Any]) -> NDArray[Any] | None:
    """Numbers as a native field's own type, or `None` unless all of them fit it."""
    kind = field.kind
    if values.dtype == kind.dtype or not len(values):
        return np.ascontiguousarray(values if len(values) else (), kind.dtype)
    if values.dtype.kind == "f" and kind.is_optional_entity:
        return _whole_floats(values)
    if values.dtype.kind not in ("biuf" if kind.is_float else "biu"):
        return None
    if not kind.is_float and not kind.holds(int(values.min()), int(values.max())):
        return None
    try:
        with np.errstate(all="ignore", over="raise"):
            return np.ascontiguousarray(values, kind.dtype)
    except FloatingPointError:
        return None


def _whole_floats(values: NDArray[Any]) -> NDArray[np.int64] | None:
    """The integers that floats stand for, with 0 for NaN, or `None` if one is not exact."""
    filled = np.where(np.isnan(values), 0, values)
    is_exact = (np.abs(filled) < exact_below(values.dtype)) & (filled == np.trunc(filled))
    return np.asarray(filled, np.int64) if is_exact.all() else None

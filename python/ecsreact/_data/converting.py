"""Turns what a program gives for a field into one checked value, or one for each row."""

import itertools
from collections.abc import Sequence, Sized
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import Schema
from .._errors import EcsError, EcsTypeError, EcsValueError
from .._schema.layout import FieldLayout
from .admitting import FLOATS, Admitted, admitted_by
from .cells import Cells, exact_below, in_row, is_left_alone
from .series import Series, is_missing_marker, is_table, objects, reader_of
from .times import as_times

_SEQUENCES = (list, tuple, np.ndarray)


def convert(schema: Schema, field: FieldLayout, value: Any, count: int) -> tuple[bool, Any]:
    """Check a field's new values. Say whether there is one for each row, and return them."""
    if field.storage == "object":
        return _for_objects(schema, field, value, count)
    if isinstance(value, (float, int, np.generic, str, bytes)):
        return False, _native_scalar(schema, field, value)
    if type(value) is not np.ndarray and hasattr(value, "__array__"):
        if (read := reader_of(value)) is None:
            value = np.asarray(value)
        elif shape := value.shape if isinstance(value, np.ndarray) else (len(value),):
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
    elif not isinstance(value, Sequence):
        return False, _native_scalar(schema, field, value)
    _check_shape(field, (length(value),), count)
    try:
        return True, [schema.coerce(field.index, item) for item in value]
    except EcsError:
        pass  # It may be a gap or a name. If not, the error needs its row.
    return True, _from_series(schema, field, Series(objects(value)))


def as_given(schema: Schema, field: FieldLayout, value: Any, count: int) -> tuple[bool, Any]:
    """`convert`, except that no object is exchanged for another."""
    if field.storage != "object":
        return convert(schema, field, value, count)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not isinstance(value, _SEQUENCES):
        return False, schema.coerce(field.index, value)
    _check_shape(field, (len(value),), count)
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = value.tolist()
    return True, [schema.coerce(field.index, item) for item in value]


def length(values: Sized) -> int:
    try:
        return len(values)
    except OverflowError:
        return 2**63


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
    return Cells(schema, field).convert(value)


def _for_objects(schema: Schema, field: FieldLayout, value: Any, count: int) -> tuple[bool, Any]:
    admitted = admitted_by(field)
    classes, kind = admitted.classes, type(value)
    if not isinstance(value, _SEQUENCES):
        is_admitted = kind in classes or object in classes or value is None
        if is_admitted or (admitted.includes(kind) and not is_missing_marker(value)):
            return False, schema.coerce(field.index, value)
        if is_table(value):
            raise EcsTypeError(f"{field.label} was given a whole table; give one of its columns")
        if (read := reader_of(value)) is None:
            return False, Cells(schema, field).convert(value)
        _check_shape(field, (len(value),), count)
        return True, _from_series(schema, field, read(value)).tolist()
    if object in classes:
        return as_given(schema, field, value, count)
    if isinstance(value, np.ndarray):
        if value.ndim == 0:
            return False, Cells(schema, field).convert(value[()])
        if value.ndim > 1:
            return as_given(schema, field, value, count)
    _check_shape(field, (len(value),), count)
    items = _plain_items(value, admitted) if isinstance(value, np.ndarray) else value
    if items is not None and _need_no_conversion(schema, admitted, items):
        return True, items
    if not isinstance(value, np.ndarray):
        # In a list, `None` is no gap but a value, which any object field takes by assignment too.
        if _need_no_conversion(schema, admitted, [item for item in value if item is not None]):
            return as_given(schema, field, value, count)
        value = objects(value)
    series = (reader_of(value) or Series)(value)
    return True, _from_series(schema, field, series).tolist()


def _plain_items(values: NDArray[Any], admitted: Admitted) -> list[Any] | None:
    """An array's values as Python objects, unless they are times that need a closer look."""
    if values.dtype.kind in "mM":
        return as_times(values, admitted.classes)
    items: list[Any] = values.tolist()
    return items


def _need_no_conversion(schema: Schema, admitted: Admitted, values: Sequence[Any]) -> bool:
    if admitted.classes.issuperset(map(type, values)):
        return True
    # A plain component takes nothing but its own class.
    return schema.layout.role != "plain" and all(
        is_left_alone(admitted, kind) for kind in set(map(type, values))
    )


def _from_series(schema: Schema, field: FieldLayout, series: Series) -> NDArray[Any]:
    """An array of the field's own type, with a value for each row."""
    values = _in_bulk(schema, field, series)
    if values is not None and series.codes is None:
        return values
    cells, gap = Cells(schema, field, series.zone), series.first_gap()
    if gap is not None:
        try:
            blank = _array_of(field, [cells.missing()])
        except EcsError as error:
            raise in_row(error, field, gap) from None
    if values is None:
        values = _array_of(field, _one_by_one(cells, field, series))
    if series.codes is None:
        return values
    if gap is not None:
        values = np.concatenate([values, blank])  # The code of a gap, -1, picks the last value.
    return values.take(series.codes)


def _in_bulk(schema: Schema, field: FieldLayout, series: Series) -> NDArray[Any] | None:
    """The converted values, unless one needs a closer look."""
    values, kind, admitted = series.values, series.values.dtype.kind, admitted_by(field)
    if field.storage != "object":
        return _cast(field, values)
    if kind == "f" and admitted.classes == {int, NoneType}:
        integers = _whole_floats(values)
        if integers is None:
            return None
        result: NDArray[Any] = integers.astype(object)
        result[np.isnan(values)] = None
        return result
    items = _plain_items(values, admitted) if series.zone is None else None
    if items is None or not _need_no_conversion(schema, admitted, items):
        return None
    return objects(items)


def _one_by_one(cells: Cells, field: FieldLayout, series: Series) -> list[Any]:
    values, kind = series.values, series.values.dtype.kind
    # `tolist()` would make ints of some times, and hide how few digits a short float has.
    keeps_type = kind in "mM" or (kind == "f" and admitted_by(field).integers_but_no_floats)
    items = list(values) if keeps_type else values.tolist()
    converted, position = [None] * len(items), 0
    # A NaN is why the integers around it are floats, so it is the one to report.
    gaps = [at for at, item in enumerate(items) if isinstance(item, FLOATS) and item != item]
    try:
        for position in itertools.chain(gaps[:1], range(len(items))):
            converted[position] = cells.convert(items[position])
    except EcsError as error:
        raise in_row(error, field, series.first_row(position)) from None
    return converted


def _array_of(field: FieldLayout, values: list[Any]) -> NDArray[Any]:
    if field.storage == "object":
        return objects(values)
    return np.array([0 if value is None else value for value in values], field.dtype)


def _cast(field: FieldLayout, values: NDArray[Any]) -> NDArray[Any] | None:
    """Numbers as a native field's own type, or `None` unless all of them fit it."""
    dtype, kind = field.dtype, values.dtype.kind
    if values.dtype == dtype or not len(values):
        return np.ascontiguousarray(values if len(values) else (), dtype)
    if kind == "f" and field.storage == "entity?":
        return _whole_floats(values)
    if kind not in ("biuf" if dtype.kind == "f" else "biu"):
        return None
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if int(values.min()) < low or int(values.max()) > high:
            return None
    try:
        with np.errstate(all="ignore", over="raise"):
            return np.ascontiguousarray(values, dtype)
    except FloatingPointError:
        return None


def _whole_floats(values: NDArray[Any]) -> NDArray[np.int64] | None:
    """The integers that floats stand for, with 0 for NaN, or `None` if one is not exact."""
    filled = np.where(np.isnan(values), 0, values)
    is_exact = (np.abs(filled) < exact_below(values.dtype)) & (filled == np.trunc(filled))
    return np.asarray(filled, np.int64) if is_exact.all() else None

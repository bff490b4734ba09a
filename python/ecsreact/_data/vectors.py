"""Turns what a program gives for a vector field into checked values for each of its axes."""

from typing import Any

import numpy as np

from .._checks import length
from .._core import Schema
from .._errors import EcsValueError
from .._schema.accepted_types import FLOATS
from .._schema.vectors import VectorLayout, is_sequence, vector_items
from .converting import convert
from .series import is_missing_marker, is_table, reader_of


def convert_vectors(
    schema: Schema, vector: VectorLayout, value: Any, count: int
) -> list[tuple[int, bool, Any]]:
    """For each axis: its index, whether it has a value for each row, and the values."""
    fields = [schema.layout.fields[index] for index in vector.axes]
    return [
        (field.index, *convert(schema, field, values, count))
        for field, values in zip(fields, _by_axis(schema, vector, value, count), strict=True)
    ]


def _by_axis(schema: Schema, vector: VectorLayout, value: Any, count: int) -> list[Any]:
    """A number for each axis if `value` is one vector, and otherwise a sequence for each."""
    width = len(vector.axes)
    if is_table(value):
        _check_shape(vector, value.shape, count)
        # Taken one by one, the columns keep their own types and their gaps.
        is_pandas = hasattr(value, "iloc")
        return [column for _, column in value.items()] if is_pandas else _columns_of(value)
    if not isinstance(value, np.ndarray) and hasattr(value, "__array__"):
        value = np.asarray(value) if reader_of(value) is None else _listed(value)
    if isinstance(value, np.ndarray) and value.ndim > 1:
        _check_shape(vector, value.shape, count)
        rows = np.asarray(value) if isinstance(value, np.matrix) else value
        return [rows[:, axis] for axis in range(width)]
    if not _has_rows(value, count):
        items = vector_items(value, width, vector.label)
        return [schema.coerce(index, item) for index, item in zip(vector.axes, items, strict=True)]
    _check_shape(vector, (length(value), width), count)
    vectors = [_row_items(vector, item, row) for row, item in enumerate(value)]
    return [[items[axis] for items in vectors] for axis in range(width)]


def _columns_of(table: Any) -> list[Any]:
    """The columns of a Polars or an Arrow table."""
    return list(table.get_columns() if hasattr(table, "get_columns") else table.columns)


def _listed(series: Any) -> list[Any]:
    """The values of a pandas, Polars or Arrow column, as Python objects."""
    return list(series.to_pylist() if hasattr(series, "to_pylist") else series)


def _has_rows(value: Any, count: int) -> bool:
    """Whether this is a sequence of vectors and gaps, as opposed to the numbers of one vector."""
    if not is_sequence(value) or isinstance(value, range):
        return False
    if isinstance(value, np.ndarray) and value.dtype != object:
        return len(value) == count == 0
    return any(map(is_sequence, value)) or all(map(_is_missing, value))


def _is_missing(value: Any) -> bool:
    return value is None or is_missing_marker(value)


def _row_items(vector: VectorLayout, value: Any, row: int) -> tuple[Any, ...]:
    """The items of one row's vector. A gap is a gap in each axis."""
    width = len(vector.axes)
    if isinstance(value, tuple) and len(value) == width:
        return value
    if _is_missing(value) or (isinstance(value, FLOATS) and value != value):
        return (None,) * width
    return vector_items(value, width, f"{vector.label} in row {row}")


def _check_shape(vector: VectorLayout, shape: tuple[int, ...], count: int) -> None:
    wanted = (count, len(vector.axes))
    if shape != wanted:
        raise EcsValueError(
            f"{vector.label} was given values of shape {shape}; "
            f"give the shape {wanted}, or one vector"
        )

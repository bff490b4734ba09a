"""An index as a table, with a row for each key: `Index.to_dict` and `Index.to_arrow`."""

import contextlib
import enum
import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._core import Index, Schema
from .._data.columns import require_pyarrow
from .._errors import EcsOverflowError, EcsTypeError, EcsValueError
from .._schema.kinds import FLOAT64, INT64, UINT64
from .._schema.layout import FieldLayout

if TYPE_CHECKING:
    import pyarrow  # type: ignore[import-untyped, import-not-found, unused-ignore]


@dataclass(frozen=True)
class _Column:
    values: NDArray[Any]
    field: FieldLayout | None = None
    """The field that the values are of, or for `sum` that they are sums of."""


def to_dict(index: Index[Any]) -> dict[str, NDArray[Any]]:
    """The body of `Index.to_dict`."""
    return {name: column.values for name, column in _table(index).items()}


def to_arrow(index: Index[Any]) -> "pyarrow.Table":
    """The body of `Index.to_arrow`."""
    require_pyarrow()
    from .._data import arrow_tables

    flat = {}
    for name, column in _table(index).items():
        values, field = column.values, column.field
        if field is None:
            flat[name] = _inferred_column(values)
        elif name != "sum":
            flat[name] = arrow_tables.field_column(field, values, None)
        elif values.dtype != object:
            flat[name] = arrow_tables.numbers(values)
        else:
            raise EcsOverflowError(
                f"a sum of {field.label} does not fit the 64 bits of an Arrow column; "
                "use to_dict(), which gives it exactly"
            )
    return arrow_tables.table(flat)


def _table(index: Index[Any]) -> dict[str, _Column]:
    keyed, summed = index._fields()
    # Lowest ids cost more to know, so they are asked for only if the keys leave the order open.
    for by_lowest_id in (False, True):
        keys, counts, sums = index._totals(by_lowest_id)
        table = _key_columns(keyed, keys) if keyed else {"key": _Column(_function_keys(keys))}
        order, is_strict = _ascending(keys, [column.values for column in table.values()])
        if is_strict:
            break
    table["count"] = _Column(np.array(counts, np.int64))
    if summed is not None:
        schema, number = summed
        field = schema.layout.fields[number]
        kind = FLOAT64 if field.kind.is_float else UINT64 if field.kind is UINT64 else INT64
        table["sum"] = _Column(_numbers_if_they_fit(sums, kind.dtype), field)
    return {name: _Column(column.values[order], column.field) for name, column in table.items()}


def _key_columns(keyed: list[tuple[Schema, int]], keys: list[Any]) -> dict[str, _Column]:
    """A column for each field of the keys, and so for each axis of a vector."""
    columns: dict[str, _Column] = {}
    for position, (schema, number) in enumerate(keyed):
        layout = schema.layout
        values = keys if len(keyed) == 1 else [key[position] for key in keys]
        if number < len(layout.fields):
            flat = {number: values}
        else:
            axes = layout.vectors[number - len(layout.fields)].axes
            flat = {axis: [vector[at] for vector in values] for at, axis in enumerate(axes)}
        for field_number, items in flat.items():
            field = layout.fields[field_number]
            name = f"{layout.cls.__name__}.{field.name}"
            if name in columns and columns[name].field is not field:
                raise EcsValueError(f"two indexed types give the name {name}; rename one")
            columns[name] = _Column(_field_array(field, items), field)
    return columns


def _field_array(field: FieldLayout, values: list[Any]) -> NDArray[Any]:
    """The array that a query would give for these values."""
    if field.kind.is_optional_entity:
        values = [entity or 0 for entity in values]
    array = np.fromiter(values, field.dtype, len(values))
    if field.kind.is_float:
        array[array == 0] = 0.0  # Both zeros are one key, whichever of them came first.
    return array


def _function_keys(keys: list[Any]) -> NDArray[Any]:
    """An array of numbers if the keys are all of one type of number, and otherwise of objects."""
    classes = set(map(type, keys))
    if classes in ({int}, {float}, {bool}):
        return _numbers_if_they_fit(keys, np.dtype(classes.pop()))
    return np.fromiter(keys, object, len(keys))


def _numbers_if_they_fit(numbers: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    try:
        return np.array(numbers, dtype)
    except OverflowError:
        return np.array(numbers, object)


def _ascending(keys: list[Any], columns: list[NDArray[Any]]) -> tuple[NDArray[np.intp], bool]:
    """The rows by ascending key, and whether the keys alone decide that. Ties keep their order."""
    if all(column.dtype != object for column in columns):
        has_nan = any(column.dtype.kind == "f" and np.isnan(column).any() for column in columns)
        return np.lexsort(columns[::-1]), not has_nan
    ranks = [_rank(key) for key in keys]
    with contextlib.suppress(TypeError):
        order = sorted(range(len(ranks)), key=ranks.__getitem__)
        ranks = [ranks[row] for row in order]
        return np.array(order, np.intp), all(map(operator.lt, ranks, ranks[1:]))
    return np.arange(len(keys)), False


def _rank(key: Any) -> tuple[Any, ...]:
    """What a key is sorted by: `None` comes first, NaN last, and a vector is a plain tuple."""
    if key is None:
        return (0,)
    if isinstance(key, float | np.floating) and key != key:
        return (2,)
    return 1, tuple(map(_rank, key)) if isinstance(key, tuple) else key


def _inferred_column(values: NDArray[Any]) -> "pyarrow.Array":
    """The column of values that have no annotation, such as a key function's results."""
    import pyarrow

    from .._data.arrow_forms import form_of

    if values.dtype != object:
        return pyarrow.array(values)
    keys = values.tolist()
    classes = {type(key) for key in keys if key is not None}
    if len(classes) == 1 and issubclass(cls := classes.pop(), enum.Enum):
        return form_of(cls).column(keys)
    try:
        return pyarrow.array(keys)
    except (OverflowError, UnicodeError, pyarrow.ArrowException) as error:
        raise EcsTypeError(
            f"the key function's results have no one Arrow type: {error}; "
            "index by fields, or use to_dict()"
        ) from None

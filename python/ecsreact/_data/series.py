"""Reads a pandas or Polars series, or an Arrow or masked array, as NumPy arrays.

None of those libraries is imported here: a program that has such a value has loaded its library.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Series:
    """A column's values, kept apart from its gaps so that no integer has to become a float."""

    values: NDArray[Any]
    """The values that the rows hold, in order of first use. A category is here once."""
    codes: NDArray[np.integer[Any]] | None = None
    """Each row's position in `values`, or -1 for a gap. `None` if `values` are just the rows."""
    zone: tzinfo | None = None
    """The zone of times, which `values` then holds in UTC."""

    def first_row(self, position: int) -> int:
        """The first row that holds `values[position]`."""
        return position if self.codes is None else int(np.argmax(self.codes == position))

    def first_gap(self) -> int | None:
        if self.codes is None or self.codes.min(initial=0) == 0:
            return None
        return self.first_row(-1)


Reader = Callable[[Any], Series]


def reader_of(value: object) -> Reader | None:
    """The function that reads this value, if it is a column of one of the libraries."""
    if hasattr(type(value), "__array__"):
        if _is_instance(value, "numpy.ma", "MaskedArray"):
            return _read_masked
        if _is_instance(value, "pandas", "Series", "Index"):
            return _read_pandas
        if _is_instance(value, "pandas.api.extensions", "ExtensionArray"):
            return _read_pandas
        if _is_instance(value, "polars", "Series"):
            return _read_polars
        if _is_instance(value, "pyarrow", "Array", "ChunkedArray"):
            return _read_arrow
    return None


def is_table(value: object) -> bool:
    """Whether this is a whole data frame, and not one of its columns."""
    return hasattr(type(value), "__array__") and (
        _is_instance(value, "pandas", "DataFrame")
        or _is_instance(value, "polars", "DataFrame")
        or _is_instance(value, "pyarrow", "Table", "RecordBatch")
    )


def is_missing_marker(value: object) -> bool:
    """Whether this is `NA`, `NaT` or `masked`, which stand for a gap wherever they are found."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    if isinstance(value, np.ndarray):
        return value is np.ma.masked
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def marker_classes() -> list[type]:
    """The classes of which a value may be a missing marker."""
    classes: list[type] = [np.datetime64, np.timedelta64]
    if (masked := sys.modules.get("numpy.ma")) is not None:
        classes.append(type(masked.masked))
    if (pandas := sys.modules.get("pandas")) is not None:
        classes += [type(pandas.NA), type(pandas.NaT)]
    return classes


def object_array(values: Any) -> NDArray[np.object_]:
    """A flat array of these items, even where they are lists."""
    return np.fromiter(values, object, len(values))


def _is_instance(value: object, module: str, *classes: str) -> bool:
    """Whether the value is of one of a library's classes, without importing the library."""
    library = sys.modules.get(module)
    return library is not None and any(
        isinstance(value, getattr(library, name)) for name in classes
    )


def _with_gaps(values: NDArray[Any], is_gap: NDArray[np.bool_]) -> Series:
    """Make a series from a mask of its gaps, and the values of the other rows."""
    if not is_gap.any():
        return Series(values)
    codes = np.full(len(is_gap), -1)
    codes[~is_gap] = np.arange(len(values))
    return Series(values, codes)


def _read_masked(array: Any) -> Series:
    if array.dtype.names:
        return Series(object_array(array.tolist()))
    is_gap = np.ma.getmaskarray(array)
    return _with_gaps(np.asarray(array)[~is_gap], is_gap)


def _read_pandas(column: Any) -> Series:
    pandas = sys.modules["pandas"]
    if isinstance(column, pandas.MultiIndex):
        return Series(column.to_numpy())
    array = getattr(column, "array", column)
    if type(array) is pandas.arrays.NumpyExtensionArray:
        return Series(np.asarray(array))  # Here NaN is a float like any other.
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return _read_arrow(array.__arrow_array__())
    if isinstance(array, pandas.Categorical):
        codes, used = array.factorize()
        return replace(_read_pandas(used.categories.take(used.codes)), codes=codes)
    is_gap = np.asarray(array.isna())
    present = array[~is_gap] if is_gap.any() else array
    zone = getattr(array.dtype, "tz", None)
    values = np.asarray(present if zone is None else present.tz_convert(None))
    return replace(_with_gaps(values, is_gap), zone=zone)


def _read_polars(series: Any) -> Series:
    polars = sys.modules["polars"]
    dtype = series.dtype
    present = series.drop_nulls() if series.null_count() else series
    if dtype in (polars.Categorical, polars.Enum):
        names = present.unique(maintain_order=True).to_list()
        codes = series.cast(polars.Enum(names)).to_physical().cast(polars.Int64).fill_null(-1)
        return Series(object_array(names), codes.to_numpy())
    is_number = dtype.is_float() or (dtype.is_integer() and "128" not in str(dtype))
    if is_number or dtype in (polars.Boolean, polars.Date, polars.Datetime, polars.Duration):
        values = present.to_numpy()
    else:
        values = object_array(present.to_list())
    result = (
        Series(values) if present is series else _with_gaps(values, series.is_null().to_numpy())
    )
    if getattr(dtype, "time_zone", None):
        return replace(result, zone=polars.Series([0]).cast(dtype).item().tzinfo)
    return result


def _read_arrow(array: Any) -> Series:
    arrow = sys.modules["pyarrow"]
    types = arrow.types
    if types.is_dictionary(array.type):
        # Each chunk has its own dictionary, which may hold nulls and values that no row uses.
        arrow_type = array.type.value_type
        arrow_type = arrow.large_string() if types.is_string_view(arrow_type) else arrow_type
        array = array.cast(arrow.dictionary(array.type.index_type, arrow_type)).cast(arrow_type)
    arrow_type = array.type
    if len(array) and (types.is_string(arrow_type) or types.is_large_string(arrow_type)):
        encoded = arrow.chunked_array(array.dictionary_encode()).combine_chunks()
        codes = encoded.indices.fill_null(-1).to_numpy()
        return Series(object_array(encoded.dictionary.to_pylist()), codes)
    is_time = (
        types.is_timestamp(arrow_type) or types.is_date(arrow_type) or types.is_duration(arrow_type)
    )
    if not (
        is_time
        or types.is_integer(arrow_type)
        or types.is_floating(arrow_type)
        or types.is_boolean(arrow_type)
    ):
        return Series(object_array(array.to_pylist()))
    if array.null_count:
        is_gap = np.asarray(array.is_null())
        result = _with_gaps(np.asarray(array.drop_null()), is_gap)
    else:
        result = Series(np.asarray(array))
    if getattr(arrow_type, "tz", None):
        return replace(
            result, zone=arrow.scalar(0, arrow.timestamp("s", arrow_type.tz)).as_py().tzinfo
        )
    return result

"""Builds the tables of `to_arrow()`. Importing this module imports pyarrow."""

import enum
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._errors import EcsError, EcsTypeError, EcsValueError
from .._schema.bases import ChangeKind
from .._schema.layout import FieldLayout
from .arrow_forms import NAMES, Form, form_of

Blanks = NDArray[np.bool_] | None
"""Which rows have no value. `None` stands for none of them."""


def table(columns: Mapping[str, pa.Array]) -> pa.Table:
    return pa.table(dict(columns))


def numbers(values: NDArray[Any], blanks: Blanks = None) -> pa.Array:
    """The column of an array of numbers, whose memory it may share."""
    return pa.array(values, mask=blanks)


def change_kinds(values: NDArray[Any]) -> pa.Array:
    return _member_names(ChangeKind, values, None, "kind")


def field_column(field: FieldLayout, values: NDArray[Any], blanks: Blanks) -> pa.Array:
    """The column of one field, whose type depends on nothing but the annotation."""
    if field.kind.is_object:
        return _objects(field, values.tolist() if blanks is None else _with_none(values, blanks))
    if field.kind.is_enum:
        return _member_names(field.annotation, values, blanks, field.label)
    if field.kind.is_optional_entity:
        return numbers(values, values == 0 if blanks is None else (values == 0) | blanks)
    return numbers(values, blanks)


def _with_none(values: NDArray[Any], blanks: NDArray[np.bool_]) -> list[Any]:
    return [None if is_blank else value for value, is_blank in zip(values, blanks, strict=True)]


def _member_names(
    cls: type[enum.IntEnum], values: NDArray[Any], blanks: Blanks, label: str
) -> pa.Array:
    """The names of the members that an array of numbers stands for."""
    members = list(cls)
    member_values = np.array(members, np.int64)
    ascending = member_values.argsort()
    nearest = member_values[ascending].searchsorted(values).clip(max=len(members) - 1)
    positions = ascending[nearest]
    is_stray = member_values[positions] != values
    if blanks is not None:
        is_stray &= ~blanks
    if is_stray.any():
        row = int(is_stray.argmax())
        raise EcsValueError(
            f"{label} in row {row} is {values[row]}, which is no member of {cls.__name__}; "
            "store a member there"
        )
    names = pa.array([member.name for member in members], NAMES.value_type)
    indices = pa.array(positions, NAMES.index_type, mask=blanks)
    return pa.DictionaryArray.from_arrays(indices, names)


def _objects(field: FieldLayout, values: list[Any]) -> pa.Array:
    try:
        form = form_of(field.annotation)
    except EcsTypeError as error:
        raise EcsTypeError(
            f"{field.label} cannot be an Arrow column: {error}; "
            "annotate it with a type that has one, or use to_dict()"
        ) from None
    try:
        return form.column(values)
    except _CONVERSION_ERRORS:
        _refuse_first_misfit(field, form, values)
        raise


# Besides the forms' own refusals, pyarrow's: an integer too large, or text that is not Unicode.
_CONVERSION_ERRORS = (EcsError, OverflowError, UnicodeError, pa.ArrowInvalid, pa.ArrowTypeError)


def _refuse_first_misfit(field: FieldLayout, form: Form, values: list[Any]) -> None:
    """Find the row for which the whole column was refused, by halving it."""
    start, end = 0, len(values)
    while start < end:
        middle = (start + end + 1) // 2
        try:
            form.column(values[start:middle])
        except _CONVERSION_ERRORS as error:
            if middle - start == 1:
                refusal = EcsTypeError if isinstance(error, TypeError) else EcsValueError
                raise refusal(
                    f"{field.label} in row {start} does not fit the Arrow type {form.type}: "
                    f"{error}; correct the value or the annotation, or use to_dict()"
                ) from None
            end = middle
        else:
            start = middle

"""Turns the arrays and sequences that programs give into what the core copies."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import Schema, can_hold
from ._errors import EcsMemoryError, EcsOverflowError, EcsTypeError, EcsValueError, shown
from ._layout import FieldLayout, component_schema


class Arrays:
    """The result of `arrays()`."""

    __slots__ = ("_cls", "_given", "_schema")
    __ecs_not_a_component__ = "arrays() is for spawn_batch() and set_batch(); pass an instance here"

    def __init__(self, cls: type, given: Mapping[str, Any]) -> None:
        self._cls, self._schema = cls, component_schema(cls, "arrays()")
        self._given = [(self._schema.layout.field(name), value) for name, value in given.items()]

    def _convert(self, count: int) -> list[tuple[int, bool, Any]]:
        schema = self._schema
        return [
            (field.index, *convert(schema, field, value, count)) for field, value in self._given
        ]

    def __repr__(self) -> str:
        given = "".join(f", {field.name}={shown(value)}" for field, value in self._given)
        return f"arrays({self._cls.__name__}{given})"


def arrays(type: type, /, **fields: Any) -> Arrays:
    """Give each entity of a batch its own values: an array or a sequence for each field named.

    A scalar goes to every row. Fields not named keep their values, or take their defaults where
    the component is new.
    """
    return Arrays(type, fields)


def convert(schema: Schema, field: FieldLayout, value: Any, count: int) -> tuple[bool, Any]:
    """Check a field's new values. Say whether there is one for each row, and return them."""
    is_object = field.storage == "object"
    if not is_object and hasattr(value, "__array__") and not isinstance(value, np.generic):
        value = np.asarray(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    several = list | tuple if is_object else Sequence
    if not isinstance(value, np.ndarray | several) or isinstance(value, str | bytes):
        return False, schema.coerce(field.index, value)
    shape = value.shape if isinstance(value, np.ndarray) and not is_object else (_len(value),)
    if shape != (count,):
        raise EcsValueError(
            f"{field.label} was given values of shape {shape}; "
            f"give {count} in one dimension, or a scalar"
        )
    if isinstance(value, np.ndarray) and not is_object and value.dtype != object:
        return True, _cast(field, value)
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = value.tolist()
    return True, [schema.coerce(field.index, item) for item in value]


def _len(values: Sized) -> int:
    try:
        return len(values)
    except OverflowError:
        return 2**63


def _cast(field: FieldLayout, values: NDArray[Any]) -> NDArray[Any]:
    dtype = field.dtype
    if values.dtype == dtype or not len(values):
        return np.ascontiguousarray(values if len(values) else (), dtype)
    if values.dtype.kind not in ("biuf" if dtype.kind == "f" else "biu"):
        wanted = "real numbers" if dtype.kind == "f" else "integers"
        raise EcsTypeError(
            f"{field.label} takes {wanted}, not an array of {values.dtype}; "
            "convert it with astype()"
        )
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        for extreme in int(values.min()), int(values.max()):
            if not low <= extreme <= high:
                raise EcsOverflowError(
                    f"{extreme} is out of range for {field.label}; give {low} to {high}"
                )
    try:
        with np.errstate(all="ignore", over="raise"):
            return np.ascontiguousarray(values, dtype)
    except FloatingPointError:
        raise EcsOverflowError(f"a value is too large for {field.label}, a {dtype}") from None


def id_sequence(ids: Any) -> Any:
    """Ids as a contiguous `int64` array, or as a list of which the core checks each."""
    if hasattr(ids, "__array__"):
        ids = np.asarray(ids)
        if ids.ndim != 1:
            error = EcsValueError if ids.ndim else EcsTypeError
            raise error(f"ids have shape {ids.shape}; give them in one dimension")
        if ids.dtype.kind not in "iuO" and len(ids):
            raise EcsTypeError(
                f"ids are integers, not an array of {ids.dtype}; to apply a mask, use ids[mask]"
            )
    elif not isinstance(ids, Sized) or isinstance(ids, str | bytes | bytearray):
        raise EcsTypeError(f"ids are an integer array or a sequence of ints, not {shown(ids)}")
    is_native = isinstance(ids, np.ndarray) and ids.dtype != object
    if not can_hold(min(_len(ids) * (16 if is_native else 48), 2**62)):
        raise EcsMemoryError(f"{_len(ids)} ids need more memory than is free; pass fewer at a time")
    return np.ascontiguousarray(ids, np.int64) if is_native else list(ids)

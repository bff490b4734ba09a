"""The native number types, and the conversion of numbers that are not plain ints and floats."""

import math
import operator
from dataclasses import dataclass
from typing import Annotated, Any, NewType, TypeAlias

import numpy as np

from ._errors import EcsOverflowError, EcsTypeError, EcsValueError, shown

Entity = NewType("Entity", int)
"""An entity's id: a plain `int` above 0 and below 2**53."""


@dataclass(frozen=True)
class Stored:
    """Marks an annotation with the NumPy type that its field is stored as."""

    dtype: str


f32: TypeAlias = Annotated[float, Stored("float32")]
i8: TypeAlias = Annotated[int, Stored("int8")]
i16: TypeAlias = Annotated[int, Stored("int16")]
i32: TypeAlias = Annotated[int, Stored("int32")]
u8: TypeAlias = Annotated[int, Stored("uint8")]
u16: TypeAlias = Annotated[int, Stored("uint16")]
u32: TypeAlias = Annotated[int, Stored("uint32")]
u64: TypeAlias = Annotated[int, Stored("uint64")]


def _scalar(value: Any) -> Any:
    return value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value


def index_or_none(value: Any) -> int | None:
    """The int that a value stands for, if it is an integer of any class."""
    value = _scalar(value)
    if isinstance(value, np.ndarray | np.timedelta64) or not hasattr(type(value), "__index__"):
        return None
    return operator.index(value)


def as_integer(value: Any, label: str) -> int:
    value = _scalar(value)
    integer = int(value) if isinstance(value, np.bool_) else index_or_none(value)
    if integer is None:
        remedy = "; round it with int() first" if isinstance(value, float | np.floating) else ""
        raise EcsTypeError(f"{label} takes an integer, not {shown(value)}{remedy}")
    return integer


def as_float(value: Any, label: str) -> float:
    value = _scalar(value)
    if isinstance(value, np.ndarray) and value is np.ma.masked:
        return math.nan
    if isinstance(value, np.generic | np.ndarray):
        is_real = value.ndim == 0 and value.dtype.kind in "biuf"
    else:
        is_real = hasattr(type(value), "__float__") or hasattr(type(value), "__index__")
    if not is_real:
        raise EcsTypeError(f"{label} takes a real number, not {shown(value)}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if math.isinf(number) and value != number:
        raise EcsOverflowError(f"{shown(value)} is too large for {label}, a float")
    return number


def as_seconds(value: object, label: str) -> float:
    seconds = as_float(value, label)
    if not seconds >= 0:
        raise EcsValueError(f"{label} is {seconds}; give 0 or more seconds")
    return seconds


def as_count(value: object, label: str, least: int = 0) -> int:
    """An integer option. One too large for the core is as good as no limit."""
    if isinstance(value, bool):
        raise EcsTypeError(f"{label} takes an integer, not {value}")
    count = as_integer(value, label)
    if count < least:
        raise EcsValueError(f"{label} is {shown(count)}; give {least} or more")
    return min(count, 2**62)

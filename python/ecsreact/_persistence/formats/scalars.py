"""The parts that are stored for NumPy arrays, and for scalars that MessagePack has no type for."""

import datetime
import functools
import math
import re
import struct
import sys
import zoneinfo
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..._core import IVec2, IVec3, Vec2, Vec3
from ..._errors import shown

TEXTUAL: tuple[type, ...] = (
    datetime.datetime, datetime.date, datetime.time, datetime.timedelta, Decimal, UUID,
)  # fmt: skip
"""The classes that msgspec writes as text."""

VECTORS: dict[type, int] = {Vec2: 2, Vec3: 3, IVec2: 2, IVec3: 3}
"""The number of axes of each vector class. Though they are tuples, they are stored as leaves."""

# Only what `dtype.str` gives: NumPy's parser takes much more, and "<M8[s/0]" crashes it.
_DTYPE = re.compile(r"[<|]([biufcSU][0-9]+|[mM]8(\[([1-9][0-9]*)?[A-Za-z]+\])?)")
_MICROSECOND = datetime.timedelta(microseconds=1)
_bits = struct.Struct("<dd").pack


def is_scalar(cls: type) -> bool:
    """Whether `scalar_parts` takes instances of this class."""
    return cls in _ENCODINGS or issubclass(cls, np.generic)


def exact_key(value: Any) -> Any:
    """Two values of one class have equal keys only if nothing but identity tells them apart."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, float | complex):
        return _bits(value.real, value.imag)
    if type(value) in VECTORS:
        return tuple(map(exact_key, value))
    if isinstance(value, Decimal):
        return value.as_tuple()
    if isinstance(value, datetime.datetime | datetime.time):
        return value.replace(tzinfo=None), value.fold, repr(value.tzinfo)
    return value


def array_parts(array: NDArray[Any]) -> tuple[str, tuple[int, ...], bytes]:
    if array.dtype.kind not in "biufcmMSU":
        raise TypeError(f"there is no encoding for {shown(array)}")
    dtype = array.dtype.newbyteorder("<")
    return dtype.str, array.shape, array.astype(dtype, copy=False).tobytes()


def array_from(name: str, shape: list[int], content: bytes) -> NDArray[Any]:
    dtype = np.dtype(name) if _DTYPE.fullmatch(name) and len(shape) <= 64 else None
    if dtype is None or math.prod(shape) * dtype.itemsize != len(content):
        raise ValueError("an array is damaged")
    if dtype.kind == "U" and (np.frombuffer(content, "<u4") > sys.maxunicode).any():
        raise ValueError("an array's text is not Unicode")
    return np.frombuffer(content, dtype).reshape(shape).copy()


def scalar_parts(value: Any) -> list[Any]:
    """A name in `READERS`, followed by the arguments from which that reader makes the value."""
    if isinstance(value, np.generic):
        name = "numpy"
        dtype, _, content = array_parts(np.asarray(value))
        parts = [dtype, content]
    else:
        name = type(value).__name__
        parts = _ENCODINGS[type(value)].write(value)
    again = READERS[name](*parts)
    if type(again) is not type(value) or exact_key(again) != exact_key(value):
        raise ValueError(f"{shown(value)} would load as {shown(again)}")
    return [name, *parts]


def _time_parts(value: datetime.datetime | datetime.time) -> list[Any]:
    zone: Any = value.tzinfo
    if type(zone) is datetime.timezone:
        offset, *name = zone.__getinitargs__()  # type: ignore[attr-defined]
        zone = [offset // _MICROSECOND, *name]
    elif type(zone) is zoneinfo.ZoneInfo and zone.key is not None:
        zone = zone.key
    elif zone is not None:
        raise TypeError(f"its zone {shown(zone)} is no datetime.timezone, or ZoneInfo with a key")
    return [value.replace(tzinfo=None).isoformat(), value.fold, zone]


def _time_from(cls: Any, text: str, fold: int, zone: Any) -> Any:
    if isinstance(zone, str):
        try:
            zone = zoneinfo.ZoneInfo(zone)
        except (KeyError, OSError, ImportError):
            raise ValueError(f"there is no time zone {shown(zone)}; install tzdata") from None
    elif zone is not None:
        offset, *name = zone
        zone = datetime.timezone(offset * _MICROSECOND, *name)
    return cls.fromisoformat(text).replace(fold=fold, tzinfo=zone)


class _Encoding(NamedTuple):
    write: Callable[[Any], list[Any]]
    """Gives the parts of a value."""
    read: Callable[..., Any]
    """Makes the value from its parts."""


def _as_text(cls: type) -> _Encoding:
    return _Encoding(
        lambda value: [msgspec.to_builtins(value)], lambda text: msgspec.convert(text, cls)
    )


def _as_vector(cls: type) -> _Encoding:
    return _Encoding(list, lambda *items: cls(items))


_ENCODINGS: dict[type, _Encoding] = {
    **{cls: _as_vector(cls) for cls in VECTORS},
    **{cls: _as_text(cls) for cls in TEXTUAL},
    datetime.datetime: _Encoding(_time_parts, functools.partial(_time_from, datetime.datetime)),
    datetime.time: _Encoding(_time_parts, functools.partial(_time_from, datetime.time)),
    int: _Encoding(lambda value: [hex(value)], lambda text: int(text, 16)),
    complex: _Encoding(lambda value: [value.real, value.imag], complex),
    bytearray: _Encoding(lambda value: [bytes(value)], lambda data: bytearray(memoryview(data))),
    msgspec.UnsetType: _Encoding(lambda value: [], lambda: msgspec.UNSET),
}

READERS: dict[str, Callable[..., Any]] = {
    **{cls.__name__: encoding.read for cls, encoding in _ENCODINGS.items()},
    "numpy": lambda dtype, content: array_from(dtype, [], content)[()],
}
"""What makes a scalar from its parts, by the name that is stored with them."""

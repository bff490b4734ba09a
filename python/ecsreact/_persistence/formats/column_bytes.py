"""Turns columns of ids and values into the bytes that a record holds, and back."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from . import messagepack
from .damage import damaged, printable
from .records import FieldInfo, Ids, TypeInfo

_BYTE = np.dtype(np.uint8)
_ID = np.dtype("<i8")


def as_bytes(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).view(_BYTE).data


def as_ids(data: memoryview, count: int | None = None) -> Ids:
    """Views bytes as ids. If `count` is given, there must be that many."""
    if len(data) % 8 or count not in (None, len(data) // 8):
        raise damaged("a list of ids has the wrong length")
    return np.frombuffer(data, _ID)


def split(info: TypeInfo, columns: list[memoryview], count: int) -> list[NDArray[Any]]:
    """A type's columns as arrays of `count` values. Objects stay encoded, each a `msgspec.Raw`."""
    if len(columns) != len(info.fields):
        raise damaged(f"{printable(info.name)} has the wrong number of columns")
    arrays = []
    for field, data in zip(info.fields, columns, strict=True):
        if field.kind.is_object:
            arrays.append(np.fromiter(messagepack.decode(data, list[msgspec.Raw]), object))
        else:
            arrays.append(native(info, field, data, count))
        check_count(info, field, len(arrays[-1]), count)
    return arrays


def native(info: TypeInfo, field: FieldInfo, data: memoryview, count: int) -> NDArray[Any]:
    """Views the bytes of a field that holds no objects as `count` values."""
    check_count(info, field, len(data), count * field.dtype.itemsize)
    return np.frombuffer(data, field.dtype)


def check_count(info: TypeInfo, field: FieldInfo, found: int, count: int) -> None:
    if found != count:
        raise damaged(f"{printable(f'{info.name}.{field.name}')} has the wrong number of values")


def join(arrays: list[NDArray[Any]]) -> list[memoryview]:
    """The reverse of `split`."""
    return [
        memoryview(messagepack.encode(array.tolist())) if array.dtype == object else as_bytes(array)
        for array in arrays
    ]

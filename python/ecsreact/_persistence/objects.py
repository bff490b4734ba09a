"""Encodes a field of objects by its annotation, with msgspec."""

import contextlib
import copy
import functools
import math
import re
import sys
import types
import typing
from collections import Counter, OrderedDict, deque
from collections.abc import Sequence
from enum import Enum
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from .._errors import EcsTypeError, EcsValueError, FormatError, shown
from . import format

MAX_DEPTH = 200
_ARRAY = 1  # The MessagePack extension type of a NumPy array.
# Only what `dtype.str` gives: NumPy's parser takes much more, and "<M8[s/0]" crashes it.
_DTYPE = re.compile(r"[<|]([biufcSU][0-9]+|[mM]8(\[([1-9][0-9]*)?[A-Za-z]+\])?)")
_REMEDY = "annotate it exactly, or register the type with encode= and decode="


class _EnumByValue(type):
    """Stands for an enum in an annotation. msgspec reads only those of all `str` or all `int`."""

    enum: type[Enum]
    by_encoding: dict[bytes, Enum]

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.enum)


@functools.lru_cache(maxsize=1024)
def _stand_in(enum: type[Enum]) -> type:
    members = {_encoder.encode(own): own for own in enum}
    return _EnumByValue(enum.__name__, (), {"enum": enum, "by_encoding": members})


def _readable(annotation: Any) -> Any:
    """The annotation, with a stand-in for each enum that needs one."""
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        is_plain = {type(member.value) for member in annotation} in ({str}, {int})
        return annotation if is_plain else _stand_in(annotation)
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    readable = tuple(map(_readable, parts))
    if readable == parts:
        return annotation
    generic: Any = typing.Union if origin is types.UnionType else origin
    return generic[readable]


def _lower(value: Any) -> Any:
    if type(value) is deque:
        return {"items": list(value), "maxlen": value.maxlen}
    if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
        return value.item()
    if type(value) is not np.ndarray or value.dtype.kind not in "biufcmMSU":
        raise TypeError(f"there is no encoding for {shown(value)}")
    dtype = value.dtype.newbyteorder("<")
    parts = dtype.str, value.shape, value.astype(dtype, copy=False).tobytes()
    return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode(parts))


def _extension(code: int, data: memoryview) -> NDArray[Any]:
    name, shape, content = format.decode(data, tuple[str, list[format.Count], bytes], "an array")
    is_plain = _DTYPE.fullmatch(name)
    dtype = np.dtype(name) if code == _ARRAY and is_plain and len(shape) <= 64 else None
    if dtype is None or math.prod(shape) * dtype.itemsize != len(content):
        raise ValueError("an array is damaged")
    if dtype.kind == "U" and (np.frombuffer(content, "<u4") > sys.maxunicode).any():
        raise ValueError("an array's text is not Unicode")
    return np.frombuffer(content, dtype).reshape(shape).copy()


def _lift(kind: Any, value: Any) -> Any:
    cls, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if isinstance(cls, _EnumByValue):
        if (member := cls.by_encoding.get(_encoder.encode(value))) is None:
            raise ValueError(f"{shown(value)} is not a value of {cls.__name__}")
        return member
    if cls is deque and isinstance(value, dict):
        items = _typed(value.get("items"), types.GenericAlias(list, parts or Any))
        return deque(items, value.get("maxlen"))
    if cls in (OrderedDict, Counter):
        return cls(_typed(value, types.GenericAlias(dict, (*parts, Any, Any)[:2])))
    if (
        isinstance(cls, type)
        and issubclass(cls, np.generic)
        and isinstance(value, int | float | str | bytes)
    ):
        return cls(value)
    if not isinstance(value, cls):
        raise TypeError(f"expected {getattr(cls, '__name__', cls)}, got {type(value).__name__}")
    return value


_encoder = msgspec.msgpack.Encoder(enc_hook=_lower)


def _typed(value: Any, kind: Any) -> Any:
    data = _encoder.encode(value)
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_lift, ext_hook=_extension)


def untyped(data: memoryview | bytes, what: str = "a value") -> Any:
    """Decode to built-in values and NumPy arrays."""
    return format.decode(data, Any, what, ext_hook=_extension)


class ObjectColumn:
    """The encoding of one field. With `is_exact`, values must come back as the types they were."""

    def __init__(self, label: str, annotation: Any, *, is_exact: bool = True) -> None:
        self._label, self._is_exact = label, is_exact
        try:
            annotation = _readable(annotation)
            self._kind = types.GenericAlias(list, annotation)
            msgspec.msgpack.Decoder(self._kind, dec_hook=_lift)
            described = repr(msgspec.inspect.type_info(annotation))
        except (TypeError, NameError, ValueError) as error:
            raise EcsTypeError(
                f"{label} cannot be saved by its annotation ({error}); {_REMEDY}"
            ) from None
        self._is_flat = annotation in (str, bytes)
        self._is_loose = "AnyType" in described or "CustomType" in described
        self._has_classes = "DataclassType" in described
        self._is_ordered = "OrderedDict" in described

    def encode(self, values: Sequence[Any]) -> memoryview:
        """Refuses what would not load again as it is."""
        try:
            if not self._is_flat:
                _check_depth(values)
            # msgspec writes an OrderedDict in the order of insertion, which a copy makes current.
            data = memoryview(
                _encoder.encode(copy.deepcopy(values) if self._is_ordered else values)
            )
            again = self._read(data)
            if self._is_exact and not (self._is_flat and again == values):
                _check_alike(values, again, self._is_loose)
        except (
            FormatError,
            TypeError,
            ValueError,
            OverflowError,
            RecursionError,
            msgspec.EncodeError,
        ) as error:
            raise EcsValueError(
                f"{self._label} holds a value that cannot be saved ({error}); {_REMEDY}"
            ) from None
        return data

    def _read(self, data: memoryview) -> list[Any]:
        values: list[Any] = format.decode(
            data, self._kind, self._label, dec_hook=_lift, ext_hook=_extension
        )
        return values

    def decode(self, data: memoryview) -> list[Any]:
        values = self._read(data)
        if self._is_loose or self._has_classes:
            try:
                _check_depth(values)
            except ValueError as error:
                raise FormatError(f"{self._label} cannot be read: {error}") from None
        # msgspec passes over the fields that a class lacks, which would lose them in silence.
        if self._has_classes and _encoder.encode(values) != data and (lost := _lost(data, values)):
            raise FormatError(
                f"{self._label} holds {format.printable(lost)}, and that class has no such field; "
                "raise the codec's version= and give a migrate="
            )
        return values

    def convert(self, value: Any) -> Any:
        """A value of the field's type, from one that may be made of built-in types."""
        return self.decode(memoryview(_encoder.encode([value])))[0]


@functools.lru_cache(maxsize=1024)
def _attributes(cls: type) -> tuple[str, ...]:
    fields = getattr(cls, "__dataclass_fields__", {})
    return tuple(fields or getattr(cls, "__struct_fields__", ()))


def _children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset | deque):
        return list(value)
    cls: Any = type(value)
    return [getattr(value, name, None) for name in _attributes(cls)]


def _lost(data: memoryview, values: list[Any]) -> str | None:
    """A saved field of a nested class that `values` lacks."""
    pairs: list[tuple[Any, Any]] = []
    # A dict that is keyed by instances has no untyped form.
    with contextlib.suppress(FormatError):
        pairs.append((untyped(data), values))
    while pairs:
        saved, value = pairs.pop()
        cls: Any = type(value)
        if isinstance(saved, dict) and (names := _attributes(cls)):
            for name, part in saved.items():
                if name not in names:
                    return f"{cls.__name__}.{name}"
                pairs.append((part, getattr(value, name, None)))
        elif isinstance(value, dict | list | tuple):
            pairs.extend(zip(_children(saved), _children(value), strict=False))
    return None


_LEAVES = frozenset({int, float, str, bytes, bool, type(None)})


def _check_depth(values: Sequence[Any]) -> None:
    level = list(values)
    for _ in range(MAX_DEPTH + 1):
        inner = {id(value): value for value in level if type(value) not in _LEAVES}
        level = [child for value in inner.values() for child in _children(value)]
        if not level:
            return
    raise ValueError(f"it is nested over {MAX_DEPTH} deep, or contains itself")


def _check_alike(values: Sequence[Any], again: Sequence[Any], is_loose: bool) -> None:
    """An annotation may turn a list into a tuple, but must not lose a class or leave one open."""
    pairs = list(zip(values, again, strict=True))
    while pairs:
        before, after = pairs.pop()
        if type(before) in _LEAVES or isinstance(before, np.generic):
            continue
        cls: Any = type(before)
        is_special = isinstance(before, dict) or (isinstance(before, Enum) and before != after)
        if cls is not type(after) and (is_loose or is_special or _attributes(cls)):
            raise TypeError(f"a {cls.__name__} would load as a {type(after).__name__}")
        if isinstance(before, set | frozenset):
            if is_loose and before != after:
                raise TypeError("the members of a set would load as other values")
        else:
            pairs.extend(zip(_children(before), _children(after), strict=False))

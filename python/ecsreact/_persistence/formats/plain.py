"""Plain data, as `migrate=` and the inspector see it: values with no classes of the program's.

An enum's member is its value, a dataclass a dict, and a tuple, named or not, a list.
"""

import functools
from collections import deque
from collections.abc import Callable, Sequence
from enum import Enum, Flag
from typing import Any

import msgspec
import numpy as np

from ..._errors import shown
from ..saving import classes
from . import tags
from .format import encoded
from .tags import Choice, Classed, Key, Member, Named, Scalar

_NATIVE = frozenset({type(None), bool, int, float, str, bytes})


class _Remembering:
    """Plain data that gets its tag back if a migration hands it on, and so is matched by name."""

    retag: Callable[[Any], Any]


_REMEMBERING: dict[type, type] = {
    cls: type(cls.__name__, (cls, _Remembering), {}) for cls in (int, float, str, bytes, list, dict)
}


def _remembering(data: Any, retag: Callable[[Any], Any]) -> Any:
    if type(data) not in _REMEMBERING:
        return data
    data = _REMEMBERING[type(data)](data)
    data.retag = retag
    return data


def remembers(data: Any) -> bool:
    return isinstance(data, _Remembering)


class Presenter:
    """Turns forms into plain data.

    Args:
        named: For a migration, the enums and named tuples of the class as it is now. What one of
            them would misread, by value or by position, remembers its names.
    """

    def __init__(self, named: Sequence[Any] | None = None) -> None:
        self._remembers = named is not None
        self._enums = [cls for cls in named or () if issubclass(cls, Enum)]
        self._orders = [classes.field_names(cls) for cls in named or ()]
        self._has_moved = functools.cache(self._is_misread)

    def present(self, form: Any, *, is_key: bool = False) -> Any:
        if type(form) in _NATIVE:
            return form
        match form:
            case list() | tuple():
                items = [self.present(item, is_key=is_key) for item in form]
                return tuple(items) if is_key else items
            case dict():
                data = {self.present(k, is_key=True): self.present(v) for k, v in form.items()}
                if len(data) < len(form):
                    raise ValueError("two keys of a dict are one without their classes")
                return data
            case Key():
                return self.present(form.form, is_key=True)
            case Member():
                data = self.present(form.value, is_key=is_key)
                return _remembering(data, lambda _: form) if self._has_moved(form) else data
            case Named():
                data = self.present(list(form.fields.values()), is_key=is_key)
                if not self._remembers or tuple(form.fields) in self._orders:
                    return data
                return _remembering(data, functools.partial(_named_again, list(form.fields)))
            case Classed():
                data = self.present(form.content, is_key=is_key)
                return self._remembered(data, functools.partial(Classed, form.cls))
            case Choice():
                data = self.present(form.form, is_key=is_key)
                return self._remembered(data, functools.partial(Choice, form.label))
        return form

    def _remembered(self, data: Any, retag: Callable[[Any], Any]) -> Any:
        return _remembering(data, retag) if self._remembers else data

    def _is_misread(self, saved: Member) -> bool:
        value = tags.encode(saved.value)
        for cls in self._enums:
            if isinstance(saved.name, list):
                if issubclass(cls, Flag) and _flag_names(cls, saved.value) != set(saved.name):
                    return True
                continue
            for name, member in cls.__members__.items():
                is_equal = tags.encode(member_tag(member).value) == value
                if is_equal != (name == saved.name) and saved.name in (name, member.name):
                    return True
                if is_equal and saved.name not in cls.__members__:
                    return True
        return False


def _named_again(names: list[str], items: list[Any]) -> Any:
    # A migration that adds or drops an item has put them in the order that it means.
    return Named(dict(zip(names, items, strict=True))) if len(items) == len(names) else items


def _flag_names(cls: Any, bits: Any) -> set[str | int]:
    return set(_flag_parts(cls, bits)) if isinstance(bits, int) else set()


def _flag_parts(cls: Any, bits: int) -> list[str | int]:
    """The names that make up a flag, of single bits if it can, and then the bits that are left."""
    parts: list[str | int] = []
    for member in [*cls, *cls.__members__.values()]:
        if member.value > 0 and bits & member.value == member.value:
            parts.append(member.name)
            bits &= ~member.value
    return [*parts, bits] if bits else parts


def member_tag(member: Enum) -> Member:
    name = _flag_parts(type(member), member.value) if isinstance(member, Flag) else member.name
    try:
        return Member(name, tags.decode(lowered(member.value)))
    except tags.ERRORS:
        # Its name is enough to load it.
        return Member(name, None)


def _lower(value: Any) -> Any:
    if type(value) is deque:
        return {"items": list(value), "maxlen": value.maxlen}
    if isinstance(value, np.generic) and value.dtype.char in "?bBhHiIlLqQefdSU":
        return value.item()
    if type(value) is not np.ndarray:
        raise TypeError(f"there is no encoding for {shown(value)}")
    return msgspec.Raw(tags.encode(value))


_encoder = msgspec.msgpack.Encoder(enc_hook=_lower)


def lowered(value: object) -> bytes:
    return bytes(encoded(value, _encoder))


"""Encodes a value as plain data, which loses its classes."""


def form_of(data: Any) -> Any:
    """The form of what a migration returned: plain data, which may have instances in it."""
    cls: Any = type(data)
    if cls in _NATIVE:
        return Scalar(data) if cls is int and not -(2**63) <= data < 2**64 else data
    if remembers(data):
        return data.retag(form_of(cls.__base__(data)))
    if isinstance(data, Enum):
        return member_tag(data)
    if tags.is_scalar(cls):
        return Scalar(data)
    if (names := classes.field_names(cls)) is not None:
        keys = getattr(cls, "__struct_encode_fields__", names)
        fields = {key: form_of(getattr(data, n)) for key, n in zip(keys, names, strict=True)}
        return Named(fields) if classes.is_named_tuple(cls) else Choice(cls.__name__, fields)
    if isinstance(data, dict):
        return {tags.as_key(form_of(key)): form_of(value) for key, value in data.items()}
    if isinstance(data, tags.SEQUENCES):
        return list(map(form_of, data))  # type: ignore[call-overload]
    if cls is deque:
        return form_of(_lower(data))
    return data

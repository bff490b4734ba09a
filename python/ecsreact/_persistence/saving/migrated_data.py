"""The plain data that a `migrate=` is given, and the form of what it returns.

Plain data has no names for an enum's members or a named tuple's items. Where the class as it is
now would misread them by value or by position, the data remembers its tag. If the migration hands
that data on, it gets the tag back, and so is matched by name.
"""

import functools
from collections import deque
from collections.abc import Callable, Sequence
from enum import Enum, Flag
from typing import Any

from ..._schema import class_fields
from ..formats import plain_data, scalars, value_forms
from ..formats.plain_data import Presenter
from ..formats.value_forms import NATIVE, Choice, Classed, Encoded, Member, Named, Scalar
from .enum_forms import flag_parts, member_tag
from .shapes import NO_ENCODINGS, Encodings


class _Remembering:
    """Mixed into a built-in class, for plain data that remembers its tag."""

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


class MigrationPresenter(Presenter):
    """Turns forms into plain data that remembers what it must.

    Args:
        held: The enums and the classes with named fields that the type holds now.
        encodings: A value that one of these can decode is given as an instance.
    """

    def __init__(self, held: Sequence[Any], encodings: Encodings) -> None:
        self._encodings = encodings
        self._enums = [cls for cls in held if issubclass(cls, Enum)]
        self._field_orders = [class_fields.field_names(cls) for cls in held]
        self._is_misread = functools.cache(self._is_misread_by_any)

    def present_encoded(self, tag: Encoded, is_key: bool) -> Any:
        if (encoding := self._encodings.by_name.get(tag.name)) is None:
            return super().present_encoded(tag, is_key)
        return self._encodings.values_of(encoding, tag.version, [tag])[0]

    def untagged(self, tag: Member | Named | Classed | Choice, data: Any) -> Any:
        match tag:
            case Member() if self._is_misread(tag):
                return _remembering(data, lambda _: tag)
            case Named() if tuple(tag.fields) not in self._field_orders:
                return _remembering(data, functools.partial(_named_again, list(tag.fields)))
            case Classed():
                return _remembering(data, functools.partial(Classed, tag.cls))
            case Choice():
                return _remembering(data, functools.partial(Choice, tag.label))
        return data

    def _is_misread_by_any(self, saved: Member) -> bool:
        value = value_forms.encode(saved.value)
        return any(_misreads(cls, saved, value) for cls in self._enums)


def _misreads(cls: Any, saved: Member, encoded_value: bytearray) -> bool:
    """Whether an enum would find another member by the saved value than by the saved name."""
    if isinstance(saved.name, list):
        if not issubclass(cls, Flag):
            return False
        parts = flag_parts(cls, saved.value) if isinstance(saved.value, int) else []
        return set(parts) != set(saved.name)
    for name, member in cls.__members__.items():
        is_equal = value_forms.encode(member_tag(member).value) == encoded_value
        if is_equal != (name == saved.name) and saved.name in (name, member.name):
            return True
        if is_equal and saved.name not in cls.__members__:
            return True
    return False


def _named_again(names: list[str], items: list[Any]) -> Any:
    # A migration that adds or drops an item has put them in the order that it means.
    return Named(dict(zip(names, items, strict=True))) if len(items) == len(names) else items


def form_of(data: Any, encodings: Encodings = NO_ENCODINGS) -> Any:
    """The form of what a migration returned: plain data, which may have instances in it."""
    cls: Any = type(data)
    inner = functools.partial(form_of, encodings=encodings)
    if cls in NATIVE:
        return Scalar(data) if cls is int and not -(2**63) <= data < 2**64 else data
    if remembers(data):
        return data.retag(inner(cls.__base__(data)))
    if cls in encodings.encoded:
        return encodings.tags_of(encodings.encoded[cls], [data])[0]
    if isinstance(data, Enum):
        return member_tag(data)
    if scalars.is_scalar(cls):
        return Scalar(data)
    if (names := class_fields.field_names(cls)) is not None:
        keys = getattr(cls, "__struct_encode_fields__", names)
        fields = {key: inner(getattr(data, name)) for key, name in zip(keys, names, strict=True)}
        return Named(fields) if class_fields.is_named_tuple(cls) else Choice(cls.__name__, fields)
    if isinstance(data, dict):
        return {value_forms.as_key(inner(key)): inner(value) for key, value in data.items()}
    if isinstance(data, value_forms.SEQUENCES):
        return list(map(inner, data))  # type: ignore[call-overload]
    if cls is deque:
        return inner(plain_data.deque_as_dict(data))
    return data

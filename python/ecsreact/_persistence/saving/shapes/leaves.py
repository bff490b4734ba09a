"""The shapes of values that hold no others: numbers, text, times, enums and literals."""

import contextlib
import datetime
import functools
import operator
from decimal import Decimal
from enum import Enum, Flag
from types import NoneType
from typing import Any
from uuid import UUID

import msgspec
import numpy as np

from ...._errors import shown
from ...formats import scalars, value_forms
from ...formats.messagepack import Buffer
from ...formats.value_forms import NATIVE, Classed, Member, Scalar
from .. import equality
from ..enum_forms import member_tag
from .base import Shape


def self_describing(cls: type, values: list[Any]) -> list[Any]:
    """Forms that need no annotation, for native values and those that a `Scalar` holds."""
    if cls is int and not -(2**63) <= min(values) <= max(values) < 2**64:
        return [value if -(2**63) <= value < 2**64 else Scalar(value) for value in values]
    if cls is datetime.datetime:
        return [value if _is_timestamp(value) else Scalar(value) for value in values]
    return values if cls in NATIVE else list(map(Scalar, values))


def _is_timestamp(value: datetime.datetime) -> bool:
    return value.tzinfo is datetime.UTC and not value.fold


def _is_numpy_number(cls: type) -> bool:
    """Whether it is a NumPy scalar type whose `item()` is an equal built-in number."""
    return issubclass(cls, np.generic) and np.dtype(cls).char in "?bBhHiIlLqQefd"


class Leaf(Shape):
    """A value with no parts, of exactly one class. Subclasses admit more classes."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.direct = cls if cls in NATIVE else None

    def _admits(self, cls: type) -> bool:
        """Whether an instance of `cls` may be stored here without being converted."""
        return cls is self.cls

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if not self._admits(cls):
            raise self.misfit(cls)
        return self_describing(cls, values)

    def reads(self, kind: type) -> bool:
        return self._admits(kind)

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        if kind is Member:
            # The field was an enum's, and now holds what were its values.
            return self.read([member.value for member in forms])
        if not self.reads(kind):
            raise self.misfit(kind)
        return forms if kind is self.cls else self._convert(kind, forms)

    def _convert(self, kind: Any, forms: list[Any]) -> list[Any]:
        return forms


class Number(Leaf):
    """A number takes its annotation's class if that keeps it equal, or else stays as it is."""

    def _admits(self, cls: type) -> bool:
        if self.cls is bool or self.cls is int:
            return cls is bool or cls is self.cls
        return cls in (bool, int, float, self.cls) or _is_numpy_number(cls)

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if _is_numpy_number(cls):
            return self.write([value.item() for value in values])
        if issubclass(cls, Enum) and issubclass(cls, int | float):
            return self.write([member.value for member in values])
        return super().write_alike(cls, values)

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        if kind is not self.cls and _is_numpy_number(kind):
            return self.read([number.item() for number in forms])
        return super().read_alike(kind, forms)

    def _convert(self, kind: Any, forms: list[Any]) -> list[Any]:
        if kind is bool and self.cls is not np.bool_:
            return forms
        with np.errstate(all="ignore"):
            return list(map(self._equal_or_kept, forms))

    def _equal_or_kept(self, number: Any) -> Any:
        with contextlib.suppress(OverflowError, ValueError):
            converted = self.cls(number)
            # NumPy would round the other side of a comparison first.
            value = converted.item() if isinstance(converted, np.generic) else converted
            if value == number or (value != value and number != number):
                return converted
        return number


class Text(Leaf):
    """`str`, or NumPy's text or bytes, which version 1 stored as the built-in class."""

    def _admits(self, cls: type) -> bool:
        return cls is self.cls or (cls is np.str_ and self.cls is str)

    def reads(self, kind: type) -> bool:
        return self._admits(kind) or (kind in (str, bytes) and issubclass(self.cls, kind))

    def _convert(self, kind: Any, forms: list[Any]) -> list[Any]:
        return forms if self._admits(kind) else list(map(self.cls, forms))


class Binary(Leaf):
    """`bytes`, `bytearray` or `memoryview`."""

    def _admits(self, cls: type) -> bool:
        return cls in (bytes, bytearray, np.bytes_, self.cls)

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if cls is self.cls is memoryview and any(v.format != "B" or v.ndim != 1 for v in values):
            raise TypeError("a memoryview would load as a flat one of bytes")
        if cls is self.cls:
            return values if cls is bytes else list(map(bytes, values))
        if cls is bytes:
            return [Classed(bytes, value) for value in values]
        return super().write_alike(cls, values)

    def reads(self, kind: type) -> bool:
        return kind is Classed or self._admits(kind)

    def _convert(self, kind: Any, forms: list[Any]) -> list[Any]:
        if kind is Classed:
            return Leaf(bytes).read([form.content for form in forms])
        return list(map(self.cls, forms)) if kind is bytes else forms


class Textual(Leaf):
    """A date, a time, a duration, a `Decimal` or a `UUID`: text, unless that would lose a part."""

    def _admits(self, cls: type) -> bool:
        return cls in scalars.TEXTUAL and issubclass(cls, self.cls)

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if self.cls is Decimal and (cls in (int, float) or _is_numpy_number(cls)):
            numbers = [value.item() for value in values] if cls not in (int, float) else values
            return self.write(list(map(Decimal, numbers)))
        if cls is not self.cls:
            return super().write_alike(cls, values)
        if cls in (datetime.datetime, datetime.time):
            forms = self_describing(cls, values)
            return [
                value.isoformat() if value.tzinfo is None and not value.fold else form
                for value, form in zip(values, forms, strict=True)
            ]
        texts: list[str] = msgspec.to_builtins(values)
        return texts

    def reads(self, kind: type) -> bool:
        others = {Decimal: (int, float), UUID: (bytes,)}.get(self.cls, ())
        return kind is str or kind in others or self._admits(kind)

    def _convert(self, kind: Any, forms: list[Any]) -> list[Any]:
        if self._admits(kind):
            return forms
        return [msgspec.convert(form, self.cls) for form in forms]


def leaf_for(cls: type) -> Leaf | None:
    if cls in (bool, int, float, complex):
        return Number(cls)
    if cls in (str, np.str_, np.bytes_):
        return Text(cls)
    if cls in (bytes, bytearray, memoryview):
        return Binary(cls)
    if cls in scalars.TEXTUAL:
        return Textual(cls)
    if cls in np.sctypeDict.values() and _is_numpy_number(cls):
        return Number(cls)
    return Leaf(cls) if cls in (NoneType, msgspec.UnsetType) else None


class EnumShape(Shape):
    """An enum, whose members are matched by name. A bare value, as in version 1, is by value."""

    def __init__(self, cls: type[Enum]) -> None:
        self.cls = cls

    @functools.cached_property
    def _by_value(self) -> dict[bytes, Enum]:
        return {bytes(value_forms.encode(member_tag(member).value)): member for member in self.cls}

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        if cls is not self.cls:
            is_number = cls is int or (_is_numpy_number(cls) and issubclass(cls, np.integer))
            if not (is_number and issubclass(self.cls, int)):
                raise self.misfit(cls)
            values = [self.cls(int(value)) for value in values]
        # A member's own hash is Python code, and a mixin may have taken it away.
        ids = list(map(id, values))
        distinct = dict(zip(ids, values, strict=True))
        forms = {key: self._form(member) for key, member in distinct.items()}
        return list(map(forms.__getitem__, ids))

    def _form(self, member: Enum) -> Any:
        tag = member_tag(member)
        # `_missing_` may make members that the class does not list.
        is_listed = isinstance(member, Flag) or self.cls.__members__.get(tag.name) is member
        again = self._named(tag) if is_listed else self._valued(tag.value)
        if not equality.same(again, member):
            raise ValueError(f"{shown(member)} would load as {shown(again)}")
        return tag if is_listed else tag.value

    def reads(self, kind: type) -> bool:
        return kind is Member or kind in self._kinds

    @functools.cached_property
    def _kinds(self) -> set[type]:
        return {type(value_forms.decode(data)) for data in self._by_value}

    def read_column(self, data: Buffer) -> list[Any] | None:
        contents = value_forms.contents_of_tags(data, value_forms.MEMBER)
        if contents is None:
            return None
        try:
            tags = {each: value_forms.decode_member(each) for each in dict.fromkeys(contents)}
        except (*value_forms.ERRORS, RecursionError):
            return None  # The general way says what is damaged.
        members = {content: self._named(tag) for content, tag in tags.items()}
        return list(map(members.__getitem__, contents))

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        if kind not in (Member, int, str):
            return list(map(self._valued, forms))
        find = self._named if kind is Member else self._valued
        members = {form: find(form) for form in dict.fromkeys(forms)}
        return list(map(members.__getitem__, forms))

    def _valued(self, form: Any) -> Any:
        """The member that has this value."""
        member = self._by_value.get(bytes(value_forms.encode(form)))
        return self.cls(form) if member is None else member

    def _named(self, tag: Member) -> Any:
        """The member that has the tag's name, or the flag that has its names."""
        if isinstance(tag.name, str):
            return self._member(tag.name)
        if not issubclass(self.cls, Flag):
            raise self.misfit(Flag)
        named = functools.reduce(operator.or_, (member.value for member in self.cls), 0)
        bits = 0
        for part in tag.name:
            if isinstance(part, int) and part & named:
                raise ValueError(f"bits of {self.label} that had no name now have one")
            bits |= part if isinstance(part, int) else self._member(part).value
        return self.cls(bits)

    def _member(self, name: str) -> Any:
        if name not in self.cls.__members__:
            raise ValueError(f"{self.label} has no member {shown(name)}")
        return self.cls.__members__[name]


class LiteralShape(Shape):
    """Some of the values of one class."""

    def __init__(self, shape: Shape, allowed: list[Any]) -> None:
        self.cls = shape.cls
        self._shape = shape
        self._allowed = allowed

    @property
    def label(self) -> str:
        return f"Literal[{self._shape.label}]"

    def _checked(self, values: list[Any]) -> list[Any]:
        if others := set(values).difference(self._allowed):
            raise ValueError(f"{shown(others.pop())} is not one of {shown(self._allowed)}")
        return values

    def write_alike(self, cls: Any, values: list[Any]) -> list[Any]:
        return self._shape.write_alike(cls, self._checked(values))

    def reads(self, kind: type) -> bool:
        return self._shape.reads(kind)

    def read_alike(self, kind: Any, forms: list[Any]) -> list[Any]:
        return self._checked(self._shape.read_alike(kind, forms))

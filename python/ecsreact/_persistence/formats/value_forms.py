"""The stored form of objects: MessagePack, with a tag on what it would confuse.

A *form* is made of MessagePack's own types and the tags here. docs/formats.md specifies them.
Version 1 had only arrays, so its data is read as data that happens to have no other tags.
"""

import functools
from itertools import repeat
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from ..._errors import FormatError, shown
from . import messagepack, records, scalars
from .damage import damaged
from .messagepack import Buffer

# The tags' codes, as MessagePack extensions.
ARRAY = 1
MEMBER = 2
NAMED = 3
CLASSED = 4
CHOICE = 5
SCALAR = 6
ENCODED = 7

ERRORS = (TypeError, ValueError, ArithmeticError, AttributeError, msgspec.MsgspecError)
"""What is raised for a value that has no form, or a form that does not fit."""

NATIVE = frozenset({type(None), bool, int, float, str, bytes})
"""The leaves that MessagePack has."""

SEQUENCES: tuple[type, ...] = (list, tuple, set, frozenset)
_CLASSES = {cls.__name__: cls for cls in (*SEQUENCES, bytes)}


# Tags are hashed by identity, so that any of them can be a map's key. They are no dataclasses,
# which msgspec would encode by itself.


class Member:
    """An enum's member. A flag has a list for its name: names, and the bits that have none."""

    def __init__(self, name: str | list[str | int], value: Any) -> None:
        self.name = name
        self.value = value


class Named:
    """An instance that is otherwise known by position, such as a named tuple."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields


class Classed:
    """A sequence, or bytes, whose annotation would give it another class."""

    def __init__(self, cls: type, content: Any) -> None:
        self.cls = cls
        self.content = content


class Choice:
    """A value that several alternatives of a union could read, and the one that wrote it."""

    def __init__(self, label: str, form: Any) -> None:
        self.label = label
        self.form = form


class Scalar:
    """A leaf that names its own class. It is decoded to the value itself."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Encoded:
    """The form of what an `encode=` gave for a value inside a field, and that codec."""

    def __init__(self, name: str, version: int, form: Any) -> None:
        self.name = name
        self.version = version
        self.form = form


class Key:
    """A map's key that Python cannot hash. It is stored as its form alone."""

    def __init__(self, form: Any) -> None:
        self.form = form


def encode(form: Any) -> bytearray:
    return messagepack.encode(form, _encoder)


def encode_column(forms: list[Any]) -> bytearray:
    """Gives what `encode` does, but a column of named tuples needs no Python call for each."""
    if not forms or type(forms[0]) is not Named or set(map(type, forms)) != {Named}:
        return encode(forms)
    maps = encode(list(map(attrgetter("fields"), forms)))
    contents = messagepack.decode(maps, list[msgspec.Raw])
    return encode(list(map(msgspec.msgpack.Ext, repeat(NAMED), contents)))


def forms_in(column: Buffer, what: str) -> list[Any]:
    """Decodes a column of objects."""
    forms = decode(column, what)
    if type(forms) is not list:
        raise damaged(f"{what} is no array of values")
    return forms


def _tagged(code: int, content: Any) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(code, encode(content))


def _as_extension(tag: Any) -> Any:
    match tag:
        case Member():
            return _member_extension(tag)
        case Named():
            return _tagged(NAMED, tag.fields)
        case Classed():
            return _tagged(CLASSED, (tag.cls.__name__, tag.content))
        case Choice():
            return _tagged(CHOICE, (tag.label, tag.form))
        case Scalar():
            return _tagged(SCALAR, scalars.scalar_parts(tag.value))
        case Encoded():
            return _tagged(ENCODED, (tag.name, tag.version, tag.form))
        case Key():
            return tag.form
    if type(tag) is not np.ndarray:
        raise TypeError(f"there is no encoding for {shown(tag)}")
    return _tagged(ARRAY, scalars.array_parts(tag))


_encoder = msgspec.msgpack.Encoder(enc_hook=_as_extension)


@functools.lru_cache(maxsize=1024)
def _member_extension(member: Member) -> msgspec.msgpack.Ext:
    return _tagged(MEMBER, (member.name, member.value))


def decode(data: Buffer, what: str = "a value") -> Any:
    """The form that `encode` was given. An array that is a map's key comes as a tuple."""
    try:
        return messagepack.decode(data, Any, what, ext_hook=_from_extension)
    except FormatError as error:
        if "hashable" not in str(error):
            raise
    try:
        return _decode_with_keys(bytes(data), what)
    except RecursionError:
        raise FormatError(f"{what} cannot be read: it is nested too deeply") from None


def contents_of_tags(column: Buffer, code: int) -> list[bytes] | None:
    """What each tag holds, still encoded, if a column has nothing but tags with this code."""
    try:
        extensions = messagepack.decode(column, list[msgspec.msgpack.Ext])
    except FormatError:
        return None
    if set(map(attrgetter("code"), extensions)) != {code}:
        return None
    return list(map(attrgetter("data"), extensions))


def _decode_with_keys(data: bytes, what: str) -> Any:
    """msgspec cannot decode a map whose keys are maps, so this reads each map as an array."""
    # The first byte marks an array (0x90 to 0x9F, 0xDC, 0xDD) or a map (0x80 to 0x8F, 0xDE, 0xDF).
    first = data[0]
    if 0x90 <= first <= 0x9F or first in (0xDC, 0xDD):
        return [decode(raw, what) for raw in messagepack.decode(data, list[msgspec.Raw], what)]
    if 0x80 <= first <= 0x8F:
        count = first - 0x80
        start = 1
    elif first in (0xDE, 0xDF):
        start = 3 if first == 0xDE else 5
        count = int.from_bytes(data[1:start])
    else:
        return messagepack.decode(data, Any, what, ext_hook=_from_extension)
    flat = _decode_with_keys(b"\xdd" + (2 * count).to_bytes(4) + data[start:], what)
    return dict(zip(map(as_key, flat[::2]), flat[1::2], strict=True))


def as_key(form: Any) -> Any:
    """The form in a way that can be a dict's key."""
    return Key(form) if type(form) in (list, tuple, dict) else form


def _from_extension(code: int, data: memoryview) -> Any:
    if code == MEMBER:
        return decode_member(bytes(data))
    if code == ARRAY:
        return scalars.array_from(
            *messagepack.decode(data, tuple[str, list[records.Count], bytes], "an array")
        )
    if code == NAMED:
        return Named(_fields(data))
    match decode(data):
        case [str(label), form] if code == CHOICE:
            return Choice(label, form)
        case [str(name), int(version), form] if code == ENCODED and version >= 0:
            return Encoded(name, version, form)
        case [str(name), content] if code == CLASSED and name in _CLASSES:
            if type(content) is (bytes if name == "bytes" else list):
                return Classed(_CLASSES[name], content)
        case [str(name), *parts] if code == SCALAR and name in scalars.READERS:
            try:
                return scalars.READERS[name](*parts)
            except ERRORS as error:
                raise ValueError(f"a {name} is damaged or unknown here: {error}") from None
    raise ValueError(f"an extension of type {code} is damaged")


_skip = msgspec.msgpack.Decoder(msgspec.Raw).decode
_decode_fields = msgspec.msgpack.Decoder(dict[str, Any], ext_hook=_from_extension).decode


def _fields(data: memoryview) -> dict[str, Any]:
    """Decodes a named tuple's fields. A decoder that is made once is quicker than `decode`."""
    try:
        _skip(data)
        return _decode_fields(data)
    except (msgspec.DecodeError, TypeError):
        fields = decode(data)
    if type(fields) is not dict:
        raise ValueError("a named tuple is damaged")
    return fields


def decode_member(data: bytes) -> Member:
    """Equal short members are one object, so that a column looks each up once."""
    return _cached_member(data) if len(data) < 256 else _new_member(data)


def _new_member(data: bytes) -> Member:
    name, value = messagepack.decode(data, tuple[str | list[str | int], msgspec.Raw], "a member")
    return Member(name, decode(value))


_cached_member = functools.lru_cache(maxsize=1024)(_new_member)

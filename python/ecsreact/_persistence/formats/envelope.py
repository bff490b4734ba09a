"""The header around each record, with its kind, its format version and its checksum."""

import struct
import zlib
from typing import TypeVar

import msgspec

from ..._errors import EcsValueError, FormatError
from . import messagepack
from .damage import damaged
from .records import Delta, Snapshot, Step

VERSION = 2
MAGIC = b"\x89ECS\r\n\x1a"
# The magic, the kind of record, the format version, the body's CRC-32 and its length.
HEADER = struct.Struct("<7scIIQ")

AnyRecord = TypeVar("AnyRecord", Snapshot, Delta, Step)

_LETTERS = {Snapshot: b"S", Delta: b"D", Step: b"T"}
_NOUNS = {b"S": "a saved world", b"D": "a delta", b"T": "a journal's tick"}


def pack(record: Snapshot | Delta | Step) -> tuple[bytes, bytearray]:
    """The header and the body."""
    try:
        body = messagepack.encode(record)
    except msgspec.EncodeError as error:
        raise EcsValueError(
            f"one field's values are limited to 4 GiB in a file; skip= that type ({error})"
        ) from None
    return HEADER.pack(MAGIC, _LETTERS[type(record)], VERSION, zlib.crc32(body), len(body)), body


def starts_a_snapshot(header: bytes) -> bool:
    return header.startswith(MAGIC + _LETTERS[Snapshot])


def body_length(header: bytes | memoryview, kind: type[AnyRecord]) -> int:
    """Check a header, and return the length that it claims for the body."""
    noun = _NOUNS[_LETTERS[kind]]
    if bytes(header[: len(MAGIC)]) != MAGIC[: len(header)]:
        raise FormatError(f"this is not {noun}: it does not start as ecsreact's data does")
    if len(header) < HEADER.size:
        raise FormatError(f"{noun} is cut short, at {len(header)} bytes; use a whole copy")
    _, found, version, _, length = HEADER.unpack_from(header)
    check_version(version, noun)
    if found != _LETTERS[kind]:
        raise FormatError(f"this is {_NOUNS.get(found, 'damaged data')}, not {noun}")
    return int(length)


def check_version(version: int, noun: str) -> None:
    if version > VERSION:
        raise FormatError(
            f"{noun} has format version {version}, newer than the {VERSION} that this ecsreact "
            "reads; upgrade ecsreact"
        )
    if version < 1:
        raise damaged(f"{noun} has no format version")


def unpack(data: bytes | bytearray | memoryview, kind: type[AnyRecord]) -> AnyRecord:
    view = memoryview(data)
    return unpack_body(view[: HEADER.size], view[HEADER.size :], kind)


def unpack_body(
    header: bytes | memoryview, body: bytes | memoryview, kind: type[AnyRecord]
) -> AnyRecord:
    length = body_length(header, kind)
    if len(body) != length:
        state = "cut short" if len(body) < length else "followed by other data"
        raise FormatError(
            f"{_NOUNS[_LETTERS[kind]]} is {state}: it has {len(body)} of {length} bytes; "
            "use a whole copy"
        )
    if zlib.crc32(body) != HEADER.unpack_from(header)[3]:
        raise damaged("its checksum does not match")
    record: AnyRecord = messagepack.decode(body, kind)
    return record

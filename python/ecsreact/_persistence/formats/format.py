"""What is stored and sent: the records, and the envelope around each. See docs/formats.md.

What a released version wrote must stay readable, so a change here needs a new `VERSION`.
"""

import struct
import zlib
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..._errors import EcsValueError, FormatError, shown

VERSION = 2
MAGIC = b"\x89ECS\r\n\x1a"
# The magic, the kind of record, the format version, the body's CRC-32 and its length.
HEADER = struct.Struct("<7scIIQ")

Ids = NDArray[np.int64]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Storage = Literal[
    "float64", "float32", "int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8",
    "bool", "enum", "entity", "entity?", "object",
]  # fmt: skip

NOTHING = memoryview(b"")
NO_IDS: Ids = np.zeros(0, np.int64)


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False): ...


class FieldInfo(Record):
    name: str
    storage: Storage
    members: dict[str, int] = {}

    @property
    def dtype(self) -> np.dtype[Any]:
        name = "int64" if self.storage in ("enum", "entity", "entity?") else self.storage
        return np.dtype(name).newbyteorder("<")


class TypeInfo(Record):
    name: str
    role: Literal["component", "tag", "relation"]
    version: Count
    fields: list[FieldInfo] = []
    is_encoded: bool = False
    attributes: list[str] = []


class Table(Record):
    types: list[Count] | None
    ids: memoryview


class Values(Record):
    type: Count
    columns: list[memoryview]


class Edges(Record):
    type: Count
    sources: memoryview
    targets: memoryview


class Snapshot(Record):
    tick: Count
    clock: tuple[Count, float, float]
    types: list[TypeInfo]
    spare: memoryview
    tables: list[Table]
    values: list[Values]
    edges: list[Edges]
    resources: list[Values]


class TypeChanges(Record):
    type: Count
    removed: memoryview = NOTHING
    stored: memoryview = NOTHING
    columns: list[memoryview] = []
    removed_targets: memoryview = NOTHING
    stored_targets: memoryview = NOTHING
    stored_ranks: memoryview = NOTHING


class Net(Record):
    """The net change between two ticks."""

    spawned: memoryview = NOTHING
    despawned: memoryview = NOTHING
    changes: list[TypeChanges] = []


class Delta(Record):
    stream: bytes
    sequence: Count
    tick: Count
    types: list[TypeInfo]
    net: Net


class Patch(Record):
    """Turns one array of ids into another."""

    length: Count
    positions: memoryview
    ids: memoryview


class TablePatch(Record):
    table: Count
    types: list[Count] | None
    patch: Patch


class Step(Record):
    """One tick of a journal. Its type numbers are those of the frame at or before it."""

    tick: Count
    clock: tuple[Count, float, float]
    net: Net
    spare: Patch | None = None
    tables: list[TablePatch] = []
    resources: list[Values] | None = None


_KINDS = {Snapshot: b"S", Delta: b"D", Step: b"T"}
_NOUNS = {b"S": "a saved world", b"D": "a delta", b"T": "a journal's tick"}
_R = TypeVar("_R", Snapshot, Delta, Step)
_encoder = msgspec.msgpack.Encoder()


def encoded(value: object, encoder: msgspec.msgpack.Encoder = _encoder) -> bytearray:
    """`Encoder.encode` crashes when it runs out of memory, where `encode_into` raises."""
    buffer = bytearray()
    encoder.encode_into(value, buffer)
    return buffer


def pack(record: Snapshot | Delta | Step) -> tuple[bytes, bytearray]:
    """The header and the body."""
    try:
        body = encoded(record)
    except msgspec.EncodeError as error:
        raise EcsValueError(
            f"one field's values are limited to 4 GiB in a file; skip= that type ({error})"
        ) from None
    return HEADER.pack(MAGIC, _KINDS[type(record)], VERSION, zlib.crc32(body), len(body)), body


def body_length(header: bytes | memoryview, kind: type[_R]) -> int:
    """Check a header, and return the length that it claims for the body."""
    noun = _NOUNS[_KINDS[kind]]
    if bytes(header[: len(MAGIC)]) != MAGIC[: len(header)]:
        raise FormatError(f"this is not {noun}: it does not start as ecsreact's data does")
    if len(header) < HEADER.size:
        raise FormatError(f"{noun} is cut short, at {len(header)} bytes; use a whole copy")
    _, found, version, _, length = HEADER.unpack_from(header)
    check_version(version, noun)
    if found != _KINDS[kind]:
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


def unpack(data: bytes | bytearray | memoryview, kind: type[_R]) -> _R:
    view = memoryview(data)
    return unpack_body(view[: HEADER.size], view[HEADER.size :], kind)


def unpack_body(header: bytes | memoryview, body: bytes | memoryview, kind: type[_R]) -> _R:
    length = body_length(header, kind)
    if len(body) != length:
        state = "cut short" if len(body) < length else "followed by other data"
        raise FormatError(
            f"{_NOUNS[_KINDS[kind]]} is {state}: it has {len(body)} of {length} bytes; "
            "use a whole copy"
        )
    if zlib.crc32(body) != HEADER.unpack_from(header)[3]:
        raise damaged("its checksum does not match")
    record: _R = decode(body, kind)
    return record


def decode(data: memoryview | bytes, kind: Any, what: str = "its structure", **hooks: Any) -> Any:
    try:
        # Skipping over it first finds a length that claims too much, before anything is allocated.
        msgspec.msgpack.decode(data, type=msgspec.Raw)
        return msgspec.msgpack.decode(data, type=kind, **hooks)
    except FormatError:
        raise
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(f"{what} cannot be read: {printable(str(error))}") from None


def printable(text: str) -> str:
    """Text from a file, made safe for a message."""
    return text[:300] if text.isprintable() else shown(text)


def damaged(reason: str) -> FormatError:
    return FormatError(f"the data is damaged: {reason}; use another copy")


def as_bytes(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).view(np.uint8).data


def as_ids(data: memoryview, count: int | None = None) -> Ids:
    if len(data) % 8 or count not in (None, len(data) // 8):
        raise damaged("a list of ids has the wrong length")
    return np.frombuffer(data, "<i8")


def type_at(types: list[TypeInfo], index: int, role: str | None = None) -> TypeInfo:
    if index >= len(types) or role not in (None, types[index].role):
        raise damaged(f"type number {index} is not described as it is used")
    return types[index]


def split(info: TypeInfo, columns: list[memoryview], count: int) -> list[NDArray[Any]]:
    """A type's columns as arrays of `count` values. Objects stay encoded, each a `msgspec.Raw`."""
    if len(columns) != len(info.fields):
        raise damaged(f"{printable(info.name)} has the wrong number of columns")
    arrays = []
    for field, data in zip(info.fields, columns, strict=True):
        if field.storage == "object":
            arrays.append(np.fromiter(decode(data, list[msgspec.Raw]), object))
        else:
            arrays.append(native(info, field, data, count))
        check_count(info, field, len(arrays[-1]), count)
    return arrays


def native(info: TypeInfo, field: FieldInfo, data: memoryview, count: int) -> NDArray[Any]:
    check_count(info, field, len(data), count * field.dtype.itemsize)
    return np.frombuffer(data, field.dtype)


def check_count(info: TypeInfo, field: FieldInfo, found: int, count: int) -> None:
    if found != count:
        raise damaged(f"{printable(f'{info.name}.{field.name}')} has the wrong number of values")


def join(arrays: list[NDArray[Any]]) -> list[memoryview]:
    """The reverse of `split`."""
    return [memoryview(encoded(a.tolist())) if a.dtype == object else as_bytes(a) for a in arrays]

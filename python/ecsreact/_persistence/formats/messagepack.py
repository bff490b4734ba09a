"""Calls msgspec so that neither damaged data nor a lack of memory can crash the process."""

from typing import Any

import msgspec

from ..._errors import FormatError
from .damage import printable

Buffer = bytes | bytearray | memoryview

_encoder = msgspec.msgpack.Encoder()


def encode(value: object, encoder: msgspec.msgpack.Encoder = _encoder) -> bytearray:
    """Use this in place of `Encoder.encode`, which crashes when it runs out of memory."""
    buffer = bytearray()
    encoder.encode_into(value, buffer)
    return buffer


def decode(data: Buffer, kind: Any, what: str = "its structure", **hooks: Any) -> Any:
    """Decodes to the type `kind`, or raises a `FormatError` that names `what`."""
    try:
        # Skipping over it first finds a length that claims too much, before anything is allocated.
        msgspec.msgpack.decode(data, type=msgspec.Raw)
        return msgspec.msgpack.decode(data, type=kind, **hooks)
    except FormatError:
        raise
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(f"{what} cannot be read: {printable(str(error))}") from None


def as_array(items: list[bytes]) -> bytearray | None:
    """Joins encoded values into an encoded array. Gives `None` unless each is one whole value."""
    raw_items = list(map(msgspec.Raw, items))
    array = encode(raw_items)
    try:
        is_whole = decode(array, list[msgspec.Raw]) == raw_items
    except FormatError:
        return None
    return array if is_whole else None

"""Turns stored values into built-in ones."""

from typing import Any

from numpy.typing import NDArray

from .._errors import FormatError
from .._persistence.formats import column_bytes, plain_data, records


class Opaque:
    """An object that has no form without its classes, such as a dict keyed by instances."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def __repr__(self) -> str:
        return f"<{len(self.data):,} bytes that need their classes>"


def _object(raw: Any) -> Any:
    try:
        return plain_data.decode(raw)
    except FormatError:
        return Opaque(bytes(raw))


def decoded(field: records.FieldInfo, column: NDArray[Any]) -> list[Any]:
    """An enum's value becomes its member's name, and an absent entity `None`."""
    if field.kind.is_object:
        try:
            return list(plain_data.decode(column_bytes.join([column])[0]))
        except FormatError:
            return [_object(raw) for raw in column]
    values: list[Any] = column.tolist()
    if field.kind.is_enum:
        # Of two names for one number, the first is the member and the other its alias.
        names = {number: name for name, number in reversed(field.members.items())}
        return [names.get(value, value) for value in values]
    if field.kind.is_optional_entity:
        return [value or None for value in values]
    return values

"""Values and entities as plain text, of bounded length and with no control characters."""

import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._display import plain
from .._persistence.formats import records
from .._persistence.formats.records import Ids
from .state import State
from .values import decoded

_SHOWN_ITEMS = 50
_SHOWN_CHARACTERS = 1000
# Decoding more for each row on the screen would make scrolling stutter.
_LARGEST_DECODED = 1 << 18


class _Repr(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlist = self.maxtuple = self.maxdict = _SHOWN_ITEMS
        self.maxstring = self.maxother = _SHOWN_CHARACTERS

    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print a very long integer in decimal.
        return super().repr_int(x, level) if x.bit_length() < 2000 else f"<{x.bit_length():,} bits>"

    def repr_ndarray(self, array: NDArray[Any], level: int) -> str:
        return " ".join(np.array2string(array, threshold=_SHOWN_ITEMS, separator=", ").split())


_repr = _Repr().repr


def short_name(name: str) -> str:
    return plain(name.removeprefix("ecsreact.")[:_SHOWN_CHARACTERS])


def name_of(info: records.TypeInfo) -> str:
    return short_name(info.name)


def _text(field: records.FieldInfo, column: NDArray[Any], row: int) -> str:
    if column.dtype.kind == "f":
        # NumPy prints the fewest digits that tell a float32 from its neighbours.
        return str(column[row])
    if field.kind.is_object and len(column[row]) > _LARGEST_DECODED:
        return f"<{len(column[row]):,} bytes; see ecsreact dump>"
    (value,) = decoded(field, column[row : row + 1])
    text = _repr(value) if field.kind.is_object else str(value)
    return plain(text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}...")


def fields_of(info: records.TypeInfo, columns: list[NDArray[Any]], row: int) -> dict[str, str]:
    pairs = zip(info.fields, columns, strict=True)
    return {plain(field.name): _text(field, column, row) for field, column in pairs}


def assignments(fields: dict[str, str]) -> str:
    return ", ".join(f"{name}={text}" for name, text in fields.items())


def listed(ids: Ids) -> str:
    more = f" and {len(ids) - _SHOWN_ITEMS:,} more" if len(ids) > _SHOWN_ITEMS else ""
    return ", ".join(map(str, ids[:_SHOWN_ITEMS].tolist())) + more


def edges(
    info: records.TypeInfo,
    word: str,
    far_ends: Ids,
    columns: list[NDArray[Any]],
    rows: Ids,
) -> dict[str, str]:
    """One entity's edges "to" or "from" others: as a list, or each with its value."""
    if not info.fields:
        return {word: listed(far_ends[rows])}
    lines = {
        f"{word} {far_ends[row]}": assignments(fields_of(info, columns, row))
        for row in rows[:_SHOWN_ITEMS]
    }
    if len(rows) > _SHOWN_ITEMS:
        lines[word] = f"{len(rows) - _SHOWN_ITEMS:,} more"
    return lines


def contents(state: State, place: int) -> Iterator[tuple[records.TypeInfo, dict[str, str]]]:
    """Each type of an entity, with its fields. A relation's fields are its edges."""
    for number, row in state.rows_at(place).items():
        info = state.types[number]
        if info.role == "relation":
            links = state.links[number]
            rows = links.rows_from(state.ids[place])
            yield (
                info,
                edges(info, "to", links.targets, links.columns, np.arange(rows.start, rows.stop)),
            )
        elif info.role == "tag":
            yield info, {}
        else:
            yield info, fields_of(info, state.columns[number], row)

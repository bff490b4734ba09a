"""Matches the numbers in a native enum column to an enum's members, by name."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import FormatError
from ..._schema.layout import FieldLayout, layout_of
from ..formats.damage import damaged, printable


def numbers_of(field: FieldLayout) -> dict[str, int]:
    """The number of each member, aliases included. It is empty for a field of another sort."""
    members = field.annotation.__members__ if field.kind.is_enum else {}
    return {name: int(member) for name, member in members.items()}


def renumbered(
    field: FieldLayout, saved: Mapping[str, int], column: NDArray[Any], remedy: str
) -> NDArray[Any]:
    """A column that was written when the members had the `saved` numbers, in today's numbers."""
    now = numbers_of(field)
    if saved.items() <= now.items():
        return column
    used, rows = np.unique(column, return_inverse=True)
    numbers = []
    for number in used.tolist():
        names = [name for name in saved if saved[name] == number]
        if not names:
            raise damaged(f"{field.label} holds {number}, which was no member")
        # Of two names for one number, the first is the member and the other its alias.
        name = next((name for name in names if name in now), None)
        if name is None:
            raise FormatError(
                f"{field.label} holds {printable(names[0])}, and "
                f"{field.annotation.__name__} has no such member; {remedy}"
            )
        numbers.append(now[name])
    return np.array(numbers, np.int64)[rows]


def numbers_in(types: Iterable[type]) -> dict[tuple[type, str], dict[str, int]]:
    """What a pickle keeps beside its columns: `numbers_of` each enum field of these components."""
    return {
        (cls, field.name): numbers_of(field)
        for cls in types
        for field in layout_of(cls).fields
        if field.kind.is_enum
    }


def renumber(
    values: dict[type, dict[str, Any]], saved: Mapping[tuple[type, str], Mapping[str, int]]
) -> None:
    """Brings a pickle's columns to today's numbers, from those that `numbers_in` gave."""
    for (cls, name), numbers in saved.items():
        field = layout_of(cls).field(name, FormatError)
        if field.kind.is_enum:
            remedy = "put it back, or use save() and migrate="
            values[cls][name] = renumbered(field, numbers, values[cls][name], remedy)

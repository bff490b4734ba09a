"""The form of an enum's member that is stored as an object: its name and its value."""

from enum import Enum, Flag
from typing import Any

from ..formats import plain_data, value_forms
from ..formats.value_forms import Member


def flag_parts(cls: Any, bits: int) -> list[str | int]:
    """The names that make up a flag, of single bits if it can, and then the bits that are left."""
    parts: list[str | int] = []
    for member in [*cls, *cls.__members__.values()]:
        if member.value > 0 and bits & member.value == member.value:
            parts.append(member.name)
            bits &= ~member.value
    return [*parts, bits] if bits else parts


def member_tag(member: Enum) -> Member:
    name = flag_parts(type(member), member.value) if isinstance(member, Flag) else member.name
    try:
        return Member(name, value_forms.decode(plain_data.encode(member.value)))
    except value_forms.ERRORS:
        # Its name is enough to load it.
        return Member(name, None)

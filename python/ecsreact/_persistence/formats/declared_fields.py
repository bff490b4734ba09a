"""Finds the vectors among a saved type's columns, of which each axis has one: `pos.x`, `pos.y`."""

import itertools
from typing import NamedTuple

from ..._core import IVec2, IVec3, Vec2, Vec3
from .records import TypeInfo

_VECTORS: dict[tuple[tuple[str, str], ...], type] = {
    (("x", "float64"), ("y", "float64")): Vec2,
    (("x", "float64"), ("y", "float64"), ("z", "float64")): Vec3,
    (("x", "int64"), ("y", "int64")): IVec2,
    (("x", "int64"), ("y", "int64"), ("z", "int64")): IVec3,
}


class DeclaredField(NamedTuple):
    """A field as its class declared it."""

    name: str
    storage: str
    """The storage of its one column, or the name of its vector class."""
    columns: list[int]
    vector_class: type | None = None


def declared_fields(info: TypeInfo) -> list[DeclaredField]:
    fields = []
    names = [field.name.partition(".") for field in info.fields]
    for name, group in itertools.groupby(range(len(names)), lambda at: names[at][0]):
        columns = list(group)
        axes = tuple((names[at][2], info.fields[at].storage) for at in columns)
        if cls := _VECTORS.get(axes):
            fields.append(DeclaredField(name, cls.__name__, columns, cls))
        else:
            fields += [
                DeclaredField(info.fields[at].name, info.fields[at].storage, [at]) for at in columns
            ]
    return fields

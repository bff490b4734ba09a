"""The kinds of field: how each is stored, and the annotations that ask for one.

The file formats use this module, so it needs none of a program's classes.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Final, NewType, TypeAlias

import numpy as np

Entity = NewType("Entity", int)
"""An entity's id: a plain `int` above 0 and below 2**53."""

MAX_ID: Final = 2**53 - 1


@dataclass(frozen=True)
class FieldKind:
    """One way to store a field."""

    name: str
    """The storage name. Files hold it, so it never changes."""
    dtype: np.dtype[Any]
    """The NumPy type of the field's column."""
    limits: tuple[int, int] | None = None
    """The least and the greatest integer that fit the column. `None` for floats and objects."""
    is_float: bool = False
    is_bool: bool = False
    is_enum: bool = False
    """Whether the column holds the values of an `IntEnum`'s members."""
    is_entity: bool = False
    """Whether the column holds ids. This is true of an optional entity too."""
    is_optional_entity: bool = False
    """Whether the field may be `None`, which the column holds as 0."""
    is_object: bool = False

    def holds(self, least: int, greatest: int) -> bool:
        """Whether this is a column of integers that has room for all from `least` to `greatest`."""
        return self.limits is not None and self.limits[0] <= least and greatest <= self.limits[1]


def _integer(name: str) -> FieldKind:
    limits = np.iinfo(name)
    return FieldKind(name, np.dtype(name), (limits.min, limits.max))


FLOAT64: Final = FieldKind("float64", np.dtype("float64"), is_float=True)
FLOAT32: Final = FieldKind("float32", np.dtype("float32"), is_float=True)
INT64: Final = _integer("int64")
UINT64: Final = _integer("uint64")
BOOL: Final = FieldKind("bool", np.dtype("bool"), (0, 1), is_bool=True)
ENUM: Final = FieldKind("enum", INT64.dtype, INT64.limits, is_enum=True)
ENTITY: Final = FieldKind("entity", INT64.dtype, INT64.limits, is_entity=True)
OPTIONAL_ENTITY: Final = FieldKind(
    "entity?", INT64.dtype, INT64.limits, is_entity=True, is_optional_entity=True
)
OBJECT: Final = FieldKind("object", np.dtype("object"), is_object=True)

KINDS: Final = {
    kind.name: kind
    for kind in (
        FLOAT64,
        FLOAT32,
        INT64,
        _integer("int32"),
        _integer("int16"),
        _integer("int8"),
        UINT64,
        _integer("uint32"),
        _integer("uint16"),
        _integer("uint8"),
        BOOL,
        ENUM,
        ENTITY,
        OPTIONAL_ENTITY,
        OBJECT,
    )
}
"""Every kind of field, by its storage name."""


@dataclass(frozen=True)
class Stored:
    """Marks an annotation with the NumPy type that its field is stored as."""

    dtype: str


f32: TypeAlias = Annotated[float, Stored("float32")]
i8: TypeAlias = Annotated[int, Stored("int8")]
i16: TypeAlias = Annotated[int, Stored("int16")]
i32: TypeAlias = Annotated[int, Stored("int32")]
u8: TypeAlias = Annotated[int, Stored("uint8")]
u16: TypeAlias = Annotated[int, Stored("uint16")]
u32: TypeAlias = Annotated[int, Stored("uint32")]
u64: TypeAlias = Annotated[int, Stored("uint64")]

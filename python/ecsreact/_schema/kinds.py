"""The kinds of field."""

from dataclasses import dataclass
from typing import Annotated, NewType, TypeAlias

Entity = NewType("Entity", int)
"""An entity's id: a plain `int` above 0 and below 2**53."""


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

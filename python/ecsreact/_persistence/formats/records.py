"""The records that are stored and sent. docs/formats.md specifies them.

What a released version wrote must stay readable, so a change here needs a new `envelope.VERSION`.
"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..._schema.kinds import KINDS, FieldKind
from .damage import damaged

Ids = NDArray[np.int64]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]

if TYPE_CHECKING:
    Storage = str
else:
    # With this type, msgspec refuses a name that is no kind of field.
    Storage = Literal[*KINDS]

NOTHING = memoryview(b"")
NO_IDS: Ids = np.zeros(0, np.int64)


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False): ...


class FieldInfo(Record):
    name: str
    storage: Storage
    members: dict[str, int] = {}

    @property
    def kind(self) -> FieldKind:
        return KINDS[self.storage]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.kind.dtype.newbyteorder("<")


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


def type_at(types: list[TypeInfo], index: int, role: str | None = None) -> TypeInfo:
    if index >= len(types) or role not in (None, types[index].role):
        raise damaged(f"type number {index} is not described as it is used")
    return types[index]

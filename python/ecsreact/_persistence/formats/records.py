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
_DTYPES = {name: kind.dtype.newbyteorder("<") for name, kind in KINDS.items()}


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """The base of all records. Each `type` in one is an index into a list of `TypeInfo`."""


class FieldInfo(Record):
    name: str
    storage: Storage
    members: dict[str, int] = {}
    """For an enum, the number of each name."""

    @property
    def kind(self) -> FieldKind:
        return KINDS[self.storage]

    @property
    def dtype(self) -> np.dtype[Any]:
        return _DTYPES[self.storage]


class TypeInfo(Record):
    name: str
    role: Literal["component", "tag", "relation"]
    version: Count
    fields: list[FieldInfo] = []
    is_encoded: bool = False
    """Whether its one field holds what an `encode=` gave."""
    attributes: list[str] = []
    """For a plain dataclass, which is stored as one object, the names of its fields."""
    is_symmetric: bool = False


class Table(Record):
    types: list[Count] | None
    """This is `None` for an empty table that has a type with no codec."""
    ids: memoryview


class Values(Record):
    """A column for each field of a component, over all the tables that have it."""

    type: Count
    columns: list[memoryview]


class Edges(Record):
    type: Count
    sources: memoryview
    targets: memoryview
    columns: list[memoryview] = []


class Snapshot(Record):
    """A whole world: a saved one, or a journal's frame."""

    tick: Count
    clock: tuple[Count, float, float]
    types: list[TypeInfo]
    spare: memoryview
    """The ids that are to be issued next."""
    tables: list[Table]
    values: list[Values]
    edges: list[Edges]
    resources: list[Values]
    order: list[Count] = []
    """The types that the world has met, in that order. Version 1 lacks this."""


class TypeChanges(Record):
    """The entities that lost a type, and those that got it or a new value of it.

    For a relation, `removed` and `stored` are the sources of edges.
    """

    type: Count
    removed: memoryview = NOTHING
    stored: memoryview = NOTHING
    columns: list[memoryview] = []
    removed_targets: memoryview = NOTHING
    stored_targets: memoryview = NOTHING
    stored_ranks: memoryview = NOTHING
    linked: memoryview = NOTHING
    """In a step, the edges that go last, if the relation has fields. `stored` then moves none."""
    linked_targets: memoryview = NOTHING

    def links(self, info: TypeInfo) -> tuple[memoryview, memoryview]:
        """The sources and the targets of the edges that a step linked, in order."""
        if info.fields:
            return self.linked, self.linked_targets
        return self.stored, self.stored_targets


class Net(Record):
    """The net change between two ticks."""

    spawned: memoryview = NOTHING
    despawned: memoryview = NOTHING
    changes: list[TypeChanges] = []


class Delta(Record):
    """One message of a stream. `sequence` counts the messages from 0."""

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
    """The type with this number, which must exist and have the role, if one is given."""
    if index >= len(types) or role not in (None, types[index].role):
        raise damaged(f"type number {index} is not described as it is used")
    return types[index]

"""Finds the objects in a new stream's first delta that the replica has already.

Storing an object is a change whatever it holds, so these must be left out. The core compares all
other values as it stores them.
"""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..._world import World
from ..formats import messagepack
from ..formats.edge_keys import keys_of
from ..formats.messagepack import Buffer
from ..formats.records import Ids
from ..saving import world_arrays
from ..saving.equality import Encoders, is_surely_same
from ..saving.world_arrays import rows_of
from .parts import Part

_Encode = Callable[[list[Any]], Buffer]
_Encodings = list[msgspec.Raw | None]
"""The bytes of each value, or `None` where there are none to go by."""


class HeldObjects:
    """The values that a world has now, of the types in a delta that have object fields."""

    def __init__(self, world: World, parts: list[Part]) -> None:
        classes = {part.codec.type for part in parts if _object_fields(part)}
        self._held = world_arrays.capture(world, classes.__contains__)

    def __contains__(self, cls: type) -> bool:
        return cls in self._held.values

    def groups(
        self, part: Part, owners: tuple[Ids, ...], unmapped: dict[str, Any]
    ) -> list[tuple[NDArray[np.intp], list[int]]]:
        """Splits a part's rows by the fields whose objects are equal, and gives their indexes.

        Args:
            owners: The local id of each row's entity, or those of its edge's two ends.
            unmapped: The columns that may hold ids, as they were before those were made local.
        """
        cls, fields = part.codec.type, _object_fields(part)
        rows, held_rows = self._match(cls, owners)
        held = rows_of(self._held.values[cls], held_rows)
        is_equal = np.zeros((len(fields), len(owners[0])), bool)
        if part.codec._info.is_encoded:
            is_equal[:, rows] = _equal_encoded_values(part, rows, held, unmapped)
        else:
            for at, name in enumerate(fields):
                is_equal[at, rows] = _equal_fields(part, name, rows, held, unmapped)
        groups: list[tuple[NDArray[np.intp], list[int]]] = [(np.arange(len(owners[0])), [])]
        for index, equal in zip(fields.values(), is_equal, strict=True):
            groups = [
                half
                for rows, kept in groups
                for half in ((rows[~equal[rows]], kept), (rows[equal[rows]], [*kept, index]))
                if len(half[0])
            ]
        return groups

    def _match(
        self, cls: type, owners: tuple[Ids, ...]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows whose owner has a value now, and where each of those values is."""
        held = self._held
        if cls in held.edges:
            keys, held_keys = keys_of((owners[0], owners[1]), held.edges[cls])
        else:
            keys = owners[0]
            held_keys = np.concatenate([ids for types, ids in held.tables if cls in types])
        _, rows, held_rows = np.intersect1d(keys, held_keys, return_indices=True)
        return rows, held_rows


def _object_fields(part: Part) -> dict[str, int]:
    fields = part.codec._layout.fields
    return {
        each.name: each.index
        for each in fields
        if each.kind.is_object and each.name in part.columns
    }


def _equal_fields(
    part: Part, name: str, rows: NDArray[np.intp], held: dict[str, Any], unmapped: dict[str, Any]
) -> NDArray[np.bool_]:
    def values_in(columns: dict[str, Any]) -> list[Any]:
        return list(rows_of({name: columns[name]}, rows)[name])

    encode = part.codec._objects[name].encode_untried
    new, sent = values_in(part.columns), _sent(part, name, rows)
    if sent is not None and name in unmapped:
        sent = _with_local_ids(sent, values_in(unmapped), new, encode)
    return _equal(list(held[name]), new, sent, encode, part.codec._encodings.opaque)


def _equal_encoded_values(
    part: Part, rows: NDArray[np.intp], held: dict[str, Any], unmapped: dict[str, Any]
) -> NDArray[np.bool_]:
    """An `encode=` takes a whole value, so its objects are equal all together or not at all."""
    codec = part.codec

    def encode(values: list[Any]) -> Buffer:
        assert codec._encode is not None
        return codec._objects["value"].encode_untried(list(map(codec._encode, values)))

    new, sent = codec._instances(rows_of(part.columns, rows)), _sent(part, "value", rows)
    if sent is not None and unmapped:
        as_sent = codec._instances(rows_of(part.columns | unmapped, rows))
        sent = _with_local_ids(sent, as_sent, new, encode)
    return _equal(codec._instances(held), new, sent, encode, codec._encodings.opaque)


def _sent(part: Part, name: str, rows: NDArray[np.intp]) -> _Encodings | None:
    """The bytes that came for each of these rows, unless they were of an older form of the type."""
    info = part.info
    if info != part.codec._info:
        return None
    column = _split(part.changes.columns[[field.name for field in info.fields].index(name)])
    return [column[row] for row in rows.tolist()]


def _with_local_ids(
    sent: _Encodings, as_sent: list[Any], new: list[Any], encode: _Encode
) -> _Encodings:
    """The bytes that would have come if the source had this world's ids.

    They are known only where this program encodes what came just as the source did.
    """
    is_reproduced = map(_agree_but_for_order, _encodings(as_sent, encode), sent)
    pairs = zip(_encodings(new, encode), is_reproduced, strict=True)
    return [data if is_known else None for data, is_known in pairs]


def _equal(
    held: list[Any], new: list[Any], sent: _Encodings | None, encode: _Encode, opaque: Encoders
) -> NDArray[np.bool_]:
    """Whether each held object is exactly the new one.

    Most are found by columns: the held one would be sent as the very bytes that came. That needs no
    `__eq__`. The others are compared part by part, as they were migrated or a set has another
    order. Their bytes must then agree but for order too, since an `encode=` may see more.
    """
    held_bytes = _encodings(held, encode)
    is_equal = np.zeros(len(held), bool)
    if sent is not None:
        is_equal[:] = [
            own is not None and own == data for own, data in zip(held_bytes, sent, strict=True)
        ]

    def is_alike(row: int) -> bool:
        # An `encode=` of this program's is relied on only if it gives what the source's gave.
        if opaque and sent is not None and _agree_but_for_order(held_bytes[row], sent[row]):
            return is_surely_same(held[row], new[row], opaque)
        return is_surely_same(held[row], new[row])

    alike = list(filter(is_alike, np.flatnonzero(~is_equal).tolist()))
    for row, data in zip(alike, _encodings([new[row] for row in alike], encode), strict=True):
        is_equal[row] = _agree_but_for_order(held_bytes[row], data)
    return is_equal


def _encodings(values: list[Any], encode: _Encode) -> _Encodings:
    """Each value's bytes, or `None` where the program has stored something that has none."""
    try:
        return list(_split(encode(values)))
    except MemoryError:
        raise
    except Exception:
        if len(values) <= 1:
            return [None] * len(values)
    middle = len(values) // 2
    return _encodings(values[:middle], encode) + _encodings(values[middle:], encode)


def _split(column: Buffer) -> list[msgspec.Raw]:
    values: list[msgspec.Raw] = messagepack.decode(column, list[msgspec.Raw])
    return values


def _agree_but_for_order(one: msgspec.Raw | None, other: msgspec.Raw | None) -> bool:
    if one is None or other is None:
        return False
    return one == other or sorted(bytes(one)) == sorted(bytes(other))

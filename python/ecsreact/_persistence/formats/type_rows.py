"""Picks the rows of one type out of a journal's frames and steps. Objects stay encoded."""

from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from . import column_bytes, records
from .column_bytes import as_ids
from .damage import damaged, printable
from .records import NO_IDS, Ids, TypeInfo

Mask = NDArray[np.bool_]
Keys = NDArray[Any]
"""A number for each entity or edge, by which they can be sorted and sought."""

LIFE = TypeInfo("", "tag", 0)
"""Stands for being alive, as a tag that is added by a spawn and removed by a despawn."""

_ID_LIMIT = 2**53


@dataclass(frozen=True)
class TypeRows:
    """Entities that have a type, or edges of a relation, perhaps with their values."""

    info: TypeInfo
    ids: Ids
    targets: Ids
    """It is empty unless the type is a relation."""
    columns: list[NDArray[Any]]

    @classmethod
    def none(cls, info: TypeInfo) -> Self:
        return cls(info, NO_IDS, NO_IDS, [np.zeros(0, field.dtype) for field in info.fields])

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        ids = np.concatenate([part.ids for part in parts])
        targets = np.concatenate([part.targets for part in parts])
        columns = zip(*(part.columns for part in parts), strict=True)
        return cls(parts[0].info, ids, targets, list(map(np.concatenate, columns)))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Mask | NDArray[np.intp]) -> Self:
        targets = self.targets[rows] if len(self.targets) else NO_IDS
        columns = [column[rows] for column in self.columns]
        return type(self)(self.info, self.ids[rows], targets, columns)

    def keys(self) -> Keys:
        """An edge's key is a complex number, which holds two ids exactly and sorts as a pair."""
        return self.ids + 1j * self.targets if self.info.role == "relation" else self.ids


def positions_in(known: Keys, wanted: Keys) -> NDArray[np.intp]:
    """Where each of `wanted` last stands in `known`, or -1."""
    if not len(known):
        return np.full(len(wanted), -1)
    if np.array_equal(known, wanted):
        return np.arange(len(known))
    order = np.argsort(known, kind="stable")
    rows = order[known[order].searchsorted(wanted, "right") - 1]
    return np.where(known[rows] == wanted, rows, -1)


def differing(one: list[NDArray[Any]], other: list[NDArray[Any]], count: int) -> Mask:
    """Which rows of two lists of columns differ. Numbers are compared by their bits."""
    differs = np.zeros(count, bool)
    for left, right in zip(one, other, strict=True):
        bits = object if left.dtype == object else f"u{left.itemsize}"
        differs |= left.view(bits) != right.view(bits)
    return differs


class Picker:
    """Picks the rows of some entities, or of all. What it gives shares no memory with a record.

    An edge goes by its source, or with `by_either_end` by its target too.
    """

    def __init__(self, entities: Ids | None, *, by_either_end: bool = False) -> None:
        self.entities = None if entities is None else np.unique(entities)
        self._by_either_end = by_either_end
        if self.entities is not None:
            # The lowest bits of an id rule out most others, far sooner than a search does.
            self._may_be_chosen = np.zeros(16 << len(self.entities).bit_length(), bool)
            self._may_be_chosen[self.entities & (len(self._may_be_chosen) - 1)] = True

    def _rows_of(self, ids: Ids, chosen: Ids) -> NDArray[np.intp]:
        if len(chosen) == 1:
            return np.flatnonzero(ids == chosen[0])
        rows = np.flatnonzero(self._may_be_chosen[ids & (len(self._may_be_chosen) - 1)])
        is_chosen: Mask = chosen[chosen.searchsorted(ids[rows], "right") - 1] == ids[rows]
        return rows[is_chosen]

    def _pick(
        self, info: TypeInfo, ids: Ids, target_data: memoryview, data: list[memoryview] | None
    ) -> TypeRows:
        """Without `data`, the rows have no values."""
        targets = as_ids(target_data, len(ids)) if info.role == "relation" else NO_IDS
        if self.entities is None:
            rows = np.arange(len(ids))
        else:
            rows = self._rows_of(ids, self.entities)
            if self._by_either_end and len(targets):
                rows = np.union1d(rows, self._rows_of(targets, self.entities))
        if not len(rows):
            return TypeRows(info, NO_IDS, NO_IDS, []) if data is None else TypeRows.none(info)
        columns = [] if data is None else column_bytes.split(info, data, len(ids))
        picked = TypeRows(info, ids, targets, columns)[rows]
        for column in picked.columns:
            if column.dtype == object:
                column[:] = np.fromiter(map(msgspec.Raw.copy, column), object, len(column))
        for ends in picked.ids, picked.targets:
            if len(ends) and not 0 < ends.min() <= ends.max() < _ID_LIMIT:
                raise damaged("an entity's id is impossible")
        return picked

    def removed(self, info: TypeInfo, changes: records.TypeChanges) -> TypeRows:
        return self._pick(info, as_ids(changes.removed), changes.removed_targets, None)

    def stored(self, info: TypeInfo, changes: records.TypeChanges) -> TypeRows:
        return self._pick(info, as_ids(changes.stored), changes.stored_targets, changes.columns)

    def spawned(self, info: TypeInfo, net: records.Net) -> Ids:
        """The new entities that a picked row of this type may concern."""
        ids = as_ids(net.spawned)
        if self.entities is None or info.role == "relation":
            return ids.copy()
        return ids[self._rows_of(ids, self.entities)]

    def in_frame(self, info: TypeInfo, frame: records.Snapshot) -> TypeRows:
        """All that there is of a type, which must be `LIFE` or one of the frame's."""
        number = None if info is LIFE else frame.types.index(info)
        holders = (each for each in frame.tables if info is LIFE or number in (each.types or ()))
        if info.role == "relation":
            for edges in frame.edges:
                if edges.type == number:
                    return self._pick(info, as_ids(edges.sources), edges.targets, edges.columns)
            if any(len(table.ids) for table in holders):
                raise damaged(f"the edges of {printable(info.name)} are missing")
            return TypeRows.none(info)
        ids = np.concatenate([NO_IDS, *(as_ids(table.ids) for table in holders)])
        data = next((values.columns for values in frame.values if values.type == number), [])
        return self._pick(info, ids, records.NOTHING, data)

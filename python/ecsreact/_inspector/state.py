"""A world at one moment, indexed for browsing without the program's classes."""

import bisect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._persistence.formats import column_bytes, records
from .._persistence.formats.column_bytes import as_ids
from .._persistence.formats.damage import damaged, printable
from .._persistence.formats.records import Ids


class Links:
    """The edges of one relation, by source and then in the order linked."""

    def __init__(self, sources: Ids, targets: Ids, columns: list[NDArray[Any]]) -> None:
        order = np.argsort(sources, kind="stable")
        self.sources = sources[order]
        self.targets = targets[order]
        self.columns = [column[order] for column in columns]

    def rows_from(self, entity: int) -> range:
        start, end = (self.sources.searchsorted(entity, side) for side in ("left", "right"))
        return range(start, end)

    def rows_to(self, entity: int) -> Ids:
        return np.flatnonzero(self.targets == entity)

    def targets_of(self, entity: int) -> Ids:
        rows = self.rows_from(entity)
        return self.targets[rows.start : rows.stop]


class State:
    """A snapshot, checked once, so that reading it later cannot fail.

    An entity's *place* is its index in `ids`, which runs through the tables in order. Types go by
    their numbers, which hold for this state alone.
    """

    def __init__(self, snapshot: records.Snapshot) -> None:
        self.current_tick = snapshot.tick
        self.types = snapshot.types
        self.numbers = {info.name: number for number, info in enumerate(self.types)}
        if len(self.numbers) < len(self.types):
            raise damaged("two types have one name")
        self.counts = [0] * len(self.types)
        # For each table: its places, and for each of its types where its values start.
        self.tables: list[tuple[range, dict[int, int]]] = []
        parts = [np.zeros(0, np.int64)]
        for table in snapshot.tables:
            if len(ids := as_ids(table.ids)):
                self._add_table(table.types, len(ids))
                parts.append(ids)
        self.ids: Ids = np.concatenate(parts)
        self.by_id: Ids = np.argsort(self.ids, kind="stable")
        self._starts = np.array([places.start for places, _ in self.tables], np.int64)
        if (np.diff(self.ids[self.by_id], prepend=0) <= 0).any():
            raise damaged("an entity's id is repeated or impossible")

        self.columns = {values.type: self._split(values, None) for values in snapshot.values}
        self.resources = {values.type: self._split(values, 1) for values in snapshot.resources}
        self.links = {edges.type: self._links(edges) for edges in snapshot.edges}
        held = {"component": self.columns.keys(), "relation": self.links.keys()}
        for number, info in enumerate(self.types):
            if self.counts[number] and info.role != "tag" and number not in held[info.role]:
                raise damaged(f"the data of {printable(info.name)} is missing")

    def _add_table(self, numbers: list[int] | None, size: int) -> None:
        if numbers is None or len(set(numbers)) < len(numbers):
            raise damaged("a table's types are repeated or missing")
        start = self.tables[-1][0].stop if self.tables else 0
        offsets = {}
        for number in numbers:
            records.type_at(self.types, number)
            offsets[number] = self.counts[number]
            self.counts[number] += size
        self.tables.append((range(start, start + size), offsets))

    def _split(self, values: records.Values, count: int | None) -> list[NDArray[Any]]:
        info = records.type_at(self.types, values.type, "component")
        return column_bytes.split(info, values.columns, count or self.counts[values.type])

    def _links(self, edges: records.Edges) -> Links:
        info = records.type_at(self.types, edges.type, "relation")
        sources = as_ids(edges.sources)
        columns = column_bytes.split(info, edges.columns, len(sources)) if len(sources) else []
        return Links(sources, as_ids(edges.targets, len(sources)), columns)

    def having(self, number: int) -> NDArray[np.bool_]:
        """For each place, whether it has the type. The type's values are in the same order."""
        mask = np.zeros(len(self.ids), bool)
        for places, offsets in self.tables:
            if number in offsets:
                mask[places.start : places.stop] = True
        return mask

    def rank(self, entity: int, places: Ids) -> int | None:
        """Where an entity stands among places that are in the order of their ids."""
        at = bisect.bisect_left(places, entity, key=self.ids.__getitem__)
        return at if at < len(places) and self.ids[places[at]] == entity else None

    def place_of(self, entity: int) -> int | None:
        at = self.rank(entity, self.by_id)
        return None if at is None else int(self.by_id[at])

    def rows_at(self, place: int) -> dict[int, int]:
        """The types at a place, each with the row of its values."""
        places, offsets = self.tables[self._starts.searchsorted(place, "right") - 1]
        return {number: offset + place - places.start for number, offset in offsets.items()}

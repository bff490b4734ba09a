"""Brings a journal's frame forward through its ticks, without the program's classes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import column_bytes, records
from .column_bytes import as_bytes, as_ids
from .damage import damaged
from .edge_keys import keys_of
from .records import Ids
from .type_rows import positions_in


class _PatchedIds:
    """An array of ids with room to grow, so that the cost of a patch depends only on its size."""

    def __init__(self, ids: Ids = records.NO_IDS) -> None:
        self._room = ids.copy()
        self._length = len(ids)

    @property
    def ids(self) -> Ids:
        return self._room[: self._length]

    def apply(self, patch: records.Patch) -> None:
        positions = as_ids(patch.positions)
        ids = as_ids(patch.ids, len(positions))
        if (
            patch.length > self._length + len(ids)
            or not ((positions >= 0) & (positions < patch.length)).all()
        ):
            raise damaged("a tick's rows are out of range")
        if patch.length > len(self._room):
            self._room = np.concatenate([self._room, np.zeros(patch.length, np.int64)])
        self._room[positions] = ids
        self._length = patch.length


def _entities_by_type(tables: Iterable[records.Table]) -> dict[int, Ids]:
    """For each type that some entity has, those entities in the order of its values."""
    parts = defaultdict(list)
    for table in tables:
        if len(table.ids):
            for number in table.types or ():
                parts[number].append(as_ids(table.ids))
    return {number: np.concatenate(ids) for number, ids in parts.items()}


def _last_rows(known: Ids, wanted: Ids, holder: str) -> NDArray[np.intp]:
    """Where each of `wanted` last stands in `known`."""
    rows = positions_in(known, wanted)
    if (rows < 0).any():
        raise damaged(f"an {holder}'s value is missing")
    return rows


def last_links(
    sources: Ids, targets: Ids, is_link: NDArray[np.bool_]
) -> tuple[memoryview, memoryview]:
    """The ends of the edges whose last entry is a link, in the order of those entries."""
    order = np.lexsort((targets, sources))
    is_last = np.ones(len(order), bool)
    is_last[:-1] = (np.diff(sources[order]) != 0) | (np.diff(targets[order]) != 0)
    kept = np.sort(order[is_last & is_link[order]])
    return as_bytes(sources[kept]), as_bytes(targets[kept])


class _Write(NamedTuple):
    """Values that were stored for some entities, or for the edges from them to `targets`."""

    ids: Ids
    columns: list[memoryview]
    targets: Ids = records.NO_IDS


class _EdgeChange(NamedTuple):
    """Edges that were all linked, or all unlinked."""

    sources: Ids
    targets: Ids
    is_link: bool


class _Replay:
    """Logs what each tick does, and works out the latest values and edges only at the end."""

    def __init__(self, frame: records.Snapshot) -> None:
        self.tick = frame.tick
        self._types = frame.types
        self._order = frame.order
        self._clock = frame.clock
        self._resources = frame.resources
        self._spare = _PatchedIds(as_ids(frame.spare))
        self._tables = [(table.types, _PatchedIds(as_ids(table.ids))) for table in frame.tables]
        self._writes: defaultdict[int, list[_Write]] = defaultdict(list)
        self._edge_changes: defaultdict[int, list[_EdgeChange]] = defaultdict(list)
        self._frame_edges = frame.edges
        self._changed_relations: set[int] = set()
        entities = _entities_by_type(frame.tables)
        for values in frame.values:
            ids = entities.get(values.type, records.NO_IDS)
            self._writes[values.type].append(_Write(ids, values.columns))
        for edges in frame.edges:
            self._log_edges(edges.type, edges.sources, edges.targets, is_link=True)
            self._log_edge_values(edges.type, edges.sources, edges.targets, edges.columns)

    def apply(self, step: records.Step) -> None:
        if step.tick != self.tick:
            raise damaged(f"the journal lacks tick {self.tick}")
        self.tick += 1
        self._clock = step.clock
        if step.resources is not None:
            self._resources = step.resources
        if step.spare is not None:
            self._spare.apply(step.spare)
        for table_patch in step.tables:
            self._patch_table(table_patch)
        for changes in step.net.changes:
            self._log_changes(changes)

    def _patch_table(self, change: records.TablePatch) -> None:
        if change.table > len(self._tables):
            raise damaged("a tick names a table that does not exist")
        if change.table == len(self._tables):
            self._tables.append((None, _PatchedIds()))
        _, ids = self._tables[change.table]
        ids.apply(change.patch)
        self._tables[change.table] = change.types, ids

    def _log_changes(self, changes: records.TypeChanges) -> None:
        info = records.type_at(self._types, changes.type)
        if info.role == "relation":
            self._changed_relations.add(changes.type)
            self._log_edges(changes.type, changes.removed, changes.removed_targets, is_link=False)
            self._log_edges(changes.type, *changes.links(info), is_link=True)
            self._log_edge_values(
                changes.type, changes.stored, changes.stored_targets, changes.columns
            )
        elif info.role == "component" and len(changes.stored):
            self._writes[changes.type].append(_Write(as_ids(changes.stored), changes.columns))

    def _log_edges(
        self, number: int, sources: memoryview, targets: memoryview, *, is_link: bool
    ) -> None:
        ids = as_ids(sources)
        self._edge_changes[number].append(_EdgeChange(ids, as_ids(targets, len(ids)), is_link))

    def _log_edge_values(
        self, number: int, sources: memoryview, targets: memoryview, columns: list[memoryview]
    ) -> None:
        if len(sources) and (columns or records.type_at(self._types, number).fields):
            ids = as_ids(sources)
            self._writes[number].append(_Write(ids, columns, as_ids(targets, len(ids))))

    def _edges(self, number: int) -> records.Edges:
        """A relation's latest edges, each with the value that was last written for it."""
        edges = _latest_edges(number, self._edge_changes[number])
        info = records.type_at(self._types, number)
        writes = self._writes[number]
        if len(edges.sources) and (info.fields or writes):
            *written, wanted = keys_of(
                (records.NO_IDS, records.NO_IDS),
                *((write.ids, write.targets) for write in writes),
                (as_ids(edges.sources), as_ids(edges.targets)),
            )
            rows = _last_rows(np.concatenate(written), wanted, "edge")
            edges.columns = _columns_at(info, writes, rows)
        return edges

    def snapshot(self) -> records.Snapshot:
        tables = [records.Table(types, as_bytes(patched.ids)) for types, patched in self._tables]
        values = []
        for number, ids in _entities_by_type(tables).items():
            info = records.type_at(self._types, number)
            if info.role == "component":
                columns = _latest_columns(info, self._writes[number], ids)
                values.append(records.Values(number, columns))
        # Sorting out a large network takes seconds, and most never change.
        edges = [each for each in self._frame_edges if each.type not in self._changed_relations]
        edges += map(self._edges, sorted(self._changed_relations))
        return records.Snapshot(
            tick=self.tick,
            clock=self._clock,
            types=self._types,
            spare=as_bytes(self._spare.ids),
            tables=tables,
            values=values,
            edges=edges,
            resources=self._resources,
            order=self._order,
        )


def _latest_columns(info: records.TypeInfo, writes: list[_Write], ids: Ids) -> list[memoryview]:
    """The value that was last written for each of these entities."""
    written = np.concatenate([records.NO_IDS, *(write.ids for write in writes)])
    return _columns_at(info, writes, _last_rows(written, ids, "entity"))


def _columns_at(
    info: records.TypeInfo, writes: list[_Write], rows: NDArray[np.intp]
) -> list[memoryview]:
    """Some of the rows of all these writes, which are numbered in one run."""
    arrays = [column_bytes.split(info, write.columns, len(write.ids)) for write in writes]
    return column_bytes.join([np.concatenate(field)[rows] for field in zip(*arrays, strict=True)])


def _latest_edges(number: int, log: list[_EdgeChange]) -> records.Edges:
    sources = np.concatenate([change.sources for change in log])
    targets = np.concatenate([change.targets for change in log])
    is_link = np.concatenate([np.full(len(change.sources), change.is_link) for change in log])
    return records.Edges(number, *last_links(sources, targets, is_link))


def replay(frame: records.Snapshot, steps: Iterable[records.Step]) -> records.Snapshot:
    """The world after the steps, which must follow the frame with no gap."""
    progress = _Replay(frame)
    for step in steps:
        progress.apply(step)
    return frame if progress.tick == frame.tick else progress.snapshot()

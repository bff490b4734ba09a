"""Brings a journal's frame forward through its ticks, without the program's classes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import column_bytes, records
from .column_bytes import as_bytes, as_ids
from .damage import damaged
from .records import Ids


def patch_between(old: Ids, new: Ids) -> records.Patch | None:
    shared = min(len(old), len(new))
    positions = np.concatenate(
        [np.flatnonzero(old[:shared] != new[:shared]), np.arange(shared, len(new))]
    )
    if not len(positions) and len(old) == len(new):
        return None
    return records.Patch(len(new), as_bytes(positions.astype(np.int64)), as_bytes(new[positions]))


class _Patched:
    """An array of ids with room to grow, so that a patch costs as its own size."""

    def __init__(self, ids: Ids = records.NO_IDS) -> None:
        self._room, self._length = ids.copy(), len(ids)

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
        self._room[positions], self._length = ids, patch.length


def rows_of(tables: Iterable[records.Table]) -> dict[int, Ids]:
    """For each type that some entity has, those entities in the order of its values."""
    parts = defaultdict(list)
    for table in tables:
        for number in table.types or () if len(table.ids) else ():
            parts[number].append(as_ids(table.ids))
    return {number: np.concatenate(own) for number, own in parts.items()}


def _last_rows(known: Ids, wanted: Ids) -> NDArray[np.intp]:
    """Where each of `wanted` last stands in `known`."""
    order = np.argsort(known, kind="stable")
    rows = order[np.searchsorted(known, wanted, "right", order) - 1] if len(known) else None
    if rows is None or (known[rows] != wanted).any():
        raise damaged("an entity's value is missing")
    return rows


def _edges(number: int, log: list[tuple[Ids, Ids, bool]]) -> records.Edges:
    sources, targets = (np.concatenate([entry[end] for entry in log]) for end in (0, 1))
    is_link = np.concatenate([np.full(len(own), linked) for own, _, linked in log])
    return records.Edges(number, *last_links(sources, targets, is_link))


def last_links(
    sources: Ids, targets: Ids, is_link: NDArray[np.bool_]
) -> tuple[memoryview, memoryview]:
    """The ends of the edges whose last entry is a link, in the order of those entries."""
    order = np.lexsort((targets, sources))
    is_last = np.ones(len(order), bool)
    is_last[:-1] = (np.diff(sources[order]) != 0) | (np.diff(targets[order]) != 0)
    kept = np.sort(order[is_last & is_link[order]])
    return as_bytes(sources[kept]), as_bytes(targets[kept])


def replay(frame: records.Snapshot, steps: Iterable[records.Step]) -> records.Snapshot:
    types, tick, clock, resources = frame.types, frame.tick, frame.clock, frame.resources
    spare = _Patched(as_ids(frame.spare))
    tables = [(table.types, _Patched(as_ids(table.ids))) for table in frame.tables]
    stored: defaultdict[int, list[tuple[Ids, list[memoryview]]]] = defaultdict(list)
    links: defaultdict[int, list[tuple[Ids, Ids, bool]]] = defaultdict(list)

    def log(number: int, sources: memoryview, targets: memoryview, is_link: bool) -> None:
        links[number].append((ids := as_ids(sources), as_ids(targets, len(ids)), is_link))

    rows = rows_of(frame.tables)
    for values in frame.values:
        stored[values.type].append((rows.get(values.type, records.NO_IDS), values.columns))
    for edges in frame.edges:
        log(edges.type, edges.sources, edges.targets, True)
    for step in steps:
        if step.tick != tick:
            raise damaged(f"the journal lacks tick {tick}")
        tick, clock = tick + 1, step.clock
        resources = resources if step.resources is None else step.resources
        if step.spare is not None:
            spare.apply(step.spare)
        for own in step.tables:
            if own.table > len(tables):
                raise damaged("a tick names a table that does not exist")
            patched = tables[own.table][1] if own.table < len(tables) else _Patched()
            patched.apply(own.patch)
            tables[own.table : own.table + 1] = [(own.types, patched)]
        for changes in step.net.changes:
            role = records.type_at(types, changes.type).role
            if role == "relation":
                log(changes.type, changes.removed, changes.removed_targets, False)
                log(changes.type, changes.stored, changes.stored_targets, True)
            elif role == "component" and len(changes.stored):
                stored[changes.type].append((as_ids(changes.stored), changes.columns))
    if tick == frame.tick:
        return frame
    final = [records.Table(numbers, as_bytes(patched.ids)) for numbers, patched in tables]
    latest = [
        records.Values(number, _latest(records.type_at(types, number), stored[number], ids))
        for number, ids in rows_of(final).items()
        if records.type_at(types, number).role == "component"
    ]
    all_edges = [_edges(number, own) for number, own in links.items()]
    return records.Snapshot(
        tick, clock, types, as_bytes(spare.ids), final, latest, all_edges, resources
    )


def _latest(
    info: records.TypeInfo, chunks: list[tuple[Ids, list[memoryview]]], ids: Ids
) -> list[memoryview]:
    rows = _last_rows(np.concatenate([records.NO_IDS, *(own for own, _ in chunks)]), ids)
    arrays: list[list[NDArray[Any]]] = [
        column_bytes.split(info, columns, len(own)) for own, columns in chunks
    ]
    return column_bytes.join([np.concatenate(field)[rows] for field in zip(*arrays, strict=True)])

"""Reads a delta's changes, type by type, for the classes as they are declared now."""

from typing import Any, NamedTuple

from ..formats import records
from ..formats.column_bytes import as_ids
from ..formats.damage import damaged
from ..formats.records import Ids
from ..saving import migration
from ..saving.codecs import Codec, CodecRegistry
from ..saving.symmetry import Pairs


class Part(NamedTuple):
    """One type's changes in a delta."""

    codec: Codec[Any]
    info: records.TypeInfo
    """The type as the source described it."""
    changes: records.TypeChanges
    stored: Ids
    """The ids in `changes.stored`."""
    columns: dict[str, Any]
    """The decoded values: an array or a list for each field."""


def read_parts(delta: records.Delta, codecs: CodecRegistry, skipped: frozenset[str]) -> list[Part]:
    parts = []
    for changes in delta.net.changes:
        info = records.type_at(delta.types, changes.type)
        if info.name in skipped:
            continue
        stored = ids_in(changes.stored)
        codec = migration.codec_for(codecs, info)
        columns = {}
        if len(stored) and info.role != "tag":
            columns = migration.read(codec, info, changes.columns, len(stored))
        if codec._info.is_symmetric:
            columns = _paired(info, changes, columns)
        parts.append(Part(codec, info, changes, stored, columns))
    if len(parts) > 1 and len({part.codec for part in parts}) < len(parts):
        raise damaged("a type is changed twice")
    return parts


def ids_in(data: memoryview) -> Ids:
    return as_ids(data) if data else records.NO_IDS


def _paired(
    info: records.TypeInfo, changes: records.TypeChanges, columns: dict[str, Any]
) -> dict[str, Any]:
    """Checks the changes to a symmetric relation, and returns one value for each pair of edges."""

    def pairs_of(sources: memoryview, targets: memoryview) -> Pairs:
        ids = as_ids(sources)
        return Pairs(info.name, ids, as_ids(targets, len(ids)), was_symmetric=info.is_symmetric)

    if changes.removed:
        pairs_of(changes.removed, changes.removed_targets).check_complete()
    if not changes.stored:
        return columns
    pairs = pairs_of(changes.stored, changes.stored_targets)
    # A symmetric source sends an edge alone if its rank has changed and its reverse's has not.
    if not info.is_symmetric:
        pairs.check_complete()
    pairs.check_saved_values(info, changes.columns)
    return pairs.shared(columns)

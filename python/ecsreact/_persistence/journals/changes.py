"""`Journal.changes`: turns what a journal holds of one type into the `Changes` of its class."""

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..._checks import as_count
from ..._core import Changes, as_id_array, recorded_changes
from ..._data.choosing import refuse_query
from ..._data.edges import is_one_id
from ..._errors import EcsLookupError, EcsTypeError, shown
from ..._schema.layout import schema_of
from ..formats import column_bytes
from ..formats.journal_changes import ChangeReader, ChangeRun
from ..formats.journal_reader import JournalReader, JournalRecords
from ..formats.records import Ids
from ..formats.type_rows import Mask, Picker, TypeRows, differing
from ..saving import migration
from ..saving.codecs import Codec, CodecRegistry, check_registry
from ..saving.equality import is_surely_same
from ..saving.snapshots import as_format_errors


class _Side(NamedTuple):
    """The new or the old values of a run, as the core takes them."""

    flags: bytes
    columns: list[Any]


class _Run(NamedTuple):
    """A run of changes, as the core takes it."""

    ticks: Ids
    entities: Ids
    related: Ids
    new: _Side
    old: _Side


class _Ticks(NamedTuple):
    """The ticks that were asked for, of which none is below `low` or above `high`."""

    members: Container[int]
    low: int
    high: int


def read_changes(
    path: object, codecs: CodecRegistry, cls: type, entities: object, ticks: object
) -> Changes[Any]:
    schema = schema_of(cls)
    codec: Codec[Any] = check_registry(codecs)[cls]
    picker = Picker(_as_entities(entities))
    wanted = _as_ticks(ticks)
    found = JournalReader(path).read(lambda journal: _find(journal, codec, picker, wanted))
    # The program's own code runs only now, as a read may be repeated.
    decoder = _Decoder(codecs, codec)
    with as_format_errors():
        runs = []
        while found:
            runs.append(decoder.decode(found.pop()))
        return recorded_changes(schema, runs)


def _as_entities(entities: object) -> Ids | None:
    if entities is None:
        return None
    refuse_query(entities, "entities=")
    return as_id_array([entities] if is_one_id(entities) else entities)


def _as_ticks(ticks: object) -> _Ticks:
    if ticks is None:
        ticks = range(2**63)
    if isinstance(ticks, range):
        return _Ticks(ticks, *sorted((ticks[0], ticks[-1]) if ticks else (0, 0)))
    if is_one_id(ticks):
        ticks = [ticks]
    if not isinstance(ticks, Iterable) or isinstance(ticks, str | bytes):
        raise EcsTypeError(f"ticks= takes a range, or one or several ticks, not {shown(ticks)}")
    members = {as_count(tick, "a tick in ticks=") for tick in ticks}
    return _Ticks(members, min(members, default=0), max(members, default=0))


def _find(
    journal: JournalRecords, codec: Codec[Any], picker: Picker, wanted: _Ticks
) -> list[ChangeRun]:
    """The runs of changes, the latest first."""
    _, last = journal.span()
    low, high = max(wanted.low, 0), min(wanted.high, last)
    recorded = journal.ticks(low, high) if low <= high else []
    reader = ChangeReader(journal, [codec.name], picker)
    groups = reader.newest_first([tick for tick in recorded if tick in wanted.members])
    runs = [run for group in groups for run in group]
    frames = (journal.frame(tick)[1] for tick in reversed(journal.frame_ticks()))
    names = (info.name for frame in frames for info in frame.types)
    if not reader.found_names and codec.name not in names:
        raise EcsLookupError(
            f"the journal has no type {codec.name}; if its class was renamed, register it with "
            "the old name=, and otherwise record it, with a codec and without skip="
        )
    return runs


class _Decoder:
    """Reads stored values for a class as it is declared now."""

    def __init__(self, codecs: CodecRegistry, codec: Codec[Any]) -> None:
        self._codecs = codecs
        self._codec = codec
        self._fields = codec._layout.fields
        # A type's description does not have the versions of the encoded values inside its fields.
        nested = codec._encodings.by_name.values() if codec._objects else ()
        self._may_migrate_parts = any(each.migrate for each in nested if each.cls is not codec.type)

    def decode(self, run: ChangeRun) -> _Run:
        run = self._without_false_changes(run)
        new = _Side(run.has_new.tobytes(), list(self._columns(run.new).values()))
        old = _Side(run.has_old.tobytes(), list(self._columns(run.old).values()))
        return _Run(run.ticks, *run.ends(), new, old)

    def _columns(self, rows: TypeRows) -> dict[str, Any]:
        """An array or a list for each field, in order."""
        if not len(rows):
            return {field.name: [] for field in self._fields}
        codec = migration.codec_for(self._codecs, rows.info)
        columns = migration.read(codec, rows.info, column_bytes.join(rows.columns), len(rows))
        if len(columns) < len(self._fields):
            columns = codec._columns(codec._instances(columns, len(rows)))
        return {field.name: columns[field.name] for field in self._fields}

    def _without_false_changes(self, run: ChangeRun) -> ChangeRun:
        """Other bytes may hold an equal value: a set in another order, or one that is migrated."""
        is_change = run.has_old & run.has_new
        if not self._fields:
            return run[~is_change] if is_change.any() else run
        is_doubtful = is_change & run.is_inferred
        if run.old.info != run.new.info:
            is_doubtful = is_change
        elif run.new.info != self._codec._info or self._may_migrate_parts:
            # Equal bytes are a touch, which stays one.
            old, new = run.old[is_change[run.has_old]], run.new[is_change[run.has_new]]
            is_doubtful[is_change] = differing(old.columns, new.columns, len(new))
        if not is_doubtful.any():
            return run
        is_kept = ~is_doubtful
        is_kept[is_doubtful] = self._differing(run[is_doubtful])
        return run[is_kept]

    def _differing(self, run: ChangeRun) -> Mask:
        """Which of these value changes still differ once both values are stored in today's way."""
        codec = self._codec
        old, new = self._columns(run.old), self._columns(run.new)
        stored = [
            column_bytes.split(codec._info, codec._write(each), len(run)) for each in (old, new)
        ]
        if codec._encode is not None:
            old, new = (
                {"value": list(map(codec._encode, codec._instances(each)))} for each in (old, new)
            )
        differs = np.zeros(len(run), bool)
        for field, before, after in zip(codec._info.fields, *stored, strict=True):
            is_unequal = differing([before], [after], len(run))
            for row in np.flatnonzero(is_unequal) if field.kind.is_object else ():
                # A set is stored in whatever order it has.
                is_shuffled = sorted(bytes(before[row])) == sorted(bytes(after[row]))
                values = old[field.name][row], new[field.name][row]
                if is_shuffled and is_surely_same(*values, codec._encodings.opaque):
                    is_unequal[row] = False
            differs |= is_unequal
        return differs

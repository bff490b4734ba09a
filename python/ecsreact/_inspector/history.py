"""What happened to one entity, in words."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._persistence.formats import records
from .._persistence.formats.journal_changes import ChangeReader, ChangeRun
from .._persistence.formats.journal_reader import JournalReader, JournalRecords
from .._persistence.formats.type_rows import LIFE, Mask, Picker, TypeRows
from . import texts
from .source import Source, Timeline

# At first a history covers at most this many ticks and changes, and keeps this many entries. Its
# `reach` multiplies all three, and grows each time that the user asks for more.
_TICKS = 1000
_CHANGES = 8_000_000
_ENTRIES = 100


@dataclass(frozen=True)
class Entry:
    tick: int
    subject: str
    action: str
    detail: str = ""


@dataclass(frozen=True)
class EntityHistory:
    """An entity's entries, the newest first, in the ticks from `first` to `last`."""

    entity: int
    type_name: str | None
    """The one type that it is narrowed to, if any."""
    first: int
    last: int
    entries: list[Entry]
    is_complete: bool


class _AbandonedError(Exception):
    """Ends the reading of a history that is no longer wanted."""


class _Change(NamedTuple):
    """One change of a run. `old` and `new` are the rows of its values, where it has them."""

    run: ChangeRun
    source: int
    target: int
    old: int | None
    new: int | None
    is_inferred: bool

    @property
    def info(self) -> records.TypeInfo:
        return (self.run.old if self.new is None else self.run.new).info


def _rows(has_value: Mask) -> NDArray[np.object_]:
    """The row of each change's value, or `None`."""
    rows = np.full(len(has_value), None, object)
    rows[has_value] = np.arange(np.count_nonzero(has_value))
    return rows


def _by_tick(runs: list[ChangeRun]) -> dict[int, list[_Change]]:
    changes = defaultdict(list)
    for run in runs:
        sources, targets = run.ends()
        rows = _rows(run.has_old), _rows(run.has_new)
        parts = run.ticks, sources, targets if len(targets) else sources, *rows, run.is_inferred
        for tick, *change in zip(*(part.tolist() for part in parts), strict=True):
            changes[tick].append(_Change(run, *change))
    return changes


def _fields(rows: TypeRows, row: int | None) -> dict[str, str]:
    return {} if row is None else texts.fields_of(rows.info, rows.columns, row)


def _differences(old: dict[str, str], new: dict[str, str]) -> str:
    return ", ".join(
        f"{name}: {old.get(name, '?')} → {text}"
        for name, text in new.items()
        if old.get(name) != text
    )


def _words(change: _Change, is_after_gap: bool) -> tuple[str, str] | None:
    """The action and the detail, or `None` if only the way of storing the value has changed."""
    is_edge = change.info.role == "relation"
    old, new = _fields(change.run.old, change.old), _fields(change.run.new, change.new)
    if change.new is None:
        return "unlinked" if is_edge else "removed", texts.assignments(old)
    if change.old is not None and change.is_inferred and old == new:
        return None
    if is_after_gap and change.info.role == "component":
        return "set", texts.assignments(new)
    if change.old is None:
        return "linked" if is_edge else "added", texts.assignments(new)
    return "changed", _differences(old, new)


def _entries(entity: int, tick: int, changes: list[_Change], timeline: Timeline) -> Iterator[Entry]:
    index = timeline.index(tick)
    lives = [change for change in changes if change.info is LIFE]
    # An entity that the journal's first frame merely holds may be far older.
    is_spawned = any(life.new is not None and (index or not life.is_inferred) for life in lives)
    is_after_gap = timeline.at(index - 1) != tick - 1 and not is_spawned
    if is_spawned:
        yield Entry(tick, "", "spawned")
    # The far ends of edges without values share an entry, for each relation, action and direction.
    lines: dict[tuple[str, str, str], list[int]] = {}
    for change in changes:
        if change.info is LIFE or (words := _words(change, is_after_gap)) is None:
            continue
        name = texts.name_of(change.info)
        action, detail = words
        if change.info.role != "relation":
            yield Entry(tick, name, action, detail)
            continue
        ends = ("to", change.source, change.target), ("from", change.target, change.source)
        for word, near, far in ends:
            if near == entity and change.info.fields:
                yield Entry(tick, name, action, f"{word} {far} {detail}")
            elif near == entity:
                lines.setdefault((name, action, word), []).append(far)
    for (name, action, word), others in lines.items():
        yield Entry(tick, name, action, f"{word} {texts.listed(np.array(others))}")
    if any(life.new is None for life in lives):
        yield Entry(tick, "", "despawned")


def _window(timeline: Timeline, tick: int, reach: int) -> range:
    """The indexes of the ticks to read, which end with this one."""
    end = timeline.index(tick) + 1
    costs = timeline.changes[:end][::-1][: _TICKS * reach].cumsum()
    return range(end - max(int((costs <= _CHANGES * reach).sum()), 1), end)


def history_of(
    source: Source,
    entity: int,
    tick: int,
    reach: int,
    is_wanted: Callable[[], bool],
    type_name: str | None = None,
) -> EntityHistory | None:
    """An entity's latest entries up to a tick, or `None` as soon as they are not wanted.

    With `type_name`, they are those of that type, and the entity's spawn and despawn.
    """
    timeline = source.timeline
    source.resolve(tick)  # The writer may have dropped it since it was loaded.
    window = _window(timeline, tick, reach)
    names = None if type_name is None else (LIFE.name, type_name)
    picker = Picker(np.array([entity]), by_either_end=True)

    def check_wanted() -> None:
        if not is_wanted():
            raise _AbandonedError

    def read(journal: JournalRecords) -> EntityHistory:
        first = timeline.at(window.start)
        reader = ChangeReader(journal, names, picker, check_wanted)
        kept: list[Entry] = []
        for runs in reader.newest_first(journal.ticks(first, tick)):
            for at, changes in sorted(_by_tick(runs).items(), reverse=True):
                entries = list(_entries(entity, at, changes, timeline))
                if kept and entries and len(kept) + len(entries) > _ENTRIES * reach:
                    return finished(kept, at + 1, is_from_start=False)
                kept += entries
        return finished(kept, first, is_from_start=window.start == 0)

    def finished(entries: list[Entry], first: int, *, is_from_start: bool) -> EntityHistory:
        is_complete = is_from_start or any(entry.action == "spawned" for entry in entries)
        return EntityHistory(entity, type_name, first, tick, entries, is_complete)

    try:
        return JournalReader(source.path).read(read)
    except _AbandonedError:
        return None

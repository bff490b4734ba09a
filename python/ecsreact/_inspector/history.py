"""What happened to one entity, read from a journal's ticks."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .._persistence.formats import column_bytes, records
from .._persistence.formats.column_bytes import as_ids
from .._persistence.formats.records import Ids
from . import texts
from .source import Source, Timeline
from .state import State

# At first a history reads at most this many ticks and changes, and keeps this many entries. Its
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
    first: int
    last: int
    entries: list[Entry]
    is_complete: bool


class _Follower:
    """Keeps an entity's values from step to step, since a step holds only the new ones."""

    def __init__(self, entity: int) -> None:
        self._entity = entity
        self._known: dict[str, dict[str, str]] | None = None
        self._known_edges: dict[tuple[str, str, int], dict[str, str]] = {}
        """The values of edges, by relation, "to" or "from", and the entity at the far end."""

    def start_from(self, state: State | None) -> None:
        self._known_edges = {}
        if state is None:
            self._known = None
            return
        place = state.place_of(self._entity)
        contents = () if place is None else texts.contents(state, place)
        self._known = {info.name: fields for info, fields in contents}
        for number, links in state.links.items():
            if (info := state.types[number]).fields:
                for word, other, row in self._own_edges(links.sources, links.targets):
                    fields = texts.fields_of(info, links.columns, row)
                    self._known_edges[info.name, word, other] = fields

    def _own_edges(self, sources: Ids, targets: Ids) -> Iterator[tuple[str, int, int]]:
        """The direction, the far end and the row of each edge that touches the entity."""
        for word, near, far in ("to", sources, targets), ("from", targets, sources):
            for row in np.flatnonzero(near == self._entity).tolist():
                yield word, int(far[row]), row

    def _rows(self, ids: memoryview) -> list[int]:
        return np.flatnonzero(as_ids(ids) == self._entity).tolist() if len(ids) else []

    def entries(self, types: list[records.TypeInfo], step: records.Step) -> Iterator[Entry]:
        if self._rows(step.net.spawned):
            self._known = {}
            yield Entry(step.tick, "", "spawned")
        for changes in step.net.changes:
            info = records.type_at(types, changes.type)
            edges = self._valued_edges if info.fields else self._edges
            read = edges if info.role == "relation" else self._values
            for action, detail in read(info, changes):
                yield Entry(step.tick, texts.name_of(info), action, detail)
        if self._rows(step.net.despawned):
            yield Entry(step.tick, "", "despawned")

    def _edges(
        self, info: records.TypeInfo, changes: records.TypeChanges
    ) -> Iterator[tuple[str, str]]:
        for action, source_data, target_data in (
            ("unlinked", changes.removed, changes.removed_targets),
            ("linked", changes.stored, changes.stored_targets),
        ):
            sources = as_ids(source_data)
            targets = as_ids(target_data, len(sources))
            for word, near, far in ("to", sources, targets), ("from", targets, sources):
                if len(others := far[near == self._entity]):
                    yield action, f"{word} {texts.listed(others)}"

    def _valued_edges(
        self, info: records.TypeInfo, changes: records.TypeChanges
    ) -> Iterator[tuple[str, str]]:
        def own(source_data: memoryview, target_data: memoryview) -> dict[tuple[str, int], int]:
            sources = as_ids(source_data)
            edges = self._own_edges(sources, as_ids(target_data, len(sources)))
            return {(word, other): row for word, other, row in edges}

        known = self._known_edges
        for word, other in own(changes.removed, changes.removed_targets):
            old = known.pop((info.name, word, other), {})
            yield "unlinked", f"{word} {other} {texts.assignments(old)}".rstrip()
        linked = own(changes.linked, changes.linked_targets)
        stored = own(changes.stored, changes.stored_targets)
        count = len(changes.stored) // 8
        columns = column_bytes.split(info, changes.columns, count) if stored else []
        for word, other in linked | stored:
            new = old = known.get((info.name, word, other), {})
            if (row := stored.get((word, other))) is not None:
                new = known[info.name, word, other] = texts.fields_of(info, columns, row)
            if (word, other) in linked:
                yield "linked", f"{word} {other} {texts.assignments(new)}".rstrip()
            else:
                yield "changed", f"{word} {other} {_differences(old, new)}"

    def _values(
        self, info: records.TypeInfo, changes: records.TypeChanges
    ) -> Iterator[tuple[str, str]]:
        known = {} if self._known is None else self._known
        if self._rows(changes.removed):
            yield "removed", texts.assignments(known.pop(info.name, {}))
        for row in self._rows(changes.stored):
            columns = column_bytes.split(info, changes.columns, len(changes.stored) // 8)
            old = known.get(info.name)
            new = texts.fields_of(info, columns, row)
            known[info.name] = new
            if old is None:
                is_new = self._known is not None or info.role == "tag"
                yield "added" if is_new else "set", texts.assignments(new)
            else:
                yield "changed", _differences(old, new)


def _differences(old: dict[str, str], new: dict[str, str]) -> str:
    return ", ".join(
        f"{name}: {old.get(name, '?')} → {text}"
        for name, text in new.items()
        if old.get(name) != text
    )


def _window(timeline: Timeline, tick: int, reach: int) -> range:
    """The indexes of the ticks to read, which end with this one."""
    end = timeline.index(tick) + 1
    costs = timeline.changes[:end][::-1][: _TICKS * reach].cumsum()
    return range(end - max(int((costs <= _CHANGES * reach).sum()), 1), end)


def _entries(
    source: Source, timeline: Timeline, window: range, entity: int
) -> Iterator[list[Entry]]:
    follower = _Follower(entity)
    previous = timeline.at(window.start - 1)
    first = timeline.at(window.start)
    last = timeline.at(window.stop - 1)
    if previous == first - 1:
        follower.start_from(source.state(previous))
    for types, step in source.steps(first, last):
        # Nothing says what came before a journal's first tick, or before the first after a gap.
        is_after_gap = previous != step.tick - 1
        if is_after_gap:
            follower.start_from(None)
        yield list(follower.entries(types, step))
        if is_after_gap:
            follower.start_from(source.state(step.tick))
        previous = step.tick


def history_of(
    source: Source, entity: int, tick: int, reach: int, is_wanted: Callable[[], bool]
) -> EntityHistory | None:
    """An entity's latest entries up to a tick, or `None` as soon as they are not wanted."""
    timeline = source.timeline
    source.resolve(tick)  # The writer may have dropped it since it was loaded.
    window = _window(timeline, tick, reach)
    first = timeline.at(window.start)
    is_complete = window.start == 0
    kept: deque[list[Entry]] = deque()
    count = 0
    for entries in _entries(source, timeline, window, entity):
        if not is_wanted():
            return None
        if entries:
            kept.append(entries)
            count += len(entries)
        while len(kept) > 1 and count > _ENTRIES * reach:
            dropped = kept.popleft()
            count -= len(dropped)
            first = dropped[0].tick + 1
            is_complete = False
    newest_first = [entry for entries in reversed(kept) for entry in entries]
    is_complete = is_complete or any(entry.action == "spawned" for entry in newest_first)
    return EntityHistory(entity, first, tick, newest_first, is_complete)

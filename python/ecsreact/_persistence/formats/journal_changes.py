"""Reads the changes in a journal's ticks, with old values, without the program's classes.

A step holds only new values, and does not tell an addition from a change. So the ticks are read
from the last to the first, and one that was not asked for only while an old value is still lacking.
A frame has all values, and so ends that search.

The step at a frame's own tick may not tell all: the journal may begin there, or have a gap before
it, or have been resumed on a world that had changed. So that tick's changes are the difference
between the frame and the state before it.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from . import records
from .damage import damaged, printable
from .journal_reader import JournalRecords
from .records import NO_IDS, Ids, TypeInfo
from .type_rows import LIFE, Keys, Mask, Picker, TypeRows, differing, positions_in


@dataclass(frozen=True)
class ChangeRun:
    """Changes of one type, by tick. In each tick, the removals come first."""

    ticks: Ids
    has_old: Mask
    has_new: Mask
    old: TypeRows
    """A row for each change that has an old value. Its type may be described unlike `new`'s."""
    new: TypeRows
    is_inferred: Mask
    """Whether a change was found by comparing stored bytes, and no step vouches for it."""

    def __len__(self) -> int:
        return len(self.ticks)

    def __getitem__(self, is_kept: Mask) -> Self:
        return type(self)(
            self.ticks[is_kept],
            self.has_old[is_kept],
            self.has_new[is_kept],
            self.old[is_kept[self.has_old]],
            self.new[is_kept[self.has_new]],
            self.is_inferred[is_kept],
        )

    def ends(self) -> tuple[Ids, Ids]:
        """The entity of each change, and for a relation the target."""
        if len(self.new) == len(self):
            return self.new.ids, self.new.targets

        def merged(old: Ids, new: Ids) -> Ids:
            ids = np.empty(len(self), np.int64)
            ids[self.has_old] = old
            ids[self.has_new] = new
            return ids

        old, new = self.old, self.new
        targets = merged(old.targets, new.targets) if len(old.targets) else NO_IDS
        return merged(old.ids, new.ids), targets


@dataclass(frozen=True)
class _Entry:
    """What one record says of a type."""

    tick: int
    is_wanted: bool
    removed: TypeRows
    stored: TypeRows


class _Log:
    """What a frame and the steps after it say of one type. It is filled from the last tick back."""

    def __init__(self, info: TypeInfo, picker: Picker, *, needs_last_state: bool) -> None:
        self.info = info
        self._picker = picker
        self._entries: list[_Entry] = []
        # The entities or edges whose earlier value is sought, in order, or `None` for all.
        self._lacking: Keys | None = TypeRows.none(info).keys()
        if needs_last_state:
            self._lacking = None if info.role == "relation" else picker.entities
        # These bear on `_lacking`, which is brought up to date only when it is needed.
        self._changed: list[TypeRows] = []
        self._spawned: list[Ids] = []

    def may_lack_values(self) -> bool:
        return self._lacking is None or bool(len(self._lacking) or self._changed)

    def lacks_values(self) -> bool:
        self._update_lacking()
        return self.may_lack_values()

    def _update_lacking(self) -> None:
        lacking = self._lacking
        if lacking is None:
            return
        if self._changed:
            keys = np.sort(np.concatenate([lacking, *(rows.keys() for rows in self._changed)]))
            lacking = keys[np.append(True, keys[1:] != keys[:-1])]
        if self._spawned and len(lacking):
            # An entity had nothing before it was spawned, and no edge led to it. Only a restore
            # brings an id back, and that writes a frame.
            spawned = np.concatenate(self._spawned)
            for end in np.real, np.imag:
                lacking = lacking[~np.isin(end(lacking).astype(np.int64), spawned)]
        self._lacking, self._changed, self._spawned = lacking, [], []

    def _sought(self, rows: TypeRows) -> TypeRows:
        """Those of these rows that were lacking, and no longer are."""
        if not len(rows) or self._lacking is None:
            return rows
        self._update_lacking()
        keys = rows.keys()
        places = self._lacking.searchsorted(keys)
        is_sought = np.append(self._lacking, 0)[places] == keys
        self._lacking = np.delete(self._lacking, places[is_sought])
        return rows[is_sought]

    def add_step(
        self, step: records.Step, changes: records.TypeChanges | None, *, is_wanted: bool
    ) -> None:
        if changes is not None and (is_wanted or self.lacks_values()):
            removed = self._picker.removed(self.info, changes)
            stored = self._picker.stored(self.info, changes)
            if is_wanted:
                self._changed += filter(len, (removed, stored))
            else:
                removed, stored = self._sought(removed), self._sought(stored)
            if len(removed) or len(stored):
                self._entries.append(_Entry(step.tick, is_wanted, removed, stored))
        if len(step.net.spawned) and self._lacking is not None:
            self._spawned.append(self._picker.spawned(self.info, step.net))

    def add_frame(self, tick: int, rows: TypeRows) -> None:
        # Sorting a small frame's rows with the rest is quicker than finding those that are needed.
        is_small = len(rows) <= sum(map(len, self._changed))
        stored = rows if is_small else self._sought(rows)
        self._entries.append(_Entry(tick, False, TypeRows.none(self.info), stored))

    def finish(self) -> tuple[ChangeRun, TypeRows]:
        """The changes in the wanted ticks, and the last state, if that was needed."""
        entries = self._entries[::-1] or [_Entry(0, False, *[TypeRows.none(self.info)] * 2)]
        parts = [rows for entry in entries for rows in (entry.removed, entry.stored)]
        sizes = list(map(len, parts))
        is_stored = np.repeat([False, True] * len(entries), sizes)
        ticks = np.repeat([entry.tick for entry in entries for _ in range(2)], sizes)
        is_wanted = np.repeat([entry.is_wanted for entry in entries for _ in range(2)], sizes)
        values = TypeRows.joined([entry.stored for entry in entries])
        value_rows = np.cumsum(is_stored) - 1

        keys = np.concatenate([rows.keys() for rows in parts])
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        repeats = np.flatnonzero(keys[1:] == keys[:-1])
        earlier, later = order[repeats], order[repeats + 1]
        old_rows = np.full(len(keys), -1)
        old_rows[later] = np.where(is_stored, value_rows, -1)[earlier]
        has_old = old_rows >= 0
        if (is_wanted & ~is_stored & ~has_old).any():
            raise damaged(f"{printable(self.info.name)} is removed where there was none")
        if not self.info.fields:
            # An edge that was unlinked and linked again is stored, as it has moved to the end.
            is_wanted &= ~(is_stored & has_old)
        run = ChangeRun(
            ticks[is_wanted],
            has_old[is_wanted],
            is_stored[is_wanted],
            values[old_rows[is_wanted & has_old]],
            values[is_wanted[is_stored]],
            np.zeros(np.count_nonzero(is_wanted), bool),
        )
        is_last = is_stored.copy()
        is_last[earlier] = False
        return run, values[is_last[is_stored]]


@dataclass(frozen=True)
class _FrameTick:
    """A wanted tick that has a frame, and waits for the state before it. Types go by name."""

    tick: int
    states: dict[str, TypeRows]
    steps: dict[str, tuple[TypeRows, TypeRows]]
    """What the tick's step removed and stored."""

    def changes(self, earlier: dict[str, TypeRows], *, is_after_gap: bool) -> Iterator[ChangeRun]:
        for name in self.states | earlier:
            before, after = earlier.get(name), self.states.get(name)
            if before is not None and (after is None or before.info.role != after.info.role):
                yield self._difference(before, TypeRows.none(before.info), None, is_after_gap)
                before = None
            if after is not None:
                before = TypeRows.none(after.info) if before is None else before
                yield self._difference(before, after, self.steps.get(name), is_after_gap)

    def _difference(
        self,
        before: TypeRows,
        after: TypeRows,
        step: tuple[TypeRows, TypeRows] | None,
        is_after_gap: bool,
    ) -> ChangeRun:
        """What the step lists comes in its order, after what it does not."""
        removed, stored = step or [TypeRows.none(after.info)] * 2
        old_keys, new_keys = before.keys(), after.keys()
        old_rows = positions_in(old_keys, new_keys)
        is_kept = old_rows >= 0
        lost = np.delete(np.arange(len(before)), old_rows[is_kept])
        lost = lost[np.argsort(positions_in(removed.keys(), old_keys[lost]), kind="stable")]

        places = positions_in(stored.keys(), new_keys)
        # After a gap, the step's value may be a return to the one that was last recorded.
        is_vouched = (places >= 0) & ~(is_kept & is_after_gap)
        is_change = ~is_kept
        if before.info != after.info:
            is_change |= bool(before.info.fields or after.info.fields)
        elif after.info.fields:
            old, new = before[old_rows[is_kept]], after[is_kept]
            is_change[is_kept] = differing(old.columns, new.columns, len(new))
            is_change |= is_vouched
        rows = np.flatnonzero(is_change)
        rows = rows[np.argsort(places[rows], kind="stable")]
        are_lost = np.ones(len(lost), bool)
        return ChangeRun(
            np.full(len(lost) + len(rows), self.tick),
            np.concatenate([are_lost, is_kept[rows]]),
            np.concatenate([~are_lost, np.ones(len(rows), bool)]),
            before[np.concatenate([lost, old_rows[rows[is_kept[rows]]]])],
            after[rows],
            np.concatenate([~are_lost, ~is_vouched[rows]]),
        )


class ChangeReader:
    """Reads the changes of some types, for the entities that `picker` picks.

    Args:
        names: The types' names, among which may be that of `LIFE`, or `None` for all.
        before_step: Called before each step is read. It may raise, to give up.
    """

    def __init__(
        self,
        journal: JournalRecords,
        names: Container[str] | None,
        picker: Picker,
        before_step: Callable[[], object] = lambda: None,
    ) -> None:
        self._journal = journal
        self._names = names
        self._picker = picker
        self._before_step = before_step
        self.found_names: set[str] = set()
        """Those of the names that a frame has described so far."""

    def newest_first(self, ticks: list[int]) -> Iterator[list[ChangeRun]]:
        """The changes in these ticks, which the journal has, and which ascend.

        Each list holds all the changes of some ticks, and the next list those of earlier ones.
        """
        wanted = list(ticks)
        later: _FrameTick | None = None
        while wanted or later:
            last = self._journal.tick_before(later.tick) if later else wanted[-1]
            runs, states, frame_tick = (
                ([], {}, None) if last is None else self._from_frame(last, wanted, bool(later))
            )
            if later:
                is_after_gap = last != later.tick - 1
                yield list(filter(len, later.changes(states, is_after_gap=is_after_gap)))
            yield list(filter(len, runs))
            later = frame_tick

    def _from_frame(
        self, last: int, wanted: list[int], needs_last_state: bool
    ) -> tuple[list[ChangeRun], dict[str, TypeRows], _FrameTick | None]:
        """Reads from a tick back to its frame, and takes the ticks that it passes out of `wanted`.

        Gives the changes after the frame, the state at `last`, and the frame's tick if wanted.
        """
        first, frame = self._journal.frame(last)
        infos = {info.name: info for info in (LIFE, *frame.types)}
        if len(infos) <= len(frame.types):
            raise damaged("two types have one name")
        logs = {
            name: _Log(info, self._picker, needs_last_state=needs_last_state)
            for name, info in infos.items()
            if self._names is None or name in self._names
        }
        self.found_names.update(logs)

        tick = last
        while tick > first:
            is_wanted = bool(wanted) and wanted[-1] == tick
            if not is_wanted and not any(log.lacks_values() for log in logs.values()):
                tick = wanted[-1] if wanted else first
                continue
            if is_wanted:
                wanted.pop()
            if logs:
                step, changes = self._step(tick, frame.types)
                for name, log in logs.items():
                    log.add_step(step, changes.get(name), is_wanted=is_wanted)
            tick -= 1

        is_wanted = bool(wanted) and wanted[-1] == first
        runs, last_states, first_states = [], {}, {}
        for name, log in logs.items():
            if is_wanted or log.may_lack_values():
                first_states[name] = self._picker.in_frame(log.info, frame)
                log.add_frame(first, first_states[name])
            run, last_states[name] = log.finish()
            runs.append(run)
        if not is_wanted:
            return runs, last_states, None
        _, changes = self._step(wanted.pop(), frame.types)
        steps = {
            name: (self._picker.removed(infos[name], own), self._picker.stored(infos[name], own))
            for name, own in changes.items()
            if name in logs
        }
        return runs, last_states, _FrameTick(first, first_states, steps)

    def _step(
        self, tick: int, types: list[TypeInfo]
    ) -> tuple[records.Step, dict[str, records.TypeChanges]]:
        """A step, and its changes by the name of their type."""
        self._before_step()
        step = self._journal.step(tick)
        net = step.net
        changes = {records.type_at(types, each.type).name: each for each in net.changes}
        if len(changes) < len(net.changes):
            raise damaged("a tick lists a type twice")
        if len(net.spawned) or len(net.despawned):
            changes[LIFE.name] = records.TypeChanges(0, net.despawned, net.spawned)
        return step, changes

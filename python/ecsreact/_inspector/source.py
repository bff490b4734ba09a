"""Opens a saved world or a journal, whichever the file is."""

import functools
import os
from pathlib import Path

import numpy as np

from .._display import plain
from .._errors import EcsLookupError, EcsValueError, FormatError
from .._persistence.formats import files
from .._persistence.formats.journal_reader import JournalReader, is_database
from .._persistence.formats.records import Ids
from .state import State

# The tick on screen, and the one that was shown before it.
_KEPT_STATES = 2


def complaint(error: BaseException) -> str:
    """An error as one line that is safe to print."""
    if isinstance(error, OSError) and error.strerror:
        return plain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    if isinstance(error, MemoryError):
        return "there is not enough memory to read this file"
    return plain(str(error))


class Timeline:
    """A journal's ticks in order, and the number of changes in each. Ticks may be missing."""

    def __init__(self, counts: list[tuple[int, int]]) -> None:
        pairs = np.array(counts, np.int64).reshape(-1, 2)
        self.ticks: Ids = pairs[:, 0].copy()
        self.changes: Ids = pairs[:, 1].clip(0)

    def __len__(self) -> int:
        return len(self.ticks)

    def at(self, index: int) -> int:
        """The tick at an index, or at the nearer end."""
        return int(self.ticks[min(max(index, 0), len(self) - 1)])

    def index(self, tick: int) -> int:
        """The index of the last tick that is no later than this, or else 0."""
        return max(int(self.ticks.searchsorted(tick, "right")) - 1, 0)

    def continues(self, earlier: "Timeline") -> bool:
        """Whether the writer has only added ticks and dropped old ones, and replaced none."""
        kept = earlier.ticks >= self.at(0)
        size = int(kept.sum())
        has_same_ticks = np.array_equal(earlier.ticks[kept], self.ticks[:size])
        return has_same_ticks and np.array_equal(earlier.changes[kept], self.changes[:size])


class Source:
    """A file's states. Any thread may use it: each read of a journal has its own connection."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.timeline = Timeline([])
        self.state = functools.lru_cache(_KEPT_STATES)(self._read)
        # A pipe can be read only once, and is never a journal.
        self.is_journal = self.path.is_file() and is_database(self.path)
        if self.is_journal:
            self.refresh()

    def refresh(self) -> bool:
        """Looks for a journal's new ticks. Returns whether any tick came or went."""
        old = self.timeline
        new = Timeline(JournalReader(self.path).change_counts())
        if not new:
            raise FormatError(
                f"the journal {self.path} has no whole tick yet; tick its world first"
            )
        if not new.continues(old):
            self.state.cache_clear()
        elif len(new) == len(old) and new.at(0) == old.at(0):
            return False
        self.timeline = new
        return True

    def resolve(self, tick: int | None) -> int | None:
        """The tick that was asked for, by default the last. A saved world has none."""
        if not self.is_journal:
            if tick is not None:
                raise EcsValueError(
                    f"--tick is for a journal, and {self.path} is none; leave it out"
                )
            return None
        timeline = self.timeline
        first = timeline.at(0)
        last = timeline.at(len(timeline))
        if tick is None:
            return last
        if not first <= tick <= last or timeline.at(timeline.index(tick)) != tick:
            raise EcsLookupError(
                f"the journal has no tick {tick}; its first is {first} and its last {last}"
            )
        return tick

    def _read(self, tick: int | None) -> State:
        if self.is_journal:
            return State(JournalReader(self.path).snapshot(tick))
        try:
            return State(files.read_snapshot(self.path))
        except FormatError as error:
            raise FormatError(f"{self.path}: {error}") from None

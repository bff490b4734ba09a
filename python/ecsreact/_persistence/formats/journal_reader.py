"""Reads a journal, without the program's classes. Another process may be writing it.

Reading changes and makes no file, which takes care: even a read-only connection to a database in
WAL mode makes a log (`-wal`) and an index of it (`-shm`), and writes to the index.

Only SQLite may open the database or the index. Closing any other descriptor of a file drops all
the locks that this process has on it, those of a writer too.
"""

import contextlib
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar, cast

from ..._errors import EcsLookupError, EcsOSError, FormatError
from . import envelope, records
from .damage import damaged
from .journal_database import (
    SQLITE_ERRORS,
    as_path,
    connect,
    error_name,
    opening,
    tables_of,
    translated,
)
from .replay import replay

_T = TypeVar("_T")
# Opens the database with no locks, no log and no index.
_FILE_ALONE = "mode=ro&immutable=1"
_LOG_MAGIC = b"\x37\x7f\x06"
_LOG_HEADER_SIZE = 32
# What SQLite says if a writer is just making or removing the log and its index.
_TRANSIENT_ERRORS = ("SQLITE_CANTOPEN", "SQLITE_READONLY")
_ATTEMPTS = 20


class _DisturbedError(EcsOSError):
    """A writer opened or closed the journal during a read, which is worth trying again."""


def is_database(path: Path) -> bool:
    """Whether a file is a SQLite database, perhaps a damaged one."""
    try:
        with contextlib.closing(connect(path.absolute(), _FILE_ALONE)) as connection:
            return bool(connection.execute("PRAGMA page_count").fetchone()[0])
    except SQLITE_ERRORS as error:
        return not error_name(error).startswith(("SQLITE_NOTADB", "SQLITE_CANTOPEN"))


def _stamp(path: Path) -> tuple[int, int, int]:
    """Something that differs once the file has been written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _has_pages(log: Path) -> bool:
    try:
        with log.open("rb") as file:
            start = file.read(_LOG_HEADER_SIZE + 1)
    except FileNotFoundError:
        return False
    return start.startswith(_LOG_MAGIC) and len(start) > _LOG_HEADER_SIZE


class _Reading:
    """One read transaction, on a connection of its own."""

    def __init__(self, path: Path, cleanup: contextlib.ExitStack) -> None:
        self._path = path
        # SQLite keeps the log beside the file that a link leads to.
        file = path.resolve()
        log = Path(f"{file}-wal")
        index = Path(f"{file}-shm")
        self._stamp: tuple[int, int, int] | None = _stamp(path)
        if not _has_pages(log):
            options = _FILE_ALONE
        elif index.exists():
            options = "mode=ro&readonly_shm=1"
            self._stamp = None  # SQLite's locks protect this read.
        else:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            options = "mode=ro"
            file = self._copy(file, log, index, folder)
        self.connection = cleanup.enter_context(contextlib.closing(connect(file, options)))

    def _copy(self, file: Path, log: Path, index: Path, folder: Path) -> Path:
        """A log that came without its index needs a new one, which is made beside a copy."""
        # With no index, no writer has the file open, and so there are no locks to drop.
        with opening, contextlib.suppress(FileNotFoundError):
            if not index.exists():
                shutil.copyfile(log, folder / "journal-wal")
                return shutil.copyfile(file, folder / "journal")
        raise self.disturbed()

    def disturbed(self) -> _DisturbedError:
        return _DisturbedError(
            f"the journal {self._path} was opened or closed while it was being read; read it again"
        )

    def check_undisturbed(self) -> None:
        """What was read without locks is sound only if no writer has changed the file."""
        if self._stamp is not None and self._stamp != _stamp(self._path):
            raise self.disturbed()


class JournalReader:
    """Reads the journal at a path. Each call has its own connection, and sees only whole ticks."""

    def __init__(self, path: object) -> None:
        self._path = as_path(path)
        self._path.stat()  # For the system's own error, if it is missing.

    @contextlib.contextmanager
    def _reading(self) -> Iterator[_Reading]:
        try:
            with contextlib.ExitStack() as cleanup:
                reading = _Reading(self._path, cleanup)
                try:
                    reading.connection.execute("BEGIN")
                    yield reading
                except Exception:
                    reading.check_undisturbed()
                    raise
                reading.check_undisturbed()
        except SQLITE_ERRORS as error:
            refusal = translated(error, self._path)
            if error_name(error).startswith(_TRANSIENT_ERRORS):
                refusal = _DisturbedError(*refusal.args)
            raise refusal from error

    def read(self, work: Callable[["JournalRecords"], _T]) -> _T:
        """Calls `work` in one transaction. It is called anew if a writer disturbs the read."""
        for attempt in range(_ATTEMPTS):
            with contextlib.suppress(_DisturbedError), self._reading() as reading:
                return work(JournalRecords(reading.connection, self._path))
            time.sleep(attempt / 1000)
        with self._reading() as reading:
            return work(JournalRecords(reading.connection, self._path))

    def change_counts(self, after: int = -1) -> list[tuple[int, int]]:
        """Each tick past `after` that can be read, with its number of changes."""
        return self.read(lambda journal: journal.change_counts(after))

    def snapshot(self, tick: int | None = None) -> records.Snapshot:
        """The world at the end of a tick, by default the last."""
        return self.read(lambda journal: journal.snapshot(tick))


class JournalRecords:
    """A journal's records, as one transaction sees them. Each is checked as it is read."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self._path = path
        self._has_tables = bool(tables_of(connection, path))

    def _rows(self, query: str, **arguments: int) -> list[Any]:
        return self._connection.execute(query, arguments).fetchall() if self._has_tables else []

    def change_counts(self, after: int) -> list[tuple[int, int]]:
        query = "SELECT tick, CAST(changes AS INTEGER) FROM ticks WHERE tick > :after ORDER BY 1"
        return self._rows(query, after=after)

    def span(self) -> tuple[int, int]:
        """The first tick and the last."""
        found = self._rows("SELECT (SELECT min(tick) FROM ticks), (SELECT max(tick) FROM ticks)")
        first, last = found[0] if found else (None, None)
        if first is None or last is None:
            raise FormatError(
                f"the journal {self._path} has no whole tick yet; tick its world first"
            )
        return first, last

    def ticks(self, first: int, last: int) -> list[int]:
        """The ticks that there are in this closed range, in order."""
        # A neighbour on either side shows a gap at an end of the range.
        query = """
            SELECT tick FROM ticks
            WHERE tick >= coalesce((SELECT max(tick) FROM ticks WHERE tick <= :first), :first)
              AND tick <= coalesce((SELECT min(tick) FROM ticks WHERE tick >= :last), :last)
            ORDER BY tick
        """
        ticks = [tick for (tick,) in self._rows(query, first=first, last=last)]
        framed = set(self.frame_ticks())
        # Ticks may be missing only just before a frame.
        lost = {tick - 1 for earlier, tick in pairwise(ticks) if earlier != tick - 1}
        lost -= {tick - 1 for tick in framed}
        lost |= {tick for tick in framed.difference(ticks) if first <= tick <= last}
        if lost:
            raise damaged(f"the journal lacks tick {min(lost)}")
        return [tick for tick in ticks if first <= tick <= last]

    def tick_before(self, tick: int) -> int | None:
        [(earlier,)] = self._rows("SELECT max(tick) FROM ticks WHERE tick < :tick", tick=tick)
        return cast(int | None, earlier)

    def frame_ticks(self) -> list[int]:
        return [tick for (tick,) in self._rows("SELECT tick FROM frames ORDER BY tick")]

    def frame(self, tick: int) -> tuple[int, records.Snapshot]:
        """The last frame at or before a tick, after the tick that it is stored under."""
        query = "SELECT tick, snapshot FROM frames WHERE tick <= :tick ORDER BY tick DESC LIMIT 1"
        for start, blob in self._rows(query, tick=tick):
            return start, _record(blob, records.Snapshot, start + 1)
        raise damaged(f"the journal has no frame for tick {tick}")

    def step(self, tick: int) -> records.Step:
        for (blob,) in self._rows("SELECT step FROM ticks WHERE tick = :tick", tick=tick):
            return _record(blob, records.Step, tick)
        raise damaged(f"the journal lacks tick {tick}")

    def snapshot(self, tick: int | None) -> records.Snapshot:
        first, last = self.span()
        tick = last if tick is None else tick
        if not self._rows("SELECT 1 FROM ticks WHERE tick = :tick", tick=tick):
            raise EcsLookupError(
                f"the journal has no tick {tick}; its first is {first} and its last {last}"
            )
        start, frame = self.frame(tick)
        return replay(frame, map(self.step, range(start + 1, tick + 1)))


def _record(blob: object, kind: type[envelope.AnyRecord], tick: int) -> envelope.AnyRecord:
    record = envelope.unpack(blob if isinstance(blob, bytes) else b"", kind)
    if record.tick != tick:
        raise damaged("a journal's record is under the wrong tick")
    return record

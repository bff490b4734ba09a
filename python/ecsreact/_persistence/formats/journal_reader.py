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
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TypeVar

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

    def _read(self, read: Callable[[sqlite3.Connection], _T]) -> _T:
        for attempt in range(_ATTEMPTS):
            with contextlib.suppress(_DisturbedError), self._reading() as reading:
                return read(reading.connection)
            time.sleep(attempt / 1000)
        with self._reading() as reading:
            return read(reading.connection)

    def change_counts(self, after: int = -1) -> list[tuple[int, int]]:
        """Each tick past `after` that can be read, with its number of changes."""

        def read(connection: sqlite3.Connection) -> list[tuple[int, int]]:
            if not tables_of(connection, self._path):
                return []
            query = "SELECT tick, CAST(changes AS INTEGER) FROM ticks WHERE tick > ? ORDER BY tick"
            return connection.execute(query, (after,)).fetchall()

        return self._read(read)

    def snapshot(self, tick: int | None = None) -> records.Snapshot:
        """The world at the end of a tick, by default the last."""
        return self._read(lambda connection: self._snapshot(connection, tick))

    def _snapshot(self, connection: sqlite3.Connection, tick: int | None) -> records.Snapshot:
        span = "SELECT (SELECT min(tick) FROM ticks), (SELECT max(tick) FROM ticks)"
        has_tables = tables_of(connection, self._path)
        first, last = connection.execute(span).fetchone() if has_tables else (None, None)
        if last is None:
            raise FormatError(
                f"the journal {self._path} has no whole tick yet; tick its world first"
            )
        tick = last if tick is None else tick
        if not connection.execute("SELECT 1 FROM ticks WHERE tick = ?", (tick,)).fetchone():
            raise EcsLookupError(
                f"the journal has no tick {tick}; its first is {first} and its last {last}"
            )
        start, frame = _frame(connection, tick)
        with contextlib.closing(_steps(connection, start + 1, tick)) as steps:
            snapshot = replay(frame, steps)
        if snapshot.tick != tick + 1:
            raise damaged(f"the journal lacks a tick before {tick}")
        return snapshot

    def steps(self, first: int, last: int) -> Iterator[tuple[list[records.TypeInfo], records.Step]]:
        """The ticks in this closed range, each with the types that its numbers stand for."""
        for attempt in range(_ATTEMPTS):
            with contextlib.suppress(_DisturbedError):
                for types, step in self._typed_steps(first, last):
                    yield types, step
                    first = step.tick + 1
                return
            time.sleep(attempt / 1000)
        yield from self._typed_steps(first, last)

    def _typed_steps(
        self, first: int, last: int
    ) -> Iterator[tuple[list[records.TypeInfo], records.Step]]:
        with self._reading() as reading:
            connection = reading.connection
            types = None
            if not tables_of(connection, self._path):
                return
            query = "SELECT tick FROM frames WHERE tick BETWEEN ? AND ?"
            framed = {tick for (tick,) in connection.execute(query, (first, last))}
            with contextlib.closing(_steps(connection, first, last)) as steps:
                for step in steps:
                    if types is None or step.tick in framed:
                        types = _frame(connection, step.tick)[1].types
                    reading.check_undisturbed()
                    yield types, step


def _record(blob: object, kind: type[envelope.AnyRecord], tick: int) -> envelope.AnyRecord:
    record = envelope.unpack(blob if isinstance(blob, bytes) else b"", kind)
    if record.tick != tick:
        raise damaged("a journal's record is under the wrong tick")
    return record


def _frame(connection: sqlite3.Connection, tick: int) -> tuple[int, records.Snapshot]:
    """The last frame at or before a tick, and the tick that it is stored under."""
    query = "SELECT tick, snapshot FROM frames WHERE tick <= ? ORDER BY tick DESC LIMIT 1"
    found = connection.execute(query, (tick,)).fetchone()
    if found is None:
        raise damaged(f"the journal has no frame for tick {tick}")
    return found[0], _record(found[1], records.Snapshot, found[0] + 1)


def _steps(
    connection: sqlite3.Connection, first: int, last: int
) -> Generator[records.Step, None, None]:
    """Close this before the connection, which an unfinished query would keep open."""
    query = "SELECT tick, step FROM ticks WHERE tick BETWEEN ? AND ? ORDER BY tick"
    for tick, blob in connection.execute(query, (first, last)):
        yield _record(blob, records.Step, tick)

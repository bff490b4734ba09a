"""Reads a journal, without the program's classes. Another process may be writing it."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from .._errors import EcsLookupError, EcsOSError, EcsTypeError, FormatError, shown
from . import format
from .replay import replay

APPLICATION_ID = int.from_bytes(b"ECSJ")
SCHEMA = (
    "CREATE TABLE frames (tick INTEGER PRIMARY KEY, snapshot BLOB NOT NULL)",
    "CREATE TABLE ticks (tick INTEGER PRIMARY KEY, changes INTEGER NOT NULL, step BLOB NOT NULL)",
)
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_FORMAT", "SQLITE_SCHEMA")


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise EcsTypeError(f"a journal is kept at a path, not in {shown(path)}")
    return Path(path).absolute()


@contextlib.contextmanager
def translating(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        reason = format.printable(str(error))
        if getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(_DAMAGE):
            raise FormatError(
                f"{path} is damaged or is no journal ({reason}); use another copy"
            ) from None
        raise EcsOSError(
            f"the journal {path} cannot be used: {reason}; check its disk and permissions"
        ) from error


def is_blank(connection: sqlite3.Connection, path: Path) -> bool:
    """Whether the database has nothing in it yet. Raises unless it is that, or a journal."""
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    schema = [sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master ORDER BY name")]
    if not application and not schema:
        return True
    if application == APPLICATION_ID:
        format.check_version(connection.execute("PRAGMA user_version").fetchone()[0], "the journal")
    # A view or a trigger in the place of a table could run for ever.
    if application != APPLICATION_ID or tuple(schema) != SCHEMA:
        raise FormatError(f"{path} is a database, but no ecsreact journal; give another path")
    return False


class JournalFile:
    """A read-only connection. Each call sees whole ticks only."""

    def __init__(self, path: object) -> None:
        self._path = as_path(path)
        # For the system's own error, if it is missing. Opening and closing the file here would
        # drop the locks that SQLite holds on it in this process.
        self._path.stat()
        with translating(self._path):
            self._connection = sqlite3.connect(
                f"{self._path.as_uri()}?mode=ro",
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )

    @contextlib.contextmanager
    def _reading(self) -> Iterator[bool]:
        """One transaction. Gives whether there are tables to read."""
        with translating(self._path):
            self._connection.execute("BEGIN")
            try:
                yield not is_blank(self._connection, self._path)
            finally:
                self._connection.rollback()

    def change_counts(self, after: int = -1) -> list[tuple[int, int]]:
        """Each tick past `after` that can be read, with its number of changes."""
        with self._reading() as has_tables:
            query = "SELECT tick, CAST(changes AS INTEGER) FROM ticks WHERE tick > ? ORDER BY tick"
            return self._connection.execute(query, (after,)).fetchall() if has_tables else []

    def _record(self, blob: object, kind: type[format._R], tick: int) -> format._R:
        record = format.unpack(blob if isinstance(blob, bytes) else b"", kind)
        if record.tick != tick:
            raise format.damaged("a journal's record is under the wrong tick")
        return record

    def _frame(self, tick: int) -> tuple[int, format.Snapshot]:
        query = "SELECT tick, snapshot FROM frames WHERE tick <= ? ORDER BY tick DESC LIMIT 1"
        found = self._connection.execute(query, (tick,)).fetchone()
        if found is None:
            raise format.damaged(f"the journal has no frame for tick {tick}")
        return found[0], self._record(found[1], format.Snapshot, found[0] + 1)

    def _steps(self, first: int, last: int) -> Iterator[format.Step]:
        query = "SELECT tick, step FROM ticks WHERE tick BETWEEN ? AND ? ORDER BY tick"
        for tick, blob in self._connection.execute(query, (first, last)):
            yield self._record(blob, format.Step, tick)

    def snapshot(self, tick: int | None = None) -> format.Snapshot:
        """The world at the end of a tick, by default the last."""
        with self._reading() as has_tables:
            span = "SELECT (SELECT min(tick) FROM ticks), (SELECT max(tick) FROM ticks)"
            first, last = self._connection.execute(span).fetchone() if has_tables else (None, None)
            if last is None:
                raise FormatError(
                    f"the journal {self._path} has no whole tick yet; tick its world first"
                )
            tick = last if tick is None else tick
            if not self._connection.execute(
                "SELECT 1 FROM ticks WHERE tick = ?", (tick,)
            ).fetchone():
                raise EcsLookupError(
                    f"the journal has no tick {tick}; its first is {first} and its last {last}"
                )
            start, frame = self._frame(tick)
            snapshot = replay(frame, self._steps(start + 1, tick))
            if snapshot.tick != tick + 1:
                raise format.damaged(f"the journal lacks a tick before {tick}")
            return snapshot

    def steps(self, first: int, last: int) -> Iterator[tuple[list[format.TypeInfo], format.Step]]:
        """The ticks in this closed range, each with the types that its numbers stand for."""
        with self._reading() as has_tables:
            query = "SELECT tick FROM frames WHERE tick BETWEEN ? AND ?"
            framed = (
                {tick for (tick,) in self._connection.execute(query, (first, last))}
                if has_tables
                else set()
            )
            types = None
            for step in self._steps(first, last) if has_tables else ():
                if types is None or step.tick in framed:
                    types = self._frame(step.tick)[1].types
                yield types, step

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

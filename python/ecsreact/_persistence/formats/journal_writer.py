"""Writes a journal's database, and sees to it that only one writer does."""

import contextlib
import os
import secrets
import sqlite3
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ..._core import ReentrantLock
from ..._errors import ClosedError, EcsRuntimeError
from . import envelope
from .journal_database import (
    APPLICATION_ID,
    PATIENCE,
    SQLITE_ERRORS,
    TICK_TABLES,
    WRITER_TABLE,
    connect,
    error_name,
    opening,
    tables_of,
    translated,
)

# On macOS, only a "full" fsync waits for the disk itself. Other systems ignore these two pragmas.
DURABILITIES = {
    "process": ("synchronous = NORMAL", "checkpoint_fullfsync = ON"),
    "power": ("synchronous = FULL", "fullfsync = ON"),
}


class JournalWriter:
    """Becomes the journal's writer with its first tick, if nobody has written since it opened.

    It then leaves its token in the database, and may write for as long as that is there.

    A transaction is always `with connection:`, whose exit is compiled code. Ctrl-C could stop a
    context manager written in Python before it had ended the transaction.
    """

    def __init__(self, path: Path, durability: str, keep: int | None) -> None:
        self.path = path
        self._pragmas = DURABILITIES[durability]
        self._keep = keep
        self.is_closed = False
        self.last_tick: int | None = None
        """The journal's last tick when this opened it."""
        self._earlier_token: bytes | None = None
        self._token = secrets.token_bytes(8)
        self._has_written = False
        self._process = os.getpid()
        self._connection: sqlite3.Connection | None = None
        self._in_use = ReentrantLock()

    @property
    def is_inherited(self) -> bool:
        return os.getpid() != self._process

    def open(self) -> None:
        """Makes the journal if there is none. The caller closes this, also after an error."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                with opening:
                    _writers.add(self)
                    return self._prepare()
            except SQLITE_ERRORS as error:
                if not self._is_behind_a_reader(error) or time.monotonic() > deadline:
                    raise translated(error, self.path) from error
            self._disconnect()
            time.sleep(0.005)

    def _is_behind_a_reader(self, error: Exception) -> bool:
        """SQLite shares one index of the log within a process, read-only if a reader came first.

        A new connection can write once that reader has gone.
        """
        is_read_only = error_name(error) in ("SQLITE_READONLY", "SQLITE_READONLY_CANTINIT")
        return is_read_only and os.access(self.path, os.W_OK)

    def _prepare(self) -> None:
        with self._connect("mode=rwc") as connection:
            connection.execute("BEGIN")
            tables_of(connection, self.path)  # Another program's database must stay as it is.
        connection.execute("PRAGMA journal_mode = WAL")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if not tables_of(connection, self.path):
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {envelope.VERSION}")
                for table in *TICK_TABLES, WRITER_TABLE:
                    connection.execute(table)
            self._earlier_token, self.last_tick = self._latest(connection)

    def _connect(self, options: str = "mode=rw") -> sqlite3.Connection:
        if self.is_inherited:
            raise ClosedError("a journal is closed in a forked child; use it in the parent")
        connection = connect(self.path, options)
        try:
            for pragma in self._pragmas:
                connection.execute(f"PRAGMA {pragma}")
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _disconnect(self) -> None:
        with self._in_use:
            connection, self._connection = self._connection, None
            if connection is not None:
                connection.close()

    def _latest(self, connection: sqlite3.Connection) -> tuple[bytes | None, int | None]:
        """The token of the last writer and the last tick. A version 1 journal has no token."""
        has_token = WRITER_TABLE in tables_of(connection, self.path)
        (last,) = connection.execute("SELECT max(tick) FROM ticks").fetchone()
        token = _token_in(connection) if has_token else None
        return token, last

    def _begin(self, connection: sqlite3.Connection) -> None:
        """Begins a transaction, unless another writer has taken the journal."""
        connection.execute("BEGIN IMMEDIATE")
        if self._has_written:
            is_allowed = _token_in(connection) == self._token
        else:
            token, last = self._latest(connection)
            # Ctrl-C may have come between the first commit and noting it.
            is_allowed = token == self._token or (token, last) == (
                self._earlier_token,
                self.last_tick,
            )
        if not is_allowed:
            raise EcsRuntimeError(
                f"another writer is using the journal {self.path}; close one of the two"
            )

    def _claim(self, connection: sqlite3.Connection) -> None:
        """Leaves this writer's token, and brings an older journal up to the current version."""
        if WRITER_TABLE not in tables_of(connection, self.path):
            connection.execute(WRITER_TABLE)
        connection.execute(f"PRAGMA user_version = {envelope.VERSION}")
        connection.execute("DELETE FROM writer")
        connection.execute("INSERT INTO writer VALUES (?)", (self._token,))

    def write(self, tick: int, count: int, step: bytes, frame: bytes | None) -> None:
        """Adds a tick. One with a frame replaces whatever the journal has from that tick on."""
        try:
            with self._in_use, self._connection or self._connect() as connection:
                self._begin(connection)
                if not self._has_written:
                    self._claim(connection)
                if frame is not None:
                    _delete(connection, ">=", tick)
                    connection.execute("INSERT INTO frames VALUES (?, ?)", (tick, frame))
                connection.execute("INSERT INTO ticks VALUES (?, ?, ?)", (tick, count, step))
                if frame is not None and self._keep is not None:
                    _drop_before(connection, tick - self._keep + 1)
        except SQLITE_ERRORS as error:
            if self._is_behind_a_reader(error):
                self._disconnect()
            raise translated(error, self.path) from error
        self._has_written = True

    def drop_before(self, tick: int) -> None:
        if self.is_closed:
            raise ClosedError("this journal is closed; open it again")
        try:
            with self._in_use, self._connection or self._connect() as connection:
                self._begin(connection)
                _drop_before(connection, tick)
        except SQLITE_ERRORS as error:
            raise translated(error, self.path) from error

    def close(self) -> None:
        self.is_closed = True
        if self.is_inherited:
            return
        with self._in_use:
            try:
                if self._connection is not None and self._has_written:
                    # SQLite moves the log into the file by itself only if nobody is reading.
                    # If it cannot be moved, as on a full disk, the ticks are safe in the log.
                    with contextlib.suppress(sqlite3.Error):
                        self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self._disconnect()

    @contextlib.contextmanager
    def disconnected(self) -> Iterator[None]:
        """Keeps the connection closed, and other threads out, for the length of a fork."""
        with self._in_use:
            self._disconnect()
            try:
                yield
            finally:
                # If this fails, the next tick tries again and raises the error.
                if not self.is_closed and not self.is_inherited:
                    with contextlib.suppress(*SQLITE_ERRORS):
                        self._connect()


def _token_in(connection: sqlite3.Connection) -> bytes | None:
    row = connection.execute("SELECT token FROM writer").fetchone()
    return None if row is None else row[0]


def _delete(connection: sqlite3.Connection, comparison: Literal["<", ">="], tick: int) -> None:
    for table in "frames", "ticks":
        connection.execute(f"DELETE FROM {table} WHERE tick {comparison} ?", (tick,))


def _drop_before(connection: sqlite3.Connection, tick: int) -> None:
    (frame,) = connection.execute(
        "SELECT max(tick) FROM frames WHERE tick <= ?", (tick,)
    ).fetchone()
    if frame is not None:
        _delete(connection, "<", frame)


_writers: weakref.WeakSet[JournalWriter] = weakref.WeakSet()
_during_fork = contextlib.ExitStack()


def _before_fork() -> None:
    """No connection may cross a fork.

    The child's SQLite would believe that it held the parent's locks. Closing the connection there,
    or opening another to the same file, could then delete or overwrite the parent's log.
    """
    _during_fork.enter_context(opening)
    for writer in list(_writers):
        _during_fork.enter_context(writer.disconnected())


def _after_fork() -> None:
    _during_fork.pop_all().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )

"""What a journal's reader and its writer both know: the schema, and SQLite's errors."""

import os
import sqlite3
from pathlib import Path

from ..._core import ReentrantLock
from ..._errors import EcsError, EcsOSError, EcsTypeError, FormatError, shown
from . import envelope
from .damage import printable

APPLICATION_ID = int.from_bytes(b"ECSJ")
TICK_TABLES = (
    "CREATE TABLE frames (tick INTEGER PRIMARY KEY, snapshot BLOB NOT NULL)",
    "CREATE TABLE ticks (tick INTEGER PRIMARY KEY, changes INTEGER NOT NULL, step BLOB NOT NULL)",
)
WRITER_TABLE = "CREATE TABLE writer (token BLOB NOT NULL)"
# The schema of a damaged file may not be text.
SQLITE_ERRORS = (sqlite3.Error, UnicodeDecodeError)
# How many seconds to wait for another connection to get out of the way.
PATIENCE = 5.0
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_FORMAT", "SQLITE_SCHEMA")

# Held while a writer opens, and by whatever must not happen at the same time in this process.
opening = ReentrantLock()


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise EcsTypeError(f"a journal is kept at a path, not in {shown(path)}")
    return Path(path).absolute()


def connect(path: Path, options: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?{options}",
        timeout=PATIENCE,
        uri=True,
        isolation_level=None,
        check_same_thread=False,
    )


def error_name(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")


def translated(error: Exception, path: Path) -> EcsError:
    """What to raise for one of `SQLITE_ERRORS`."""
    reason = printable(str(error))
    if error_name(error) == "SQLITE_NOTADB" and _is_saved_world(path):
        return FormatError(
            f"{path} is a saved world, and no journal; open it with World.load(), "
            "or give a journal's path"
        )
    if error_name(error).startswith(_DAMAGE):
        return FormatError(f"{path} is damaged or is no journal ({reason}); use another copy")
    return EcsOSError(
        f"the journal {path} cannot be used: {reason}; check its disk and permissions"
    )


def _is_saved_world(path: Path) -> bool:
    """Only for a file that is no database: closing it drops this process's locks on it."""
    try:
        with path.open("rb") as file:
            return envelope.starts_a_snapshot(file.read(envelope.HEADER.size))
    except OSError:
        return False


def tables_of(connection: sqlite3.Connection, path: Path) -> tuple[str, ...]:
    """A journal's schema, or nothing for a blank database. Raises for any other database."""
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    schema = tuple(
        sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master ORDER BY name")
    )
    if not application and not schema:
        return schema
    if application == APPLICATION_ID:
        envelope.check_version(
            connection.execute("PRAGMA user_version").fetchone()[0], "the journal"
        )
    # A view or a trigger in the place of a table could run for ever.
    if application != APPLICATION_ID or schema not in (TICK_TABLES, (*TICK_TABLES, WRITER_TABLE)):
        raise FormatError(f"{path} is a database, but no ecsreact journal; give another path")
    return schema

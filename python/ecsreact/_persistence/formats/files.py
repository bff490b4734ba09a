"""Writes and reads a saved world, at a path or in a binary file."""

import contextlib
import io
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, TypeAlias

from ..._errors import EcsTypeError, FormatError, shown
from . import envelope, records

Target: TypeAlias = str | os.PathLike[str] | IO[bytes]

_BYTES_PER_READ = 1 << 26


def _check_binary(file: Any, method: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise EcsTypeError(f"a path or a file opened in binary mode is needed, not {shown(file)}")


def write(target: Target, parts: Iterable[bytes | bytearray]) -> None:
    """Writes to a binary file, or atomically to a path."""
    if not isinstance(target, str | os.PathLike):
        _check_binary(target, "write")
        _write_all(target, parts)
    elif Path(target).exists() and not Path(target).is_file():
        # A device or a pipe must not be replaced, and a folder gives the system's own error.
        # Its links are left to the system: the pipe behind /dev/stdout has no path of its own.
        with Path(target).open("wb") as file:
            _write_all(file, parts)
    else:
        _replace(target, parts)


def _replace(target: str | os.PathLike[str], parts: Iterable[bytes | bytearray]) -> None:
    """Writes a temporary file beside the target, and renames it once it is on the disk."""
    path = Path(os.path.realpath(target))
    temporary = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
        with temporary.open("xb") as file:
            with contextlib.suppress(OSError):
                shutil.copymode(path, temporary)
            _write_all(file, parts)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):
            error.filename = os.fspath(target)
        raise
    _sync_folder(path.parent)


def _write_all(file: IO[bytes], parts: Iterable[bytes | bytearray]) -> None:
    for part in parts:
        written = file.write(part) or 0
        # An unbuffered file may take only some.
        while isinstance(file, io.RawIOBase) and written < len(part):
            written += file.write(memoryview(part)[written:]) or 0


def _sync_folder(folder: Path) -> None:
    """Makes a rename survive a loss of power, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _read(file: IO[bytes], count: int) -> bytes:
    """Up to `count` bytes, in pieces: a damaged header may claim any number."""
    pieces = []
    while count > 0 and (piece := file.read(min(count, _BYTES_PER_READ))):
        pieces.append(piece)
        count -= len(piece)
    return b"".join(pieces)


def _read_record(file: IO[bytes], extra: int) -> records.Snapshot:
    """Reading `extra` bytes past the record shows whether other data follows it."""
    header = _read(file, envelope.HEADER.size)
    if header.startswith(b"SQLite format"):
        raise FormatError(
            "this is a SQLite database, not a saved world; use Journal.load() for a journal"
        )
    return envelope.unpack_body(
        header,
        _read(file, envelope.body_length(header, records.Snapshot) + extra),
        records.Snapshot,
    )


def read_snapshot(source: Target) -> records.Snapshot:
    """A file object is left just past the saved world; a path holds nothing else."""
    if not isinstance(source, str | os.PathLike):
        _check_binary(source, "read")
        return _read_record(source, 0)
    with Path(source).open("rb") as file:
        return _read_record(file, 1)

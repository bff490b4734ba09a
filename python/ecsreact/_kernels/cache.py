"""Keeps a loop's machine code on disk. A fault here costs a compilation, never the run."""

import contextlib
import hashlib
import pickle
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

_DIGEST_SIZE = hashlib.sha256().digest_size


class _CheckedFile(IndexDataCacheFile):  # type: ignore[misc]
    """Numba would run damaged machine code, so each data file starts with its digest."""

    def _save_data(self, name: str, data: Any) -> None:
        content = dumps(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(hashlib.sha256(content).digest() + content)

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        digest, content = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
        return pickle.loads(content) if hashlib.sha256(content).digest() == digest else None


class _TolerantCache(FunctionCache):  # type: ignore[misc]
    """Takes a file that cannot be read or written for one that is not there."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged index can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, result)


def keep_on_disk(dispatcher: Any) -> None:
    """Cache what a dispatcher compiles, unless it has no file or there is nowhere to write."""
    with contextlib.suppress(RuntimeError, OSError):
        dispatcher._cache = _TolerantCache(dispatcher.py_func)

"""`DeltaStream`: a world's changes as bytes."""

import os
import threading
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, Self

from .. import _waiting
from .._core import Query, WorldBase
from .._errors import ClosedError, EcsTypeError, shown
from .._numbers import as_seconds
from .._observing import as_query
from . import format
from .codecs import CodecRegistry
from .net import Gatherer
from .snapshots import Selection

if TYPE_CHECKING:
    from .._world import World


def check_world(world: object) -> None:
    if not isinstance(world, WorldBase):
        raise EcsTypeError(f"a World is needed first, not {shown(world)}")


class DeltaStream:
    """Sends a world to a `Replica`: everything at first, then the net change of whole ticks.

    It sends the types that have a codec now. With `query`, it sends only the entities that match,
    and the edges between them; leaving the query is a despawn to the replica.
    """

    def __init__(
        self,
        world: "World",
        codecs: CodecRegistry,
        *,
        query: "Query[*tuple[Any, ...]] | None" = None,
    ) -> None:
        check_world(world)
        selection = Selection(codecs)
        self._world, self._types = world, [codec._info for codec in selection.codecs]
        self._gatherer: Gatherer | None = Gatherer(
            world, selection, None if query is None else as_query(world, query)
        )
        self._name, self._sent = os.urandom(8), 0
        self._lock = threading.RLock()

    def drain(self, timeout: float | None = None) -> bytes:
        """Return the next delta, or `b""` if nothing has changed. `timeout` waits for a change."""
        if timeout is not None and (seconds := as_seconds(timeout, "timeout")) > 0:
            self._world._refuse_in_callback("drain() with a timeout")
            return _waiting.wait(self._world, self.drain, seconds)
        with self._lock:
            if self._gatherer is None:
                raise ClosedError("this stream is closed; make another, with a new Replica")
            try:
                return self._next(self._gatherer)
            except BaseException as error:
                # What was drained is gone, so no later delta could follow from the last.
                self.close()
                error.add_note("this stream is now closed; make another, with a new Replica")
                raise

    def _next(self, gatherer: Gatherer) -> bytes:
        tick, net, count = gatherer.drain()
        if not count:
            return b""
        types = [self._types[changes.type] for changes in net.changes]
        for number, changes in enumerate(net.changes):
            changes.type = number
        self._sent += 1
        return b"".join(format.pack(format.Delta(self._name, self._sent - 1, tick, types, net)))

    def __aiter__(self) -> AsyncIterator[bytes]:
        return _waiting.drains(self)

    def close(self) -> None:
        """Stop following the world. Closing again does nothing."""
        gatherer, self._gatherer = self._gatherer, None
        if gatherer is not None:
            gatherer.close()
            _waiting.wake(self._world)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

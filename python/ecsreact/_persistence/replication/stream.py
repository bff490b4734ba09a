"""`DeltaStream`: a world's changes as bytes."""

import os
import time
from collections.abc import AsyncIterator
from typing import Any, Self

from ..._checks import as_seconds
from ..._core import Changes, Query
from ..._errors import ClosedError, EcsMemoryError
from ..._watching import waiting
from ..._watching.observing import as_query
from ..._world import World
from ..checks import check_world
from ..formats import envelope, records
from ..saving.codecs import CodecRegistry
from ..saving.net_changes import NetChanges
from ..saving.snapshots import Selection

_START_AGAIN = "make another, and call reconnect() on the Replica"


class DeltaStream:
    """Sends a world to a `Replica`: everything at first, then the net change of whole ticks.

    It sends the types that have a codec now. With `query`, it sends only the entities that match,
    and the edges between them; leaving the query is a despawn to the replica.

    Examples:
        >>> from ecsreact import CodecRegistry, Component, DeltaStream, Replica, World
        >>> class Health(Component):
        ...     points: int
        >>> codecs = CodecRegistry(Health)
        >>> server, client = World(), World()
        >>> stream = DeltaStream(server, codecs)
        >>> player = server.spawn(Health(70))
        >>> server.tick()
        >>> Replica(client, codecs).apply(stream.drain())
        >>> len(client)
        1
        >>> stream.drain()  # Nothing has changed since.
        b''
    """

    def __init__(
        self,
        world: World,
        codecs: CodecRegistry,
        *,
        query: "Query[*tuple[Any, ...]] | None" = None,
    ) -> None:
        check_world(world)
        selection = Selection(codecs)
        self._world = world
        self._types = [codec._info for codec in selection.codecs]
        self._net_changes = NetChanges(
            world, selection, None if query is None else as_query(world, query), for_replica=True
        )
        self._name = os.urandom(8)
        self._sent = 0
        self._is_closed = False
        self._first_tick = world.current_tick
        # A replica that reconnects must hear that nothing is left, but has nothing of a new world.
        self._must_speak_first = not _is_new(world)

    def drain(self, timeout: float | None = None) -> bytes:
        """Return the next delta, or `b""` if nothing has changed. `timeout` waits for a change."""
        if timeout is None or (seconds := as_seconds(timeout, "timeout")) == 0:
            return self._next()
        self._world._refuse_in_callback("drain() with a timeout")
        deadline = time.monotonic() + seconds
        while not (delta := self._next()) and (left := deadline - time.monotonic()) > 0:
            self._net_changes.scope.wait(left)
        return delta

    def _next(self) -> bytes:
        """The scope holds the changes until their delta is handed out, so no lock is needed.

        Threads that drain at once each encode the same changes, and the first to finish has them.
        """
        if self._is_closed:
            raise ClosedError(f"this stream is closed; {_START_AGAIN}")
        scope = self._net_changes.scope
        try:
            while held := scope.hold():
                delta = self._encode(*held)
                # There is no call from here to the return, so no signal or thread comes between.
                if scope.held is held:
                    scope.held = None
                    self._sent += 1
                    return delta
        except Exception as error:
            retryable = EcsMemoryError if scope.held is None else MemoryError
            if isinstance(error, retryable):
                raise  # The changes are still there, for when there is memory.
            # The value that cannot be encoded would be in every later delta too.
            self.close()
            error.add_note(f"this stream is now closed; {_START_AGAIN}")
            raise
        except BaseException:
            scope.put_back()
            raise
        return self._empty_first_delta() if self._owes_first_delta() else b""

    def _owes_first_delta(self) -> bool:
        return self._must_speak_first and not self._sent

    def _empty_first_delta(self) -> bytes:
        tick = max(self._world.current_tick - 1, self._first_tick)
        delta = b"".join(envelope.pack(records.Delta(self._name, 0, tick, [], records.Net())))
        # As above, there is no call from here on. Another thread may have begun a first delta.
        if self._sent or self._net_changes.scope.held is not None:
            return b""
        self._sent = 1
        return delta

    def _encode(self, tick: int, drained: list[Changes[Any] | None]) -> bytes:
        net = self._net_changes.encode(drained)
        # A delta describes only the types that it changes, and so numbers them anew.
        types = [self._types[changes.type] for changes in net.changes]
        for number, changes in enumerate(net.changes):
            changes.type = number
        return b"".join(envelope.pack(records.Delta(self._name, self._sent, tick, types, net)))

    def _is_quiet(self) -> bool:
        return self._net_changes.scope.is_quiet() and not self._owes_first_delta()

    def __aiter__(self) -> AsyncIterator[bytes]:
        return waiting.drains(self)

    def close(self) -> None:
        """Stop following the world. Closing again does nothing."""
        self._is_closed = True
        self._net_changes.close()
        waiting.wake(self._world)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _is_new(world: World) -> bool:
    """Whether a world has had no tick and no entity."""
    if world.current_tick or len(world):
        return False
    spare, tables = world._tables()
    return not len(spare) and not any(len(ids) for _, ids in tables)

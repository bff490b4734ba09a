"""Waits for a subscription or a stream to have something, in a thread or in an event loop."""

import contextlib
import threading
import time
import weakref
from collections.abc import AsyncIterator, Callable, Iterator, Sized
from typing import Any, Self, TypeVar

from ._core import WorldBase
from ._errors import ClosedError

_R = TypeVar("_R", bound=Sized)

_WAKERS: weakref.WeakKeyDictionary[WorldBase, list[Callable[[], None]]] = (
    weakref.WeakKeyDictionary()
)


@contextlib.contextmanager
def _waking(world: WorldBase, waker: Callable[[], None]) -> Iterator[None]:
    wakers = _WAKERS.setdefault(world, [])
    hook = world._after_tick(waker)
    wakers.append(waker)
    try:
        yield
    finally:
        world._close_observer(hook)
        wakers.remove(waker)


def wake(world: WorldBase) -> None:
    """Have all who wait on this world look again, as something has closed."""
    for waker in list(_WAKERS.get(world, ())):
        waker()


def wait(world: WorldBase, drain: Callable[[], _R], seconds: float) -> _R:
    """Drain until there is something, or the time is up."""
    deadline, news = time.monotonic() + seconds, threading.Event()
    with _waking(world, news.set):
        while not (found := drain()) and (left := deadline - time.monotonic()) > 0:
            news.wait(min(left, 1.0))  # On Windows, Ctrl-C is seen only between waits.
            news.clear()
    return found


class _Drains:
    """Not a generator: cancelling one wait would finish that, which would look like closing."""

    def __init__(self, source: Any) -> None:
        self._source = source

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        import asyncio  # Programs that do not use it need not wait for its import.

        loop, news = asyncio.get_running_loop(), asyncio.Event()

        def waker() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(news.set)

        await asyncio.sleep(0)  # A world that never pauses must not starve other tasks.
        # Nothing is awaited between a drain and its return, so cancelling loses nothing.
        with _waking(self._source._world, waker), contextlib.suppress(ClosedError):
            while not (found := self._source.drain()):
                await news.wait()
                news.clear()
            return found
        raise StopAsyncIteration


def drains(source: Any) -> AsyncIterator[Any]:
    """Each drain that has something, until `source` is closed."""
    return _Drains(source)

"""Waits in an event loop for a subscription or a stream to have something."""

import contextlib
import operator
from collections.abc import AsyncIterator, Callable
from typing import Any, Self

from .._core import WorldBase
from .._errors import ClosedError

# The function that wakes each waiting task, with the `id` of its world. The world itself would not
# do: a subclass of World may not hash, or may equal another.
_WAKERS: dict[Callable[[], None], int] = {}


def wake(world: WorldBase) -> None:
    """Wake each task that waits on this world, so that it sees whether its source has closed."""
    for waker, world_id in _WAKERS.copy().items():
        if world_id == id(world):
            waker()


class _Drains:
    """The iterator behind `async for`.

    Cancelling one wait would finish a generator, as if the source had closed, so this is a class.
    """

    def __init__(self, source: Any) -> None:
        self._source = source

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while True:
            await self._wait_for_news()
            try:
                # Between the drain and the return, nothing can be cancelled and no signal is
                # handled. Python would handle one after a call, but does not after unpacking.
                (found,) = map(operator.call, [self._source.drain])
            except ClosedError:
                raise StopAsyncIteration from None
            if found:
                return found

    async def _wait_for_news(self) -> None:
        import asyncio  # Programs that do not use it need not wait for its import.

        world = self._source._world
        loop = asyncio.get_running_loop()
        news = asyncio.Event()

        def waker() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(news.set)

        await asyncio.sleep(0)  # A world that never pauses must not starve other tasks.
        observer_id = world._after_tick(waker)
        try:
            _WAKERS[waker] = id(world)
            while self._source._is_quiet():
                await news.wait()
                news.clear()
        finally:
            _WAKERS.pop(waker, None)
            world._close_observer(observer_id)


def drains(source: Any) -> AsyncIterator[Any]:
    """Iterate over the drains that hold something, until `source` is closed."""
    return _Drains(source)

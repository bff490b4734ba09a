"""One side of a comparison, and how it is timed in a process of its own."""

import gc
import multiprocessing
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, replace
from itertools import count, islice
from time import perf_counter
from unittest import mock

# glibc then keeps freed memory, which spares NumPy a page fault on every fresh array.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


@dataclass(frozen=True)
class Side:
    """A contender's way of doing a row's work."""

    run: Callable[[], object]
    """The work that is timed. Every side runs it equally often."""
    result: Callable[[], object]
    """What the runs so far have produced: numbers or arrays, which must equal the other sides'."""
    prepare: Callable[[], object] = lambda: None
    """Called, untimed, before each run."""


SideFactory = Callable[[], Side]


def repeated(factory: SideFactory, times: int) -> Side:
    """A side that does another's work several times in a run, as once is too brief to time."""
    side = factory()
    once = side.run

    def run() -> None:
        for _ in range(times):
            once()

    return replace(side, run=run)


def build(factory: SideFactory) -> Side:
    """Make a side whose garbage collections pay for its own objects and not for imports."""
    gc.collect()
    gc.freeze()
    return factory()


def timings(side: Side) -> Iterator[float]:
    """The seconds that each of endless runs takes."""
    run = side.run
    for index in count():
        side.prepare()
        if index == 0:
            gc.collect()
        start = perf_counter()
        run()
        yield perf_counter() - start


def fresh_process(environment: Mapping[str, str]) -> ProcessPoolExecutor:
    """A new interpreter, started with these extra environment variables."""
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    # A pool starts its worker at the first submission.
    with mock.patch.dict(os.environ, environment):
        process.submit(os.getpid)
    return process


class Rival:
    """A side in another process, where it shares no heap and no collector with ours."""

    def __init__(self, factory: SideFactory) -> None:
        self._process = fresh_process(_KEEP_MEMORY)
        self.built: Future[None] = self._process.submit(_adopt, factory)

    def take_turn(self, runs: int) -> float:
        """The seconds that the quickest of `runs` runs took."""
        return self._process.submit(_take_turn, runs).result()

    def result(self) -> Future[object]:
        return self._process.submit(_result)

    def close(self) -> None:
        self._process.shutdown(cancel_futures=True)


# Set in a rival's process only.
_side: Side


def _adopt(factory: SideFactory) -> None:
    global _side
    _side = build(factory)


def _take_turn(runs: int) -> float:
    return min(islice(timings(_side), runs))


def _result() -> object:
    return _side.result()

"""Resident memory, each side in a fresh process with the allocator's default settings."""

import ctypes
import gc
import platform
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import psutil
import pytest
from numpy.testing import assert_equal

from benches.contenders.library import Library
from benches.contenders.ours import Ours, Position
from benches.contenders.peers import BATCH_PEERS, PEERS
from benches.race import Record
from benches.scene import Floats, start_columns, starts
from benches.sides import fresh_process

Fill = Callable[[int], Any]


def spawned(library: type[Library], size: int) -> Library:
    world, values = library(), starts(size)
    # In small lots, so that the list of ids that `spawn` returns is not counted.
    while world.spawn(islice(values, 100)):
        pass
    return world


def spawned_as_a_batch(library: type[Any], size: int) -> Any:
    world = library()
    world.spawn_batch(start_columns(size))
    return world


def subscribed(size: int) -> Any:
    ours: Any = spawned(Ours, size)
    ours.subscription = ours.world.subscribe(Position)
    ours.world.tick()
    return ours


def resident_bytes() -> int:
    """What the process holds once it has given back what it no longer uses."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    return int(psutil.Process().memory_info().rss)


def weigh(fill: Fill, size: int) -> tuple[float, Floats]:
    """The bytes per entity that `fill` adds to this process, and the world's state."""
    # A small world first brings in the code's pages, which are no cost of an entity.
    fill(100)
    resident_bytes()
    before = resident_bytes()
    world = fill(size)
    return (resident_bytes() - before) / size, world.state()


def weigh_apart(fill: Fill, size: int) -> tuple[float, Floats]:
    with fresh_process({}) as process:
        return process.submit(weigh, fill, size).result()


@pytest.mark.row("12", "resident memory, untracked", first=7, goal=10)
def test_memory(record: Record, size: int, alone: bool) -> None:
    asides: dict[str, Fill] = {
        **{name: partial(spawned_as_a_batch, peer) for name, peer in BATCH_PEERS.items()},
        "ours with a subscriber": subscribed,
    }
    fills = {name: partial(spawned, peer) for name, peer in PEERS.items()} | asides
    ours, our_state = weigh_apart(partial(spawned, Ours), size)
    rivals = {}
    for name, fill in () if alone else fills.items():
        rivals[name], state = weigh_apart(fill, size)
        assert_equal(our_state, state, err_msg=f"ecsreact and {name} hold different worlds")
    # A very small world can fit in pages that were resident already; count it as one byte.
    record("B/entity", max(ours, 1 / size), rivals, asides)

"""Ways to measure memory and work, and to run threads on small stacks or against each other."""

import ctypes
import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

# Allocators keep a little in hand. A leak of 8 bytes an entity would be twice this.
SLACK = 4_000_000


class Box:
    """An object that can close a cycle, and be watched through a weak reference."""

    content = None


def add_through(array, rows, amount):
    """Add to an array's memory even if it is read-only, as `np.add.at` does in older NumPy."""
    memory = (ctypes.c_char * array.nbytes).from_address(array.ctypes.data)
    np.add.at(np.frombuffer(memory, array.dtype), rows, amount)


def count_alive(cls):
    """Count instances after a collection. A weak reference dies even if the cycle then stays."""
    gc.collect()
    return sum(type(each) is cls for each in gc.get_objects())


def growth(work, rounds):
    """Return by how many bytes the process grows over `rounds` calls, once warmed up."""

    def resident_after(count):
        for _ in range(count):
            work()
        gc.collect()
        return psutil.Process().memory_info().rss

    before = resident_after(rounds // 10)
    return resident_after(rounds) - before


def stats_growth(world, action):
    """Return by how much `action()` raises each count in `world.stats()`."""
    before = world.stats()
    action()
    return {key: now - before[key] for key, now in world.stats().items() if isinstance(now, int)}


def on_a_stack_of(kibibytes, work):
    """Return `work()`, run on a new thread. Later threads get that stack size too."""
    threading.stack_size(kibibytes * 1024)
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def run_together(workers, helpers=()):
    """Run each worker once, and call each helper over and over until the workers are done."""
    sys.setswitchinterval(1e-5)
    start = threading.Barrier(len(workers) + len(helpers))
    done = threading.Event()

    def once(worker):
        start.wait()
        return worker()

    def repeat(helper):
        start.wait()
        while not done.is_set():
            helper()

    with ThreadPoolExecutor(start.parties) as pool:
        helping = [pool.submit(repeat, helper) for helper in helpers]
        try:
            results = list(pool.map(once, workers))
        finally:
            done.set()
    for future in helping:
        future.result()
    return results

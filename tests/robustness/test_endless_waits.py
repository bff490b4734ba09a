"""A wait that can never end raises, and a wait that can end does not."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from components import Box
from ecsreact import EcsError, OnAdd, ReactiveEntitySet, World
from ecsreact._core import ReentrantLock
from forks import needs_fork, passes_in_a_fork
from isolated import isolated
from probes import run_together
from scenes import press_ctrl_c_soon


def holder(kind):
    """Return a function that calls its argument while other threads are kept out."""
    if kind == "world":
        world = World()
        world.observe(OnAdd, Box, lambda event: event.value.content())
        return lambda work: world.spawn(Box(work))
    if kind == "set":
        boxes = ReactiveEntitySet(Box)
        boxes.on_data_changed.connect(lambda _, box: box.content())
        boxes[0] = Box()
        return lambda work: boxes.__setitem__(0, Box(work))
    lock = ReentrantLock()

    def hold(work):
        with lock:
            work()

    return hold


@pytest.mark.parametrize(
    "kinds", ["world world", "set set", "lock lock", "world lock", "world set lock world"]
)
@isolated
def test_one_thread_of_a_cycle_raises_and_the_others_go_on(kinds):
    holders = [holder(kind) for kind in kinds.split()]
    all_inside, got_through = threading.Barrier(len(holders)), []

    def reach_for_the_previous(at):
        def work():
            all_inside.wait()
            holders[at - 1](lambda: got_through.append(at))

        holders[at](work)

    with ThreadPoolExecutor(len(holders)) as pool:
        futures = [pool.submit(reach_for_the_previous, at) for at in range(len(holders))]
    [error] = [future.exception() for future in futures if future.exception()]
    assert isinstance(error, EcsError) and "deadlock" in str(error)
    assert len(got_through) == len(holders) - 1
    for hold in holders:
        hold(got_through.clear)
    assert got_through == []


@isolated
def test_threads_that_take_turns_in_one_order_are_never_refused():
    first, second, third = map(holder, ["lock", "world", "set"])
    done = []

    def work():
        for _ in range(200):
            first(lambda: second(lambda: third(lambda: done.append(1))))
            third(lambda: done.append(1))
            second(lambda: third(lambda: done.append(1)))

    run_together([work] * 4)
    assert len(done) == 4 * 200 * 3


@isolated
def test_a_slow_finalizer_holds_up_no_other_threads_releases():
    entered, leave, freed = threading.Event(), threading.Event(), []

    class Slow:
        def __del__(self):
            entered.set()
            leave.wait()

    class Quick:
        def __del__(self):
            freed.append(threading.current_thread())

    def free(end, length):
        world, chain = World(), end()
        for _ in range(length):
            chain = Box(chain)
        entity = world.spawn(Box(chain))
        del chain
        world.despawn(entity)

    for slow_length in 0, 100:
        entered.clear()
        leave.clear()
        slow = threading.Thread(target=free, args=(Slow, slow_length), daemon=True)
        slow.start()
        entered.wait()
        for length in 0, 100:
            free(Quick, length)
            assert freed.pop() is threading.main_thread()
        leave.set()
        slow.join()


def held_elsewhere(hold):
    """Start a thread that stays inside `hold`, and return the event that lets it leave."""
    entered, leave = threading.Event(), threading.Event()
    threading.Thread(target=hold, args=[lambda: (entered.set(), leave.wait())], daemon=True).start()
    entered.wait()
    return leave


@needs_fork
@pytest.mark.parametrize("kind", ["world", "set", "lock"])
@isolated
def test_waiting_for_a_thread_that_was_lost_in_a_fork_raises(kind):
    hold = holder(kind)

    def check():
        with pytest.raises(EcsError, match="fork"):
            hold(os.getpid)

    held_elsewhere(hold)
    assert passes_in_a_fork(check)


@isolated
def test_ctrl_c_ends_a_wait_for_a_lock_and_leaves_it_usable():
    hold, done = holder("lock"), []
    leave = held_elsewhere(hold)
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c_soon()
        hold(lambda: done.append("too soon"))
    leave.set()
    hold(lambda: hold(lambda: done.append("nested")))
    held_elsewhere(hold)
    assert done == ["nested"]


def test_leaving_a_lock_that_is_not_held_is_refused():
    with pytest.raises(EcsError, match="does not hold"):
        ReentrantLock().__exit__(None, None, None)

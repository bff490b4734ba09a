"""The systems of one world, and the clock that they run by."""

import itertools
import math
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

from .._checks import as_seconds, check_callback, takes
from .._core import ReentrantLock
from .._errors import EcsRuntimeError, EcsTypeError, EcsValueError, shown
from .bases import ReactiveSystem, System, Time
from .clock import Clock
from .ordering import Entry, in_order, name_of, named_systems

MAX_RUNS_A_STEP = 1_000_000


class Schedule:
    """It is given its world at each call, so that the two form no cycle of references."""

    def __init__(self) -> None:
        self.clock = Clock()
        self._added: tuple[Entry, ...] = ()
        self._ordered: tuple[Entry, ...] = ()
        self._change_lock = ReentrantLock()
        self._step_lock = ReentrantLock()
        self._is_stepping = False

    def add(
        self,
        world: Any,
        system: object,
        before: object,
        after: object,
        interval: float | None,
        run_if: Callable[..., object] | None,
    ) -> None:
        _check_system(system)
        entry = Entry(
            system,
            interval=None if interval is None else _as_interval(interval),
            run_if=None if run_if is None else _as_condition(run_if),
            before=named_systems(before, "before="),
            after=named_systems(after, "after="),
        )
        if not isinstance(system, System):
            self._enlist(entry)
            return
        self._order_with(entry)  # A system that will be refused is not set up.
        other = getattr(getattr(system, "world", None), "_ecs_schedule", None)
        if isinstance(other, Schedule) and other._find(system) is not None:
            raise EcsValueError(
                f"this {name_of(system)} is already a system of another world; "
                "make one for each world"
            )
        try:
            system._ecs_start(world)
            system.setup(world)
            self._enlist(entry)
        except BaseException:
            system._ecs_stop()
            raise

    def _find(self, system: object) -> Entry | None:
        return next((entry for entry in self._added if entry.is_for(system)), None)

    def _order_with(self, entry: Entry) -> tuple[Entry, ...]:
        """The order with one more entry. Raises if there is none."""
        if self._find(entry.system) is not None:
            raise EcsValueError(
                f"{name_of(entry.system)} is already a system; remove_system() it first"
            )
        return in_order((*self._added, entry))

    def _enlist(self, entry: Entry) -> None:
        with self._change_lock:
            self._ordered, self._added = self._order_with(entry), (*self._added, entry)

    def remove(self, system: object) -> None:
        with self._change_lock:
            entry = self._find(system)
            if entry is None:
                raise EcsValueError(
                    f"{name_of(system)} is not a system of this world; "
                    "pass what add_system() was given"
                )
            others = tuple(other for other in self._added if other is not entry)
            self._ordered, self._added, entry.is_removed = in_order(others), others, True
        if isinstance(system, System):
            try:
                system.teardown()
            finally:
                system._ecs_stop()

    def step(self, world: Any, dt: float) -> None:
        with self._step_lock:
            if self._is_stepping:
                raise EcsRuntimeError("step() was called from a system; call it from the main loop")
            start, end = self.clock, self.clock.after(dt)
            if math.isinf(end.elapsed):
                raise EcsValueError(f"dt is {dt}, more than the clock can hold; give a finite time")
            stages = _stages(self._ordered, start, end)
            try:
                self._is_stepping = True
                for entries, counts in stages:
                    interval = entries[0].interval
                    for count in counts:
                        if interval is None:
                            time = Time(dt, start.elapsed, start.step)
                        else:
                            time = Time(interval, count * interval, start.step)
                        for entry in entries:
                            _run(world, entry, time)
            finally:
                self._is_stepping = False
            # A system that restored a checkpoint has set the clock, and the step goes on from it.
            self.clock = end if self.clock is start else self.clock.after(dt)
            world.tick()

    def seconds_by_name(self) -> dict[str, float]:
        """The time that each system has taken, in running order."""
        seconds: dict[str, float] = {}
        for entry in self._ordered:
            name = key = name_of(entry.system)
            for count in range(2, len(seconds) + 2):
                key = f"{name} ({count})" if key in seconds else key
            seconds[key] = entry.seconds
        return seconds


def _stages(ordered: Sequence[Entry], start: Clock, end: Clock) -> list[tuple[list[Entry], range]]:
    """Each row of neighbours that share an interval, with the numbers of its runs in this step.

    Neighbours take turns, so that what they compute does not depend on the length of a step.
    """
    stages = []
    for interval, neighbours in itertools.groupby(ordered, lambda entry: entry.interval):
        entries = list(neighbours)
        if interval is None:
            stages.append((entries, range(1)))
            continue
        first, last = start.intervals(interval), end.intervals(interval)
        if last - first > MAX_RUNS_A_STEP:
            raise EcsValueError(
                f"this step would run {name_of(entries[0].system)} over {MAX_RUNS_A_STEP} times; "
                "give a smaller dt or a longer interval"
            )
        stages.append((entries, range(first, last)))
    return stages


def _run(world: Any, entry: Entry, time: Time) -> None:
    started = perf_counter()
    try:
        if entry.is_removed or (entry.run_if is not None and not entry.run_if(world, time)):
            return
        if isinstance(entry.system, System):
            entry.system._ecs_run(time)
        else:
            entry.system(world, time)
    except Exception as error:
        error.add_note(f"in system {name_of(entry.system)}, at step {time.step}")
        raise
    finally:
        entry.seconds += perf_counter() - started


def _check_system(system: Any) -> None:
    if isinstance(system, type) and issubclass(system, System):
        raise EcsTypeError(f"{system.__name__} is a class; add an instance, {system.__name__}()")
    if isinstance(system, System):
        work = "execute" if isinstance(system, ReactiveSystem) else "update"
        for name in "setup", work, "teardown":
            check_callback(getattr(system, name), f"{name_of(system)}.{name}")
        return
    check_callback(system, "a system")
    if not takes(system, 2):
        raise EcsTypeError(
            f"a system is called as f(world, time), which {shown(system)} does not take"
        )


def _as_interval(interval: float) -> float:
    seconds = as_seconds(interval, "interval=")
    if not 0 < seconds < math.inf:
        raise EcsValueError(f"interval= is {seconds}; give a finite time above 0")
    return seconds


def _as_condition(run_if: Callable[..., object]) -> Callable[[Any, Any], object]:
    """`run_if` may take the world, the world and the time, or nothing."""
    check_callback(run_if, "run_if=")
    if takes(run_if, 1):
        return lambda world, time: run_if(world)
    if takes(run_if, 2):
        return run_if
    if takes(run_if, 0):
        return lambda world, time: run_if()
    raise EcsTypeError(
        "run_if= is called as f(world), f(world, time) or f(); it takes none of these"
    )

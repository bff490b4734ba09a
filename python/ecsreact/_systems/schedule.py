"""The systems of one world, and the clock that they run by."""

import itertools
import math
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

from .._checks import as_seconds, check_callback, takes
from .._core import ReentrantLock
from .._errors import EcsRuntimeError, EcsTypeError, EcsValueError, shown
from .bases import ReactiveSystem, System, Time
from .clock import Clock
from .ordering import (
    Entry,
    Predecessors,
    in_order,
    name_of,
    named_systems,
    with_entry,
    without_entry,
)

if TYPE_CHECKING:
    from .._world import World

MAX_RUNS_PER_STEP = 1_000_000


class Schedule:
    """The systems of one world, in the order in which they run.

    It is given its world at each call, so that the two form no cycle of references.
    """

    def __init__(self) -> None:
        self.clock = Clock()
        self._added: Predecessors = {}
        self._ordered: tuple[Entry, ...] = ()
        self._change_lock = ReentrantLock()
        self._step_lock = ReentrantLock()
        self._is_stepping = False

    def add(
        self,
        world: "World",
        system: object,
        before: object,
        after: object,
        interval: float | None,
        run_if: Callable[..., object] | None,
    ) -> None:
        """Check a system and its options, set it up, and give it its place in the order."""
        _check_system(system)
        entry = Entry(
            system,
            interval=None if interval is None else _as_interval(interval),
            run_if=None if run_if is None else _as_condition(run_if),
            before=named_systems(before, "before="),
            after=named_systems(after, "after="),
        )
        if not isinstance(system, System):
            self._insert(entry)
            return
        in_order(self._added_with(entry))  # A system that will be refused is not set up.
        if _is_scheduled(system):
            raise EcsValueError(
                f"this {name_of(system)} is already a system of another world; "
                "make one for each world"
            )
        try:
            system._ecs_start(world)
            system.setup(world)
            self._insert(entry)
        except BaseException:
            system._ecs_stop()
            raise

    def _find(self, system: object) -> Entry | None:
        return next((entry for entry in self._added if entry.is_for(system)), None)

    def _added_with(self, entry: Entry) -> Predecessors:
        """Return the entries with one more. Raises for a repeated system."""
        if self._find(entry.system) is not None:
            raise EcsValueError(
                f"{name_of(entry.system)} is already a system; remove_system() it first"
            )
        return with_entry(self._added, entry)

    def _insert(self, entry: Entry) -> None:
        with self._change_lock:
            added = self._added_with(entry)
            ordered = in_order(added)
            # No call comes between these assignments, so Ctrl-C cannot part them.
            self._added = added
            self._ordered = ordered

    def remove(self, system: object) -> None:
        with self._change_lock:
            entry = self._find(system)
            if entry is None:
                raise EcsValueError(
                    f"{name_of(system)} is not a system of this world; "
                    "pass what add_system() was given"
                )
            others = without_entry(self._added, entry)
            self._ordered = in_order(others)
            self._added = others
            entry.is_removed = True
        if isinstance(system, System):
            try:
                system.teardown()
            finally:
                system._ecs_stop()

    def step(self, world: "World", dt: float) -> None:
        """Run the systems that are due, advance the clock, and tick."""
        world._refuse_in_callback("step()")
        with self._step_lock:
            if self._is_stepping:
                raise EcsRuntimeError("step() was called from a system; call it from the main loop")
            start = self.clock
            end = start.after(dt)
            if math.isinf(end.elapsed):
                raise EcsValueError(f"dt is {dt}, more than the clock can hold; give a finite time")
            stages = _stages(self._ordered, start, end)
            try:
                self._is_stepping = True
                for entries, run_numbers in stages:
                    interval = entries[0].interval
                    for run_number in run_numbers:
                        if interval is None:
                            time = Time(dt, start.elapsed, start.step)
                        else:
                            time = Time(interval, run_number * interval, start.step)
                        for entry in entries:
                            _run(world, entry, time)
            finally:
                self._is_stepping = False
            # A system that restored a checkpoint has set the clock, and the step goes on from it.
            self.clock = end if self.clock is start else self.clock.after(dt)
            world.tick()

    def seconds_by_name(self) -> dict[str, float]:
        """The time that each system has taken, in running order. A repeated name gets a number."""
        seconds: dict[str, float] = {}
        for entry in self._ordered:
            name = name_of(entry.system)
            key = name
            number = 1
            while key in seconds:
                number += 1
                key = f"{name} ({number})"
            seconds[key] = entry.seconds
        return seconds


def run_steps(world: "World", steps: int, dt: float, progress: bool) -> None:
    """Carry out `World.run`. It goes through `world.step`, which a subclass may override."""
    if not progress:
        for _ in range(steps):
            world.step(dt)
        return
    from tqdm.auto import tqdm  # It takes longer to import than all of ecsreact.

    with tqdm(range(steps), unit="step") as bar:
        for _ in bar:
            world.step(dt)


def _is_scheduled(system: System) -> bool:
    """Whether the system is still in the schedule of the world that it was last added to."""
    world = getattr(system, "world", None)
    schedule = getattr(world, "_ecs_schedule", None)
    return isinstance(schedule, Schedule) and schedule._find(system) is not None


def _stages(ordered: Sequence[Entry], start: Clock, end: Clock) -> list[tuple[list[Entry], range]]:
    """Group the neighbours that share an interval, and number each group's runs in this step.

    Neighbours take turns, so that what they compute does not depend on the length of a step.
    """
    stages = []
    for interval, neighbours in itertools.groupby(ordered, lambda entry: entry.interval):
        entries = list(neighbours)
        if interval is None:
            stages.append((entries, range(1)))
            continue
        first, last = start.intervals(interval), end.intervals(interval)
        if last - first > MAX_RUNS_PER_STEP:
            raise EcsValueError(
                f"this step would run {name_of(entries[0].system)} over {MAX_RUNS_PER_STEP} times; "
                "give a smaller dt or a longer interval"
            )
        stages.append((entries, range(first, last)))
    return stages


def _run(world: "World", entry: Entry, time: Time) -> None:
    """Run one system, unless it was removed during this step or its `run_if` gives false."""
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
        for name in ("setup", work, "teardown"):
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
    """Return `run_if` as a function of the world and the time, whichever of them it takes."""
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

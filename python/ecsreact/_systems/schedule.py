"""The systems of one world, and the clock that they run by."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from time import perf_counter
from typing import TYPE_CHECKING

from .._core import ReentrantLock
from .._errors import EcsRuntimeError, EcsValueError
from .bases import System, Time
from .clock import Clock
from .groups import SystemGroup
from .options import as_entry, as_interval, check_system
from .ordering import Entry, Lineup, check_no_order_crosses, name_of

if TYPE_CHECKING:
    from .._world import World

MAX_RUNS_PER_STEP = 1_000_000


class Schedule:
    """The systems of one world, in the order in which they run.

    It is given its world at each call, so that the two form no cycle of references.
    """

    def __init__(self) -> None:
        self.clock = Clock()
        self._own = Lineup()
        self._change_lock = ReentrantLock()
        self._step_lock = ReentrantLock()
        self._running_dt: float | None = None  # That of the step in progress.

    def add(
        self,
        world: "World",
        system: object,
        before: object,
        after: object,
        interval: float | None,
        run_if: Callable[..., object] | None,
        members: Lineup | None = None,
    ) -> None:
        """Check a system and its options, set it up, and give it its place in the order.

        That is among the `members` of a group, or else among the world's own systems.
        """
        check_system(system)
        entry = as_entry(system, before, after, interval, run_if)
        lineup = members or self._own
        if not isinstance(system, System):
            self._insert(entry, lineup)
            return
        # A system that will be refused is not set up.
        lineup.check(entry)
        self._check_bounds(entry, lineup)
        _check_is_free(system, self)
        try:
            system._ecs_start(world)
            system.setup(world)
            self._insert(entry, lineup)
        except BaseException:
            system._ecs_stop()
            raise

    def add_group(
        self,
        world: "World",
        before: object,
        after: object,
        interval: float | None,
        run_if: Callable[..., object] | None,
    ) -> SystemGroup:
        """Make an empty group, and give it its place among the world's own systems."""
        group = SystemGroup(world, as_interval(interval))
        entry = as_entry(group, before, after, group._interval, run_if)
        entry.members = group._members
        self._insert(entry, self._own)
        return group

    def has(self, system: object) -> bool:
        """Whether this is a system of the world, or a member of one of its groups."""
        return any(lineup.find(system) for lineup in self._lineups())

    def _lineups(self) -> list[Lineup]:
        return [self._own, *(entry.members for entry in self._own.ordered if entry.members)]

    def _check_bounds(self, entry: Entry, lineup: Lineup) -> None:
        others = [other for other in self._lineups() if other is not lineup]
        check_no_order_crosses(entry, lineup, others)

    def _insert(self, entry: Entry, lineup: Lineup) -> None:
        with self._change_lock:
            self._check_bounds(entry, lineup)
            lineup.insert(entry)

    def remove(
        self, system: object, members: Lineup | None = None, *, missing_ok: bool = False
    ) -> None:
        """Take a system from the `members` of a group, or else from the world's own systems."""
        lineup = members or self._own
        with self._change_lock:
            entry = lineup.find(system)
            if entry is None:
                if missing_ok:
                    return
                raise self._missing_error(system, lineup)
            removed = entry.members.close() if entry.members else (entry,)
            lineup.remove(entry)
        # The last to run is torn down first, and one that raises does not stop the rest.
        with ExitStack() as stack:
            for each in removed:
                if isinstance(each.system, System):
                    stack.callback(each.system._ecs_stop)
                    stack.callback(each.system.teardown)

    def _missing_error(self, system: object, lineup: Lineup) -> EcsValueError:
        place = "a system of this world" if lineup is self._own else "a member of this group"
        if self._own.find(system):
            remedy = "use the world's remove_system()"
        elif self.has(system):
            remedy = "use the remove_system() of the group that it was added to"
        else:
            remedy = "pass what add_system() was given"
        return EcsValueError(f"{name_of(system)} is not {place}; {remedy}")

    def step(self, world: "World", dt: float) -> None:
        """Run the systems that are due, advance the clock, and tick."""
        world._refuse_in_callback("step()")
        with self._step_lock:
            if self._running_dt is not None:
                raise EcsRuntimeError("step() was called from a system; call it from the main loop")
            start = self.clock
            end = start.after(dt)
            if math.isinf(end.elapsed):
                raise EcsValueError(f"dt is {dt}, more than the clock can hold; give a finite time")
            stages = _stages(self._own.ordered, start, end)
            try:
                self._running_dt = dt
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
                self._running_dt = None
            # A system that restored a checkpoint has set the clock, and the step goes on from it.
            self.clock = end if self.clock is start else self.clock.after(dt)
            world.tick()

    def clock_at_end_of_step(self) -> Clock:
        """The clock as the step in progress will leave it, or as it is between steps."""
        clock, dt = self.clock, self._running_dt
        return clock if dt is None else clock.after(dt)

    def seconds_by_name(self) -> dict[str, float]:
        """The time that each system has taken, in running order. A repeated name gets a number.

        The members of a group stand in its place.
        """
        seconds: dict[str, float] = {}
        entries = (each.members.ordered if each.members else [each] for each in self._own.ordered)
        for entry in itertools.chain.from_iterable(entries):
            name = entry.name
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


def _check_is_free(system: System, destination: Schedule) -> None:
    """Refuse a system that is still in the world that it was last added to, or in its groups."""
    world = getattr(system, "world", None)
    schedule = getattr(world, "_ecs_schedule", None)
    if not isinstance(schedule, Schedule) or not schedule.has(system):
        return
    if schedule is destination:
        raise EcsValueError(
            f"this {name_of(system)} is already a system of this world or one of its groups; "
            "make one for each"
        )
    raise EcsValueError(
        f"this {name_of(system)} is already a system of another world; make one for each world"
    )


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
                f"this step would run {entries[0].name} over {MAX_RUNS_PER_STEP} times; "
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
        elif entry.members is None:
            entry.system(world, time)
    except Exception as error:
        error.add_note(f"in system {entry.name}, at step {time.step}")
        raise
    finally:
        entry.seconds += perf_counter() - started
    # Each member has its own note and its own time.
    if entry.members is not None:
        for member in entry.members.ordered:
            _run(world, member, time)

"""The methods of `World` that add systems and run them."""

import math
import threading
from collections.abc import Callable
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

from ._clock import Clock
from ._core import WorldBase
from ._errors import EcsRuntimeError, EcsTypeError, EcsValueError, shown
from ._numbers import as_count, as_seconds
from ._observing import check_callback
from ._schedule import Entry, as_condition, in_order, name_of, named_systems, takes
from ._systems import System, Time

if TYPE_CHECKING:
    from ._world import World

_Function: TypeAlias = Callable[["World", Time], object]
_S = TypeVar("_S", bound=_Function | System)
_F = TypeVar("_F", bound=_Function)

MAX_RUNS_A_STEP = 1_000_000


class Stepping(WorldBase):
    def __init__(self) -> None:
        super().__init__()
        self._clock = Clock()
        self._added: tuple[Entry, ...] = ()
        self._ordered: tuple[Entry, ...] = ()
        self._schedule_lock = threading.RLock()
        self._step_lock = threading.RLock()
        self._is_stepping = False

    def add_system(
        self,
        system: _S,
        *,
        before: object = None,
        after: object = None,
        interval: float | None = None,
        run_if: Callable[..., object] | None = None,
    ) -> _S:
        """Have `step` run a function `(world, time)`, a `QuerySystem` or a `ReactiveSystem`.

        Args:
            before: A system or several, added now or later. A class stands for its instances.
            after: Likewise.
            interval: Run once for each such span of seconds that passes, with that as `time.dt`.
            run_if: Called as `f(world)` before each run, which is skipped if it gives false.
        """
        _check_system(system)
        if (
            interval is not None
            and not 0 < (interval := as_seconds(interval, "interval=")) < math.inf
        ):
            raise EcsValueError(f"interval= is {interval}; give a finite time above 0")
        if run_if is not None:
            check_callback(run_if, "run_if=")
        order = named_systems(before, "before="), named_systems(after, "after=")
        entry = Entry(system, *order, interval, None if run_if is None else as_condition(run_if))
        self._with(entry)
        if not isinstance(system, System):
            self._enlist(entry)
            return system
        owner = getattr(system, "world", None)
        if isinstance(owner, Stepping) and any(other.is_for(system) for other in owner._added):
            raise EcsValueError(
                f"this {name_of(system)} is already a system of another world; "
                "make one for each world"
            )
        world: Any = self
        try:
            system._ecs_start(world)
            system.setup(world)
            self._enlist(entry)
        except BaseException:
            system._ecs_stop()
            raise
        return system

    def _with(self, entry: Entry) -> tuple[Entry, ...]:
        """The order with one more entry. Raises if there is none."""
        if any(other.is_for(entry.system) for other in self._added):
            raise EcsValueError(
                f"{name_of(entry.system)} is already a system; remove_system() it first"
            )
        return in_order((*self._added, entry))

    def _enlist(self, entry: Entry) -> None:
        with self._schedule_lock:
            self._ordered, self._added = self._with(entry), (*self._added, entry)

    @overload
    def system(self, function: _F, /) -> _F: ...
    @overload
    def system(
        self,
        /,
        *,
        before: object = None,
        after: object = None,
        interval: float | None = None,
        run_if: Callable[..., object] | None = None,
    ) -> Callable[[_F], _F]: ...
    def system(self, function: Any = None, /, **options: Any) -> Any:
        """`add_system` as a decorator, bare or with its options."""
        if function is None:
            return lambda function: self.add_system(function, **options)
        return self.add_system(function, **options)

    def remove_system(self, system: _Function | System) -> None:
        """Undo `add_system`, and call the system's `teardown()`."""
        with self._schedule_lock:
            entry = next((entry for entry in self._added if entry.is_for(system)), None)
            if entry is None:
                raise EcsValueError(
                    f"{name_of(system)} is not a system of this world; "
                    "pass what add_system() was given"
                )
            entry.is_removed = True
            self._added = tuple(other for other in self._added if other is not entry)
            self._ordered = in_order(self._added)
        if isinstance(system, System):
            try:
                system.teardown()
            finally:
                system._ecs_stop()

    def step(self, dt: float) -> None:
        """Run each system in order for `dt` seconds, then `tick()`.

        If a system raises, the step stops there: the clock stands, and there is no tick.
        """
        dt = as_seconds(dt, "dt")
        self._refuse_in_callback("step()")
        with self._step_lock:
            if self._is_stepping:
                raise EcsRuntimeError("step() was called from a system; call it from the main loop")
            start, end = self._clock, self._clock.after(dt)
            if math.isinf(end.elapsed):
                raise EcsValueError(f"dt is {dt}, more than the clock can hold; give a finite time")
            time = Time(dt, start.elapsed, start.step)
            plan = [(entry, _intervals(entry, start, end)) for entry in self._ordered]
            try:
                self._is_stepping = True
                for entry, intervals in plan:
                    if entry.interval is None:
                        self._run(entry, time)
                        continue
                    for count in intervals:
                        self._run(entry, Time(entry.interval, count * entry.interval, start.step))
            finally:
                self._is_stepping = False
            # A system that restored a checkpoint has set the clock, and the step goes on from it.
            self._clock = end if self._clock is start else self._clock.after(dt)
            self.tick()

    def _run(self, entry: Entry, time: Time) -> None:
        started = perf_counter()
        try:
            if entry.is_removed or (entry.run_if is not None and not entry.run_if(self, time)):
                return
            if isinstance(entry.system, System):
                entry.system._ecs_run(time)
            else:
                entry.system(self, time)
        except Exception as error:
            error.add_note(f"in system {name_of(entry.system)}, at step {time.step}")
            raise
        finally:
            entry.seconds += perf_counter() - started

    def run(self, steps: int, dt: float, *, progress: bool = False) -> None:
        """Call `step(dt)` this many times, with a progress bar on stderr if asked."""
        count, dt = as_count(steps, "steps"), as_seconds(dt, "dt")
        if not progress:
            for _ in range(count):
                self.step(dt)
            return
        from tqdm.auto import tqdm  # It takes longer to import than all of ecsreact.

        with tqdm(range(count), unit="step") as bar:
            for _ in bar:
                self.step(dt)


def _check_system(system: Any) -> None:
    if isinstance(system, type) and issubclass(system, System):
        raise EcsTypeError(f"{system.__name__} is a class; add an instance, {system.__name__}()")
    if not isinstance(system, System):
        check_callback(system, "a system")
        if not takes(system, 2):
            raise EcsTypeError(
                f"a system is called as f(world, time), which {shown(system)} does not take"
            )


def _intervals(entry: Entry, start: Clock, end: Clock) -> range:
    if entry.interval is None:
        return range(0)
    first, last = start.intervals(entry.interval), end.intervals(entry.interval)
    if last - first > MAX_RUNS_A_STEP:
        raise EcsValueError(
            f"this step would run {name_of(entry.system)} over {MAX_RUNS_A_STEP} times; "
            "give a smaller dt or a longer interval"
        )
    return range(first, last)

"""The methods of `World` that add systems and run them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

from .._checks import as_count, as_seconds
from .._core import WorldBase
from .bases import System, Time
from .schedule import Schedule

if TYPE_CHECKING:
    from .._world import World

_Function: TypeAlias = Callable[["World", Time], object]
_S = TypeVar("_S", bound=_Function | System)
_F = TypeVar("_F", bound=_Function)


class Stepping(WorldBase):
    _ecs_schedule: Schedule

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
                Systems that follow each other and have the same interval take turns.
            run_if: Called as `f(world)` before each run, which is skipped if it gives false.
        """
        self._ecs_schedule.add(self, system, before, after, interval, run_if)
        return system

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
        self._ecs_schedule.remove(system)

    def step(self, dt: float) -> None:
        """Run each system in order for `dt` seconds, then `tick()`.

        If a system raises, the step stops there: the clock stands, and there is no tick.
        """
        dt = as_seconds(dt, "dt")
        self._refuse_in_callback("step()")
        self._ecs_schedule.step(self, dt)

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

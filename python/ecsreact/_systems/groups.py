"""`SystemGroup`: several systems that are one system to their world."""

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar, overload

from .._errors import ClosedError, EcsTypeError
from .bases import System, Time
from .ordering import Lineup

if TYPE_CHECKING:
    from .._world import World

_System = TypeVar("_System", bound="Callable[[World, Time], object] | System")
_Function = TypeVar("_Function", bound="Callable[[World, Time], object]")


class SystemGroup:
    """Systems that share a place in the order, an `interval` and a `run_if`.

    Made by `World.system_group`. It stays until it is closed, whether or not this object is kept.

    Examples:
        >>> from ecsreact import World
        >>> world = World()
        >>> playing = world.system_group(interval=0.5)
        >>> @playing.system
        ... def move(world, time):
        ...     print("moving from", time.elapsed)
        >>> world.step(1.125)
        moving from 0.0
        moving from 0.5
        >>> playing.alpha
        0.25
    """

    __slots__ = ("__weakref__", "_interval", "_members", "_world")

    def __init__(self, _world: "World", _interval: float | None) -> None:
        # The world holds its groups, so a strong reference would keep it until a collection.
        self._world = weakref.ref(_world)
        self._interval = _interval
        self._members = Lineup()

    def add_system(
        self,
        system: _System,
        *,
        before: object = None,
        after: object = None,
        interval: None = None,
        run_if: Callable[..., object] | None = None,
    ) -> _System:
        """Add a member, as `World.add_system` adds a system. It runs from the group's next run.

        Args:
            before: A member or several, added now or later. A class stands for its instances.
            after: Likewise.
            interval: Is refused, as a member has that of its group.
            run_if: Called as `f(world)` before each run of this member.
        """
        world = self._open_world()
        if interval is not None:
            raise EcsTypeError(
                "a member of a group takes no interval=; give it to world.system_group()"
            )
        world._ecs_schedule.add(world, system, before, after, None, run_if, self._members)
        return system

    @overload
    def system(self, function: _Function, /) -> _Function: ...
    @overload
    def system(
        self,
        /,
        *,
        before: object = None,
        after: object = None,
        run_if: Callable[..., object] | None = None,
    ) -> Callable[[_Function], _Function]: ...
    def system(self, function: Any = None, /, **options: Any) -> Any:
        """`add_system` as a decorator, bare or with its options."""
        if function is None:
            return lambda function: self.add_system(function, **options)
        return self.add_system(function, **options)

    def remove_system(self, system: "Callable[[World, Time], object] | System") -> None:
        """Undo `add_system`, and call the member's `teardown()`."""
        self._open_world()._ecs_schedule.remove(system, self._members)

    @property
    def alpha(self) -> float:
        """The fraction of the interval that will have passed at the end of the current step.

        Between steps it is that of the last one. It follows the clock, whatever `run_if` gives,
        and is from 0 up to but not including 1. With no interval it is 1.
        """
        clock = self._open_world()._ecs_schedule.clock_at_end_of_step()
        return 1.0 if self._interval is None else clock.fraction(self._interval)

    def close(self) -> None:
        """Remove the group from its world, and its members from it. Closing again does nothing."""
        if (world := self._world()) is not None:
            world._ecs_schedule.remove(self, missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        is_closed = self._world() is None or self._members.is_closed
        return f"<SystemGroup: {'closed' if is_closed else self._members.names() or 'empty'}>"

    def __reduce__(self) -> NoReturn:
        raise EcsTypeError(
            "a SystemGroup cannot be copied or pickled, as a world's copy has no systems; "
            "make another with system_group() on the copy"
        )

    def _open_world(self) -> "World":
        world = self._world()
        if world is None:
            raise ClosedError("this group's world is gone; keep a reference to the world")
        self._members.check_is_open()
        return world

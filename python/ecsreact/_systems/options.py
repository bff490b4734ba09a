"""Checks on a system, and on the options that it is added with."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from .._checks import as_seconds, check_callback, takes
from .._errors import EcsTypeError, EcsValueError, shown
from .bases import ReactiveSystem, System
from .groups import SystemGroup
from .ordering import Entry, name_of


def check_system(system: Any) -> None:
    """Refuse what `add_system` could not run."""
    if isinstance(system, SystemGroup):
        raise EcsTypeError(
            "a group is added once, by world.system_group(), and cannot be a member of another; "
            "to switch it on and off, give it a run_if="
        )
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


def as_entry(
    system: object,
    before: object,
    after: object,
    interval: float | None,
    run_if: Callable[..., object] | None,
) -> Entry:
    """Return a system together with its checked options."""
    return Entry(
        system,
        interval=as_interval(interval),
        run_if=None if run_if is None else _as_condition(run_if),
        before=_named_systems(before, "before="),
        after=_named_systems(after, "after="),
    )


def as_interval(interval: float | None) -> float | None:
    if interval is None:
        return None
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


def _named_systems(value: object, option: str) -> tuple[object, ...]:
    """Return the value of `before=` or `after=`, which is a system or several, as a tuple."""
    if value is None:
        return ()
    if isinstance(value, Iterable) and not isinstance(value, str) and not callable(value):
        named = tuple(value)
    else:
        named = (value,)
    for system in named:
        if not callable(system) and not isinstance(system, System | SystemGroup):
            raise EcsTypeError(f"{option} takes a system or several, not {shown(system)}")
    return named

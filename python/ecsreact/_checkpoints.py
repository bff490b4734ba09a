"""Checkpoints: copies of a world, held in memory, that it can go back to."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from ._core import (
    Changes,
    Collected,
    Collector,
    Contacts,
    History,
    Index,
    Observer,
    Space,
    StorageCopy,
    Subscription,
)
from ._errors import EcsTypeError, EcsValueError, shown
from ._schema.layout import as_types
from ._systems.bases import ReactiveSystem
from ._systems.clock import Clock
from ._systems.groups import SystemGroup
from ._watching import waiting
from ._watching.emitting import EventReader

if TYPE_CHECKING:
    from ._world import World

_NativeWatcher: TypeAlias = (
    Collector[*tuple[Any, ...]] | History[Any] | Contacts | Subscription[Any]
)
Watcher: TypeAlias = _NativeWatcher | EventReader[Any] | ReactiveSystem | SystemGroup

_ReplicaRecords: TypeAlias = dict[weakref.ref[Any], object]
_ReaderBacklogs: TypeAlias = list[tuple[weakref.ref[EventReader[Any]], tuple[Any, ...]]]


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Checkpoint:
    """A world as it was, for `World.restore`. It can be restored any number of times.

    Examples:
        >>> from ecsreact import Component, World
        >>> class Health(Component):
        ...     points: int
        >>> world = World()
        >>> hero = world.spawn(Health(10))
        >>> checkpoint = world.checkpoint()
        >>> world.despawn(hero)
        >>> world.restore(checkpoint)
        >>> world.get(hero, Health).points
        10
    """

    _world: World
    _storage: StorageCopy
    _clock: Clock
    _resources: dict[type, Any]
    _replicas: _ReplicaRecords
    _events: _ReaderBacklogs
    _has_native_watchers: bool

    def __repr__(self) -> str:
        return f"<Checkpoint at step {self._clock.step}>"


def take(
    world: World, resources: type | Iterable[type], watchers: Watcher | Iterable[object]
) -> Checkpoint:
    """Carry out `World.checkpoint`."""
    world._refuse_in_callback("checkpoint()")
    classes = as_types(resources, "resources=")
    native, readers = _sort_watchers(world, watchers)
    world._ecs_look()

    def copy_python_state() -> tuple[Clock, dict[type, Any], _ReplicaRecords, _ReaderBacklogs]:
        copies = _copy_resources(world, {cls: world._ecs_resources[cls] for cls in classes})
        events = [(weakref.ref(reader), reader._backlog()) for reader in readers]
        replicas = {weakref.ref(each): each._checkpoint() for each in world._ecs_replicas or ()}
        return world._ecs_schedule.clock, copies, replicas, events

    storage, python_state = world._copy_storage(native, copy_python_state)
    return Checkpoint(world, storage, *python_state, bool(native))


def restore(world: World, checkpoint: Checkpoint) -> None:
    """Carry out `World.restore`."""
    world._refuse_in_callback("restore()")
    if not isinstance(checkpoint, Checkpoint):
        raise EcsTypeError(f"restore() takes what checkpoint() returned, not {shown(checkpoint)}")
    if checkpoint._world is not world:
        raise EcsValueError(
            "this checkpoint is of another world; use copy.deepcopy() to copy a world"
        )
    world._ecs_look()
    # Callbacks see the resources as they were, and what they do to them is then discarded.
    resources_for_callbacks = _copy_resources(world, checkpoint._resources)
    final_resources = _copy_resources(world, checkpoint._resources)
    has_begun = False

    def rewind_python_state() -> None:
        nonlocal has_begun
        has_begun = True
        world._ecs_schedule.clock = checkpoint._clock
        for replica in world._ecs_replicas or ():
            replica._restore(checkpoint._replicas.get(weakref.ref(replica)))
        if resources_for_callbacks:
            world._ecs_resources._restore(resources_for_callbacks)

    def rewind_readers() -> None:
        for reference, backlog in checkpoint._events:
            if (reader := reference()) is not None:
                reader._rewind(backlog)

    last = rewind_readers if checkpoint._events else None
    try:
        world._restore(checkpoint._storage, rewind_python_state, last)
    finally:
        if has_begun and final_resources:
            world._ecs_resources._restore(final_resources)
        if checkpoint._has_native_watchers:
            waiting.wake(world)


def _sort_watchers(
    world: World, watchers: object
) -> tuple[list[_NativeWatcher], list[EventReader[Any]]]:
    """Check `watchers=`, and return those that the core rewinds, and the readers of events."""
    native: list[_NativeWatcher] = []
    readers: list[EventReader[Any]] = []
    for watcher in _as_several(watchers):
        if isinstance(watcher, Collector | History | Contacts | Subscription):
            # Contacts that are closed have no world.
            is_foreign = watcher._world is not world and watcher._world is not None
            native.append(watcher)
        elif isinstance(watcher, EventReader):
            is_foreign = not world._ecs_events.has_opened(watcher)
            readers.append(watcher)
        elif isinstance(watcher, ReactiveSystem):
            if watcher._ecs_added_to is None:
                raise EcsValueError(
                    f"watchers= names a {type(watcher).__name__} that is no system of a world; "
                    "add_system() it first"
                )
            is_foreign = watcher._ecs_added_to is not world
            native += _collectors_of([watcher])
        elif isinstance(watcher, SystemGroup):
            is_foreign = watcher._world() is not world
            native += _collectors_of(entry.system for entry in watcher._members.ordered)
        else:
            raise EcsTypeError(f"watchers= cannot rewind {shown(watcher)}; {_remedy(watcher)}")
        if is_foreign:
            raise EcsValueError(
                f"watchers= names a {type(watcher).__name__} of another world; "
                "name it in a checkpoint of its own world"
            )
    return native, readers


def _as_several(watchers: object) -> Iterable[object]:
    if isinstance(watchers, tuple | list):
        return watchers
    # No object of this library holds watchers, so an empty trace, say, must not pass for none.
    packages = (cls.__module__.partition(".")[0] for cls in type(watchers).__mro__)
    is_one = isinstance(watchers, str) or "ecsreact" in packages
    return watchers if isinstance(watchers, Iterable) and not is_one else [watchers]


def _collectors_of(systems: Iterable[object]) -> list[_NativeWatcher]:
    """The collectors of those systems that are reactive, and have not been removed."""
    collectors = (each._ecs_collector() for each in systems if isinstance(each, ReactiveSystem))
    return [collector for collector in collectors if collector is not None]


def _remedy(watcher: object) -> str:
    if isinstance(watcher, Index | Space):
        return "leave it out, as it is right after a restore"
    if isinstance(watcher, type) and issubclass(watcher, ReactiveSystem):
        return "name the instance that add_system() returned"
    if isinstance(watcher, Collected | Changes):
        return "name the watcher itself, and not what its drain() returned"
    if isinstance(watcher, Observer):
        return "leave it out, and have its callback test event.restoring"
    return (
        "name only reactive systems and their groups, collectors, histories, contacts, "
        "event readers and subscriptions, and leave anything else to hear the restore"
    )


def _copy_resources(world: World, resources: dict[type, Any]) -> dict[type, Any]:
    """Return a deep copy, in which a reference to the world is still to the same world."""
    if not resources:
        return resources
    return copy.deepcopy(resources, {id(world): world})

"""Checkpoints: copies of a world, held in memory, that it can go back to."""

import copy
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._core import StorageCopy
from ._errors import EcsTypeError, EcsValueError, shown
from ._schema.layout import as_types
from ._systems.clock import Clock

if TYPE_CHECKING:
    from ._world import World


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

    _world: "World"
    _storage: StorageCopy
    _clock: Clock
    _resources: dict[type, Any]
    _deltas_applied: weakref.WeakKeyDictionary[Any, int]

    def __repr__(self) -> str:
        return f"<Checkpoint at step {self._clock.step}>"


def take(world: "World", resources: type | Iterable[type]) -> Checkpoint:
    """Carry out `World.checkpoint`."""
    world._refuse_in_callback("checkpoint()")
    classes = as_types(resources, "resources=")
    for cls in classes:
        if not isinstance(cls, type):
            raise EcsTypeError(f"resources= takes classes, not {shown(cls)}")

    world._ecs_look()

    def copy_python_state() -> tuple[Clock, dict[type, Any], weakref.WeakKeyDictionary[Any, int]]:
        copies = _copy_resources(world, {cls: world._ecs_resources[cls] for cls in classes})
        return world._ecs_schedule.clock, copies, world._ecs_deltas_applied.copy()

    storage, python_state = world._copy_storage(copy_python_state)
    return Checkpoint(world, storage, *python_state)


def restore(world: "World", checkpoint: Checkpoint) -> None:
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
        if world._ecs_deltas_applied or checkpoint._deltas_applied:
            world._ecs_deltas_applied.clear()
            world._ecs_deltas_applied.update(checkpoint._deltas_applied)
        if resources_for_callbacks:
            world._ecs_resources._restore(resources_for_callbacks)

    try:
        world._restore(checkpoint._storage, rewind_python_state)
    finally:
        if has_begun and final_resources:
            world._ecs_resources._restore(final_resources)


def _copy_resources(world: "World", resources: dict[type, Any]) -> dict[type, Any]:
    """Return a deep copy, in which a reference to the world is still to the same world."""
    if not resources:
        return resources
    return copy.deepcopy(resources, {id(world): world})

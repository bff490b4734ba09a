"""The methods of `World` that save, load, copy and rewind it, and the resources that go along."""

import copy
import copyreg
import dataclasses
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from ._core import StorageCopy
from ._errors import EcsTypeError, EcsValueError, shown
from ._persistence.formats import files
from ._persistence.saving import pickling, snapshots
from ._persistence.saving.codecs import CodecRegistry
from ._schema.layout import as_types
from ._systems.clock import Clock
from ._systems.resources import Resources
from ._systems.stepping import Stepping


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Checkpoint:
    """A world as it was, for `World.restore`. It can be restored any number of times."""

    _world: "Saving"
    _storage: StorageCopy
    _clock: Clock
    _resources: dict[type, Any]
    _deltas_applied: weakref.WeakKeyDictionary[Any, int]

    def __repr__(self) -> str:
        return f"<Checkpoint at step {self._clock.step}>"


class Saving(Stepping):
    _ecs_resources: Resources
    _ecs_deltas_applied: weakref.WeakKeyDictionary[Any, int]

    @property
    def resources(self) -> Resources:
        """Objects that belong to the whole world, by class: `world.resources[Wind] = Wind(3)`."""
        return self._ecs_resources

    def save(
        self, file: files.Target, codecs: CodecRegistry, *, skip: type | Iterable[type] = ()
    ) -> None:
        """Write the world to a binary file, or atomically to a path.

        A type that some entity has needs a codec, unless it is in `skip`. Resources are saved if
        their type has a codec.
        """
        self._refuse_in_callback("save()")
        selection = snapshots.Selection(codecs, skip)
        files.write(file, self._exclusively(lambda: snapshots.encode(self, selection)))

    @classmethod
    def load(cls, file: files.Target, codecs: CodecRegistry) -> Self:
        """Return the world that `save` wrote. Raises `FormatError` if the file does not fit."""
        world: Self = snapshots.new_world(cls)
        snapshots.fill(world, files.read_snapshot(file), codecs)
        _give_defaults(world)
        return world

    def checkpoint(self, resources: type | Iterable[type] = ()) -> Checkpoint:
        """Return a copy of the entities, the systems' clock and the resources named."""
        self._refuse_in_callback("checkpoint()")
        named = as_types(resources, "resources=")
        for cls in named:
            if not isinstance(cls, type):
                raise EcsTypeError(f"resources= takes classes, not {shown(cls)}")

        def take() -> Checkpoint:
            copies = self._copied({cls: self._ecs_resources[cls] for cls in named})
            return Checkpoint(
                self,
                self._copy_storage(),
                self._ecs_schedule.clock,
                copies,
                self._ecs_deltas_applied.copy(),
            )

        return self._exclusively(take)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Go back to a checkpoint. Watchers hear only what differs, and `current_tick` goes on."""
        self._refuse_in_callback("restore()")
        if not isinstance(checkpoint, Checkpoint):
            raise EcsTypeError(
                f"restore() takes what checkpoint() returned, not {shown(checkpoint)}"
            )
        if checkpoint._world is not self:
            raise EcsValueError(
                "this checkpoint is of another world; use copy.deepcopy() to copy a world"
            )
        # Callbacks see the resources as they were, and what they do to them is then discarded.
        first, last = self._copied(checkpoint._resources), self._copied(checkpoint._resources)
        has_begun = False

        def rewind() -> None:
            nonlocal has_begun
            has_begun = True
            self._ecs_schedule.clock = checkpoint._clock
            if self._ecs_deltas_applied or checkpoint._deltas_applied:
                self._ecs_deltas_applied.clear()
                self._ecs_deltas_applied.update(checkpoint._deltas_applied)
            if first:
                self._ecs_resources.update(first)

        try:
            self._restore(checkpoint._storage, rewind)
        finally:
            if has_begun and last:
                self._ecs_resources.update(last)

    def _copied(self, resources: dict[type, Any]) -> dict[type, Any]:
        return copy.deepcopy(resources, {id(self): self}) if resources else resources

    def __reduce__(self) -> tuple[Any, ...]:
        if type(self).__getstate__.__module__ == dataclasses.__name__:
            raise EcsTypeError(
                f"{type(self).__name__} is a frozen dataclass with slots, which copies and pickles "
                "its fields and no entities; drop frozen=True or slots=True"
            )
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickling.set_state(self, state)


def _give_defaults(world: Any) -> None:
    """Set the fields of a subclass that is a dataclass, whose `__init__` a load leaves out."""
    for field in dataclasses.fields(world) if dataclasses.is_dataclass(world) else ():
        if field.default_factory is not dataclasses.MISSING:
            object.__setattr__(world, field.name, field.default_factory())
        elif field.default is not dataclasses.MISSING:
            object.__setattr__(world, field.name, field.default)

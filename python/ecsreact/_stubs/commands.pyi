"""Command buffers."""

from types import TracebackType
from typing import Self, final

from .._schema.bases import Event, Relation
from .._schema.kinds import Entity
from .ids import _Id

@final
class Commands:
    """A buffer of changes, filled from any thread and applied in order. Made by `World.commands`.

    A `with` block applies it at the end, or discards it on an exception.
    """

    def spawn(self, /, *components: object) -> Entity:
        """Record a `spawn`, and return the id that the entity will have."""

    def despawn(self, entity: _Id, /) -> None:
        """Record a `despawn`."""

    def add(self, entity: _Id, /, *components: object) -> None:
        """Record an `add`."""

    def set(self, entity: _Id, /, *components: object) -> None:
        """Record a `set`."""

    def remove(self, entity: _Id, /, *types: type) -> None:
        """Record a `remove`."""

    def relate(self, entity: _Id, relation: type[Relation], target: _Id, /) -> None:
        """Record a `relate`."""

    def unrelate(self, entity: _Id, relation: type[Relation], target: _Id = ..., /) -> None:
        """Record an `unrelate`."""

    def trigger(self, entity: _Id, event: Event, /) -> None:
        """Record a `trigger`."""

    def apply(self) -> None:
        """Apply the commands in order, and leave the buffer empty.

        A command that fails does not stop the rest; its error is raised afterwards.
        """

    def __len__(self) -> int: ...
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...

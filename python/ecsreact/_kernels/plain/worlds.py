"""The stand-ins for a world."""

from typing import Any

from ..._core import WorldBase, is_handle
from ..._errors import EcsTypeError
from ..._schema.bases import Relation
from ..._schema.layout import schema_of
from .despawned import Despawned
from .handles import Handle, ReadOnlyHandle, real_value, refused_in_parallel


class ReadWorld:
    """The calls that read a world. They see its structure as before the loop, less the dead."""

    _handle_class = Handle

    def __init__(self, world: WorldBase, despawned: Despawned) -> None:
        # This skips a subclass's overrides, which a compiled kernel cannot call.
        mro = type(world).__mro__
        above = mro.index(WorldBase) - 2
        self._world: Any = super(mro[above], world) if above >= 0 else world
        self._despawned = despawned

    def __contains__(self, entity: Any) -> bool:
        return bool(self._world.__contains__(entity)) and not self._despawned.includes(entity)

    def has(self, entity: Any, /, *types: type) -> bool:
        if not self._world.has(entity, *types) or self._despawned.includes(entity):
            return False
        return all(self.targets(entity, cls) for cls in types if issubclass(cls, Relation))

    def get(self, entity: Any, cls: type, /) -> Any:
        self._despawned.refuse(entity)
        return self._guarded(self._world.get(entity, cls), entity)

    def try_get(self, entity: Any, cls: type, /) -> Any:
        if self._despawned.includes(entity):
            return None
        return self._guarded(self._world.try_get(entity, cls), entity)

    def target(self, entity: Any, relation: type, /) -> int | None:
        return next(iter(self.targets(entity, relation)), None)

    def targets(self, entity: Any, relation: type, /) -> tuple[int, ...]:
        self._despawned.refuse(entity)
        return self._despawned.survivors(self._world.targets(entity, relation))

    def sources(self, relation: type, target: Any, /) -> tuple[int, ...]:
        self._despawned.refuse(target)
        return self._despawned.survivors(self._world.sources(relation, target))

    def edge(self, entity: Any, relation: type, target: Any, /) -> Any:
        if self._world.__contains__(entity):  # Otherwise the world's error names it.
            self._despawned.refuse(entity, target)
        return self._guarded(self._world.edge(entity, relation, target), entity, target)

    def try_edge(self, entity: Any, relation: type, target: Any, /) -> Any:
        if self._despawned.includes(entity) or self._despawned.includes(target):
            return None
        return self._guarded(self._world.try_edge(entity, relation, target), entity, target)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise EcsTypeError(
            f"a kernel cannot use the world's {name}; use it before or after run(), and pass in "
            "what the kernel needs"
        )

    def _guarded(self, value: Any, *entities: Any) -> Any:
        """A stand-in for a live handle. A frozen value, or `None`, needs none."""
        return self._handle_class(value, entities, self._despawned) if is_handle(value) else value


class ParallelWorld(ReadWorld):
    """Refuses every change."""

    _handle_class = ReadOnlyHandle

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(SerialWorld, name):
            raise refused_in_parallel(f"call {name}()")
        return super().__getattr__(name)


class SerialWorld(ReadWorld):
    """Makes assignments at once, and records the other calls for the end of the loop."""

    def __init__(self, world: WorldBase, despawned: Despawned) -> None:
        super().__init__(world, despawned)
        self._commands = self._world.commands()
        # What the recorded calls will take away: components, and edges.
        self._removed: set[tuple[int, type]] = set()
        self._cut: set[tuple[int, type, int]] = set()

    def spawn(self, *components: Any) -> Any:
        return self._commands.spawn(*map(real_value, components))

    def clone(self, entity: Any, /, *overrides: Any) -> Any:
        values = list(map(real_value, overrides))
        self._despawned.refuse(entity)
        return self._commands._clone(entity, self._despawned, *values)

    def despawn(self, entity: Any, /) -> None:
        if self._despawned.includes(entity):
            return
        self._commands.despawn(entity)
        if entity in self:
            self._mark_cascade(int(entity))

    def add(self, entity: Any, /, *components: Any) -> None:
        self._commands.add(entity, *map(real_value, components))

    def set(self, entity: Any, /, *components: Any) -> None:
        values = list(map(real_value, components))
        assigned = [value for value in values if self._is_assignment(entity, value)]
        recorded = [value for value in values if not self._is_assignment(entity, value)]
        if recorded:
            self._commands.set(entity, *recorded)
        for value in assigned:
            self._assign(entity, value)

    def remove(self, entity: Any, /, *types: type) -> None:
        self._commands.remove(entity, *types)
        self._removed.update((entity, cls) for cls in types)

    def relate(self, entity: Any, relation: Any, target: Any, /) -> None:
        value = real_value(relation)
        self._commands.relate(entity, value, target)
        cls = value if isinstance(value, type) else type(value)
        is_exclusive, _, _ = schema_of(cls).layout.rules
        if is_exclusive and entity in self:
            self._cut_edges(
                entity, cls, [old for old in self.targets(entity, cls) if old != target]
            )

    def unrelate(self, entity: Any, relation: type, /, *target: Any) -> None:
        self._commands.unrelate(entity, relation, *target)
        if entity in self:
            self._cut_edges(entity, relation, list(target or self.targets(entity, relation)))

    def trigger(self, entity: Any, event: Any, /) -> None:
        self._commands.trigger(entity, event)

    def emit(self, event: Any) -> None:
        self._commands._emit(event)

    def _is_assignment(self, entity: Any, value: Any) -> bool:
        """Whether `set` stores this value at once. A tag is a class, and is always recorded."""
        return (
            not isinstance(value, type)
            and entity in self
            and self._world.has(entity, type(value))
            and (entity, type(value)) not in self._removed
        )

    def _assign(self, entity: int, value: Any) -> None:
        stored = self._world.get(entity, type(value))
        if is_handle(stored) and self._world._ecs_is_in_callback():
            # There a `set` is always queued, so spaces would not see it.
            for name in schema_of(type(value)).layout.names:
                setattr(stored, name, getattr(value, name))
        else:
            self._world.set(entity, value)

    def _cut_edges(self, source: int, relation: type, targets: list[int]) -> None:
        for target in targets:
            self._cut.add((source, relation, target))
            if schema_of(relation).layout.is_symmetric:
                self._cut.add((target, relation, source))

    def _mark_cascade(self, root: int) -> None:
        cascading = [cls for cls in self._world._relations() if schema_of(cls).layout.rules[2]]
        self._despawned.add(root)
        doomed = [root]
        for target in doomed:
            for relation in cascading:
                for source in self._despawned.survivors(self._world.sources(relation, target)):
                    if (source, relation, target) not in self._cut:
                        self._despawned.add(source)
                        doomed.append(source)

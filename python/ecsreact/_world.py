"""`World`: the core's methods, and the signatures of those that the subject folders carry out."""

from __future__ import annotations

import copyreg
import dataclasses
import os
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, Never, Self, TypeAlias, TypeVar, overload

import numpy as np

from . import _checkpoints, _display
from ._checkpoints import Checkpoint
from ._checks import as_count, as_seconds
from ._core import (
    Index,
    Observer,
    Query,
    Space,
    Subscription,
    WorldBase,
    add_fast_methods,
    note_fork,
)
from ._data.conditions import Column
from ._display import Stats
from ._errors import EcsTypeError
from ._persistence.formats import files
from ._persistence.saving import pickling, skipping, snapshots
from ._persistence.saving.codecs import Codec, CodecRegistry
from ._schema.bases import Event, Relation, Tag
from ._systems.bases import System, Time
from ._systems.groups import SystemGroup
from ._systems.resources import Resources
from ._systems.schedule import Schedule, run_steps
from ._watching import indexing, observing, spaces, subscribing
from ._watching.emitting import EventBus, EventReader
from ._watching.event_kinds import AnyKind
from ._watching.events import ObserverEvent
from ._watching.tracing import Trace

_Edge = TypeVar("_Edge", bound=Relation)
_T = TypeVar("_T")
_Key = TypeVar("_Key", bound=Hashable)
_Kind = TypeVar("_Kind", bound=AnyKind)
_Event = TypeVar("_Event", bound=Event)
_System = TypeVar("_System", bound="_SystemFunction | System")
_Function = TypeVar("_Function", bound="_SystemFunction")

_Id: TypeAlias = int | np.integer[Any]
_SystemFunction: TypeAlias = Callable[["World", Time], object]

if TYPE_CHECKING:
    from ._core import _Point, _Real

    _Callback: TypeAlias = Callable[[ObserverEvent[_Kind, _T]], object]
    # A query that selects no component, or several, does not tell which one an event is about.
    _MixedQuery: TypeAlias = Query[()] | Query[Any, Any, *tuple[Any, ...]]


class World(WorldBase):
    """A set of entities and their components, which tells its watchers what changed.

    Args:
        reaction_limit: How many calls the callbacks of one call may make, besides ten for each
            entity of that call, before `ReactionLimitError` ends them.

    Examples:
        >>> from ecsreact import Component, World
        >>> class Health(Component):
        ...     points: int
        >>> world = World()
        >>> hero = world.spawn(Health(10))
        >>> changes = world.subscribe(Health)
        >>> world.get(hero, Health).points -= 3
        >>> world.tick()
        >>> [(change.old.points, change.value.points) for change in changes.drain()]
        [(10, 7)]
    """

    # The prefix leaves every other name free for a subclass.
    _ecs_schedule: Schedule
    _ecs_events: EventBus
    _ecs_resources: Resources
    # Each `Replica` that has written to this world. Checkpoints keep their records of it.
    _ecs_replicas: weakref.WeakSet[Any]

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        # A subclass that is a dataclass never calls `__init__`, and a frozen one takes no
        # assignment. Asking for `vars(world)` would make each later call of a method slower.
        world = super().__new__(cls)
        object.__setattr__(world, "_ecs_schedule", Schedule())
        object.__setattr__(world, "_ecs_events", EventBus())
        object.__setattr__(world, "_ecs_resources", Resources())
        object.__setattr__(world, "_ecs_replicas", weakref.WeakSet())
        return world

    def __init__(self, *, reaction_limit: int = 1_000_000) -> None:
        super().__init__()
        self._set_reaction_limit(as_count(reaction_limit, "reaction_limit="))

    # Subscriptions

    def subscribe(
        self,
        type: type[_T] | Codec[_T],
        *,
        existing: bool = False,
        coalesce: bool = False,
        fields: Iterable[str] | None = None,
        limit: int | None = None,
    ) -> Subscription[_T]:
        """Follow the additions, value changes and removals of a component, tag or relation.

        A codec stands for its type.

        Args:
            existing: Report the whole state as additions at the first tick.
            coalesce: Keep only each entity's net change since the last drain.
            fields: Drop value changes that touch none of these fields.
            limit: Past this many undrained changes, close and make `drain()` raise
                `SubscriptionOverflowError`.
        """
        cls = type.type if isinstance(type, Codec) else type
        indexes = subscribing.field_indexes(cls, fields)
        return subscribing.subscribe(self, cls, existing, coalesce, limit, indexes)

    def subscribe_tag(
        self,
        type: type[Tag],
        *,
        existing: bool = False,
        coalesce: bool = False,
        limit: int | None = None,
    ) -> Subscription[Tag]:
        """Follow a tag: `TAG_ADDED` and `TAG_REMOVED`. The options are those of `subscribe`."""
        subscribing.check_role(type, "tag")
        return subscribing.subscribe(self, type, existing, coalesce, limit)

    def subscribe_relation(
        self,
        type: type[_Edge],
        *,
        existing: bool = False,
        coalesce: bool = False,
        limit: int | None = None,
    ) -> Subscription[_Edge]:
        """Follow the links, value changes and unlinks of edges, with `subscribe`'s options."""
        subscribing.check_role(type, "relation")
        return subscribing.subscribe(self, type, existing, coalesce, limit)

    def subscribe_entity_lifecycle(
        self, *, existing: bool = False, coalesce: bool = False, limit: int | None = None
    ) -> Subscription[None]:
        """Follow `ENTITY_CREATED` and `ENTITY_DESTROYED`. The options are those of `subscribe`."""
        return subscribing.subscribe(self, None, existing, coalesce, limit)

    # Observers

    @overload
    def observe(
        self,
        event: type[_Kind],
        what: type[_T] | Query[_T],
        callback: _Callback[_Kind, _T],
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Observer: ...
    @overload
    def observe(
        self,
        event: type[_Kind],
        what: _MixedQuery,
        callback: _Callback[_Kind, Never],
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Observer: ...
    @overload
    def observe(
        self,
        event: type[_Event],
        what: None,
        callback: _Callback[_Event, Never],
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Observer: ...
    def observe(
        self,
        event: Any,
        what: Any,
        callback: Callable[[Any], object],
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Observer:
        """Call `callback(event)` at the moment of a change, until the observer is closed.

        Args:
            event: `OnAdd` or another built-in event, or an `Event` class.
            what: A query, or a type that stands for one. With an `Event` class, `None` means any.
            entity: Observe this entity alone, and close when it dies.
            user_data: Given back as `event.user_data`.
            existing: First fire for what is already there.
        """
        return observing.observe(self, event, what, callback, entity, user_data, existing)

    @overload
    def on(
        self,
        event: type[_Kind],
        what: type[_T] | Query[_T],
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Callable[[_Callback[_Kind, _T]], Observer]: ...
    @overload
    def on(
        self,
        event: type[_Kind],
        what: _MixedQuery,
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Callable[[_Callback[_Kind, Never]], Observer]: ...
    @overload
    def on(
        self,
        event: type[_Event],
        what: None = None,
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Callable[[_Callback[_Event, Never]], Observer]: ...
    def on(
        self,
        event: Any,
        what: Any = None,
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Callable[[Callable[[Any], object]], Observer]:
        """`observe` as a decorator. The name then holds the `Observer`, which is callable."""
        return lambda callback: self.observe(
            event, what, callback, entity=entity, user_data=user_data, existing=existing
        )

    def observe_structural_changes(self, obj: object) -> Observer:
        """Call those methods of `StructuralObserver` that `obj` has, right after each change."""
        return observing.observe_structural_changes(self, obj)

    # Indexes and spaces

    @overload
    def index(
        self,
        field: Column,
        /,
        *fields: Column,
        query: Query[*tuple[Any, ...]] | None = None,
        sum: Column | None = None,
    ) -> Index[Any]: ...
    @overload
    def index(
        self,
        type: type[_T],
        /,
        *,
        key: Callable[[_T], _Key],
        query: Query[*tuple[Any, ...]] | None = None,
        sum: Column | None = None,
    ) -> Index[_Key]: ...
    def index(
        self, /, *what: Any, key: Any = None, query: Any = None, sum: Any = None
    ) -> Index[Any]:
        """Return an index of entities by `col(T).field`, or by `key(component)` for a class.

        Several fields give tuple keys. `query=` narrows the entities. `sum=` names a number field
        for `Index.sum`, and narrows them to those that have it. A key function should read its
        argument alone: it is called again only when that component or the summed one is written.
        """
        return indexing.index(self, what, key, query, sum)

    def space(
        self,
        /,
        *fields: Column,
        cell: _Real,
        query: Query[*tuple[Any, ...]] | None = None,
        wrap: _Point | None = None,
    ) -> Space:
        """Return an index by position: a vector field, or two or three number fields.

        Args:
            cell: About the usual distance asked for. It affects speed, and never a result.
            query: Narrows the entities.
            wrap: A size for each axis, at which opposite sides meet.
        """
        return spaces.space(self, fields, cell, query, wrap)

    # Systems, and the events and resources that they share

    def add_system(
        self,
        system: _System,
        *,
        before: object = None,
        after: object = None,
        interval: float | None = None,
        run_if: Callable[..., object] | None = None,
    ) -> _System:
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
    def system(self, function: _Function, /) -> _Function: ...
    @overload
    def system(
        self,
        /,
        *,
        before: object = None,
        after: object = None,
        interval: float | None = None,
        run_if: Callable[..., object] | None = None,
    ) -> Callable[[_Function], _Function]: ...
    def system(self, function: Any = None, /, **options: Any) -> Any:
        """`add_system` as a decorator, bare or with its options."""
        if function is None:
            return lambda function: self.add_system(function, **options)
        return self.add_system(function, **options)

    def system_group(
        self,
        *,
        before: object = None,
        after: object = None,
        interval: float | None = None,
        run_if: Callable[..., object] | None = None,
    ) -> SystemGroup:
        """Add an empty group as one system, with the options of `add_system`, and return it."""
        return self._ecs_schedule.add_group(self, before, after, interval, run_if)

    def remove_system(self, system: _SystemFunction | System | SystemGroup) -> None:
        """Undo `add_system`, and call the system's `teardown()`. A group is closed."""
        self._ecs_schedule.remove(system)

    def step(self, dt: float) -> None:
        """Run each system in order for `dt` seconds, then `tick()`.

        If a system raises, the step stops there: the clock stands, and there is no tick.
        """
        self._ecs_schedule.step(self, as_seconds(dt, "dt"))

    def run(self, steps: int, dt: float, *, progress: bool = False) -> None:
        """Call `step(dt)` this many times, with a progress bar on stderr if asked."""
        run_steps(self, as_count(steps, "steps"), as_seconds(dt, "dt"), progress)

    def events(self, type: type[_Event]) -> EventReader[_Event]:
        """Return a reader of every event of exactly this class that is emitted from now on."""
        return self._ecs_events.open_reader(type)

    def emit(self, event: Event) -> None:
        """Give a read-only copy of the event to each reader of its class, at once."""
        self._ecs_events.emit(event)

    @property
    def resources(self) -> Resources:
        """Objects that belong to the whole world, by class: `world.resources[Wind] = Wind(3)`."""
        return self._ecs_resources

    # Saving, rewinding and copying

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
    def load(cls, file: files.Target, codecs: CodecRegistry, *, skip: skipping.Skip = ()) -> Self:
        """Return the world that `save` wrote. Raises `FormatError` if the file does not fit.

        Args:
            skip: Types to leave out, by saved name or by class. Their entities stay.
        """
        skipped = skipping.skipped_names(codecs, skip)
        # As `pickle` does, this leaves out a subclass's `__init__`, which might spawn.
        world = cls.__new__(cls)
        World.__init__(world)
        snapshots.fill(world, skipping.without(files.read_snapshot(file), skipped), codecs)
        _set_dataclass_defaults(world)
        return world

    def checkpoint(
        self,
        resources: type | Iterable[type] = (),
        *,
        watchers: _checkpoints.Watcher | Iterable[object] = (),
    ) -> Checkpoint:
        """Return a copy of the entities, the systems' clock and the resources named.

        Args:
            resources: The classes of the resources to rewind.
            watchers: Reactive systems, collectors, histories, contacts, event readers and
                subscriptions. After a restore each has again what it has waiting now, and hears
                nothing of the restore. A `SystemGroup` stands for its reactive members.
        """
        return _checkpoints.take(self, resources, watchers)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Go back to a checkpoint. Watchers not named hear what differs; `current_tick` goes on."""
        _checkpoints.restore(self, checkpoint)

    def __reduce__(self) -> tuple[Any, ...]:
        _check_getstate_is_kept(type(self))
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickling.set_state(self, state, World.__init__)

    # Looking inside

    def stats(self) -> Stats:
        """Return the world's size, the work that tracking has done, and the time per system."""
        return _display.stats(self, self._ecs_schedule.seconds_by_name())

    def describe(self, entity: _Id) -> str:
        """Return an entity's components, tags and edges as text, one to a line."""
        return _display.describe(self, entity)

    def trace(self, entity: _Id, type: type[_T]) -> Trace[_T]:
        """Record each change to an entity's component or tag, with its file and line."""
        return Trace(self, entity, type)

    def __repr__(self) -> str:
        return _display.world_repr(self)

    def _repr_html_(self) -> str:
        return _display.world_html(self)


def _set_dataclass_defaults(world: Any) -> None:
    """Set the fields of a subclass that is a dataclass, whose `__init__` a load leaves out."""
    if not dataclasses.is_dataclass(world):
        return
    for field in dataclasses.fields(world):
        if field.default_factory is not dataclasses.MISSING:
            object.__setattr__(world, field.name, field.default_factory())
        elif field.default is not dataclasses.MISSING:
            object.__setattr__(world, field.name, field.default)


def _check_getstate_is_kept(cls: type[World]) -> None:
    """Refuse a subclass whose `__getstate__` the `dataclass` decorator has replaced."""
    if cls.__getstate__.__module__ == dataclasses.__name__:
        raise EcsTypeError(
            f"{cls.__name__} is a frozen dataclass with slots, which copies and pickles "
            "its fields and no entities; drop frozen=True or slots=True"
        )


add_fast_methods(World)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=note_fork)

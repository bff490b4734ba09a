"""The native methods of `World`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, SupportsIndex, TypeVar, TypeVarTuple, overload

from numpy.typing import NDArray
from typing_extensions import disjoint_base

from .._data.columns import Columns
from .._schema.bases import Event, Relation, Tag
from .._schema.kinds import Entity
from .collector import Collector
from .commands import Commands
from .history import History
from .ids import _Id, _Ids, _IdsLike
from .query import Query, _Types
from .subscription import Subscription, SubscriptionGroup
from .transfer import StorageCopy

_T = TypeVar("_T")
_Ts = TypeVarTuple("_Ts")

# Python's type system cannot map `type[X]` over a TypeVarTuple, so each length has an overload.
_A = TypeVar("_A")
_B = TypeVar("_B")
_C = TypeVar("_C")
_D = TypeVar("_D")
_E = TypeVar("_E")
_F = TypeVar("_F")
_G = TypeVar("_G")
_H = TypeVar("_H")

@disjoint_base
class WorldBase:
    """The native part of `World`."""

    def __new__(cls, *_args: object, **_kwargs: object) -> Self: ...
    def spawn(self, /, *components: object) -> Entity:
        """Create an entity from component instances and tag classes, and return its id.

        The fields of a `Component` are copied in; any other object is stored by reference.
        """

    def despawn(self, entity: _Id, /) -> None:
        """Destroy an entity and its `ChildOf` subtree. If it is already dead, nothing happens."""

    def add(self, entity: _Id, /, *components: object) -> None:
        """Add components and tags. Raises `ComponentExistsError` if a component is there."""

    def set(self, entity: _Id, /, *components: object) -> None:
        """Add or replace components, all fields at once, and add tags."""

    def remove(self, entity: _Id, /, *types: type) -> None:
        """Remove components and tags by class. Those that are absent are ignored."""

    def get(self, entity: _Id, type: type[_T], /) -> _T:
        """Return a live handle to a component: assigning to its fields writes to the world.

        A frozen component comes back detached, and a plain object as itself.
        Raises `DeadEntityError` or `MissingComponentError`.
        """

    def try_get(self, entity: _Id, type: type[_T], /) -> _T | None:
        """Like `get`, but return `None` if the component is absent or the entity is dead."""

    def has(self, entity: _Id, /, *types: type) -> bool:
        """Tell whether the entity is alive and has all of these components, tags and relations."""

    def types_of(self, entity: _Id) -> tuple[type, ...]:
        """Return the classes of the entity's components and tags."""

    def touch(self, entity: _Id, type: type) -> None:
        """Report a change that the world cannot see, such as an append to a list field."""

    def clear(self) -> None:
        """Despawn every entity. Subscriptions stay open and hear of it."""

    def clone(self, entity: _Id, /, *overrides: object) -> Entity:
        """Copy an entity with its outgoing edges and `ChildOf` subtree, and return the copy's id.

        `Abstract` is dropped throughout. `overrides` add to or replace the root's components.
        """

    def relate(self, entity: _Id, relation: type[Relation], target: _Id, /) -> None:
        """Add an edge, or retarget an exclusive one. Raises `RelationError` for a refused cycle."""

    def unrelate(self, entity: _Id, relation: type[Relation], target: _Id = ..., /) -> None:
        """Remove an edge; with the target left out, all the entity's edges of this relation."""

    def target(self, entity: _Id, relation: type[Relation]) -> Entity | None:
        """Return the entity's first target, or `None`."""

    def targets(self, entity: _Id, relation: type[Relation]) -> list[Entity]:
        """Return the entity's targets, in link order."""

    def sources(self, relation: type[Relation], target: _Id) -> list[Entity]:
        """Return the entities that have an edge to `target`, in link order."""

    def ancestors(self, entity: _Id, relation: type[Relation]) -> list[Entity]:
        """Return the entity's targets, their targets and so on, nearest first."""

    def descendants(self, entity: _Id, relation: type[Relation]) -> list[Entity]:
        """Return the entity's sources, their sources and so on, nearest first."""

    def trigger(self, entity: _Id, event: Event, /) -> None:
        """Call the observers of the event's class that the entity matches."""

    def commands(self) -> Commands:
        """Return an empty buffer of commands. `with` applies it at the end, as does `apply()`."""

    def __contains__(self, entity: object, /) -> bool: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Entity]: ...
    @overload
    def query(self, /) -> Query[()]:
        """Describe every visible entity, selecting no component. Rows are `(entity,)`."""
    @overload
    def query(self, a: type[_A], /) -> Query[_A]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(self, a: type[_A], b: type[_B], /) -> Query[_A, _B]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(self, a: type[_A], b: type[_B], c: type[_C], /) -> Query[_A, _B, _C]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(self, a: type[_A], b: type[_B], c: type[_C], d: type[_D], /) -> Query[_A, _B, _C, _D]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(
        self, a: type[_A], b: type[_B], c: type[_C], d: type[_D], e: type[_E], /
    ) -> Query[_A, _B, _C, _D, _E]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(
        self, a: type[_A], b: type[_B], c: type[_C], d: type[_D], e: type[_E], f: type[_F], /
    ) -> Query[_A, _B, _C, _D, _E, _F]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(
        self,
        a: type[_A],
        b: type[_B],
        c: type[_C],
        d: type[_D],
        e: type[_E],
        f: type[_F],
        g: type[_G],
        /,
    ) -> Query[_A, _B, _C, _D, _E, _F, _G]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(
        self,
        a: type[_A],
        b: type[_B],
        c: type[_C],
        d: type[_D],
        e: type[_E],
        f: type[_F],
        g: type[_G],
        h: type[_H],
        /,
    ) -> Query[_A, _B, _C, _D, _E, _F, _G, _H]:
        """Describe the entities that have these components. Rows are `(entity, *components)`."""
    @overload
    def query(
        self,
        a: type,
        b: type,
        c: type,
        d: type,
        e: type,
        f: type,
        g: type,
        h: type,
        i: type,
        /,
        *more: type,
    ) -> Query[*tuple[Any, ...]]:
        """Describe the entities that have these components. Past eight, row items are untyped."""
    def spawn_batch(self, count: SupportsIndex, /, *components: object) -> _Ids:
        """Create `count` entities and return their ids.

        An instance or a tag goes to all of them; `arrays(T, ...)` gives each its own values.
        """

    def despawn_batch(self, ids: _IdsLike) -> None:
        """Destroy many entities. Dead ids are ignored."""

    def get_batch(self, ids: _IdsLike, type: type[_T]) -> Columns[_T]:
        """Return a component's fields as read-only arrays, in the order of `ids`."""

    def set_batch(self, ids: _IdsLike, /, *components: object) -> None:
        """Add or replace components on many entities; `arrays(T, ...)` writes the fields named."""

    def remove_batch(self, ids: _IdsLike, /, *types: type) -> None:
        """Remove components and tags from many entities."""

    @overload
    def collector(self, query: Query[*_Ts], *, changed: _Types | None = None) -> Collector[*_Ts]:
        """Gather the entities that enter or leave `query`, or whose `changed` types are written."""
    @overload
    def collector(  # type: ignore[overload-overlap]
        self, query: type[Tag | Relation], *, changed: _Types | None = None
    ) -> Collector[()]:
        """Gather the entities that enter or leave `query`, or whose `changed` types are written."""
    @overload
    def collector(self, query: type[_T], *, changed: _Types | None = None) -> Collector[_T]:
        """Gather the entities that enter or leave `query`, or whose `changed` types are written."""
    def history(self, type: type[_T]) -> History[_T]:
        """Return a new, independent history of a component or tag, which has seen nothing yet."""

    def tick(self) -> None:
        """Publish this tick's changes to every subscription, then advance `current_tick`."""

    @property
    def current_tick(self) -> int:
        """The tick that stamps the changes made now. It starts at 0."""

    def type_index(self, type: type) -> int:
        """Return the number that stands for a class in this world, as in `Change.type_index`."""

    def type_of(self, index: int) -> type:
        """Return the class that a type index stands for."""

    def _stats(self) -> dict[str, Any]: ...
    def _relations(self) -> tuple[type[Relation], ...]: ...
    def _count_traces(self, more: int) -> None: ...
    def _queued_from(self) -> tuple[str, int] | None: ...
    def _refuse_in_callback(self, call: str) -> None: ...
    def _reaction_limit(self) -> int: ...
    def _set_reaction_limit(self, limit: int) -> None: ...
    def _subscribe(
        self,
        cls: type | None,
        existing: bool,
        coalesce: bool,
        fields: Sequence[int] | None,
        limit: int | None,
        /,
    ) -> Subscription[Any]: ...
    def _scope(
        self, classes: Sequence[type | None], query: Query[*tuple[Any, ...]] | None, has_ranks: bool
    ) -> SubscriptionGroup: ...
    def _after_tick(self, callback: Callable[[], object]) -> int: ...
    def _close_observer(self, id: int) -> None: ...
    def _exclusively(self, work: Callable[[], _T]) -> _T: ...
    def _copy_storage(self) -> StorageCopy: ...
    def _restore(self, past: StorageCopy, first: Callable[[], object]) -> None: ...
    def _versions(self) -> tuple[int, int]: ...
    def _tables(self) -> tuple[_Ids, list[tuple[tuple[type, ...], _Ids]]]: ...
    def _values(self, cls: type) -> dict[str, NDArray[Any]]: ...
    def _edges(self, relation: type) -> tuple[_Ids, _Ids]: ...
    def _load(
        self,
        tick: int,
        spare: _Ids,
        tables: Sequence[tuple[_Ids, Sequence[object]]],
        edges: Sequence[tuple[type, _Ids, _Ids]],
    ) -> None: ...
    def _ecs_dead_ids(self, count: int) -> _Ids: ...
    def _ecs_is_in_callback(self) -> bool: ...
    def _update(self, prepare: Callable[[], object], accept: Callable[[], object]) -> None: ...

def add_fast_methods(cls: type[WorldBase]) -> None:
    """Put the most used methods on the class itself, where the interpreter calls them fastest."""

def note_fork() -> None:
    """Tell the core, in the child of a fork, that every other thread is gone."""

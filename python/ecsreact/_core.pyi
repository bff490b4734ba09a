"""The types and the docstrings of the Rust extension. Import public names from `ecsreact`.

`build.rs` copies the docstrings from here into the extension, so `help()` shows what editors do.
"""

from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from random import Random
from types import GenericAlias, TracebackType
from typing import (
    Any,
    ClassVar,
    Generic,
    Never,
    Protocol,
    Self,
    SupportsIndex,
    TypeAlias,
    TypeVar,
    TypeVarTuple,
    final,
    overload,
    type_check_only,
)

import numpy as np
import pyarrow  # type: ignore[import-untyped, import-not-found, unused-ignore]
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ._data.arrays import Arrays
from ._data.columns import Columns
from ._data.conditions import Condition
from ._data.edges import Edges
from ._kernels import Kernel
from ._schema.bases import ChangeKind, Event, Relation, Tag
from ._schema.kinds import Entity
from ._schema.layout import Layout
from ._watching.change import _OfComponent, _OfEdge, _Structural, _Valueless
from ._watching.diff import Diff

__all__ = [
    "FIELD_KINDS",
    "Block",
    "Changes",
    "Collected",
    "Collector",
    "Commands",
    "Connection",
    "ContactChanges",
    "Contacts",
    "History",
    "IVec2",
    "IVec3",
    "IdMap",
    "Index",
    "Instance",
    "Observer",
    "Query",
    "ReentrantLock",
    "Rows",
    "Schema",
    "SetBase",
    "Space",
    "StorageCopy",
    "Subscription",
    "SubscriptionGroup",
    "Vec2",
    "Vec3",
    "WorldBase",
    "add_fast_methods",
    "add_field",
    "adopt_layout",
    "as_id_array",
    "can_hold",
    "is_handle",
    "kernel_functions",
    "note_fork",
    "recorded_changes",
    "run_in_parallel",
    "run_in_world",
    "run_pass",
    "set_allocator",
    "use_python_constructor",
    "with_other_attribute_count",
]

_K = TypeVar("_K")
_R = TypeVar("_R", bound=Relation)
_T = TypeVar("_T")
_Relation = TypeVar("_Relation", bound=Relation)
_T_co = TypeVar("_T_co", covariant=True)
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

@type_check_only
class _Series(Protocol):
    """A pandas or Polars series, or an Arrow array."""

    def to_numpy(self) -> Any: ...

_Id: TypeAlias = int | np.integer[Any]
_Ids: TypeAlias = NDArray[np.int64]
_Patch: TypeAlias = tuple[int, _Ids, _Ids]
_IdsLike: TypeAlias = NDArray[np.integer[Any]] | Sequence[_Id] | _Series
_Real: TypeAlias = float | np.floating[Any] | np.integer[Any]
_Point: TypeAlias = _Items[_Real]
_Place: TypeAlias = _Id | _Point
_Types: TypeAlias = type | Iterable[type]

@type_check_only
class _ClosesOnExit:
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...

# --- The world ---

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

    def relate(self, entity: _Id, relation: type[Relation] | Relation, target: _Id, /) -> None:
        """Add an edge, or retarget an exclusive one. Raises `RelationError` for a refused cycle.

        An instance gives the edge its value. The class alone gives a new edge the defaults, and
        leaves an existing one as it is.
        """

    def edge(self, entity: _Id, relation: type[_Relation], target: _Id, /) -> _Relation:
        """Return the value on an edge, as a live handle. Raises `MissingComponentError`.

        Examples:
            >>> from ecsreact import Relation, World
            >>> class Owes(Relation):
            ...     coins: int = 0
            >>> world = World()
            >>> ann, bob = world.spawn(), world.spawn()
            >>> world.relate(ann, Owes(3), bob)
            >>> world.edge(ann, Owes, bob).coins += 1
            >>> world.edge(ann, Owes, bob)
            Owes(coins=4)
        """

    def try_edge(self, entity: _Id, relation: type[_Relation], target: _Id, /) -> _Relation | None:
        """Like `edge`, but return `None` if there is no such edge or either end is dead."""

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

    def clone_batch(self, entity: _Id, count: SupportsIndex, /, *overrides: object) -> _Ids:
        """Do what `count` calls of `clone` do, and return the ids of the new roots.

        `overrides` are given as to `spawn_batch`. Each replaces a whole component of the root, so
        a field that `arrays(T, ...)` leaves out gets its default, and not the original's value.

        Examples:
            >>> from ecsreact import Abstract, Component, World, arrays
            >>> class Health(Component):
            ...     points: int
            >>> class Lane(Component):
            ...     number: int
            >>> world = World()
            >>> orc = world.spawn(Health(6), Abstract)
            >>> wave = world.clone_batch(orc, 3, arrays(Lane, number=[1, 2, 3]))
            >>> world.get(wave[2], Health), world.get(wave[2], Lane)
            (Health(points=6), Lane(number=3))
        """

    def despawn_batch(self, ids: _IdsLike) -> None:
        """Destroy many entities. Dead ids are ignored."""

    def get_batch(self, ids: _IdsLike, type: type[_T]) -> Columns[_T]:
        """Return a component's fields as read-only arrays, in the order of `ids`."""

    def set_batch(self, ids: _IdsLike, /, *components: object) -> None:
        """Add or replace components on many entities; `arrays(T, ...)` writes the fields named."""

    def remove_batch(self, ids: _IdsLike, /, *types: type) -> None:
        """Remove components and tags from many entities."""

    def relate_batch(
        self,
        sources: _Id | _IdsLike,
        relation: type[Relation] | Relation | Arrays,
        targets: _Id | _IdsLike,
        /,
    ) -> None:
        """Call `relate` for each source and its target, in order, or refuse the whole batch.

        One id on either side goes to every row. `relation` is a class, a value for all the edges,
        or `arrays()` with a value for each.

        Examples:
            >>> from ecsreact import ChildOf, World
            >>> world = World()
            >>> fleet, ships = world.spawn(), world.spawn_batch(3)
            >>> world.relate_batch(ships, ChildOf, fleet)
            >>> world.sources(ChildOf, fleet) == ships.tolist()
            True
        """

    def unrelate_batch(
        self, sources: _Id | _IdsLike, relation: type[Relation], targets: _Id | _IdsLike = ..., /
    ) -> None:
        """Call `unrelate` for each source and its target, in order, or refuse the whole batch.

        One id on either side goes to every row. Without targets, the sources lose all their edges
        of the relation.
        """

    def edges(
        self,
        relation: type[_R],
        /,
        *,
        sources: _Id | _IdsLike | None = None,
        targets: _Id | _IdsLike | None = None,
    ) -> Edges[_R]:
        """Copy a relation's edges into arrays: all, or those from `sources` and to `targets`.

        They are listed by the sources given, or else by the targets given, or else by source in
        ascending order, and each id's in link order.
        """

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
        self,
        classes: Sequence[type | None],
        query: Query[*tuple[Any, ...]] | None,
        existing: bool,
        has_ranks: bool,
    ) -> SubscriptionGroup: ...
    def _after_tick(self, callback: Callable[[], object]) -> int: ...
    def _check_own(self, query: Query[*tuple[Any, ...]]) -> None: ...
    def _close_observer(self, id: int) -> None: ...
    def _exclusively(self, work: Callable[[], _T]) -> _T: ...
    def _ecs_look(self) -> None: ...
    def _copy_storage(
        self, watchers: Sequence[object], first: Callable[[], _T]
    ) -> tuple[StorageCopy, _T]: ...
    def _restore(
        self, past: StorageCopy, first: Callable[[], object], last: Callable[[], object] | None
    ) -> None: ...
    def _ecs_types(self) -> list[tuple[type, bool]]: ...
    def _tables(self) -> tuple[_Ids, list[tuple[tuple[type, ...], _Ids]]]: ...
    def _values(self, cls: type) -> dict[str, NDArray[Any]]: ...
    def _edges(self, relation: type) -> tuple[_Ids, _Ids, dict[str, Any]]: ...
    def _load(
        self,
        tick: int,
        spare: _Ids,
        tables: Sequence[tuple[Sequence[type], _Ids]],
        values: dict[type, object],
        edges: Sequence[tuple[object, _Ids, _Ids]],
    ) -> None: ...
    def _ecs_dead_ids(self, count: int) -> _Ids: ...
    def _ecs_is_in_callback(self) -> bool: ...
    def _update(
        self, prepare: Callable[[], tuple[object, IdMap, bool]], accept: Callable[[], object]
    ) -> None: ...

def add_fast_methods(cls: type[WorldBase]) -> None:
    """Put the most used methods on the class itself, where the interpreter calls them fastest."""

def note_fork() -> None:
    """Tell the core, in the child of a fork, that every other thread is gone."""

@final
class Commands:
    """A buffer of changes, filled from any thread and applied in order. Made by `World.commands`.

    A `with` block applies it at the end, or discards it on an exception.

    Examples:
        >>> from ecsreact import Component, World
        >>> class Health(Component):
        ...     points: int
        >>> world = World()
        >>> with world.commands() as commands:
        ...     hero = commands.spawn(Health(10))
        ...     hero in world
        False
        >>> world.get(hero, Health).points
        10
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

    def relate(self, entity: _Id, relation: type[Relation] | Relation, target: _Id, /) -> None:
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
    ) -> None:
        ...

        # --- Queries ---

    def _clone(self, entity: _Id, gone: Iterable[int], /, *overrides: object) -> Entity: ...
    def _emit(self, event: Event) -> None: ...

@final
class Query(Generic[*_Ts]):
    """An immutable, always current description of some entities, made by `World.query`.

    Iterating gives `(entity, *components)` with live handles. The world may change meanwhile:
    the loop visits, once each, the entities that matched at its start and still do at their turn.

    Examples:
        >>> from ecsreact import Component, World, col
        >>> class Health(Component):
        ...     points: int
        >>> world = World()
        >>> hero = world.spawn(Health(10))
        >>> rat = world.spawn(Health(1))
        >>> for entity, health in world.query(Health):
        ...     health.points -= 1
        >>> fallen = world.query(Health).where(col(Health).points <= 0)
        >>> rat in fallen, hero in fallen
        (True, False)
    """

    def having(self, /, *types: type) -> Self:
        """Return a query that also requires all of these components and tags."""

    def without(self, /, *types: type) -> Self:
        """Return a query that leaves out entities with any of these components and tags."""

    def any_of(self, /, *types: type) -> Self:
        """Return a query that also requires at least one of these components and tags."""

    def including(self, /, *types: type[Tag]) -> Self:
        """Return a query that also sees entities hidden by `Disabled` or `Abstract`."""

    def related(self, relation: type[Relation], target: _Id = ..., /) -> Self:
        """Return a query that also requires an edge of this relation, to `target` if given."""

    def where(self, /, *conditions: Condition) -> Self:
        """Return a query that also requires conditions such as `col(Health).current <= 0`."""
    @overload
    def optional(self, a: type[_A], /) -> Query[*_Ts, _A | None]:
        """Return a query whose rows also hold these components, or `None` where absent."""
    @overload
    def optional(self, a: type[_A], b: type[_B], /) -> Query[*_Ts, _A | None, _B | None]:
        """Return a query whose rows also hold these components, or `None` where absent."""
    @overload
    def optional(
        self, a: type[_A], b: type[_B], c: type[_C], /
    ) -> Query[*_Ts, _A | None, _B | None, _C | None]:
        """Return a query whose rows also hold these components, or `None` where absent."""
    @overload
    def optional(
        self, a: type[_A], b: type[_B], c: type[_C], d: type[_D], /
    ) -> Query[*_Ts, _A | None, _B | None, _C | None, _D | None]:
        """Return a query whose rows also hold these components, or `None` where absent."""
    @overload
    def optional(self, /, *types: type) -> Query[*tuple[Any, ...]]:
        """Return a query whose rows also hold these components. Past four, rows are untyped."""
    @overload
    def columns(
        self: Query[()], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids], None]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A]], None]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A], Columns[_B]], None]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A], Columns[_B], Columns[_C]], None]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C, _D], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D]], None
    ]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C, _D, _E], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D], Columns[_E]], None
    ]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C, _D, _E, _F], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D], Columns[_E], Columns[_F]],
        None,
    ]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C, _D, _E, _F, _G], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[
            _Ids,
            Columns[_A],
            Columns[_B],
            Columns[_C],
            Columns[_D],
            Columns[_E],
            Columns[_F],
            Columns[_G],
        ],
        None,
    ]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    @overload
    def columns(
        self: Query[_A, _B, _C, _D, _E, _F, _G, _H], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[
            _Ids,
            Columns[_A],
            Columns[_B],
            Columns[_C],
            Columns[_D],
            Columns[_E],
            Columns[_F],
            Columns[_G],
            Columns[_H],
        ],
        None,
    ]:
        """Open `(ids, *columns)`, a NumPy working copy that is written back when the block ends.

        `write=` names the types to write back; the others are read-only, which is faster.
        """
    def run(self, kernel: Kernel[..., Any], /, *args: object, **kwargs: object) -> None:
        """Run a `@kernel` on each matching entity. The arguments go to its other parameters."""

    def entities(self) -> _Ids:
        """Return the ids of the matching entities, in row order."""

    def among(self, ids: _IdsLike | Collection[_Id] | Collected[*tuple[Any, ...]]) -> Rows[*_Ts]:
        """Return the rows of those of these ids that match, in this order.

        The ids are copied. One that is dead is skipped, and one that is repeated counts once, at
        its first place. A collector's result stands for the ids that entered or changed.
        """

    def shuffled(self, rng: np.random.Generator | Random) -> Rows[*_Ts]:
        """Return all rows, in an order that is drawn anew from `rng` at each use."""

    def by_depth(self, relation: type[Relation], /) -> Rows[*_Ts]:
        """Return all rows, each after every entity that it reaches by this acyclic relation.

        With `ChildOf`, parents come before their children. Rows of one depth stay in row order.
        """

    def single(self) -> tuple[Entity, *_Ts]:
        """Return the only row. Raises `LookupError` if there are none or several."""

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return arrays for a data frame, under names such as `entity` and `Position.x`."""

    def to_arrow(self) -> pyarrow.Table:
        """Return a `pyarrow.Table` with the names of `to_dict()`. It needs the `arrow` extra.

        The fields of an `optional` component are null where an entity lacks it.
        """

    def _index(
        self,
        named: Sequence[tuple[type, int]],
        key_function: Callable[[Any], object] | None,
        summed: tuple[type, int] | None,
        compares_bits: bool,
    ) -> Index[Any]: ...
    def _space(
        self,
        fields: Sequence[tuple[type, int]],
        cell: float,
        wrap: Sequence[float] | None,
        description: str,
    ) -> Space: ...
    def _observe(
        self,
        named: tuple[str, type | None],
        callback: object,
        entity: _Id | None,
        user_data: object,
        existing: bool,
    ) -> Observer: ...
    def _row(self, entity: _Id) -> tuple[Any, ...]: ...
    def _key_of_run(self, arguments: tuple[object, ...]) -> object: ...
    def _selected(self) -> dict[type, bool]: ...
    def _world(self) -> WorldBase: ...
    def _calls(self) -> list[tuple[str, list[object]]]: ...
    @classmethod
    def _rebuilt(cls, *parts: object) -> Query[*tuple[Any, ...]]: ...
    @classmethod
    def _rebuilt_condition(cls, *parts: object) -> Condition: ...
    def _repr_html_(self) -> str: ...
    def __iter__(self) -> Iterator[tuple[Entity, *_Ts]]: ...
    def __len__(self) -> int: ...
    def __contains__(self, entity: object, /) -> bool: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

@final
class Rows(Generic[*_Ts]):
    """Rows of a query in an order of their own. Made by `among`, `shuffled` and `by_depth`.

    Like a query it is always current, so it may be kept. Watchers do not take it.

    Examples:
        >>> from ecsreact import Component, World
        >>> class Health(Component):
        ...     points: int
        >>> world = World()
        >>> rat, orc, hero = (world.spawn(Health(points)) for points in (1, 5, 10))
        >>> struck = world.query(Health).among([hero, rat])
        >>> [health.points for entity, health in struck]
        [10, 1]
        >>> world.despawn(rat)
        >>> len(struck)
        1
    """

    @overload
    def columns(
        self: Rows[()], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids], None]:
        """Like `Query.columns`, over these rows and in their order."""
    @overload
    def columns(
        self: Rows[_A], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A]], None]:
        """Like `Query.columns`, over these rows and in their order."""
    @overload
    def columns(
        self: Rows[_A, _B], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A], Columns[_B]], None]:
        """Like `Query.columns`, over these rows and in their order."""
    @overload
    def columns(
        self: Rows[_A, _B, _C], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A], Columns[_B], Columns[_C]], None]:
        """Like `Query.columns`, over these rows and in their order."""
    @overload
    def columns(
        self: Rows[_A, _B, _C, _D], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D]], None
    ]:
        """Like `Query.columns`, over these rows and in their order."""
    @overload
    def columns(
        self: Rows[_A, _B, _C, _D, _E], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D], Columns[_E]], None
    ]:
        """Like `Query.columns`, over these rows and in their order."""
    @overload
    def columns(
        self: Rows[_A, _B, _C, _D, _E, _F], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D], Columns[_E], Columns[_F]],
        None,
    ]:
        """Like `Query.columns`, over these rows and in their order."""
    @overload
    def columns(
        self: Rows[_A, _B, _C, _D, _E, _F, _G], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[
            _Ids,
            Columns[_A],
            Columns[_B],
            Columns[_C],
            Columns[_D],
            Columns[_E],
            Columns[_F],
            Columns[_G],
        ],
        None,
    ]:
        """Like `Query.columns`, over these rows and in their order."""
    @overload
    def columns(
        self: Rows[_A, _B, _C, _D, _E, _F, _G, _H], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[
            _Ids,
            Columns[_A],
            Columns[_B],
            Columns[_C],
            Columns[_D],
            Columns[_E],
            Columns[_F],
            Columns[_G],
            Columns[_H],
        ],
        None,
    ]:
        """Like `Query.columns`, over these rows and in their order."""
    def run(self, kernel: Kernel[..., Any], /, *args: object, **kwargs: object) -> None:
        """Like `Query.run`, on these rows and in their order."""

    def entities(self) -> _Ids:
        """Return the ids of these rows, in their order."""

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Like `Query.to_dict`, for these rows and in their order."""

    def to_arrow(self) -> pyarrow.Table:
        """Like `Query.to_arrow`, for these rows and in their order."""

    def __iter__(self) -> Iterator[tuple[Entity, *_Ts]]: ...
    def __len__(self) -> int: ...
    def __contains__(self, entity: object, /) -> bool: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

# --- Watchers ---

@final
class Subscription(Generic[_T_co]):
    """A buffer of the changes that `World.tick` has published. Close it, or use it in `with`.

    Examples:
        >>> from ecsreact import Component, World
        >>> class Health(Component):
        ...     points: int
        >>> world = World()
        >>> hero = world.spawn(Health(10))
        >>> with world.subscribe(Health) as subscription:
        ...     world.set(hero, Health(7))
        ...     world.tick()
        ...     for change in subscription.drain():
        ...         print(change.old, "->", change.value)
        Health(points=10) -> Health(points=7)
    """

    def drain(self, timeout: float | None = None) -> Changes[_T_co]:
        """Return all that was published since the last call, oldest first, from any thread.

        With `timeout`, wait up to that many seconds for something to arrive.
        Raises `ClosedError` once closed, and `SubscriptionOverflowError` past `limit`.
        """

    def close(self) -> None:
        """Stop following and drop the undrained changes. Closing again does nothing."""

    def __aiter__(self) -> AsyncIterator[Changes[_T_co]]:
        """Wait for each drain that has changes, until the subscription is closed."""

    @property
    def _world(self) -> WorldBase: ...
    def _is_quiet(self) -> bool: ...
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

@final
class SubscriptionGroup:
    """Coalescing subscriptions that are drained together."""

    held: tuple[int, list[Changes[Any] | None]] | None
    """What `hold` drained. Set it to `None` once that has been handed on."""

    def drain(self) -> tuple[int, list[Changes[Any] | None]]:
        """Return the tick that the changes lead up to, and each subscription's, or `None`."""

    def hold(self) -> tuple[int, list[Changes[Any] | None]] | None:
        """Return `held`, after draining into it if it was `None` and there is a change."""

    def put_back(self) -> None:
        """Return what is held to the subscriptions, where it coalesces with later changes."""

    @staticmethod
    def ranks(changes: Changes[Any]) -> _Ids:
        """Return the ranks of a relation's changes, if the scope has ranks."""

    def mark_layout(self) -> _Ids:
        """Start to note how the tables' rows and the spare ids change. Return the spare ids."""

    def layout_patches(
        self,
    ) -> tuple[_Patch | None, list[tuple[int, tuple[type, ...], _Patch]]] | None:
        """Return a patch to the spare ids and to each table that changed since the last call.

        Return `None` if the layout must be marked anew, as after a restore.
        """

    def is_quiet(self) -> bool:
        """Say whether a drain is sure to find nothing, and raise nothing."""

    def wait(self, seconds: float) -> None:
        """Wait while it is quiet, for `seconds` at most. It may return sooner."""

    def close(self) -> None:
        """Close every subscription."""

@final
class Changes(Generic[_T_co]):
    """The result of a drain: a sequence of `Change`, and the same data as read-only arrays.

    Examples:
        >>> from ecsreact import ChangeKind, Component, World
        >>> class Health(Component):
        ...     points: int
        >>> world = World()
        >>> subscription = world.subscribe(Health)
        >>> ids = world.spawn_batch(3, Health(10))
        >>> world.tick()
        >>> changes = subscription.drain()
        >>> changes[0].value
        Health(points=10)
        >>> changes.of(ChangeKind.COMPONENT_ADDED).values.points.tolist()
        [10, 10, 10]
    """

    @property
    def entities(self) -> _Ids:
        """The entity of each change."""

    @property
    def kinds(self) -> NDArray[np.uint8]:
        """The `ChangeKind` of each change."""

    @property
    def ticks(self) -> NDArray[np.int64]:
        """The tick in which each change was made."""

    @property
    def related(self) -> _Ids:
        """The other entity of each change, or 0 where there is none."""

    @property
    def values(self) -> Columns[_T_co]:
        """The new values, one array for each field, with zero or `None` in blank cells."""

    @property
    def old(self) -> Columns[_T_co]:
        """The previous values, one array for each field, with zero or `None` in blank cells."""

    def of(self, /, *kinds: ChangeKind) -> Self:
        """Return the changes of these kinds, in order."""

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return arrays for a data frame, under names such as `entity`, `kind` and `value.x`."""

    def to_arrow(self) -> pyarrow.Table:
        """Return a `pyarrow.Table` with the names of `to_dict()`. It needs the `arrow` extra.

        Blank cells are nulls, and `kind` holds names.
        """

    def count(self, value: object, /) -> int:
        """Return how many of the changes equal `value`."""

    def index(self, value: object, start: int = 0, stop: int = ..., /) -> int:
        """Return the position of the first equal change. Raises `ValueError` if there is none."""

    def _repr_html_(self) -> str: ...
    def __len__(self) -> int: ...
    # The overlap is meant: the changes of a tag never carry values, though a tag is an object.
    @overload
    def __iter__(self: Changes[_Valueless]) -> Iterator[_Structural]: ...  # type: ignore[overload-overlap]
    @overload
    def __iter__(self: Changes[_R]) -> Iterator[_OfEdge[_R]]: ...  # type: ignore[overload-overlap]
    @overload
    def __iter__(self) -> Iterator[_OfComponent[_T_co]]: ...
    @overload
    def __getitem__(self, index: slice, /) -> Self: ...
    @overload
    def __getitem__(self: Changes[_Valueless], index: SupportsIndex, /) -> _Structural: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self: Changes[_R], index: SupportsIndex, /) -> _OfEdge[_R]: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: SupportsIndex, /) -> _OfComponent[_T_co]: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

@final
class Observer(_ClosesOnExit):
    """A registered callback. It stays until it is closed, whether or not this object is kept.

    Examples:
        >>> from ecsreact import Component, OnAdd, World
        >>> class Health(Component):
        ...     points: int
        >>> world = World()
        >>> observer = world.observe(OnAdd, Health, lambda event: print(event.value))
        >>> hero = world.spawn(Health(10))
        Health(points=10)
        >>> observer.close()
        >>> rat = world.spawn(Health(1))
    """

    def enable(self) -> None:
        """Call the callback again from now on. Events in between are not made up for."""

    def disable(self) -> None:
        """Stop calling the callback until `enable()`."""

    def close(self) -> None:
        """Stop calling the callback for good. Closing again does nothing."""

    @property
    def _id(self) -> int: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the callback itself, so that a function decorated with `World.on` stays usable."""

@final
class Collector(_ClosesOnExit, Generic[*_Ts]):
    """Gathers the entities that entered a query, left it or changed. Made by `World.collector`.

    Examples:
        >>> from ecsreact import Component, World
        >>> class Health(Component):
        ...     points: int
        >>> world = World()
        >>> collector = world.collector(Health, changed=Health)
        >>> hero = world.spawn(Health(10))
        >>> collector.drain()
        <Collected: 1 entered, 0 changed, 0 exited>
        >>> world.set(hero, Health(7))
        >>> [health.points for entity, health in collector.drain()]
        [7]
    """

    def drain(self) -> Collected[*_Ts]:
        """Return what has entered, changed and exited since the last call. No tick is needed."""

    def close(self) -> None:
        """Stop gathering. Closing again does nothing."""

    @property
    def _world(self) -> WorldBase: ...
    def _lend(self) -> Collected[*_Ts]: ...
    def _recall_loan(self) -> None: ...
    def _forget_loan(self) -> None: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

@final
class Collected(Generic[*_Ts]):
    """One drain of a collector. Iterating gives the rows that entered or changed, and still match.

    Its length counts those that entered or changed. It is true if any exited, too.
    """

    @property
    def entered(self) -> _Ids:
        """The ids that match now and did not at the last drain."""

    @property
    def changed(self) -> _Ids:
        """The ids that matched then and now, and whose `changed` types were written in between."""

    @property
    def exited(self) -> _Ids:
        """The ids that matched at the last drain and no longer do, the despawned too."""

    @overload
    def columns(
        self: Collected[()], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids], None]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A]], None]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A], Columns[_B]], None]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C], *, write: _Types | None = None
    ) -> AbstractContextManager[tuple[_Ids, Columns[_A], Columns[_B], Columns[_C]], None]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C, _D], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D]], None
    ]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C, _D, _E], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D], Columns[_E]], None
    ]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C, _D, _E, _F], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[_Ids, Columns[_A], Columns[_B], Columns[_C], Columns[_D], Columns[_E], Columns[_F]],
        None,
    ]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C, _D, _E, _F, _G], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[
            _Ids,
            Columns[_A],
            Columns[_B],
            Columns[_C],
            Columns[_D],
            Columns[_E],
            Columns[_F],
            Columns[_G],
        ],
        None,
    ]:
        """Like `Query.columns`, over the entities that entered or changed."""
    @overload
    def columns(
        self: Collected[_A, _B, _C, _D, _E, _F, _G, _H], *, write: _Types | None = None
    ) -> AbstractContextManager[
        tuple[
            _Ids,
            Columns[_A],
            Columns[_B],
            Columns[_C],
            Columns[_D],
            Columns[_E],
            Columns[_F],
            Columns[_G],
            Columns[_H],
        ],
        None,
    ]:
        """Like `Query.columns`, over the entities that entered or changed."""
    def run(self, kernel: Kernel[..., Any], /, *args: object, **kwargs: object) -> None:
        """Like `Query.run`, over the entities that entered or changed."""

    def __iter__(self) -> Iterator[tuple[Entity, *_Ts]]: ...
    def __len__(self) -> int: ...
    def __bool__(self) -> bool: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

@final
class Index(_ClosesOnExit, Generic[_K]):
    """Finds, counts and sums entities by a key, correctly at every lookup. Made by `World.index`.

    Examples:
        >>> from ecsreact import Component, World, col
        >>> class Name(Component):
        ...     text: str
        >>> world = World()
        >>> by_name = world.index(col(Name).text)
        >>> hero = world.spawn(Name("Ada"))
        >>> by_name.one("Ada") == hero
        True
        >>> by_name["Grace"]
        []
    """

    def __getitem__(self, key: _K, /) -> list[Entity]:
        """Return a new list of the entities with this key, ascending, empty if there are none."""

    def one(self, key: _K) -> Entity:
        """Return the only entity with this key. Raises `LookupError` for none or several."""

    def count(self, key: _K) -> int:
        """Return how many entities have this key, 0 if there are none. It makes no list."""

    def sum(self, key: _K) -> Any:
        """Return the sum of the `sum=` field over the entities with this key, 0 for none.

        Integers and bools give an exact `int`. Floats give what `math.fsum` does; where that
        raises, the sum is NaN for infinities of both signs, and infinite if it is too large.

        Examples:
            >>> from ecsreact import Component, World, col
            >>> class Item(Component):
            ...     owner: str
            ...     weight: float
            >>> world = World()
            >>> load = world.index(col(Item).owner, sum=col(Item).weight)
            >>> ids = world.spawn_batch(10, Item("Ada", 0.1))
            >>> load.count("Ada"), load.sum("Ada"), load.sum("Grace")
            (10, 1.0, 0.0)
            >>> {name: column.tolist() for name, column in load.to_dict().items()}
            {'Item.owner': ['Ada'], 'count': [10], 'sum': [1.0]}
        """

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return arrays for a data frame, with a row for each key, ascending.

        Each key field has a column, such as `Item.owner`, and a key function has `key`. Then come
        `count`, and `sum` if there is one. Keys with no order come in that of their lowest ids.
        """

    def to_arrow(self) -> pyarrow.Table:
        """Return a `pyarrow.Table` with the names of `to_dict()`. It needs the `arrow` extra."""

    def close(self) -> None:
        """Stop following the world. Closing again does nothing."""

    def _fields(self) -> tuple[list[tuple[Schema, int]], tuple[Schema, int] | None]: ...
    def _totals(self, by_lowest_id: bool) -> tuple[list[Any], list[int], list[Any]]: ...
    def __contains__(self, key: object, /) -> bool: ...
    def __iter__(self) -> Iterator[_K]: ...
    def __len__(self) -> int: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

@final
class Space(_ClosesOnExit):
    """Finds entities by position, and is correct at every lookup. Made by `World.space`.

    A place is a point, or any entity that has the space's fields, which is then left out of the
    result. A position that is NaN or infinite is in no result.

    Examples:
        >>> from ecsreact import Component, Vec2, World, col
        >>> class Body(Component):
        ...     pos: Vec2
        >>> world = World()
        >>> space = world.space(col(Body).pos, cell=5)
        >>> hero = world.spawn(Body(Vec2(0, 0)))
        >>> orc = world.spawn(Body(Vec2(3, 4)))
        >>> space.near(hero, 5) == [orc]
        True
        >>> world.get(orc, Body).pos += (10, 0)
        >>> space.near(hero, 5)
        []
        >>> space.offset(hero, orc)
        Vec2(13.0, 4.0)
    """

    def near(self, place: _Place, r: _Real) -> list[Entity]:
        """Return the entities at a distance of `r` or less, ascending."""

    def within(self, low: _Point, high: _Point) -> list[Entity]:
        """Return the entities in a box, edges included, ascending.

        With `wrap=`, a box whose corners lie outside the space crosses the seam.
        """

    def at(self, point: _Point) -> list[Entity]:
        """Return the entities at exactly this point, ascending."""

    def nearest(self, place: _Place, k: SupportsIndex = 1) -> list[Entity]:
        """Return the `k` nearest entities, nearest first; of equals, the lower id first."""

    def offset(self, a: _Place, b: _Place) -> Any:
        """Return the shortest vector from `a` to `b`.

        It is an `IVec2` or an `IVec3` if the fields, the points given and `wrap=` are all
        integers, and otherwise a `Vec2` or a `Vec3`.
        """

    def pairs(self, r: _Real, other: Space | None = None) -> _Ids:
        """Return the pairs at a distance of `r` or less, as a sorted `(n, 2)` array of ids.

        Each pair comes once, with the lower id first. With `other`, each has an entity from here
        and then one from there. An entity is never paired with itself.

        Raises:
            MemoryError: The result is too large for memory.
        """

    def contacts(self, r: _Real, other: Space | None = None) -> Contacts:
        """Follow `pairs(r, other)`, to learn which pairs come within range and which part."""

    def close(self) -> None:
        """Stop following the world. Closing again does nothing."""

    def __contains__(self, entity: object, /) -> bool: ...
    def __len__(self) -> int: ...
    def _world(self) -> WorldBase: ...
    def _geometry(self) -> tuple[tuple[tuple[type, int], ...], bool, bool]: ...
    def _without_conditions(self) -> Space | None: ...

@final
class Contacts(_ClosesOnExit):
    """Reports the pairs that came within range, and those that parted. Made by `Space.contacts`.

    Examples:
        >>> from ecsreact import Component, Vec2, World, col
        >>> class Body(Component):
        ...     pos: Vec2
        >>> world = World()
        >>> touching = world.space(col(Body).pos, cell=5).contacts(5)
        >>> hero = world.spawn(Body(Vec2(0, 0)))
        >>> orc = world.spawn(Body(Vec2(3, 4)))
        >>> touching.drain().began.tolist() == [[hero, orc]]
        True
        >>> world.despawn(orc)
        >>> touching.drain()
        <ContactChanges: 0 began, 1 ended>
    """

    def drain(self) -> ContactChanges:
        """Return the pairs that `began` and `ended`, net since the last drain.

        Each is a sorted, read-only `(n, 2)` array, as from `Space.pairs`. At first, all have begun.
        A pair ends when either entity moves out of range, dies or leaves its space.
        """

    def close(self) -> None:
        """Stop following the pairs. The spaces stay open. Closing again does nothing."""

    @property
    def _world(self) -> WorldBase | None: ...

@final
class ContactChanges:
    """One drain of a `Contacts`. It is true if any pair began or ended."""

    @property
    def began(self) -> _Ids:
        """The pairs that are within range now, and were not at the last drain."""

    @property
    def ended(self) -> _Ids:
        """The pairs that were within range at the last drain, and are not now."""

    def __bool__(self) -> bool: ...

@final
class History(_ClosesOnExit, Generic[_T_co]):
    """Compares a type's values with those that were last balanced. Made by `World.history`.

    Examples:
        >>> from ecsreact import Component, World
        >>> class Health(Component):
        ...     points: int
        >>> world = World()
        >>> history = world.history(Health)
        >>> hero = world.spawn(Health(10))
        >>> first = history.balance(hero)
        >>> world.set(hero, Health(7))
        >>> diff = history.diff(hero)
        >>> diff.old, diff.value
        (Health(points=10), Health(points=7))
    """

    def diff(self, entity: _Id) -> Diff[_T_co]:
        """Compare the entity's value with the one last balanced. This changes nothing."""

    def balance(self, entity: _Id) -> Diff[_T_co]:
        """Return what `diff` would, and accept the current value."""

    def diff_all(self) -> list[Diff[_T_co]]:
        """Return every `Diff` that is a change."""

    def balance_all(self) -> list[Diff[_T_co]]:
        """Return what `diff_all` would, and accept every current value."""

    def close(self) -> None:
        """Forget the balanced values. Closing again does nothing."""

    @property
    def _world(self) -> WorldBase: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

# --- Entity sets ---

@final
class Connection(_ClosesOnExit):
    """A callback of a `ReactiveEntitySet`. It stays until closed, whether or not this is kept."""

    def close(self) -> None:
        """Stop calling the callback. Closing again does nothing."""

@disjoint_base
class SetBase(Generic[_T]):
    """The native part of `ReactiveEntitySet`."""

    def __new__(cls, schema: Schema) -> Self: ...
    def register(self, id: _Id, value: _T) -> None:
        """Add an id with its value. Raises `KeyError` if the id is present."""

    def unregister(self, id: _Id) -> None:
        """Remove an id. If it is absent, nothing happens."""

    def clear(self) -> None:
        """Remove every id, the last in dense order first."""

    @property
    def ids(self) -> _Ids:
        """The ids in dense order, as a read-only array."""

    @property
    def _schema(self) -> Schema: ...
    def _take(self, *key: object) -> tuple[int, _T] | None: ...
    def _connect(
        self, signal: str, id: _Id | None, callback: Callable[..., object]
    ) -> Connection: ...
    def _present_ids(self) -> Iterator[int]: ...
    def _snapshot(self) -> tuple[_Ids, Columns[_T]]: ...
    def _patch(
        self, ids: _Ids, fields: Sequence[tuple[int, NDArray[Any], NDArray[Any]]]
    ) -> None: ...
    def __getitem__(self, key: _Id, /) -> _T: ...
    def __setitem__(self, key: _Id, value: _T, /) -> None: ...
    def __delitem__(self, key: _Id, /) -> None: ...
    def __contains__(self, key: object, /) -> bool: ...
    def __len__(self) -> int: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

# --- What the Python half declares types and reaches columns with ---

FIELD_KINDS: dict[str, str]
"""The name of the NumPy dtype for each way in which a field can be stored."""

@final
class Schema:
    """What the core knows of a class."""

    def __new__(cls, layout: Layout) -> Self: ...
    @property
    def layout(self) -> Layout: ...
    def coerce(self, index: int, value: object) -> Any:
        """Return a value as the field would hold it, or raise if the field does not take it."""

    def track(self, value: object) -> None:
        """Show an instance to the garbage collector."""

    def track_new_instances(self) -> None:
        """Show each instance made from now on to the garbage collector."""

    def seal(self, value: _T) -> _T:
        """Return a read-only copy of an instance."""

    def check(self, index: int, values: NDArray[Any]) -> None:
        """Refuse an array, of the field's own type, that holds a value the field does not take."""

# Declaring `__getattribute__` or `__setattr__` here would make checkers accept a misspelt field.
@disjoint_base
class Instance:
    """The native base of components and events: detached values, or a live handle."""

    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __copy__(self) -> Self:
        """Return a detached copy."""

@final
class Block:
    """The working copy behind `Query.columns`."""

    def __enter__(self) -> tuple[Any, ...]: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
    def check_open(self, key: tuple[int, int]) -> None:
        """Raise `ClosedError` unless the block that `key` came from is still open."""

    def column(self, key: tuple[int, int], field: int) -> NDArray[Any]:
        """Return a new array of one field's starting values."""

def add_field(cls: type[Instance], name: str) -> None:
    """Give the class a descriptor for one field."""

def adopt_layout(cls: type, base: type, metaclass: type) -> None:
    """Give a class that has no instances yet the layout of `base`, and another metaclass."""

def set_allocator(cls: type) -> None:
    """Make instances of the class usable even when they are allocated without `__new__`."""

def use_python_constructor(cls: type) -> None:
    """Make calls of the class go through `__new__` and `__init__`."""

def is_handle(value: object) -> bool:
    """Whether a value is a world, or a live reference into a world or an entity set."""

def with_other_attribute_count(instances: list[Any], count: int) -> list[Any]:
    """Return the instances of a plain class that may not have exactly that many attributes."""

def as_id_array(ids: object) -> _Ids: ...
def recorded_changes(schema: Schema, runs: list[Any]) -> Changes[Any]: ...
def kernel_functions() -> list[tuple[str, int]]: ...
def run_pass(
    rows: object, classes: tuple[type, ...], work: Callable[[int, Any], object], arguments: object
) -> None: ...
def run_in_world(
    rows: object,
    classes: tuple[type, ...],
    spaces: Sequence[object],
    work: Callable[[int, Any], bool],
    arguments: object,
) -> None: ...
def run_in_parallel(
    rows: object,
    own: tuple[type, ...],
    seen: tuple[tuple[type, ...], Sequence[object]] | None,
    threads: int | None,
    work: Callable[[int, Any], bool],
    arguments: object,
) -> None: ...
def can_hold(bytes: int) -> bool:
    """Tell whether that much memory is free."""

# --- What checkpoints and replicas are built on ---

@final
class StorageCopy:
    """A copy of a world's storage, and of what some of its watchers have waiting."""

@final
class IdMap:
    """Pairs a source's ids with a replica's own, and knows which types and edges they were sent."""

    def __new__(cls) -> Self: ...
    def copy(self) -> IdMap:
        """Return a copy, which shares its memory until either changes."""

    def sources(self) -> _Ids:
        """Return the source ids that have a partner, in ascending order."""

    def local(self, sources: _IdsLike) -> _Ids:
        """Return the local id of each source id, or 0."""

    def partner(self, entity: _Id, is_local: bool) -> Entity | None:
        """Return the partner of a source id, or with `is_local` of a local one."""

    def reserve(self, world: WorldBase, sources: _IdsLike) -> _Ids:
        """Pair each source id with a new id, for an update to bring to life, and return those.

        Raises `FormatError` at a known or repeated source id. `release` then undoes the others.
        """

    def release(self, world: WorldBase, sources: _IdsLike) -> None:
        """Undo `reserve` for those of the source ids whose partners have not come to life."""

    def discard(self, sources: _IdsLike) -> None:
        """Forget the pairs of these source ids."""

    def discard_dead(self, world: WorldBase, sources: _IdsLike) -> None:
        """Forget the pairs of those of the source ids whose partners are not alive."""

@final
class ReentrantLock:
    """Like `threading.RLock` in a `with` statement, but a wait that can never end raises.

    That is a wait in a cycle of threads, across these locks and the gates of worlds and entity
    sets, or for a thread that was lost in a fork or stopped at exit.
    """

    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...

_Integer: TypeAlias = int | np.integer[Any]

@type_check_only
class _Items(Protocol[_T_co]):
    # Wider than `Sequence`, which pygame's vectors and NumPy's arrays are not.
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> _T_co: ...

@type_check_only
class _Vector:
    __array_priority__: ClassVar[float]
    def __neg__(self) -> Self: ...
    def __bool__(self) -> bool: ...
    def __lt__(self, other: Never, /) -> Never: ...
    def __le__(self, other: Never, /) -> Never: ...
    def __gt__(self, other: Never, /) -> Never: ...
    def __ge__(self, other: Never, /) -> Never: ...

@type_check_only
class _FloatVector(_Vector):
    @overload
    def __add__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __add__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __radd__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __radd__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __sub__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __sub__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __rsub__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __rsub__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __mul__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __mul__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __rmul__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __rmul__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __truediv__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __truediv__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __rtruediv__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __rtruediv__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __floordiv__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __floordiv__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __rfloordiv__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __rfloordiv__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __mod__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __mod__(self, other: _Real | _Items[_Real], /) -> Self: ...
    @overload
    def __rmod__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __rmod__(self, other: _Real | _Items[_Real], /) -> Self: ...

# The parameter is the float class with as many axes.
@type_check_only
class _IntVector(_Vector, Generic[_T_co]):
    @overload
    def __add__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __add__(self, other: _Integer | _Items[_Integer], /) -> Self: ...
    @overload
    def __add__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __radd__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __radd__(self, other: _Integer | _Items[_Integer], /) -> Self: ...
    @overload
    def __radd__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __sub__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __sub__(self, other: _Integer | _Items[_Integer], /) -> Self: ...
    @overload
    def __sub__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __rsub__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __rsub__(self, other: _Integer | _Items[_Integer], /) -> Self: ...
    @overload
    def __rsub__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __mul__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __mul__(self, other: _Integer | _Items[_Integer], /) -> Self: ...
    @overload
    def __mul__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __rmul__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __rmul__(self, other: _Integer | _Items[_Integer], /) -> Self: ...
    @overload
    def __rmul__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __truediv__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __truediv__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __rtruediv__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __rtruediv__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __floordiv__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __floordiv__(self, other: _Integer | _Items[_Integer], /) -> Self: ...
    @overload
    def __floordiv__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __rfloordiv__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __rfloordiv__(self, other: _Integer | _Items[_Integer], /) -> Self: ...
    @overload
    def __rfloordiv__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __mod__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __mod__(self, other: _Integer | _Items[_Integer], /) -> Self: ...
    @overload
    def __mod__(self, other: _Real | _Items[_Real], /) -> _T_co: ...
    @overload
    def __rmod__(self, other: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __rmod__(self, other: _Integer | _Items[_Integer], /) -> Self: ...
    @overload
    def __rmod__(self, other: _Real | _Items[_Real], /) -> _T_co: ...

@final
class Vec2(_FloatVector, tuple[float, float]):  # type: ignore[misc]
    """An immutable vector of two floats, which is also a tuple.

    `+ - * / // %` work item by item, with a number or a sequence of two on either side. A zero
    vector is false, and `<` raises `TypeError`. Make one from two numbers or from one sequence;
    `Vec2()` is zero.

    >>> from ecsreact import Vec2
    >>> Vec2(1, 2) + Vec2(4, 0) * 0.5
    Vec2(3.0, 2.0)
    """

    __match_args__ = ("x", "y")
    @overload
    def __new__(cls, x: _Real, y: _Real) -> Self: ...
    @overload
    def __new__(cls, items: _Items[_Real] | Iterator[_Real] = ..., /) -> Self: ...
    @property
    def x(self) -> float: ...
    @property
    def y(self) -> float: ...
    def length(self) -> float:
        """Return the square root of the sum of the squares of the items."""
    def length_squared(self) -> float:
        """Return the sum of the squares of the items."""
    def distance_to(self, other: _Items[_Real], /) -> float:
        """Return the length of `self - other`."""
    def dot(self, other: _Items[_Real], /) -> float:
        """Return the dot product."""
    def normalized(self) -> Vec2:
        """Return the vector of length 1 in the same direction. Zero stays zero."""
    def replace(self, *, x: _Real = ..., y: _Real = ...) -> Self:
        """Return a vector that has new values on the named axes."""
    def angle(self) -> float:
        """Return the angle from the x axis towards the y axis, in radians from -pi to pi."""
    def rotated(self, radians: _Real) -> Vec2:
        """Return the vector turned by an angle, from the x axis towards the y axis."""

@final
class Vec3(_FloatVector, tuple[float, float, float]):  # type: ignore[misc]
    """An immutable vector of three floats, which is also a tuple. It works as `Vec2` does."""

    __match_args__ = ("x", "y", "z")
    @overload
    def __new__(cls, x: _Real, y: _Real, z: _Real) -> Self: ...
    @overload
    def __new__(cls, items: _Items[_Real] | Iterator[_Real] = ..., /) -> Self: ...
    @property
    def x(self) -> float: ...
    @property
    def y(self) -> float: ...
    @property
    def z(self) -> float: ...
    def length(self) -> float:
        """Return the square root of the sum of the squares of the items."""
    def length_squared(self) -> float:
        """Return the sum of the squares of the items."""
    def distance_to(self, other: _Items[_Real], /) -> float:
        """Return the length of `self - other`."""
    def dot(self, other: _Items[_Real], /) -> float:
        """Return the dot product."""
    def normalized(self) -> Vec3:
        """Return the vector of length 1 in the same direction. Zero stays zero."""
    def replace(self, *, x: _Real = ..., y: _Real = ..., z: _Real = ...) -> Self:
        """Return a vector that has new values on the named axes."""
    def cross(self, other: _Items[_Real], /) -> Vec3:
        """Return the cross product."""

@final
class IVec2(_IntVector[Vec2], tuple[int, int]):  # type: ignore[misc]
    """An immutable vector of two ints, which is also a tuple. It works as `Vec2` does.

    An operation gives a `Vec2` where an `int` would give a float.

    >>> from ecsreact import IVec2
    >>> IVec2(7, 2) // 2, IVec2(7, 2) / 2
    (IVec2(3, 1), Vec2(3.5, 1.0))
    """

    __match_args__ = ("x", "y")
    @overload
    def __new__(cls, x: _Integer, y: _Integer) -> Self: ...
    @overload
    def __new__(cls, items: _Items[_Integer] | Iterator[_Integer] = ..., /) -> Self: ...
    @property
    def x(self) -> int: ...
    @property
    def y(self) -> int: ...
    def length(self) -> float:
        """Return the square root of the sum of the squares of the items."""
    def length_squared(self) -> int:
        """Return the sum of the squares of the items."""
    def distance_to(self, other: _Items[_Real], /) -> float:
        """Return the length of `self - other`."""
    @overload
    def dot(self, other: _Items[_Integer], /) -> int:  # type: ignore[overload-overlap]
        """Return the dot product."""
    @overload
    def dot(self, other: _Items[_Real], /) -> float:
        """Return the dot product."""
    def normalized(self) -> Vec2:
        """Return the vector of length 1 in the same direction. Zero stays zero."""
    def replace(self, *, x: _Integer = ..., y: _Integer = ...) -> Self:
        """Return a vector that has new values on the named axes."""
    def angle(self) -> float:
        """Return the angle from the x axis towards the y axis, in radians from -pi to pi."""
    def rotated(self, radians: _Real) -> Vec2:
        """Return the vector turned by an angle, from the x axis towards the y axis."""

@final
class IVec3(_IntVector[Vec3], tuple[int, int, int]):  # type: ignore[misc]
    """An immutable vector of three ints, which is also a tuple. It works as `IVec2` does."""

    __match_args__ = ("x", "y", "z")
    @overload
    def __new__(cls, x: _Integer, y: _Integer, z: _Integer) -> Self: ...
    @overload
    def __new__(cls, items: _Items[_Integer] | Iterator[_Integer] = ..., /) -> Self: ...
    @property
    def x(self) -> int: ...
    @property
    def y(self) -> int: ...
    @property
    def z(self) -> int: ...
    def length(self) -> float:
        """Return the square root of the sum of the squares of the items."""
    def length_squared(self) -> int:
        """Return the sum of the squares of the items."""
    def distance_to(self, other: _Items[_Real], /) -> float:
        """Return the length of `self - other`."""
    @overload
    def dot(self, other: _Items[_Integer], /) -> int:  # type: ignore[overload-overlap]
        """Return the dot product."""
    @overload
    def dot(self, other: _Items[_Real], /) -> float:
        """Return the dot product."""
    def normalized(self) -> Vec3:
        """Return the vector of length 1 in the same direction. Zero stays zero."""
    def replace(self, *, x: _Integer = ..., y: _Integer = ..., z: _Integer = ...) -> Self:
        """Return a vector that has new values on the named axes."""
    @overload
    def cross(self, other: _Items[_Integer], /) -> IVec3:  # type: ignore[overload-overlap]
        """Return the cross product."""
    @overload
    def cross(self, other: _Items[_Real], /) -> Vec3:
        """Return the cross product."""

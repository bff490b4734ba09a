"""`World`: the core's methods, and those that are written in Python over them."""

import os
import weakref
from collections.abc import Iterable
from typing import Any, Self, TypeVar

from ._checks import as_count
from ._core import Subscription, add_fast_methods, note_fork
from ._errors import EcsTypeError, EcsValueError, shown
from ._inspecting import Inspecting
from ._persistence.saving.codecs import Codec
from ._saving import Saving
from ._schema.bases import Relation, Tag
from ._schema.layout import layout_of
from ._systems.resources import Resources
from ._systems.schedule import Schedule
from ._watching.emitting import Emitting, EventBus
from ._watching.indexing import Indexing
from ._watching.observing import Observing

_T = TypeVar("_T")


class World(Observing, Indexing, Saving, Inspecting, Emitting):
    """A set of entities and their components, which tells its watchers what changed.

    Args:
        reaction_limit: How many calls the callbacks of one call may make, besides ten for each
            entity of that call, before `ReactionLimitError` ends them.
    """

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        # A subclass that is a dataclass never calls `__init__`, and a frozen one takes no
        # assignment. Asking for `vars(world)` would make each later call of a method slower.
        world = super().__new__(cls)
        object.__setattr__(world, "_ecs_schedule", Schedule())
        object.__setattr__(world, "_ecs_events", EventBus())
        object.__setattr__(world, "_ecs_resources", Resources())
        object.__setattr__(world, "_ecs_deltas_applied", weakref.WeakKeyDictionary())
        return world

    def __init__(self, *, reaction_limit: int = 1_000_000) -> None:
        super().__init__()
        self._set_reaction_limit(as_count(reaction_limit, "reaction_limit="))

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
        type = type.type if isinstance(type, Codec) else type
        layout = layout_of(type)
        if isinstance(fields, str) or not isinstance(fields, Iterable | None):
            raise EcsTypeError(f'fields= takes a list of names, as in ["x"], not {shown(fields)}')
        indexes = None if fields is None else [layout.field(n, EcsValueError).index for n in fields]
        return self._follow(type, existing, coalesce, limit, indexes)

    def subscribe_tag(
        self,
        type: type[Tag],
        *,
        existing: bool = False,
        coalesce: bool = False,
        limit: int | None = None,
    ) -> Subscription[Tag]:
        """Follow a tag: `TAG_ADDED` and `TAG_REMOVED`. The options are those of `subscribe`."""
        if layout_of(type).role != "tag":
            raise EcsTypeError(f"{type.__name__} is not a Tag; use subscribe({type.__name__})")
        return self._follow(type, existing, coalesce, limit)

    def subscribe_relation(
        self,
        type: type[Relation],
        *,
        existing: bool = False,
        coalesce: bool = False,
        limit: int | None = None,
    ) -> Subscription[Relation]:
        """Follow `RELATION_LINKED` and `RELATION_UNLINKED`, with the options of `subscribe`."""
        if layout_of(type).role != "relation":
            raise EcsTypeError(f"{type.__name__} is not a Relation; use subscribe({type.__name__})")
        return self._follow(type, existing, coalesce, limit)

    def subscribe_entity_lifecycle(
        self, *, existing: bool = False, coalesce: bool = False, limit: int | None = None
    ) -> Subscription[None]:
        """Follow `ENTITY_CREATED` and `ENTITY_DESTROYED`. The options are those of `subscribe`."""
        return self._follow(None, existing, coalesce, limit)

    def _follow(
        self,
        cls: type | None,
        existing: bool,
        coalesce: bool,
        limit: int | None,
        fields: list[int] | None = None,
    ) -> Subscription[Any]:
        limit = None if limit is None else as_count(limit, "limit=")
        return self._subscribe(cls, bool(existing), bool(coalesce), fields, limit)


add_fast_methods(World)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=note_fork)

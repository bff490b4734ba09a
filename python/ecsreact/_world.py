"""`World`: the core's methods, and those that are written in Python over them."""

from collections.abc import Iterable
from typing import Any, TypeVar

from ._core import Subscription, WorldBase, add_fast_methods
from ._errors import EcsTypeError, EcsValueError, shown
from ._layout import layout_of
from ._numbers import as_count
from ._types import Tag

_T = TypeVar("_T")


class World(WorldBase):
    """A set of entities and their components, which tells its watchers what changed."""

    def __init__(self) -> None:
        super().__init__()

    def subscribe(
        self,
        type: type[_T],
        *,
        existing: bool = False,
        coalesce: bool = False,
        fields: Iterable[str] | None = None,
        limit: int | None = None,
    ) -> Subscription[_T]:
        """Follow the additions, value changes and removals of a component, or of a tag.

        Args:
            existing: Report the whole state as additions at the first tick.
            coalesce: Keep only each entity's net change since the last drain.
            fields: Drop value changes that touch none of these fields.
            limit: Past this many undrained changes, close and make `drain()` raise
                `SubscriptionOverflowError`.
        """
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

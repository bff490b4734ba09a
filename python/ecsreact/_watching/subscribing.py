"""Checks the arguments of `World.subscribe` and its variants, and has the core subscribe."""

from collections.abc import Iterable
from typing import Any, Literal

from .._checks import as_count
from .._core import Subscription, WorldBase
from .._errors import EcsTypeError, EcsValueError, shown
from .._schema.layout import layout_of


def subscribe(
    world: WorldBase,
    cls: type | None,
    existing: bool,
    coalesce: bool,
    limit: int | None,
    fields: list[int] | None = None,
) -> Subscription[Any]:
    """Follow a type or, if `cls` is `None`, the creation and destruction of entities."""
    if limit is not None:
        limit = as_count(limit, "limit=")
    return world._subscribe(cls, bool(existing), bool(coalesce), fields, limit)


def field_indexes(cls: type, names: Iterable[str] | None) -> list[int] | None:
    """The places in the class of the fields that `fields=` names, or `None` for all of them."""
    layout = layout_of(cls)
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise EcsTypeError(f'fields= takes a list of names, as in ["x"], not {shown(names)}')
    indexes: list[int] = []
    for name in names:
        vector = layout.vector(name)
        indexes += vector.axes if vector else [layout.field(name, EcsValueError).index]
    return indexes


def check_role(cls: type, role: Literal["tag", "relation"]) -> None:
    """Refuse a class that `subscribe_tag` or `subscribe_relation` is not for."""
    if layout_of(cls).role != role:
        raise EcsTypeError(
            f"{cls.__name__} is not a {role.capitalize()}; use subscribe({cls.__name__})"
        )

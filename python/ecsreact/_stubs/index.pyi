"""Indexes."""

from collections.abc import Iterator
from types import GenericAlias
from typing import Any, Generic, TypeVar, final

from .._schema.kinds import Entity
from .closing import _ClosesOnExit

_K = TypeVar("_K")

@final
class Index(_ClosesOnExit, Generic[_K]):
    """Finds entities by a key, and is correct at every lookup. Made by `World.index`."""

    def __getitem__(self, key: _K, /) -> list[Entity]:
        """Return a new list of the entities with this key, empty if there are none."""

    def one(self, key: _K) -> Entity:
        """Return the only entity with this key. Raises `LookupError` for none or several."""

    def close(self) -> None:
        """Stop following the world. Closing again does nothing."""

    def __contains__(self, key: object, /) -> bool: ...
    def __iter__(self) -> Iterator[_K]: ...
    def __len__(self) -> int: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...

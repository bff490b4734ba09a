"""The native classes behind checkpoints and replicas."""

from typing import Self, final

from .._schema.kinds import Entity
from .ids import _Id, _Ids, _IdsLike
from .world import WorldBase

@final
class StorageCopy:
    """A copy of a world's storage."""

@final
class IdMap:
    """Pairs a source's ids with a replica's own."""

    def __new__(cls) -> Self: ...
    def local(self, sources: _IdsLike) -> _Ids:
        """Return the local id of each source id, or 0."""

    def partner(self, entity: _Id, is_local: bool) -> Entity | None:
        """Return the partner of a source id, or with `is_local` of a local one."""

    def reserve(self, world: WorldBase, sources: _IdsLike) -> _Ids:
        """Pair each source id with a new id. Raises `FormatError` at a known or repeated one."""

    def release(self, world: WorldBase, sources: _IdsLike) -> None:
        """Undo `reserve` for those of the source ids whose partners have not come to life."""

    def discard(self, sources: _IdsLike) -> None:
        """Forget the pairs of these source ids."""

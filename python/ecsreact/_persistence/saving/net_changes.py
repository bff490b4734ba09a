"""Gathers the net change of a world, column by column, for a stream or a journal."""

from typing import Any

from ..._core import Changes, WorldBase
from ..._data.columns import Columns
from ..._schema.bases import ChangeKind
from ..formats import records
from ..formats.column_bytes import as_bytes
from .snapshots import Selection

_GONE = {
    "component": ChangeKind.COMPONENT_REMOVED,
    "tag": ChangeKind.TAG_REMOVED,
    "relation": ChangeKind.RELATION_UNLINKED,
}


def _split(changes: Changes[Any], gone: ChangeKind) -> tuple[Changes[Any], Changes[Any]]:
    """The removals, and the rest."""
    if not (removed := changes.of(gone)):
        return removed, changes
    return removed, changes.of(*(kind for kind in ChangeKind if kind is not gone))


def _ids(changes: Changes[Any], name: str = "entities") -> memoryview:
    return as_bytes(getattr(changes, name)) if changes else records.NOTHING


class Gatherer:
    """At first it holds the whole state, and after that each tick's changes, coalesced.

    With `has_ranks`, each edge comes with its rank, and a new rank is a change.
    """

    def __init__(
        self, world: WorldBase, selection: Selection, query: Any = None, *, has_ranks: bool = False
    ) -> None:
        self._codecs, self._has_ranks = selection.codecs, has_ranks
        self.scope = world._scope([None, *(codec.type for codec in self._codecs)], query, has_ranks)

    def discard(self) -> None:
        self.scope.drain()

    def drain(self) -> tuple[int, records.Net, int]:
        """The tick that the change leads up to, the change, and how many changes it is."""
        tick, drained = self.scope.drain()
        count = sum(len(changes) for changes in drained if changes is not None)
        return tick, self.encode(drained), count

    def encode(self, drained: list[Changes[Any] | None]) -> records.Net:
        """What the scope gave, as it is stored."""
        net, (lifecycle, *others) = records.Net(), drained
        if lifecycle is not None:
            net.despawned, net.spawned = map(_ids, _split(lifecycle, ChangeKind.ENTITY_DESTROYED))
        for number, (codec, changes) in enumerate(zip(self._codecs, others, strict=True)):
            if changes is None:
                continue
            role = codec._info.role
            removed, stored = _split(changes, _GONE[role])
            own = records.TypeChanges(number, _ids(removed), _ids(stored))
            if role == "relation":
                own.removed_targets, own.stored_targets = (
                    _ids(removed, "related"),
                    _ids(stored, "related"),
                )
                if self._has_ranks:
                    own.stored_ranks = as_bytes(self.scope.ranks(stored))
            elif role == "component" and stored:
                own.columns = codec._write(Columns.to_dict(stored.values))
            net.changes.append(own)
        return net

    def close(self) -> None:
        self.scope.close()

"""Gathers the net change of a world, column by column, for a stream or a journal."""

from typing import Any

from ..._core import Changes, WorldBase
from ..._data.columns import Columns
from ..._schema.bases import ChangeKind
from ..formats import records
from ..formats.column_bytes import as_bytes
from .snapshots import Selection

_REMOVALS = {
    "component": ChangeKind.COMPONENT_REMOVED,
    "tag": ChangeKind.TAG_REMOVED,
    "relation": ChangeKind.RELATION_UNLINKED,
}


def _split(changes: Changes[Any], removal: ChangeKind) -> tuple[Changes[Any], Changes[Any]]:
    """The removals, and the rest."""
    if not (removed := changes.of(removal)):
        return removed, changes
    return removed, changes.of(*(kind for kind in ChangeKind if kind is not removal))


def _ids(changes: Changes[Any], name: str = "entities") -> memoryview:
    return as_bytes(getattr(changes, name)) if changes else records.NOTHING


class NetChanges:
    """Follows a world: its scope holds the changes from now on, coalesced.

    With `for_replica`, they start with the whole state, each edge comes with its rank, and a new
    rank is a change.
    """

    def __init__(
        self,
        world: WorldBase,
        selection: Selection,
        query: Any = None,
        *,
        for_replica: bool = False,
    ) -> None:
        self._codecs = selection.codecs
        self._has_ranks = for_replica
        classes = [None, *(codec.type for codec in self._codecs)]
        self.scope = world._scope(classes, query, existing=for_replica, has_ranks=for_replica)

    def encode(self, drained: list[Changes[Any] | None]) -> records.Net:
        """Makes a record of what the scope gave: spawns and despawns, and then each type."""
        net = records.Net()
        lifecycle, *others = drained
        if lifecycle is not None:
            net.despawned, net.spawned = map(_ids, _split(lifecycle, ChangeKind.ENTITY_DESTROYED))
        for number, (codec, changes) in enumerate(zip(self._codecs, others, strict=True)):
            if changes is None:
                continue
            role = codec._info.role
            removed, stored = _split(changes, _REMOVALS[role])
            of_type = records.TypeChanges(number, _ids(removed), _ids(stored))
            if role == "relation":
                of_type.removed_targets = _ids(removed, "related")
                of_type.stored_targets = _ids(stored, "related")
                if self._has_ranks:
                    of_type.stored_ranks = as_bytes(self.scope.ranks(stored))
            if stored and (role == "component" or codec._info.fields):
                of_type.columns = codec._write(Columns.to_dict(stored.values))
            net.changes.append(of_type)
        return net

    def close(self) -> None:
        self.scope.close()

"""Keeps a replica's references right: its `Entity` fields, and the ids in its deep objects.

A field may point to an entity that the replica does not have: a dead one, or one outside the
stream's query. It then holds a dead local id, until that entity arrives.
"""

from collections import defaultdict
from collections.abc import Iterable

Owner = int | tuple[int, int]
"""The source id of an entity, or those of an edge's two ends."""
Holder = tuple[type, Owner]
"""A component or a relation, and an entity or an edge that has a value of it."""
Targets = dict[str | tuple[str, int], int]
"""The source ids that a holder points to: by an `Entity` field's name, or by an object field's
name and the id itself."""

# Searching this many targets is quicker than making a set of them.
_FEW_TARGETS = 8


class References:
    """Which fields point to which entities, in both directions, by the source's ids."""

    def __init__(self) -> None:
        self._targets: dict[Holder, Targets] = {}
        self._holders: defaultdict[int, dict[Holder, None]] = defaultdict(dict)
        self.stand_ins: dict[int, int] = {}
        """The dead local id for each source id that is pointed to and absent."""

    def is_target(self, source: int) -> bool:
        return source in self._holders

    def pointing_to(self, sources: Iterable[int]) -> dict[Holder, Targets]:
        """The fields of each holder that points to any of these."""
        return {
            holder: self._targets[holder]
            for source in sources
            for holder in self._holders.get(source, ())
        }

    def update(self, changes: dict[Holder, Targets]) -> None:
        """Sets what each holder's fields point to, in source ids. An empty dict forgets it.

        If this is interrupted, calling it again completes it.
        """
        for holder, targets in changes.items():
            for target in targets.values():
                self._holders[target][holder] = None
        for holder, targets in changes.items():
            kept = targets.values() if len(targets) <= _FEW_TARGETS else set(targets.values())
            for target in self._targets.get(holder, {}).values():
                if target not in kept:
                    self._release(holder, target)
            if targets:
                self._targets[holder] = targets
            else:
                self._targets.pop(holder, None)

    def drop_unused_stand_ins(self) -> None:
        """Forgets those that only the values of an earlier stream pointed to."""
        self.stand_ins = {
            source: local for source, local in self.stand_ins.items() if self.is_target(source)
        }

    def _release(self, holder: Holder, target: int) -> None:
        self._holders[target].pop(holder, None)
        if not self._holders[target]:
            self.stand_ins.pop(target, None)
            del self._holders[target]

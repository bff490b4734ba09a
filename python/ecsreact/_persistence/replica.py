"""`Replica`: applies one stream's deltas to a world."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Arrays
from .._columns import Columns
from .._core import IdMap
from .._errors import DeadEntityError, EcsError, EcsRuntimeError, EcsTypeError, FormatError, shown
from .._layout import layout_of
from .._numbers import Entity
from . import fitting, format
from .codecs import Codec, CodecRegistry, check_registry
from .format import Ids
from .references import Holder, References
from .stream import check_world

if TYPE_CHECKING:
    from .._world import World


@dataclass
class Update:
    """A delta in local ids, as the core takes it."""

    spawned: Ids
    despawned: Ids
    removed: list[tuple[type, Ids]] = field(default_factory=list)
    stored: list[tuple[Ids, object]] = field(default_factory=list)
    unlinked: list[tuple[type, Ids, Ids]] = field(default_factory=list)
    linked: list[tuple[type, Ids, Ids]] = field(default_factory=list)
    references: dict[Holder, dict[str, int]] = field(default_factory=dict)
    stand_ins: dict[int, int] = field(default_factory=dict)


class Replica:
    """Keeps a world in step with one `DeltaStream`. Several replicas may share a world."""

    def __init__(self, world: "World", codecs: CodecRegistry) -> None:
        check_world(world)
        self._world, self._codecs = world, check_registry(codecs)
        self._ids, self._references = IdMap(), References()
        self._stream: bytes | None = None
        self._applied = 0
        self._tick: int | None = None
        self._lock = threading.RLock()

    @property
    def tick(self) -> int | None:
        """The source's tick that the last delta led up to, or `None` before the first."""
        return self._tick

    def local(self, id: int | np.integer[Any]) -> Entity:
        """Return this world's id for a source's. Raises `DeadEntityError` if it has none."""
        return _found(
            self._ids.partner(id, False), f"the source's entity {id} is not in this replica"
        )

    def source(self, id: int | np.integer[Any]) -> Entity:
        """Return the source's id for this world's. Raises `DeadEntityError` if it has none."""
        return _found(
            self._ids.partner(id, True), f"entity {id} did not come from this replica's source"
        )

    def apply(self, data: bytes | bytearray | memoryview) -> None:
        """Apply the stream's next delta, whole or not at all. `b""` does nothing.

        Raises `FormatError` for one that is damaged, repeated, out of order or of another stream.
        """
        if not isinstance(data, bytes | bytearray | memoryview):
            raise EcsTypeError(
                f"apply() takes the bytes that a DeltaStream drained, not {shown(data)}"
            )
        self._world._refuse_in_callback("Replica.apply()")
        if not (data := bytes(data)):
            return
        delta = format.unpack(data, format.Delta)
        with self._lock:
            self._check_turn(delta)
            self._apply(delta, self._read(delta))

    def _check_turn(self, delta: format.Delta) -> None:
        again = "start a new stream and a new Replica"
        if self._world._deltas_applied.get(self, 0) != self._applied:
            raise EcsRuntimeError(
                f"this world was restored to before the replica's last delta; {again}"
            )
        if self._stream not in (None, delta.stream):
            raise FormatError(
                "this delta is of another stream; give each stream a Replica of its own"
            )
        if delta.sequence < self._applied:
            raise FormatError(
                f"delta {delta.sequence} is repeated: the next is {self._applied}; apply each once"
            )
        if delta.sequence > self._applied:
            raise FormatError(
                f"delta {delta.sequence} is out of order: {self._applied} is missing; "
                f"apply that first, or {again}"
            )

    def _read(
        self, delta: format.Delta
    ) -> list[tuple[Codec[Any], format.TypeChanges, dict[str, Any]]]:
        parts = []
        for changes in delta.net.changes:
            info, count = (
                format.type_at(delta.types, changes.type),
                len(format.as_ids(changes.stored)),
            )
            codec = fitting.codec_for(self._codecs, info)
            columns = (
                fitting.read(codec, info, changes.columns, count)
                if count and info.role == "component"
                else {}
            )
            parts.append((codec, changes, columns))
        if len({codec for codec, _, _ in parts}) < len(parts):
            raise format.damaged("a type is changed twice")
        return parts

    def _apply(
        self,
        delta: format.Delta,
        parts: list[tuple[Codec[Any], format.TypeChanges, dict[str, Any]]],
    ) -> None:
        world, before = self._world, self._applied
        spawned, despawned = format.as_ids(delta.net.spawned), format.as_ids(delta.net.despawned)
        update = Update(format.NO_IDS, self._local(despawned))
        paired = format.NO_IDS
        try:
            if len(spawned):
                update.spawned = world._reserve(len(spawned))
                self._ids.add(spawned, update.spawned)
                paired = spawned
            for codec, changes, columns in parts:
                self._translate(update, codec, changes, columns)
            self._repoint(update, spawned)
            world._update(update, lambda: self._accept(delta, update, despawned))
        except (FormatError, MemoryError):
            raise
        except EcsError as error:
            if self._applied > before:
                raise  # A callback's own.
            raise FormatError(f"this delta does not fit: {error}") from error
        finally:
            if self._applied == before:
                world._release(update.spawned)
            self._ids.discard(despawned if self._applied > before else paired)

    def _accept(self, delta: format.Delta, update: Update, despawned: Ids) -> None:
        references = self._references
        references.update(update.references)
        for source in format.as_ids(delta.net.spawned).tolist() if references.stand_ins else ():
            references.stand_ins.pop(source, None)
        leaving = zip(despawned.tolist(), update.despawned.tolist(), strict=True)
        references.stand_ins |= update.stand_ins | {
            own: local for own, local in leaving if references.is_target(own)
        }
        self._stream, self._tick = delta.stream, delta.tick
        self._applied = self._world._deltas_applied[self] = self._applied + 1

    def _local(self, sources: Ids) -> Ids:
        if not len(sources):
            return format.NO_IDS
        ids = self._ids.local(sources)
        if not ids.all():
            raise format.damaged(
                f"a delta names entity {sources[ids == 0][0]}, which the replica does not have"
            )
        return ids

    def _translate(
        self,
        update: Update,
        codec: Codec[Any],
        changes: format.TypeChanges,
        columns: dict[str, Any],
    ) -> None:
        cls, removed, stored = (
            codec.type,
            format.as_ids(changes.removed),
            format.as_ids(changes.stored),
        )
        if codec._info.role == "relation":
            for edges, sources, ends in (
                (update.unlinked, removed, changes.removed_targets),
                (update.linked, stored, changes.stored_targets),
            ):
                edges.append(
                    (cls, self._local(sources), self._local(format.as_ids(ends, len(sources))))
                )
            return
        pointers = {
            own.name: columns.get(own.name)
            for own in codec._layout.fields
            if own.storage.startswith("entity")
        }
        if pointers:
            update.references |= {
                (cls, holder): {} for holder in [*removed.tolist(), *stored.tolist()]
            }
        for name, targets in pointers.items():
            if targets is not None:
                columns[name] = self._point(update, targets)
                for holder, target in zip(stored.tolist(), targets.tolist(), strict=True):
                    if target:
                        update.references[cls, holder][name] = target
        if len(removed):
            update.removed.append((cls, self._local(removed)))
        if len(stored):
            update.stored.append(
                (self._local(stored), Arrays(cls, columns) if codec._layout.is_component else cls)
            )

    def _point(self, update: Update, targets: Ids) -> Ids:
        ids, known = self._ids.local(targets), self._references.stand_ins
        rows = np.flatnonzero((ids == 0) & (targets != 0))
        absent = targets[rows].tolist()
        if new := [
            own for own in dict.fromkeys(absent) if own not in known and own not in update.stand_ins
        ]:
            dead = self._world._reserve(len(new))
            self._world._release(dead)
            update.stand_ins.update(zip(new, dead.tolist(), strict=True))
        ids[rows] = [known.get(own) or update.stand_ins[own] for own in absent]
        return ids

    def _repoint(self, update: Update, spawned: Ids) -> None:
        """Adds writes to the fields that held a stand-in for an entity which now arrives."""
        if not self._references.stand_ins or not len(spawned):
            return
        waiting: defaultdict[type, dict[int, dict[str, int]]] = defaultdict(dict)
        for (cls, holder), targets in self._references.pointing_to(spawned.tolist()).items():
            local = self._ids.partner(holder, False)
            if (cls, holder) not in update.references and local and self._world.has(local, cls):
                waiting[cls][local] = targets
        for cls, holders in waiting.items():
            ids = np.array(list(holders), np.int64)
            columns = Columns.to_dict(self._world.get_batch(ids, cls))
            for own in layout_of(cls).fields:
                if own.storage.startswith("entity"):
                    local_ids = self._ids.local(
                        [targets.get(own.name, 0) for targets in holders.values()]
                    )
                    columns[own.name] = np.where(local_ids != 0, local_ids, columns[own.name])
            # Its objects are not written again, which would count as changing them.
            native = {name: column for name, column in columns.items() if column.dtype != object}
            update.stored.append((ids, Arrays(cls, native)))


def _found(entity: Entity | None, message: str) -> Entity:
    if entity is None:
        raise DeadEntityError(
            f"{message}; it was never sent, or has been despawned or left the query"
        )
    return entity

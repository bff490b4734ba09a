"""`Replica`: applies one stream's deltas to a world."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._core import IdMap
from ..._data.arrays import Arrays
from ..._data.columns import Columns
from ..._errors import DeadEntityError, EcsError, EcsRuntimeError, EcsTypeError, FormatError, shown
from ..._schema.deep import is_deep
from ..._schema.id_mapping import IdFunction, Mapper, id_mappers
from ..._schema.kinds import Entity
from ..._schema.layout import layout_of
from ..._world import World
from ..checks import check_world
from ..formats import envelope, records
from ..formats.column_bytes import as_ids
from ..formats.damage import damaged
from ..formats.records import Ids
from ..saving import migration
from ..saving.codecs import Codec, CodecRegistry, check_registry
from .references import Holder, References, Targets

# For each type in a delta: its codec, its changes, and its decoded columns.
_Parts = list[tuple[Codec[Any], records.TypeChanges, dict[str, Any]]]
_MAX_RANK = 2**62


@dataclass
class Update:
    """A delta in local ids, as the core takes it, and how far applying it has come."""

    arriving: Ids
    """The source's ids for `spawned`."""
    leaving: Ids
    """The source's ids for `despawned`."""
    spawned: Ids = dataclasses.field(default_factory=lambda: records.NO_IDS)
    despawned: Ids = dataclasses.field(default_factory=lambda: records.NO_IDS)
    removed: list[tuple[type, Ids]] = dataclasses.field(default_factory=list)
    stored: list[tuple[Ids, object]] = dataclasses.field(default_factory=list)
    unlinked: list[tuple[type, Ids, Ids]] = dataclasses.field(default_factory=list)
    linked: list[tuple[type, Ids, Ids]] = dataclasses.field(default_factory=list)
    ranks: list[Ids] = dataclasses.field(default_factory=list)
    references: dict[Holder, Targets] = dataclasses.field(default_factory=dict)
    stand_ins: dict[int, int] = dataclasses.field(default_factory=dict)
    is_begun: bool = False
    is_accepted: bool = False

    @cached_property
    def spawned_or_despawned(self) -> set[int]:
        return {*self.spawned.tolist(), *self.despawned.tolist()}


class Replica:
    """Keeps a world in step with one `DeltaStream`. Several replicas may share a world.

    Examples:
        >>> from ecsreact import CodecRegistry, Component, DeltaStream, Replica, World
        >>> class Health(Component):
        ...     points: int
        >>> codecs = CodecRegistry(Health)
        >>> server, client = World(), World()
        >>> stream = DeltaStream(server, codecs)
        >>> replica = Replica(client, codecs)
        >>> player = server.spawn(Health(70))
        >>> server.tick()
        >>> replica.apply(stream.drain())
        >>> client.get(replica.local(player), Health).points
        70
    """

    # It has no lock of its own: its state changes only while the world keeps other threads out.

    def __init__(self, world: World, codecs: CodecRegistry) -> None:
        check_world(world)
        self._world = world
        self._codecs = check_registry(codecs)
        self._ids = IdMap()
        self._references = References()
        self._stream: bytes | None = None
        self._applied = 0
        self._tick: int | None = None
        self._unsettled: Update | None = None
        # The stream and the number of a delta that was applied by a call which Ctrl-C then ended.
        self._interrupted: tuple[bytes, int] | None = None

    @property
    def tick(self) -> int | None:
        """The source's tick that the last delta led up to, or `None` before the first."""
        return self._tick

    def local(self, id: int | np.integer[Any]) -> Entity:
        """Return this world's id for a source's. Raises `DeadEntityError` if it has none."""
        local = self._ids.partner(id, False)
        if local is None or not (local in self._world or self._is_arriving_or_leaving(local)):
            raise _absent(f"the source's entity {id} is not in this replica")
        return local

    def source(self, id: int | np.integer[Any]) -> Entity:
        """Return the source's id for this world's. Raises `DeadEntityError` if it has none."""
        source = self._ids.partner(id, True)
        # A callback may be hearing of the entity's despawn.
        if source is None or not (id in self._world or self._world._ecs_is_in_callback()):
            raise _absent(f"entity {id} did not come from this replica's source")
        return source

    def _is_arriving_or_leaving(self, local: Entity) -> bool:
        """Whether a callback is asking about an entity that this delta spawns or despawns."""
        update = self._unsettled
        return (
            update is not None
            and self._world._ecs_is_in_callback()
            and (local in update.spawned_or_despawned)
        )

    def apply(self, data: bytes | bytearray | memoryview) -> None:
        """Apply the stream's next delta, whole or not at all. `b""` does nothing.

        Raises `FormatError` for one that is damaged, repeated, out of order or of another stream.
        After Ctrl-C, apply the same delta again: that does nothing if it had been applied.
        """
        if not isinstance(data, bytes | bytearray | memoryview):
            raise EcsTypeError(
                f"apply() takes the bytes that a DeltaStream drained, not {shown(data)}"
            )
        self._world._refuse_in_callback("Replica.apply()")
        if not (data := bytes(data)):
            return
        delta = envelope.unpack(data, records.Delta)
        identity = delta.stream, delta.sequence
        if self._interrupted == identity and self._applied == delta.sequence + 1:
            self._world._exclusively(self._settle)
            self._interrupted = None
            return
        self._check_turn(delta)
        update = Update(_ids(delta.net.spawned), _ids(delta.net.despawned))
        try:
            self._apply(delta, self._read(delta), update)
        except BaseException as error:
            if update.is_accepted and not isinstance(error, Exception):
                self._interrupted = identity
            if self._unsettled is update:
                self._world._exclusively(self._settle)
            raise

    def _check_turn(self, delta: records.Delta) -> None:
        """Refuses a delta that is not the next of this replica's stream."""
        again = "start a new stream and a new Replica"
        if self._applied > self._world._ecs_deltas_applied.get(self, 0):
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

    def _read(self, delta: records.Delta) -> _Parts:
        parts = []
        for changes in delta.net.changes:
            info = records.type_at(delta.types, changes.type)
            count = len(as_ids(changes.stored))
            codec = migration.codec_for(self._codecs, info)
            columns = {}
            if count and info.role == "component":
                columns = migration.read(codec, info, changes.columns, count)
            parts.append((codec, changes, columns))
        if len({codec for codec, _, _ in parts}) < len(parts):
            raise damaged("a type is changed twice")
        return parts

    def _apply(self, delta: records.Delta, parts: _Parts, update: Update) -> None:
        def prepare() -> Update:
            self._settle()
            self._check_turn(delta)  # Another thread may have applied it meanwhile.
            self._unsettled, update.is_begun = update, True
            update.despawned = self._local(update.leaving)
            if len(update.arriving):
                update.spawned = self._ids.reserve(self._world, update.arriving)
            for codec, changes, columns in parts:
                self._translate(update, codec, changes, columns)
            self._repoint(update, update.arriving)
            return update

        def accept() -> None:
            needs_no_settling = not (
                len(update.arriving) or len(update.leaving) or update.references
            )
            self._world._ecs_deltas_applied[self] = self._applied + 1
            # There is no call from here on, so Ctrl-C cannot come between this and the commit.
            self._stream, self._tick, self._applied = delta.stream, delta.tick, self._applied + 1
            self._unsettled, update.is_accepted = None if needs_no_settling else update, True

        try:
            self._world._update(prepare, accept)
        except (FormatError, MemoryError):
            raise
        except EcsError as error:
            if update.is_accepted or not update.is_begun:
                raise  # It is a callback's own, or not about the delta's content.
            raise FormatError(f"this delta does not fit: {error}") from error
        if self._unsettled is update:
            self._world._exclusively(self._settle)

    def _settle(self) -> None:
        """Completes the records of the last update, or undoes them if it was not accepted.

        Each step can be done twice, so the next call makes up for one that is interrupted.
        """
        if (update := self._unsettled) is None:
            return
        if update.is_accepted:
            self._settle_references(update)
            self._ids.discard(update.leaving)
        else:
            self._ids.release(self._world, update.arriving)
            applied = self._world._ecs_deltas_applied
            applied[self] = min(applied.get(self, 0), self._applied)
        self._unsettled = None

    def _settle_references(self, update: Update) -> None:
        references = self._references
        references.update(update.references)
        if references.stand_ins:
            for source in update.arriving.tolist():
                references.stand_ins.pop(source, None)
        leaving = zip(update.leaving.tolist(), update.despawned.tolist(), strict=True)
        references.stand_ins |= update.stand_ins | {
            source: local for source, local in leaving if references.is_target(source)
        }

    def _local(self, sources: Ids) -> Ids:
        """The local ids of entities that the replica must have."""
        if not len(sources):
            return records.NO_IDS
        ids = self._ids.local(sources)
        if not ids.all():
            raise damaged(
                f"a delta names entity {sources[ids == 0][0]}, which the replica does not have"
            )
        return ids

    def _translate(
        self,
        update: Update,
        codec: Codec[Any],
        changes: records.TypeChanges,
        columns: dict[str, Any],
    ) -> None:
        """Adds one type's changes to the update, in local ids."""
        cls = codec.type
        removed = _ids(changes.removed)
        stored = as_ids(changes.stored)
        if codec._info.role == "relation":
            update.unlinked.append((cls, *self._local_edges(removed, changes.removed_targets)))
            update.linked.append((cls, *self._local_edges(stored, changes.stored_targets)))
            update.ranks.append(_ranks(changes.stored_ranks, len(stored)))
            return
        pointers = {
            field.name: columns.get(field.name)
            for field in codec._layout.fields
            if field.kind.is_entity
        }
        nesting = list(_mappers(cls, int))
        if pointers or nesting:
            update.references |= {
                (cls, holder): {} for holder in [*removed.tolist(), *stored.tolist()]
            }
        for name, targets in pointers.items():
            if targets is not None:
                columns[name] = self._local_targets(update, targets)
                for holder, target in zip(stored.tolist(), targets.tolist(), strict=True):
                    if target:
                        update.references[cls, holder][name] = target
        for name in nesting:
            if name in columns:
                columns[name] = self._local_objects(update, cls, name, stored, columns[name])
        if len(removed):
            update.removed.append((cls, self._local(removed)))
        if len(stored):
            update.stored.append(
                (self._local(stored), Arrays(cls, columns) if codec._layout.is_component else cls)
            )

    def _local_edges(self, sources: Ids, targets: memoryview) -> tuple[Ids, Ids]:
        return self._local(sources), self._local(as_ids(targets, len(sources)))

    def _local_targets(self, update: Update, targets: Ids) -> Ids:
        """An `Entity` column in local ids, with a stand-in for each entity that is absent."""
        ids = self._ids.local(targets)
        known = self._references.stand_ins
        rows = np.flatnonzero((ids == 0) & (targets != 0))
        absent = targets[rows].tolist()
        new = [
            target
            for target in dict.fromkeys(absent)
            if target not in known and target not in update.stand_ins
        ]
        if new:
            dead = self._world._ecs_dead_ids(len(new))
            update.stand_ins.update(zip(new, dead.tolist(), strict=True))
        ids[rows] = [known.get(target) or update.stand_ins[target] for target in absent]
        return ids

    def _local_objects(
        self, update: Update, cls: type, name: str, holders: Ids, values: list[Any]
    ) -> list[Any]:
        """A deep type's column of objects in local ids. It notes what each of them points to."""
        found: Targets = {}
        known: dict[int, int] = {}

        def local(target: int) -> int:
            found[name, target] = target
            if target not in known:
                known[target] = self._ids.partner(target, False) or int(
                    self._local_targets(update, np.array([target], np.int64))[0]
                )
            return known[target]

        mapper = _mappers(cls, local)[name]
        mapped = []
        for holder, value in zip(holders.tolist(), values, strict=True):
            mapped.append(mapper(value))
            update.references[cls, holder] |= found
            found.clear()
        return mapped

    def _repoint(self, update: Update, spawned: Ids) -> None:
        """Adds writes to the fields that held a stand-in for an entity which now arrives."""
        if not self._references.stand_ins or not len(spawned):
            return
        waiting: defaultdict[type, dict[int, Targets]] = defaultdict(dict)
        for (cls, holder), targets in self._references.pointing_to(spawned.tolist()).items():
            local = self._ids.partner(holder, False)
            if (cls, holder) not in update.references and local and self._world.has(local, cls):
                waiting[cls][local] = targets
        stand_ins = self._references.stand_ins
        arrived = {
            stand_ins[source]: local
            for source, local in zip(spawned.tolist(), update.spawned.tolist(), strict=True)
            if source in stand_ins
        }
        for cls, holders in waiting.items():
            ids = np.array(list(holders), np.int64)
            columns = Columns.to_dict(self._world.get_batch(ids, cls))
            # Only what points somewhere is written, as writing an object counts as changing it.
            written: dict[str, Any] = {}
            for name in _entity_fields(cls):
                local_ids = self._ids.local([targets.get(name, 0) for targets in holders.values()])
                written[name] = np.where(local_ids != 0, local_ids, columns[name])
            for name, mapper in _mappers(cls, lambda local: arrived.get(local, local)).items():
                if any((name, to) in each for each in holders.values() for to in each.values()):
                    written[name] = list(map(mapper, columns[name]))
            update.stored.append((ids, Arrays(cls, written)))


def _entity_fields(cls: type) -> list[str]:
    return [field.name for field in layout_of(cls).fields if field.kind.is_entity]


def _mappers(cls: type, map_id: IdFunction) -> dict[str, Mapper]:
    """A mapper for each field of a deep type whose objects may hold ids."""
    if not is_deep(cls):
        return {}
    pairs = zip(layout_of(cls).fields, id_mappers(cls, map_id), strict=True)
    return {field.name: mapper for field, mapper in pairs if mapper is not None}


def _ids(data: memoryview) -> Ids:
    return as_ids(data) if data else records.NO_IDS


def _ranks(data: memoryview, count: int) -> Ids:
    """The ranks of `count` edges. A delta of version 1 has none, which zeros stand for."""
    if not data:
        return np.zeros(count, np.int64)
    ranks = as_ids(data, count)
    if ranks.min() < 1 or ranks.max() > _MAX_RANK:
        raise damaged("an edge's rank is out of range")
    return ranks


def _absent(message: str) -> DeadEntityError:
    return DeadEntityError(f"{message}; it was never sent, or has been despawned or left the query")

"""`Replica`: applies one stream's deltas to a world."""

from typing import Any

import numpy as np

from ..._core import IdMap
from ..._errors import DeadEntityError, EcsError, EcsRuntimeError, EcsTypeError, FormatError, shown
from ..._schema.kinds import Entity
from ..._world import World
from ..checks import check_world
from ..formats import envelope, records
from ..formats.column_bytes import as_ids
from ..formats.damage import damaged
from ..formats.records import Ids
from ..saving import migration
from ..saving.codecs import Codec, CodecRegistry, check_registry
from ..saving.symmetry import Pairs
from .references import References
from .translation import Translator, Update

# For each type in a delta: its codec, its changes, and its decoded columns.
_Parts = list[tuple[Codec[Any], records.TypeChanges, dict[str, Any]]]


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
        self._translator = Translator(world, self._codecs, self._ids, self._references)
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
            if count and info.role != "tag":
                columns = migration.read(codec, info, changes.columns, count)
            if codec._info.is_symmetric:
                columns = _paired(info, changes, columns)
            parts.append((codec, changes, columns))
        if len({codec for codec, _, _ in parts}) < len(parts):
            raise damaged("a type is changed twice")
        return parts

    def _apply(self, delta: records.Delta, parts: _Parts, update: Update) -> None:
        def prepare() -> Update:
            self._settle()
            self._check_turn(delta)  # Another thread may have applied it meanwhile.
            self._unsettled, update.is_begun = update, True
            update.despawned = self._translator.local(update.leaving)
            if len(update.arriving):
                update.spawned = self._ids.reserve(self._world, update.arriving)
            for codec, changes, columns in parts:
                self._translator.translate(update, codec, changes, columns)
            self._translator.repoint(update, update.arriving)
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


def _paired(
    info: records.TypeInfo, changes: records.TypeChanges, columns: dict[str, Any]
) -> dict[str, Any]:
    """Checks the changes to a symmetric relation, and returns one value for each pair of edges."""

    def pairs_of(sources: memoryview, targets: memoryview) -> Pairs:
        ids = as_ids(sources)
        return Pairs(info.name, ids, as_ids(targets, len(ids)), was_symmetric=info.is_symmetric)

    if changes.removed:
        pairs_of(changes.removed, changes.removed_targets).check_complete()
    if not changes.stored:
        return columns
    pairs = pairs_of(changes.stored, changes.stored_targets)
    # A symmetric source sends an edge alone if its rank has changed and its reverse's has not.
    if not info.is_symmetric:
        pairs.check_complete()
    pairs.check_saved_values(info, changes.columns)
    return pairs.shared(columns)


def _ids(data: memoryview) -> Ids:
    return as_ids(data) if data else records.NO_IDS


def _absent(message: str) -> DeadEntityError:
    return DeadEntityError(f"{message}; it was never sent, or has been despawned or left the query")

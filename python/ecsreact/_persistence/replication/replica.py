"""`Replica`: applies one source's deltas to a world."""

from typing import Any

import numpy as np

from ..._core import IdMap
from ..._errors import DeadEntityError, EcsError, EcsRuntimeError, EcsTypeError, FormatError, shown
from ..._schema.kinds import Entity
from ..._world import World
from ..checks import check_world
from ..formats import envelope, records
from ..formats.damage import damaged
from ..saving.codecs import CodecRegistry, check_registry
from ..saving.skipping import Skip, skipped_names
from .equal_objects import HeldObjects
from .ledger import Ledger
from .parts import Part, ids_in, read_parts
from .translation import Translator, Update

_START_AGAIN = "call reconnect() and apply a new stream"


class Replica:
    """Keeps a world in step with one `DeltaStream`. Several replicas may share a world.

    `skip` names the types to leave out, by class or by saved name.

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

    def __init__(self, world: World, codecs: CodecRegistry, *, skip: Skip = ()) -> None:
        check_world(world)
        self._world = world
        self._codecs = check_registry(codecs)
        self._skipped = skipped_names(codecs, skip)
        self._ledger = Ledger()
        # This is the same ledger, unless the world has been restored to before the last delta.
        self._ledger_of_world = self._ledger
        self._translator = Translator(world, self._codecs, self._ledger)
        self._stream: bytes | None = None
        self._old_streams: frozenset[bytes] = frozenset()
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
        local = self._ledger.ids.partner(id, False)
        if local is None or not (local in self._world or self._is_arriving_or_leaving(local)):
            raise _absent(f"the source's entity {id} is not in this replica")
        return local

    def source(self, id: int | np.integer[Any]) -> Entity:
        """Return the source's id for this world's. Raises `DeadEntityError` if it has none."""
        source = self._ledger.ids.partner(id, True)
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

    def reconnect(self) -> None:
        """Expect a new stream of the same source, and from now on refuse the old one.

        The world stays as it is until the new stream's first delta. That keeps the local ids and
        your own components of the entities that remain, despawns the others, and changes only what
        differs.

        Examples:
            >>> from ecsreact import CodecRegistry, DeltaStream, Replica, World
            >>> codecs, server, client = CodecRegistry(), World(), World()
            >>> stays, goes = server.spawn(), server.spawn()
            >>> replica = Replica(client, codecs)
            >>> replica.apply(DeltaStream(server, codecs).drain())
            >>> local = replica.local(stays)
            >>> server.despawn(goes)
            >>> replica.reconnect()
            >>> replica.apply(DeltaStream(server, codecs).drain())
            >>> list(client) == [local]
            True
        """

        def leave_stream() -> None:
            if self._stream is not None:
                old_streams = self._old_streams | {self._stream}
                self._old_streams, self._stream, self._applied = old_streams, None, 0

        self._world._exclusively(leave_stream)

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
        if self._interrupted == identity == (self._stream, self._applied - 1):
            self._world._exclusively(self._settle)
            self._interrupted = None
            return
        self._check_turn(delta)
        update = Update(self._ledger, ids_in(delta.net.spawned), ids_in(delta.net.despawned))
        try:
            self._apply(delta, read_parts(delta, self._codecs, self._skipped), update)
        except BaseException as error:
            if update.is_accepted and not isinstance(error, Exception):
                self._interrupted = identity
            if self._unsettled is update:
                self._world._exclusively(self._settle)
            raise

    def _check_turn(self, delta: records.Delta) -> None:
        """Refuses a delta that is not the next of this replica's stream."""
        if delta.stream in self._old_streams:
            raise FormatError(
                "this delta is of a stream that the replica left with reconnect(); "
                "drop it, and apply those of a new DeltaStream"
            )
        if self._stream is not None and self._ledger_of_world is not self._ledger:
            raise EcsRuntimeError(
                f"this world was restored to before the replica's last delta; {_START_AGAIN}"
            )
        if self._stream not in (None, delta.stream):
            raise FormatError(
                "this delta is of another stream; call reconnect() first if it is of the same "
                "source, or else give it a Replica of its own"
            )
        if delta.sequence < self._applied:
            raise FormatError(
                f"delta {delta.sequence} is repeated: the next is {self._applied}; apply each once"
            )
        if delta.sequence > self._applied:
            raise FormatError(
                f"delta {delta.sequence} is out of order: {self._applied} is missing; "
                f"apply that first, or {_START_AGAIN}"
            )

    def _apply(self, delta: records.Delta, parts: list[Part], update: Update) -> None:
        translator = self._translator

        def prepare() -> tuple[Update, IdMap, bool]:
            nonlocal translator
            self._settle()
            self._check_turn(delta)  # Another thread may have applied it meanwhile.
            translator = self._translator if delta.sequence else self._start_stream(update)
            update.ledger = translator.ledger
            held = HeldObjects(self._world, parts) if update.is_whole else None
            self._unsettled, update.is_begun = update, True
            update.despawned = translator.local(update.leaving)
            if len(update.arriving):
                update.spawned = update.ledger.ids.reserve(self._world, update.arriving)
            for part in parts:
                translator.translate(update, part, held)
            translator.repoint(update, update.arriving)
            return update, update.ledger.ids, update.is_whole

        def accept() -> None:
            needs_no_settling = not (
                len(update.arriving) or len(update.leaving) or update.references or update.is_whole
            )
            # There is no call from here on, so Ctrl-C cannot come between this and the commit.
            update.ledger.number = self._ledger.number + 1
            self._ledger = self._ledger_of_world = update.ledger
            self._translator = translator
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

    def _start_stream(self, update: Update) -> Translator:
        """Fits a stream's first update to the entities that the world has from earlier streams.

        It works on a copy of the ledger, so a refusal has nothing to undo.
        """
        self._world._ecs_replicas.add(self)
        ledger = self._ledger_of_world.for_new_stream()
        if ledger.number:
            if len(update.leaving):
                raise damaged("a stream's first delta despawns an entity")
            present, update.is_whole = update.arriving, True
            # An entity that the program has despawned arrives again.
            ledger.ids.discard_dead(self._world, present)
            update.arriving = present[ledger.ids.local(present) == 0]
            known = ledger.ids.sources()
            update.leaving = known[~np.isin(known, present)]
        return Translator(self._world, self._codecs, ledger)

    def _settle(self) -> None:
        """Completes the records of the last update, or undoes them if it was not accepted.

        Each step can be done twice, so the next call makes up for one that is interrupted.
        """
        if (update := self._unsettled) is None:
            return
        if update.is_accepted:
            _settle_references(update)
            update.ledger.ids.discard(update.leaving)
        else:
            update.ledger.ids.release(self._world, update.arriving)
        self._unsettled = None

    def _checkpoint(self) -> Ledger:
        """What a checkpoint of the world keeps, so that the replica can reconnect from there."""
        self._settle()
        return self._ledger_of_world.for_new_stream()

    def _restore(self, kept: Ledger | None) -> None:
        """Hears of a restore. A checkpoint from before the first delta has kept nothing."""
        kept = kept or Ledger()
        self._ledger_of_world = self._ledger if kept.number == self._ledger.number else kept


def _settle_references(update: Update) -> None:
    references = update.ledger.references
    references.update(update.references)
    if references.stand_ins:
        for source in update.arriving.tolist():
            references.stand_ins.pop(source, None)
    leaving = zip(update.leaving.tolist(), update.despawned.tolist(), strict=True)
    references.stand_ins |= update.stand_ins | {
        source: local for source, local in leaving if references.is_target(source)
    }
    if update.is_whole:
        references.drop_unused_stand_ins()


def _absent(message: str) -> DeadEntityError:
    return DeadEntityError(f"{message}; it was never sent, or has been despawned or left the query")

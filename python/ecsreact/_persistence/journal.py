"""`Journal`: records every tick of a world in a SQLite database."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Self

from .._core import Changes
from .._errors import ClosedError, EcsRuntimeError, EcsValueError, shown
from .._numbers import as_count
from .._types import ChangeKind
from . import format, snapshots
from .codecs import CodecRegistry, check_registry
from .journal_file import APPLICATION_ID, SCHEMA, JournalFile, as_path, is_blank, translating
from .net import Gatherer
from .replay import last_links, patch_between
from .stream import check_world

if TYPE_CHECKING:
    from .._world import World

_SYNCHRONOUS = {"process": "NORMAL", "power": "FULL"}
# A frame is also due once the ticks since the last are this many times its size.
_TICKS_TO_FRAME = 8


class Journal:
    """Writes each tick of `world` as one transaction, until it is closed.

    To resume a journal, open it on the world that `Journal.load` returned.

    Args:
        skip: Types to leave out. Any other type that an entity has needs a codec.
        frame_every: The most ticks between two full frames, which bounds the time to load one.
        keep: Drop history that is more than about this many ticks old.
        durability: A committed tick survives the death of the `"process"`, or with `"power"`,
            which waits for the disk at each tick, a loss of power too.
        overwrite: Replace the ticks from the world's `current_tick` on, if the journal has them.
    """

    def __init__(
        self,
        world: "World",
        path: str | os.PathLike[str],
        codecs: CodecRegistry,
        *,
        skip: type | Iterable[type] = (),
        frame_every: int = 256,
        keep: int | None = None,
        durability: Literal["process", "power"] = "process",
        overwrite: bool = False,
    ) -> None:
        check_world(world)
        self._world, self._path, self._selection = (
            world,
            as_path(path),
            snapshots.Selection(codecs, skip),
        )
        self._frame_every = as_count(frame_every, "frame_every=", 1)
        self._keep = None if keep is None else as_count(keep, "keep=", 1)
        if durability not in tuple(_SYNCHRONOUS):
            raise EcsValueError(f'durability= is "process" or "power", not {shown(durability)}')
        for types, ids in world._tables()[1]:
            self._selection.number_types(types, len(ids) > 0)
        self._last: int | None = None
        self._tried: int | None = None  # Ctrl-C may come between a commit and noting it.
        self._base: _Base | None = None
        with translating(self._path):
            self._connection = sqlite3.connect(
                self._path, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare(_SYNCHRONOUS[durability])
            self._hook: int | None = world._exclusively(lambda: self._start(overwrite))
        except BaseException:
            self._connection.close()
            raise

    def _prepare(self, synchronous: str) -> None:
        execute = self._connection.execute
        with translating(self._path):
            is_new = is_blank(self._connection, self._path)
            execute("PRAGMA journal_mode = WAL")
            execute(f"PRAGMA synchronous = {synchronous}")
        with self._transaction():
            marks = (
                f"PRAGMA application_id = {APPLICATION_ID}",
                f"PRAGMA user_version = {format.VERSION}",
            )
            for statement in (*marks, *SCHEMA) if is_new else ():
                execute(statement)
            self._last = self._tried = self._last_written()

    def _start(self, overwrite: bool) -> int:
        tick = self._world.current_tick
        if self._last is not None and tick <= self._last and not overwrite:
            raise EcsValueError(
                f"the journal {self._path} goes up to tick {self._last}, "
                f"and this world is at tick {tick}; "
                "resume it with the world from Journal.load(), give another path, "
                "or pass overwrite=True"
            )
        self._gatherer = Gatherer(self._world, self._selection)
        self._gatherer.discard()
        self._links = {
            number: self._world.subscribe_relation(codec.type)
            for number, codec in enumerate(self._selection.codecs)
            if codec._info.role == "relation"
        }
        return self._world._after_tick(self._record)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with translating(self._path):
            try:
                self._connection.execute("BEGIN IMMEDIATE")
                yield
                self._connection.commit()
            finally:
                self._connection.rollback()

    def _last_written(self) -> int | None:
        last: int | None = self._connection.execute("SELECT max(tick) FROM ticks").fetchone()[0]
        return last

    def _record(self) -> None:
        # Whatever goes wrong here, the next tick must start afresh with a frame.
        base, self._base = self._base, None
        world, execute = self._world, self._connection.execute
        links = {number: own for number, each in self._links.items() if (own := each.drain())}
        tick, net, count = self._gatherer.drain()
        for number, changes in links.items():
            _add_relinks(net, number, changes)
        step, frame = format.Step(tick, world._clock, net), None
        if (
            base is not None
            and self._last == tick - 1
            and not base.is_due(world, self._frame_every)
        ):
            base.advance(world, self._selection, step)
        else:
            snapshot = snapshots.take(world, self._selection)
            frame = b"".join(format.pack(snapshot))
            base = _Base(world, snapshot, len(frame))
        record = b"".join(format.pack(step))
        with self._transaction():
            if self._last_written() not in (self._last, self._tried):
                raise EcsRuntimeError(
                    f"another writer is using the journal {self._path}; close one of the two"
                )
            self._tried = tick
            if frame is not None:
                self._delete(">=", tick)
                execute("INSERT INTO frames VALUES (?, ?)", (tick, frame))
            execute("INSERT INTO ticks VALUES (?, ?, ?)", (tick, count, record))
            if frame is not None and self._keep is not None:
                self._drop_before(tick - self._keep + 1)
        base.room -= len(record)
        self._last, self._base = tick, base

    def _delete(self, comparison: Literal["<", ">="], tick: int) -> None:
        for table in "frames", "ticks":
            self._connection.execute(f"DELETE FROM {table} WHERE tick {comparison} ?", (tick,))

    def _drop_before(self, tick: int) -> None:
        (frame,) = self._connection.execute(
            "SELECT max(tick) FROM frames WHERE tick <= ?", (tick,)
        ).fetchone()
        if frame is not None:
            self._delete("<", frame)

    def drop_before(self, tick: int) -> None:
        """Free the history that is not needed to load `tick` and those after it."""
        first = as_count(tick, "tick")

        def drop() -> None:
            if self._hook is None:
                raise ClosedError("this journal is closed; open it again")
            with self._transaction():
                self._drop_before(first)

        self._world._exclusively(drop)

    @staticmethod
    def load(
        path: str | os.PathLike[str], codecs: CodecRegistry, *, tick: int | None = None
    ) -> "World":
        """Return the world as it was published by a tick, by default the last whole one.

        Its `current_tick` is the one after that.
        """
        from .._world import World

        check_registry(codecs)
        with JournalFile(path) as file:
            snapshot = file.snapshot(None if tick is None else as_count(tick, "tick="))
        world = World()
        snapshots.fill(world, snapshot, codecs)
        return world

    def close(self) -> None:
        """Stop recording. What has changed since the last tick is not written."""

        def close() -> None:
            hook, self._hook = self._hook, None
            if hook is not None:
                self._world._close_observer(hook)
                self._gatherer.close()
                for subscription in self._links.values():
                    subscription.close()
                self._connection.close()

        self._world._exclusively(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _add_relinks(net: format.Net, number: int, history: Changes[Any]) -> None:
    """An edge that is unlinked and linked again is no net change, but it moves to the end."""
    own = next((own for own in net.changes if own.type == number), None)
    if own is None:
        net.changes.append(own := format.TypeChanges(number))
    if len(history) > len(format.as_ids(own.removed)) + len(format.as_ids(own.stored)):
        is_link = history.kinds == ChangeKind.RELATION_LINKED
        own.stored, own.stored_targets = last_links(history.entities, history.related, is_link)


class _Base:
    """What a reader knows, from the last frame and the ticks since, besides values and edges."""

    def __init__(self, world: "World", frame: format.Snapshot, size: int) -> None:
        self._versions, self._ticks, self.room = world._versions(), 1, size * _TICKS_TO_FRAME
        self._spare, self._resources = format.as_ids(frame.spare), frame.resources
        self._tables = [format.as_ids(table.ids) for table in frame.tables]

    def is_due(self, world: "World", frame_every: int) -> bool:
        # A restore reorders tables and edges without any change to show for it.
        return (
            self._ticks >= frame_every or self.room < 0 or world._versions()[0] != self._versions[0]
        )

    def advance(self, world: "World", selection: snapshots.Selection, step: format.Step) -> None:
        """Puts into `step` what has changed in the order of rows, the ids and the resources."""
        self._ticks += 1
        if (resources := selection.resources(world)) != self._resources:
            step.resources = self._resources = resources
        if (versions := world._versions()) == self._versions:
            return
        spare, tables = world._tables()
        step.spare = patch_between(self._spare, spare)
        for at, (types, ids) in enumerate(tables):
            is_new = at >= len(self._tables)
            patch = patch_between(format.NO_IDS if is_new else self._tables[at], ids)
            if patch is not None or is_new:
                patch = patch or format.Patch(0, format.NOTHING, format.NOTHING)
                step.tables.append(
                    format.TablePatch(at, selection.number_types(types, len(ids) > 0), patch)
                )
        self._versions, self._spare, self._tables = versions, spare, [ids for _, ids in tables]

"""`Journal`: records every tick of a world in a SQLite database."""

import os
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, SupportsIndex, TypeVar

from ..._checks import as_count
from ..._core import Changes
from ..._errors import EcsValueError, shown
from ..._world import World
from ..checks import check_world
from ..formats.journal_database import as_path
from ..formats.journal_reader import JournalReader
from ..formats.journal_writer import DURABILITIES, JournalWriter
from ..saving import skipping, snapshots
from ..saving.codecs import CodecRegistry
from .changes import read_changes
from .recorder import Recorder

if TYPE_CHECKING:
    from ..._core import _Id, _IdsLike

_T = TypeVar("_T")

# The latest recorder for each pair of a world's `id` and a path.
_recorders: weakref.WeakValueDictionary[tuple[int, Path], Recorder] = weakref.WeakValueDictionary()


class Journal:
    """Writes each tick of `world` as one transaction, until it is closed.

    To resume a journal, open it on the world that `Journal.load` returned. A journal has
    one writer at a time, and a forked child does not record.

    Args:
        skip: Types to leave out. Any other type that an entity has needs a codec.
        frame_every: The most ticks between two full frames, which bounds the time to load one.
        keep: Drop history that is more than about this many ticks old.
        durability: A committed tick survives the death of the `"process"`, or with `"power"`,
            which waits for the disk at each tick, a loss of power too.
        overwrite: Replace the ticks from the world's `current_tick` on, if the journal has them.

    Examples:
        >>> import tempfile
        >>> from ecsreact import CodecRegistry, Component, Journal, World
        >>> class Health(Component):
        ...     points: int
        >>> codecs = CodecRegistry(Health)
        >>> world = World()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with Journal(world, f"{folder}/run.db", codecs):
        ...         player = world.spawn(Health(70))
        ...         world.tick()
        ...         world.set(player, Health(40))
        ...         world.tick()
        ...     earlier = Journal.load(f"{folder}/run.db", codecs, tick=0)
        >>> earlier.get(player, Health).points
        70
    """

    def __init__(
        self,
        world: World,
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
        path = as_path(path)
        selection = snapshots.Selection(codecs, skip)
        frame_every = as_count(frame_every, "frame_every=", 1)
        keep = None if keep is None else as_count(keep, "keep=", 1)
        if durability not in tuple(DURABILITIES):
            raise EcsValueError(f'durability= is "process" or "power", not {shown(durability)}')
        _, tables = world._tables()
        for types, ids in tables:
            selection.number_types(types, len(ids) > 0)  # This refuses a type with no codec.
        writer = JournalWriter(path, durability, keep)
        self._world = world
        self._recorder = Recorder(self, world, selection, writer, frame_every)
        try:
            writer.open()
            world._exclusively(lambda: self._start(overwrite))
        except BaseException:
            self._recorder.close()
            raise

    def _start(self, overwrite: bool) -> None:
        writer = self._recorder.writer
        tick = self._world.current_tick
        if writer.last_tick is not None and tick <= writer.last_tick and not overwrite:
            raise EcsValueError(
                f"the journal {writer.path} goes up to tick {writer.last_tick}, "
                f"and this world is at tick {tick}; "
                "resume it with the world from Journal.load(), give another path, "
                "or pass overwrite=True"
            )
        # Ctrl-C in a `with` line can leave a recorder whose journal is gone, so that nothing can
        # close it. It must not keep this one out.
        key = id(self._world), writer.path
        if (earlier := _recorders.get(key)) is not None and earlier.owner() is None:
            earlier.close()
        _recorders[key] = self._recorder
        self._recorder.start()

    def drop_before(self, tick: int) -> None:
        """Free the history that is not needed to load `tick` and those after it."""
        first = as_count(tick, "tick")
        self._world._exclusively(lambda: self._recorder.writer.drop_before(first))

    @staticmethod
    def load(
        path: str | os.PathLike[str],
        codecs: CodecRegistry,
        *,
        tick: int | None = None,
        skip: skipping.Skip = (),
    ) -> World:
        """Return the world as it was published by a tick, by default the last whole one.

        Its `current_tick` is the one after that. `skip=` leaves types out, as for `World.load`.
        """
        skipped = skipping.skipped_names(codecs, skip)
        snapshot = JournalReader(path).snapshot(None if tick is None else as_count(tick, "tick="))
        world = World()
        snapshots.fill(world, skipping.without(snapshot, skipped), codecs)
        return world

    @staticmethod
    def changes(
        path: str | os.PathLike[str],
        codecs: CodecRegistry,
        type: type[_T],
        *,
        entities: "_Id | _IdsLike | None" = None,
        ticks: SupportsIndex | Iterable[SupportsIndex] | None = None,
    ) -> Changes[_T]:
        """Return each tick's net changes of one component, tag or relation, and load no world.

        The journal's first tick reports additions, and the tick after a gap the net change.
        Only `type` needs a codec. With no world, each `type_index` is -1.

        Args:
            entities: Keep the changes of these entities, or of the edges from them.
            ticks: Keep the changes in these ticks, usually a `range`.

        Examples:
            >>> import tempfile
            >>> from ecsreact import CodecRegistry, Component, Journal, World
            >>> class Health(Component):
            ...     points: int
            >>> codecs = CodecRegistry(Health)
            >>> world = World()
            >>> player = world.spawn(Health(70))
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     with Journal(world, f"{folder}/run.db", codecs):
            ...         world.tick()
            ...         world.set(player, Health(40))
            ...         world.tick()
            ...     log = Journal.changes(f"{folder}/run.db", codecs, Health, entities=[player])
            >>> [(change.tick, change.old, change.value) for change in log]
            [(0, None, Health(points=70)), (1, Health(points=70), Health(points=40))]
        """
        return read_changes(path, codecs, type, entities, ticks)

    def close(self) -> None:
        """Stop recording. What has changed since the last tick is not written."""
        self._world._exclusively(self._recorder.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

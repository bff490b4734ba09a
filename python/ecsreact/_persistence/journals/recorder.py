"""Turns each tick of a world into a journal's records."""

import warnings
import weakref
from typing import Any

from ..._core import Changes, Subscription
from ..._schema.bases import ChangeKind
from ..._world import World
from ..formats import envelope, records
from ..formats.column_bytes import as_ids
from ..formats.journal_writer import JournalWriter
from ..formats.replay import last_links, patch_between
from ..saving import snapshots
from ..saving.net_changes import NetChanges

# A frame is also due once the steps since the last frame take this many times its bytes.
_STEP_BYTES_PER_FRAME_BYTE = 8


class Recorder:
    """Hands each tick to a writer. Once started, it is kept by its world until it is closed."""

    def __init__(
        self,
        owner: object,
        world: World,
        selection: snapshots.Selection,
        writer: JournalWriter,
        frame_every: int,
    ) -> None:
        self.owner = weakref.ref(owner)
        self.world = world
        self.writer = writer
        self._selection = selection
        self._frame_every = frame_every
        self._hook: int | None = None
        self._net_changes: NetChanges | None = None
        self._edge_subscriptions: dict[int, Subscription[Any]] = {}
        self._baseline: _Baseline | None = None
        self._recorded_tick: int | None = None
        self._attempted_tick: int | None = None

    def start(self) -> None:
        self._net_changes = NetChanges(self.world, self._selection)
        self._net_changes.discard()
        self._edge_subscriptions = {
            number: self.world.subscribe_relation(codec.type)
            for number, codec in enumerate(self._selection.codecs)
            if codec._info.role == "relation"
        }
        self._hook = self.world._after_tick(self._after_tick)

    def _after_tick(self) -> None:
        """After Ctrl-C, the world calls this a second time for the same tick."""
        if self.writer.is_closed:
            self.close()  # Ctrl-C cut closing short.
        elif self.writer.is_inherited:
            self.close()
            warnings.warn(
                f"the journal {self.writer.path} does not record a forked child's ticks; "
                "close() it in the child, and open another there if they are wanted",
                RuntimeWarning,
                stacklevel=2,
            )
        elif (tick := self.world.current_tick - 1) != self._recorded_tick:
            self._record(tick)

    def _changes(self, net_changes: NetChanges, tick: int) -> tuple[records.Net, int]:
        """A tick's net change and its size. The scope holds it for a second attempt."""
        scope = net_changes.scope
        if tick != self._attempted_tick:
            scope.held, self._attempted_tick = None, tick
        net = records.Net()
        count = 0
        if (held := scope.hold()) is not None:
            _, drained = held
            net = net_changes.encode(drained)
            count = sum(len(changes) for changes in drained if changes is not None)
        for number, subscription in self._edge_subscriptions.items():
            if history := subscription.drain():
                _add_links(net, number, self._selection.codecs[number]._info, history)
        return net, count

    def _record(self, tick: int) -> None:
        # Whatever goes wrong here, the next attempt must start afresh with a frame.
        baseline, self._baseline = self._baseline, None
        world = self.world
        assert self._net_changes is not None
        net, count = self._changes(self._net_changes, tick)
        step = records.Step(tick, world._ecs_schedule.clock, net)
        frame = None
        if (
            baseline is not None
            and self._recorded_tick == tick - 1
            and not baseline.needs_frame(world, self._frame_every)
        ):
            baseline.advance(world, self._selection, step)
        else:
            snapshot = snapshots.take(world, self._selection)
            frame = b"".join(envelope.pack(snapshot))
            baseline = _Baseline(world, snapshot, len(frame))
        record = b"".join(envelope.pack(step))
        baseline.bytes_until_frame -= len(record)
        self.writer.write(tick, count, record, frame)
        self._recorded_tick, self._baseline = tick, baseline
        self._net_changes.scope.held = None

    def close(self) -> None:
        """Each step can be repeated, so a second call finishes what an interrupted one began."""
        self.writer.close()
        if self._net_changes is not None:
            self._net_changes.close()
        for subscription in self._edge_subscriptions.values():
            subscription.close()
        self._baseline = None
        hook, self._hook = self._hook, None
        if hook is not None:
            self.world._close_observer(hook)


def _add_links(
    net: records.Net, number: int, info: records.TypeInfo, history: Changes[Any]
) -> None:
    """An edge that is unlinked and linked again is no net change, but it moves to the end."""
    changes = next((changes for changes in net.changes if changes.type == number), None)
    if changes is None:
        changes = records.TypeChanges(number)
        net.changes.append(changes)
    if info.fields:
        if moves := history.of(ChangeKind.RELATION_LINKED, ChangeKind.RELATION_UNLINKED):
            changes.linked, changes.linked_targets = _last_links(moves)
    elif len(history) > len(as_ids(changes.removed)) + len(as_ids(changes.stored)):
        changes.stored, changes.stored_targets = _last_links(history)


def _last_links(history: Changes[Any]) -> tuple[memoryview, memoryview]:
    # Given the member itself, NumPy would probe its class, and swallow a Ctrl-C meanwhile.
    is_link = history.kinds == int(ChangeKind.RELATION_LINKED)
    return last_links(history.entities, history.related, is_link)


class _Baseline:
    """What a reader knows, from the last frame and the ticks since, besides values and edges."""

    def __init__(self, world: World, frame: records.Snapshot, size: int) -> None:
        self._versions = world._versions()
        self._ticks = 1
        self.bytes_until_frame = size * _STEP_BYTES_PER_FRAME_BYTE
        self._spare = as_ids(frame.spare)
        self._resources = frame.resources
        self._tables = [as_ids(table.ids) for table in frame.tables]

    def needs_frame(self, world: World, frame_every: int) -> bool:
        # A restore reorders tables and edges without any change to show for it.
        return (
            self._ticks >= frame_every
            or self.bytes_until_frame < 0
            or world._versions()[0] != self._versions[0]
        )

    def advance(self, world: World, selection: snapshots.Selection, step: records.Step) -> None:
        """Puts into `step` what has changed in the order of rows, the ids and the resources."""
        self._ticks += 1
        if (resources := selection.resources(world)) != self._resources:
            step.resources = self._resources = resources
        if (versions := world._versions()) == self._versions:
            return
        spare, tables = world._tables()
        step.spare = patch_between(self._spare, spare)
        for index, (types, ids) in enumerate(tables):
            is_new = index >= len(self._tables)
            patch = patch_between(records.NO_IDS if is_new else self._tables[index], ids)
            if patch is not None or is_new:
                patch = patch or records.Patch(0, records.NOTHING, records.NOTHING)
                step.tables.append(
                    records.TablePatch(index, selection.number_types(types, len(ids) > 0), patch)
                )
        self._versions, self._spare, self._tables = versions, spare, [ids for _, ids in tables]

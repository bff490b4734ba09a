"""Turns each tick of a world into a journal's records."""

import warnings
import weakref
from typing import Any

from ..._core import Changes, Subscription, SubscriptionGroup
from ..._schema.bases import ChangeKind
from ..._world import World
from ..formats import envelope, records
from ..formats.column_bytes import as_bytes, as_ids
from ..formats.journal_writer import JournalWriter
from ..formats.replay import last_links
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
        scope = self._net_changes.scope
        net, count = self._changes(self._net_changes, tick)
        step = records.Step(tick, world._ecs_schedule.clock, net)
        frame = None
        if baseline is None or not self._continue_from(baseline, scope, step):
            # Another thread may issue ids at any time, so the frame lists those of the mark.
            spare = scope.mark_layout()
            snapshot = snapshots.take(world, self._selection)
            snapshot.spare = as_bytes(spare)
            frame = b"".join(envelope.pack(snapshot))
            baseline = _Baseline(snapshot, len(frame))
        record = b"".join(envelope.pack(step))
        baseline.bytes_until_frame -= len(record)
        self.writer.write(tick, count, record, frame)
        self._recorded_tick, self._baseline = tick, baseline
        scope.held = None

    def _continue_from(
        self, baseline: "_Baseline", scope: SubscriptionGroup, step: records.Step
    ) -> bool:
        """Puts into `step` what has changed in the order of rows, the ids and the resources.

        Returns `False` instead if a frame is due.
        """
        if (
            self._recorded_tick != step.tick - 1
            or baseline.ticks >= self._frame_every
            or baseline.bytes_until_frame < 0
            or (patches := scope.layout_patches()) is None
        ):
            return False
        baseline.ticks += 1
        spare, tables = patches
        step.spare = None if spare is None else _as_patch(*spare)
        for index, types, (length, positions, ids) in tables:
            numbers = self._selection.number_types(types, length > 0)
            step.tables.append(
                records.TablePatch(index, numbers, _as_patch(length, positions, ids))
            )
        if (resources := self._selection.resources(self.world)) != baseline.resources:
            step.resources = baseline.resources = resources
        return True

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
    """What a reader knows from the last frame and the ticks since, besides what the scope notes."""

    def __init__(self, frame: records.Snapshot, size: int) -> None:
        self.ticks = 1
        self.bytes_until_frame = size * _STEP_BYTES_PER_FRAME_BYTE
        self.resources = frame.resources


def _as_patch(length: int, positions: records.Ids, ids: records.Ids) -> records.Patch:
    return records.Patch(length, as_bytes(positions), as_bytes(ids))

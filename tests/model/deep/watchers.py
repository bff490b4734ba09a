"""Each sort of watcher, with a `check` that may be called after any tick, or seldom."""

import copy

from ecsreact import (
    ChangeKind,
    CodecRegistry,
    DeltaStream,
    Journal,
    OnAdd,
    OnChanged,
    OnRemove,
    OnSet,
    Replica,
    World,
)

from ..reconnecting import hearing_only_differences
from .values import SAVED, Knot, Marked, Pack, key

CODECS = CodecRegistry(*SAVED, Marked)


def keys_in(world, cls):
    return {entity: key(cls, component) for entity, component in world.query(cls)}


def differing(before, after):
    return {entity for entity in {*before, *after} if before.get(entity) != after.get(entity)}


class Watcher:
    def __init__(self, program, cls):
        self.program, self.world, self.cls = program, program.world, cls
        self.open()

    def truth(self, tick=-1):
        return self.program.published[tick].keys[self.cls]

    def moved(self):
        """Hear that a move has ended."""

    def close(self):
        self.watcher.close()


class CheckedSubscription(Watcher):
    """Its changes must give each tick's values, however late they are drained and read."""

    coalesce = False

    def open(self):
        self.watcher = self.world.subscribe(self.cls, existing=True, coalesce=self.coalesce)
        self.mirror, self.next_tick = {}, self.world.current_tick

    def check(self):
        changes = self.watcher.drain()
        for tick in range(self.next_tick, self.world.current_tick):
            self.apply([change for change in changes if change.tick == tick])
            assert self.mirror == self.truth(tick)
        self.next_tick = self.world.current_tick

    def apply(self, changes):
        last_kinds = {}
        for change in changes:
            old, value = key(self.cls, change.old), key(self.cls, change.value)
            assert old != value
            assert self.mirror.pop(change.entity, None) == old
            if value is not None:
                self.mirror[change.entity] = value
            if change.kind is ChangeKind.VALUE_CHANGED:
                assert last_kinds.get(change.entity) is not change.kind, "two changes in one tick"
            last_kinds[change.entity] = change.kind


class CheckedCoalescing(CheckedSubscription):
    coalesce = True

    def check(self):
        changes = self.watcher.drain()
        changed = differing(self.mirror, self.truth())
        assert sorted(change.entity for change in changes) == sorted(changed)
        self.apply(changes)
        assert self.mirror == self.truth()


class CheckedHistory(Watcher):
    def open(self):
        self.watcher, self.balanced = self.world.history(self.cls), {}

    def check(self):
        diffs, now = self.watcher.balance_all(), self.truth()
        assert sorted(diff.entity for diff in diffs) == sorted(differing(self.balanced, now))
        for diff in diffs:
            assert key(self.cls, diff.old) == self.balanced.get(diff.entity)
            assert key(self.cls, diff.value) == now.get(diff.entity)
        self.balanced = now


class CheckedCollector(Watcher):
    """It must report what differs, and may report what differed at the end of some move."""

    def open(self):
        self.watcher = self.world.collector(self.cls, changed=self.cls)
        self.drained, self.disturbed = {}, set()

    def moved(self):
        self.disturbed |= differing(self.drained, self.program.keys(self.cls))

    def check(self):
        found, now = self.watcher.drain(), self.truth()
        entered, changed = set(found.entered.tolist()), set(found.changed.tolist())
        assert (self.drained.keys() - set(found.exited.tolist())) | entered == now.keys()
        assert differing(self.drained, now) & now.keys() <= entered | changed
        assert changed <= self.disturbed
        self.drained, self.disturbed = now, set()


class CheckedIndex(Watcher):
    def open(self):
        self.watcher = self.world.index(self.cls, key=lambda value: repr(key(self.cls, value)))

    def check(self):
        found = {entity: text for text in self.watcher for entity in self.watcher[text]}
        assert found == {entity: repr(value) for entity, value in self.truth().items()}


class CheckedObservers(Watcher):
    """Events are kept and read late, so they must hold copies."""

    def open(self):
        self.events, self.mirror = [], {}
        self.observers = [self.world.observe(OnAdd, self.cls, self.events.append, existing=True)]
        for event in OnSet, OnChanged, OnRemove:
            self.observers.append(self.world.observe(event, self.cls, self.events.append))

    def check(self):
        heard = {OnSet: {}, OnChanged: {}}
        for event in self.events:
            old, value = key(self.cls, event.old), key(self.cls, event.value)
            assert old != value
            if event.event in heard:
                heard[event.event].setdefault(event.entity, []).append((old, value))
            if event.event is OnAdd:
                assert event.entity not in self.mirror
                self.mirror[event.entity] = value
            elif event.event is OnRemove:
                assert self.mirror.pop(event.entity) == old
            elif event.event is OnChanged:
                assert self.mirror[event.entity] == (old or value)
                self.mirror[event.entity] = value
        self.events.clear()
        assert heard[OnSet] == heard[OnChanged]
        assert self.mirror == self.truth()

    def close(self):
        for observer in self.observers:
            observer.close()


class CheckedReplica(Watcher):
    """The replica's world has an entity of its own, so that ids differ."""

    def open(self):
        self.watcher, self.copy = DeltaStream(self.world, CODECS), World()
        self.copy.spawn()
        self.replica = Replica(self.copy, CODECS)

    def _state(self):
        return {(cls, each): own for cls in SAVED for each, own in keys_in(self.copy, cls).items()}

    def check(self):
        if self.program.dice.random() < 0.3:
            self.watcher.close()
            self.watcher = DeltaStream(self.world, CODECS)
            self.replica.reconnect()
            with hearing_only_differences(self.copy, SAVED, self._state):
                self.replica.apply(self.watcher.drain())
        self.replica.apply(self.watcher.drain())
        for cls in SAVED:
            twins = self.program.published[-1].twins[cls]
            expected = {
                self.replica.local(entity): key(cls, self._with_local_ids(cls, twin))
                for entity, twin in twins.items()
            }
            assert keys_in(self.copy, cls) == expected

    def _with_local_ids(self, cls, twin):
        if cls is Pack:
            twin = copy.copy(twin)
            twin.owners = [self.replica.local(owner) for owner in twin.owners]
        return twin


class CheckedJournal(Watcher):
    def open(self):
        self.path, self.first_tick = self.program.new_path(), self.world.current_tick
        self.watcher = Journal(self.world, self.path, CODECS, skip=[Knot], frame_every=4)

    def check(self):
        tick = self.program.dice.randrange(self.first_tick, self.world.current_tick)
        loaded = Journal.load(self.path, CODECS, tick=tick)
        for cls in SAVED:
            assert keys_in(loaded, cls) == self.program.published[tick].keys[cls]


WATCHERS = (
    CheckedSubscription,
    CheckedCoalescing,
    CheckedHistory,
    CheckedCollector,
    CheckedIndex,
    CheckedObservers,
    CheckedReplica,
    CheckedJournal,
)

"""What subscriptions must report, judged against what they do report."""

import dataclasses
from collections import defaultdict

from ecsreact import ChangeKind

from .mirrors import SubscriptionMirror, subject_of
from .schema import FIELDS, RELATIONS, Alive, read, read_columns
from .world import Listener, keys


@dataclasses.dataclass(frozen=True)
class Expected:
    subject: int | tuple
    old: tuple | None
    value: tuple | None
    tick: int
    touched: bool = False


def kind_of(cls, change):
    if cls is Alive:
        added, removed = ChangeKind.ENTITY_CREATED, ChangeKind.ENTITY_DESTROYED
    elif cls in RELATIONS:
        added, removed = ChangeKind.RELATION_LINKED, ChangeKind.RELATION_UNLINKED
    elif cls in FIELDS:
        added, removed = ChangeKind.COMPONENT_ADDED, ChangeKind.COMPONENT_REMOVED
    else:
        added, removed = ChangeKind.TAG_ADDED, ChangeKind.TAG_REMOVED
    if change.old is None:
        return added
    return removed if change.value is None else ChangeKind.VALUE_CHANGED


class Tracking(Listener):
    """One type, from its first subscription to its last. A joiner gets the whole current tick."""

    def __init__(self, model, cls):
        self.model, self.cls = model, cls
        self.published = model.column(cls)
        self.logged = dict(self.published)
        self.touches = set()
        self.log = []
        self.followers = []

    def changed(self, entity, cls, old, new):
        if cls is not self.cls:
            return
        if new is None:
            self._log_value(entity, old)
            del self.logged[entity]
        elif old is None:
            self.logged[entity] = new
        else:
            return
        self.log.append(Expected(entity, old, new, self.model.current_tick))

    def touched(self, entity, cls):
        if cls is self.cls:
            self.touches.add(entity)

    def ticked(self, tick):
        self.published = self.model.column(self.cls)
        for entity, value in self.published.items():
            self._log_value(entity, value)
        for follower in self.followers:
            follower.receive(self.log, tick)
        self.log = []

    def _log_value(self, entity, value):
        old, touched = self.logged[entity], entity in self.touches
        if touched or old != value:
            self.log.append(Expected(entity, old, value, self.model.current_tick, touched))
        self.logged[entity] = value
        self.touches.discard(entity)


class Follower(SubscriptionMirror):
    """A subscription's mirror, with the changes that the subscription owes."""

    def __init__(self, world, tracking, options):
        super().__init__(world, tracking.cls, options)
        self.tracking, self.limit = tracking, options.get("limit")
        self.awaits_state = options.get("existing", False)
        self.owed = []
        self.overflowed = False
        self.mirror = {} if self.awaits_state else self._published()

    def receive(self, log, tick):
        if self.awaits_state:
            self.awaits_state = False
            state = self.tracking.published.items()
            log = [Expected(entity, None, value, tick) for entity, value in state]
        self.owed += filter(self._is_reported, log)
        if self.coalesce:
            self.owed = list(filter(self._is_reported, self._net()))
        self.overflowed |= self.limit is not None and len(self.owed) > self.limit

    def drain(self):
        changes = super().drain()
        self._check_arrays(changes)
        self._check_reports(changes)
        self.owed = []
        assert self.mirror == ({} if self.awaits_state else self._published())

    def _published(self):
        state = self.tracking.published.items()
        return {entity: self._narrow(keys(value)) for entity, value in state}

    def _is_reported(self, change):
        if change.old is None and change.value is None:
            return False
        return change.touched or self._narrow(change.old) != self._narrow(change.value)

    def _net(self):
        net = {}
        for change in self.owed:
            first = net.get(change.subject, change)
            touched = first.touched or change.touched
            net[change.subject] = dataclasses.replace(change, old=first.old, touched=touched)
        return net.values()

    def _check_reports(self, changes):
        """Compare by entity or edge: within a tick, the order among those is left open."""
        reported, owed = defaultdict(list), defaultdict(list)
        for change in changes:
            old, value = read(self.cls, change.old), read(self.cls, change.value)
            reported[subject_of(change)].append(self._entry(change.kind, old, value, change.tick))
        for change in self.owed:
            old, value = keys(change.old) or None, keys(change.value) or None
            kind = kind_of(self.cls, change)
            owed[change.subject].append(self._entry(kind, old, value, change.tick))
        assert reported == owed

    def _entry(self, kind, old, value, tick):
        if self.coalesce:
            return kind, self._narrow(old), self._narrow(value)
        return kind, old, value, tick

    def _check_arrays(self, changes):
        columns = changes.entities, changes.kinds, changes.ticks
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        assert rows == [(change.entity, change.kind, change.tick) for change in changes]
        assert changes.ticks.tolist() == sorted(changes.ticks.tolist())
        assert changes.related.tolist() == [change.related or 0 for change in changes]
        if self.cls in FIELDS:
            edits = changes.of(ChangeKind.VALUE_CHANGED)
            assert read_columns(self.cls, edits.old) == [read(self.cls, c.old) for c in edits]
            assert read_columns(self.cls, edits.values) == [read(self.cls, c.value) for c in edits]

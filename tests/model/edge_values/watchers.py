"""Mirrors of the edges, each kept from one sort of report alone."""

from ecsreact import (
    ChangeKind,
    DeltaStream,
    Journal,
    OnChanged,
    OnRelationRemove,
    OnRelationSet,
    Replica,
    World,
    col,
)

from ..reconnecting import hearing_only_differences
from .graph import CODECS, RELATIONS, Node, fields_of, read_edges


class Watcher:
    def __init__(self, program):
        self.program = program
        self.world = program.world
        self.opened = []
        self.mirror = {}
        self.start()

    @property
    def edges(self):
        return self.program.graph.edges

    def is_due(self):
        return self.program.random.random() < 0.6

    def moved(self):
        """Called after every move."""

    def ticked(self):
        """Called after every tick."""

    def close(self):
        for each in self.opened:
            each.close()


class Subscriber(Watcher):
    """Each change must start from the value that the one before it left."""

    coalesce = False

    def start(self):
        options = {"existing": True, "coalesce": self.coalesce}
        self.opened = [self.world.subscribe(relation, **options) for relation in RELATIONS]

    def ticked(self):
        if self.is_due():
            self.check([change for each in self.opened for change in each.drain()])

    def check(self, changes):
        for change in changes:
            key = change.entity, change.type, change.related
            old, value = (each and fields_of(each) for each in (change.old, change.value))
            assert self.mirror.pop(key, None) == old != value
            assert (old is None) == (change.kind is ChangeKind.RELATION_LINKED)
            assert (value is None) == (change.kind is ChangeKind.RELATION_UNLINKED)
            if value is not None:
                self.mirror[key] = value
        assert self.mirror == self.edges


class CoalescingSubscriber(Subscriber):
    coalesce = True

    def check(self, changes):
        keys = self.mirror.keys() | self.edges.keys()
        assert len(changes) == sum(self.mirror.get(key) != self.edges.get(key) for key in keys)
        super().check(changes)


class Observers(Watcher):
    def start(self):
        self.linked = set()
        """The edges that have had `OnRelationSet` and await `OnChanged`."""
        for relation in RELATIONS:
            self.opened += [
                self.world.observe(OnRelationSet, relation, self.on_set, existing=True),
                self.world.observe(OnChanged, relation, self.on_changed, existing=True),
                self.world.observe(OnRelationRemove, relation, self.on_remove),
            ]

    def on_set(self, event):
        if event.old_target is not None:
            self.on_remove(event)
        self.linked.add((event.entity, event.relation, event.new_target))

    def on_remove(self, event):
        del self.mirror[event.entity, event.relation, event.old_target]

    def on_changed(self, event):
        key = event.entity, event.relation, event.new_target
        if event.old is None:
            self.linked.remove(key)
        value = fields_of(event.value)
        assert self.mirror.get(key) == (event.old and fields_of(event.old)) != value
        self.mirror[key] = value

    def moved(self):
        assert not self.linked
        assert self.mirror == self.edges


class Collectors(Watcher):
    """Reads again the edges of just those sources that are collected."""

    def start(self):
        self.opened = [self.world.collector(Node, changed=RELATIONS)]

    def moved(self):
        if self.is_due():
            found = self.opened[0].drain()
            stale = {*found.entered.tolist(), *found.changed.tolist(), *found.exited.tolist()}
            self.mirror = {key: own for key, own in self.mirror.items() if key[0] not in stale}
            self.mirror |= {key: own for key, own in self.edges.items() if key[0] in stale}
            assert self.mirror == self.edges


class Replicator(Watcher):
    def query(self):
        return None

    def start(self):
        self.copy = World()
        self.replica = Replica(self.copy, CODECS)
        self.opened = [DeltaStream(self.world, CODECS, query=self.query())]

    def state(self):
        return {
            (cls, (source, to)): own for (source, cls, to), own in read_edges(self.copy).items()
        }

    def reconnect(self):
        self.close()
        self.opened = [DeltaStream(self.world, CODECS, query=self.query())]
        self.replica.reconnect()
        with hearing_only_differences(self.copy, RELATIONS, self.state):
            self.replica.apply(self.opened[0].drain())

    def moved(self):
        if self.program.random.random() < 0.05:
            self.reconnect()

    def ticked(self):
        if not self.is_due():
            return
        self.replica.apply(self.opened[0].drain())
        sent = self.world.query(Node) if self.query() is None else self.query()
        local = {each: self.replica.local(each) for each in sent.entities().tolist()}
        expected = {
            (local[source], relation, local[target]): fields
            for (source, relation, target), fields in self.edges.items()
            if source in local and target in local
        }
        found = read_edges(self.copy)
        assert found.keys() == expected.keys()
        for key, fields in expected.items():
            if "witness" in fields:
                # An id that the replica does not have has no counterpart to compare.
                witness = local.get(fields["witness"], found[key]["witness"])
                fields = fields | {"witness": witness}
            assert found[key] == fields


class PartialReplicator(Replicator):
    def query(self):
        return self.world.query(Node).where(col(Node).shown == True)  # noqa: E712


class Journalist(Watcher):
    def start(self):
        self.path = self.program.folder / "run.db"
        self.opened = [Journal(self.world, self.path, CODECS, frame_every=7)]

    def ticked(self):
        if self.is_due():
            assert read_edges(Journal.load(self.path, CODECS)) == self.edges


WATCHERS = [
    Subscriber,
    CoalescingSubscriber,
    Observers,
    Collectors,
    Replicator,
    PartialReplicator,
    Journalist,
]
